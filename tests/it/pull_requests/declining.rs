//! A request that a person closes means no.

use super::hosts::State;
use super::{Fleet, on_hosts};
use crate::support::assert_contains;

on_hosts!(a_declined_change_is_held_until_its_row_changes_or_it_is_approved, quick: [gitea], slow: [github, gitlab]);
fn a_declined_change_is_held_until_its_row_changes_or_it_is_approved(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme bolt", "version = 2");
    let declined = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);
    fleet.host.close(&declined);
    fleet.wait_for_end(&declined, "declined");
    fleet.wait_for_holds(&["acme declined", "bolt declined"]);
    assert_contains(&fleet.run(&["why", "acme"]).stdout, &declined.url);

    fleet.update("acme", "version = 3");
    fleet.see_through(&fleet.wait_for_request(&[("acme", 3), ("bolt", 1)]));
    fleet.wait_for_holds(&["bolt declined"]);

    fleet.run(&["approve", "--yes"]).success();
    fleet.see_through(&fleet.wait_for_request(&[("bolt", 2)]));
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Closed, State::Merged, State::Merged]);
    assert_eq!(fleet.changes("acme", "keys #>> '{0,to}'"), [["3"]]);
}

on_hosts!(a_no_outlasts_a_restart_and_a_full_pass_and_ends_when_the_row_goes_back, quick: [], slow: [gitlab]);
fn a_no_outlasts_a_restart_and_a_full_pass_and_ends_when_the_row_goes_back(fleet: Fleet) {
    fleet.update("acme", "version = 2");
    fleet.render();
    let declined = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.close(&declined);

    let daemon = fleet.daemon();
    fleet.wait_for_end(&declined, "declined");
    fleet.wait_for_holds(&["acme declined"]);
    daemon.stop().success();
    fleet.run(&["render"]).exits(3);
    assert_eq!(fleet.states(), [State::Closed]);

    fleet.update("acme", "version = 1");
    fleet.render();
    fleet.wait_until_settled();
    assert_eq!(fleet.states(), [State::Closed]);
}

on_hosts!(a_declined_sign_up_and_removal_are_held_and_those_behind_them_go_on, quick: [], slow: [gitlab]);
fn a_declined_sign_up_and_removal_are_held_and_those_behind_them_go_on(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("pull_requests.merge", "never")]);
    fleet
        .db
        .sql("insert into accounts (id) values ('echo'); delete from accounts where id = 'dune'");
    let declined = fleet.wait_for_request(&[("echo", 1), ("dune", 0)]);
    fleet.host.approve(&declined);
    fleet.wait_for_a_look(&declined);
    fleet.update("bolt", "version = 2");
    fleet.host.close(&declined);

    fleet.wait_for_request_after(declined.number, &[("bolt", 2), ("echo", 0), ("dune", 1)]);
    fleet.wait_for_holds(&["dune declined", "echo declined"]);
}

on_hosts!(a_change_can_be_declined_again_after_it_was_approved, quick: [], slow: [gitlab]);
fn a_change_can_be_declined_again_after_it_was_approved(fleet: Fleet) {
    let _daemon = fleet.daemon();
    fleet.update("acme", "version = 2");
    let first = fleet.wait_for_request(&[("acme", 2)]);
    fleet.host.close(&first);
    fleet.wait_for_holds(&["acme declined"]);
    fleet.run(&["approve", "--yes"]).success();

    let second = fleet.wait_for_request_after(first.number, &[("acme", 2)]);
    fleet.host.close(&second);
    fleet.wait_for_end(&second, "declined");
    fleet.wait_for_holds(&["acme declined"]);
    fleet.db.sql("select fleetrender.request()");
    fleet.wait_until_idle();
    assert_eq!(fleet.states(), [State::Closed; 2]);
}

on_hosts!(a_no_gives_the_guard_its_hold_back, quick: [], slow: [gitlab]);
fn a_no_gives_the_guard_its_hold_back(fleet: Fleet) {
    let _daemon = fleet.daemon_with(&[("guard.max_changes", "1")]);
    fleet.update("acme bolt", "version = 666");
    fleet.wait_for_holds(&["acme changes", "bolt changes"]);
    fleet.run(&["approve", "--yes"]).success();
    fleet.host.close(&fleet.wait_for_request(&[("acme", 666)]));
    fleet.wait_for_holds(&["acme declined", "bolt declined"]);

    fleet.update("acme", "size = 2");
    fleet.wait_for_holds(&["acme changes", "bolt declined"]);
}

on_hosts!(a_no_covers_a_newer_change_with_the_same_values_but_no_correction, quick: [], slow: [gitlab]);
fn a_no_covers_a_newer_change_with_the_same_values_but_no_correction(mut fleet: Fleet) {
    fleet.set("pull_requests.merge", "never");
    let _daemon = fleet.daemon();
    fleet.update("acme bolt", "version = 666");
    let pull = fleet.wait_for_request(&[("acme", 666), ("bolt", 666)]);
    fleet.host.approve(&pull);
    fleet.update("acme", "size = 2");
    fleet.update("bolt", "version = 2");
    fleet.wait_until_idle();
    assert_contains(&fleet.run(&["why", "bolt"]).stdout, "an earlier change of it is in");

    fleet.host.close(&pull);
    fleet.wait_for_holds(&["acme declined"]);
    fleet.wait_for_request_after(pull.number, &[("acme", 1), ("bolt", 2)]);
}
