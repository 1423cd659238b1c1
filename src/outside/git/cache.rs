//! The bare repository on disk. Nothing in it is needed: any doubt is settled by throwing it away.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use git2::{Oid, RepositoryOpenFlags};

use super::cache_error;
use crate::support::error::Result;

/// The one ref. It tells the remote what we already have.
pub(super) const TIP: &str = "refs/heads/tip";

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\tlogAllRefUpdates = false\n";

pub(super) struct Cache {
    pub path: PathBuf,
    /// Held while we live, so that no other process uses this copy.
    _lock: File,
}

impl Cache {
    /// Takes the first copy under `folder` that no other process is using.
    pub fn claim(folder: &Path) -> Result<Self> {
        let failed = |cause: io::Error| cache_error(format!("{}: {cause}", folder.display()));
        fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .map_err(failed)?;
        let mut copy = 0;
        loop {
            let lock = File::create(folder.join(format!("{copy}.claim"))).map_err(failed)?;
            match lock.try_lock() {
                Ok(()) => {
                    return Ok(Self {
                        path: std::path::absolute(folder.join(format!("{copy}.git"))).map_err(failed)?,
                        _lock: lock,
                    });
                }
                Err(TryLockError::WouldBlock) => copy += 1,
                Err(TryLockError::Error(cause)) => return Err(failed(cause)),
            }
        }
    }

    /// Made by hand, so that the user's templates and hooks stay out of it.
    pub fn ensure(&self) -> Result<()> {
        let create = || {
            fs::DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(self.path.join("refs/heads"))?;
            fs::create_dir_all(self.path.join("objects/pack"))?;
            fs::write(self.path.join("config"), CONFIG)?;
            fs::write(self.path.join("HEAD"), format!("ref: {TIP}\n"))
        };
        if self.path.join("HEAD").exists() {
            Ok(())
        } else {
            create().map_err(cache_error)
        }
    }

    pub fn open(&self) -> Result<git2::Repository> {
        self.ensure()?;
        // Not `open_bare`: it does not read the file `shallow`, so a walk would look for parents that we lack.
        let flags = RepositoryOpenFlags::BARE | RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
        git2::Repository::open_ext(&self.path, flags, None::<&str>).map_err(cache_error)
    }

    pub fn discard(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }

    pub fn set_tip(&self, commit: Oid) -> Result<()> {
        fs::write(self.path.join(TIP), format!("{commit}\n")).map_err(cache_error)
    }

    /// The commits whose parents were not fetched.
    pub fn shallow_commits(&self) -> Vec<Oid> {
        fs::read_to_string(self.path.join("shallow"))
            .unwrap_or_default()
            .lines()
            .filter_map(|line| line.parse().ok())
            .collect()
    }

    /// Whether enough has piled up to be worth repacking. Like git, it samples the loose objects.
    pub fn is_cluttered(&self) -> bool {
        let count = |folder: &str| fs::read_dir(self.path.join("objects").join(folder)).map_or(0, Iterator::count);
        count("pack") > 60 || ["17", "5a", "a3", "e1"].into_iter().map(count).sum::<usize>() > 48
    }

    /// Makes `commit` the start of history, so that everything older can be dropped.
    pub fn cut_history_at(&self, commit: Oid) -> Result<()> {
        self.set_tip(commit)?;
        fs::write(self.path.join("shallow"), format!("{commit}\n")).map_err(cache_error)
    }
}
