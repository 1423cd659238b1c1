//! One checked row, with its layers and policy, to one entry.

use std::collections::HashSet;
use std::sync::Arc;

use super::row::Row;
use super::{MAX_ENTRY_BYTES, MAX_ENTRY_DEPTH, Problem, Recipe, too_large};
use crate::core::layout::Published;
use crate::core::tenant::{ClusterName, Entry, LIVE, Layout, Namespace, Place, Placement, Route, TenantId, Values};
use crate::support::names::{MAX_RELEASE_NAME, is_dns_label};
use crate::support::sharing::shared;
use crate::values::yaml::{self, Map, Value};

pub struct EntryBuilder<'a> {
    recipe: &'a Recipe,
    published: &'a Published,
    /// One copy of each, however many tenants have it.
    clusters: HashSet<ClusterName>,
    states: HashSet<Arc<str>>,
}

impl<'a> EntryBuilder<'a> {
    pub fn new(recipe: &'a Recipe, published: &'a Published) -> Self {
        Self {
            recipe,
            published,
            clusters: HashSet::new(),
            states: HashSet::new(),
        }
    }

    pub fn build(&mut self, tenant: &TenantId, row: Row) -> Result<Entry, Problem> {
        let cluster = shared(&mut self.clusters, ClusterName::new(&row.cluster));
        let policy = match &self.recipe.inheritance {
            Some(inheritance) => inheritance.policy(&row, || self.published.route(tenant, &cluster))?,
            None => None,
        };
        let layered = match &self.recipe.layering {
            Some(layering) => Some(layering.values(tenant, &row)?),
            None => None,
        };

        let mut values = row.columns;
        yaml::merge(&mut values, row.values);
        if let Some(layered) = layered {
            let mut under = Arc::unwrap_or_clone(layered);
            yaml::merge(&mut under, values);
            values = under;
        }
        let files = &self.recipe.files;
        let stop_values = files.stop_values.clone().filter(|_| row.state != LIVE);
        let (written, given) = match files.layout {
            Layout::Batch => {
                let values = complete(values, &row.namespace, &row.state)?;
                (write(tenant, &values)?, values)
            }
            Layout::Tenant => {
                check_release(&row.routing)?;
                let written = write_for_chart(tenant, &values, &row.namespace, &row.state)?;
                yaml::merge(
                    &mut values,
                    stop_values.as_ref().map(Values::to_map).unwrap_or_default(),
                );
                (written, Value::Map(values))
            }
        };
        let route = write(tenant, &complete(row.routing, &row.namespace, &row.state)?)?;
        if let Some(schema) = &self.recipe.schema {
            schema.check(&given)?;
        }

        // A change of the whole fleet mostly keeps these. Sharing them saves memory.
        let old = self.published.entry(tenant).map(Entry::main);
        let old_route = old.and_then(|it| it.route.as_ref()).filter(|it| it.values == route);
        let route = old_route.map_or(route, |it| it.values.clone());
        let old_name = old
            .map(|it| &it.place.namespace.name)
            .filter(|it| ***it == *row.namespace);
        let name = old_name.cloned().unwrap_or_else(|| row.namespace.into());
        Ok(Entry::from(Placement {
            place: Place {
                namespace: Namespace { cluster, name },
                layout: files.layout,
                batch: row.batch,
            },
            state: shared(&mut self.states, row.state.into()),
            values: Some(written),
            stop_values,
            route: Some(Route {
                values: route,
                policy,
                is_moving_away: false,
            }),
        }))
    }
}

/// Adds the two keys that only the row's own columns may set.
fn complete(mut values: Map, namespace: &str, state: &str) -> Result<Value, Problem> {
    values.insert("namespace".into(), namespace.into());
    values.insert("state".into(), state.into());
    check_depth(&values)?;
    Ok(Value::Map(values))
}

fn write(tenant: &TenantId, values: &Value) -> Result<Values, Problem> {
    check_size(Values::new(tenant, values))
}

fn write_for_chart(tenant: &TenantId, values: &Map, namespace: &str, state: &str) -> Result<Values, Problem> {
    if let Some(key) = Values::reserved_key_in(values) {
        return Err(format!("the top-level key `{key}` is reserved; rename it"));
    }
    check_depth(values)?;
    check_size(Values::of_chart(tenant, values.clone(), namespace, state))
}

/// The two keys that choose a tenant's release. Helm would read the number 1.10 as 1.1, which is another version.
fn check_release(routing: &Map) -> Result<(), Problem> {
    for key in ["chartVersion", "release"] {
        if let Some(other) = routing
            .get(key)
            .filter(|it| !matches!(it, Value::Null | Value::String(_)))
        {
            return Err(format!(
                "`routing.{key}` is {}; make it text, as with ::text",
                other.kind()
            ));
        }
    }
    let is_valid = |name: &str| name.len() <= MAX_RELEASE_NAME && name.split('.').all(is_dns_label);
    match routing.get("release").and_then(Value::as_str) {
        Some(name) if !is_valid(name) => Err(format!(
            "`routing.release` is no name for Helm; use up to {MAX_RELEASE_NAME} of a-z, 0-9, - and ., or null"
        )),
        _ => Ok(()),
    }
}

fn check_depth(values: &Map) -> Result<(), Problem> {
    // The map itself is a level.
    if values.values().any(|value| value.depth() >= MAX_ENTRY_DEPTH) {
        return Err(format!(
            "its entry is more than {MAX_ENTRY_DEPTH} levels deep; flatten it"
        ));
    }
    Ok(())
}

fn check_size(written: Values) -> Result<Values, Problem> {
    if written.text().len() > MAX_ENTRY_BYTES {
        return Err(too_large());
    }
    Ok(written)
}
