//! A namespace has a customer's volumes, so it never passes to another tenant unasked.

use super::fixture::*;
use crate::support::http::{Reply, serve};
use crate::support::{Database, World, assert_contains, eventually_eq};

/// Adds the tenant `heir`, in the namespace of `t00`.
fn heir_sql() -> String {
    let heir = Database::tenant_sql("heir", 0, 0);
    format!("{heir} update groudon.honcho_instances set namespace = 'tenant-t00' where tenant_id = 'heir'")
}

/// One transaction deletes `t00` and gives its namespace to `heir`.
fn handed_over() -> World {
    let world = fleet(3);
    world
        .db
        .sql(&format!("delete from groudon.tenants where id = 't00'; {}", heir_sql()));
    render_publishes_nothing(&world);
    world
}

/// The removal of `t00` is published, and then `heir` asks for its namespace.
fn just_left() -> World {
    let world = fleet(3);
    delete(&world.db, 0..1);
    world.render();
    world.db.sql(&heir_sql());
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["t01", "t02"]);
    world
}

fn scheduled(world: &World) -> Vec<String> {
    world.db.column("select tenant from fleetrender.deferrals")
}

#[test]
fn a_handover_is_held_for_both_tenants_until_a_person_approves() {
    let world = handed_over();
    let holds = "select subject || ' ' || cause from fleetrender.holds order by 1";
    assert_eq!(world.db.column(holds), ["heir namespace_reuse", "t00 namespace_reuse"]);
    world
        .run(&["approve", "--yes", "--limit", "1"])
        .exits(2)
        .says("raise --limit");

    approve(&world, &[]);
    world.render();

    assert_eq!(world.remote.tenant_ids(), ["heir", "t01", "t02"]);
    assert_eq!(world.remote.commits().len(), 2, "the Namespace must be in every commit");
}

#[test]
fn giving_the_newcomer_another_namespace_ends_both_holds() {
    let world = handed_over();
    let _daemon = world.daemon();
    world.db.update_instance("heir", "namespace = null");
    world.remote.wait_for_tenants(&["heir", "t01", "t02"]);
    assert_eq!(world.wait_until_idle().held, 0);
}

#[test]
fn approving_one_of_the_two_releases_nothing() {
    let world = handed_over();
    for flags in [&["--tenant", "t00"][..], &["--tenant", "heir"], &["--keep-missing"]] {
        world
            .run(&[&["approve", "--yes"], flags].concat())
            .says("for both its tenants");
        render_publishes_nothing(&world);
    }
}

#[test]
fn the_namespace_stays_while_the_newcomers_row_is_bad() {
    let world = fleet(3);
    let _daemon = world.daemon();
    let bad = "delete from groudon.tenant_databases where tenant_id = 'heir'";
    world.db.sql(&format!("{}; {bad}", heir_sql()));
    world.wait_until_idle();
    delete(&world.db, 0..1);
    world.wait_until_idle();
    assert_eq!(held(&world), ["heir", "t00"]);
    assert_eq!(world.remote.tenant_ids(), ids(0..3));

    world.db.delete_tenant("heir");
    world.remote.wait_for_tenants(&["t01", "t02"]);
}

#[test]
fn a_command_without_the_daemons_settings_keeps_a_reservation_that_waits_for_argo_cd() {
    let mut world = just_left();
    let silent = serve(None, |_| Reply::Silence);
    let url = format!("http://127.0.0.1:{}", silent.port());
    let daemon = world.daemon_with(&[("argo.url", &url), ("argo.repo_url", "https://example.com/fleet.git")]);
    eventually_eq("the tracker", || world.db.count("fleetrender.tracker"), 1);
    daemon.stop().success();

    world.set("guard.window", "1ms");
    world.render();

    assert_eq!(scheduled(&world), ["heir"]);
    assert_eq!(world.db.count("fleetrender.vacancies"), 1);
}

#[test]
fn a_namespace_that_a_move_leaves_is_not_handed_over_either() {
    let world = fleet(3);
    let elsewhere = "update groudon.honcho_instances set namespace = 'elsewhere' where tenant_id = 't00'";
    world.db.sql(&format!("{elsewhere}; {}", heir_sql()));
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["heir", "t00"]);
}

#[test]
fn a_newcomer_to_a_namespace_that_was_just_left_is_scheduled_and_every_answer_says_so() {
    let world = just_left();
    assert_eq!(held(&world), NOBODY);
    assert_eq!(
        world
            .db
            .value("select scheduled from fleetrender.queue where slot = 'helm_render'"),
        "1"
    );
    assert_eq!(
        world
            .db
            .value("select status from fleetrender.deliveries where tenant = 'heir'"),
        "scheduled"
    );
    for command in [&["why", "heir"][..], &["diff"]] {
        assert_contains(
            &world.run(command).success().stdout,
            "t00 has left namespace tenant-t00",
        );
    }
    assert_eq!(world.run(&["why", "heir", "--json"]).json()["verdict"], "scheduled");
    assert_contains(&world.run(&["status"]).success().stdout, "1 change scheduled");
}

#[test]
fn the_daemon_wakes_for_a_scheduled_tenant_by_itself() {
    let world = just_left();
    // Two seconds of the window are left.
    world
        .db
        .sql("update fleetrender.vacancies set since = now() - interval '598 seconds'");

    let _daemon = world.daemon_with(&[("render.poll_interval", "1h")]);

    world.remote.wait_for_tenant("heir");
    world.wait_until_idle();
    assert_eq!(
        world
            .db
            .count("fleetrender.vacancies where since > now() - interval '10 minutes'"),
        0
    );
}

#[test]
fn the_tenant_that_left_may_come_back_at_once() {
    let world = just_left();
    add(&world.db, 0..1);
    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), ids(0..3));
    assert_eq!(held(&world), ["heir"]);
    assert_eq!(scheduled(&world), NOBODY);
}

#[test]
fn an_operator_can_end_a_reservation() {
    let world = just_left();
    world
        .db
        .sql("delete from fleetrender.vacancies where namespace = 'tenant-t00'");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["heir", "t01", "t02"]);
}
