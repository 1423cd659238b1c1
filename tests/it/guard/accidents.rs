//! One wrong statement beside a running daemon, with the guard's default settings.

use super::fixture::*;
use crate::support::{Database, World, assert_contains, quoted};

/// Runs `sql` against a published fleet, and then adds a tenant that has nothing to do with it.
/// Nobody may be touched, and the new tenant must be published, in a file that it shares with others.
#[track_caller]
fn survive(size: u32, sql: &str) -> World {
    let world = fleet(size);
    let production = Production::of(&world);
    let daemon = world.daemon();

    world.db.sql(sql);
    world.wait_until_idle();
    world.db.add_tenant("unrelated");
    world.remote.wait_for_tenant("unrelated");
    let slot = world.wait_until_idle();
    daemon.stop().success();

    // The daemon's passes read only the tenants that changed. A full one must agree with them.
    render_publishes_nothing(&world);
    assert_eq!(slot.held as usize, held(&world).len());
    production.assert_untouched(&world);
    world
}

#[test]
fn truncate_takes_no_tenant_down() {
    let world = survive(30, "truncate groudon.tenants cascade");
    assert_eq!(held(&world), ids(0..30));
}

#[test]
fn an_update_without_where_deletes_no_tenant() {
    let world = survive(30, "update groudon.honcho_instances set status = 'deleted'");
    assert_eq!(held(&world), ids(0..30));
}

#[test]
fn an_update_without_where_stops_no_tenant() {
    let world = survive(30, "update groudon.honcho_instances set status = 'stopped'");
    assert_eq!(held(&world), ids(0..30));
}

#[test]
fn an_update_without_where_moves_no_tenant() {
    let world = survive(30, "update groudon.tenant_batch_allocations set cluster_index = 9");
    assert_eq!(held(&world), ids(0..30));
}

#[test]
fn an_update_without_where_gives_no_tenant_another_namespace() {
    let world = survive(
        30,
        "update groudon.honcho_instances set namespace = 'new-' || tenant_id",
    );
    assert_eq!(held(&world), ids(0..30));
}

#[test]
fn deleting_eight_at_a_time_takes_no_tenant_of_a_small_fleet_down() {
    let world = survive(
        15,
        "begin; delete from groudon.tenants where id < 't08'; commit;
         begin; delete from groudon.tenants; commit",
    );
    assert_eq!(held(&world), ids(0..15));
}

#[test]
fn deleting_eight_at_a_time_from_a_large_fleet_ends_at_the_budget() {
    let world = fleet(80);
    let _daemon = world.daemon();
    for first in (0..80).step_by(8) {
        delete(&world.db, first..first + 8);
        world.wait_until_idle();
    }
    world.db.add_tenant("unrelated");
    world.wait_until_idle();

    assert_eq!(
        world.remote.tenant_ids(),
        [ids(24..80), vec!["unrelated".into()]].concat()
    );
    assert_eq!(held(&world), ids(24..80));
}

#[test]
fn swapping_every_tenant_for_as_many_others_takes_none_down() {
    let world = survive(20, &format!("delete from groudon.tenants; {}", add_sql(20..40)));
    assert_eq!(held(&world), ids(0..20));
    assert_eq!(world.remote.tenants().len(), 41);
}

#[test]
fn a_missing_joined_row_takes_no_tenant_down() {
    let world = survive(10, "delete from groudon.tenant_databases where tenant_id = 't01'");
    assert_eq!(held(&world), ["t01"]);
    assert_contains(
        &world.db.value("select reason from fleetrender.holds"),
        "tenant_databases",
    );
}

#[test]
fn claiming_another_tenants_namespace_takes_neither_down() {
    let world = survive(
        10,
        "update groudon.honcho_instances set namespace = 'tenant-t07' where tenant_id = 't01'",
    );
    assert_eq!(held(&world), ["t01"]);
    assert_contains(&world.db.value("select reason from fleetrender.holds"), "t07");
}

#[test]
fn an_id_like_a_path_takes_no_tenant_down_and_names_no_file() {
    let world = survive(10, &Database::tenant_sql("../../app/x", 0, 0));
    assert_eq!(held(&world), ["../../app/x"]);

    // With a namespace that is valid, the id is only a key.
    world.db.update_instance("../../app/x", "namespace = 'x'");
    world.render();
    assert_eq!(world.remote.tenant("../../app/x").entry["namespace"], "x");
    assert_eq!(world.remote.paths(), [BATCH_0, BATCH_1, NETWORKING]);
}

#[test]
fn an_id_with_a_newline_takes_no_tenant_down_and_forges_no_trailer() {
    let id = "x\n\nFleet-Pass: forged";
    let namespace = format!(
        "update groudon.honcho_instances set namespace = 'x' where tenant_id = {}",
        quoted(id)
    );
    let world = survive(10, &(Database::tenant_sql(id, 0, 0) + &namespace));

    assert_eq!(held(&world), [id]);
    assert_eq!(world.remote.tenants().len(), 11);
    let message = world.remote.last_commit().message;
    assert_eq!(
        message.lines().filter(|line| line.starts_with("Fleet-Pass:")).count(),
        1,
        "{message}"
    );
}

#[test]
fn emptying_a_fleet_of_twenty_one_tenant_at_a_time_ends_at_half() {
    let world = established_fleet(20);
    let _daemon = world.daemon();
    for n in 0..20 {
        delete(&world.db, n..n + 1);
        world.wait_until_idle();
    }
    assert_eq!(world.remote.tenant_ids(), ids(10..20));
    assert_eq!(held(&world), ids(10..20));
}

#[test]
fn a_newcomer_cannot_take_the_namespace_of_a_tenant_whose_removal_is_held() {
    let heir = Database::tenant_sql("heir", 0, 1);
    let world = survive(
        10,
        &format!("delete from groudon.tenants; {heir} update groudon.honcho_instances set namespace = 'tenant-t01'"),
    );
    assert_eq!(held(&world), [vec!["heir".into()], ids(0..10)].concat());
    assert!(!world.remote.tenants().contains_key("heir"));

    approve(&world, &["--tenant", "t01"]);
    world.run(&["render"]).exits(3);
    let owners = || published_where(&world, |tenant| tenant.entry["namespace"] == "tenant-t01");
    assert_eq!(owners(), ["t01"], "the newcomer was not approved");

    approve(&world, &["--tenant", "t01", "--tenant", "heir"]);
    world.run(&["render"]).exits(3);
    assert_eq!(owners(), ["heir"]);
}

#[test]
fn a_newcomer_cannot_take_the_namespace_of_a_tenant_whose_row_is_bad() {
    let world = survive(
        10,
        &format!(
            "update groudon.honcho_instances set namespace = 'Not a label' where tenant_id = 't01'; {}
             update groudon.honcho_instances set namespace = 'tenant-t01' where tenant_id = 'heir'",
            Database::tenant_sql("heir", 0, 1)
        ),
    );
    assert_eq!(held(&world), ["heir", "t01"]);
    assert!(!world.remote.tenants().contains_key("heir"));
}
