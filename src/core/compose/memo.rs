//! What each tenant's row last gave, so that a row that has not changed is only hashed.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::core::tenant::{Entry, TenantId};

/// 128 bits under secret keys, so that no row can be made to pass for another.
pub type RowHash = [u64; 2];

/// It has at most one row for each tenant, so it does not grow with the number of writes.
#[derive(Default)]
pub struct Memo {
    hashers: [RandomState; 2],
    entries: HashMap<RowHash, (TenantId, Entry)>,
    hashes: HashMap<TenantId, RowHash>,
}

impl Memo {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn hash(&self, row: &str) -> RowHash {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(row))
    }

    pub fn get(&self, hash: RowHash) -> Option<&(TenantId, Entry)> {
        self.entries.get(&hash)
    }

    pub fn remember(&mut self, hash: RowHash, tenant: TenantId, entry: Entry) {
        if let Some(earlier) = self.hashes.insert(tenant.clone(), hash) {
            self.entries.remove(&earlier);
        }
        self.entries.insert(hash, (tenant, entry));
    }

    pub fn forget(&mut self, tenant: &TenantId) {
        if let Some(hash) = self.hashes.remove(tenant) {
            self.entries.remove(&hash);
        }
    }

    pub fn retain(&mut self, keep: impl Fn(&TenantId) -> bool) {
        self.hashes.retain(|tenant, _| keep(tenant));
        self.entries.retain(|_, (tenant, _)| keep(tenant));
    }
}
