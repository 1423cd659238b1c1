//! A plan whose commit does not land now, because a review comes first.
//!
//! Its holds and deferrals stand. All that follows from its changes must wait, and the plan after the merge finds it.

use std::collections::HashSet;

use jiff::Timestamp;

use super::{Change, Departure, Facts, Hold, Plan, Start, Subject};
use crate::core::ids::Fingerprint;
use crate::core::tenant::{Namespace, Placement, TenantId};

/// What a plan would have published.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Unmerged {
    /// In the order of their tenants.
    pub changes: Vec<Change>,
    /// Approved holds that stay stored with their approvals, or the next plan would hold them again.
    pub released: HashSet<Subject>,
    /// The approvals that must not lapse yet.
    pub approvals: HashSet<Fingerprint>,
    /// The graces and overlaps that start with the merge.
    pub departures: Vec<Departure>,
}

impl Unmerged {
    pub fn change(&self, tenant: &TenantId) -> Option<&Change> {
        Change::find(&self.changes, tenant)
    }

    /// How git has a place that the tenant has left. None if it has not left that one.
    fn place_left(&self, tenant: &TenantId, namespace: &Namespace) -> Option<&Placement> {
        let mut placements = self.change(tenant)?.old.as_ref()?.placements().iter();
        placements.find(|it| it.is_left() && it.place.namespace == *namespace)
    }

    /// No grace runs out under a tenant whose return waits for the merge.
    fn suspension(&self, tenant: TenantId, namespace: Namespace, facts: &Facts) -> Option<Departure> {
        let is_return = self.change(&tenant)?.new.as_ref()?.has_namespace(&namespace);
        let stored = facts
            .departure(&tenant, &namespace)
            .filter(|it| is_return && !it.is_moving)?;
        Some(Departure {
            grace: stored.grace,
            until: Some(Timestamp::MAX),
            is_overdue: false,
            was_counted: stored.was_counted,
            start: Start::Suspended,
            tenant,
            namespace,
        })
    }

    fn starts(&self, departure: &Departure) -> bool {
        let Departure { tenant, namespace, .. } = departure;
        let is_in_git = |place: &Placement| place.is_leaving() == departure.until.is_some();
        self.change(tenant).is_some() && !self.place_left(tenant, namespace).is_some_and(is_in_git)
    }
}

impl Plan {
    /// Makes this a plan with nothing to commit, and moves its changes to `unmerged`.
    pub fn set_changes_aside(&mut self, facts: &Facts) {
        if self.has_nothing_to_commit() {
            return;
        }
        let mut unmerged = Unmerged {
            changes: std::mem::take(&mut self.changes),
            ..Unmerged::default()
        };
        let is_released = |subject: &mut Subject| {
            let is_unmerged = match &*subject {
                Subject::Tenant(tenant) => unmerged.change(tenant).is_some(),
                Subject::File(_) => true,
            };
            let held = facts.waiting.holds().get(subject);
            let held = held.and_then(|hold| hold.fingerprint.as_ref());
            is_unmerged && held.is_some_and(|it| facts.approvals.contains(it))
        };
        unmerged.released = self.ended_holds.extract_if(.., is_released).collect();
        unmerged.departures = self.departures.kept.extract_if(.., |it| unmerged.starts(it)).collect();
        let ends_with_merge =
            |(tenant, namespace): &mut (TenantId, Namespace)| unmerged.place_left(tenant, namespace).is_some();
        for (tenant, namespace) in Vec::from_iter(self.departures.ended.extract_if(.., ends_with_merge)) {
            self.departures
                .kept
                .extend(unmerged.suspension(tenant, namespace, facts));
        }

        // A tenant can be held and have a change too, which a rollout takes back. That is merged first.
        let has_change =
            |hold: &&Hold| matches!(&hold.subject, Subject::Tenant(tenant) if unmerged.change(tenant).is_some());
        let still_held = self.holds.iter().filter(has_change).map(|hold| &hold.fingerprint);
        let released = unmerged.released.iter().filter_map(|it| facts.waiting.holds().get(it));
        let approvals = still_held.chain(released.map(|hold| &hold.fingerprint));
        unmerged.approvals = approvals.flatten().cloned().collect();

        self.rewrites.clear();
        self.restored.clear();
        self.rollouts.reverted.clear();
        // Adopting the tip would forget the hand edits that these changes put right.
        self.accepts_tip = false;
        self.unmerged = unmerged;
    }
}
