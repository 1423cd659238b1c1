//! What each tenant's row last gave, so that a row that has not changed is only hashed.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use super::Pacing;
use crate::core::tenant::{Entry, TenantId};

/// 128 bits under secret keys, so that no row can be made to pass for another.
pub type RowHash = [u64; 2];

pub struct Composed {
    pub tenant: TenantId,
    pub entry: Entry,
    /// Boxed, because most fleets have none.
    pub pacing: Option<Box<Pacing>>,
    /// Its row names no batch, so `entry` has the one that git last had for it, if any.
    pub takes_batch_from_git: bool,
}

/// It has at most one row for each tenant, so it does not grow with the number of writes.
#[derive(Default)]
pub struct Memo {
    hashers: [RandomState; 2],
    entries: HashMap<RowHash, Composed>,
    hashes: HashMap<TenantId, RowHash>,
}

impl Memo {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn hash(&self, row: &str) -> RowHash {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(row))
    }

    pub fn get(&self, hash: RowHash) -> Option<&Composed> {
        self.entries.get(&hash)
    }

    pub fn get_mut(&mut self, hash: RowHash) -> Option<&mut Composed> {
        self.entries.get_mut(&hash)
    }

    pub fn remember(&mut self, hash: RowHash, composed: Composed) {
        if let Some(earlier) = self.hashes.insert(composed.tenant.clone(), hash) {
            self.entries.remove(&earlier);
        }
        self.entries.insert(hash, composed);
    }

    pub fn forget(&mut self, tenant: &TenantId) {
        if let Some(hash) = self.hashes.remove(tenant) {
            self.entries.remove(&hash);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&TenantId) -> bool) {
        self.hashes.retain(|tenant, _| keep(tenant));
        self.entries.retain(|_, composed| keep(&composed.tenant));
    }
}
