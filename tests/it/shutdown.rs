//! SIGTERM ends a pass or abandons it safely.

use std::time::{Duration, Instant};

use crate::support::{GitShim, Signal, World};

#[test]
fn an_idle_daemon_stops_cleanly_and_gives_up_the_lease() {
    let world = World::published(&["acme"]);
    for signal in [Signal::TERM, Signal::INT] {
        let daemon = world.daemon();
        assert!(world.db.slot().worker.is_some());

        daemon.signal(signal);

        assert_eq!(daemon.wait().success().stdout, "", "logs belong on stderr");
        assert_eq!(world.db.slot().worker, None);
    }
}

#[test]
fn a_daemon_that_waits_for_its_database_stops_too() {
    let mut world = World::unmigrated();
    world.set("database.url", &world.db.server.url("absent"));
    let daemon = world.fleetrender(&["run"]).daemon();
    daemon.wait_for_log("WARN");
    daemon.stop().success();
}

#[test]
fn a_stop_during_a_push_loses_nothing_and_repeats_nothing() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("globex");
    let shim = GitShim::default();
    let push = shim.before("push");
    let daemon = world.fleetrender(&["run"]).shim(&shim).daemon();
    push.wait_until_reached();

    daemon.signal(Signal::TERM);
    push.open();

    daemon.wait().success();
    let slot = world.db.slot();
    assert!(slot.status == "pending" || world.remote.tenants().contains_key("globex"));
    assert_eq!(slot.worker, None);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme", "globex"]);
    assert_eq!(world.remote.commits().len(), 2);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_push_that_hangs_is_abandoned_before_kubernetes_would_kill() {
    const GRACE_PERIOD: Duration = Duration::from_secs(30);
    let world = World::migrated();
    world.db.add_tenant("acme");
    let shim = GitShim::default();
    let push = shim.before("push");
    let daemon = world
        .fleetrender(&["run"])
        .shim(&shim)
        .set("git.timeout", "1h")
        .daemon();
    push.wait_until_reached();

    let asked = Instant::now();
    daemon.stop().success();

    assert!(asked.elapsed() < GRACE_PERIOD, "took {:?}", asked.elapsed());
    assert_eq!(world.db.slot().status, "pending");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}
