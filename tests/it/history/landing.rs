//! A change is recorded exactly once, and only when its commit is on the branch.

use super::{changes, set_image, set_port, write_as, writers};
use crate::support::{GitShim, World};

#[track_caller]
fn assert_each_commit_is_recorded_once(world: &World) {
    let ours = world.remote.commits().into_iter();
    let ours = Vec::from_iter(ours.filter(|it| it.trailer("Fleet-Pass").is_some()).map(|it| it.id));
    let recorded = "select commit from fleetrender.changes where tenant = 'acme' order by commit_number";
    assert_eq!(world.db.column(recorded), ours);
}

#[test]
fn a_refused_push_is_not_recorded_and_its_writer_is_kept_for_the_one_that_lands() {
    let world = World::published(&["acme"]);
    write_as(&world, "dana", &set_port("acme", 1));
    world.remote.refuse_pushes("protected branch");
    for _ in 0..2 {
        world.run(&["render"]).exits(1);
        assert_each_commit_is_recorded_once(&world);
    }
    world.remote.accept_pushes();
    world.render();
    assert_each_commit_is_recorded_once(&world);
    assert_eq!(writers(&world, "acme"), ["dana"]);
}

#[test]
fn a_push_that_loses_a_race_is_recorded_as_the_commit_that_wins() {
    let world = World::published(&["acme"]);
    world.db.sql(&set_port("acme", 1));
    let shim = GitShim::default();
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    push.wait_until_reached();
    assert_each_commit_is_recorded_once(&world);
    world.remote.push_files(&[("README.md", "in between")]);
    push.open();
    render.wait().success();
    assert_each_commit_is_recorded_once(&world);
}

#[test]
fn the_next_leader_records_a_commit_that_was_not_acknowledged_and_does_not_name_its_writers_again() {
    let mut world = World::published(&["acme"]);
    world.set("lease.duration", "2s");
    world.set("guard.max_changes", "0");
    write_as(&world, "held", &set_port("acme", 1));
    world.run(&["render"]).exits(3);
    world.run(&["approve", "--yes", "--reason", "wanted"]).success();
    write_as(&world, "dana", "update groudon.tenants set name = 'Acme'");
    let shim = GitShim::default();
    let push = shim.after("push");
    let daemon = world.fleetrender(&["run"]).shim(&shim).daemon();
    push.wait_until_reached();
    daemon.kill();
    push.open();

    write_as(&world, "lee", &set_image("3.0"));
    world.remote.push_files(&[("README.md", "a person comes in between")]);
    let _successor = world.replica("second").daemon();
    world.wait_until_idle();
    assert_each_commit_is_recorded_once(&world);
    world.run(&["approve", "--yes"]).success();
    world.wait_until_idle();

    assert_each_commit_is_recorded_once(&world);
    let recorded = changes(&world, "acme");
    assert_eq!(recorded[1]["requested_by"], serde_json::json!(["dana", "held"]));
    assert_eq!(recorded[1]["reason"], "wanted");
    assert_eq!(writers(&world, "acme"), ["lee"]);
}

#[test]
fn a_push_that_lands_after_later_ones_were_refused_is_recorded() {
    let world = World::published(&["acme"]);
    world.db.sql(&set_port("acme", 1));
    // The host takes the commit, and is slow to move the branch.
    let before = world.remote.tip().unwrap();
    let shim = GitShim::default();
    let push = shim.after("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    push.wait_until_reached();
    let slow = world.remote.tip().unwrap();
    world.remote.git(&["update-ref", "refs/heads/main", &before]);
    world.remote.refuse_pushes("busy");
    push.fail("connection reset");
    render.wait().exits(1);
    world.db.sql(&set_port("acme", 2));
    world.run(&["render"]).exits(1);

    world.remote.git(&["update-ref", "refs/heads/main", &slow]);
    world.remote.accept_pushes();
    world.render();
    assert_each_commit_is_recorded_once(&world);
    assert_eq!(changes(&world, "acme").len(), 3);
}

#[test]
fn pushes_that_keep_failing_do_not_fill_the_disk() {
    let world = World::published(&["acme"]);
    world.db.sql(&set_port("acme", 1));
    world.remote.refuse_pushes("no");
    for _ in 0..6 {
        world.run(&["render"]).exits(1);
        // As if each had been of a large fleet.
        world.db.sql("update fleetrender.change_commits set tenants = 60000");
    }
    assert_eq!(world.db.count("fleetrender.change_log"), 1 + 3);
    assert_each_commit_is_recorded_once(&world);
}
