//! The queue view, as an operator reads and updates it in psql.

use crate::support::World;

fn set_status(status: &str) -> String {
    format!("update fleetrender.queue set status = '{status}' where slot = 'helm_render'")
}

#[test]
fn the_queue_has_one_row_a_slot_under_both_names() {
    let world = World::migrated();
    for view in ["fleetrender.queue", "groudon.argo_webhook_queue"] {
        let slots = world.db.column(&format!("select slot from {view} order by slot"));
        assert_eq!(slots, ["cluster_manager", "helm_render"]);
    }
}

#[test]
fn the_slot_is_pending_until_a_pass_and_then_names_the_commit() {
    let world = World::published(&["acme"]);
    world.db.update_instance("acme", "status = 'stopped'");
    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.waiting), ("pending", 1));
    assert!(slot.pending_since.is_some());

    world.render();

    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.waiting), ("idle", 0));
    assert_eq!(slot.pending_since, None);
    assert_eq!(slot.last_commit, world.remote.tip());
    assert!(slot.last_success_at.is_some());
    assert_eq!(slot.worker, None, "render gives up the lease");
}

#[test]
fn each_pass_is_listed_with_its_outcome_and_counts() {
    let world = World::published(&["acme", "globex", "hooli", "initech", "umbrella", "wonka"]);
    world.db.add_tenant("soylent");
    world.db.update_instance("acme", "status = 'stopped'");
    world.db.update_instance("globex", r#"overrides = '{"a": 1}'"#);
    world.db.update_instance("hooli", r#"overrides = '{"a": 2}'"#);
    world.db.delete_tenant("initech");
    world.render();
    world.render();

    let passes = world.db.column(
        "select concat_ws(' ', reason, outcome, added, changed, stopped, moved, removed)
         from fleetrender.renders order by started_at",
    );
    assert_eq!(
        passes,
        [
            "manual pushed 6 0 0 0 0",
            "manual pushed 1 2 1 0 1",
            "manual unchanged 0 0 0 0 0"
        ]
    );
    let commits = "select commit from fleetrender.renders where outcome = 'pushed' order by started_at";
    let on_remote: Vec<_> = world.remote.commits().into_iter().map(|commit| commit.id).collect();
    assert_eq!(world.db.column(commits), on_remote);
}

#[test]
fn setting_pending_asks_for_a_full_pass_through_either_view() {
    let world = World::published(&["acme"]);
    let _daemon = world.daemon_with(&[("render.poll_interval", "1h")]);
    for (view, port) in [("fleetrender.queue", 1), ("groudon.argo_webhook_queue", 2)] {
        let change = format!("update groudon.tenant_databases set port = {port}");
        world.db.sql_unannounced("groudon.tenant_databases", &change);

        world.db.sql(&format!(
            "update {view} set status = 'pending' where slot = 'helm_render'"
        ));

        world.wait_until_idle();
        assert_eq!(world.remote.tenant("acme").entry["database"]["port"], port);
    }
}

#[test]
fn pending_on_a_disabled_slot_keeps_the_request_and_says_so() {
    let world = World::published(&["acme"]);
    world.db.sql(&set_status("disabled"));

    world
        .db
        .psql(&set_status("pending"))
        .success()
        .says("NOTICE")
        .says("disabled");
    let slot = world.db.slot();
    assert_eq!((slot.status.as_str(), slot.waiting), ("disabled", 1));

    world.db.sql(&set_status("idle"));
    assert_eq!(world.db.slot().status, "pending");
}

#[test]
fn setting_idle_never_drops_a_request() {
    let world = World::published(&["acme"]);
    world.db.update_instance("acme", "status = 'stopped'");
    world.db.sql(&set_status("idle"));
    assert_eq!(world.db.slot().status, "pending");
}

#[test]
fn disabling_one_slot_leaves_the_other() {
    let world = World::published(&["acme"]);
    world
        .db
        .sql("update fleetrender.queue set status = 'disabled' where slot = 'cluster_manager'");
    world.db.add_tenant("globex");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme", "globex"]);
}

#[test]
fn an_unknown_status_is_refused_with_the_known_ones() {
    let world = World::migrated();
    let refusal = world.db.psql(&set_status("paused"));
    refusal.exits(1).says("idle").says("pending").says("disabled");
}

#[test]
fn a_disabled_slot_publishes_nothing_until_it_is_resumed() {
    let world = World::published(&["acme"]);
    let eager = [("render.poll_interval", "50ms"), ("render.stale_after", "50ms")];
    world.db.sql(&set_status("disabled"));
    world.db.add_tenant("globex");
    let start_paused = || {
        let daemon = world.fleetrender(&["run"]).set_all(&eager).daemon();
        daemon.wait_for_metric("fleetrender_paused", &[], 1.0);
        daemon
    };

    world.run(&["render"]).exits(1).says("paused");
    start_paused().stop().success();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
    assert_eq!(world.db.count("fleetrender.renders"), 1);

    let _daemon = start_paused();
    world.db.sql(&set_status("idle"));
    world.remote.wait_for_tenant("globex");
}
