//! Making a deleted branch again is no way past the guard.

use super::fixture::*;
use crate::support::World;

fn delete_branch(world: &World) {
    world.remote.git(&["update-ref", "-d", "refs/heads/main"]);
}

#[track_caller]
fn assert_stays_gone(world: &World) {
    world.run(&["render"]).exits(1).says("the branch main is gone");
    assert_eq!(world.remote.tip(), None);
}

#[test]
fn an_approved_stop_does_not_release_a_removal() {
    let world = established_fleet(6);
    set_status(&world.db, 0..5, "stopped");
    render_publishes_nothing(&world);
    approve(&world, &[]);
    delete_branch(&world);
    delete(&world.db, 0..5);
    assert_stays_gone(&world);
}

#[test]
fn mass_moves_are_refused_under_any_spelling_of_the_address() {
    let mut world = established_fleet(6);
    delete_branch(&world);
    update(&world.db, "tenant_batch_allocations", 0..6, "cluster_index = 7");
    assert_stays_gone(&world);

    std::os::unix::fs::symlink(world.remote.path(), world.home.join("renamed.git")).unwrap();
    world.set("git.url", world.home.join("renamed.git").to_str().unwrap());
    assert_stays_gone(&world);
}

#[test]
fn the_window_goes_on_through_a_new_branch() {
    let mut world = established_fleet(12);
    world.set("guard.max_disruptions", "3");
    delete(&world.db, 0..2);
    world.render();
    delete_branch(&world);
    delete(&world.db, 2..4);
    assert_stays_gone(&world);

    add(&world.db, 3..4);
    world.render();
    delete(&world.db, 3..4);
    render_publishes_nothing(&world);
}
