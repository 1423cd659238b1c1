//! Whatever happens to the cache, the remote ends up right.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::processes::descendants;
use super::{QUICK, wait_for_error, world_with_a_newcomer};
use crate::support::{
    Daemon, Process, World, assert_contains, eventually, read_folder, require_namespaces, write_file,
};

fn cached_repository(world: &World) -> PathBuf {
    let head = read_folder(&world.cache_dir())
        .into_keys()
        .find(|path| path.ends_with("/HEAD"))
        .unwrap();
    world.cache_dir().join(head).parent().unwrap().to_owned()
}

fn replace_objects(repository: &Path, content: Option<&str>) {
    let objects = repository.join("objects");
    let names = read_folder(&objects);
    assert!(!names.is_empty());
    for path in names.keys().map(|name| objects.join(name)) {
        fs::remove_file(&path).unwrap();
        content.inspect(|content| write_file(&path, content));
    }
}

/// The damage is done under a running daemon and between commands, with and without something to fetch.
fn survives(damage: impl Fn(&Path)) {
    let world = World::published(&["acme"]);
    let mut tenants = vec!["acme".to_owned()];
    for is_running in [false, true] {
        let _daemon = is_running.then(|| world.daemon());
        for has_news in [false, true] {
            damage(&cached_repository(&world));
            if has_news {
                world.remote.push_files(&[("README.md", &tenants.join(" "))]);
            }
            tenants.push(format!("tenant{}", tenants.len()));
            world.db.add_tenant(tenants.last().unwrap());
            world.render();
            assert_eq!(world.remote.tenant_ids(), tenants);
        }
    }
    assert_eq!(
        world
            .db
            .column("select error from fleetrender.renders where outcome = 'failed'"),
        [""; 0]
    );
    world.remote.git(&["fsck", "--strict"]);
}

#[test]
fn stale_locks_fail_no_pass() {
    survives(|repository| {
        for lock in [
            "refs/heads/tip.lock",
            "shallow.lock",
            "packed-refs.lock",
            "config.lock",
            "HEAD.lock",
        ] {
            write_file(&repository.join(lock), "");
        }
    });
}

#[test]
fn damaged_objects_fail_no_pass() {
    survives(|repository| replace_objects(repository, Some("not an object")));
}

#[test]
fn objects_left_empty_by_a_power_cut_fail_no_pass() {
    survives(|repository| replace_objects(repository, Some("")));
}

#[test]
fn missing_objects_fail_no_pass() {
    survives(|repository| replace_objects(repository, None));
}

#[test]
fn damaged_refs_and_config_fail_no_pass() {
    survives(|repository| {
        for file in ["HEAD", "config", "shallow", "refs/heads/tip"] {
            write_file(&repository.join(file), "[\0");
        }
    });
}

#[test]
fn a_cache_that_was_deleted_fails_no_pass() {
    survives(|repository| fs::remove_dir_all(repository.parent().unwrap()).unwrap());
}

#[test]
fn a_full_disk_publishes_nothing_partial_and_is_outlived() {
    const ON_A_FULL_DISK: &str =
        r#"mount -t tmpfs -o size=512k tmpfs cache && head -c 524288 /dev/zero >cache/ballast && exec "$@""#;
    let Some(unshare) = require_namespaces() else { return };
    let world = world_with_a_newcomer();
    fs::create_dir(world.cache_dir()).unwrap();
    let wrapper = [&unshare[..], &["sh", "-c", ON_A_FULL_DISK, "sh"]].concat();
    let daemon = Daemon::from(Process::spawn(
        &mut world.fleetrender(&["run"]).set_all(QUICK).command(&wrapper),
    ));

    let error = wait_for_error(&world);
    assert_contains(&error, "No space left on device");
    assert_contains(&error, "git.cache_dir");
    assert_eq!(world.remote.tip(), None);
    // The small disk is mounted only in the daemon's namespace.
    let ballast = format!(
        "/proc/{}/root{}/ballast",
        descendants(&daemon)[0].pid,
        world.cache_dir().display()
    );
    fs::remove_file(&ballast).unwrap();
    world.wait_until_idle();

    let filled = io::copy(
        &mut io::Read::take(io::repeat(0), 1 << 20),
        &mut File::create(&ballast).unwrap(),
    );
    assert_eq!(filled.unwrap_err().kind(), io::ErrorKind::StorageFull);
    world.db.add_tenant("bolt");
    // Throwing the cache away may itself make enough room.
    eventually(
        "a pass on the full disk",
        || world.db.slot(),
        |slot| slot.attempts > 0 || slot.status == "idle",
    );
    fs::remove_file(&ballast).unwrap();
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert_eq!(world.remote.commits().len(), 2);
    world.remote.git(&["fsck", "--strict"]);
}
