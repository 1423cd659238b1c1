//! Writers notify only a daemon that is asleep, and every change is still noticed with no poll.

use super::{NO_TIMERS, sign_up, watched, watched_on};
use crate::support::{GitShim, Postgres, World, eventually_eq, start_pooler};

fn wait_until_asleep(world: &World, is_asleep: bool) {
    let lock = "pg_locks where locktype = 'advisory' and mode = 'ExclusiveLock'
                and database = (select oid from pg_database where datname = current_database())";
    eventually_eq("the daemon's lock", || world.db.count(lock) == 1, is_asleep);
}

/// Whether a sign-up sends a notification.
fn notifies(world: &World, slug: &str) -> bool {
    let output = world.db.psql(&format!("listen fleetrender; {}", sign_up(slug)));
    output.success().stdout.contains("notification")
}

#[test]
fn only_a_daemon_that_is_asleep_is_notified() {
    let world = watched();
    assert!(!notifies(&world, "unserved"));

    let shim = GitShim::default();
    let daemon = world.fleetrender(&["run"]).set_all(NO_TIMERS).shim(&shim).daemon();
    daemon.wait_for_passes(&[], 1);
    wait_until_asleep(&world, true);
    let push = shim.before("push");
    assert!(notifies(&world, "waking"));

    push.wait_until_reached();
    wait_until_asleep(&world, false);
    assert!(!notifies(&world, "meanwhile"));
    push.open();
    world.remote.wait_for_tenants(&["meanwhile", "unserved", "waking"]);
}

#[test]
fn no_notify_leaves_writers_silent_beside_a_daemon_too() {
    let world = watched();
    let _daemon = world.daemon_with(&[("render.poll_interval", "200ms")]);
    wait_until_asleep(&world, true);
    world.run(&["migrate", "--no-notify"]).success();
    assert!(!notifies(&world, "acme"));
    world.remote.wait_for_tenant("acme");
}

#[test]
fn silent_writers_that_commit_late_or_beside_a_long_transaction_are_noticed() {
    let world = watched();
    let mut long = world.db.session();
    let mut late = world.db.session();
    long.sql(&format!("begin; {}", sign_up("long")));
    late.sql(&format!("begin; {}", sign_up("late")));
    let _daemon = world.daemon_with(NO_TIMERS);

    world.db.sql(&sign_up("beside"));
    world.remote.wait_for_tenants(&["beside"]);
    world.wait_until_idle();
    late.sql("commit");
    world.remote.wait_for_tenants(&["beside", "late"]);
    world.wait_until_idle();
    long.sql("commit");
    world.remote.wait_for_tenants(&["beside", "late", "long"]);
    wait_until_asleep(&world, true);
}

#[test]
fn a_long_transaction_that_will_notify_silences_nobody() {
    let world = watched();
    let _daemon = world.daemon_with(NO_TIMERS);
    wait_until_asleep(&world, true);
    let mut long = world.db.session();
    long.sql(&format!("begin; {}", sign_up("long")));

    world.db.sql(&sign_up("beside"));
    world.remote.wait_for_tenants(&["beside"]);
    long.sql("commit");
    world.remote.wait_for_tenants(&["beside", "long"]);
}

#[test]
fn two_phase_commit_works_and_is_noticed_even_if_it_is_allowed_later() {
    let world = watched_on(&Postgres::start_with(""));
    world.db.server.configure("max_prepared_transactions = 2");
    world.db.server.restart();
    let _daemon = world.daemon_with(NO_TIMERS);

    for slug in ["acme", "bolt"] {
        world.wait_until_idle();
        world.db.sql(&format!(
            "begin; {}; select fleetrender.request();
             update fleetrender.queue set status = 'pending' where slot = 'helm_render'; prepare transaction 'it'",
            sign_up(slug)
        ));
        world.db.sql("commit prepared 'it'");
        world.remote.wait_for_tenant(slug);
    }
}

#[test]
fn behind_a_pooler_changes_are_noticed_and_no_lock_is_left_in_its_sessions() {
    let mut world = watched();
    let Some(_pooler) = start_pooler(&mut world) else {
        return;
    };
    let daemon = world.daemon_with(NO_TIMERS);
    daemon.wait_for_log("notifications do not arrive");

    for slug in ["acme", "bolt"] {
        assert!(!notifies(&world, slug));
        world.remote.wait_for_tenant(slug);
        world.wait_until_idle();
    }
}

#[test]
fn the_daemons_looks_take_no_predicate_lock_where_serializable_is_the_default() {
    let world = watched_on(&Postgres::start_with("default_transaction_isolation = serializable"));
    let mut open = world.db.session();
    open.sql(&format!("begin; {}", sign_up("open")));
    let _daemon = world.daemon_with(NO_TIMERS);

    world.db.sql(&sign_up("acme"));
    world.remote.wait_for_tenant("acme");

    assert_eq!(
        world
            .db
            .count("pg_locks where mode = 'SIReadLock' and relation = 'fleetrender.requests'::regclass"),
        0
    );
}
