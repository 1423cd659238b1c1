//! Pushes that are refused, overtaken, rationed, or left without a reply.

use std::time::Instant;

use super::{QUICK, wait_for_error, world_with_a_newcomer};
use crate::support::git_host::{Fault, Host};
use crate::support::{GitShim, World, assert_contains};

fn hosted(world: &mut World) -> Host {
    let host = Host::serve(&world.remote, None);
    world.set("git.url", &host.url());
    host
}

#[test]
fn a_protected_branch_fails_the_pass_after_one_push_and_keeps_the_request() {
    let mut world = world_with_a_newcomer();
    let host = hosted(&mut world);
    // Worded like a lost race, which it is not.
    world
        .remote
        .refuse_pushes("GH006: Protected branch update failed; non-fast-forward, fetch first");

    world
        .run(&["render"])
        .exits(1)
        .says("GH006")
        .says("if the branch is protected");
    assert_eq!(host.pushes(), 1);
    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.attempts), ("pending", 1));
    assert_contains(&slot.last_error.unwrap(), "GH006");

    let _daemon = world.daemon_with(QUICK);
    world.remote.accept_pushes();
    assert_eq!(world.wait_until_idle().last_error, None);
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
    assert_eq!(world.remote.commits().len(), 1);
}

#[test]
fn a_lost_race_is_no_failure_even_when_worded_like_a_protected_branch() {
    let mut world = world_with_a_newcomer();
    let first = world.remote.push_files(&[("README.md", "first")]);
    let theirs = world.remote.push_files(&[("README.md", "theirs")]);
    world.remote.git(&["update-ref", "refs/heads/main", &first]);
    // The other push lands while the host is already receiving ours.
    let race = format!(
        "rm \"$0\"; env -u GIT_QUARANTINE_PATH git update-ref refs/heads/main {theirs}\n\
         echo 'Protected branch update failed' >&2; exit 1"
    );
    world.remote.hook("pre-receive", &race);
    let host = hosted(&mut world);

    world.render();
    assert_eq!(host.pushes(), 2);
    assert_eq!(world.remote.last_commit().parents, [theirs]);
    assert_eq!(world.db.column("select outcome from fleetrender.renders"), ["pushed"]);
}

#[test]
fn a_push_whose_reply_is_lost_counts_as_landed() {
    for fault in [Fault::HangsUpAfterPush, Fault::SilentAfterPush] {
        let mut world = world_with_a_newcomer();
        let host = hosted(&mut world);
        host.set_fault(fault);

        world.fleetrender(&["render"]).set("git.timeout", "5s").run().success();
        assert_eq!((host.pushes(), world.remote.commits().len()), (1, 1));
        let slot = world.db.slot();
        assert_eq!((slot.status.as_str(), slot.last_commit), ("idle", world.remote.tip()));
    }
}

#[test]
fn a_push_that_landed_just_before_an_outage_is_not_made_again() {
    let mut world = world_with_a_newcomer();
    let host = hosted(&mut world);
    host.set_fault(Fault::GoesDownAfterPush);
    let _daemon = world.daemon_with(QUICK);
    wait_for_error(&world);

    host.set_fault(Fault::None);
    let slot = world.wait_until_idle();
    assert_eq!((slot.held, slot.last_commit), (0, world.remote.tip()));
    assert_eq!((host.pushes(), world.remote.commits().len()), (1, 1));
}

#[test]
fn a_lost_reply_with_another_commit_on_top_makes_no_second_commit() {
    let (world, shim) = (world_with_a_newcomer(), GitShim::default());
    let reply = shim.after("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    reply.wait_until_reached();
    let ours = world.remote.tip();
    let theirs = world.remote.push_files(&[("README.md", "On top")]);
    reply.fail("fatal: the remote end hung up unexpectedly");

    render.wait().success();
    assert_eq!(world.remote.tip(), Some(theirs));
    assert_eq!(world.db.slot().last_commit, ours);
}

#[test]
fn past_the_push_rate_changes_wait_and_go_out_together() {
    let (world, started) = (World::migrated(), Instant::now());
    let _daemon = world.daemon_with(&[("git.max_pushes_per_minute", "6")]);
    for number in 0..7 {
        let tenant = format!("early{number}");
        world.db.add_tenant(&tenant);
        // The bucket holds six, so the seventh has to wait.
        if number < 6 {
            world.remote.wait_for_tenant(&tenant);
        }
    }
    world.db.add_tenant("late");
    world.wait_until_idle();

    assert_eq!(world.remote.tenant_ids().len(), 8);
    // A slow machine only earns more pushes.
    let (pushes, allowed) = (
        world.remote.commits().len() as u64,
        6 + started.elapsed().as_secs() / 10,
    );
    assert!(pushes <= allowed, "{pushes} pushes where {allowed} were allowed");
}
