//! Tenants, their places, and the two file formats in both directions. Pure.

mod capacity;
mod entry;
pub mod file;
mod names;
mod policy;
mod published;
mod redaction;

pub use capacity::{Capacity, Census};
pub use entry::{Entry, LIVE, Listing};
pub use names::{FilePath, TenantId};
pub use policy::Policy;
pub use published::{Condition, Published};
pub use redaction::Redaction;
