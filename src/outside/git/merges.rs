//! Finding a merge by its content, whatever method and message it was made with.

use std::collections::BTreeMap;

use git2::Oid;

use super::history::has_parent;
use super::{Objects, Repository, blob_id, cache_error};
use crate::core::ids::BlobId;
use crate::core::layout::FilePath;
use crate::support::error::Result;

/// A request that is further behind than this counts as made on another history.
const MAX_DEPTH: u32 = 4096;

/// The commits that the branch has got since an earlier one, by first parents.
pub struct Since {
    earlier: Oid,
    pub tip: Oid,
    /// The newest first.
    pub commits: Vec<Oid>,
    /// False if the earlier one was not found. Then `commits` may go back further than it.
    pub is_complete: bool,
}

impl Since {
    /// This commit, if the branch has it and it is no older than the earlier one.
    pub fn find(&self, commit: &str) -> Option<Oid> {
        let earlier = self.is_complete.then_some(&self.earlier);
        self.commits
            .iter()
            .chain(earlier)
            .copied()
            .find(|it| it.to_string() == commit)
    }
}

impl Repository {
    /// Fetches more history only when it must, and may then find a newer tip.
    pub async fn since(&mut self, earlier: Oid, mut tip: Oid) -> Result<Since> {
        let mut depth = 1;
        loop {
            let (since, is_cut_off) = self.walk(earlier, tip)?;
            if !is_cut_off || depth >= MAX_DEPTH {
                return Ok(since);
            }
            depth *= 16;
            tip = self.fetch(depth).await?;
        }
    }

    /// Also returns whether the cache's history ended first.
    fn walk(&self, earlier: Oid, tip: Oid) -> Result<(Since, bool)> {
        let repository = self.cache.open()?;
        let mut commits = Vec::new();
        let mut next = Some(tip);
        while let Some(commit) = next.filter(|commit| *commit != earlier) {
            commits.push(commit);
            next = repository.find_commit(commit).map_err(cache_error)?.parent_ids().next();
        }
        let is_cut_off = match (next, commits.last()) {
            (None, Some(oldest)) => has_parent(&repository, *oldest).map_err(cache_error)?,
            _ => false,
        };
        let since = Since {
            earlier,
            tip,
            commits,
            is_complete: next.is_some(),
        };
        Ok((since, is_cut_off))
    }
}

impl Objects<'_> {
    /// The oldest of the commits that has these files. None stands for a file that is deleted.
    pub fn first_with(&self, since: &Since, files: &BTreeMap<FilePath, Option<BlobId>>) -> Result<Option<Oid>> {
        let mut found = None;
        for &commit in &since.commits {
            // One file is nearly always enough to tell that it has not.
            if self.has(commit, files, 1)? && self.has(commit, files, files.len())? {
                found = Some(commit);
            } else if !since.is_complete {
                // A commit from before the request could have the same files, if the request goes back to them.
                break;
            }
        }
        Ok(found)
    }

    fn has(&self, commit: Oid, files: &BTreeMap<FilePath, Option<BlobId>>, how_many: usize) -> Result<bool> {
        let blobs = self.blobs(commit, files.keys().take(how_many))?;
        Ok(blobs.into_iter().all(|(path, blob)| blob.map(blob_id) == files[path]))
    }
}
