//! Making a deleted branch again is no way past the guard.

use super::fixture::*;
use crate::support::{Remote, World, tenants_in};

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

    world.set("git.url", &alias(&world, "renamed.git"));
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

#[test]
fn a_new_repository_with_only_a_readme_does_not_drop_held_tenants() {
    let mut world = established_fleet(6);
    delete(&world.db, 0..5);
    render_publishes_nothing(&world);
    let new = Remote::default();
    let readme = new.push_files(&[("README.md", "New")]);
    world.set("git.url", &new.url());

    world.run(&["render"]).exits(1).says("has none of our files");

    assert_eq!(new.tip(), Some(readme));
}

#[test]
fn a_latch_counts_after_a_squash_and_both_ways_out_keep_every_wanted_tenant() {
    for way_out in [
        "update groudon.tenant_databases set port = 5432",
        "delete from fleetrender.published",
    ] {
        let world = fleet(4);
        squash(&world);
        set_port(&world.db, 0..3, 6000);
        render_publishes_nothing(&world);
        delete_branch(&world);
        assert_stays_gone(&world);

        world.db.sql(way_out);
        world.render();
        assert_eq!(world.remote.tenant_ids(), ids(0..4));
    }
}

#[test]
fn a_latch_counts_on_a_branch_that_was_taken_over_after_a_shadow() {
    let mut world = World::migrated();
    let old = neighbour_of(&world);
    [&old, &world].into_iter().for_each(|world| add(&world.db, 0..10));
    old.render();
    world
        .fleetrender(&["render"])
        .set("git.branch", "shadow")
        .run()
        .success();
    world.render();
    delete(&world.db, 0..3);
    world
        .fleetrender(&["render"])
        .set("guard.max_disruptions", "2")
        .run()
        .exits(3);
    delete_branch(&world);
    world.set("guard.max_disruptions", "25");
    assert_stays_gone(&world);
}

#[test]
fn a_tenant_that_was_held_when_its_branch_was_renamed_is_not_removed_once_mended() {
    let world = fleet(3);
    world.db.sql(
        "create table saved as select * from groudon.tenant_databases where tenant_id = 't00';
         delete from groudon.tenant_databases where tenant_id = 't00'",
    );
    world.run(&["render"]).exits(3);
    world.remote.git(&["branch", "--move", "main", "production"]);

    let _daemon = world.daemon_with(&[("git.branch", "production")]);
    world.db.sql("insert into groudon.tenant_databases table saved");
    world.wait_until_idle();
    add(&world.db, 3..4);
    world.wait_until_idle();

    for commit in world.remote.git(&["rev-list", "production"]).lines() {
        assert!(tenants_in(&world.remote.files_at(commit)).contains_key("t00"));
    }
    assert_eq!(
        Vec::from_iter(tenants_in(&world.remote.files_at("production")).into_keys()),
        ids(0..4)
    );
    assert_eq!(held(&world), NOBODY);
}

#[test]
fn holds_outlast_two_renames_with_no_commit_between_them() {
    let mut world = fleet_with(10, &[("guard.max_disruptions", "3")]);
    world.remote.git(&["branch", "--move", "main", "second"]);
    world.set("git.branch", "second");
    delete(&world.db, 0..4);
    world.run(&["render"]).exits(3);
    add(&world.db, 3..4);
    world.run(&["render"]).exits(3);

    world.remote.git(&["branch", "--move", "second", "third"]);
    world.set("git.branch", "third");
    world.run(&["render"]).exits(3);

    assert_eq!(tenants_in(&world.remote.files_at("third")).len(), 10);
}

#[test]
fn a_branch_is_filled_again_with_what_it_had_even_just_after_a_large_change() {
    let world = fleet_with(10, &[("guard.max_changes", "5")]);
    set_port(&world.db, 0..4, 6000);
    world.render();
    let files = world.remote.files();
    delete_branch(&world);
    world.render();
    assert_eq!(world.remote.files(), files);
}
