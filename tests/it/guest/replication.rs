//! Logical replication, between two real servers.

use super::{NO_TIMERS, QUERY, copy_schema, sign_up, watched_on};
use crate::support::{Postgres, World, eventually_eq};

fn subscribe(subscriber: &World, publisher: &World, tables: &str) {
    publisher.db.sql(&format!("create publication everything for {tables}"));
    subscriber.db.sql(&format!(
        "create subscription everything connection '{}' publication everything",
        publisher.db.url()
    ));
    let copying = "pg_subscription_rel where srsubstate not in ('r', 's')";
    eventually_eq("the first copy", || subscriber.db.count(copying), 0);
}

fn publisher() -> World {
    watched_on(&Postgres::start_with("wal_level = logical"))
}

/// It starts a worker for each table, and by default only every five seconds.
fn subscribing_server() -> std::sync::Arc<Postgres> {
    Postgres::start_with("wal_retrieve_retry_interval = '50ms'")
}

#[test]
fn a_major_upgrade_of_all_tables_goes_through_and_the_daemon_works_after_it() {
    let mut old = publisher();
    old.db.sql(&sign_up("acme"));
    old.render();
    old.run(&["request"]).success();
    let mut new = World::unmigrated_on(&subscribing_server());
    new.set("source.query", QUERY);
    copy_schema(&old, &new, &[]);
    subscribe(&new, &old, "all tables");

    let daemon = old.daemon_with(NO_TIMERS);
    for slug in ["bolt", "core", "dune"] {
        old.db.sql(&sign_up(slug));
        old.remote.wait_for_tenant(slug);
    }
    old.wait_until_idle();
    old.run(&["pause"]).success();
    daemon.stop().success();
    let switched = "fleetrender.queue where status = 'disabled' and worker is null";
    eventually_eq("the subscriber to catch up", || new.db.count(switched), 1);
    new.db.sql("drop subscription everything");
    new.db.sql("select setval('accounts_id_seq', 100)");

    old.set("database.url", &new.db.url());
    old.run(&["resume"]).success();
    let _daemon = old.daemon_with(NO_TIMERS);
    new.db.sql(&sign_up("east"));
    old.remote.wait_for_tenants(&["acme", "bolt", "core", "dune", "east"]);
    new.wait_until_idle();
    assert_eq!(new.db.count("fleetrender.renders where outcome = 'failed'"), 0);
}

#[test]
fn a_subscriber_that_gets_only_the_users_tables_renders() {
    let publisher = publisher();
    publisher.db.sql(&sign_up("acme"));
    let subscriber = watched_on(&subscribing_server());
    let _daemon = subscriber.daemon_with(NO_TIMERS);

    subscribe(&subscriber, &publisher, "table accounts");
    subscriber.remote.wait_for_tenants(&["acme"]);
    subscriber.wait_until_idle();
    publisher.db.sql(&sign_up("bolt"));
    subscriber.remote.wait_for_tenants(&["acme", "bolt"]);
}
