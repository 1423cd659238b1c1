//! A tenant that leaves git is followed until it has left the cluster.

use super::argo::{application, recorded};
use super::tracking::{add, expect, tracked_world};
use super::{BATCH, NETWORKING};
use crate::support::{Database, assert_contains, eventually_eq};

#[test]
fn a_removal_has_a_row_until_every_application_has_dropped_the_tenant() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let (synced, daemon) = (recorded("synced"), world.daemon());
    add(&world, "stays");
    let both = add(&world, "acme");
    [BATCH, NETWORKING]
        .into_iter()
        .for_each(|file| argo.put(application(&synced, file, &both)));
    expect(&world, "acme", "applied | true");

    world.db.sql("delete from groudon.tenants where id = 'acme'");
    world.wait_until_idle();
    assert_eq!(
        world
            .db
            .value("select status from fleetrender.deliveries where tenant = 'acme'"),
        "on_its_way"
    );
    expect(&world, "acme", "on_its_way | false | Argo CD has not seen the commit");
    assert_eq!(
        world
            .db
            .column("select tenant from fleetrender.deliveries where is_removal"),
        ["acme"]
    );

    let removed = world.remote.tip().unwrap();
    argo.put(application(&synced, BATCH, &removed));
    argo.put(application(&recorded("refused"), NETWORKING, &removed));
    expect(&world, "acme", "stuck | false | PodDisruptionBudget");
    assert_contains(
        &world.run(&["why", "acme"]).stdout,
        "acme: its removal is stuck in cluster-0-networking",
    );
    let status = world.run(&["status", "--json"]).exits(3).json();
    assert_eq!(
        [
            &status["deliveries"]["stuck"],
            &status["deliveries"]["applied"],
            &status["fleet"]["tenants"]
        ],
        [1; 3]
    );

    daemon.stop().success();
    let daemon = world.daemon();
    daemon.wait_for_metric("fleetrender_stuck_tenants", &[], 1.0);
    argo.put(application(&synced, NETWORKING, &removed));
    eventually_eq(
        "the rows",
        || world.db.column("select tenant from fleetrender.deliveries"),
        ["stays"],
    );
    assert_eq!(world.run(&["why", "acme", "--json"]).json()["verdict"], "not_in_source");
}

#[test]
fn the_last_tenant_of_a_batch_goes_with_its_application() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let (synced, _daemon) = (recorded("synced"), world.daemon());
    let first = add(&world, "acme");
    [BATCH, NETWORKING]
        .into_iter()
        .for_each(|file| argo.put(application(&synced, file, &first)));
    expect(&world, "acme", "applied | true");

    world.db.sql("delete from groudon.tenants");
    world.wait_until_idle();
    argo.put(application(&synced, NETWORKING, &world.remote.tip().unwrap()));
    argo.put(application(&recorded("uncomparable"), BATCH, ""));
    expect(&world, "acme", "stuck | false | Failed to load target state");

    argo.delete("cluster-0-batch-0");
    eventually_eq("the rows", || world.db.count("fleetrender.deliveries"), 0);
}

#[test]
fn a_removal_outlasts_an_outage_and_a_list_with_no_application() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    argo.state().token = "another".into();
    let daemon = world.daemon();
    daemon.wait_for_metric("fleetrender_argo_unreachable", &[], 1.0);
    add(&world, "acme");
    world.db.sql("delete from groudon.tenants");
    world.wait_until_idle();
    let row = world
        .db
        .value("select concat_ws(' ', status, is_removal, commit) from fleetrender.deliveries");
    assert_eq!(row, format!("unknown t {}", world.remote.tip().unwrap()));

    world.write("token", "another");
    expect(&world, "acme", "stuck | false | no networking Application");

    add(&world, "acme");
    assert_eq!(world.db.column("select is_removal from fleetrender.deliveries"), ["f"]);
}

#[test]
fn no_lock_of_the_trackers_makes_a_pass_wait() {
    let Some((world, _argo, _authority)) = tracked_world() else {
        return;
    };
    let _daemon = world.daemon();
    add(&world, "acme");
    world.db.sql("delete from groudon.tenants");
    expect(&world, "acme", "stuck | false | no networking Application");
    let mut stalled_tracker = world.db.session();
    stalled_tracker.sql("begin; delete from fleetrender.removals; delete from fleetrender.tracked");
    stalled_tracker.sql("update fleetrender.tracker set error = null");

    add(&world, "acme");
    world.db.sql("delete from groudon.tenants");
    world.remote.wait_for_tenants(&[]);
    world.wait_until_idle();

    assert_eq!(world.db.count("fleetrender.renders where outcome = 'failed'"), 0);
    assert_eq!(world.db.count("fleetrender.removals"), 2);
}

#[test]
fn a_namespace_goes_to_another_tenant_only_once_argo_cd_has_deleted_it() {
    let Some((mut world, argo, _authority)) = tracked_world() else {
        return;
    };
    world.set("guard.window", "1ms");
    let synced = recorded("synced");
    let _daemon = world.daemon();
    add(&world, "stays");
    let both = add(&world, "acme");
    for file in [BATCH, NETWORKING] {
        argo.put(application(&synced, file, &both));
    }
    expect(&world, "acme", "applied");

    world.db.delete_tenant("acme");
    world.wait_until_idle();
    let removed = world.remote.tip().unwrap();
    argo.put(application(&synced, BATCH, &removed));
    world.db.sql(&format!(
        "{} update groudon.honcho_instances set namespace = 'tenant-acme' where tenant_id = 'heir'",
        Database::tenant_sql("heir", 0, 0)
    ));
    expect(
        &world,
        "heir",
        "scheduled | false | acme has left namespace tenant-acme",
    );
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["stays"]);

    // The scaffold makes Namespaces in an Application of their own, and this one is not to be seen.
    let with_role = |role: &str| {
        let mut application = application(&synced, NETWORKING, &removed);
        application["metadata"]["name"] = format!("cluster-0-{role}").into();
        application["metadata"]["labels"]["fleetrender.io/role"] = role.into();
        application
    };
    argo.put(with_role("networking"));
    eventually_eq("the removal", || world.db.count("fleetrender.open_removals"), 0);
    for _ in 0..2 {
        let seen = world.db.value("select seen_at from fleetrender.tracker");
        eventually_eq(
            "a round",
            || world.db.count(&format!("fleetrender.tracker where seen_at > '{seen}'")),
            1,
        );
    }
    assert_eq!(world.db.count("fleetrender.vacancies"), 1);

    argo.put(with_role("namespaces"));
    world.remote.wait_for_tenants(&["heir", "stays"]);
}
