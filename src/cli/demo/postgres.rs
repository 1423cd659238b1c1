//! A private Postgres, reachable only through a socket in its own folder.

use std::os::unix::fs::{DirBuilderExt, chown};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::support::error::{Context, Error, Result};
use crate::support::process::{Program, Service};

/// Postgres refuses to run as root, so root runs it as `nobody`.
const NOBODY: u32 = 65534;
const OLDEST: u32 = 14;

fn is_root() -> bool {
    rustix::process::geteuid().is_root()
}

fn unprivileged(program: PathBuf, timeout: Duration) -> Program {
    let program = Program::new(program, timeout).with(|command| command.current_dir("/"));
    if is_root() {
        program.with(|command| command.uid(NOBODY).gid(NOBODY))
    } else {
        program
    }
}

/// Where PATH, conda, Debian, Red Hat, Homebrew and Postgres.app keep the server's programs.
fn candidates() -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = std::env::var_os("PATH")
        .iter()
        .flat_map(std::env::split_paths)
        .collect();
    folders.extend(std::env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("bin")));
    for (parent, prefix) in [
        ("/usr/lib/postgresql", ""),
        ("/usr", "pgsql-"),
        ("/opt/homebrew/opt", "postgresql"),
        ("/usr/local/opt", "postgresql"),
        ("/Applications/Postgres.app/Contents/Versions", ""),
    ] {
        let entries = std::fs::read_dir(parent).into_iter().flatten().flatten();
        let mut found: Vec<_> = entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
            .map(|entry| entry.path().join("bin"))
            .collect();
        found.sort();
        folders.extend(found.into_iter().rev());
    }
    folders
}

/// The folder that really holds `initdb`, if a server that is new enough is there and may be run.
async fn usable(folder: &Path) -> Option<PathBuf> {
    let folder = folder.join("initdb").canonicalize().ok()?.parent()?.to_owned();
    let version = unprivileged(folder.join("postgres"), Duration::from_secs(10))
        .args(["--version"])
        .run()
        .await
        .ok()?;
    let major: u32 = version
        .split(|c: char| !c.is_ascii_digit())
        .find(|digits| !digits.is_empty())?
        .parse()
        .ok()?;
    (major >= OLDEST).then_some(folder)
}

pub async fn find() -> Option<PathBuf> {
    for folder in candidates() {
        if let Some(folder) = usable(&folder).await {
            return Some(folder);
        }
    }
    None
}

/// Gets one from conda-forge, if there is a program here that can.
pub async fn install(prefix: &Path) -> Result<PathBuf> {
    let mut failure = String::new();
    for installer in ["micromamba", "mamba", "conda"] {
        let create = Program::new(installer, Duration::from_secs(900)).args([
            "create",
            "--yes",
            "--quiet",
            "--override-channels",
        ]);
        match create
            .args(["--channel", "conda-forge", "postgresql", "--prefix"])
            .args([prefix])
            .output()
            .await
        {
            Ok(output) if !output.is_success => failure = format!("; {installer} failed: {}", output.complaint()),
            _ => {}
        }
        if let Some(folder) = usable(&prefix.join("bin")).await {
            return Ok(folder);
        }
    }
    Err(Error::failed(format!("the demo needs the server programs of Postgres {OLDEST} or later, and found none{failure}")).hint(
        "run `sudo apt-get install postgresql`, `sudo dnf install postgresql-server` or `brew install postgresql@17`, then try again",
    ))
}

/// Makes a cluster in `folder`, which becomes the folder of its socket too, and starts it.
pub async fn start(programs: &Path, folder: &Path, log: &Path) -> Result<Service> {
    let activity = format!("cannot make {}", folder.display());
    std::fs::DirBuilder::new()
        .mode(0o700)
        .create(folder)
        .context(&activity)?;
    if is_root() {
        chown(folder, Some(NOBODY), Some(NOBODY)).context(&activity)?;
    }
    let data = folder.join("data");
    let initdb = unprivileged(programs.join("initdb"), Duration::from_secs(120));
    initdb
        .args([
            "--username=postgres",
            "--auth=trust",
            "--encoding=UTF8",
            "--locale=C",
            "--no-sync",
            "--pgdata",
        ])
        .args([&data])
        .run()
        .await?;
    let server = unprivileged(programs.join("postgres"), Duration::from_secs(10)).args([
        "-c",
        "listen_addresses=",
        "-c",
        "fsync=off",
        "-p",
        "5432",
    ]);
    server
        .args([Path::new("-D"), &data, Path::new("-k"), folder])
        .serve(log)
}
