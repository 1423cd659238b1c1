//! A pass that fails publishes nothing, says why, and is tried again.

use std::fs;

use crate::support::{Postgres, World, assert_contains, assert_lacks};

const PROTECTED: &str = "GH006: Protected branch update failed";

#[test]
fn a_refused_push_stays_pending_with_the_remotes_words() {
    let world = World::published(&["acme"]);
    world.remote.refuse_pushes(PROTECTED);
    world.db.add_tenant("globex");

    world.run(&["render"]).exits(1).says(PROTECTED);

    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.attempts), ("pending", 1));
    assert_contains(&slot.last_error.unwrap(), PROTECTED);
    let error = world
        .db
        .value("select error from fleetrender.renders where outcome = 'failed'");
    assert_contains(&error, PROTECTED);
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

#[test]
fn render_ignores_the_back_off_and_its_success_clears_the_failures() {
    let world = World::migrated();
    world.remote.refuse_pushes(PROTECTED);
    world.db.add_tenant("acme");
    for attempts in 1..=8 {
        world.run(&["render"]).exits(1);
        assert_eq!(world.db.slot().attempts, attempts);
    }
    let backed_off = "fleetrender.queue where next_attempt_at > now()";
    assert_eq!(world.db.count(backed_off), 1);

    world.remote.accept_pushes();
    world.render();

    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.attempts), ("idle", 0));
    assert_eq!((slot.last_error, slot.next_attempt_at), (None, None));
    assert_eq!(world.remote.commits().len(), 1, "no refused commit is carried along");
}

#[test]
fn the_daemon_waits_out_the_back_off_and_recovers_by_itself() {
    let world = World::migrated();
    world.remote.refuse_pushes(PROTECTED);
    world.db.add_tenant("acme");
    let daemon = world.daemon_with(&[("render.poll_interval", "20ms")]);
    let failing = world.wait_for_slot("a second failure", |slot| slot.attempts >= 2);

    world.remote.accept_pushes();

    assert_eq!(world.wait_until_idle().attempts, 0);
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
    let due = failing.next_attempt_at.unwrap();
    let before_due = format!("fleetrender.renders where started_at + duration < '{due}'");
    assert_eq!(world.db.count(&before_due) as i64, failing.attempts);
    daemon.wait_for_passes(&[("reason", "retry"), ("outcome", "pushed")], 1);
}

#[test]
fn the_daemon_waits_for_a_remote_that_is_not_there_yet() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let away = world.remote.path().with_extension("away");
    fs::rename(world.remote.path(), &away).unwrap();
    let _daemon = world.daemon();
    world.wait_for_slot("the cause", |slot| slot.last_error.is_some());

    fs::rename(&away, world.remote.path()).unwrap();

    world.remote.wait_for_tenant("acme");
}

#[test]
fn the_daemon_waits_for_a_database_that_is_not_there_yet() {
    let world = World::migrated_on(&Postgres::start_with(""));
    world.db.add_tenant("acme");
    world.db.server.stop();
    let daemon = world.fleetrender(&["run"]).daemon();
    daemon.wait_for_log("WARN");
    assert_eq!(daemon.get("/healthz").status, 200);
    assert_eq!(daemon.get("/readyz").status, 503);

    world.db.server.start();

    world.remote.wait_for_tenant("acme");
}

#[test]
fn render_names_a_database_that_it_cannot_use_and_not_its_password() {
    let mut world = World::unmigrated();
    world.set("database.url", &world.db.server.url_as("postgres:hunter2", "absent"));
    let output = world.run(&["render"]);
    output.exits(1).says("absent");
    assert_lacks(&output.stderr, "hunter2");
}

/// Renders 2,000 newcomers, where `trouble` is evaluated at the 1,500th row.
fn assert_publishes_nothing(trouble: &str, settings: &[(&str, &str)]) -> String {
    let world = World::published(&["acme"]);
    let tip = world.remote.tip();
    let query = format!(
        "select 't' || n as tenant, n / 500 as cluster, n % 500 / 10 as batch,
                case when n = 1500 then ({trouble})::text end as note
         from generate_series(1, 2000) n"
    );
    world.db.add_tenant("globex");

    let render = world.fleetrender(&["render"]).set("source.query", query);
    let output = render.set_all(settings).run();

    output.exits(1);
    assert_eq!(world.remote.tip(), tip);
    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.attempts), ("pending", 1));
    slot.last_error.unwrap()
}

#[test]
fn a_query_that_fails_half_way_publishes_nothing() {
    assert_contains(&assert_publishes_nothing("1 / (n - 1500)", &[]), "division by zero");
}

#[test]
fn a_query_that_is_cut_off_half_way_publishes_nothing() {
    assert_publishes_nothing("pg_terminate_backend(pg_backend_pid())", &[]);
}

#[test]
fn a_query_that_never_ends_publishes_nothing() {
    assert_publishes_nothing("pg_sleep(600)", &[("database.timeout", "3s")]);
}

#[test]
fn a_query_that_does_not_compile_fails_with_postgress_words() {
    assert_contains(&assert_publishes_nothing("no_such_column", &[]), "no_such_column");
}

#[test]
fn a_query_cannot_write() {
    let error = assert_publishes_nothing("select 1 from groudon.tenants limit 1 for update", &[]);
    assert_contains(&error, "read-only");
}
