//! Too much at once: the three budgets, the window and the fraction.

use super::fixture::*;
use crate::support::World;

/// So short that nothing published before counts.
const NO_WINDOW: (&str, &str) = ("guard.window", "1ms");

#[test]
fn twenty_five_disruptions_are_published_and_the_next_is_held() {
    let world = fleet(60);
    delete(&world.db, 0..25);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(25..60));

    delete(&world.db, 25..26);
    render_publishes_nothing(&world);
    world
        .run(&["render"])
        .exits(3)
        .says("guard.max_disruptions")
        .says("fleetrender approve")
        .says("t25");
}

#[test]
fn a_hundred_stops_are_published_and_the_next_is_held() {
    let world = fleet(210);
    set_status(&world.db, 0..100, "stopped");
    world.render();
    assert_eq!(published_stopped(&world), ids(0..100));

    set_status(&world.db, 100..101, "stopped");
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["t100"]);
}

#[test]
fn other_changes_have_no_budget_unless_one_is_set() {
    let mut world = fleet(30);
    set_port(&world.db, 0..30, 6000);
    world.render();
    assert_eq!(published_on_port(&world, 6000), ids(0..30));

    world.set("guard.max_changes", "29");
    set_port(&world.db, 0..30, 7000);
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ids(0..30));
}

#[test]
fn changes_add_up_over_the_window_and_ignore_the_fraction() {
    let world = fleet_with(10, &[("guard.max_changes", "9")]);
    set_port(&world.db, 0..8, 6000);
    world.render();
    set_port(&world.db, 8..10, 6000);
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ids(8..10));
}

#[test]
fn removals_and_every_kind_of_move_share_one_budget() {
    let world = fleet_with(20, &[("guard.max_disruptions", "3")]);
    delete(&world.db, 0..1);
    world.db.update_instance("t01", "namespace = 'elsewhere'");
    update(&world.db, "tenant_batch_allocations", 2..3, "cluster_index = 1");
    update(&world.db, "tenant_batch_allocations", 3..4, "batch_index = 1");
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ids(0..4));
}

#[test]
fn one_kind_over_its_budget_does_not_hold_the_others() {
    let world = fleet_with(
        20,
        &[
            ("guard.max_disruptions", "2"),
            ("guard.max_stops", "2"),
            ("guard.max_changes", "2"),
        ],
    );
    delete(&world.db, 0..3);
    set_status(&world.db, 3..5, "stopped");
    set_port(&world.db, 5..7, 6000);
    add(&world.db, 20..50);
    world.run(&["render"]).exits(3);

    assert_eq!(held(&world), ids(0..3));
    assert_eq!(published_stopped(&world), ids(3..5));
    assert_eq!(published_on_port(&world, 6000), ids(5..7));
    assert_eq!(world.remote.tenant_ids(), ids(0..50));
}

#[test]
fn starting_tenants_again_is_not_a_stop() {
    let world = fleet_with(10, &[("guard.max_stops", "3")]);
    set_status(&world.db, 0..3, "stopped");
    world.render();
    set_status(&world.db, 0..3, "live");
    world.render();
    assert_eq!(published_stopped(&world), NOBODY);
}

#[test]
fn a_budget_of_zero_holds_even_one() {
    let world = fleet_with(10, &[("guard.max_disruptions", "0")]);
    delete(&world.db, 0..1);
    render_publishes_nothing(&world);
}

#[test]
fn what_was_published_before_the_window_does_not_count() {
    let world = fleet_with(10, &[("guard.max_disruptions", "2"), NO_WINDOW]);
    for first in [0, 2, 4] {
        delete(&world.db, first..first + 2);
        world.render();
    }
    assert_eq!(world.remote.tenant_ids(), ids(6..10));
}

#[test]
fn a_refused_push_spends_nothing() {
    let world = fleet_with(10, &[("guard.max_disruptions", "2")]);
    delete(&world.db, 0..2);
    world.remote.refuse_pushes("protected branch");
    world.run(&["render"]).exits(1);
    world.remote.accept_pushes();
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(2..10));
}

#[test]
fn neither_a_persons_commit_nor_a_squash_refills_the_budget() {
    let world = fleet_with(10, &[("guard.max_disruptions", "2")]);
    delete(&world.db, 0..2);
    world.render();
    world.remote.push_files(&[("README.md", "The fleet")]);
    world.render();
    squash(&world);
    world.render();
    set_port(&world.db, 9..10, 6000);
    world.render();

    delete(&world.db, 2..3);
    render_publishes_nothing(&world);
}

#[test]
fn half_the_fleet_may_go_but_no_more() {
    let (half, more) = (fleet(10), fleet(10));
    delete(&half.db, 0..5);
    half.render();
    assert_eq!(half.remote.tenant_ids(), ids(5..10));

    delete(&more.db, 0..6);
    render_publishes_nothing(&more);
    more.run(&["render"]).exits(3).says("guard.max_fraction");
}

#[test]
fn stops_count_against_the_fraction_that_is_set() {
    let world = fleet_with(10, &[("guard.max_fraction", "0.2")]);
    set_status(&world.db, 0..2, "stopped");
    world.render();
    set_status(&world.db, 2..3, "stopped");
    render_publishes_nothing(&world);
    assert_eq!(published_stopped(&world), ids(0..2));
}

#[test]
fn the_fraction_never_holds_a_single_tenant() {
    let world = World::published(&["only"]);
    world.db.delete_tenant("only");
    world.render();
    assert_eq!(world.remote.tenant_ids(), NOBODY);
}

#[test]
fn the_fraction_is_of_the_fleet_at_the_windows_start_if_that_was_larger() {
    let world = established_fleet(10);
    delete(&world.db, 0..4);
    world.render();
    delete(&world.db, 4..5);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(5..10));
    delete(&world.db, 5..6);
    render_publishes_nothing(&world);
}

#[test]
fn newcomers_in_the_same_pass_do_not_dilute_the_fraction() {
    let world = fleet(4);
    delete(&world.db, 0..4);
    add(&world.db, 4..40);
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.tenant_ids(), ids(0..40));
}

#[test]
fn a_hold_outlasts_the_window() {
    let mut world = fleet_with(10, &[("guard.max_disruptions", "2")]);
    delete(&world.db, 0..2);
    world.render();
    delete(&world.db, 2..3);
    render_publishes_nothing(&world);

    world.set(NO_WINDOW.0, NO_WINDOW.1);
    render_publishes_nothing(&world);
}

#[test]
fn later_ones_of_the_kind_join_a_hold_until_all_of_it_is_undone() {
    let world = fleet_with(20, &[("guard.max_stops", "2")]);
    set_status(&world.db, 0..3, "stopped");
    render_publishes_nothing(&world);

    // Two stops are within the budget, but one of them is already held.
    set_status(&world.db, 0..2, "live");
    set_status(&world.db, 10..11, "stopped");
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["t02", "t10"]);

    set_status(&world.db, 0..20, "live");
    world.render();
    assert_eq!(world.db.slot().held, 0);
    set_status(&world.db, 10..12, "stopped");
    world.render();
    assert_eq!(published_stopped(&world), ids(10..12));
}

#[test]
fn a_row_that_goes_bad_and_is_mended_does_not_slip_out_of_its_hold() {
    let world = fleet_with(10, &[("guard.max_stops", "2")]);
    set_status(&world.db, 0..3, "stopped");
    render_publishes_nothing(&world);
    set_status(&world.db, 1..3, "live");
    world.db.update_instance("t00", "namespace = 'Not a label'");
    render_publishes_nothing(&world);

    world.db.update_instance("t00", "namespace = null");
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["t00"]);
}

#[test]
fn a_hold_serves_its_request_and_ends_by_itself_when_the_rows_are_put_right() {
    let world = fleet(10);
    let daemon = world.daemon();
    delete(&world.db, 0..8);
    let slot = world.wait_until_idle();
    assert_eq!(
        (slot.held, slot.waiting, slot.attempts, slot.last_error),
        (8, 0, 0, None)
    );
    daemon.wait_for_metric("fleetrender_held_tenants", &[], 8.0);

    add(&world.db, 0..8);
    assert_eq!(world.wait_until_idle().held, 0);
    daemon.wait_for_metric("fleetrender_held_tenants", &[], 0.0);
    assert_eq!(world.remote.commits().len(), 1);
}
