//! Where the output may go, and which files there are ours to replace.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};

use crate::support::error::{Context, Error, Result};
use crate::support::folder::replace;
use crate::values::hierarchy::{Format, Placed, is_read};

const STDOUT: &str = "/dev/stdout";

/// The real path of the output, unless writing there could touch the source.
pub fn destination(output: &Path, source: &Path) -> Result<PathBuf> {
    if output == Path::new(STDOUT) {
        return Ok(output.to_owned());
    }
    let real = |path: &Path| resolve(path).context(format!("cannot find {}", path.display()));
    let (target, source) = (real(output)?, real(source)?);
    if source.starts_with(&target)
        || target
            .strip_prefix(&source)
            .is_ok_and(|path| is_read(&path.to_string_lossy()))
    {
        return Err(Error::failed(format!(
            "--output {} overlaps the hierarchy's own files",
            output.display()
        ))
        .hint("name a place of its own, such as compiled"));
    }
    Ok(target)
}

/// Follows links as far as the path exists.
fn resolve(path: &Path) -> io::Result<PathBuf> {
    let mut real = PathBuf::new();
    for step in std::path::absolute(path)?.components() {
        match step {
            Component::ParentDir => _ = real.pop(),
            _ => real.push(step),
        }
        real = real.canonicalize().unwrap_or(real);
    }
    Ok(real)
}

fn in_the_way(path: &Path, wanted: &str) -> io::Error {
    io::Error::other(format!(
        "{} is not a {wanted}; move it, or choose another --output",
        path.display()
    ))
}

pub fn file(target: &Path, text: String) -> Result<()> {
    let activity = format!("cannot write {}", target.display());
    match (fs::symlink_metadata(target), target.parent().zip(target.file_name())) {
        (Ok(found), _) if found.is_dir() => Err(in_the_way(target, "file")).context(activity),
        // Opening it anew would truncate, or write over, a file that the shell has sent it to.
        _ if target == Path::new(STDOUT) => io::stdout()
            .write_all(text.as_bytes())
            .and_then(|()| io::stdout().flush())
            .context(activity),
        // Such as a pipe, which a rename would replace.
        (Ok(found), _) if !found.is_file() => fs::write(target, text).context(activity),
        (_, Some((folder, name))) => replace(folder, [(name.to_string_lossy(), text)], &[]),
        (_, None) => Err(in_the_way(target, "file")).context(activity),
    }
}

/// The files of one run, by their paths.
pub struct Layout<'a> {
    pub files: BTreeMap<String, Vec<Placed<'a>>>,
    pub format: Format,
    /// The clusters, if they are only some of the hierarchy's.
    pub only: Option<&'a [String]>,
}

/// Leaves unchanged files alone. Returns how many stale ones it removed.
pub fn folder(target: &Path, layout: &Layout) -> Result<usize> {
    let is_new = !target.exists();
    let stale = if is_new { Ok(Vec::new()) } else { survey(target, layout) };
    let stale = stale.context(format!("cannot write {}", target.display()))?;
    let texts = layout
        .files
        .iter()
        .map(|(path, objects)| (path.clone(), layout.format.encode(objects)));
    let changed =
        texts.filter(|(path, text)| is_new || !fs::read(target.join(path)).is_ok_and(|old| old == text.as_bytes()));
    replace(target, changed, &stale)?;
    fs::create_dir_all(target).context(format!("cannot make {}", target.display()))?;
    Ok(stale.len())
}

/// Finds our stale files, and fails if anything stands where a wanted file or its folder must go.
fn survey(target: &Path, Layout { files, only, .. }: &Layout) -> io::Result<Vec<String>> {
    // What an earlier run wrote for other clusters is not stale.
    let is_of_this_run = |cluster: Option<&str>| match (only, cluster) {
        (None, _) | (Some([_]), None) => true,
        (Some([_]), Some(_)) | (Some(_), None) => false,
        (Some(clusters), Some(cluster)) => clusters.iter().any(|name| name.to_lowercase() == cluster),
    };
    if !target.is_dir() {
        return Err(in_the_way(target, "folder"));
    }
    let mut stale = Vec::new();
    let entries = walkdir::WalkDir::new(target).min_depth(1).max_depth(3).into_iter();
    // A folder that we can't read, such as lost+found, is not ours.
    for entry in entries
        .filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
        .flatten()
    {
        let path = entry
            .path()
            .strip_prefix(target)
            .unwrap_or(entry.path())
            .to_string_lossy()
            .into_owned();
        let (kind, as_folder) = (entry.file_type(), format!("{path}/"));
        if files.contains_key(&path) {
            if kind.is_dir() {
                return Err(in_the_way(entry.path(), "file"));
            }
        } else if files
            .range(as_folder.clone()..)
            .next()
            .is_some_and(|(file, _)| file.starts_with(&as_folder))
        {
            if !kind.is_dir() {
                return Err(in_the_way(entry.path(), "folder"));
            }
        } else if kind.is_file()
            && let Some(format) = Format::of(&path)
            && fs::read_to_string(entry.path())
                .is_ok_and(|text| format.could_have_written(&path, &text, is_of_this_run))
        {
            stale.push(path);
        }
    }
    Ok(stale)
}
