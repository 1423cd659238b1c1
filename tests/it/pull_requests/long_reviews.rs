//! Rollouts, the guard and graces, while a commit waits long for its merge or never gets one.

use super::clocks::{ROLLOUT, let_it_age};
use super::fleet::BATCH_0;
use super::hosts::{Method, Pull, State};
use super::{Fleet, on_hosts};
use crate::support::{assert_contains, eventually, eventually_eq};

const EVERYONE: &str = "acme bolt cara dune";

/// With rollouts whose waves soak for longer than any test.
fn with_rollouts(fleet: &mut Fleet, waves: &str) {
    for (key, value) in ROLLOUT {
        fleet.set(key, value);
    }
    fleet.set("rollout.waves", waves);
    fleet.set("rollout.soak", "1h");
}

fn tenants_at(fleet: &Fleet, revision: &str, version: u64) -> Vec<String> {
    let mut versions = fleet.versions_at(revision);
    versions.retain(|_, it| *it == version);
    versions.into_keys().collect()
}

/// Starts a rollout to version 2, and has its first wave merged.
fn merge_first_wave(fleet: &Fleet) -> Pull {
    fleet.update(EVERYONE, "version = 2");
    let wave = fleet.wait_for_request(&[]);
    fleet.see_through(&wave);
    wave
}

fn make_a_full_pass(fleet: &Fleet) {
    fleet.db.sql("select fleetrender.request()");
    fleet.wait_until_idle();
}

/// With a message that has no trailer.
fn merge_by_hand(fleet: &Fleet, pull: &Pull) {
    fleet.host.approve(pull);
    fleet.host.merge(pull, Method::Squash, Some("Ship it"));
}

on_hosts!(a_halt_closes_the_request_of_the_next_wave, quick: [gitlab], slow: []);
fn a_halt_closes_the_request_of_the_next_wave(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "1, 100%");
    fleet.db.sql("create table sick (tenant text)");
    let _daemon = fleet.daemon_with(&[("rollout.soak", "0s"), ("rollout.gate", "select tenant from sick")]);
    let first = merge_first_wave(&fleet);
    let second = fleet.wait_for_request_after(first.number, &[]);
    fleet.wait_for_message(&second, "approval");
    fleet
        .db
        .sql("insert into sick select tenant from fleetrender.changes where rollout = 1");
    fleet.wait_for_end(&second, "closed");
}

on_hosts!(a_way_back_from_a_rollout_stays_whole_however_long_its_review, quick: [], slow: [gitlab]);
fn a_way_back_from_a_rollout_stays_whole_however_long_its_review(mut fleet: Fleet) {
    // Three of four get it. A new rollout would take only two of those back.
    with_rollouts(&mut fleet, "60%, 100%");
    let _daemon = fleet.daemon_with(&[("guard.window", "2s")]);
    let wave = merge_first_wave(&fleet);
    fleet.update(EVERYONE, "version = 1");
    let back = fleet.wait_for_request_after(wave.number, &[]);
    let_it_age(&fleet, &back, "3s");
    make_a_full_pass(&fleet);
    make_a_full_pass(&fleet);
    fleet.see_through(&back);
    assert_eq!(tenants_at(&fleet, "main", 1).len(), 4);
}

on_hosts!(a_way_back_costs_no_budget_however_long_its_review, quick: [], slow: [gitlab]);
fn a_way_back_costs_no_budget_however_long_its_review(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("guard.max_changes", "1"), ("guard.window", "8s")]);
    fleet.update("acme bolt", "version = 2");
    fleet.wait_for_holds(&["acme changes", "bolt changes"]);
    fleet.run(&["approve", "--yes"]).success();
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2)]));

    fleet.update("acme bolt", "version = 1");
    let back = fleet.wait_for_request(&[("acme", 1), ("bolt", 1)]);
    let_it_age(&fleet, &back, "8s");
    make_a_full_pass(&fleet);
    // It joins the request only if the way back is still free.
    fleet.update("cara", "version = 2");
    let whole = fleet.wait_for_request(&[("acme", 1), ("bolt", 1), ("cara", 2)]);
    assert_eq!(whole.number, back.number);
}

on_hosts!(a_promotion_lets_out_only_the_row_that_was_promoted, quick: [], slow: [gitlab]);
fn a_promotion_lets_out_only_the_row_that_was_promoted(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "1, 100%");
    let _daemon = fleet.daemon();
    let wave = merge_first_wave(&fleet);
    let tenant = tenants_at(&fleet, "main", 1).remove(0);
    fleet.run(&["rollout", "pause"]).success();
    fleet.run(&["rollout", "promote", "--tenant", &tenant]).success();
    let promoted = fleet.wait_for_request_after(wave.number, &[(&tenant, 2)]);
    make_a_full_pass(&fleet);
    assert_eq!(fleet.host.pull(promoted.number).state, State::Open);

    fleet.update(EVERYONE, "version = 3");
    fleet.wait_for_end(&promoted, "closed");
    make_a_full_pass(&fleet);
    assert_eq!(fleet.states(), [State::Merged, State::Closed]);
}

on_hosts!(a_removal_that_never_landed_leaves_its_tenant_in_the_rollout, quick: [], slow: [gitlab]);
fn a_removal_that_never_landed_leaves_its_tenant_in_the_rollout(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "2, 100%");
    let _daemon = fleet.daemon();
    merge_first_wave(&fleet);
    let canary = tenants_at(&fleet, "main", 2).remove(0);
    fleet.db.sql(&format!(
        "create table kept as select * from accounts where id = '{canary}'; delete from accounts where id = '{canary}'"
    ));
    let removal = fleet.wait_for_request(&[(&canary, 0)]);
    fleet.db.sql("insert into accounts table kept");
    fleet.wait_for_end(&removal, "closed");

    fleet.run(&["rollout", "revert"]).success();
    fleet.see_through(&fleet.wait_for_request_after(removal.number, &[]));
    assert_eq!(tenants_at(&fleet, "main", 1).len(), 4);
}

on_hosts!(a_hotfix_in_review_does_not_keep_a_rollout_from_ending, quick: [], slow: [gitlab]);
fn a_hotfix_in_review_does_not_keep_a_rollout_from_ending(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "100%");
    let _daemon = fleet.daemon_with(&[("rollout.soak", "4s")]);
    merge_first_wave(&fleet);
    fleet.update("acme", "version = 3");
    let hotfix = fleet.wait_for_request(&[("acme", 3)]);
    fleet.run(&["rollout", "wait", "--timeout=60s"]).success();
    fleet.see_through(&hotfix);
}

on_hosts!(an_edit_behind_an_approved_hold_is_not_held_for_it, quick: [], slow: [gitlab]);
fn an_edit_behind_an_approved_hold_is_not_held_for_it(mut fleet: Fleet) {
    fleet.set("pull_requests.merge", "never");
    let _daemon = fleet.daemon_with(&[("guard.max_changes", "2")]);
    fleet.update("acme bolt cara", "version = 2");
    fleet.wait_for_holds(&["acme changes", "bolt changes", "cara changes"]);
    fleet.run(&["approve", "--yes"]).success();
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&pull);

    fleet.update("acme dune", "size = 2");
    eventually_eq("the status of dune", || fleet.delivery("dune"), "scheduled");
    assert_eq!(fleet.holds(), [""; 0]);
    assert_eq!(fleet.states(), [State::Open]);
}

on_hosts!(no_grace_ends_under_a_return_that_is_in_review, quick: [], slow: [gitlab]);
fn no_grace_ends_under_a_return_that_is_in_review(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("removal.grace", "1h")]);
    fleet.db.sql("delete from accounts where id = 'dune'");
    let stop = fleet.wait_for_request(&[]);
    fleet.see_through(&stop);
    let running = || fleet.db.count("fleetrender.leaving");
    eventually_eq("the graces that run", running, 1);

    fleet.db.sql("insert into accounts (id, batch) values ('dune', 1)");
    let back = fleet.wait_for_request_after(stop.number, &[]);
    eventually_eq("the graces that run", running, 0);
    let deleted_at = fleet.now();
    fleet.db.sql("delete from accounts where id = 'dune'");
    fleet.wait_for_end(&back, "closed");
    let anew = format!("fleetrender.leaving where until >= timestamptz '{deleted_at}' + '1h'");
    eventually_eq("the graces that have started anew", || fleet.db.count(&anew), 1);
}

on_hosts!(a_squash_is_still_known_under_another_spelling_of_the_url, quick: [], slow: [gitea]);
fn a_squash_is_still_known_under_another_spelling_of_the_url(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "100%");
    fleet.set("rollout.soak", "0s");
    fleet.set("pull_requests.merge", "never");
    let daemon = fleet.daemon();
    fleet.update(EVERYONE, "version = 2");
    merge_by_hand(&fleet, &fleet.wait_for_request(&[("acme", 2)]));
    fleet.run(&["rollout", "wait", "--timeout=60s"]).success();
    fleet.run(&["rollout", "pause"]).success();
    daemon.stop().success();

    fleet.update(EVERYONE, "version = 3");
    let url = fleet.host.git_url();
    fleet.set("git.url", url.strip_suffix(".git").unwrap());
    fleet.render();
    assert_eq!(fleet.states(), [State::Merged]);
}

on_hosts!(a_hand_edit_under_a_merge_is_put_right_although_its_tenant_waits, quick: [], slow: [gitea, gitlab]);
fn a_hand_edit_under_a_merge_is_put_right_although_its_tenant_waits(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "1, 100%");
    fleet.set("pull_requests.merge", "never");
    fleet.run(&["rollout", "pause"]).success();
    fleet.update(EVERYONE, "version = 2");
    fleet.update("dune", "size = 2");
    fleet.render();
    let pull = fleet.wait_for_request(&[("acme", 1)]);
    let edited = fleet.remote.files()[BATCH_0].replacen("version: 1", "version: 9", 1);
    fleet.host.push_files("main", "main", &[(BATCH_0, &edited)]);
    merge_by_hand(&fleet, &pull);
    assert_eq!(fleet.version("acme"), 9);

    // It has to get the request's commit from the host.
    let _daemon = fleet.replica("other").daemon();
    fleet.wait_for_end(&pull, "merged");
    fleet.wait_for_request_after(pull.number, &[("acme", 1)]);
}

on_hosts!(a_change_of_layout_stays_approved_with_other_changes_behind_it, quick: [], slow: [gitlab]);
fn a_change_of_layout_stays_approved_with_other_changes_behind_it(mut fleet: Fleet) {
    fleet.set("files.layout", "tenant");
    let _daemon = fleet.daemon();
    eventually_eq("the holds", || fleet.holds().len(), 4);
    fleet.run(&["approve", "--yes"]).success();
    let switch = fleet.wait_for_request(&[]);
    fleet.host.approve(&switch);
    fleet.db.sql("insert into accounts (id) values ('echo')");
    fleet.wait_for_end(&switch, "merged");
    fleet.see_through(&fleet.wait_for_request_after(switch.number, &[("echo", 1)]));

    let files = fleet.remote.files();
    assert!(!files.contains_key(BATCH_0));
    assert!(files.contains_key("clusters/cluster-0/tenants/tenant-echo.yaml"));
    assert_eq!(fleet.holds(), [""; 0]);
}

on_hosts!(a_bot_that_pushes_to_every_request_gets_only_three, quick: [], slow: [gitlab]);
fn a_bot_that_pushes_to_every_request_gets_only_three(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let mut last = 0;
    for _ in 0..3 {
        let pull = fleet.wait_for_request_after(last, &[("acme", 2)]);
        fleet
            .host
            .push_files(&pull.branch, &pull.branch, &[("CHANGELOG", "more\n")]);
        last = pull.number;
    }
    let error = eventually("an error", || fleet.db.slot().last_error, Option::is_some);
    assert_contains(&error.unwrap(), "keeps pushing");
    assert_eq!(fleet.states().len(), 3);

    fleet.run(&["request"]).success();
    fleet.see_through(&fleet.wait_for_request_after(last, &[("acme", 2)]));
}

on_hosts!(another_change_in_review_keeps_no_way_back_open, quick: [], slow: [gitlab]);
fn another_change_in_review_keeps_no_way_back_open(mut fleet: Fleet) {
    with_rollouts(&mut fleet, "100%");
    let _daemon = fleet.daemon_with(&[("rollout.soak", "0s"), ("guard.window", "6s")]);
    let wave = merge_first_wave(&fleet);
    fleet.run(&["rollout", "wait", "--timeout=60s"]).success();
    fleet.update(EVERYONE, "size = 2");
    let other = fleet.wait_for_request_after(wave.number, &[]);
    let_it_age(&fleet, &other, "6s");

    fleet.run(&["rollout", "pause"]).success();
    fleet.update(EVERYONE, "version = 1");
    fleet.wait_until_idle();
    assert_eq!(fleet.db.count("fleetrender.deferrals"), 4);
    assert_eq!(fleet.host.pull(other.number).head, other.head);
}

on_hosts!(a_full_request_warns_of_what_is_held_and_gives_way_to_a_correction, quick: [], slow: [gitlab]);
fn a_full_request_warns_of_what_is_held_and_gives_way_to_a_correction(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("guard.max_changes", "2")]);
    fleet.update("acme", "version = 666");
    let pull = fleet.wait_for_request(&[("acme", 666)]);
    fleet.update("bolt cara dune", "size = 2");
    fleet.wait_for_holds(&["bolt changes", "cara changes", "dune changes"]);
    assert_contains(
        &fleet.host.pull(pull.number).description,
        "held the changes of 3 more tenants",
    );

    fleet.update("bolt cara dune", "size = 1");
    fleet.update("acme", "version = 2");
    fleet.wait_for_request_after(pull.number, &[("acme", 2)]);
}

on_hosts!(a_branch_that_was_wound_back_is_no_merge, quick: [], slow: [gitlab]);
fn a_branch_that_was_wound_back_is_no_merge(fleet: Fleet) {
    let _daemon = fleet.daemon();
    let first = fleet.remote.branches()["main"].clone();
    fleet.update("acme", "version = 2");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2)]));
    fleet.update("acme", "version = 1");
    let back = fleet.wait_for_request(&[("acme", 1)]);
    fleet.remote.git(&["update-ref", "refs/heads/main", &first]);
    fleet.wait_for_end(&back, "closed");
    assert_eq!(fleet.changes("acme", "action").len(), 1);
}
