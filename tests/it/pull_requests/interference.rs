//! People push to the base, push to the request's branch, and bring old requests back.

use super::fleet::BATCH_0;
use super::hosts::{CI, Check, Kind, Method, Pull, Rules, State};
use super::{Fleet, on_hosts};
use crate::support::{Signal, assert_contains, eventually_eq};

/// The daemon has closed it, and has put these words of its reason at the top.
#[track_caller]
fn wait_until_closed_for(fleet: &Fleet, pull: &Pull, words: &str) {
    let row = fleet.wait_for_end(pull, "closed");
    assert_contains(&row.message.unwrap(), words);
    let description = fleet.host.pull(pull.number).description;
    assert_contains(description.lines().next().unwrap(), words);
}

on_hosts!(an_unrelated_commit_on_the_base_leaves_the_request_alone, quick: [], slow: [gitea, gitlab]);
fn an_unrelated_commit_on_the_base_leaves_the_request_alone(fleet: Fleet) {
    fleet.host.protect(Rules::APPROVAL_AND_CHECK);
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&pull);
    fleet.host.push_files("main", "main", &[("README.md", "Hello")]);
    fleet.wait_for_a_look(&pull);
    assert_eq!(fleet.host.pull(pull.number).head, pull.head);

    fleet.host.set_check(&pull.head, CI, Check::Passed);
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Merged]);
    assert_eq!(fleet.remote.file("README.md"), "Hello");
}

on_hosts!(a_request_that_the_base_has_overtaken_is_replaced, quick: [github], slow: []);
fn a_request_that_the_base_has_overtaken_is_replaced(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    let edited = fleet.remote.file(BATCH_0).replace("version: 1", "version: 7");
    fleet.host.push_files("main", "main", &[(BATCH_0, &edited)]);

    wait_until_closed_for(&fleet, &first, "files have changed");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2), ("bolt", 1)]));
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Closed, State::Merged]);
}

on_hosts!(a_merge_over_an_edit_of_another_of_our_files_is_still_known, quick: [], slow: [gitlab]);
fn a_merge_over_an_edit_of_another_of_our_files_is_still_known(fleet: Fleet) {
    const BATCH_1: &str = "clusters/cluster-0/batch-1-values.yaml";
    fleet.update_as("dana", "acme", "version = 2");
    fleet.render();
    let first = fleet.wait_for_request(&[("acme", 2)]);
    let edited = fleet.remote.file(BATCH_1).replace("version: 1", "version: 7");
    fleet.host.push_files("main", "main", &[(BATCH_1, &edited)]);
    fleet.host.approve(&first);
    fleet.host.merge(&first, Method::Squash, Some("Ship it"));

    let _daemon = fleet.daemon();
    fleet.wait_for_end(&first, "merged");
    assert_eq!(fleet.changes("acme", "requested_by"), [["{dana}"]]);
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2), ("cara", 1)]));
    fleet.wait_until_settled();
}

on_hosts!(a_host_that_wants_the_newest_base_gets_it, quick: [], slow: [gitea, github, gitlab]);
fn a_host_that_wants_the_newest_base_gets_it(fleet: Fleet) {
    fleet.host.protect(Rules {
        needs_newest_base: true,
        needs_check: true,
        ..Rules::NO_PUSHES
    });
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.push_files("main", "main", &[("README.md", "Hello")]);

    let mut checked = Vec::new();
    let run_ci_and_look = || {
        for head in fleet.branches().into_values() {
            if !checked.contains(&head) {
                fleet.host.set_check(&head, CI, Check::Passed);
                checked.push(head);
            }
        }
        fleet.version("acme")
    };
    eventually_eq("the version of acme", run_ci_and_look, 2);
    fleet.wait_until_settled();
}

on_hosts!(a_persons_commit_on_the_branch_is_never_merged_by_the_daemon, quick: [gitlab], slow: [gitea]);
fn a_persons_commit_on_the_branch_is_never_merged_by_the_daemon(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    let commit = fleet
        .host
        .push_files(&first.branch, &first.branch, &[("notes.txt", "Mine")]);

    wait_until_closed_for(&fleet, &first, &commit[..7]);
    // The closed request still has the person's work.
    assert_eq!(fleet.host.pull(first.number).head, commit);
    fleet.see_through(&fleet.wait_for_request(&[("acme", 2)]));
    fleet.wait_until_settled();
    assert!(!fleet.remote.files().contains_key("notes.txt"));
}

on_hosts!(a_persons_edit_that_was_merged_with_the_request_is_put_right, quick: [], slow: [gitea, github, gitlab]);
fn a_persons_edit_that_was_merged_with_the_request_is_put_right(fleet: Fleet) {
    fleet.host.protect(Rules::NO_PUSHES);
    let never = [("pull_requests.merge", "never")];
    fleet.update("acme", "version = 2");
    fleet.fleetrender(&["render"]).set_all(&never).run().success();
    let first = fleet.wait_for_request(&[("acme", 2)]);
    let edited = fleet.remote.files_at(&first.head)[BATCH_0].replace("version: 1", "version: 7");
    let head = fleet
        .host
        .push_files(&first.branch, &first.branch, &[(BATCH_0, &edited)]);
    let first = Pull { head, ..first };
    fleet.host.merge(&first, Method::Squash, Some("Ship it"));
    assert_eq!(fleet.version("bolt"), 7);

    let _daemon = fleet.daemon();
    fleet.wait_until_settled();
    assert_eq!(fleet.row(&first).unwrap().status, "merged");
}

on_hosts!(deleting_the_branch_ends_the_request, quick: [], slow: [github]);
fn deleting_the_branch_ends_the_request(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    // The host closes it in the name of whoever did that.
    fleet.remote.git(&["branch", "--delete", "--force", &pull.branch]);
    fleet.wait_for_end(&pull, "declined");
    fleet.wait_for_holds(&["acme declined"]);
}

fn request_that_was_taken_back(fleet: &Fleet) -> Pull {
    fleet.update("acme", "version = 2");
    let old = fleet.wait_for_request(&[("acme", 2)]);
    fleet.update("acme", "version = 1");
    fleet.wait_for_end(&old, "closed");
    fleet.wait_until_settled();
    old
}

on_hosts!(an_old_request_that_is_reopened_is_closed_again, quick: [], slow: [gitea, github, gitlab]);
fn an_old_request_that_is_reopened_is_closed_again(fleet: Fleet) {
    let daemon = fleet.daemon();
    let old = request_that_was_taken_back(&fleet);

    // It would merge without a conflict, and publish what the rows no longer say.
    daemon.stop().success();
    fleet.host.restore_branch(&old);
    fleet.host.reopen(old.number);
    if fleet.kind != Kind::Gitea {
        fleet.stand_in().limit_pages_to(2);
    }
    for branch in ["one", "two", "three"] {
        fleet.host.push_files("main", branch, &[("notes.txt", branch)]);
        fleet.host.open(branch, "Not the daemon's");
    }

    let _daemon = fleet.daemon();
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Closed, State::Open, State::Open, State::Open]);
    assert_eq!(fleet.remote.branches().len(), 4);
}

on_hosts!(a_request_that_is_reopened_under_a_running_daemon_is_closed_again, quick: [], slow: [github]);
fn a_request_that_is_reopened_under_a_running_daemon_is_closed_again(fleet: Fleet) {
    let daemon = fleet.daemon();
    let old = request_that_was_taken_back(&fleet);

    daemon.signal(Signal::STOP);
    fleet.host.restore_branch(&old);
    fleet.host.reopen(old.number);
    daemon.signal(Signal::CONT);
    fleet.update("cara", "version = 2");
    fleet.wait_for_request(&[("acme", 1), ("cara", 2)]);
    eventually_eq("the requests", || fleet.states(), [State::Closed, State::Open]);
}

on_hosts!(a_forks_request_with_the_same_branch_name_is_not_taken_for_ours, quick: [], slow: [github, gitlab]);
fn a_forks_request_with_the_same_branch_name_is_not_taken_for_ours(fleet: Fleet) {
    fleet.update("acme", "version = 2");
    fleet.render();
    let ours = fleet.wait_for_request(&[("acme", 2)]);
    let head = fleet
        .host
        .push_files("main", "elsewhere", &[("notes.txt", "A stranger's")]);
    fleet.stand_in().open_from_fork(&ours.branch, &head);

    let _daemon = fleet.daemon();
    fleet.see_through(&ours);
    assert_eq!(fleet.states(), [State::Merged, State::Open]);
}
