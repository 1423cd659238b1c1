//! One copy in memory of a value that many tenants have.

use std::collections::HashSet;
use std::hash::Hash;

/// `T` is cheap to clone, as an `Arc` is.
pub fn shared<T: Clone + Eq + Hash>(known: &mut HashSet<T>, value: T) -> T {
    if let Some(copy) = known.get(&value) {
        return copy.clone();
    }
    known.insert(value.clone());
    value
}
