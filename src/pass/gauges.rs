//! The fleet's counts as metrics. Only the clusters that may have changed are counted again.

use std::collections::{BTreeMap, BTreeSet};

use metrics::{Gauge, gauge};
use tracing::warn;

use crate::core::capacity::{CROWDING_FIX, Capacity, ClusterCounts, crowding};
use crate::core::layout::Published;
use crate::core::plan::Waiting;
use crate::core::tenant::{self, ClusterName};
use crate::support::telemetry::metrics::{
    CAPACITY, HELD_FILES, HELD_TENANTS, LEAVING, MOVING, OVERFULL, SCHEDULED, TENANTS,
};

pub struct FleetGauges {
    capacity: Capacity,
    clusters: BTreeMap<ClusterName, ClusterCounts>,
    outdated: BTreeSet<ClusterName>,
}

impl FleetGauges {
    pub fn new(capacity: Capacity) -> Self {
        Self {
            capacity,
            clusters: BTreeMap::new(),
            outdated: BTreeSet::new(),
        }
    }

    pub fn mark_outdated<'a>(&mut self, clusters: impl Iterator<Item = &'a ClusterName>) {
        self.outdated.extend(clusters.cloned());
    }

    pub fn mark_all_outdated(&mut self, published: &Published) {
        self.outdated.extend(self.clusters.keys().cloned());
        self.mark_outdated(published.files().keys().map(|file| file.cluster()));
    }

    pub fn update(&mut self, published: &Published, waiting: &Waiting) {
        for cluster in std::mem::take(&mut self.outdated) {
            let old = self.clusters.remove(&cluster).unwrap_or_default();
            let new = ClusterCounts::of(published, &cluster, self.capacity);
            if new.overfull_batches > old.overfull_batches {
                let batches = new.overfull_batches;
                warn!(
                    cluster = cluster.as_str(),
                    batches, "over the capacity that fleet.* sets; published all the same"
                );
            }
            let crowding = |counts: &ClusterCounts| crowding(cluster.as_str(), counts.tenant_files as u64);
            if let (None, Some(warning)) = (crowding(&old), crowding(&new)) {
                warn!("{warning}; {CROWDING_FIX}");
            }
            for state in old.states.keys().chain(new.states.keys()) {
                tenants(&cluster, state).set(new.states.get(state).map_or(0.0, |count| *count as f64));
            }
            if !new.states.is_empty() {
                self.clusters.insert(cluster, new);
            }
        }
        gauge!(CAPACITY).set((self.clusters.len() as u64 * self.capacity.tenants_per_cluster()) as f64);
        let sum = |count: fn(&ClusterCounts) -> usize| self.clusters.values().map(count).sum::<usize>() as f64;
        gauge!(OVERFULL).set(sum(|it| it.overfull_batches));
        gauge!(LEAVING).set(sum(|it| it.states.get(tenant::LEAVING).copied().unwrap_or_default()));
        gauge!(MOVING).set(sum(|it| it.moving_away));
        gauge!(HELD_TENANTS).set(waiting.held_tenants() as f64);
        gauge!(HELD_FILES).set(waiting.held_files() as f64);
        gauge!(SCHEDULED).set(waiting.deferrals().len() as f64);
    }
}

fn tenants(cluster: &ClusterName, state: &str) -> Gauge {
    gauge!(TENANTS, "cluster" => cluster.as_str().to_owned(), "state" => state.to_owned())
}

/// A replica that no longer leads must not be counted beside the one that does.
impl Drop for FleetGauges {
    fn drop(&mut self) {
        for (cluster, counts) in &self.clusters {
            counts.states.keys().for_each(|state| tenants(cluster, state).set(0));
        }
        for name in [CAPACITY, OVERFULL, LEAVING, MOVING] {
            gauge!(name).set(0);
        }
    }
}
