//! Who is behind each difference. This decides nothing: it is only for the record.
//!
//! A request names a tenant, or is for "anything", as after a write to a shared table. The writer of the second
//! kind is named for every difference that the same pass finds new.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Change, Hold, Plan, Subject, Waiting};
use crate::core::compose::{Want, Wanted};
use crate::core::ids::Fingerprint;
use crate::core::layout::Published;
use crate::core::tenant::TenantId;

/// A list holds no more, or a crowd of writers to a shared table would be stored once for every tenant.
const MAX_NAMES: usize = 100;

/// An actor, a database role, or the author of a commit.
pub type Name = Arc<str>;

/// A tenant's requests may be acknowledged long before it is published, so its writers are stored meanwhile.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredWriters {
    pub writers: Vec<Name>,
    /// The row as it last was, while it is bad.
    pub bad_row: Option<Fingerprint>,
    /// The tenant is not in the source yet, as between its sign-up and its allocation.
    pub is_early: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Writers {
    by_tenant: HashMap<TenantId, BTreeSet<Name>>,
    of_anything: BTreeSet<Name>,
    /// By earlier passes, for the tenants that this one looked for.
    stored: HashMap<TenantId, StoredWriters>,
    bad_rows: HashMap<TenantId, Fingerprint>,
    /// The tenants that have writers, and are neither in the source nor in git.
    early: HashSet<TenantId>,
}

impl Writers {
    pub fn new(stored: HashMap<TenantId, StoredWriters>) -> Self {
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

    /// Call it after every `add`. `deleted` are the tenants whose last write was a DELETE.
    pub fn note_rows(&mut self, wanted: &Wanted, published: &Published, deleted: &HashSet<TenantId>) {
        for (tenant, want) in wanted.tenants() {
            if let Want::BadRow(row) = want {
                self.bad_rows.insert(tenant.clone(), row.fingerprint.clone());
            }
        }
        let were_early = self
            .stored
            .iter()
            .filter(|(_, it)| it.is_early)
            .map(|(tenant, _)| tenant);
        for tenant in self.by_tenant.keys().chain(were_early) {
            let has_row = wanted.tenants().get(tenant).is_some_and(|want| *want != Want::Absent);
            if wanted.speaks_for(tenant) && !has_row && published.entry(tenant).is_none() && !deleted.contains(tenant) {
                self.early.insert(tenant.clone());
            }
        }
    }

    /// In sorted order.
    pub(super) fn of(&self, change: &Change, waiting: &Waiting) -> Vec<Name> {
        // A change that was waiting already, exactly as it is now, owes nothing to a later write elsewhere.
        self.names(&change.tenant, || !was_waiting(change, waiting))
    }

    /// The same, without those whom earlier passes have seen.
    pub fn newest_of(&self, change: &Change, waiting: &Waiting) -> Vec<Name> {
        self.names_beside(None, &change.tenant, || !was_waiting(change, waiting))
    }

    fn names(&self, tenant: &TenantId, is_new: impl FnOnce() -> bool) -> Vec<Name> {
        self.names_beside(self.stored.get(tenant), tenant, is_new)
    }

    fn names_beside(
        &self,
        stored: Option<&StoredWriters>,
        tenant: &TenantId,
        is_new: impl FnOnce() -> bool,
    ) -> Vec<Name> {
        let named = self.by_tenant.get(tenant).into_iter().flatten();
        let stored = stored.into_iter().flat_map(|it| &it.writers);
        let is_new = !self.of_anything.is_empty() && is_new();
        let unnamed = self.of_anything.iter().take_while(|_| is_new);
        let mut names = BTreeSet::new();
        // The surest come first, in case there are too many.
        for name in named.chain(stored).chain(unnamed) {
            if names.len() >= MAX_NAMES {
                break;
            }
            names.insert(name);
        }
        names.into_iter().cloned().collect()
    }

    /// Only what differs from what is stored.
    pub fn to_store(&self, plan: &Plan, waiting: &Waiting) -> Vec<(TenantId, StoredWriters)> {
        let of_change = |change| StoredWriters {
            writers: self.of(change, waiting),
            ..StoredWriters::default()
        };
        let held = plan
            .holds_of_tenants()
            .map(|(tenant, hold)| match (&hold.change, &hold.fingerprint) {
                (Some(change), Some(_)) => (tenant, of_change(change)),
                _ => (tenant, self.of_bad_row(tenant, hold)),
            });
        let deferred = deferred_in(plan).map(|change| (&change.tenant, of_change(change)));
        let early = self.early.iter().map(|tenant| (tenant, self.of_early(tenant)));

        let nobody = StoredWriters::default();
        let all = held.chain(deferred).chain(early);
        let changed = all.filter(|(tenant, writers)| writers != self.stored.get(*tenant).unwrap_or(&nobody));
        changed.map(|(tenant, writers)| (tenant.clone(), writers)).collect()
    }

    fn of_bad_row(&self, tenant: &TenantId, hold: &Hold) -> StoredWriters {
        // A row that only clashes with another one has a change.
        let clashing = hold.change.as_ref().map(Change::fingerprint);
        let bad_row = clashing.or_else(|| self.bad_rows.get(tenant).cloned());
        let is_new = || self.stored.get(tenant).is_none_or(|it| it.bad_row != bad_row);
        StoredWriters {
            writers: self.names(tenant, is_new),
            bad_row,
            is_early: false,
        }
    }

    fn of_early(&self, tenant: &TenantId) -> StoredWriters {
        StoredWriters {
            writers: self.names(tenant, || false),
            bad_row: None,
            is_early: true,
        }
    }

    /// The tenants that have stored writers, and no longer wait.
    pub fn to_forget(&self, plan: &Plan) -> Vec<TenantId> {
        let held = plan.holds_of_tenants().map(|(tenant, _)| tenant);
        let deferred = deferred_in(plan).map(|change| &change.tenant);
        let mut ended: HashSet<&TenantId> = self.stored.keys().collect();
        for tenant in held.chain(deferred).chain(&self.early) {
            ended.remove(tenant);
        }
        ended.into_iter().cloned().collect()
    }
}

/// With the changes that wait for a merge, unless their tenants are held or deferred too.
fn deferred_in(plan: &Plan) -> impl Iterator<Item = &Change> {
    let deferred = plan.deferrals.iter().map(|it| &it.change);
    let mut listed = HashSet::new();
    if !plan.unmerged.changes.is_empty() {
        listed.extend(deferred.clone().map(|change| &change.tenant));
        listed.extend(plan.holds_of_tenants().map(|(tenant, _)| tenant));
    }
    let unmerged = plan.unmerged.changes.iter();
    deferred.chain(unmerged.filter(move |change| !listed.contains(&change.tenant)))
}

fn was_waiting(change: &Change, waiting: &Waiting) -> bool {
    let hold = waiting.holds().get(&Subject::Tenant(change.tenant.clone()));
    let held = hold.and_then(|hold| hold.fingerprint.as_ref());
    let deferred = waiting.deferrals().get(&change.tenant).map(|it| &it.fingerprint);
    let earlier = [held.or(deferred), waiting.unmerged().get(&change.tenant)];
    earlier.into_iter().flatten().any(|it| *it == change.fingerprint())
}
