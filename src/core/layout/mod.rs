//! How tenants become files, and files become tenants again.
//!
//! Each cluster has a file for each batch, with its tenants' values, and one networking file, with their routes.

mod edits;
pub mod format;
mod listing;
mod path;
mod policies;
mod published;

pub use edits::Edits;
pub use listing::{Listing, files_of, files_that_differ, fingerprint, listing_in, listings};
pub use path::FilePath;
pub use published::{Condition, Published};
