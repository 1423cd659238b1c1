//! Restarts, changes of leader and lost replies leave exactly one request, and no stray branch.

use super::hosts::{BOT, Fault, Method, State};
use super::{Fleet, on_hosts};
use crate::support::{assert_contains, eventually};

const PUSH: &str = "/git-receive-pack";

/// The change gets through in one request, and is recorded once.
#[track_caller]
fn assert_one_request_does_it(fleet: &Fleet) {
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    assert_eq!(fleet.states(), [State::Open]);
    fleet.see_through(&pull);
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Merged]);
    assert_eq!(fleet.changes("acme", "requested_by, merged_by"), [["{dana}", BOT]]);
}

on_hosts!(a_restart_and_a_change_of_leader_keep_the_request, quick: [], slow: [gitea]);
fn a_restart_and_a_change_of_leader_keep_the_request(mut fleet: Fleet) {
    fleet.set("lease.duration", "2s");
    let first = fleet.daemon();
    fleet.update_as("dana", "acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    first.stop().success();

    let second = fleet.daemon();
    let standby = fleet.replica("standby").daemon();
    second.kill();
    standby.wait_for_passes(&[], 1);
    fleet.wait_for_a_look(&pull);
    assert_eq!(fleet.host.pull(pull.number).head, pull.head);
    assert_one_request_does_it(&fleet);
}

on_hosts!(lost_replies_to_the_push_the_opening_and_the_merge_do_no_harm, quick: [github], slow: [gitlab]);
fn lost_replies_to_the_push_the_opening_and_the_merge_do_no_harm(fleet: Fleet) {
    let host = fleet.stand_in();
    host.fail("POST", PUSH, 1, Fault::LostReply);
    host.fail("POST", host.requests_path(), 1, Fault::LostReply);
    host.fail("PUT", "/merge", 1, Fault::LostReply);
    let _daemon = fleet.daemon();
    fleet.update_as("dana", "acme", "version = 2");
    assert_one_request_does_it(&fleet);
    host.wait_until_faults_are_met();
}

on_hosts!(a_lost_reply_to_a_later_push_is_not_taken_for_a_persons_commit, quick: [], slow: [gitlab]);
fn a_lost_reply_to_a_later_push_is_not_taken_for_a_persons_commit(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("bolt", "version = 2");
    fleet.wait_for_request(&[("bolt", 2)]);
    fleet.stand_in().fail("POST", PUSH, 1, Fault::LostReply);
    fleet.update_as("dana", "acme", "version = 2");
    assert_one_request_does_it(&fleet);
}

on_hosts!(a_lost_reply_to_its_own_closing_is_not_taken_for_a_no, quick: [], slow: [github]);
fn a_lost_reply_to_its_own_closing_is_not_taken_for_a_no(fleet: Fleet) {
    let host = fleet.stand_in();
    let _daemon = fleet.daemon();
    fleet.update("acme bolt", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);
    host.fail(host.edit_method(), &format!("/{}", first.number), 1, Fault::LostReply);
    fleet.update("bolt", "version = 1");

    fleet.wait_for_end(&first, "closed");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2), ("bolt", 1)]));
    fleet.wait_until_settled();
    host.wait_until_faults_are_met();
}

/// Kills a daemon in the middle of a call, and starts another with no cache.
fn die_during(mut fleet: Fleet, method: &'static str, path_ending: &str, fault: Fault) {
    fleet.set("lease.duration", "2s");
    let first = fleet.daemon();
    fleet.stand_in().fail(method, path_ending, 1, fault);
    fleet.update_as("dana", "acme", "version = 2");
    fleet.stand_in().wait_until_faults_are_met();
    first.kill();

    let _second = fleet.replica("second").daemon();
    assert_one_request_does_it(&fleet);
}

on_hosts!(a_daemon_dies_as_its_push_lands, quick: [], slow: [gitlab]);
fn a_daemon_dies_as_its_push_lands(fleet: Fleet) {
    die_during(fleet, "POST", PUSH, Fault::SilenceAfter);
}

on_hosts!(a_daemon_dies_between_the_push_and_the_opening, quick: [], slow: [github]);
fn a_daemon_dies_between_the_push_and_the_opening(fleet: Fleet) {
    let path = fleet.stand_in().requests_path();
    die_during(fleet, "POST", path, Fault::SilenceBefore);
}

on_hosts!(a_daemon_dies_as_the_request_is_opened, quick: [], slow: [github, gitlab]);
fn a_daemon_dies_as_the_request_is_opened(fleet: Fleet) {
    let path = fleet.stand_in().requests_path();
    die_during(fleet, "POST", path, Fault::SilenceAfter);
}

on_hosts!(a_daemon_dies_as_its_merge_lands, quick: [], slow: [github]);
fn a_daemon_dies_as_its_merge_lands(mut fleet: Fleet) {
    fleet.set("lease.duration", "2s");
    let first = fleet.daemon();
    fleet.stand_in().fail("PUT", "/merge", 1, Fault::SilenceAfter);
    fleet.update_as("dana", "acme", "version = 2");
    fleet.host.approve(&fleet.wait_for_request(&[("acme", 2)]));
    fleet.stand_in().wait_until_faults_are_met();
    first.kill();

    let _second = fleet.replica("second").daemon();
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Merged]);
    assert_eq!(
        fleet.changes("acme", "requested_by, reviewed_by, merged_by"),
        [["{dana}", "{rita}", BOT]]
    );
}

on_hosts!(a_branch_whose_request_never_opened_goes_when_the_rows_go_back, quick: [], slow: [gitlab]);
fn a_branch_whose_request_never_opened_goes_when_the_rows_go_back(fleet: Fleet) {
    let host = fleet.stand_in();
    host.fail(
        "POST",
        host.requests_path(),
        usize::MAX,
        Fault::Refusal(502, "Bad Gateway".into()),
    );
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let slot = fleet.wait_for_slot("a failed pass", |slot| slot.last_error.is_some());
    assert_contains(&slot.last_error.unwrap(), "502");
    eventually("a branch", || fleet.branches(), |branches| branches.len() == 1);

    fleet.update("acme", "version = 1");
    host.mend();
    fleet.wait_until_settled();
    assert_eq!(fleet.remote.commits().len(), 1);
}

on_hosts!(a_merge_that_is_refused_for_a_moment_is_tried_again, quick: [], slow: [github, gitlab]);
fn a_merge_that_is_refused_for_a_moment_is_tried_again(fleet: Fleet) {
    let host = fleet.stand_in();
    for (status, message) in [
        (405, "Base branch was modified. Review and try the merge again."),
        (409, "Head branch was modified. Review and try the merge again."),
        (422, "Branch cannot be merged"),
    ] {
        host.fail("PUT", "/merge", 1, Fault::Refusal(status, message.into()));
    }
    let _daemon = fleet.daemon();
    fleet.update_as("dana", "acme", "version = 2");
    assert_one_request_does_it(&fleet);
}

on_hosts!(a_bot_that_may_not_merge_says_so_and_a_person_can, quick: [], slow: [gitlab]);
fn a_bot_that_may_not_merge_says_so_and_a_person_can(fleet: Fleet) {
    // This is how GitLab says it, though the token is good.
    let refusal = Fault::Refusal(401, "401 Unauthorized".into());
    fleet.stand_in().fail("PUT", "/merge", usize::MAX, refusal);
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&pull);
    let status = || fleet.run(&["status"]).stdout;
    let blames_the_merge = |text: &String| {
        text.lines()
            .any(|line| line.contains("may not merge") || line.contains("401"))
    };
    eventually("the refusal in `status`", status, blames_the_merge);

    fleet.host.merge(&pull, Method::Merge, None);
    fleet.wait_for_end(&pull, "merged");
}
