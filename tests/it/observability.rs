//! Health, metrics and logs.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::support::{Session, World, assert_contains, assert_lacks, eventually, eventually_eq};

#[test]
fn a_working_daemon_is_healthy_and_ready() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();

    assert_eq!(daemon.get("/healthz").status, 200);
    eventually_eq("readiness", || daemon.get("/readyz").status, 200);
    assert_contains(&daemon.get("/metrics").content_type, "text/plain");
    assert_eq!(daemon.get("/elsewhere").status, 404);
}

#[test]
fn a_port_that_is_taken_is_named() {
    let world = World::migrated();
    let first = world.daemon();
    let address = first.address();
    let second = world.replica("second").set("http.listen", &address).run();
    second.exits(1).says("http.listen").says(&address);
}

#[test]
fn metrics_count_tenants_by_cluster_and_state() {
    const TENANTS: &str = "fleetrender_tenants";
    let world = World::migrated();
    for (id, cluster) in [("acme", 0), ("globex", 0), ("hooli", 0), ("initech", 1), ("Bad Id", 1)] {
        world.db.add_tenant_at(id, cluster, 0);
    }
    world.db.update_instance("hooli", "status = 'stopped'");

    let daemon = world.daemon();

    daemon.wait_for_metric(TENANTS, &[("cluster", "cluster-0"), ("state", "live")], 2.0);
    daemon.wait_for_metric(TENANTS, &[("cluster", "cluster-0"), ("state", "stopped")], 1.0);
    daemon.wait_for_metric(TENANTS, &[("cluster", "cluster-1")], 1.0);
    daemon.wait_for_metric("fleetrender_held_tenants", &[], 1.0);
    daemon.wait_for_metric("fleetrender_leader", &[], 1.0);

    world.db.delete_tenant("initech");
    let emptied = || daemon.metric(TENANTS, &[("cluster", "cluster-1")]).unwrap_or(0.0);
    eventually_eq("the emptied cluster's count", emptied, 0.0);
}

#[test]
fn metrics_time_each_pass() {
    let seconds_now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs_f64();
    let started = seconds_now().floor();
    let world = World::migrated();
    let daemon = world.daemon();

    world.db.add_tenant("acme");

    daemon.wait_for_passes(&[("outcome", "pushed")], 1);
    assert_eq!(daemon.passes(&[("reason", "start"), ("outcome", "unchanged")]), 1);
    let wait_for = |name: &str, labels: &[(&str, &str)], at_least: f64| {
        eventually(name, || daemon.metric(name, labels), |value| *value >= Some(at_least)).unwrap()
    };
    wait_for(
        "fleetrender_phase_seconds_bucket",
        &[("phase", "snapshot"), ("le", "+Inf")],
        2.0,
    );
    wait_for(
        "fleetrender_phase_seconds_bucket",
        &[("phase", "push"), ("le", "+Inf")],
        1.0,
    );
    wait_for("fleetrender_request_to_push_seconds_bucket", &[("le", "+Inf")], 1.0);
    let success = wait_for("fleetrender_last_success_timestamp_seconds", &[], started);
    assert!(success <= seconds_now());
}

#[test]
fn the_age_of_the_oldest_request_grows_while_pushes_fail() {
    const AGE: &str = "fleetrender_oldest_request_age_seconds";
    let world = World::migrated();
    world.remote.refuse_pushes("closed");
    world.db.add_tenant("acme");
    let daemon = world.daemon_with(&[("render.poll_interval", "100ms")]);

    eventually(
        "an age of a second",
        || daemon.metric(AGE, &[]),
        |age| *age >= Some(1.0),
    );
    assert!(daemon.passes(&[("outcome", "failed")]) >= 1);
    assert_eq!(daemon.get("/healthz").status, 200, "a restart would not help");

    world.remote.accept_pushes();
    daemon.wait_for_metric(AGE, &[], 0.0);
}

#[test]
fn json_logs_are_one_object_a_line_with_a_span_for_the_pass() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let daemon = world.daemon_with(&[("log.format", "json")]);
    let commit = world.remote.tip().unwrap();

    let log = daemon.stop().success().stderr.clone();

    let parse = |line| serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
    let events: Vec<serde_json::Value> = log.lines().map(parse).collect();
    let pushed = events.iter().find(|event| event.to_string().contains(&commit[..7]));
    let pushed = pushed.unwrap_or_else(|| panic!("no line names {commit}:\n{log}"));
    assert_eq!(pushed["level"], "INFO");
    assert_eq!(pushed["span"]["name"], "pass");
    assert_eq!(pushed["span"]["reason"], "start");
}

#[test]
fn rust_log_filters() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let daemon = world.fleetrender(&["run"]).env("RUST_LOG", "warn").daemon();
    world.wait_until_idle();
    assert_eq!(daemon.stop().success().stderr, "");
}

#[test]
fn logs_hold_no_password_no_value_of_a_tenant_and_no_colour() {
    let mut world = World::migrated();
    world.set("database.url", &world.db.url_as("postgres:hunter2"));
    world.db.add_tenant("acme");
    let daemon = world.fleetrender(&["run"]).env("RUST_LOG", "debug").daemon();
    world.wait_until_idle();
    world
        .db
        .update_instance("acme", r#"overrides = '{"note": "confidential"}'"#);
    world.wait_until_idle();

    let log = daemon.stop().success().stderr.clone();

    assert_contains(&log, "pushed");
    for unwanted in ["hunter2", "confidential", "\x1b["] {
        assert_lacks(&log, unwanted);
    }
}

#[test]
fn a_lost_lease_is_a_warning() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon_with(&[("lease.duration", "2s")]);
    world
        .db
        .sql("update fleetrender.slots set lease_token = 'of another worker'");
    assert_contains(&daemon.wait_for_log("lost the lease"), "WARN");
}

#[test]
fn a_failed_listen_is_a_warning() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();
    let listener = "pg_locks where locktype = 'advisory' and mode = 'ExclusiveLock'
                    and database = (select oid from pg_database where datname = current_database())";
    eventually_eq("the listener", || world.db.count(listener), 1);
    let mut session = world.db.session();
    let mut server = Session::connect(&world.db.server.url("postgres"));
    server.sql(&format!("alter database {} allow_connections false", world.db.name));

    session.sql(&format!("select pg_terminate_backend(pid) from {listener}"));

    assert_contains(&daemon.wait_for_log("cannot LISTEN"), "WARN");
}

#[test]
fn idle_connections_to_the_port_stop_neither_publishing_nor_probes() {
    let world = World::published(&["acme"]);
    let limited = ["sh", "-c", r#"ulimit -n 200 && exec "$0" "$@""#];
    let daemon = crate::support::Daemon::from(crate::support::Process::spawn(
        &mut world.fleetrender(&["run"]).command(&limited),
    ));
    daemon.wait_for_passes(&[], 1);
    let address = daemon.address();

    let _idle = Vec::from_iter((0..300).map(|_| std::net::TcpStream::connect(&address).unwrap()));

    assert_eq!(daemon.get("/healthz").status, 200);
    world.db.add_tenant("bolt");
    world.remote.wait_for_tenant("bolt");
    assert_eq!(daemon.passes(&[("outcome", "failed")]), 0);
}
