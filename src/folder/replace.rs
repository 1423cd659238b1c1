use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};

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
    let writes = writes.into_iter().map(|(path, text)| (root.join(path.as_ref()), Some(text)));
    let mut changes = writes.chain(removals.iter().map(|path| (root.join(path.as_ref()), None))).peekable();
    if changes.peek().is_none() {
        return Ok(());
    }
    // On the same file system, or renames would fail.
    let base = root.ancestors().find(|path| path.is_dir()).unwrap_or(Path::new("."));
    let aside = tempfile::Builder::new().prefix(".fleetrender-").tempdir_in(base).context(cannot_write(root))?;

    let mut steps = Vec::new();
    for (index, (target, text)) in changes.enumerate() {
        let [old, new] = ["old", "new"].map(|age| aside.path().join(format!("{index}.{age}")));
        let new = text.map(|text| fs::write(&new, text).map(|()| new)).transpose().context(cannot_write(&target))?;
        steps.push(Step { old: target.symlink_metadata().is_ok().then_some(old), new, target });
    }
    for (done, step) in steps.iter().enumerate() {
        let Err(cause) = step.take() else { continue };
        let undone = steps[..done].iter().rev().map(Step::undo).fold(Ok(()), io::Result::and);
        steps[..=done].iter().for_each(|step| step.remove_empty_folders(base));
        return Err(match undone {
            Ok(()) => Error::failed(cause.to_string()).during(cannot_write(&step.target)),
            Err(undoing) => Error::failed(format!("cannot write {}: {cause}", step.target.display()))
                .hint(format!("undoing failed too ({undoing}); the old files are in {}", aside.keep().display())),
        });
    }
    steps.iter().filter(|step| step.new.is_none()).for_each(|step| step.remove_empty_folders(base));
    Ok(())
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
        self.target.ancestors().skip(1).take_while(|folder| *folder != base).for_each(|it| _ = fs::remove_dir(it));
    }
}
