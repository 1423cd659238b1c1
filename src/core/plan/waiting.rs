//! The tenants that are held or deferred, kept so that a pass need not look at them again.
//!
//! A waiting tenant's answer can change in few ways: its row changes, git changes, a person approves, its time
//! comes, or another tenant wants or leaves a namespace that it wants or leaves. `linked_to` finds the last.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::{Change, Plan, StoredDeferral, StoredHold, Subject};
use crate::core::compose::Wanted;
use crate::core::ids::Fingerprint;
use crate::core::layout::Published;
use crate::core::tenant::{Entry, Namespace, TenantId};

#[derive(Clone, Debug, Default)]
pub struct Waiting {
    holds: HashMap<Subject, StoredHold>,
    held_files: usize,
    deferrals: HashMap<TenantId, StoredDeferral>,
    /// The changes that wait for a merge. While there are any, every pass is a full one.
    unmerged: HashMap<TenantId, Fingerprint>,
    /// The namespaces that each waiting tenant would take or leave. The database does not have these.
    namespaces: HashMap<TenantId, Vec<Namespace>>,
    /// The same, the other way round.
    tenants: HashMap<Namespace, BTreeSet<TenantId>>,
}

impl Waiting {
    /// As the database has them. That is enough for a full pass only.
    pub fn stored(holds: HashMap<Subject, StoredHold>, deferrals: HashMap<TenantId, StoredDeferral>) -> Self {
        Self {
            held_files: holds.keys().filter(|subject| subject.is_file()).count(),
            holds,
            deferrals,
            ..Self::default()
        }
    }

    pub fn set_unmerged(&mut self, changes: HashMap<TenantId, Fingerprint>) {
        self.unmerged = changes;
    }

    /// For a hold that is kept only until its approved change is merged. It must not hold a newer change.
    pub fn unlatch(&mut self, tenant: &TenantId) {
        if let Some(hold) = self.holds.get_mut(&Subject::Tenant(tenant.clone())) {
            hold.lasting.clear();
        }
    }

    pub fn unmerged(&self) -> &HashMap<TenantId, Fingerprint> {
        &self.unmerged
    }

    pub fn holds(&self) -> &HashMap<Subject, StoredHold> {
        &self.holds
    }

    pub fn deferrals(&self) -> &HashMap<TenantId, StoredDeferral> {
        &self.deferrals
    }

    pub fn has(&self, tenant: &TenantId) -> bool {
        self.deferrals.contains_key(tenant) || self.holds.contains_key(&Subject::Tenant(tenant.clone()))
    }

    pub fn held_tenants(&self) -> usize {
        self.holds.len() - self.held_files
    }

    pub fn held_files(&self) -> usize {
        self.held_files
    }

    /// Whether any of them would take or leave a namespace.
    pub fn has_namespaces_at_stake(&self) -> bool {
        !self.tenants.is_empty()
    }

    /// Takes in the answers of a plan that has been carried out.
    pub fn update(&mut self, plan: &Plan) {
        self.unmerged = HashMap::new();
        for subject in &plan.ended_holds {
            self.holds.remove(subject);
            if let Subject::Tenant(tenant) = subject {
                self.set_namespaces(tenant, None, None);
            }
        }
        for tenant in &plan.ended_deferrals {
            self.deferrals.remove(tenant);
            self.set_namespaces(tenant, None, None);
        }
        for hold in &plan.holds {
            self.holds.insert(hold.subject.clone(), hold.into());
            if let Subject::Tenant(tenant) = &hold.subject {
                self.set_namespaces(tenant, hold.namespace_claimed.as_ref(), hold.change.as_ref());
            }
        }
        for deferral in &plan.deferrals {
            let tenant = &deferral.change.tenant;
            // Replacing what is the same would scatter it over the memory that the pass is about to free.
            let stored = StoredDeferral::from(deferral);
            if self.deferrals.get(tenant) != Some(&stored) {
                self.deferrals.insert(tenant.clone(), stored);
            }
            self.set_namespaces(tenant, deferral.awaits.namespace(), Some(&deferral.change));
        }
        let released = plan.unmerged.released.iter().filter(|it| !it.is_file()).count();
        self.held_files = self.holds.len() - plan.held_tenants - released;
    }

    fn set_namespaces(&mut self, tenant: &TenantId, claimed: Option<&Namespace>, change: Option<&Change>) {
        for namespace in self.namespaces.remove(tenant).unwrap_or_default() {
            if let Some(tenants) = self.tenants.get_mut(&namespace) {
                tenants.remove(tenant);
                if tenants.is_empty() {
                    self.tenants.remove(&namespace);
                }
            }
        }
        let left = change.into_iter().flat_map(Change::namespaces_at_stake);
        for namespace in claimed.into_iter().chain(left) {
            self.tenants
                .entry(namespace.clone())
                .or_default()
                .insert(tenant.clone());
            self.namespaces
                .entry(tenant.clone())
                .or_default()
                .push(namespace.clone());
        }
    }

    /// The waiting tenants that must be read too, before `wanted` can be planned.
    pub fn linked_to(&self, wanted: &Wanted, published: &Published) -> Vec<TenantId> {
        if wanted.is_everyone() || self.tenants.is_empty() {
            return Vec::new();
        }
        let mut to_visit: Vec<&Namespace> = Vec::new();
        for (tenant, want) in wanted.tenants() {
            to_visit.extend(published.entry(tenant).into_iter().flat_map(Entry::namespaces));
            to_visit.extend(want.namespace());
            to_visit.extend(self.namespaces.get(tenant).into_iter().flatten());
        }
        let mut visited = HashSet::new();
        let mut linked = BTreeSet::new();
        while let Some(namespace) = to_visit.pop() {
            if !visited.insert(namespace) {
                continue;
            }
            for tenant in self.tenants.get(namespace).into_iter().flatten() {
                if !wanted.speaks_for(tenant) && linked.insert(tenant) {
                    to_visit.extend(self.namespaces.get(tenant).into_iter().flatten());
                    to_visit.extend(published.entry(tenant).into_iter().flat_map(Entry::namespaces));
                }
            }
        }
        linked.into_iter().cloned().collect()
    }
}
