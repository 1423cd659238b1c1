//! Config Sync's hierarchical repositories: what each cluster gets, and what a tenant inherits. Pure.
//!
//! The checks run in nomos' stages. A stage reports all that it finds, and a failed one hides those after it.

mod clusters;
mod deletions;
mod directories;
mod object;
mod output;
mod problem;
mod read;
mod results;
mod rules;
mod scopes;
mod selector;
mod shape;
mod tenants;
#[cfg(test)]
mod tests;

pub use deletions::{Deletions, Gone};
pub use output::Format;
pub use problem::Report;
pub use read::is_read;
pub use results::Placed;
pub use tenants::{Inherited, TenantTree};

use crate::support::tree::Tree;
use directories::Directories;
use object::Object;
use problem::{Checked, Problem};
use scopes::Scopes;

#[derive(Clone, Copy, Default)]
pub struct Options {
    /// Tenants have no directories, so an abstract directory may have no namespace below it.
    pub has_tenants: bool,
    pub max_objects: Option<usize>,
}

/// A tree that has passed the checks that are the same for every cluster.
pub struct Hierarchy {
    objects: Vec<Object>,
    clusters: Vec<String>,
    scopes: Checked<Scopes>,
}

impl Hierarchy {
    pub fn read(tree: &Tree) -> Result<Self, Report> {
        let objects = read::objects(tree)?;
        rules::check(&objects)?;
        Ok(Self {
            clusters: clusters::names(&objects)?,
            scopes: Scopes::of(tree),
            objects,
        })
    }

    /// Sorted, after `defaultcluster`.
    pub fn clusters(&self) -> &[String] {
        &self.clusters
    }

    /// The objects of each of these clusters, in the order of `--flat`. A cluster need not be declared.
    pub fn hydrate(&self, clusters: &[String], options: Options) -> Result<Vec<Vec<Placed<'_>>>, Report> {
        Report::gather(clusters, |cluster| Ok(self.evaluate(cluster, options)?.1))
    }

    fn evaluate(&self, cluster: &str, options: Options) -> Checked<(Directories<'_>, Vec<Placed<'_>>)> {
        let selected = clusters::select(&self.objects, cluster)?;
        self.scopes.clone()?.check(&selected)?;
        let directories = Directories::new(&selected, options)?;
        let results = results::place(&selected, &directories, options)?;
        Ok((directories, results))
    }
}
