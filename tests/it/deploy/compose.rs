//! `docker-compose.yml` and the image's recipe, with each service's command run as a plain process.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::{items, text};
use crate::support::{
    Daemon, Postgres, Process, Scratch, World, eventually_eq, free_port, own_file, repository_root, require_program,
    run,
};

/// None if the test must be skipped.
fn services() -> Option<Value> {
    let (mut compose, home) = (Command::new(require_program("docker-compose")?), Scratch::default());
    compose.current_dir(repository_root()).env_clear().env("HOME", &*home);
    Some(run(compose.args(["config", "--format=json"])).success().json()["services"].take())
}

/// What the service would run, in `folder`, with each address of the compose network swapped for a local one.
fn command(service: &Value, folder: &Path, addresses: &[(&str, String)]) -> Command {
    let localise = |value| {
        let unescaped = text(value).replace("$$", "$");
        addresses
            .iter()
            .fold(unescaped, |text, (theirs, ours)| text.replace(theirs, ours))
    };
    let mut words: Vec<_> = items(&service["entrypoint"]).map(localise).collect();
    if words.is_empty() {
        words.push(env!("CARGO_BIN_EXE_fleetrender").to_owned());
    }
    words.extend(items(&service["command"]).map(localise));
    let variables = service["environment"].as_object().into_iter().flatten();
    let variables: Vec<_> = variables.map(|(name, value)| (name, localise(value))).collect();
    let mut everything = words.iter().chain(variables.iter().map(|(_, value)| value));
    assert!(
        everything.all(|word| !word.contains("0.0.0.0")),
        "it would listen beyond loopback"
    );

    let path = format!("{}:{}", Postgres::program("").display(), std::env::var("PATH").unwrap());
    let mut command = Command::new(&words[0]);
    command
        .args(&words[1..])
        .current_dir(folder)
        .env_clear()
        .env("PATH", path)
        .env("HOME", folder)
        .envs(variables);
    command
}

#[test]
fn compose_publishes_ports_on_loopback_only() {
    let Some(services) = services() else { return };
    let ports = services
        .as_object()
        .unwrap()
        .values()
        .flat_map(|service| items(&service["ports"]));
    assert_eq!(Vec::from_iter(ports.map(|port| &port["host_ip"])), ["127.0.0.1"; 3]);
}

#[test]
fn the_services_commands_publish_a_small_fleet_and_can_be_run_again() {
    let Some(services) = services() else { return };
    let (world, volume, port) = (World::unmigrated(), Scratch::default(), free_port());
    let addresses = [
        ("postgres://postgres:playground@postgres:5432/postgres", world.db.url()),
        ("git://git:9418", format!("git://127.0.0.1:{port}")),
        ("--listen=0.0.0.0", format!("--listen=127.0.0.1 --port={port}")),
        ("0.0.0.0:9464", "127.0.0.1:0".to_owned()),
        ("/tmp/cache", world.cache_dir().display().to_string()),
    ];
    let start = |name: &str, folder: &Path| Process::spawn(&mut command(&services[name], folder, &addresses));

    let _git = start("git", &volume);
    for _ in ["first up", "second up"] {
        start("migrate", &world.home).wait().success();
        start("seed", repository_root()).wait().success();
    }
    let daemon = Daemon::from(start("fleetrender", &world.home));

    let commit = world.wait_until_idle().last_commit.unwrap();
    let mut git = Command::new("git");
    let log = run(git
        .arg("-C")
        .arg(volume.join("fleet.git"))
        .args(["log", "--format=%H %s", "main"]));
    assert!(
        log.success().stdout.starts_with(&format!("{commit} Add 120 tenants")),
        "{log:?}"
    );
    eventually_eq("the status page", || daemon.get("/").status, 200);
}

#[test]
fn the_dockerfile_passes_hadolint() {
    let Some(hadolint) = require_program("hadolint") else {
        return;
    };
    run(Command::new(hadolint).arg(repository_root().join("deploy/Dockerfile"))).success();
}

/// The tests of `install` build from the package, so the image's build lacks nothing either.
#[test]
fn the_package_and_the_images_build_have_every_file_that_is_embedded() {
    let mut cargo = Command::new(env!("CARGO"));
    let package = run(cargo
        .current_dir(repository_root())
        .args(["package", "--list", "--allow-dirty", "--locked"]));
    let ignored = own_file(".dockerignore");
    let has = |file: &str, path: Option<&str>| path.is_some_and(|path| Path::new(file).starts_with(path));
    let is_ignored = |file: &&str| {
        ignored.lines().any(|line| has(file, Some(line)))
            && !ignored.lines().any(|line| has(file, line.strip_prefix('!')))
    };
    assert_eq!(package.success().stdout.lines().find(is_ignored), None);

    let embedded = regex::Regex::new(r#"include_(?:dir|str)!\("(?:\$CARGO_MANIFEST_DIR/|(?:\.\./)+)([^"]+)"#).unwrap();
    let sources = crate::support::read_folder(&repository_root().join("src"));
    let sources = sources.iter().filter(|(path, _)| !path.ends_with("tests.rs"));
    let paths = Vec::from_iter(
        sources
            .flat_map(|(_, text)| embedded.captures_iter(text))
            .map(|it| it[1].to_owned()),
    );
    assert!(paths.contains(&"deploy/chart".to_owned()), "{paths:?}");
    for path in paths {
        assert!(
            package.stdout.lines().any(|file| has(file, Some(&path))),
            "the package lacks {path}"
        );
    }
}
