//! One call of the binary, with only the environment that the test gave it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Daemon, GitShim, Output, Process};

#[derive(Clone)]
#[must_use = "nothing runs before `run`, `spawn` or `daemon`"]
pub struct Invocation {
    folder: PathBuf,
    arguments: Vec<String>,
    environment: BTreeMap<String, OsString>,
    input: String,
}

impl Invocation {
    /// With no settings at all, and `folder` as working directory and home.
    pub fn new(folder: &Path, arguments: &[&str]) -> Self {
        Self {
            folder: folder.to_owned(),
            arguments: Vec::new(),
            environment: BTreeMap::new(),
            input: String::new(),
        }
        .instead(arguments)
        .env("PATH", std::env::var_os("PATH").unwrap_or_default())
        .env("HOME", folder)
        .env("GIT_CONFIG_NOSYSTEM", "1")
    }

    /// Another command, with the same settings.
    pub fn instead(&self, arguments: &[&str]) -> Self {
        Self {
            arguments: arguments.iter().map(|&word| word.to_owned()).collect(),
            ..self.clone()
        }
    }

    /// Gives a setting, such as `git.branch`, through the environment.
    pub fn set(self, key: &str, value: impl AsRef<OsStr>) -> Self {
        self.env(&variable(key), value)
    }

    pub fn set_all(self, settings: &[(&str, &str)]) -> Self {
        settings.iter().fold(self, |call, (key, value)| call.set(key, value))
    }

    pub fn unset(mut self, key: &str) -> Self {
        self.environment.remove(&variable(key));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.environment.insert(name.to_owned(), value.as_ref().to_owned());
        self
    }

    pub fn stdin(mut self, input: &str) -> Self {
        self.input = input.to_owned();
        self
    }

    /// Puts a folder first on PATH.
    pub fn path(self, folder: &Path) -> Self {
        let rest = std::env::split_paths(&self.environment["PATH"]);
        let path = std::env::join_paths(std::iter::once(folder.to_owned()).chain(rest)).unwrap();
        self.env("PATH", path)
    }

    pub fn shim(self, shim: &GitShim) -> Self {
        self.path(shim.folder())
    }

    /// The command, behind a wrapper such as `["nice", "-n5"]` if one is given.
    pub fn command(&self, wrapper: &[&str]) -> Command {
        // Another build can stand in, such as a release, to show that a test fails on it.
        let binary = std::env::var("TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_fleetrender").into());
        let words = [wrapper, &[binary.as_str()]].concat();
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).args(&self.arguments);
        command.current_dir(&self.folder).env_clear().envs(&self.environment);
        command
    }

    #[track_caller]
    pub fn spawn(&self) -> Process {
        Process::spawn_with_input(&mut self.command(&[]), &self.input)
    }

    #[track_caller]
    pub fn run(&self) -> Output {
        self.spawn().wait()
    }

    /// Starts it without waiting for anything.
    #[track_caller]
    pub fn daemon(&self) -> Daemon {
        Daemon::from(self.spawn())
    }
}

fn variable(key: &str) -> String {
    format!("FLEETRENDER_{}", key.replace('.', "__").to_uppercase())
}
