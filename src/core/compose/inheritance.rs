//! The namespace policy that a tenant inherits from its group.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::Problem;
use super::row::Row;
use crate::core::layout::Listing;
use crate::core::tenant::Policy;
use crate::support::text::one_line;
use crate::support::tree::Tree;
use crate::values::hierarchy::{Inherited, TenantTree};

pub struct Inheritance {
    tree: Result<TenantTree, Problem>,
    /// By the addresses of the objects, which the tree keeps alive.
    policies: Mutex<HashMap<Vec<usize>, Option<Arc<Policy>>>>,
}

impl Inheritance {
    pub fn new(dir: &str, tree: Result<Arc<Tree>, String>) -> Self {
        let explain = |errors| {
            one_line(
                &format!(
                    "the hierarchy in {dir} fails vet, so no policy changes and no tenant is added until `fleetrender hierarchy vet --tenants` passes: {errors}"
                ),
                900,
            )
        };
        Self {
            tree: tree.and_then(|tree| TenantTree::new(&tree)).map_err(explain),
            policies: Mutex::default(),
        }
    }

    pub fn problem(&self) -> Option<&str> {
        self.tree.as_ref().err().map(String::as_str)
    }

    pub(super) fn objects(&self, row: &Row) -> Result<Vec<Arc<Inherited>>, Problem> {
        let mut labels = BTreeMap::new();
        for name in row.labels.keys() {
            labels.extend(row.label(name)?.map(|value| (name.clone(), value)));
        }
        let (tree, group) = (
            self.tree.as_ref().map_err(Clone::clone)?,
            row.group.as_deref().unwrap_or_default(),
        );
        tree.inherited(&row.cluster, group, &row.namespace, &labels)
            .map_err(|problem| one_line(&problem, 700))
    }

    /// Under a broken tree a tenant keeps what it has. One that is new to its cluster waits, rather than run with no quota or network policy.
    pub(super) fn policy(
        &self,
        row: &Row,
        published_route: impl FnOnce() -> Option<Listing>,
    ) -> Result<Option<Arc<Policy>>, Problem> {
        if self.tree.is_err()
            && let Some(route) = published_route()
        {
            return Ok(route.policy);
        }
        let objects = self.objects(row)?;
        let mut policies = self.policies.lock().unwrap_or_else(PoisonError::into_inner);
        let key = objects.iter().map(|object| Arc::as_ptr(object).addr()).collect();
        Ok(policies
            .entry(key)
            .or_insert_with(|| Policy::new(objects.iter().map(|inherited| &inherited.object)))
            .clone())
    }
}
