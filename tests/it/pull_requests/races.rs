//! A person merges just as the daemon closes or moves the request.
//!
//! Gitea takes long enough over a merge for both to overlap, and finishes it though the request was closed meanwhile.

use std::thread::sleep;
use std::time::Duration;

use super::hosts::{Method, Rules};
use super::{Fleet, audit, on_hosts};
use crate::support::eventually;

on_hosts!(a_merge_that_lands_after_the_request_was_closed_is_recorded, quick: [], slow: [gitlab]);
fn a_merge_that_lands_after_the_request_was_closed_is_recorded(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.update("acme", "version = 1");
    fleet.wait_for_end(&pull, "closed");

    let tree = format!("{}^{{tree}}", pull.head);
    let squash = fleet.remote.git(&["commit-tree", &tree, "-p", "main", "-m", "Ship it"]);
    fleet.remote.git(&["update-ref", "refs/heads/main", &squash]);
    fleet.see_through(&fleet.wait_for_request_after(pull.number, &[("acme", 1)]));
    fleet.wait_until_settled();
    audit::the_record_agrees_with_the_host(&fleet);
}

/// In each round the rows change again while a request is open, and a person merges it a little later than before.
fn race(fleet: &Fleet, change_again: impl Fn(u64)) {
    fleet.host.protect(Rules::NO_PUSHES);
    let _daemon = fleet.daemon_with(&[("pull_requests.merge", "never")]);
    for round in 0..4 {
        let version = 2 + round;
        fleet.update("acme", &format!("version = {version}, size = 2"));
        let pull = fleet.wait_for_request(&[("acme", version)]);
        fleet.wait_for_message(&pull, "a person to merge");

        change_again(version);
        sleep(Duration::from_millis(150 * round));
        let _ = fleet.host.try_merge(&pull, Method::Squash, None);

        fleet.update("acme", "size = 1");
        let merge_and_look = || {
            for pull in fleet.host.open_pulls() {
                let _ = fleet.host.try_merge(&pull, Method::Squash, None);
            }
            sleep(Duration::from_millis(200));
            fleet.unsettled()
        };
        eventually("the fleet to settle", merge_and_look, Option::is_none);
    }
    audit::no_commit_goes_back(fleet);
    audit::the_record_agrees_with_the_host(fleet);
}

on_hosts!(a_merge_that_races_with_a_take_back_is_recorded_if_it_lands, quick: [], slow: [gitea]);
fn a_merge_that_races_with_a_take_back_is_recorded_if_it_lands(fleet: Fleet) {
    race(&fleet, |_| fleet.update("acme", "size = 1"));
}

on_hosts!(a_merge_that_races_with_a_newer_head_is_recorded_as_what_landed, quick: [], slow: [gitea]);
fn a_merge_that_races_with_a_newer_head_is_recorded_as_what_landed(fleet: Fleet) {
    race(&fleet, |version| fleet.update("cara", &format!("version = {version}")));
}
