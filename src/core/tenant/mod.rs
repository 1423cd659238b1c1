//! What a tenant is: its places, with a state and values in each. Nothing here knows of files.

mod entry;
mod key_paths;
mod layout;
mod names;
mod policy;
mod redaction;
mod values;

pub use entry::{Entry, LEAVING, LIVE, Place, Placement, Route};
pub use key_paths::KeyPaths;
pub use layout::{FileSettings, Layout};
pub use names::{ClusterName, Namespace, TenantId};
pub use policy::Policy;
pub use redaction::Redaction;
pub use values::Values;
