//! The cache's size follows the fleet, and not the history.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;

use git2::{ObjectType, Oid, Repository, Signature};

use super::{assert_no_pass_failed, last_scope, without_timers};
use crate::support::{World, eventually_eq, write_file};

const BATCH: &str = "clusters/cluster-0/batch-0-values.yaml";

fn cached_repository(world: &World) -> PathBuf {
    fs::read_dir(world.cache_dir())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("0.git")
}

/// Whether or not a ref leads to them.
fn cached_commits(world: &World) -> usize {
    let repository = Repository::open_bare(cached_repository(world)).unwrap();
    let mut commits = HashSet::new();
    let note = |id: &Oid| {
        commits.extend(repository.find_commit(*id).map(|commit| commit.id()));
        true
    };
    repository.odb().unwrap().foreach(note).unwrap();
    commits.len()
}

/// Commits by others that change no file.
fn lengthen_history(world: &World, commits: usize) {
    let repository = Repository::open_bare(world.remote.path()).unwrap();
    let author = Signature::now("operator", "operator@localhost").unwrap();
    for _ in 0..commits {
        let tip = repository.head().unwrap().peel_to_commit().unwrap();
        repository
            .commit(
                Some("HEAD"),
                &author,
                &author,
                "Other work",
                &tip.tree().unwrap(),
                &[&tip],
            )
            .unwrap();
    }
}

#[test]
fn a_cold_start_does_not_fetch_the_history() {
    let world = World::migrated();
    let fetched_by_a_cold_start = || {
        let _ = fs::remove_dir_all(world.cache_dir());
        world.daemon().stop().success();
        cached_commits(&world)
    };
    world.remote.push_files(&[("README.md", "In use before fleetrender")]);
    lengthen_history(&world, 100);
    assert!(fetched_by_a_cold_start() <= 16, "with no commit of ours to find");

    world.db.add_tenant("acme");
    world.render();
    assert_eq!(fetched_by_a_cold_start(), 1);

    lengthen_history(&world, 3);
    assert!(fetched_by_a_cold_start() <= 16, "with others' commits on top of ours");
    assert_no_pass_failed(&world);
}

/// Litters the folder that the daemon samples, as thousands of passes would, and waits for the repacking.
fn provoke_repacking(world: &World) {
    let repository = Repository::open_bare(cached_repository(world)).unwrap();
    let hash = |text: &String| Oid::hash_object(ObjectType::Blob, text.as_bytes()).unwrap();
    let texts = (0..)
        .map(|n| format!("litter {n}"))
        .filter(|text| hash(text).as_bytes()[0] == 0x17);
    // Paused, so that the repacking does not begin halfway.
    world.run(&["pause"]).success();
    for text in texts.take(60) {
        repository.blob(text.as_bytes()).unwrap();
    }
    world.run(&["resume"]).success();
    let litter = || fs::read_dir(repository.path().join("objects/17")).map_or(0, Iterator::count);
    eventually_eq("loose objects", litter, 0);
}

#[test]
fn a_repacked_cache_serves_later_passes_a_persons_push_and_drift() {
    let world = without_timers(World::published(&["acme"]));
    let daemon = world.daemon();
    let mut tenants = vec!["acme".to_owned()];
    let mut publish_one_more = || {
        tenants.push(format!("tenant{}", tenants.len()));
        world.db.add_tenant(tenants.last().unwrap());
        assert_eq!(world.wait_until_idle().held, 0);
        assert_eq!(world.remote.tenant_ids(), tenants);
    };
    // A cache that does not work is thrown away without a word, and this would go with it.
    let witness = cached_repository(&world).join("witness");
    write_file(&witness, "");

    publish_one_more();
    assert_eq!(cached_commits(&world), 2);
    provoke_repacking(&world);
    publish_one_more();
    assert_eq!(last_scope(&world), "incremental");
    assert_eq!(cached_commits(&world), 2, "the tip at the repacking, and its child");

    provoke_repacking(&world);
    world.remote.push_files(&[("README.md", "By hand")]);
    publish_one_more();
    assert_eq!(world.remote.file("README.md"), "By hand");

    provoke_repacking(&world);
    world
        .remote
        .push_files(&[(BATCH, &world.remote.file(BATCH).replace("5432", "1"))]);
    publish_one_more();
    assert_eq!(world.remote.tenant("acme").entry["database"]["port"], 5432);
    daemon.wait_for_metric("fleetrender_drifted_files_total", &[], 1.0);

    // Back to a commit that the repacking dropped.
    provoke_repacking(&world);
    world.remote.git(&["update-ref", "refs/heads/main", "main~3"]);
    publish_one_more();

    assert!(witness.exists(), "the cache was thrown away");
    assert_no_pass_failed(&world);
    world.remote.git(&["fsck", "--strict"]);
}
