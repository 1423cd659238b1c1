//! Who is behind each difference. This decides nothing: it is only for the record.
//!
//! A request names a tenant, or is for "anything", as after a write to a shared table. The writer of the second
//! kind is named for every difference that the same pass finds new.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::{Change, Plan, Subject, Waiting};
use crate::core::tenant::TenantId;

/// A list holds no more, or a crowd of writers to a shared table would be stored once for every tenant.
const MAX_NAMES: usize = 100;

/// An actor, a database role, or the author of a commit.
pub type Name = Arc<str>;

#[derive(Clone, Debug, Default)]
pub struct Writers {
    by_tenant: HashMap<TenantId, BTreeSet<Name>>,
    of_anything: BTreeSet<Name>,
    /// What earlier passes stored for the waiting tenants that this one looked for.
    stored: HashMap<TenantId, Vec<Name>>,
}

impl Writers {
    pub fn new(stored: HashMap<TenantId, Vec<Name>>) -> Self {
        Self {
            stored,
            ..Self::default()
        }
    }

    /// Without a `tenant`, the write may have changed any.
    pub fn add(&mut self, tenant: Option<&TenantId>, name: &Name) {
        let names = match tenant {
            Some(tenant) => self.by_tenant.entry(tenant.clone()).or_default(),
            None => &mut self.of_anything,
        };
        names.insert(name.clone());
    }

    /// In sorted order. `change` is none for a bad row.
    pub(super) fn of(&self, tenant: &TenantId, change: Option<&Change>, waiting: &Waiting) -> Vec<Name> {
        let mut names: BTreeSet<&Name> = self.stored.get(tenant).into_iter().flatten().collect();
        let named = self.by_tenant.get(tenant).into_iter().flatten();
        // A change that was waiting already, exactly as it is now, owes nothing to a later write elsewhere.
        let is_new = !self.of_anything.is_empty() && change.is_none_or(|change| !was_waiting(change, waiting));
        let unnamed = self.of_anything.iter().take_while(|_| is_new);
        for name in named.chain(unnamed) {
            if names.len() >= MAX_NAMES {
                break;
            }
            names.insert(name);
        }
        names.into_iter().cloned().collect()
    }

    /// The requests of a waiting tenant are acknowledged long before it is published, so its writers are stored.
    pub fn to_store(&self, plan: &Plan, waiting: &Waiting) -> Vec<(TenantId, Vec<Name>)> {
        let mut changed = Vec::new();
        for (tenant, change) in waiting_in(plan) {
            let names = self.of(tenant, change, waiting);
            if names.len() > self.stored.get(tenant).map_or(0, Vec::len) {
                changed.push((tenant.clone(), names));
            }
        }
        changed
    }

    /// The tenants that have stored writers, and no longer wait.
    pub fn to_forget(&self, plan: &Plan) -> Vec<TenantId> {
        let mut ended: HashSet<&TenantId> = self.stored.keys().collect();
        for (tenant, _) in waiting_in(plan) {
            ended.remove(tenant);
        }
        ended.into_iter().cloned().collect()
    }
}

fn waiting_in(plan: &Plan) -> impl Iterator<Item = (&TenantId, Option<&Change>)> {
    let held = plan.holds.iter().filter_map(|hold| match &hold.subject {
        Subject::Tenant(tenant) => Some((tenant, hold.change.as_ref())),
        Subject::File(_) => None,
    });
    held.chain(plan.deferrals.iter().map(|it| (&it.change.tenant, Some(&it.change))))
}

fn was_waiting(change: &Change, waiting: &Waiting) -> bool {
    let hold = waiting.holds().get(&Subject::Tenant(change.tenant.clone()));
    let held = hold.and_then(|hold| hold.fingerprint.as_ref());
    let deferred = waiting.deferrals().get(&change.tenant).map(|it| &it.fingerprint);
    held.or(deferred).is_some_and(|it| *it == change.fingerprint())
}
