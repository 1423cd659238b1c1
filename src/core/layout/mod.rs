//! How tenants become files, and files become tenants again.
//!
//! Each cluster has one networking file, with its tenants' routes. Their values are in a file for each batch, or in a
//! file for each tenant.

mod edits;
pub mod format;
mod listing;
mod path;
mod policies;
mod published;
mod tenant_file;

pub use edits::Edits;
pub use listing::{Listing, files_of, files_that_differ, fingerprint, listing_in, listings};
pub use path::FilePath;
pub use published::{Condition, Published};
pub use tenant_file::ForeignFile;
