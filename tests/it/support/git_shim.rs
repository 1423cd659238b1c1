//! A `git` that stops where a test says, so that a race can be staged step by step.
//!
//! ```ignore
//! let shim = GitShim::default();
//! let push = shim.before("push");
//! let render = world.fleetrender(&["render"]).shim(&shim).spawn();
//! push.wait_until_reached();
//! world.remote.push_files(&[("README.md", "In between")]);
//! push.open();
//! ```

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::{Scratch, eventually_eq, find_program, repository_root, write_file};

pub struct GitShim {
    folder: Scratch,
}

impl Default for GitShim {
    fn default() -> Self {
        let folder = Scratch::default();
        let real = find_program("git").expect("the tests need git");
        write_file(&folder.join("real-git"), format!("{}\n", real.display()));
        let script = repository_root().join("tests/it/support/git-shim.sh");
        symlink(script, folder.join("git")).unwrap();
        Self { folder }
    }
}

impl GitShim {
    /// The folder to put first on PATH.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Stops the next call of this subcommand before the real git runs.
    pub fn before(&self, subcommand: &str) -> Gate {
        self.gate(&format!("before-{subcommand}"))
    }

    /// Stops the next call of this subcommand once the real git has ended, before its reply is seen.
    pub fn after(&self, subcommand: &str) -> Gate {
        self.gate(&format!("after-{subcommand}"))
    }

    /// The arguments of each call of this subcommand so far.
    pub fn calls(&self, subcommand: &str) -> Vec<String> {
        let calls = fs::read_to_string(self.folder.join("calls")).unwrap_or_default();
        calls
            .lines()
            .filter_map(|line| line.strip_prefix(subcommand)?.strip_prefix('\t'))
            .map(str::to_owned)
            .collect()
    }

    fn gate(&self, name: &str) -> Gate {
        let folder = tempfile::tempdir_in(&*self.folder).unwrap().keep();
        let draft = folder.join("draft");
        write_file(&draft, format!("{}\n", folder.display()));
        fs::rename(draft, self.folder.join(name)).unwrap();
        Gate {
            name: name.to_owned(),
            folder,
        }
    }
}

/// Stops one call. Later calls pass, unless another gate is set.
pub struct Gate {
    name: String,
    folder: PathBuf,
}

impl Gate {
    pub fn is_reached(&self) -> bool {
        self.folder.join("reached").exists()
    }

    #[track_caller]
    pub fn wait_until_reached(&self) {
        let what = format!("git having reached the gate {}", self.name);
        eventually_eq(&what, || self.is_reached(), true);
    }

    pub fn open(&self) {
        write_file(&self.folder.join("open"), "");
    }

    /// The call ends with these words and exit code 128, as if the connection had broken.
    pub fn fail(&self, words: &str) {
        write_file(&self.folder.join("failure"), format!("{words}\n"));
        self.open();
    }
}
