//! The server stops, moves or falls silent, and the daemon comes back by itself.

use super::QUICK;
use super::proxy::Proxy;
use crate::support::{Database, GitShim, Postgres, World, assert_contains, eventually_eq};

fn world_on_its_own_server() -> World {
    let world = World::migrated_on(&Postgres::start_with(""));
    world.db.add_tenant("acme");
    world
}

#[test]
fn the_daemon_outlives_a_restart_and_a_crash() {
    let world = world_on_its_own_server();
    let daemon = world.daemon_with(QUICK);

    world.db.server.restart();
    world.db.add_tenant("bolt");
    world.remote.wait_for_tenants(&["acme", "bolt"]);

    // Down for longer than the lease lasts.
    world.db.server.crash();
    daemon.wait_for_log("waiting for the database");
    assert_eq!(daemon.get("/healthz").status, 200);
    world.db.server.start();
    world.db.add_tenant("core");
    world.remote.wait_for_tenants(&["acme", "bolt", "core"]);
    assert_eq!(world.wait_until_idle().held, 0);
    assert_eq!(world.remote.commits().len(), 3);
}

#[test]
fn notifications_wake_the_daemon_again_after_a_restart() {
    let world = world_on_its_own_server();
    let _daemon = world.daemon_with(&[("render.poll_interval", "3600s")]);

    world.db.server.restart();
    world.db.add_tenant("bolt");
    world.remote.wait_for_tenant("bolt");
    world.wait_until_idle();
    world.db.add_tenant("core");
    world.remote.wait_for_tenant("core");
}

#[test]
fn a_crash_between_push_and_acknowledgement_makes_no_second_commit() {
    let (world, shim) = (world_on_its_own_server(), GitShim::default());
    let pushed = shim.after("push");
    let daemon = world.fleetrender(&["run"]).set_all(QUICK).shim(&shim).daemon();
    pushed.wait_until_reached();

    world.db.server.crash();
    pushed.open();
    daemon.wait_for_log("cannot connect to Postgres");
    world.db.server.start();

    let slot = world.wait_until_idle();
    assert_eq!((slot.held, slot.last_commit), (0, world.remote.tip()));
    assert_eq!(world.remote.commits().len(), 1);
}

#[test]
fn the_daemon_follows_a_failover_and_publishes_nothing_from_the_standby() {
    let mut world = world_on_its_own_server();
    let standby = Database {
        server: world.db.server.start_standby(),
        name: world.db.name.clone(),
    };
    let proxy = Proxy::to(&world.db.server);
    world.set("database.url", &proxy.url(&world.db));
    let daemon = world.daemon_with(QUICK);
    world.wait_until_idle();

    proxy.go_silent();
    world.db.add_tenant("bolt");
    eventually_eq("the standby's tenants", || standby.count("groudon.fleet"), 2);
    world.db.server.crash();
    proxy.switch_to(&standby.server);
    daemon.wait_for_log("the database is a standby");
    assert_eq!(world.remote.tenant_ids(), ["acme"]);

    standby.server.pg_ctl(&["promote"]);
    world.db = standby;
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert_eq!(world.wait_until_idle().held, 0);
}

#[test]
fn commands_refuse_a_standby() {
    let mut world = world_on_its_own_server();
    let standby = world.db.server.start_standby();
    world.set("database.url", &standby.url(&world.db.name));

    for command in [&["render"][..], &["diff"], &["render", "--out", "files"], &["migrate"]] {
        world.run(command).exits(1).says("is a standby").says("primary");
    }
    assert_eq!(world.remote.tip(), None);
    assert!(!world.home.join("files/clusters").exists());
}

#[test]
fn the_daemon_gives_up_connections_that_went_silent_without_closing() {
    let mut world = World::published(&["acme"]);
    let proxy = Proxy::to(&world.db.server);
    world.set("database.url", &proxy.url(&world.db));
    let daemon = world.daemon_with(QUICK);

    proxy.go_silent();
    world.db.add_tenant("bolt");
    daemon.wait_for_log("did not answer within 2s");
    daemon.wait_for_metric("fleetrender_leader", &[], 0.0);
    assert_eq!(world.remote.tenant_ids(), ["acme"]);

    proxy.switch_to(&world.db.server);
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    world.wait_until_idle();

    proxy.go_silent();
    daemon.stop().success();
}

#[test]
fn silence_in_the_middle_of_a_query_ends_the_command() {
    let mut world = World::published(&["acme"]);
    let proxy = Proxy::to(&world.db.server);
    world.set("database.url", &proxy.url(&world.db));
    let mut locker = world.db.session();
    locker.sql("begin; lock groudon.tenants");
    let render = world
        .fleetrender(&["render", "--out", "files"])
        .set("database.timeout", "5s")
        .spawn();

    world.db.wait_for_blocked(1);
    proxy.go_silent();
    render.wait().exits(1).says("did not answer within 5s");
}

#[test]
fn a_query_that_waits_for_a_lock_is_cancelled_and_tried_again() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("bolt");
    let mut locker = world.db.session();
    locker.sql("begin; lock groudon.tenants");
    let _daemon = world.daemon_with(QUICK);

    let slot = world.wait_for_slot("a failure", |slot| slot.attempts > 0);
    assert_contains(&slot.last_error.unwrap(), "a long transaction holds the table");
    locker.sql("rollback");
    world.remote.wait_for_tenants(&["acme", "bolt"]);
}
