//! Others that keep pushing to the branch.

use super::acmes_file;
use crate::support::{GitShim, World, assert_contains};

#[test]
fn a_formatter_gets_the_last_word_and_is_reported() {
    let world = World::published(&["acme"]);
    let ours = world.remote.file(&acmes_file());
    let formatted = ours.replace('"', "'");
    for _ in 0..4 {
        assert_eq!(world.remote.file(&acmes_file()), ours);
        world.remote.push_files(&[(&acmes_file(), &formatted)]);
        let _ = world.run(&["render"]);
    }
    let _ = world.run(&["render"]);

    assert_eq!(world.remote.file(&acmes_file()), formatted);
    assert_contains(
        &world.run(&["status"]).exits(3).stdout,
        "formatter or bot ignore clusters/",
    );
    world.db.add_tenant_at("bolt", 0, 1);
    let _ = world.run(&["render"]);
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt"]);

    world.run(&["request"]).success();
    world.render();
    assert_eq!(world.remote.file(&acmes_file()), ours);
    assert_eq!(world.db.slot().last_error, None);
}

#[test]
fn a_bot_that_changes_values_is_overruled_each_time_and_reported() {
    let world = World::published(&["acme"]);
    let ours = world.remote.file(&acmes_file());
    for _ in 0..4 {
        assert_eq!(world.db.slot().last_error, None);
        world
            .remote
            .push_files(&[(&acmes_file(), &ours.replace("2.10", "2.11"))]);
        let _ = world.run(&["render"]);
        assert_eq!(world.remote.file(&acmes_file()), ours);
    }
    assert_contains(&world.db.slot().last_error.unwrap(), "keeps changing values");
}

#[test]
fn a_branch_that_is_too_busy_is_named_with_who_pushes_and_what_to_do() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("bolt");
    let shim = GitShim::default();
    let mut push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    for round in 0..8 {
        push.wait_until_reached();
        world.remote.push_files(&[("busy.txt", &round.to_string())]);
        let next = shim.before("push");
        push.open();
        push = next;
    }
    render
        .wait()
        .exits(1)
        .says("by operator")
        .says("a branch or a repository of its own");
}
