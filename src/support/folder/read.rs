use std::path::Path;

use crate::support::error::{Context, Result};
use crate::support::text::decode;
use crate::support::tree::Tree;

/// However an editor saved it.
pub fn read_text(file: &Path) -> Result<String> {
    let activity = format!("cannot read {}", file.display());
    decode(&std::fs::read(file).context(&activity)?).context(&activity)
}

/// Reads what `is_wanted` accepts, by its path in the tree. A folder that it refuses is not entered, nor is `.git`.
pub fn read_tree(root: &Path, is_wanted: impl Fn(&str) -> bool) -> Result<Tree, String> {
    if !root.is_dir() {
        return Err("there is no such folder".into());
    }
    let relative = |entry: &walkdir::DirEntry| {
        entry
            .path()
            .strip_prefix(root)
            .unwrap_or(entry.path())
            .to_string_lossy()
            .into_owned()
    };
    let mut tree = Tree::default();
    for entry in walkdir::WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| entry.file_name() != ".git" && is_wanted(&relative(entry)))
    {
        let entry = entry.map_err(|cause| cause.to_string())?;
        let (path, kind) = (relative(&entry), entry.file_type());
        if kind.is_dir() {
            tree.add_folder(&path);
        } else if kind.is_symlink() {
            tree.add_link(&path);
        } else if kind.is_file() {
            let size = entry.metadata().map_or(0, |metadata| metadata.len());
            tree.add_file(&path, size, || {
                std::fs::read(entry.path()).map_err(|cause| cause.to_string())
            })?;
        }
    }
    Ok(tree)
}
