//! The narrow races, staged step by step, since random faults rarely hit them.

use crate::support::{Daemon, GitShim, Signal, World, eventually_eq, read_folder, tenants_in};

/// No poll and no staleness pass, which would cover up a lost change.
fn world() -> World {
    let mut world = World::migrated();
    world.set("render.poll_interval", "1h");
    world.set("render.stale_after", "1h");
    for tenant in ["acme", "globex"] {
        world.db.add_tenant(tenant);
        world.db.sql(&revision_sql(tenant, 1));
    }
    world.render();
    world
}

fn revision_sql(tenant: &str, revision: u64) -> String {
    format!(
        "update groudon.honcho_instances set overrides = '{{\"revision\": {revision}}}' where tenant_id = '{tenant}'"
    )
}

/// The tenant's revision in each commit, oldest first.
fn revisions(world: &World, tenant: &str) -> Vec<u64> {
    let revision = |id: &str| {
        tenants_in(&world.remote.files_at(id))[tenant].entry["revision"]
            .as_u64()
            .unwrap()
    };
    world
        .remote
        .commits()
        .iter()
        .map(|commit| revision(&commit.id))
        .collect()
}

fn leader(world: &World, shim: &GitShim) -> Daemon {
    let leader = world.replica("leader").shim(shim).daemon();
    leader.wait_for_passes(&[], 1);
    leader
}

/// Its lease is short enough to run out while it is frozen.
fn leader_to_freeze(world: &mut World, shim: &GitShim) -> Daemon {
    world.set("lease.duration", "3s");
    let leader = leader(world, shim);
    world.set("lease.duration", "1h");
    leader
}

#[test]
fn a_persons_push_between_tip_and_push_is_kept_and_is_no_failure() {
    let (world, shim) = (world(), GitShim::default());
    world.db.sql(&revision_sql("acme", 2));
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    push.wait_until_reached();

    let theirs = world.remote.push_files(&[("README.md", "In between")]);
    push.open();

    render.wait().success();
    assert_eq!(world.remote.last_commit().parents, [theirs]);
    assert_eq!(world.remote.file("README.md"), "In between");
    assert_eq!(revisions(&world, "acme"), [1, 1, 2]);
    assert_eq!(world.db.count("fleetrender.renders where outcome = 'failed'"), 0);
}

#[test]
fn a_pass_that_lost_the_race_reads_the_rows_again() {
    let (world, shim) = (world(), GitShim::default());
    let _leader = leader(&world, &shim);
    let push = shim.before("push");
    world.db.sql(&revision_sql("acme", 2));
    push.wait_until_reached();

    world.remote.push_files(&[("README.md", "In between")]);
    world.db.sql(&revision_sql("acme", 3));
    push.open();

    world.wait_until_idle();
    assert_eq!(revisions(&world, "acme"), [1, 1, 3]);
}

#[test]
fn a_commit_that_a_person_removes_between_tip_and_push_is_not_brought_back() {
    let (world, shim) = (world(), GitShim::default());
    let kept = world.remote.tip().unwrap();
    world.remote.push_files(&[("leaked.txt", "pushed by mistake")]);
    world.db.sql(&revision_sql("acme", 2));
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    push.wait_until_reached();

    world.remote.git(&["update-ref", "refs/heads/main", &kept]);
    push.open();

    render.wait().success();
    assert_eq!(world.remote.last_commit().parents, [kept]);
    assert!(!world.remote.files().contains_key("leaked.txt"));
    assert_eq!(revisions(&world, "acme"), [1, 2]);
}

#[test]
fn nothing_to_commit_is_believed_only_of_the_real_tip() {
    let world = world();
    let first = world.remote.tip().unwrap();
    world.db.sql(&revision_sql("acme", 2));
    let _daemon = world.daemon();

    world.remote.git(&["update-ref", "refs/heads/main", &first]);
    world
        .db
        .sql("update groudon.tenants set name = 'not in the files' where id = 'globex'");

    world.wait_until_idle();
    assert_eq!(revisions(&world, "acme"), [1, 2]);
}

/// The newer commit is a person's, because the lease alone would stop a worker that another had overtaken.
#[test]
fn rows_are_read_after_the_tip_so_no_commit_is_older_than_its_parent() {
    let (world, shim) = (world(), GitShim::default());
    world.db.sql(&revision_sql("acme", 2));
    let tip = shim.before("ls-remote");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    tip.wait_until_reached();

    world.db.sql(&revision_sql("acme", 3));
    world.run(&["render", "--out", "by-hand"]).success();
    let files = read_folder(&world.home.join("by-hand"));
    world.remote.push_files(
        &files
            .iter()
            .map(|(path, text)| (path.as_str(), text.as_str()))
            .collect::<Vec<_>>(),
    );
    tip.open();

    render.wait().success();
    assert_eq!(revisions(&world, "acme"), [1, 3]);
}

#[test]
fn a_worker_frozen_after_its_snapshot_never_pushes_it() {
    let (mut world, shim) = (world(), GitShim::default());
    let frozen = leader_to_freeze(&mut world, &shim);
    // Recording the pass is its first write after the snapshot.
    let mut lock = world.db.session();
    lock.sql("begin; lock fleetrender.pushes in share mode");
    world.db.sql(&revision_sql("acme", 2));
    world.db.wait_for_blocked(1);
    frozen.signal(Signal::STOP);
    lock.sql("commit");

    world.db.sql(&revision_sql("acme", 3));
    let _successor = world.daemon();
    frozen.signal(Signal::CONT);

    frozen.wait_for_log("standing by");
    world.wait_until_idle();
    assert_eq!(revisions(&world, "acme"), [1, 3]);
    assert_eq!(shim.calls("push"), [""; 0]);
}

#[test]
fn the_push_of_a_frozen_worker_cannot_land_after_newer_rows() {
    let (mut world, shim) = (world(), GitShim::default());
    let frozen = leader_to_freeze(&mut world, &shim);
    let (push, reply) = (shim.before("push"), shim.after("push"));
    world.db.sql(&revision_sql("acme", 2));
    push.wait_until_reached();
    frozen.signal(Signal::STOP);

    world.db.sql(&revision_sql("acme", 3));
    let _successor = world.daemon();
    push.open();
    reply.wait_until_reached();
    assert_eq!(revisions(&world, "acme"), [1, 3]);

    reply.open();
    frozen.signal(Signal::CONT);
    frozen.wait_for_log("standing by");
    let slot = world.wait_until_idle();
    assert_eq!(revisions(&world, "acme"), [1, 3]);
    assert_eq!((slot.last_commit, slot.attempts), (world.remote.tip(), 0));
}

#[test]
fn a_frozen_worker_whose_push_lands_after_its_successor_found_nothing_asks_for_another_pass() {
    let (mut world, shim) = (world(), GitShim::default());
    let frozen = leader_to_freeze(&mut world, &shim);
    let push = shim.before("push");
    world.db.sql(&revision_sql("acme", 2));
    push.wait_until_reached();
    frozen.signal(Signal::STOP);

    world.db.sql(&revision_sql("acme", 1));
    let _successor = world.daemon();
    world.wait_until_idle();
    push.open();
    eventually_eq("acme's revisions", || revisions(&world, "acme"), [1, 2]);
    frozen.signal(Signal::CONT);

    eventually_eq("acme's revisions", || revisions(&world, "acme"), [1, 2, 1]);
}

#[test]
fn a_request_that_took_its_id_early_and_commits_during_a_pass_is_not_lost() {
    let (world, shim) = (world(), GitShim::default());
    let _leader = leader(&world, &shim);
    let mut late = world.db.session();
    late.sql(&format!("begin; {}", revision_sql("acme", 2)));
    let push = shim.before("push");
    world.db.sql(&revision_sql("globex", 2));
    push.wait_until_reached();

    late.sql("commit");
    assert_eq!(
        world.db.column("select tenant from fleetrender.requests order by id"),
        ["acme", "globex"]
    );
    push.open();

    world.wait_until_idle();
    assert_eq!(revisions(&world, "globex"), [1, 2, 2]);
    assert_eq!(revisions(&world, "acme"), [1, 1, 2]);
}
