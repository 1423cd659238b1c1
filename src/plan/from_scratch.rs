//! The guard for a branch that is gone, where every tenant looks new.

use std::collections::{HashMap, HashSet};

use super::{Facts, Guard, Plan, Spending, Subject};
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
    /// Approvals count for nothing, since what they name was judged against files that are gone. Sets `spending`.
    pub fn judge_from_scratch(&mut self, before: &[Footprint], facts: &Facts, guard: &Guard) -> usize {
        let after: HashMap<&TenantId, &Entry> =
            self.changes.iter().filter_map(|change| Some((&change.tenant, change.new.as_ref()?))).collect();
        let held: HashSet<&Subject> = self.holds.iter().map(|hold| &hold.subject).collect();
        let is_latched = |tenant: &TenantId| {
            facts.holds.get(&Subject::Tenant(tenant.clone())).is_some_and(|hold| hold.latch.is_some())
        };
        let (mut harmed, mut spending) = (0, Spending::default());
        for old in before {
            let (subject, entry) = (Subject::Tenant(old.tenant.clone()), after.get(&old.tenant));
            if entry.is_some_and(|entry| entry.fingerprint() == old.fingerprint) {
                continue;
            }
            match entry.filter(|entry| old.is_in_place(entry)) {
                _ if is_latched(&old.tenant) || held.contains(&subject) => harmed += 1,
                None => spending.disrupted.push(old.tenant.clone()),
                Some(entry) if old.is_live && !entry.is_live() => spending.stopped.push(old.tenant.clone()),
                Some(_) => spending.changes += u64::from(guard.max_changes.is_some()),
            }
        }
        if !before.is_empty() {
            let known: HashSet<&TenantId> = before.iter().map(|old| &old.tenant).collect();
            harmed += after.keys().filter(|tenant| !known.contains(*tenant) && is_latched(tenant)).count();
        }
        let fleet = facts.fleet_at_window_start.max(before.len() as u64);
        for (hit, earlier, budget) in [
            (&spending.disrupted, &facts.spent.disrupted, guard.max_disruptions),
            (&spending.stopped, &facts.spent.stopped, guard.max_stops),
        ] {
            let (total, distinct) =
                (hit.len() + earlier.len(), hit.iter().chain(earlier).collect::<HashSet<_>>().len());
            if budget.is_some_and(|budget| total as u64 > budget) || guard.is_over_fraction(distinct, fleet) {
                harmed += hit.len();
            }
        }
        if guard.max_changes.is_some_and(|budget| spending.changes + facts.spent.changes > budget) {
            harmed += spending.changes as usize;
        }
        self.spending = spending;
        harmed
    }
}
