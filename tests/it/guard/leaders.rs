//! The guard's memory belongs to the database and the branch, not to a process.

use super::fixture::*;
use crate::support::{Daemon, GitShim, World, eventually_eq};

/// A leader that is going to be killed, so its successor must wait for the lease to run out.
fn doomed_leader(world: &World, shim: &GitShim) -> Daemon {
    let leader = world.replica("doomed").set("lease.duration", "5s").shim(shim).daemon();
    leader.wait_for_passes(&[], 1);
    leader
}

#[test]
fn a_hold_survives_a_restart() {
    let world = fleet_with(10, &[("guard.max_disruptions", "2")]);
    let first = world.daemon();
    delete(&world.db, 0..3);
    world.wait_until_idle();
    // What is left would fit in the budget, so only the memory of the hold keeps it.
    add(&world.db, 0..2);
    world.wait_until_idle();
    first.stop().success();

    let second = world.replica("second").daemon();
    second.wait_for_passes(&[], 1);
    assert_eq!(held(&world), ["t02"]);
    assert_eq!(world.remote.commits().len(), 1);
}

#[test]
fn an_approval_survives_a_change_of_leader() {
    let world = fleet(10);
    let first = world.replica("first").daemon();
    delete(&world.db, 0..8);
    world.wait_until_idle();
    let second = world.replica("second").daemon();

    world.remote.refuse_pushes("protected branch");
    approve(&world, &[]);
    first.wait_for_passes(&[("outcome", "failed")], 1);
    first.stop().success();
    world.remote.accept_pushes();

    second.wait_for_passes(&[("outcome", "pushed")], 1);
    assert_eq!(world.remote.tenant_ids(), ids(8..10));
}

#[test]
fn the_budget_cannot_be_spent_twice_across_a_change_of_leader() {
    let world = fleet_with(20, &[("guard.max_disruptions", "3")]);
    let shim = GitShim::default();
    let leader = doomed_leader(&world, &shim);
    // It dies when the remote has the commit, and before it can tell the database so.
    let landed = shim.after("push");
    delete(&world.db, 0..3);
    landed.wait_until_reached();
    leader.kill();
    landed.open();

    delete(&world.db, 3..6);
    let _successor = world.replica("successor").daemon();
    world.wait_until_idle();
    assert_eq!(world.remote.tenant_ids(), ids(3..20));
    assert_eq!(held(&world), ids(3..6));
}

#[test]
fn a_killed_workers_push_that_lands_after_its_successor_found_nothing_to_do_is_put_right() {
    let world = fleet(10);
    let files = world.remote.files();
    let shim = GitShim::default();
    let leader = doomed_leader(&world, &shim);
    let (push, landed) = (shim.before("push"), shim.after("push"));
    set_status(&world.db, 0..1, "stopped");
    push.wait_until_reached();
    leader.kill();

    set_status(&world.db, 0..1, "live");
    let successor = world.replica("successor").set("render.poll_interval", "200ms").daemon();
    successor.wait_for_passes(&[("outcome", "unchanged")], 1);
    world.wait_until_idle();
    assert_eq!(world.remote.commits().len(), 1);

    push.open();
    landed.wait_until_reached();
    landed.open();
    eventually_eq(
        "the commits: the first, the late one and its repair",
        || world.remote.commits().len(),
        3,
    );
    assert_eq!(world.remote.files(), files);
    assert_eq!(held(&world), NOBODY);
}
