//! What the source says of the tenants that were looked for.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;

use super::Problem;
use crate::core::tenant::{Entry, TenantId};

/// The tenants that a statement looked for, as that same statement reported them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum LookedFor {
    Everyone,
    Tenants(Vec<TenantId>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Want {
    Entry(Entry),
    BadRow(Problem),
    /// It was looked for, and has no row. Nothing else can make a removal.
    Absent,
}

impl Want {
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
}

impl Wanted {
    pub fn tenants(&self) -> &HashMap<TenantId, Want> {
        &self.tenants
    }

    /// Whether the whole source was read.
    pub fn is_everyone(&self) -> bool {
        self.is_everyone
    }

    pub fn speaks_for(&self, tenant: &TenantId) -> bool {
        self.is_everyone || self.tenants.contains_key(tenant)
    }

    pub(super) fn add_row(&mut self, tenant: TenantId, want: Want) {
        const DISAGREE: &str = "the source has several rows for it that disagree; make the query return one";
        match self.tenants.entry(tenant) {
            Slot::Vacant(slot) => {
                slot.insert(want);
            }
            Slot::Occupied(slot) if *slot.get() == want => {}
            Slot::Occupied(mut slot) => {
                slot.insert(Want::BadRow(DISAGREE.into()));
            }
        }
    }
}
