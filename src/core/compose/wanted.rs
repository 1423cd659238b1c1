//! What the source says of the tenants that were looked for.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use super::{Pacing, Problem};
use crate::core::ids::Fingerprint;
use crate::core::layout::{self, Published};
use crate::core::tenant::{Entry, Namespace, TenantId};

/// The tenants that a statement looked for, as that same statement reported them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LookedFor {
    Everyone,
    Tenants(Vec<TenantId>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Want {
    Entry(Entry),
    BadRow(Box<BadRow>),
    /// It was looked for, and has no row. Only this becomes the action `Remove`.
    Absent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRow {
    pub problem: Problem,
    /// The one that it asks for, if that much can be read.
    pub namespace: Option<Namespace>,
    /// Changes when the row does, as far as that was read.
    pub fingerprint: Fingerprint,
    /// There is no row, and it is the removal that can't be published.
    pub is_refused_removal: bool,
}

impl Want {
    pub(super) fn bad_row(problem: Problem, namespace: Option<Namespace>, row: &str) -> Self {
        let fingerprint = Fingerprint::of([&problem, row]);
        Self::BadRow(Box::new(BadRow {
            problem,
            namespace,
            fingerprint,
            is_refused_removal: false,
        }))
    }

    pub fn namespace(&self) -> Option<&Namespace> {
        match self {
            Self::Entry(entry) => Some(&entry.main().place.namespace),
            Self::BadRow(row) => row.namespace.as_ref(),
            Self::Absent => None,
        }
    }

    pub fn entry(&self) -> Option<&Entry> {
        match self {
            Self::Entry(entry) => Some(entry),
            Self::BadRow(_) | Self::Absent => None,
        }
    }
}

/// It says nothing of a tenant that was not looked for.
#[derive(Clone, Debug, Default)]
pub struct Wanted {
    pub(super) tenants: HashMap<TenantId, Want>,
    pub(super) is_everyone: bool,
    /// Only of the tenants that have any.
    pacing: HashMap<TenantId, Pacing>,
}

impl Wanted {
    pub fn tenants(&self) -> &HashMap<TenantId, Want> {
        &self.tenants
    }

    pub fn pacing(&self, tenant: &TenantId) -> Pacing {
        self.pacing.get(tenant).copied().unwrap_or_default()
    }

    /// Whether the whole source was read.
    pub fn is_everyone(&self) -> bool {
        self.is_everyone
    }

    pub fn speaks_for(&self, tenant: &TenantId) -> bool {
        self.is_everyone || self.tenants.contains_key(tenant)
    }

    /// Of a read of everyone, keeps only what differs from git, so that the whole fleet is compared just once.
    pub fn drop_unchanged(&mut self, published: &Published) {
        if self.is_everyone {
            self.tenants
                .retain(|tenant, want| want.entry().is_none_or(|entry| published.entry(tenant) != Some(entry)));
        }
    }

    /// Makes a bad row of a tenant that wants exactly this entry, or for none its removal. Returns whether it does.
    pub fn refuse(&mut self, tenant: &TenantId, entry: Option<&Entry>, problem: &str) -> bool {
        match self.tenants.get_mut(tenant) {
            Some(want @ (Want::Entry(_) | Want::Absent)) if want.entry() == entry => {
                let row = entry.map(layout::fingerprint);
                let row = row.as_ref().map_or("", Fingerprint::as_str);
                *want = Want::bad_row(problem.to_owned(), want.namespace().cloned(), row);
                if let Want::BadRow(row) = want {
                    row.is_refused_removal = entry.is_none();
                }
                true
            }
            _ => false,
        }
    }

    /// Of several rows for one tenant the most careful counts, in whichever order they come.
    pub(super) fn add_pacing(&mut self, tenant: &TenantId, pacing: Option<&Pacing>) {
        let Some(pacing) = pacing else { return };
        let known = self.pacing.entry(tenant.clone()).or_default();
        known.ring = known.ring.max(pacing.ring);
        known.not_before = known.not_before.max(pacing.not_before);
    }

    pub(super) fn add_row(&mut self, tenant: TenantId, want: Want) {
        const DISAGREE: &str = "the source has several rows for it that disagree; make the query return one";
        match self.tenants.entry(tenant) {
            Slot::Vacant(slot) => {
                slot.insert(want);
            }
            Slot::Occupied(slot) if *slot.get() == want => {}
            Slot::Occupied(mut slot) => {
                // The rows come in any order, and the answer must not depend on that.
                let namespace = slot.get().namespace().max(want.namespace()).cloned();
                slot.insert(Want::bad_row(DISAGREE.into(), namespace, ""));
            }
        }
    }
}
