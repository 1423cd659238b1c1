//! How full the fleet is.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::layout::Published;
use super::tenant::{ClusterName, Entry, Placement};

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
    /// The tenants that serve here only until they are ready elsewhere.
    pub moving_away: usize,
}

impl ClusterCounts {
    pub fn of(published: &Published, cluster: &ClusterName, capacity: Capacity) -> Self {
        let mut counts = Self::default();
        for (path, file) in published.files_on(cluster) {
            let Some(batch) = path.batch_number() else { continue };
            if capacity.is_exceeded_by(batch, file.tenants.len() as u64) {
                counts.overfull_batches += 1;
            }
            let entries = file.tenants.iter().filter_map(|tenant| published.entry(tenant));
            let is_here = |it: &&Placement| it.place.batch == Some(batch) && it.place.cluster() == cluster;
            for placement in entries.flat_map(Entry::placements).filter(is_here) {
                *counts.states.entry(placement.state.clone()).or_default() += 1;
                counts.moving_away += usize::from(placement.is_moving_away());
            }
        }
        counts
    }
}
