//! How full the fleet is.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::Published;
use super::tenant::ClusterName;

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
}

impl ClusterCounts {
    pub fn of(published: &Published, cluster: &ClusterName, capacity: Capacity) -> Self {
        let mut counts = Self::default();
        for (path, file) in published.files_on(cluster) {
            let Some(batch) = path.batch_number() else { continue };
            if capacity.is_exceeded_by(batch, file.tenants.len() as u64) {
                counts.overfull_batches += 1;
            }
            for listing in file.tenants.iter().filter_map(|tenant| published.listing(tenant, path)) {
                *counts.states.entry(listing.state).or_default() += 1;
            }
        }
        counts
    }
}
