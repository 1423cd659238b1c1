//! Places that tenants leave, because their rows are gone or name another cluster.
//!
//! With a grace such a place stays in the files, stopped, until its time is up. With an overlap it first stays live,
//! until the tenant is ready in its new place. Git says which places those are. The database has only their clocks,
//! and a clock that is lost or in doubt starts again.

mod clocks;
mod keeping;
#[cfg(test)]
mod model;
mod protection;
#[cfg(test)]
pub(super) mod referee;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::time::Duration;

pub(super) use clocks::update;
pub use clocks::{Departure, DepartureUpdate, Start, StoredDeparture};
pub(super) use keeping::{end_graces_of_the_deferred, with_places_left};
pub(super) use protection::{
    Kept, early_deletions, hold_all, hold_endless_waits, hold_moves_of_leaving_rows, keep_held, kept_namespaces,
};

use super::Facts;
use crate::core::compose::{Want, Wanted};
use crate::core::layout::Published;
use crate::core::tenant::{ClusterName, Entry, Namespace, TenantId};

/// How tenants get their places, and leave them.
#[derive(Clone, Copy, Debug, Default)]
pub struct PlaceSettings {
    pub tenants_per_batch: u32,
    /// Zero while it is off.
    pub grace: Duration,
    pub overlap: bool,
}

impl PlaceSettings {
    pub fn has_grace(self) -> bool {
        !self.grace.is_zero()
    }
}

/// The tenants that were looked for, and that have left a place or are about to.
#[derive(Default)]
pub(super) struct Leavers {
    /// Each with the namespace that its row has. None if it has no row.
    homes: HashMap<TenantId, Option<Namespace>>,
    /// The namespaces that they are about to leave, and that another tenant's row asks for.
    claimed: HashSet<Namespace>,
}

impl Leavers {
    pub fn find(published: &Published, wanted: &Wanted, facts: &Facts) -> Self {
        let mut leavers = Self::default();
        for (tenant, want) in wanted.tenants() {
            let Some(old) = facts.deleted_by_hand.get(tenant).or(published.entry(tenant)) else {
                continue;
            };
            let home = match want {
                Want::Entry(new) => Some(&new.main().place.namespace),
                Want::BadRow(row) if row.is_refused_removal => None,
                Want::BadRow(_) => Some(&old.main().place.namespace),
                Want::Absent => None,
            };
            let is_leaving_now = facts.places.has_grace() && old.namespaces().any(|it| Some(it) != home);
            if is_leaving_now || old.has_left_a_place() {
                leavers.homes.insert(tenant.clone(), home.cloned());
            }
        }
        for tenant in cut_by_hand(wanted, facts) {
            let home = published.entry(tenant).map(|it| it.main().place.namespace.clone());
            leavers.homes.insert(tenant.clone(), home);
        }
        leavers.claimed = leavers.find_claimed(published, wanted);
        leavers
    }

    fn find_claimed(&self, published: &Published, wanted: &Wanted) -> HashSet<Namespace> {
        let mut given_up = HashSet::new();
        for (tenant, home) in &self.homes {
            let placements = published.entry(tenant).into_iter().flat_map(Entry::placements);
            let namespaces = placements.filter(|it| !it.is_left()).map(|it| &it.place.namespace);
            given_up.extend(namespaces.filter(|it| Some(*it) != home.as_ref()));
        }
        if given_up.is_empty() {
            return HashSet::new();
        }
        let asked_for = wanted.tenants().values().filter_map(Want::namespace);
        asked_for.filter(|it| given_up.contains(it)).cloned().collect()
    }

    /// Whether its row names this cluster.
    fn is_home(&self, tenant: &TenantId, cluster: &ClusterName) -> bool {
        let home = self.homes.get(tenant).and_then(Option::as_ref);
        home.is_some_and(|home| home.cluster == *cluster)
    }

    pub fn has_no_row(&self, tenant: &TenantId) -> bool {
        self.homes.get(tenant).is_some_and(Option::is_none)
    }
}

/// The tenants from which a hand edit has taken just the places that they had left.
/// Git then agrees with their rows, so a read of everyone says nothing of them.
pub(super) fn cut_by_hand<'a>(wanted: &'a Wanted, facts: &'a Facts) -> impl Iterator<Item = &'a TenantId> {
    let deleted = facts.deleted_by_hand.keys().filter(|_| wanted.is_everyone());
    deleted.filter(|tenant| !wanted.tenants().contains_key(*tenant) && facts.departures.contains_key(*tenant))
}
