//! What each row gave at the last full reading, so that a row that has not changed is only hashed.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use crate::core::fleet::{Entry, TenantId};

/// 128 bits under secret keys, so that no row can be made to pass for another.
type Key = [u64; 2];

#[derive(Default)]
pub struct Memo {
    hashers: [RandomState; 2],
    rows: HashMap<Key, (TenantId, Entry)>,
}

impl Memo {
    pub(super) fn len(&self) -> usize {
        self.rows.len()
    }

    /// An empty one with the same keys.
    pub(super) fn successor(&self) -> Self {
        Self {
            hashers: self.hashers.clone(),
            rows: HashMap::with_capacity(self.len()),
        }
    }

    pub(super) fn key(&self, row: &str) -> Key {
        self.hashers.each_ref().map(|hasher| hasher.hash_one(row))
    }

    pub(super) fn take(&mut self, key: Key) -> Option<(TenantId, Entry)> {
        self.rows.remove(&key)
    }

    pub(super) fn keep(&mut self, key: Key, tenant: TenantId, entry: Entry) {
        self.rows.insert(key, (tenant, entry));
    }
}
