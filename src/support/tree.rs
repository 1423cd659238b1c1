//! Files in memory, read from a folder or from a commit. Paths are relative, with `/` between their steps.

use std::collections::{BTreeMap, BTreeSet};

const MAX_FILES: usize = 200_000;
const MAX_FILE_BYTES: u64 = 4 << 20;
const MAX_BYTES: u64 = 256 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tree {
    /// A file that can't be used is an error only for whoever asks for it.
    files: BTreeMap<String, Result<Vec<u8>, String>>,
    folders: BTreeSet<String>,
    links: BTreeSet<String>,
    bytes: u64,
}

impl Tree {
    /// `read` is not called for a file that is too large. The error is for a tree that is.
    pub fn add_file(
        &mut self,
        path: &str,
        size: u64,
        read: impl FnOnce() -> Result<Vec<u8>, String>,
    ) -> Result<(), String> {
        let content = if size > MAX_FILE_BYTES {
            Err(format!("it is over {} MiB", MAX_FILE_BYTES >> 20))
        } else {
            read()
        };
        self.bytes += content.as_ref().map_or(0, |bytes| bytes.len() as u64);
        if self.bytes > MAX_BYTES || self.files.len() >= MAX_FILES {
            return Err(format!(
                "it has more than {MAX_FILES} files or {} MiB; name a smaller folder",
                MAX_BYTES >> 20
            ));
        }
        self.add_folder(path.rsplit_once('/').map_or("", |(folder, _)| folder));
        self.files.insert(path.to_owned(), content);
        Ok(())
    }

    pub fn add_folder(&mut self, mut path: &str) {
        while !path.is_empty() && self.folders.insert(path.to_owned()) {
            path = path.rsplit_once('/').map_or("", |(parent, _)| parent);
        }
    }

    /// A symbolic link is never followed, so nothing can lead out of the tree.
    pub fn add_link(&mut self, path: &str) {
        self.add_folder(path.rsplit_once('/').map_or("", |(folder, _)| folder));
        self.links.insert(path.to_owned());
    }

    pub fn is_folder(&self, path: &str) -> bool {
        path.is_empty() || self.folders.contains(path)
    }

    pub fn is_file(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    /// Whether the path is a symbolic link, or leads through one.
    pub fn is_link(&self, path: &str) -> bool {
        !self.links.is_empty()
            && (self.links.contains(path) || path.match_indices('/').any(|(at, _)| self.links.contains(&path[..at])))
    }

    pub fn links(&self) -> impl Iterator<Item = &str> {
        self.links.iter().map(String::as_str)
    }

    /// The regular files, sorted.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// The file as its author saw it: without a BOM, and with `\n` at the ends of lines. None if there is no such file.
    pub fn text(&self, path: &str) -> Option<Result<String, String>> {
        let bytes = self.files.get(path)?.as_deref().map_err(Clone::clone);
        Some(
            bytes
                .and_then(crate::support::text::decode)
                .map(|text| text.replace("\r\n", "\n")),
        )
    }
}

/// Resolves `.`, `..` and empty steps. None if the path would leave the tree.
pub fn normalize(path: &str) -> Option<String> {
    let mut steps = Vec::new();
    for step in path.split('/') {
        match step {
            "" | "." => {}
            ".." => _ = steps.pop()?,
            _ => steps.push(step),
        }
    }
    Some(steps.join("/"))
}
