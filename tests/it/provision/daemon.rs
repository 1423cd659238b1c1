use super::{Cloud, slot, wait_for_slot};
use crate::support::{World, assert_contains, eventually_eq};

const THREE: &[&str] = &["cluster-0", "cluster-1", "cluster-2"];

#[test]
fn an_allocation_gets_its_cluster_and_a_failed_build_is_finished_later() {
    let Some(cloud) = Cloud::with(&["cluster-0"]) else {
        return;
    };
    let world = World::migrated();
    let role = world.db.create_role();
    world.run(&["migrate", "--grant", &role]).success();
    let daemon = cloud
        .call(&world, &["run"])
        .set("database.url", world.db.url_as(&role))
        .daemon();
    wait_for_slot(&world, "last_success_at is not null", "t");

    world.db.sql("insert into groudon.tenants values ('early'); insert into groudon.tenant_batch_allocations values ('early', 1, 0)");
    assert_eq!(cloud.wait_for_build(1), "1 2");
    world.db.add_tenant_at("acme", 1, 0);
    world.remote.wait_for_tenant("acme");
    world.wait_until_idle();
    assert_contains(
        &world.run(&["why", "acme"]).stdout,
        "acme: cluster-1 does not exist yet",
    );

    // Paused, so that the retry waits while the failure is looked at.
    world
        .db
        .sql("update fleetrender.queue set status = 'disabled' where slot = 'cluster_manager'");
    cloud.end_build(1, "FAILURE", THREE);
    wait_for_slot(
        &world,
        "last_error",
        "ended as FAILURE, log at https://console.example.com/builds/1",
    );
    assert_contains(&world.run(&["status"]).exits(3).stdout, "builds/1");
    assert_contains(&daemon.get("/").body, r#"href="https://console.example.com/builds/1""#);
    daemon.wait_for_metric("fleetrender_provision_failures", &[], 1.0);
    assert_eq!(
        daemon.metric("fleetrender_cluster_builds_total", &[("status", "FAILURE")]),
        Some(1.0)
    );
    assert_eq!(
        (daemon.metric("fleetrender_paused", &[]), cloud.builds()),
        (Some(0.0), 1)
    );

    world.run(&["resume", "--slot", "cluster_manager"]).success();
    world.run(&["request", "--slot", "cluster_manager"]).success();
    assert_eq!(cloud.wait_for_build(2), "1 2");
    assert_contains(&world.run(&["why", "acme"]).stdout, "cluster-1 is not registered");
    cloud.end_build(2, "SUCCESS", THREE);
    wait_for_slot(&world, "status, ' ', build_status", "idle SUCCESS");
    assert_eq!(world.run(&["why", "acme", "--json"]).json()["verdict"], "published");

    cloud.list(&THREE[1..]);
    let apply = cloud.call(&world, &["clusters", "apply"]).spawn();
    assert_eq!(
        cloud.wait_for_build(3),
        "0",
        "a cluster that was deleted by hand is made again"
    );
    cloud.end_build(3, "SUCCESS", THREE);
    assert_contains(&apply.wait().success().stdout, "builds/3");
    daemon.stop().success();
}

#[test]
fn a_build_is_followed_across_restarts_and_never_doubled() {
    let Some(cloud) = Cloud::with(&[]) else { return };
    let world = World::migrated();
    let start = || cloud.call(&world, &["run"]).set("lease.duration", "3s").daemon();
    cloud.write("hang-submit", "");
    let first = start();
    assert_eq!(cloud.wait_for_build(1), "0");
    first.stop().success();
    assert_eq!(slot(&world, "build_status"), "SUBMITTING");

    let second = start();
    wait_for_slot(
        &world,
        "build_status, ' ', build_log",
        "QUEUED https://console.example.com/builds/1",
    );
    let _third = start();
    second.kill();
    for status in ["STATUS_UNKNOWN", "WORKING"] {
        cloud.write("builds/1/status", status);
        wait_for_slot(&world, "build_status", status);
    }
    cloud.end_build(1, "SUCCESS", &["cluster-0"]);
    let built = || {
        world
            .db
            .count("fleetrender.renders where slot = 'cluster_manager' and outcome = 'built'")
    };
    eventually_eq("the passes that built", built, 1);
    assert_eq!(cloud.builds(), 1);
}

#[test]
fn a_new_cluster_in_another_schema_wakes_the_loop_and_so_does_the_timer() {
    let Some(cloud) = Cloud::with(&["cluster-0"]) else {
        return;
    };
    let mut world = World::unmigrated();
    world.set("source.query", "select * from accounts");
    world
        .db
        .sql("create table accounts (tenant text, cluster text, batch integer)");
    world.run(&["migrate"]).success();
    world.run(&["watch", "accounts"]).success();
    let daemon = cloud.call(&world, &["run"]).daemon();
    wait_for_slot(&world, "last_success_at is not null", "t");
    world.db.sql("insert into accounts values ('acme', 'cluster-1', 0)");
    assert_eq!(cloud.wait_for_build(1), "1 2");
    cloud.end_build(1, "SUCCESS", THREE);
    wait_for_slot(&world, "build_status", "SUCCESS");
    daemon.stop().success();

    let _daemon = cloud.call(&world, &["run"]).set("provision.interval", "200ms").daemon();
    let timed = || {
        world
            .db
            .count("fleetrender.renders where slot = 'cluster_manager' and reason = 'stale'")
            > 0
    };
    eventually_eq("a pass by the timer", timed, true);
}

#[test]
fn without_a_project_the_slot_stays_idle() {
    let Some(cloud) = Cloud::with(&[]) else { return };
    let world = World::migrated();
    world.db.add_tenant_at("acme", 2, 0);
    assert_eq!(slot(&world, "status"), "idle");
    world.run(&["request", "--slot", "cluster_manager"]).success();
    let _daemon = cloud.call(&world, &["run"]).unset("provision.project").daemon();
    world.remote.wait_for_tenant("acme");
    wait_for_slot(&world, "status", "idle");
    assert_eq!([slot(&world, "worker"), cloud.read("calls")], ["", ""]);
}
