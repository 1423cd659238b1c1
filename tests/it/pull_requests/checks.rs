//! What keeps the daemon from merging.

use super::hosts::{CI, Check, Rules, State};
use super::{Fleet, on_hosts};
use crate::support::assert_lacks;

on_hosts!(a_failed_check_is_reported_and_a_corrected_row_gets_through, quick: [gitea], slow: [github, gitlab]);
fn a_failed_check_is_reported_and_a_corrected_row_gets_through(fleet: Fleet) {
    fleet.host.protect(Rules {
        needs_check: true,
        ..Rules::NO_PUSHES
    });
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.set_check(&pull.head, CI, Check::Failed);
    fleet.wait_for_message(&pull, "fail");
    assert_eq!(fleet.verdict("acme"), "in_review");
    assert_eq!(fleet.version("acme"), 1);

    fleet.update("acme", "version = 3");
    let corrected = fleet.wait_for_request(&[("acme", 3)]);
    fleet.host.set_check(&corrected.head, CI, Check::Passed);
    fleet.wait_until_settled();
    assert_eq!(
        fleet.changes("acme", "keys #>> '{0,from}', keys #>> '{0,to}'"),
        [["1", "3"]]
    );
}

on_hosts!(a_corrected_row_gets_past_an_approved_head_whose_check_failed, quick: [], slow: [github]);
fn a_corrected_row_gets_past_an_approved_head_whose_check_failed(fleet: Fleet) {
    fleet.host.protect(Rules::APPROVAL_AND_CHECK);
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&pull);
    fleet.host.set_check(&pull.head, CI, Check::Failed);
    fleet.wait_for_message(&pull, "fail");

    // The approval keeps the head still, so only a new request can have the correction.
    fleet.update("acme", "version = 3");
    fleet.wait_for_end(&pull, "closed");
    let corrected = fleet.wait_for_request_after(pull.number, &[("acme", 3)]);
    fleet.host.set_check(&corrected.head, CI, Check::Passed);
    fleet.see_through(&corrected);
    fleet.wait_until_settled();
}

on_hosts!(a_check_that_the_host_does_not_require_still_counts, quick: [github], slow: [gitea, gitlab]);
fn a_check_that_the_host_does_not_require_still_counts(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.set_check(&pull.head, "lint", Check::Running);
    fleet.host.approve(&pull);
    fleet.wait_for_a_look(&pull);
    fleet.host.set_check(&pull.head, "lint", Check::Failed);
    fleet.wait_for_message(&pull, "fail");
    fleet.wait_for_a_look(&pull);
    assert_eq!(fleet.states(), [State::Open]);

    fleet.host.set_check(&pull.head, "lint", Check::Passed);
    fleet.wait_for_end(&pull, "merged");
}

on_hosts!(a_check_of_an_older_head_says_nothing_about_the_new_one, quick: [], slow: [gitlab]);
fn a_check_of_an_older_head_says_nothing_about_the_new_one(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let old = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.set_check(&old.head, "lint", Check::Failed);
    fleet.wait_for_message(&old, "fail");
    fleet.update("acme", "version = 3");
    let pull = fleet.wait_for_request(&[("acme", 3)]);
    fleet.wait_for_a_look(&pull);
    let message = fleet.row(&pull).unwrap().message.unwrap_or_default();
    assert_lacks(&message, "fail");
}

// GitLab refuses an approval that names an older head.
on_hosts!(an_approval_of_an_older_head_merges_nothing, quick: [], slow: [gitea, github]);
fn an_approval_of_an_older_head_merges_nothing(fleet: Fleet) {
    fleet.host.protect(Rules {
        dismisses_approvals: false,
        ..Rules::APPROVAL
    });
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let old = fleet.wait_for_request(&[("acme", 2)]);
    fleet.update("bolt", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);

    // From a page that was loaded before the push. The host itself would now merge.
    fleet.host.approve(&old);
    fleet.wait_for_a_look(&pull);
    assert_eq!(fleet.states(), [State::Open]);

    fleet.see_through(&pull);
    fleet.wait_until_settled();
}
