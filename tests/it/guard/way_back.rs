//! Undoing a change takes nothing from a budget.

use super::fixture::*;
use crate::support::values_file;

#[test]
fn putting_changes_back_is_free_but_making_them_again_is_not() {
    let world = fleet_with(20, &[("guard.max_changes", "15")]);
    set_port(&world.db, 0..10, 6000);
    world.render();

    set_port(&world.db, 0..10, 5432);
    world.render();
    assert_eq!(published_on_port(&world, 5432), ids(0..20));

    set_port(&world.db, 0..10, 6000);
    render_publishes_nothing(&world);
}

#[test]
fn the_way_back_is_open_while_later_changes_are_held() {
    let world = fleet_with(20, &[("guard.max_changes", "15")]);
    set_port(&world.db, 0..10, 6000);
    world.render();
    set_port(&world.db, 10..20, 6000);
    render_publishes_nothing(&world);

    set_port(&world.db, 0..10, 5432);
    world.run(&["render"]).exits(3);

    assert_eq!(published_on_port(&world, 5432), ids(0..20));
    assert_eq!(held(&world), ids(10..20));
}

#[test]
fn starting_tenants_that_were_just_stopped_is_free() {
    let world = fleet_with(10, &[("guard.max_changes", "1")]);
    set_status(&world.db, 0..3, "stopped");
    world.render();
    set_status(&world.db, 0..3, "live");
    world.render();
    assert_eq!(published_stopped(&world), NOBODY);
}

#[test]
fn tenants_that_come_back_are_not_additions() {
    let world = fleet_with(10, &[("guard.max_additions", "1")]);
    delete(&world.db, 0..3);
    world.render();
    add(&world.db, 0..3);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(0..10));
}

#[test]
fn putting_back_what_a_person_deleted_is_free() {
    for path in ["clusters", &values_file(0, 0, "t00"), NETWORKING] {
        let world = fleet_with(10, &[("guard.max_changes", "1"), ("guard.max_additions", "1")]);
        let files = world.remote.files();
        delete_by_hand(&world, path);
        world.render();
        assert_eq!(world.remote.files(), files, "{path}");
    }
}
