//! Installed with `cargo install`, outside the checkout, it runs the demo.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::support::{Postgres, Process, Scratch, assert_contains, repository_root, run};

const COLD_BUILD: Duration = Duration::from_secs(3600);

/// Kept between runs, so that the dependencies are built once.
fn build_folder() -> PathBuf {
    repository_root().join("target/install")
}

#[track_caller]
fn cargo(folder: &Path, arguments: &[&str]) {
    // Each build leaves its binary at the same path.
    static BUILDING: Mutex<()> = Mutex::new(());
    let _turn = BUILDING.lock().unwrap_or_else(PoisonError::into_inner);
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .current_dir(folder)
        .args(arguments)
        .arg("--locked")
        .arg("--target-dir")
        .arg(build_folder());
    Process::spawn(&mut cargo).wait_within(COLD_BUILD).success();
}

#[track_caller]
fn install(source: &[&str]) -> Scratch {
    let root = Scratch::default();
    cargo(&root, &[&["install", "--debug", "--root", "."], source].concat());
    root
}

#[track_caller]
fn assert_runs_the_demo(root: &Path) {
    let path = format!("{}:{}", Postgres::program("").display(), std::env::var("PATH").unwrap());
    let mut demo = Command::new(root.join("bin/fleetrender"));
    demo.current_dir(root).env_clear().env("PATH", path).env("HOME", root);
    assert_contains(
        &run(demo.args(["demo", "--tenants", "30", "--exit"])).success().stdout,
        "30 tenants held",
    );
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn installed_from_the_package_it_runs_the_demo() {
    let name = concat!("fleetrender-", env!("CARGO_PKG_VERSION"));
    cargo(repository_root(), &["package", "--no-verify", "--allow-dirty"]);
    let (archive, unpacked) = (build_folder().join(format!("package/{name}.crate")), Scratch::default());
    // With the time of now, or Cargo would take an earlier build for fresh.
    run(Command::new("tar").current_dir(&*unpacked).arg("-xzmf").arg(archive)).success();

    let root = install(&["--path", unpacked.join(name).to_str().unwrap()]);

    drop(unpacked);
    assert_runs_the_demo(&root);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn installed_from_a_git_url_it_runs_the_demo() {
    // A commit of the work tree, so that what is tested is what is being edited.
    let repository = build_folder().join("source.git");
    std::fs::create_dir_all(&repository).unwrap();
    let git = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.current_dir(repository_root())
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        git.env("GIT_DIR", &repository)
            .args(["-c", "user.name=test", "-c", "user.email=test@localhost"]);
        run(git.args(arguments)).success();
    };
    git(&["init", "--bare"]);
    git(&["--work-tree=.", "add", "--all"]);
    git(&["--work-tree=.", "commit", "--allow-empty", "--message=The work tree"]);

    let root = install(&["--git", &format!("file://{}", repository.display())]);

    assert_runs_the_demo(&root);
}
