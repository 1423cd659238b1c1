//! Turns the source's rows into the entries that are wanted. Pure.
//!
//! A bad row becomes a problem of its own tenant. Only a row that names no tenant fails them all.

mod builder;
mod composer;
mod explain;
mod inheritance;
mod injection;
mod layering;
mod memo;
mod pacing;
mod row;
mod schema;
#[cfg(test)]
mod tests;
mod wanted;

use std::collections::HashSet;
use std::sync::Arc;

use crate::core::tenant::FileSettings;
use crate::support::error::{Error, Result};
pub use composer::{Composer, Rows};
pub use explain::Explanation;
pub use inheritance::Inheritance;
pub use layering::{LayerSettings, Layering};
pub use pacing::{NOT_BEFORE, Pacing};
pub use schema::{EntrySchema, chart_defaults};
pub use wanted::{LookedFor, Want, Wanted};

const MAX_ENTRY_BYTES: usize = 256 << 10;
/// So far past the limit of an entry that such a row is not read.
pub const MAX_ROW_BYTES: usize = 8 * MAX_ENTRY_BYTES;
const MAX_ENTRY_DEPTH: usize = 32;

/// Why a row can't be published, with the fix. It shows no value of the row but its names.
pub type Problem = String;

/// What shapes an entry besides its row.
#[derive(Default)]
pub struct Recipe {
    pub files: FileSettings,
    pub schema: Option<Arc<EntrySchema>>,
    pub layering: Option<Layering>,
    pub inheritance: Option<Inheritance>,
}

impl Recipe {
    /// What is wrong with it that fails no pass and may hold no tenant.
    pub fn warning(&self) -> Option<&str> {
        self.inheritance.as_ref()?.problem()
    }
}

/// Refuses a source whose columns could never make a fleet.
pub fn check_columns(columns: &[&str]) -> Result<()> {
    let refuse = |problem: String, fix: &str| Err(Error::failed(format!("source.query {problem}")).hint(fix));
    if let Some(missing) = ["tenant", "cluster"].iter().find(|name| !columns.contains(name)) {
        return refuse(
            format!("has no column `{missing}`"),
            &format!("select one `as {missing}`"),
        );
    }
    let mut seen = HashSet::new();
    for name in columns {
        if !seen.insert(name) {
            return refuse(format!("has two columns named {name:?}"), "rename one with `as`");
        }
        if *name == "?column?" || name.split('.').any(str::is_empty) {
            return refuse(
                format!("has a column named {name:?}"),
                "name it with `as`, such as `as \"image.tag\"`",
            );
        }
    }
    Ok(())
}

pub fn too_large() -> Problem {
    format!(
        "its entry is over {} KiB; keep large data elsewhere and refer to it",
        MAX_ENTRY_BYTES >> 10
    )
}
