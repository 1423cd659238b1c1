//! All that a plan goes by, besides git and the rows.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use super::rollout::RolloutFacts;
use super::{Change, Corrections, Declined, Guard, PlaceSettings, StoredDeparture, Waiting};
use crate::core::compose::{Want, Wanted};
use crate::core::ids::Fingerprint;
use crate::core::layout::Published;
use crate::core::tenant::{ClusterName, Entry, FileSettings, Namespace, Place, TenantId};

#[derive(Clone, Default)]
pub struct Facts {
    /// On the database's clock.
    pub now: Timestamp,
    pub ownership: Ownership,
    /// What earlier passes held or deferred.
    pub waiting: Waiting,
    /// The holds that a person has released.
    pub approvals: HashSet<Fingerprint>,
    /// Whether a review comes before the commit lands, if it ever does.
    pub lands_later: bool,
    /// Changes that an earlier plan let through, and that a review has yet to merge. The guard does not judge them again.
    pub passed_guard_earlier: HashSet<Fingerprint>,
    /// Tenants whose changes wait for a merge, and whose rows have stayed the same.
    pub unchanged_in_review: HashSet<TenantId>,
    pub declined: Declined,
    pub window: Window,
    /// For each of `Questions::changing`, what it had before each of its changes within the window.
    pub befores: HashMap<TenantId, Vec<Before>>,
    /// For each of `Questions::claimed`, the tenants that have left it.
    pub vacancies: HashMap<Namespace, Vec<Vacancy>>,
    /// Tenants that our last pass left in a namespace in which git no longer has them.
    /// If the branch is gone, that is the whole fleet.
    pub lost: HashMap<TenantId, Footprint>,
    /// Tenants that people have taken out of files since our last commit, each with what that commit had.
    pub deleted_by_hand: HashMap<TenantId, Entry>,
    /// Read only if somebody has edited our files.
    pub corrections: Corrections,
    /// Whether something watches Argo CD, and ends each vacancy once the namespace is gone.
    pub follows_argo: bool,
    /// Those that Argo CD does not serve.
    pub ignored_clusters: Vec<ClusterName>,
    /// None while rollouts are off.
    pub rollouts: Option<RolloutFacts>,
    pub places: PlaceSettings,
    pub files: FileSettings,
    /// The places that were left by the tenants that were looked for, and those among `Questions::claimed`.
    pub departures: HashMap<TenantId, Vec<StoredDeparture>>,
    /// What our last commit had of each tenant that people have changed or deleted since.
    pub before_hand_edits: HashMap<TenantId, Entry>,
}

impl Facts {
    pub(super) fn departure(&self, tenant: &TenantId, namespace: &Namespace) -> Option<&StoredDeparture> {
        self.departures
            .get(tenant)?
            .iter()
            .find(|it| it.namespace == *namespace)
    }

    /// A change of the settings, or a command that lacks them, never shortens a grace.
    pub(super) fn grace_of(&self, tenant: &TenantId, namespace: &Namespace) -> Duration {
        let stored = self.departure(tenant, namespace).map(|it| it.grace);
        stored.unwrap_or_default().max(self.places.grace)
    }

    /// Whether a pass has seen on the branch that the tenant has left this namespace.
    pub(super) fn has_left(&self, tenant: &TenantId, namespace: &Namespace) -> bool {
        self.departure(tenant, namespace).is_some_and(|it| it.since.is_some())
    }

    pub(super) fn has_approved(&self, change: &Change) -> bool {
        let is_among = |changes: &HashSet<Fingerprint>| !changes.is_empty() && changes.contains(&change.fingerprint());
        is_among(&self.approvals) || self.ownership != Ownership::Unknown && is_among(&self.passed_guard_earlier)
    }
}

/// Whose the branch is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ownership {
    /// It has neither a file nor a commit of fleetrender's. It may be new, or have been deleted under a live fleet.
    #[default]
    Unused,
    /// This database made or adopted its tip.
    Ours,
    /// People have added commits since this database last made or adopted one.
    Extended,
    /// This database did not publish what it holds. It may be the wrong database, a copy or a restored one.
    Unknown,
}

/// What was published within `guard.window`.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Window {
    #[serde(flatten)]
    pub spent: Spending,
    pub fleet_at_start: u64,
}

/// Unapproved changes, by the budget that they count against. A tenant is listed once for each time that it was hit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Spending {
    pub disrupted: Vec<TenantId>,
    pub stopped: Vec<TenantId>,
    pub changes: u64,
    pub additions: u64,
}

/// What a tenant had before a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Before {
    pub values: Fingerprint,
    pub state: Arc<str>,
}

impl Before {
    pub(super) fn of(entry: &Entry) -> Self {
        Self {
            values: entry.values_fingerprint(),
            state: entry.main().state.clone(),
        }
    }
}

/// A tenant has left a namespace in git. Its volumes may still be in the cluster.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Vacancy {
    pub tenant: TenantId,
    pub since: Timestamp,
}

/// What the database's copy says of a published tenant.
#[derive(Clone, Debug)]
pub struct Footprint {
    pub fingerprint: Fingerprint,
    pub place: Place,
    pub is_live: bool,
}

/// The tenants and namespaces that a plan needs facts about, so that no others need be read.
#[derive(Debug, Default)]
pub struct Questions<'a> {
    /// Tenants whose change may be a way back.
    pub changing: Vec<&'a TenantId>,
    /// Namespaces that a tenant wants and does not have.
    pub claimed: Vec<&'a Namespace>,
}

impl<'a> Questions<'a> {
    pub fn new(published: &Published, wanted: &'a Wanted, guard: &Guard) -> Self {
        let mut questions = Self::default();
        for (tenant, want) in wanted.tenants() {
            let Want::Entry(new) = want else { continue };
            let old = published.entry(tenant);
            if old == Some(new) {
                continue;
            }
            if guard.needs_before(old, Some(new)) {
                questions.changing.push(tenant);
            }
            let is_claimed = |namespace: &&Namespace| old.is_none_or(|old| !old.has_namespace(namespace));
            questions.claimed.extend(new.namespaces().filter(is_claimed));
        }
        questions
    }
}
