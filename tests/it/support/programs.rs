//! Finding the programs that tests need, and skipping loudly without them.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use super::skip::skip_unless_set;

pub fn repository_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Looks in `target/tools/*/bin`, on PATH, and where Debian and Homebrew keep servers.
pub fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    bin_folders(&repository_root().join("target/tools"), "")
        .into_iter()
        .chain(env::split_paths(&path))
        .chain([PathBuf::from("/usr/sbin")])
        .chain(bin_folders(Path::new("/usr/lib/postgresql"), ""))
        .chain(bin_folders(Path::new("/opt/homebrew/opt"), "postgresql"))
        .chain(bin_folders(Path::new("/usr/local/opt"), "postgresql"))
        .map(|folder| folder.join(name))
        .find(|program| program.is_file())
}

/// `parent/prefix*/bin`, highest version first.
fn bin_folders(parent: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(parent).into_iter().flatten().flatten();
    let mut folders: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect();
    folders.sort_by(|a, b| b.cmp(a));
    folders
}

/// The program, or `None` after saying that the test is skipped. In CI a missing program fails.
///
/// `let Some(helm) = require_program("helm") else { return };`
#[track_caller]
pub fn require_program(name: &str) -> Option<PathBuf> {
    let program = find_program(name);
    if program.is_none() {
        skip_unless_set("CI", &format!("{name} is not installed; scripts/tools installs it"));
    }
    program
}

/// A folder of reference cases, or `None` after saying that the test is skipped. `REQUIRE_CASES` makes that a failure.
#[track_caller]
pub fn require_cases(name: &str) -> Option<PathBuf> {
    let folder = repository_root().join("../shared/cases").join(name);
    if !folder.is_dir() {
        skip_unless_set("REQUIRE_CASES", &format!("{} is missing", folder.display()));
    }
    folder.is_dir().then_some(folder)
}

/// The words that run a command in user, mount and PID namespaces of its own, as their PID 1.
///
/// Where the system allows none, it is as with a missing program.
#[track_caller]
pub fn require_namespaces() -> Option<[&'static str; 6]> {
    let words = [
        "unshare",
        "--user",
        "--map-root-user",
        "--pid",
        "--kill-child",
        "--mount-proc",
    ];
    let trial = std::process::Command::new(words[0])
        .args(&words[1..])
        .arg("true")
        .output();
    let is_allowed = trial.is_ok_and(|trial| trial.status.success());
    if !is_allowed {
        skip_unless_set("CI", "unshare cannot make a user namespace here");
    }
    is_allowed.then_some(words)
}
