//! How full the fleet is.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::{FilePath, Published};
use super::tenant::{ClusterName, Entry, Placement};

/// For a cluster whose tenants each have a file. GitHub advises at most 3,000 entries in a folder. At about as many,
/// the status of an Application that lists them all is too large for Kubernetes.
const MAX_TENANT_FILES: u64 = 3000;

pub const CROWDING_FIX: &str = "put new tenants on another cluster, or use files.layout: batch";

/// Says so once a cluster has four fifths of the files that it can take.
pub fn crowding(cluster: &str, tenant_files: u64) -> Option<String> {
    (tenant_files >= MAX_TENANT_FILES / 5 * 4).then(|| {
        format!(
            "{cluster} has {tenant_files} tenants with a file each; git hosts and Argo CD take about {MAX_TENANT_FILES}"
        )
    })
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Capacity {
    pub batches_per_cluster: u32,
    pub tenants_per_batch: u32,
}

impl Capacity {
    pub fn tenants_per_cluster(self) -> u64 {
        u64::from(self.batches_per_cluster) * u64::from(self.tenants_per_batch)
    }

    /// Whether a batch has too many tenants, or lies past the last batch that a cluster should have.
    pub fn is_exceeded_by(self, batch: u64, tenants: u64) -> bool {
        tenants > self.tenants_per_batch.into() || batch >= self.batches_per_cluster.into()
    }
}

#[derive(Debug, Default)]
pub struct ClusterCounts {
    /// How many tenants are in each state.
    pub states: BTreeMap<Arc<str>, usize>,
    pub overfull_batches: usize,
    pub tenant_files: usize,
    /// The tenants that serve here only until they are ready elsewhere.
    pub moving_away: usize,
}

impl ClusterCounts {
    pub fn of(published: &Published, cluster: &ClusterName, capacity: Capacity) -> Self {
        let mut counts = Self::default();
        for (path, file) in published.files_on(cluster) {
            if path.is_networking() {
                continue;
            }
            let is_overfull = |batch| capacity.is_exceeded_by(batch, file.tenants.len() as u64);
            counts.overfull_batches += usize::from(path.batch_number().is_some_and(is_overfull));
            counts.tenant_files += usize::from(path.namespace().is_some());
            let entries = file.tenants.iter().filter_map(|tenant| published.entry(tenant));
            let is_here = |it: &&Placement| FilePath::of_values(&it.place).as_ref() == Some(path);
            for placement in entries.flat_map(Entry::placements).filter(is_here) {
                *counts.states.entry(placement.state.clone()).or_default() += 1;
                counts.moving_away += usize::from(placement.is_moving_away());
            }
        }
        counts
    }
}
