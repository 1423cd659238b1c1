//! What `.gitattributes` asks for our files.

use git2::{AttrCheckFlags, AttrValue, Index, IndexEntry, IndexTime, Oid};
use std::collections::BTreeSet;
use std::path::Path;

use super::{Objects, cache_error};
use crate::core::layout::FilePath;
use crate::support::error::{Error, Result};
use crate::support::text::one_line;

impl Objects<'_> {
    /// We write blobs ourselves and run no filter. A file that git-crypt should encrypt would be pushed in clear.
    pub fn check_filters<'a>(&self, commit: Option<Oid>, files: impl Iterator<Item = &'a FilePath>) -> Result<()> {
        let Some(commit) = commit else { return Ok(()) };
        let paths = Vec::from_iter(files.map(|file| self.settings.path_of(file)));
        let Some((path, filter)) = self.first_filtered(commit, &paths).map_err(cache_error)? else {
            return Ok(());
        };
        let filter = one_line(&filter, 80);
        let pattern = if path.ends_with("-values.yaml") {
            "*-values.yaml"
        } else {
            "*.yaml"
        };
        Err(Error::failed(format!(
            "a .gitattributes file gives {path} the filter {filter}, which fleetrender can't run; it will not push the file unfiltered"
        ))
        .hint(format!(
            "keep secrets out of the rows, and end {}/.gitattributes, and any below it, with the line `{pattern} -filter`",
            self.settings.full_path(FilePath::ROOT)
        )))
    }

    fn first_filtered(&self, commit: Oid, paths: &[String]) -> Result<Option<(String, String)>, git2::Error> {
        let mut folders = BTreeSet::from([""]);
        for path in paths {
            folders.extend(path.match_indices('/').map(|(slash, _)| &path[..=slash]));
        }
        // libgit2 reads attributes from an index, so it gets one that has only those files.
        let tree = self.repository.find_commit(commit)?.tree()?;
        let mut index = Index::new()?;
        for path in folders.into_iter().map(|folder| format!("{folder}.gitattributes")) {
            match tree.get_path(Path::new(&path)) {
                Ok(entry) if entry.kind() == Some(git2::ObjectType::Blob) => {
                    index.add(&index_entry(path, entry.id()))?
                }
                Err(error) if error.code() != git2::ErrorCode::NotFound => return Err(error),
                _ => {}
            }
        }
        if index.is_empty() {
            return Ok(None);
        }
        self.repository.set_index(&mut index)?;
        for path in paths {
            let flags = AttrCheckFlags::INDEX_ONLY | AttrCheckFlags::NO_SYSTEM;
            let value = self.repository.get_attr(Path::new(path), "filter", flags)?;
            if let AttrValue::String(filter) = AttrValue::from_string(value)
                && !filter.is_empty()
            {
                return Ok(Some((path.clone(), filter.to_owned())));
            }
        }
        Ok(None)
    }
}

fn index_entry(path: String, id: Oid) -> IndexEntry {
    IndexEntry {
        ctime: IndexTime::new(0, 0),
        mtime: IndexTime::new(0, 0),
        dev: 0,
        ino: 0,
        mode: git2::FileMode::Blob.into(),
        uid: 0,
        gid: 0,
        file_size: 0,
        id,
        flags: 0,
        flags_extended: 0,
        path: path.into_bytes(),
    }
}
