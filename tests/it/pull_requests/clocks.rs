//! Nothing is spent and no clock starts until the base has the change.

use super::hosts::{Method, Pull, State};
use super::{Fleet, on_hosts};
use crate::support::eventually_eq;

pub const ROLLOUT: [(&str, &str); 4] = [
    ("rollout.keys", "version"),
    ("rollout.threshold", "1"),
    ("rollout.waves", "1, 100%"),
    ("rollout.soak", "2s"),
];

/// Waits until the request has been open for this long.
#[track_caller]
pub fn let_it_age(fleet: &Fleet, pull: &Pull, interval: &str) {
    let is_old = format!(
        "select clock_timestamp() - opened_at > '{interval}' from fleetrender.pull_requests where number = {}",
        pull.number
    );
    eventually_eq("whether the request is old", || fleet.db.value(&is_old), "t");
}

on_hosts!(a_grace_starts_at_the_merge, quick: [gitlab], slow: []);
fn a_grace_starts_at_the_merge(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("removal.grace", "1h")]);
    fleet.db.sql("delete from accounts where id = 'dune'");
    let pull = fleet.wait_for_request(&[]);
    fleet.wait_for_a_look(&pull);
    assert_eq!(fleet.db.count("fleetrender.leaving where until is not null"), 0);

    let approved_at = fleet.now();
    fleet.see_through(&pull);
    assert_eq!(fleet.remote.tenant("dune").entry["state"], "leaving");
    let in_full = format!("fleetrender.leaving where until >= timestamptz '{approved_at}' + '1h'");
    eventually_eq("the graces that run in full", || fleet.db.count(&in_full), 1);
}

on_hosts!(the_end_of_a_grace_is_a_request_of_its_own, quick: [], slow: [gitlab]);
fn the_end_of_a_grace_is_a_request_of_its_own(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("removal.grace", "1s")]);
    fleet.db.sql("delete from accounts where id = 'dune'");
    let stop = fleet.wait_for_request(&[("dune", 1)]);
    let_it_age(&fleet, &stop, "2s");
    assert_eq!(fleet.host.pull(stop.number).head, stop.head);
    fleet.see_through(&stop);

    fleet.see_through(&fleet.wait_for_request(&[("dune", 0)]));
    fleet.wait_until_settled();
}

on_hosts!(the_guards_window_starts_at_the_merge, quick: [], slow: [gitlab]);
fn the_guards_window_starts_at_the_merge(fleet: Fleet) {
    let settings = [("guard.max_changes", "1"), ("guard.window", "5s")];
    let _daemon = fleet.daemon_with(&settings);
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    let_it_age(&fleet, &pull, "5s");
    fleet.see_through(&pull);

    fleet.update("bolt", "version = 2");
    fleet.wait_for_holds(&["bolt changes"]);
}

on_hosts!(a_request_that_is_not_merged_spends_nothing, quick: [], slow: [gitlab]);
fn a_request_that_is_not_merged_spends_nothing(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("guard.max_changes", "1")]);
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.close(&pull);
    fleet.wait_for_holds(&["acme declined"]);

    fleet.update("bolt", "version = 2");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 1), ("bolt", 2)]));
}

on_hosts!(a_request_cannot_grow_past_the_guards_budget, quick: [], slow: [gitlab]);
fn a_request_cannot_grow_past_the_guards_budget(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("guard.max_changes", "2")]);
    fleet.update("acme bolt", "version = 2");
    let full = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);
    fleet.update("cara", "version = 2");
    eventually_eq("the status of cara", || fleet.delivery("cara"), "scheduled");
    fleet.see_through(&full);
    assert_eq!(fleet.version("cara"), 1);
    fleet.wait_for_holds(&["cara changes"]);
}

on_hosts!(an_approved_hold_stays_approved_through_the_review, quick: [gitlab], slow: []);
fn an_approved_hold_stays_approved_through_the_review(fleet: Fleet) {
    let settings = [("guard.max_changes", "1")];
    let daemon = fleet.daemon_with(&settings);
    fleet.update("acme bolt", "version = 2");
    fleet.wait_for_holds(&["acme changes", "bolt changes"]);
    assert_eq!(fleet.states(), []);
    fleet.run(&["approve", "--yes", "--reason", "Planned"]).success();
    fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);

    // Both make the daemon plan the request's changes again.
    daemon.stop().success();
    fleet.db.sql("insert into accounts (id) values ('echo')");
    let _daemon = fleet.daemon_with(&settings);
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2), ("bolt", 2), ("echo", 1)]));
    fleet.wait_until_settled();
    assert_eq!(
        fleet.changes("acme", "approved_by is not null, reason"),
        [["t", "Planned"]]
    );
}

on_hosts!(a_waves_soak_starts_at_the_merge, quick: [], slow: [gitlab]);
fn a_waves_soak_starts_at_the_merge(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&ROLLOUT);
    let upgraded = |revision: &str| fleet.versions_at(revision).values().filter(|it| **it == 2).count();
    fleet.update("acme bolt cara dune", "version = 2");
    let first = fleet.wait_for_request(&[]);
    let_it_age(&fleet, &first, "3s");
    assert_eq!(upgraded(&fleet.host.pull(first.number).head), 1);

    let approved_at = fleet.now();
    fleet.see_through(&first);
    let second = fleet.wait_for_request_after(first.number, &[]);
    assert_eq!(upgraded("main"), 1);
    assert_eq!(upgraded(&second.head), 4);
    let after_the_soak = format!("fleetrender.pull_requests where opened_at >= timestamptz '{approved_at}' + '2s'");
    assert_eq!(fleet.db.count(&after_the_soak), 1);

    fleet.see_through(&second);
    fleet.run(&["rollout", "wait", "--timeout=60s"]).success();
    assert_eq!(fleet.db.count("fleetrender.changes where rollout = 1"), 4);
}

on_hosts!(declining_a_wave_halts_its_rollout, quick: [], slow: [gitlab]);
fn declining_a_wave_halts_its_rollout(mut fleet: Fleet) {
    fleet.set("pull_requests.merge", "never");
    let _daemon = fleet.daemon_with(&ROLLOUT);
    fleet.update("acme bolt cara dune", "version = 2");
    let wave = fleet.wait_for_request(&[]);
    fleet.host.close(&wave);
    fleet.wait_for_end(&wave, "declined");
    let status = || fleet.db.column("select status from fleetrender.rollouts");
    eventually_eq("the rollout", status, ["halted"]);
    fleet.db.sql("select fleetrender.request()");
    fleet.wait_until_idle();
    fleet.wait_for_holds(&[]);
    assert_eq!(fleet.states(), [State::Closed]);

    fleet.run(&["rollout", "resume"]).success();
    let again = fleet.wait_for_request_after(wave.number, &[]);
    fleet.host.approve(&again);
    fleet.host.merge(&again, Method::Squash, None);
    assert_eq!(fleet.versions_at("main").values().filter(|it| **it == 2).count(), 1);
}

on_hosts!(a_paused_daemon_merges_nothing, quick: [], slow: [gitlab]);
fn a_paused_daemon_merges_nothing(fleet: Fleet) {
    fleet.update("acme", "version = 2");
    fleet.render();
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.run(&["pause"]).success();
    fleet.host.approve(&pull);
    for _ in 0..3 {
        let _ = fleet.run(&["render"]);
    }
    assert_eq!(fleet.version("acme"), 1);

    fleet.run(&["resume"]).success();
    let _daemon = fleet.daemon();
    fleet.wait_for_end(&pull, "merged");
}
