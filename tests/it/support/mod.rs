//! What the tests stand on. Start from [`World`].

mod browser;
mod certificates;
mod daemon;
mod database;
pub mod git_host;
mod git_shim;
pub mod http;
mod invocation;
mod janitor;
mod lab;
mod listener;
mod pooler;
mod postgres;
mod process;
mod programs;
mod remote;
mod skip;
mod unprivileged;
mod wait;
mod world;

pub use browser::Browser;
pub use certificates::Authority;
pub use daemon::{Daemon, Response, http_get, http_request};
pub use database::{Database, Session, Slot, quoted};
pub use git_shim::{Gate, GitShim};
pub use invocation::Invocation;
pub use janitor::Scratch;
pub use lab::Lab;
pub use listener::Listener;
pub use pooler::start_pooler;
pub use postgres::{Postgres, free_port};
pub use process::{Output, Process, Signal, run};
pub use programs::{find_program, repository_root, require_cases, require_namespaces, require_program};
pub use remote::{Commit, Files, Remote, Tenant, git_in, places_in, tenants_in};
pub use unprivileged::{give_to_server, unprivileged};
pub use wait::{PATIENCE, eventually, eventually_eq, eventually_within};
pub use world::{World, batch, is_tenant_layout, place, values_file};

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "did not expect {part:?} in:\n{text}");
}

/// A file of this repository.
pub fn own_file(path: &str) -> String {
    fs::read_to_string(repository_root().join(path)).unwrap()
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Writes a file, and the folders that lead to it.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

/// Writes an executable `sh` script.
pub fn write_script(path: &Path, body: &str) {
    // Renamed into place, since a running daemon may start the script at any moment.
    let draft = path.with_extension("draft");
    write_file(&draft, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(&draft, fs::Permissions::from_mode(0o755)).unwrap();
    fs::rename(draft, path).unwrap();
}

/// Every file under `root`, by its relative path.
pub fn read_folder(root: &Path) -> Files {
    let mut files = Files::new();
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = path.strip_prefix(root).unwrap().display().to_string();
                let bytes = fs::read(&path).unwrap();
                files.insert(name, String::from_utf8_lossy(&bytes).into_owned());
            }
        }
    }
    files
}
