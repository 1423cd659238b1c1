//! The guard for a branch that is gone, where every tenant looks new.

use std::collections::{HashMap, HashSet};

use super::{Facts, Guard, Plan, Subject};
use crate::fleet::{Entry, TenantId};

/// What the database's copy says of a tenant that was published.
pub struct Footprint {
    pub tenant: TenantId,
    pub fingerprint: String,
    pub cluster: String,
    /// None if only its networking file showed it.
    pub batch: Option<u64>,
    pub namespace: String,
    pub is_live: bool,
}

impl Footprint {
    fn is_in_place(&self, entry: &Entry) -> bool {
        entry.has_namespace(&self.cluster, &self.namespace)
            && self.batch.is_none_or(|batch| entry.main().file.batch_number() == Some(batch))
    }
}

impl Plan {
    /// For a plan that starts from nothing: how many tenants it would remove or change against the guard's will.
    pub fn harm_from_scratch(&self, before: &[Footprint], facts: &Facts, guard: &Guard) -> usize {
        let after: HashMap<&TenantId, &Entry> =
            self.changes.iter().filter_map(|change| Some((&change.tenant, change.new.as_ref()?))).collect();
        let held: HashSet<&Subject> = self.holds.iter().map(|hold| &hold.subject).collect();
        let (mut harmed, mut disrupted, mut stopped, mut changed) = (0, 0, 0, 0);
        for old in before {
            let (subject, entry) = (Subject::Tenant(old.tenant.clone()), after.get(&old.tenant));
            let prior = facts.holds.get(&subject);
            let is_approved =
                prior.and_then(|hold| hold.fingerprint.as_ref()).is_some_and(|hold| facts.approvals.contains(hold));
            if is_approved || entry.is_some_and(|entry| entry.fingerprint() == old.fingerprint) {
                continue;
            }
            match entry.filter(|entry| old.is_in_place(entry)) {
                _ if held.contains(&subject) || prior.is_some_and(|hold| hold.latch.is_some()) => harmed += 1,
                None => disrupted += 1,
                Some(entry) if old.is_live && !entry.is_live() => stopped += 1,
                Some(_) => changed += 1,
            }
        }
        let is_over = |hit: usize, budget: Option<u64>| budget.is_some_and(|budget| hit as u64 > budget);
        let is_most = |hit: usize| guard.is_over_fraction(hit, before.len() as u64);
        let kinds = [
            (disrupted, is_over(disrupted, guard.max_disruptions) || is_most(disrupted)),
            (stopped, is_over(stopped, guard.max_stops) || is_most(stopped)),
            (changed, is_over(changed, guard.max_changes)),
        ];
        harmed + kinds.iter().filter(|(_, is_held)| *is_held).map(|(hit, _)| hit).sum::<usize>()
    }
}
