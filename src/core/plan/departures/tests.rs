//! Graces, moves and placing on small fleets. `simulation.rs` says how rows are written.

use std::time::Duration;

use crate::core::layout::FilePath;
use crate::core::plan::simulation::{World, due_departures, outcome, store_departures};
use crate::core::plan::{Budget, Ownership};
use crate::core::tenant::ClusterName;

pub const GRACE: Duration = Duration::from_secs(3600);

fn with_grace(rows: &str) -> World {
    let mut world = World::new(rows);
    world.facts.places.grace = GRACE;
    world
}

fn with_overlap(rows: &str) -> World {
    let mut world = with_grace(rows);
    (world.facts.places.overlap, world.facts.follows_argo) = (true, true);
    world
}

fn cluster_0() -> ClusterName {
    ClusterName::new("cluster-0")
}

fn botch(world: &mut World, batch: u64) {
    world.git.load(FilePath::batch(&cluster_0(), batch), None, b"{");
}

#[test]
fn a_removal_counts_when_it_starts_and_not_when_it_ends() {
    let mut world = with_grace("a b c d");
    assert_eq!(world.clone().pass("d"), "disruptions a, disruptions b, disruptions c");
    assert_eq!(world.pass("c d"), "stop a, stop b");
    assert_eq!(world.places("a"), "cluster-0/0 leaving");
    assert!(world.facts.window.spent.stopped.is_empty());

    world.facts.now += GRACE - Duration::from_secs(1);
    assert_eq!(world.pass("d"), "disruptions c");
    world.facts.now += Duration::from_secs(1);
    assert_eq!(world.pass("d"), "remove a, remove b, disruptions c");
    assert_eq!(world.facts.window.spent.disrupted.len(), 2);

    world.approve("c");
    assert_eq!(world.pass("d"), "stop c");
    assert_eq!(world.pass("d"), "");
}

#[test]
fn coming_back_is_free_and_leaving_again_gets_a_whole_grace() {
    let mut world = with_grace("a b");
    world.guard.max_changes = Budget::Tenants(0);
    let before = world.git.clone();
    world.pass("b");
    world.let_the_window_pass();
    assert_eq!(world.clone().pass("a:::::v2 b"), "changes a");
    assert_eq!(world.pass("a b"), "update a");
    assert_eq!(world.git.tenants(), before.tenants());
    assert!(world.facts.departures.is_empty());
}

#[test]
fn a_clock_from_an_earlier_leaving_ends_no_grace() {
    let mut world = with_grace("a b");
    world.pass("b");
    // The return lands, and its pass dies. So does that of the second leaving.
    for rows in ["a b", "b"] {
        world.facts.now += GRACE;
        let plan = world.plan(rows);
        store_departures(&mut world.facts, &plan.departures, false);
        world.git.apply(plan.edits(&world.git), Default::default());
    }
    assert_eq!(world.pass("b"), "");
    world.facts.now += GRACE;
    assert_eq!(world.pass("b"), "remove a");
}

#[test]
fn a_lost_or_restored_clock_starts_again_and_no_setting_shortens_one() {
    let mut world = with_grace("a b");
    world.pass("b");
    world.facts.now += GRACE / 2;
    let spoilers: [fn(&mut World); 3] = [
        |world| world.facts.departures.clear(),
        |world| world.facts.ownership = Ownership::Unknown,
        |world| world.facts.places.grace = GRACE * 3 / 2,
    ];
    for spoil in spoilers {
        let mut world = world.clone();
        spoil(&mut world);
        assert_eq!(world.pass("b"), "");
        world.facts.places.grace = Duration::ZERO;
        world.facts.now += GRACE * 3 / 4;
        assert_eq!(world.pass("b"), "");
        world.facts.now += GRACE / 4;
        assert_eq!(world.pass("b"), "remove a");
    }
}

#[test]
fn no_grace_runs_under_a_row_that_is_bad_held_or_itself_says_leaving() {
    for row in ["a:::default", "a:::::v2", "a::::leaving", "a:::other", "a:1::::v2"] {
        let mut world = with_grace("a b");
        world.guard.max_changes = Budget::Tenants(0);
        world.pass("b");
        world.pass(&format!("{row} b"));
        assert!(world.purge("a").is_empty());
        world.facts.now += GRACE;
        world.pass(&format!("{row} b"));
        assert_eq!(world.pass("b"), "", "{row}");
        assert_eq!(world.places("a"), "cluster-0/0 leaving");
    }
}

#[test]
fn a_grace_that_ends_under_a_hold_waits_and_asks_for_no_more_passes() {
    let mut world = with_grace("a b");
    world.pass("a:1 b");
    world.facts.now += GRACE;
    assert_eq!(due_departures(&world.facts), ["a"]);
    assert_eq!(world.pass("a:1::default b"), "bad_row a");
    assert!(due_departures(&world.facts).is_empty());
    assert_eq!(world.pass("a:1 b"), "update a");
    assert_eq!(world.places("a"), "cluster-1/0 live");
}

#[test]
fn nobody_gets_the_namespace_of_a_leaving_tenant_until_it_is_gone() {
    let mut world = with_grace("a:::x");
    world.pass("");
    assert_eq!(outcome(&world.plan_for("b:::x", &["b"])), "defer b");
    assert_eq!(world.pass("b:::x"), "defer b");
    assert_eq!(world.clone().pass("a:::x b:::x"), "update a, bad_row b");
    world.purge("a");
    assert_eq!(world.pass("b:::x"), "remove a, defer b");
    assert_eq!(world.pass("b:::x"), "defer b");
    world.let_the_window_pass();
    assert_eq!(world.pass("b:::x"), "add b");
}

#[test]
fn a_renamed_id_is_still_handed_over_and_without_its_heir_gets_its_grace() {
    let mut world = with_grace("a:::x");
    assert_eq!(world.pass("b:::x"), "namespace_reuse a, namespace_reuse b");
    world.approve("a b");
    assert_eq!(world.clone().pass(""), "stop a");
    assert_eq!(world.pass("b:::x"), "remove a, add b");
}

#[test]
fn a_change_of_namespace_is_held_and_holds_up_nobody_else() {
    let mut world = with_grace("a b c");
    assert_eq!(world.pass("a:::x b c"), "namespace_change a");
    assert_eq!(world.pass("a:::x b::1 c:1"), "move b, move c, namespace_change a");
    // So is one that would replace a place which is still in its grace.
    world.approve("a");
    assert_eq!(world.pass("a:::x b::1 c:::y"), "move a, namespace_change c");
    assert_eq!(World::new("a").pass("a:::x"), "move a");
}

#[test]
fn a_move_leaves_the_old_place_behind_and_can_go_back_to_it() {
    let mut world = with_grace("a");
    let before = world.git.tenants().clone();
    assert_eq!(world.pass("a:1"), "move a");
    assert_eq!(world.places("a"), "cluster-1/0 live, cluster-0/0 leaving");
    assert_eq!(world.pass("a"), "move a");
    assert_eq!(world.places("a"), "cluster-0/0 live, cluster-1/0 leaving");
    world.purge("a");
    assert_eq!(world.pass("a"), "update a");
    assert_eq!(*world.git.tenants(), before);
}

#[test]
fn a_moved_tenant_that_is_deleted_comes_back_as_it_was() {
    let mut world = with_grace("a");
    world.pass("a:1::::v2");
    let before = world.git.tenants().clone();
    assert_eq!(world.pass(""), "stop a");
    world.guard.max_changes = Budget::Tenants(0);
    assert_eq!(world.pass("a:1::::v2"), "update a");
    assert_eq!(*world.git.tenants(), before);
}

#[test]
fn in_an_overlap_the_old_place_serves_until_exactly_the_new_entry_is_healthy() {
    let mut world = with_overlap("a");
    assert_eq!(world.pass("a:1"), "move a");
    world.facts.now += GRACE * 10;
    assert!(world.purge("a").is_empty());
    world.facts.places.overlap = false;
    assert_eq!(world.pass("a:1"), "");
    world.report_healthy("a");
    for _ in 0..2 {
        world.pass("a:1::::v2");
        assert_eq!(world.places("a"), "cluster-1/0 live, cluster-0/0 live");
    }
    world.report_healthy("a");
    assert_eq!(world.pass("a:1::::v2"), "update a");
    assert_eq!(world.places("a"), "cluster-1/0 live, cluster-0/0 leaving");
    assert_eq!(world.facts.window.spent.disrupted.len(), 1);
}

#[test]
fn going_back_in_mid_move_is_free_and_a_stop_never_waits() {
    let mut world = with_overlap("a b");
    assert_eq!(world.pass("a:1 b:1"), "move a, move b");
    assert_eq!(world.pass("a b:1:::stopped"), "move a, stop b");
    assert_eq!(world.places("b"), "cluster-1/0 stopped, cluster-0/0 leaving");
    world.report_healthy("a");
    world.pass("a b:1:::stopped");
    assert_eq!(world.places("a"), "cluster-0/0 live, cluster-1/0 leaving");
}

#[test]
fn a_bad_row_stops_the_clock_of_every_place_that_its_tenant_had() {
    let mut world = with_grace("a");
    world.pass("a:1");
    world.pass("");
    assert_eq!(world.pass("a:1::default"), "bad_row a");
    world.facts.now += GRACE;
    assert_eq!(world.pass(""), "");
}

#[test]
fn a_row_that_is_back_and_held_keeps_its_grace_whatever_the_settings_say() {
    let mut world = with_grace("a b");
    world.pass("b:1");
    world.facts.places.grace = Duration::ZERO;
    for _ in 0..2 {
        assert_eq!(world.pass("a:1::default b:::typo"), "bad_row a, namespace_change b");
        world.facts.now += GRACE;
        world.let_the_window_pass();
    }
    assert_eq!(world.pass("b:1"), "");
    world.facts.now += GRACE;
    world.guard.max_disruptions = Budget::Tenants(0);
    assert_eq!(world.pass("b:1"), "remove a, update b");
}

#[test]
fn two_that_come_back_to_each_others_namespaces_are_held() {
    let mut world = with_grace("a:::x b:1::y");
    world.pass("");
    world.let_the_window_pass();
    assert_eq!(world.pass("a:1::y b:::x"), "bad_row a, bad_row b");
}

#[test]
fn a_renamed_id_whose_row_is_bad_for_a_while_is_still_a_handover() {
    let mut world = with_grace("a:::x");
    assert_eq!(world.pass("b:::x b::1:x"), "namespace_reuse a, bad_row b");
    assert_eq!(world.pass("b:::x"), "namespace_reuse a, namespace_reuse b");
}

#[test]
fn leaving_tenants_do_not_make_the_fleet_look_larger() {
    let mut world = with_grace("a b c d");
    world.guard.max_fraction = 0.5;
    assert_eq!(world.pass("c d"), "stop a, stop b");
    world.let_the_window_pass();
    assert_eq!(world.pass(""), "disruptions c, disruptions d");
}

#[test]
fn rows_that_said_leaving_themselves_are_counted_when_they_go_and_cant_move() {
    let rows = "a::::leaving b::::leaving c::::leaving";
    let mut world = with_grace(rows);
    assert_eq!(world.pass(&rows.replace("a::", "a:1:")), "bad_row a");
    assert_eq!(world.pass(""), "");
    world.facts.now += GRACE;
    assert_eq!(world.pass(""), "disruptions a, disruptions b, disruptions c");
    assert!(due_departures(&world.facts).is_empty());
}

#[test]
fn two_tenants_that_want_each_others_old_places_both_get_them() {
    let mut world = with_grace("a:::x b:1::y");
    world.pass("a:2::x b:3::y");
    world.let_the_window_pass();
    assert_eq!(world.pass("a:1::y b:::x"), "defer a, defer b");
    world.facts.now += GRACE;
    assert_eq!(world.pass("a:1::y b:::x"), "update a, update b, defer a, defer b");
    world.let_the_window_pass();
    assert_eq!(world.pass("a:1::y b:::x"), "move a, move b");
}

#[test]
fn an_overlap_ends_in_its_grace_whatever_the_settings_say_by_then() {
    let mut world = with_overlap("a");
    world.pass("a:1");
    world.report_healthy("a");
    world.facts.places = Default::default();
    world.pass("a:1");
    world.facts.now += GRACE / 2;
    world.pass("a:1");
    assert_eq!(world.places("a"), "cluster-1/0 live, cluster-0/0 leaving");
}

#[test]
fn a_file_that_cant_be_read_is_not_written_without_an_old_place_that_it_hides() {
    let mut world = with_overlap("a b");
    world.pass("a:1 b");
    let before = world.git.tenants().clone();
    botch(&mut world, 0);
    let mut just_after = world.clone();
    assert_eq!(
        world.pass("a:1::::v2 b"),
        "unreadable a, unreadable b, unreadable clusters/cluster-0/batch-0-values.yaml"
    );

    just_after.facts.before_hand_edits = before.clone();
    just_after.pass("a:1 b");
    assert_eq!(*just_after.git.tenants(), before);
}

#[test]
fn a_namespace_that_a_hand_edit_has_changed_is_put_right() {
    let mut world = with_grace("a b");
    world.pass("b");
    let before = world.git.tenants().clone();
    world.git = World::new("a:::typo:leaving b:::slip").git;
    world.facts.before_hand_edits = before.clone();
    world.let_the_window_pass();
    assert_eq!(world.pass("b"), "update a, move b");
    assert_eq!(*world.git.tenants(), before);
}

#[test]
fn a_hand_edit_ends_no_grace() {
    let mut world = with_grace("a b c:1");
    world.pass("b:1 c:1");
    let files = [FilePath::batch(&cluster_0(), 0), FilePath::networking(&cluster_0())];
    for deleted in [&files[..1], &files[1..], &files[..]] {
        let mut edited = world.clone();
        deleted.iter().for_each(|file| edited.git.forget(file));
        edited.facts.deleted_by_hand = edited.git.deleted_since(&world.git);
        edited.facts.ownership = Ownership::Extended;
        edited.guard.max_changes = Budget::Tenants(0);
        edited.pass("b:1 c:1");
        assert_eq!(edited.git.tenants(), world.git.tenants(), "{deleted:?}");
    }
}

#[test]
fn newcomers_fill_the_lowest_batches_in_the_order_of_their_ids_and_nobody_else_moves() {
    let mut world = with_grace("a::0 b::0 c::2 z::7");
    world.facts.places.tenants_per_batch = 2;
    let rows = "b::- c::- z::- h::- g::- f::- e::- d::- y:1:-";
    assert_eq!(world.pass(rows), "stop a, add d, add e, add f, add g, add h, add y");
    let batches = ["b", "c", "z", "d", "e", "f", "g", "h", "y"].map(|it| world.places(it).replace(" live", ""));
    assert_eq!(
        batches.join(" ").replace("cluster-", ""),
        "0/0 0/2 0/7 0/1 0/1 0/2 0/3 0/3 1/0"
    );
    assert_eq!(world.pass(rows), "");
}

#[test]
fn an_approval_outlasts_other_sign_ups_but_not_a_change_of_values() {
    let mut world = World::new("a::-");
    world.guard.max_additions = Budget::Tenants(0);
    assert_eq!(world.pass("a::- b::- c::-"), "additions b, additions c");
    world.approve("c");
    assert_eq!(world.clone().pass("a::- b::- c::-:::v2"), "additions b, additions c");
    assert_eq!(world.pass("a::- b::- c::-"), "add c, additions b");
    assert_eq!(world.places("c"), "cluster-0/1 live");
}

#[test]
fn a_tenant_in_a_file_that_cant_be_read_keeps_its_batch() {
    let mut world = World::new("a::0 b::3");
    world.facts.places.tenants_per_batch = 2;
    botch(&mut world, 3);
    let mut both = world.clone();
    botch(&mut both, 0);
    assert!(both.plan("a::- b::-").has_nothing_to_commit());
    assert_eq!(world.pass("a::- b::-"), "update b");
    assert_eq!(world.places("b"), "cluster-0/3 live");
}
