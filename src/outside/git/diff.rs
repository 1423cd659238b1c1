//! The difference between two texts, as git shows it.

use git2::{DiffOptions, Patch};

use crate::support::error::{Context, Result};

/// The hunks of a unified diff, without the lines that name the files.
pub fn unified_diff(old: &str, new: &str) -> Result<String> {
    let mut options = DiffOptions::new();
    options.force_text(true);
    let mut hunks = String::new();
    let mut print = |_: git2::DiffDelta<'_>, hunk: Option<git2::DiffHunk<'_>>, line: git2::DiffLine<'_>| {
        if hunk.is_some() {
            hunks.extend(Some(line.origin()).filter(|sign| matches!(sign, '+' | '-' | ' ')));
            hunks.push_str(&String::from_utf8_lossy(line.content()));
        }
        true
    };
    Patch::from_buffers(old.as_bytes(), None, new.as_bytes(), None, Some(&mut options))
        .and_then(|mut patch| patch.print(&mut print))
        .context("cannot compare two files")?;
    Ok(hunks)
}
