//! Daemons that share the lease, and `render` beside them.

use crate::support::{Daemon, GitShim, Process, Remote, Signal, World, assert_contains, eventually_eq};

/// With a lease that never runs out and no poll, unless a test asks for them.
fn world() -> World {
    let mut world = World::published(&["acme"]);
    world.set("lease.duration", "1h");
    world.set("render.poll_interval", "1h");
    world
}

fn short_lease_world() -> World {
    let mut world = world();
    world.set("lease.duration", "3s");
    world
}

fn standby(world: &World) -> Daemon {
    let standby = world.replica("standby").daemon();
    standby.wait_for_log("standing by");
    standby
}

fn shimmed_leader(world: &World, shim: &GitShim) -> Daemon {
    let leader = world.replica("leader").shim(shim).daemon();
    leader.wait_for_passes(&[], 1);
    leader
}

fn is_named(process: &Process, worker: &str) -> bool {
    worker.ends_with(&format!("/{}", process.pid()))
}

#[track_caller]
fn assert_pushed_the_tip(world: &World, process: &Process) {
    let tip = world.remote.tip().unwrap();
    let worker = world.db.value(&format!(
        "select worker from fleetrender.renders where commit = '{tip}'"
    ));
    assert!(
        is_named(process, &worker),
        "{worker} pushed the tip, and not process {}",
        process.pid()
    );
}

#[track_caller]
fn assert_publishes(world: &World, daemon: &Daemon, tenant: &str) {
    world.db.add_tenant(tenant);
    world.wait_until_idle();
    assert_eq!(world.remote.tenant(tenant).entry["state"], "live");
    assert_pushed_the_tip(world, daemon);
}

fn lease_end(world: &World) -> String {
    world
        .db
        .value("select lease_expires_at from fleetrender.slots where slot = 'helm_render'")
}

/// Only a full pass finds this, and nothing asks for one.
fn change_unannounced(world: &World) {
    let table = "groudon.tenant_databases";
    world
        .db
        .sql_unannounced(table, &format!("update {table} set port = 6432"));
}

fn published_port(world: &World) -> Option<u64> {
    world.remote.tenant("acme").entry["database"]["port"].as_u64()
}

fn wait_for_render_to_ask(world: &World) {
    eventually_eq(
        "requests of render",
        || world.db.count("fleetrender.requests where operation = 'RENDER'"),
        1,
    );
}

#[test]
fn of_replicas_that_start_together_one_leads_and_a_change_is_one_commit() {
    let world = world();
    let replicas = ["a", "b", "c"].map(|name| world.replica(name).daemon());
    let worker = world
        .wait_for_slot("a leader", |slot| slot.worker.is_some())
        .worker
        .unwrap();
    let (leaders, standbys): (Vec<_>, Vec<_>) = replicas.iter().partition(|replica| is_named(replica, &worker));
    for standby in &standbys {
        standby.wait_for_log("standing by");
    }

    assert_publishes(&world, leaders[0], "globex");

    assert_eq!(world.remote.commits().len(), 2);
    assert_eq!(leaders[0].metric("fleetrender_leader", &[]), Some(1.0));
    for standby in standbys {
        assert_eq!(standby.metric("fleetrender_leader", &[]), Some(0.0));
        assert_eq!(standby.passes(&[]), 0);
    }
}

#[test]
fn a_standby_takes_over_from_a_killed_leader_when_its_lease_ends() {
    let world = short_lease_world();
    let leader = world.daemon();
    let standby = standby(&world);

    leader.kill();
    let end = lease_end(&world);
    assert_eq!(
        world
            .db
            .value(&format!("select '{end}' <= clock_timestamp() + interval '3s'")),
        "t"
    );

    assert_publishes(&world, &standby, "globex");
    let early = format!(
        "fleetrender.renders where worker like '%/{}' and started_at < '{end}'",
        standby.pid()
    );
    assert_eq!(world.db.count(&early), 0);
}

#[test]
fn a_standby_does_not_wait_out_the_lease_after_a_clean_stop() {
    let world = world();
    let leader = world.daemon();
    let standby = standby(&world);

    leader.stop().success();

    assert_publishes(&world, &standby, "globex");
}

/// Its cache is empty, so it fetches only the end of the history to find the last pass.
#[test]
fn a_standby_takes_over_a_long_history_that_ends_in_a_persons_commit() {
    let world = world();
    let leader = world.daemon();
    let standby = standby(&world);
    for port in 1..=20 {
        world
            .db
            .sql(&format!("update groudon.tenant_databases set port = {port}"));
        world.wait_until_idle();
    }
    world.remote.push_files(&[("README.md", "By hand")]);

    leader.stop().success();

    standby.wait_for_passes(&[], 1);
    assert_eq!(world.db.slot().last_error, None);
    assert_publishes(&world, &standby, "globex");
}

#[test]
fn a_standby_that_does_not_listen_also_notices_a_clean_stop() {
    let mut world = world();
    world.set("database.listen", "false");
    let leader = world.daemon();
    let standby = standby(&world);
    world.db.add_tenant("globex");

    leader.stop().success();

    world.wait_until_idle();
    assert_eq!(world.remote.tenant_ids(), ["acme", "globex"]);
    assert_pushed_the_tip(&world, &standby);
}

#[test]
fn a_standby_that_stops_leaves_the_lease_alone() {
    let world = world();
    let leader = world.daemon();
    let end = lease_end(&world);

    standby(&world).stop().success();

    assert_eq!(lease_end(&world), end);
    assert_publishes(&world, &leader, "globex");
}

#[test]
fn a_leader_keeps_the_lease_through_a_pass_that_outlasts_it() {
    let (world, shim) = (short_lease_world(), GitShim::default());
    let leader = shimmed_leader(&world, &shim);
    let standby = standby(&world);
    let push = shim.before("push");
    world.db.add_tenant("globex");
    push.wait_until_reached();

    let has_passed = format!("select clock_timestamp() > '{}'", lease_end(&world));
    eventually_eq(
        "the end of the lease as the pass had it",
        || world.db.value(&has_passed),
        "t",
    );
    push.open();

    world.wait_until_idle();
    assert_pushed_the_tip(&world, &leader);
    assert_eq!(shim.calls("push").len(), 1);
    assert_eq!(standby.passes(&[]), 0);
}

#[test]
fn a_frozen_leader_wakes_as_a_standby_and_can_lead_again() {
    let world = short_lease_world();
    let first = world.daemon();
    let second = standby(&world);

    first.signal(Signal::STOP);
    assert_publishes(&world, &second, "globex");
    first.signal(Signal::CONT);
    first.wait_for_log("standing by");
    assert_eq!(first.metric("fleetrender_leader", &[]), Some(0.0));
    assert_publishes(&world, &second, "hooli");

    second.stop().success();
    assert_publishes(&world, &first, "initech");
    assert_eq!(world.remote.tenant_ids(), ["acme", "globex", "hooli", "initech"]);
}

#[test]
fn render_beside_a_daemon_asks_it_for_a_full_pass_and_reports_the_outcome() {
    let (world, shim) = (world(), GitShim::default());
    let daemon = world.daemon();
    change_unannounced(&world);

    let render = world.fleetrender(&["render"]).shim(&shim).run();

    assert_contains(&render.success().stdout, &world.remote.tip().unwrap());
    assert_eq!(published_port(&world), Some(6432));
    assert_pushed_the_tip(&world, &daemon);
    assert_eq!(shim.calls("push"), [""; 0]);
    assert_contains(&world.run(&["render"]).success().stdout, "Nothing to commit");
}

#[test]
fn render_is_not_answered_by_a_pass_that_began_before_it_asked() {
    let (world, shim) = (world(), GitShim::default());
    let _daemon = shimmed_leader(&world, &shim);
    let earlier = shim.before("push");
    world.db.add_tenant("globex");
    earlier.wait_until_reached();
    change_unannounced(&world);

    let render = world.fleetrender(&["render"]).spawn();
    wait_for_render_to_ask(&world);
    earlier.open();

    assert_contains(&render.wait().success().stdout, &world.remote.tip().unwrap());
    assert_eq!(published_port(&world), Some(6432));
}

#[test]
fn render_reports_the_daemons_failure_and_later_skips_its_back_off() {
    let world = world();
    let daemon = world.daemon();
    change_unannounced(&world);
    world.remote.refuse_pushes("closed for the weekend");

    world.run(&["render"]).exits(1).says("closed for the weekend");

    // Tried until it falls between two passes, since a failing one would write its own time.
    let postpone = "update fleetrender.slots set next_attempt_at = now() + interval '1h'
                    where slot = 'helm_render' and next_attempt_at > clock_timestamp() returning 1";
    eventually_eq("postponed retries", || world.db.sql(postpone).len(), 1);
    world.remote.accept_pushes();
    world.render();
    assert_eq!(published_port(&world), Some(6432));
    assert_pushed_the_tip(&world, &daemon);
}

#[test]
fn render_beside_a_daemon_names_what_is_held() {
    let world = world();
    let _daemon = world.daemon();
    world.db.sql("delete from groudon.tenant_databases");

    world
        .run(&["render"])
        .exits(3)
        .says("acme")
        .says("no row in groudon.tenant_databases");
}

#[test]
fn render_takes_over_if_the_daemon_dies_in_the_pass_that_it_asked_for() {
    let (world, shim) = (short_lease_world(), GitShim::default());
    let daemon = shimmed_leader(&world, &shim);
    change_unannounced(&world);
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).spawn();
    push.wait_until_reached();

    daemon.kill();

    assert_contains(&render.wait().success().stdout, &world.remote.tip().unwrap());
    assert_eq!(published_port(&world), Some(6432));
    assert_pushed_the_tip(&world, &render);
    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.worker), ("idle", None));
}

#[test]
fn a_daemon_that_starts_beside_render_leads_once_render_is_done() {
    let (world, shim) = (world(), GitShim::default());
    change_unannounced(&world);
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    push.wait_until_reached();
    let daemon = standby(&world);

    push.open();

    render.wait().success();
    assert_pushed_the_tip(&world, &render);
    assert_publishes(&world, &daemon, "globex");
}

#[test]
fn render_beside_a_daemon_refuses_while_paused() {
    let world = world();
    let _daemon = world.daemon();
    world.run(&["pause"]).success();
    change_unannounced(&world);

    world
        .run(&["render"])
        .exits(1)
        .says("paused")
        .says("fleetrender resume");

    assert_eq!(published_port(&world), Some(5432));
    assert_eq!(world.db.slot().waiting, 0);
}

#[test]
fn render_stops_waiting_for_the_daemon_when_the_slot_is_paused() {
    let world = world();
    let daemon = world.daemon();
    daemon.signal(Signal::STOP);
    let render = world.fleetrender(&["render"]).spawn();
    wait_for_render_to_ask(&world);

    world.run(&["pause"]).success();

    render.wait().exits(1).says("paused");
}

#[test]
fn render_refuses_a_daemon_with_another_source_or_git_target() {
    let (world, elsewhere) = (world(), Remote::default());
    let daemon = world.daemon();
    change_unannounced(&world);

    for (key, value) in [
        ("source.query", "select * from groudon.fleet where cluster = 0"),
        ("git.url", &elsewhere.url()),
        ("git.branch", "staging"),
        ("git.path", "staging"),
    ] {
        let render = world.fleetrender(&["render"]).set(key, value).run();
        render
            .exits(1)
            .says("another source or git target")
            .says(&format!("/{}", daemon.pid()));
    }

    assert_eq!(world.db.slot().waiting, 0);
    assert_eq!(world.remote.commits().len(), 1);
    assert_eq!(world.remote.git(&["branch", "--format=%(refname)"]), "refs/heads/main");
    assert_eq!(elsewhere.tip(), None);
}

#[test]
fn a_standby_warns_if_the_leader_publishes_elsewhere() {
    let world = World::published(&["acme"]);
    let _leader = world.daemon();
    let (twin, stranger) = (
        world.replica("twin").daemon(),
        world.replica("stranger").set("git.path", "other").daemon(),
    );
    stranger.wait_for_log("the leader has another source or target");
    twin.wait_for_log("standing by");
    assert!(!twin.stop().success().stderr.contains("another source"));
}
