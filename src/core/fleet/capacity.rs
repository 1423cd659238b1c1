//! How full the fleet is.

use std::collections::BTreeMap;

use super::Published;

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

/// The counts of one cluster.
#[derive(Debug, Default)]
pub struct Census {
    pub states: BTreeMap<String, usize>,
    pub overfull_batches: usize,
}

impl Census {
    pub fn of(published: &Published, cluster: &str, capacity: Capacity) -> Self {
        let mut census = Self::default();
        for (path, file) in published.files_of(cluster) {
            let Some(batch) = path.batch_number() else { continue };
            census.overfull_batches += usize::from(capacity.is_exceeded_by(batch, file.tenants.len() as u64));
            for (_, listing) in published.listings(path) {
                *census.states.entry(listing.state.to_string()).or_default() += 1;
            }
        }
        census
    }
}
