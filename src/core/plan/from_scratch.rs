//! The guard for a branch that is gone, where every tenant looks new.

use std::collections::{HashMap, HashSet};

use super::{Cause, Facts, Guard, Plan, Spending, Subject};
use crate::core::fleet::{Entry, TenantId};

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
            && self
                .batch
                .is_none_or(|batch| entry.main().file.batch_number() == Some(batch))
    }
}

impl Plan {
    /// For a plan that starts from nothing: how many tenants it would remove or change against the guard's will.
    /// Approvals count for nothing, since what they name was judged against files that are gone. Sets `spending`.
    pub fn judge_from_scratch(&mut self, before: &[Footprint], facts: &Facts, guard: &Guard) -> usize {
        let after: HashMap<&TenantId, &Entry> = self
            .changes
            .iter()
            .filter_map(|change| Some((&change.tenant, change.new.as_ref()?)))
            .collect();
        let held: HashSet<&Subject> = self.holds.iter().map(|hold| &hold.subject).collect();
        let is_latched = |tenant: &TenantId| {
            facts
                .holds
                .get(&Subject::Tenant(tenant.clone()))
                .is_some_and(|hold| hold.latch.is_some())
        };
        let (mut harmed, mut disrupted, mut stopped, mut changed) = (0, Vec::new(), Vec::new(), Vec::new());
        for old in before {
            let (subject, entry) = (Subject::Tenant(old.tenant.clone()), after.get(&old.tenant));
            if entry.is_some_and(|entry| entry.fingerprint() == old.fingerprint) {
                continue;
            }
            match entry.filter(|entry| old.is_in_place(entry)) {
                _ if is_latched(&old.tenant) || held.contains(&subject) => harmed += 1,
                None => disrupted.push(old.tenant.clone()),
                Some(entry) if old.is_live && !entry.is_live() => stopped.push(old.tenant.clone()),
                Some(_) => changed.push(old.tenant.clone()),
            }
        }
        if !before.is_empty() {
            let known: HashSet<&TenantId> = before.iter().map(|old| &old.tenant).collect();
            harmed += after
                .keys()
                .filter(|tenant| !known.contains(*tenant) && is_latched(tenant))
                .count();
        }
        for (cause, tenants) in [
            (Cause::Disruptions, &disrupted),
            (Cause::Stops, &stopped),
            (Cause::Changes, &changed),
        ] {
            if guard.excess(cause, tenants, facts, before.len()).is_some() {
                harmed += tenants.len();
            }
        }
        self.spending = Spending {
            disrupted,
            stopped,
            changes: guard.max_changes.map_or(0, |_| changed.len() as u64),
        };
        harmed
    }
}
