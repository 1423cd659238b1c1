//! The rules on small fleets. `simulation.rs` says how rows are written.

use std::collections::BTreeSet;

use super::simulation::{GUARD, World, outcome};
use super::*;
use crate::core::layout;
use crate::core::tenant::{ClusterName, Redaction};

fn batch(cluster: &str, batch: u64) -> FilePath {
    FilePath::batch(&ClusterName::new(cluster), batch)
}

fn networking(cluster: &str) -> FilePath {
    FilePath::networking(&ClusterName::new(cluster))
}

fn botch(world: &mut World, path: FilePath) {
    world.git.load(path, None, b"{");
}

#[test]
fn a_tenant_that_was_not_looked_for_is_not_removed() {
    let world = World::new("a b c");
    assert_eq!(outcome(&world.plan_for("", &["b"])), "remove b");
    assert_eq!(outcome(&world.plan_for("", &[])), "");
}

#[test]
fn a_hold_keeps_a_namespace_taken_all_down_a_chain() {
    let mut world = World::new("a:::x b:::y c:::z");
    assert_eq!(
        world.pass("a:::y b:::z c:::z d:::x e:1::x"),
        "add e, bad_row a, bad_row b, bad_row d"
    );
}

#[test]
fn a_swap_of_namespaces_needs_a_word_for_both() {
    let mut world = World::new("a:::x b:::y");
    assert_eq!(world.pass("a:::y b:::x"), "namespace_reuse a, namespace_reuse b");
    world.approve("a");
    assert_eq!(world.pass("a:::y b:::x"), "namespace_reuse a, namespace_reuse b");
    world.approve("a b");
    assert_eq!(world.pass("a:::y b:::x"), "move a, move b");
}

#[test]
fn half_a_handover_is_never_published() {
    let held = |mut world: World, rows| world.pass(rows);
    let mut world = World::new("a:::x");
    let both_held = "namespace_reuse a, namespace_reuse b";
    assert_eq!(world.pass("b:::x"), both_held);
    assert_eq!(
        held(world.clone(), "b:::x c:::x"),
        "namespace_reuse a, bad_row b, bad_row c"
    );
    assert_eq!(held(world.clone(), "b:::x b::1:x"), "namespace_reuse a, bad_row b");
    world.approve("a");
    assert_eq!(held(world.clone(), "b:::x"), both_held);
    world.approve("b");
    assert_eq!(held(world.clone(), "b:::x::v2"), both_held);
    assert_eq!(world.pass("b:::x"), "remove a, add b");
}

#[test]
fn an_approved_handover_is_no_approved_deletion() {
    let mut world = World::new("a:::x b:::y c:::z");
    world.pass("d:::x e:::y f:::z");
    world.approve("a b c d e f");
    assert_eq!(world.pass(""), "disruptions a, disruptions b, disruptions c");
}

#[test]
fn a_vacancy_from_before_a_tenant_came_back_does_not_split_its_handover() {
    let mut world = World::new("a:::x");
    for rows in ["", "a:::x", "b:::x"] {
        world.pass(rows);
    }
    world.approve("a b");
    assert_eq!(world.pass("b:::x"), "remove a, add b");
}

#[test]
fn a_held_change_does_not_get_out_by_deleting_its_row_and_inserting_it_again() {
    let mut world = World::new("a b c");
    world.guard.max_changes = Budget::Tenants(2);
    world.pass("a:::::bad b:::::bad c:::::bad");
    assert_eq!(world.pass("b:::::bad c:::::bad"), "remove a, changes b, changes c");
    assert_eq!(
        world.pass("a:::::bad b:::::bad c:::::bad"),
        "changes a, changes b, changes c"
    );
    assert_eq!(world.pass("a b c"), "add a");

    world.pass("a:::::bad b:::::bad c:::::bad");
    assert_eq!(world.pass("c:::::bad"), "disruptions a, disruptions b, changes c");
    assert_eq!(world.pass("a:::::bad b c"), "changes a");
}

#[test]
fn a_namespace_that_was_left_is_free_at_once_only_for_the_tenant_that_left() {
    let mut world = World::new("a:::x");
    world.pass("");
    let deferred = world.plan("b:::x");
    assert_eq!(outcome(&deferred), "defer b");
    assert!(deferred.deferrals[0].until > Some(world.facts.now));
    assert_eq!(world.pass("a:::x b:::x"), "add a, bad_row b");
}

#[test]
fn with_argo_cd_followed_no_time_frees_a_namespace() {
    let mut world = World::new("a:::x");
    world.facts.follows_argo = true;
    world.pass("");
    world.let_the_window_pass();
    assert_eq!(world.plan("b:::x").deferrals[0].until, None);
    world.facts.vacancies.clear();
    assert_eq!(world.pass("b:::x"), "add b");
}

#[test]
fn reusing_some_namespaces_does_not_get_a_mass_deletion_past_the_budget() {
    let mut world = World::new("a:::x b c");
    assert_eq!(
        world.pass("d:::x"),
        "namespace_reuse a, disruptions b, disruptions c, namespace_reuse d"
    );
}

#[test]
fn neither_of_two_newcomers_gets_one_namespace() {
    assert_eq!(World::new("").pass("a:0:0:x b:0:1:x c"), "add c, bad_row a, bad_row b");
}

#[test]
fn a_bad_row_does_not_wipe_out_a_hold_that_needs_a_person() {
    let mut world = World::new("a b c d");
    world.pass("a:1 b:1 c:1 d");
    assert_eq!(world.pass("a:1:0:default b c d"), "bad_row a");
    assert_eq!(world.pass("a:1 b c d"), "disruptions a");
}

#[test]
fn a_held_change_does_not_get_out_with_a_move_or_a_stop() {
    let mut world = World::new("a b c");
    world.guard.max_changes = Budget::Tenants(2);
    let all_held = "changes a, changes b, changes c";
    assert_eq!(world.pass("a:::::bad b:::::bad c:::::bad"), all_held);
    assert_eq!(world.pass("a::1:::bad b::::stopped:bad c:::::bad"), all_held);
}

#[test]
fn a_held_stop_does_not_get_out_with_a_move() {
    let mut world = World::new("a b c");
    world.pass("a::::stopped b::::stopped c::::stopped");
    assert_eq!(world.pass("a::1::stopped b c"), "stops a");
}

#[test]
fn the_way_back_is_free_once() {
    let mut world = World::new("a b c");
    world.guard.max_changes = Budget::Tenants(3);
    assert_eq!(world.pass("a:::::v2 b:::::v2 c"), "update a, update b");
    assert_eq!(world.pass("a b c"), "update a, update b");
    assert_eq!(world.pass("a:::::v2 b:::::v2 c"), "changes a, changes b");
}

#[test]
fn the_way_back_from_a_move_is_a_move() {
    let mut world = World::new("a b");
    assert_eq!(world.pass("a:1 b:1"), "move a, move b");
    assert_eq!(world.pass("a b"), "disruptions a, disruptions b");
}

#[test]
fn a_share_is_of_the_fleet_as_the_window_found_it() {
    let mut world = World::new("a b c d");
    world.guard.max_additions = Budget::Percent(50.0);
    assert_eq!(world.pass("a b c d e f g"), "additions e, additions f, additions g");
    assert_eq!(world.pass("a b c d"), "");
    assert_eq!(world.pass("a b c d e f"), "add e, add f");
}

#[test]
fn a_rewritten_networking_file_keeps_a_held_tenants_namespace() {
    let mut world = World::new("a b");
    let routes =
        |world: &World| Vec::from(["a", "b"].map(|it| world.git.listing(&TenantId::new(it), &networking("cluster-0"))));
    let whole = routes(&world);
    world.git.forget(&networking("cluster-0"));
    assert_eq!(world.pass("a:0:0:default b"), "update b, bad_row a");
    assert_eq!(routes(&world), whole);
}

#[test]
fn an_unreadable_file_that_nobody_is_wanted_in_is_not_deleted_unasked() {
    let mut world = World::new("a");
    botch(&mut world, batch("cluster-0", 9));
    assert_eq!(
        world.pass("a b"),
        "add b, unreadable clusters/cluster-0/batch-9-values.yaml"
    );
    world.approve("clusters/cluster-0/batch-9-values.yaml");
    assert_eq!(world.plan("a b").rewrites.len(), 1);
}

#[test]
fn the_message_names_tenants_and_keys() {
    let world = World::new("globex:3:1");
    let plan = world.plan("acme:3:7 globex:3:1:tenant-globex:stopped");
    let mut people = People::default();
    people.writers.add(None, &"app".into());
    people.writers.add(Some(&TenantId::new("acme")), &"dana\n\nx".into());
    let records = plan.records(&world.git, &world.facts.waiting, &people, &Redaction::default());
    assert_eq!(
        message::message(&plan, &records, &BTreeSet::new(), ""),
        "Add acme, stop globex (cluster-3)\n\nAdded (1):\n  acme (cluster-3 batch 7)\n\n\
         Stopped (1):\n  globex (cluster-3 batch 1): state\n\n\
         Requested by:\n  app: acme, globex\n  dana\\n\\nx: acme\n"
    );
}

#[test]
fn the_fraction_rule_counts_a_tenant_once_however_often_it_is_hit() {
    let mut world = World::new("a b c");
    world.guard = Guard {
        max_fraction: 0.5,
        ..GUARD
    };
    world.facts.window.spent.disrupted = vec![TenantId::new("a")];
    assert_eq!(outcome(&world.plan("b c")), "remove a");
    assert_eq!(outcome(&world.plan("a c")), "disruptions b");
}

#[test]
fn a_hold_outlasts_a_time_when_no_file_shows_its_tenant() {
    let mut world = World::new("a b:1");
    let whole = world.git.clone();
    world.facts.ownership = Ownership::Unknown;
    world.pass("a");
    botch(&mut world, batch("cluster-1", 0));
    botch(&mut world, networking("cluster-1"));
    world.pass("a");
    world.git = whole;
    assert_eq!(world.pass("a"), "unknown_commit b");
}

#[test]
fn no_networking_file_is_made_beside_a_batch_that_hides_tenants() {
    let mut world = World::new("a:0:0 b:0:0 c:0:1");
    botch(&mut world, batch("cluster-0", 0));
    world.git.forget(&networking("cluster-0"));
    assert!(world.plan("a:0:0 c:0:1 d:0:2").has_nothing_to_commit());
}

#[test]
fn leaving_an_unreadable_batch_is_a_move() {
    let mut world = World::new("a b c d");
    botch(&mut world, batch("cluster-0", 0));
    let outcome = world.pass("a:0:9 b:0:9 c:0:9 d");
    assert!(
        outcome.starts_with("disruptions a, disruptions b, disruptions c"),
        "{outcome}"
    );
}

#[test]
fn a_bad_row_in_a_restored_database_stays_held_once_mended() {
    let mut world = World::new("a:0:0:new");
    world.pass("a:0:0:default");
    world.facts.ownership = Ownership::Unknown;
    world.pass("a:0:0:default");
    assert_eq!(world.pass("a:0:0:old"), "unknown_commit a");
}

#[test]
fn filling_a_branch_that_is_gone_may_not_drop_held_tenants_or_too_many() {
    let footprint = |(tenant, entry): (&TenantId, &Entry)| {
        let place = entry.main().place.clone();
        (
            tenant.clone(),
            Footprint {
                fingerprint: layout::fingerprint(entry),
                place,
                is_live: true,
            },
        )
    };
    let mut world = World::new("");
    world.facts.ownership = Ownership::Unused;
    world.facts.lost = World::new("a b c d").git.tenants().iter().map(footprint).collect();
    let harm = |rows| world.plan(rows).harmed_by_refill;
    assert_eq!([harm("a b e"), harm("a"), harm("a b c d:0:0:default")], [0, 3, 1]);
    assert_eq!([harm("a:1 b:0:1 c d"), harm("a:1 b:0:1 c:0:0:other d")], [0, 3]);
    assert_eq!(harm("a::::stopped b::::stopped c::::stopped d"), 3);
}
