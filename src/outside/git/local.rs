//! Reading from the user's own checkout.

use std::path::Path;

use super::objects::read_folder;
use crate::support::error::{Context, Error, Result};
use crate::support::tree::Tree;

/// A folder of a checkout, as it was at a revision.
pub fn files_at(folder: &Path, revision: &str) -> Result<Tree> {
    let real = |path: &Path| path.canonicalize().context(format!("cannot find {}", path.display()));
    let folder = real(folder)?;
    let read = |repository: &git2::Repository, path: &Path| {
        let mut tree = repository.revparse_single(revision)?.peel_to_tree()?;
        if !path.as_os_str().is_empty() {
            tree = repository.find_tree(tree.get_path(path)?.id())?;
        }
        read_folder(repository, Some(tree))
    };
    let failed = |error: git2::Error| Error::failed(error.message());
    let repository = git2::Repository::discover(&folder).map_err(failed)?;
    let root = real(repository.workdir().unwrap_or(repository.path()))?;
    read(&repository, folder.strip_prefix(root).unwrap_or(&folder))
        .map_err(failed)?
        .map_err(Error::failed)
}
