//! Git as it is hosted: behind tokens and keys, with rules, outages and other people.

mod bots;
mod branch;
mod cache;
mod drift;
mod github_app;
mod processes;
mod pushes;
mod rules;
mod signing;
mod ssh;
mod tokens;
mod user_config;

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Postgres, World, assert_lacks, read_folder, require_program, run};

const QUICK: &[(&str, &str)] = &[("render.poll_interval", "200ms")];
const BATCH: &str = "clusters/cluster-0/batch-0-values.yaml";

/// One tenant, `acme`, waits to be published.
fn world_with_a_newcomer() -> World {
    let world = World::migrated();
    world.db.add_tenant("acme");
    world
}

/// Waits for a failed pass, and returns the error on the queue row.
#[track_caller]
fn wait_for_error(world: &World) -> String {
    world
        .wait_for_slot("a failed pass", |slot| slot.attempts > 0)
        .last_error
        .unwrap()
}

fn new_token() -> String {
    format!("token{:x}", fastrand::u128(..))
}

/// Looks in `said`, in the whole database, and in the home folder with the cache.
#[track_caller]
fn assert_kept_secret(world: &World, secret: &str, said: &str) {
    assert_lacks(said, secret);
    let dump = run(Command::new(Postgres::program("pg_dump")).args(["--data-only", &world.db.url()]));
    assert_lacks(&dump.success().stdout, secret);
    let files = read_folder(&world.home);
    assert!(
        files.keys().any(|path| path.starts_with("cache/")),
        "there is no cache to look in"
    );
    for (path, text) in files {
        assert!(!text.contains(secret), "{path} has the secret");
    }
}

struct SshKey {
    path: PathBuf,
    private: String,
    public: String,
}

impl SshKey {
    /// None if the test must be skipped.
    fn create(folder: &Path, name: &str) -> Option<Self> {
        let path = folder.join(name);
        let mut keygen = Command::new(require_program("ssh-keygen")?);
        run(keygen
            .args(["-q", "-t", "ed25519", "-N", "", "-C", name, "-f"])
            .arg(&path))
        .success();
        let read = |path: &Path| std::fs::read_to_string(path).unwrap();
        Some(Self {
            private: read(&path),
            public: read(&path.with_extension("pub")),
            path,
        })
    }
}

fn acmes_file() -> String {
    crate::support::values_file(0, 0, "acme")
}
