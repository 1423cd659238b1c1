use std::collections::btree_map::{BTreeMap, Entry};
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::support::error::{Context, Error, Result};

struct Step {
    target: PathBuf,
    /// The draft, or none for a removal.
    new: Option<PathBuf>,
    /// Where the file that was there is kept.
    old: Option<PathBuf>,
}

/// Writes and removes files by their paths under `root`, all or none, and leaves the rest alone.
///
/// Every new file is first written aside. Only renames touch the folder, so a reader never sees half a file,
/// and they are undone if one fails.
pub fn replace<P: AsRef<str>>(
    root: &Path,
    writes: impl IntoIterator<Item = (P, String)>,
    removals: &[P],
) -> Result<()> {
    let cannot_write = |path: &Path| format!("cannot write {}, so no file was changed", path.display());
    let writes = writes
        .into_iter()
        .map(|(path, text)| (root.join(path.as_ref()), Some(text)));
    let changes = writes.chain(removals.iter().map(|path| (root.join(path.as_ref()), None)));
    let base = nearest_folder(root);
    let (mut asides, mut steps) = (Asides::default(), Vec::new());
    for (index, (target, text)) in changes.enumerate() {
        let aside = asides.near(&target).context(cannot_write(&target))?;
        let [old, new] = ["old", "new"].map(|age| aside.join(format!("{index}.{age}")));
        let new = text.map(|text| draft(&new, &text, &target).map(|()| new)).transpose();
        let new = new.context(cannot_write(&target))?;
        steps.push(Step {
            old: target.symlink_metadata().is_ok().then_some(old),
            new,
            target,
        });
    }
    for (done, step) in steps.iter().enumerate() {
        let Err(cause) = step.take() else { continue };
        let undone = steps[..done].iter().rev().map(Step::undo).fold(Ok(()), io::Result::and);
        steps[..=done].iter().for_each(|step| step.remove_empty_folders(base));
        return Err(match undone {
            Ok(()) => Error::failed(cause.to_string()).during(cannot_write(&step.target)),
            Err(undoing) => Error::failed(format!("cannot write {}: {cause}", step.target.display())).hint(format!(
                "undoing failed too ({undoing}); the old files are in {}",
                asides.keep()
            )),
        });
    }
    drop(asides);
    steps
        .iter()
        .filter(|step| step.new.is_none())
        .for_each(|step| step.remove_empty_folders(base));
    Ok(())
}

fn nearest_folder(path: &Path) -> &Path {
    path.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."))
}

/// With the mode of the file that it replaces.
fn draft(path: &Path, text: &str, target: &Path) -> io::Result<()> {
    fs::write(path, text)?;
    match fs::metadata(target) {
        Ok(old) if old.is_file() => fs::set_permissions(path, old.permissions()),
        _ => Ok(()),
    }
}

/// A hidden folder on each file system, since a rename can't leave one.
#[derive(Default)]
struct Asides(BTreeMap<u64, TempDir>);

impl Asides {
    fn near(&mut self, target: &Path) -> io::Result<&Path> {
        let folder = nearest_folder(target.parent().unwrap_or(target));
        let aside = match self.0.entry(folder.metadata()?.dev()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(tempfile::Builder::new().prefix(".fleetrender-").tempdir_in(folder)?),
        };
        Ok(TempDir::path(aside))
    }

    fn keep(self) -> String {
        Vec::from_iter(self.0.into_values().map(|aside| aside.keep().display().to_string())).join(" and ")
    }
}

impl Step {
    fn take(&self) -> io::Result<()> {
        match (&self.new, &self.old) {
            (Some(new), Some(old)) => {
                fs::hard_link(&self.target, old).or_else(|_| fs::copy(&self.target, old).map(drop))?;
                fs::rename(new, &self.target)
            }
            (Some(new), None) => match (fs::rename(new, &self.target), self.target.parent()) {
                (Err(error), Some(folder)) if error.kind() == ErrorKind::NotFound => {
                    fs::create_dir_all(folder).and_then(|()| fs::rename(new, &self.target))
                }
                (result, _) => result,
            },
            (None, Some(old)) => fs::rename(&self.target, old),
            (None, None) => Ok(()),
        }
    }

    fn undo(&self) -> io::Result<()> {
        match (&self.old, &self.new) {
            (Some(old), _) => fs::rename(old, &self.target),
            (None, Some(_)) => fs::remove_file(&self.target),
            (None, None) => Ok(()),
        }
    }

    /// A folder that holds something can't be removed, and stays.
    fn remove_empty_folders(&self, base: &Path) {
        self.target
            .ancestors()
            .skip(1)
            .take_while(|folder| *folder != base)
            .for_each(|it| _ = fs::remove_dir(it));
    }
}

#[cfg(test)]
#[test]
fn a_file_keeps_its_mode_and_may_lie_on_another_file_system() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let root = tempfile::tempdir().unwrap();
    let elsewhere = tempfile::tempdir_in("/dev/shm")
        .or_else(|_| tempfile::tempdir())
        .unwrap();
    symlink(elsewhere.path(), root.path().join("link")).unwrap();
    let private = root.path().join("private");
    fs::write(&private, "old").unwrap();
    fs::set_permissions(&private, fs::Permissions::from_mode(0o600)).unwrap();

    replace(
        root.path(),
        [("private", "new".into()), ("link/a/b", "far".into())],
        &[],
    )
    .unwrap();

    assert_eq!(
        (
            fs::read_to_string(&private).unwrap(),
            private.metadata().unwrap().mode() & 0o777
        ),
        ("new".into(), 0o600)
    );
    assert_eq!(fs::read_to_string(elsewhere.path().join("a/b")).unwrap(), "far");
    assert_eq!(
        [&root, &elsewhere].map(|folder| fs::read_dir(folder).unwrap().count()),
        [2, 1]
    );
}
