//! The rows change while a request is open.

use super::hosts::{CI, Check, Method, Rules, State};
use super::{Fleet, on_hosts};
use crate::support::{assert_contains, eventually, eventually_eq};

on_hosts!(a_request_is_closed_when_the_rows_take_its_change_back, quick: [gitea, gitlab], slow: [github]);
fn a_request_is_closed_when_the_rows_take_its_change_back(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("pull_requests.merge", "never")]);
    let base = fleet.remote.tip();
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&pull);

    fleet.update("acme", "version = 1");
    let row = fleet.wait_for_end(&pull, "closed");
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Closed]);
    assert_eq!(fleet.remote.tip(), base);
    assert!(fleet.changes("acme", "action").is_empty());
    assert_contains(&row.message.unwrap(), "acme");
    let description = fleet.host.pull(pull.number).description;
    assert!(
        description.len() > pull.description.len(),
        "it gives no reason: {description}"
    );
}

on_hosts!(taking_back_one_key_closes_the_request_and_the_rest_gets_a_new_one, quick: [], slow: [gitlab]);
fn taking_back_one_key_closes_the_request_and_the_rest_gets_a_new_one(fleet: Fleet) {
    fleet.host.protect(Rules::APPROVAL_AND_CHECK);
    let _daemon = fleet.daemon();
    fleet.update_as("dana", "acme bolt", "version = 2, size = 9");
    let first = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);
    fleet.host.approve(&first);
    fleet.wait_for_a_look(&first);

    fleet.update_as("lee", "acme", "size = 1");
    fleet.wait_for_end(&first, "closed");
    let second = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);
    assert_ne!(second.branch, first.branch);
    fleet.host.set_check(&second.head, CI, Check::Passed);
    fleet.see_through(&second);
    fleet.wait_until_settled();
    assert_eq!(
        fleet.changes("acme", "jsonb_array_length(keys), 'dana' = any (requested_by)"),
        [["1", "t"]]
    );
    assert_eq!(fleet.changes("bolt", "requested_by"), [["{dana}"]]);
}

on_hosts!(a_removal_or_a_sign_up_that_is_taken_back_closes_its_request, quick: [], slow: [gitlab]);
fn a_removal_or_a_sign_up_that_is_taken_back_closes_its_request(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("pull_requests.merge", "never")]);
    let remove = |id| format!("delete from accounts where id = '{id}'");
    let add = |id| format!("insert into accounts (id) values ('{id}')");
    for (change, proposed, undo) in [
        (remove("bolt"), ("bolt", 0), add("bolt")),
        (add("echo"), ("echo", 1), remove("echo")),
    ] {
        fleet.db.sql(&change);
        let pull = fleet.wait_for_request(&[proposed]);
        fleet.host.approve(&pull);
        fleet.wait_for_a_look(&pull);
        fleet.db.sql(&undo);
        fleet.wait_for_end(&pull, "closed");
        fleet.wait_until_settled();
    }
    assert_eq!(fleet.remote.commits().len(), 1);
}

on_hosts!(a_change_that_was_taken_back_while_no_daemon_ran_is_not_merged, quick: [github], slow: []);
fn a_change_that_was_taken_back_while_no_daemon_ran_is_not_merged(fleet: Fleet) {
    fleet.update("acme", "version = 2");
    fleet.render();
    let pull = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&pull);
    fleet.update("acme", "version = 1");

    let _daemon = fleet.daemon();
    fleet.wait_for_end(&pull, "closed");
    assert_eq!(fleet.remote.commits().len(), 1);
}

on_hosts!(a_hundred_sign_ups_dismiss_no_approval_and_all_arrive, quick: [gitea], slow: [github, gitlab]);
fn a_hundred_sign_ups_dismiss_no_approval_and_all_arrive(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("pull_requests.merge", "never")]);
    fleet.update("acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    // The daemon is given no time to notice it.
    fleet.host.approve(&first);
    let mut session = fleet.db.session();
    for number in 0..100 {
        session.sql(&format!(
            "insert into accounts (id, batch) values ('new-{number}', {}); select pg_sleep(0.01)",
            2 + number / 10
        ));
    }
    let waiting = || fleet.db.count("fleetrender.deliveries where status = 'scheduled'");
    eventually_eq("the tenants behind the request", waiting, 100);
    assert_eq!(fleet.host.pull(first.number).head, first.head);
    assert_eq!(fleet.host.approvals(first.number), 1);
    assert_eq!(fleet.states(), [State::Open]);

    fleet.host.merge(&first, Method::Squash, None);
    let second = fleet.wait_for_request(&[("acme", 2), ("new-0", 1), ("new-99", 1)]);
    fleet.host.approve(&second);
    fleet.host.merge(&second, Method::Squash, None);
    fleet.wait_until_settled();
    assert_eq!(fleet.remote.tenants().len(), 104);
    assert_eq!(fleet.states(), [State::Merged; 2]);
}

on_hosts!(before_an_approval_newer_changes_join_the_request, quick: [gitlab], slow: [gitea]);
fn before_an_approval_newer_changes_join_the_request(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update_as("dana", "acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    fleet.update_as("lee", "acme cara", "version = 3");
    let pull = fleet.wait_for_request(&[("acme", 3), ("cara", 3)]);
    assert_eq!(pull.number, first.number);
    let description = || fleet.host.pull(pull.number).description;
    eventually("the description to follow", description, |text| text.contains("cara"));

    // Gitea dismisses approvals a moment after a push.
    fleet.wait_for_a_look(&pull);
    fleet.see_through(&pull);
    fleet.wait_until_settled();
    let columns = "keys #>> '{0,from}', keys #>> '{0,to}', requested_by";
    assert_eq!(fleet.changes("acme", columns), [["1", "3", "{dana,lee}"]]);
    assert_eq!(fleet.changes("cara", columns), [["1", "3", "{lee}"]]);
}

on_hosts!(a_newer_row_of_the_same_tenant_waits_behind_an_approved_head, quick: [github], slow: []);
fn a_newer_row_of_the_same_tenant_waits_behind_an_approved_head(fleet: Fleet) {
    fleet.host.protect(Rules::APPROVAL_AND_CHECK);
    let _daemon = fleet.daemon();
    fleet.update_as("dana", "acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.approve(&first);
    fleet.update_as("lee", "acme", "version = 3");
    fleet.wait_for_a_look(&first);
    assert_eq!(fleet.host.pull(first.number).head, first.head);

    fleet.host.set_check(&first.head, CI, Check::Passed);
    fleet.wait_for_end(&first, "merged");
    let second = fleet.wait_for_request(&[("acme", 3)]);
    assert_eq!(fleet.version("acme"), 2);
    fleet.host.set_check(&second.head, CI, Check::Passed);
    fleet.see_through(&second);
    fleet.wait_until_settled();
    assert_eq!(
        fleet.changes("acme", "keys #>> '{0,to}', requested_by, pull_request"),
        [["2", "{dana}", &first.url], ["3", "{lee}", &second.url]]
    );
}

on_hosts!(the_head_stays_still_while_a_check_runs, quick: [], slow: [github, gitlab]);
fn the_head_stays_still_while_a_check_runs(fleet: Fleet) {
    fleet.host.protect(Rules {
        needs_check: true,
        ..Rules::NO_PUSHES
    });
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.set_check(&first.head, CI, Check::Running);
    fleet.update("bolt", "version = 2");
    eventually_eq("the delivery of bolt", || fleet.delivery("bolt"), "scheduled");
    fleet.wait_for_a_look(&first);
    assert_eq!(fleet.host.pull(first.number).head, first.head);

    fleet.host.set_check(&first.head, CI, Check::Passed);
    fleet.wait_for_version("acme", 2);
    fleet.wait_for_request_after(first.number, &[("bolt", 2)]);
}
