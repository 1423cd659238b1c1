//! The fleet's counts as metrics. Only the clusters that a pass touched are counted again.

use std::collections::BTreeMap;

use metrics::gauge;
use tracing::warn;

use super::mirror::Mirror;
use crate::core::fleet::{Capacity, Census};
use crate::support::telemetry::metrics::{CAPACITY, OVERFULL, TENANTS};

#[derive(Default)]
pub struct Roll(BTreeMap<String, Census>);

impl Roll {
    pub fn call(&mut self, mirror: &mut Mirror, capacity: Capacity) {
        for cluster in std::mem::take(&mut mirror.uncounted) {
            let (old, new) = (
                self.0.remove(&cluster).unwrap_or_default(),
                Census::of(&mirror.published, &cluster, capacity),
            );
            if new.overfull_batches > old.overfull_batches {
                warn!(
                    cluster,
                    batches = new.overfull_batches,
                    "over the capacity that fleet.* sets; published all the same"
                );
            }
            for state in old.states.keys().chain(new.states.keys()) {
                gauge!(TENANTS, "cluster" => cluster.clone(), "state" => state.clone())
                    .set(new.states.get(state).map_or(0.0, |n| *n as f64));
            }
            if !new.states.is_empty() {
                self.0.insert(cluster, new);
            }
        }
        gauge!(CAPACITY).set((self.0.len() as u64 * capacity.tenants_per_cluster()) as f64);
        gauge!(OVERFULL).set(
            self.0
                .values()
                .map(|census| census.overfull_batches as f64)
                .sum::<f64>(),
        );
    }
}

/// A replica that no longer leads must not be counted beside the one that does.
impl Drop for Roll {
    fn drop(&mut self) {
        for (cluster, census) in &self.0 {
            census
                .states
                .keys()
                .for_each(|state| gauge!(TENANTS, "cluster" => cluster.clone(), "state" => state.clone()).set(0));
        }
        gauge!(CAPACITY).set(0);
        gauge!(OVERFULL).set(0);
    }
}
