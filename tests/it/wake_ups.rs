//! What starts a pass, and that no write falls between two passes.

use crate::support::{Database, GitShim, World, eventually_eq};

const NO_NOTIFY: (&str, &str) = ("database.listen", "false");
const NO_POLL: (&str, &str) = ("render.poll_interval", "1h");
const NEVER_STALE: (&str, &str) = ("render.stale_after", "1h");

fn reason_of_last_push(world: &World) -> String {
    world.wait_until_idle();
    world.db.value(
        "select reason from fleetrender.renders where outcome = 'pushed'
         order by started_at desc limit 1",
    )
}

#[test]
fn the_daemon_makes_a_pass_at_start() {
    let world = World::migrated();
    world.db.add_tenant("acme");

    let _daemon = world.daemon_with(&[NO_NOTIFY, NO_POLL, NEVER_STALE]);

    assert_eq!(world.remote.tenant_ids(), ["acme"]);
    assert_eq!(reason_of_last_push(&world), "start");
    assert!(world.db.slot().worker.is_some(), "it holds the lease");
}

#[test]
fn notify_alone_is_enough() {
    let world = World::migrated();
    let _daemon = world.daemon_with(&[NO_POLL, NEVER_STALE]);
    for id in ["acme", "globex"] {
        world.db.add_tenant(id);
        world.remote.wait_for_tenant(id);
    }
    assert_eq!(reason_of_last_push(&world), "notify");
}

#[test]
fn the_poll_alone_is_enough() {
    let world = World::migrated();
    let _daemon = world.daemon_with(&[NO_NOTIFY, ("render.poll_interval", "100ms"), NEVER_STALE]);

    world.db.add_tenant("acme");

    world.remote.wait_for_tenant("acme");
    assert_eq!(reason_of_last_push(&world), "poll");
}

#[test]
fn the_staleness_timer_alone_finds_a_change_that_no_trigger_saw() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon_with(&[NO_NOTIFY, NO_POLL, ("render.stale_after", "500ms")]);

    let stop = "update groudon.honcho_instances set status = 'stopped'";
    world.db.sql_unannounced("groudon.honcho_instances", stop);

    daemon.wait_for_passes(&[("reason", "stale"), ("outcome", "pushed")], 1);
    assert_eq!(world.remote.tenant("acme").entry["state"], "stopped");
    daemon.wait_for_metric("fleetrender_unannounced_changes_total", &[], 1.0);
}

#[test]
fn polls_that_find_nothing_make_no_pass() {
    let world = World::published(&["acme"]);
    let shim = GitShim::default();
    let run = world.fleetrender(&["run"]).shim(&shim);
    let daemon = run.set_all(&[NO_NOTIFY, ("render.poll_interval", "50ms")]).daemon();
    daemon.wait_for_passes(&[], 1);

    let polls = shim.calls("ls-remote").len();
    eventually_eq("five more polls", || shim.calls("ls-remote").len() > polls + 5, true);

    assert_eq!(daemon.passes(&[]), 1);
}

#[test]
fn a_tip_that_the_daemon_did_not_leave_starts_a_pass() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon_with(&[("render.poll_interval", "100ms"), NEVER_STALE]);

    world.remote.push_files(&[("README.md", "Ours")]);

    daemon.wait_for_passes(&[("reason", "tip"), ("outcome", "unchanged")], 1);
}

#[test]
fn a_transaction_that_starts_early_and_commits_late_is_not_lost() {
    let world = World::published(&["acme"]);
    let shim = GitShim::default();
    let daemon = world
        .fleetrender(&["run"])
        .shim(&shim)
        .set_all(&[NO_POLL, NEVER_STALE])
        .daemon();
    daemon.wait_for_passes(&[], 1);
    let mut slow = world.db.session();
    slow.sql("begin");
    slow.sql(&Database::tenant_sql("early", 0, 0));

    // Its requests have the lower ids, and appear between the snapshot and the acknowledgement.
    let push = shim.before("push");
    world.db.add_tenant("later");
    push.wait_until_reached();
    slow.sql("commit");
    push.open();

    world.wait_until_idle();
    assert_eq!(world.remote.tenant_ids(), ["acme", "early", "later"]);
}

#[test]
fn a_write_during_a_pass_stays_pending_after_it() {
    let world = World::published(&["acme"]);
    let shim = GitShim::default();
    let push = shim.before("push");
    world.db.update_instance("acme", r#"overrides = '{"n": 1}'"#);
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();

    push.wait_until_reached();
    world.db.update_instance("acme", r#"overrides = '{"n": 2}'"#);
    push.open();

    render.wait().success();
    assert_eq!(world.remote.tenant("acme").entry["n"], 1);
    assert_eq!(world.db.slot().waiting, 1);
}

#[test]
fn a_thousand_writes_during_a_pass_make_one_more_commit() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let shim = GitShim::default();
    let push = shim.before("push");
    let _daemon = world
        .fleetrender(&["run"])
        .shim(&shim)
        .set_all(&[NO_POLL, NEVER_STALE])
        .daemon();

    push.wait_until_reached();
    write_a_thousand_times(&world);
    push.open();

    world.wait_until_idle();
    assert_eq!(world.remote.tenant("acme").entry["database"]["port"], 1000);
    assert_eq!(world.remote.commits().len(), 2);
}

#[test]
fn a_burst_of_a_thousand_writes_makes_few_commits() {
    let world = World::published(&["acme"]);
    let _daemon = world.daemon_with(&[NO_POLL, NEVER_STALE]);

    write_a_thousand_times(&world);

    world.wait_until_idle();
    assert_eq!(world.remote.tenant("acme").entry["database"]["port"], 1000);
    let commits = world.remote.commits().len();
    assert!(commits <= 100, "{commits} commits");
}

/// Each in a transaction of its own.
fn write_a_thousand_times(world: &World) {
    world.db.sql(
        "do $$ begin
             for n in 1..1000 loop update groudon.tenant_databases set port = n; commit; end loop;
         end $$",
    );
}

#[test]
fn one_transaction_never_spans_two_commits() {
    let world = World::published(&["acme"]);
    let _daemon = world.daemon();
    let mut writer = world.db.session();
    writer.sql("begin");
    writer.sql(&Database::tenant_sql("first-half", 0, 0));
    world.db.add_tenant("bystander");
    world.remote.wait_for_tenants(&["acme", "bystander"]);

    writer.sql(&Database::tenant_sql("second-half", 5, 0));
    writer.sql("commit");

    world.wait_until_idle();
    assert_eq!(world.remote.tenants().len(), 4);
    assert_eq!(world.remote.commits().len(), 3);
}
