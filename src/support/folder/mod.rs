//! The one way to read a user's files, and to change several of them at once.

mod read;
mod replace;

pub use read::{read_text, read_tree};
pub use replace::replace;
