//! The rules of a pull request, whichever host it is on.

pub mod description;
mod head;
mod standing;
#[cfg(test)]
mod tests;

pub use head::{Head, Made};
pub use standing::{Checks, Merge, MergeMethod, Rules, Standing, State};
