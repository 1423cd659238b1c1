//! What people and Prometheus are told about a change that is in review.

use serde_json::{Value, json};

use super::hosts::{BOT, CI, Check, REVIEWER, Rules};
use super::{Fleet, on_hosts};
use crate::support::{assert_contains, eventually, eventually_eq};

const IN_REVIEW: &str = "fleetrender_tenants_in_review";
const WAIT: &str = "fleetrender_review_wait_seconds";

on_hosts!(every_answer_has_the_request_until_it_is_merged, quick: [gitlab], slow: []);
fn every_answer_has_the_request_until_it_is_merged(fleet: Fleet) {
    fleet.host.protect(Rules::APPROVAL_AND_CHECK);
    let daemon = fleet.daemon();
    let status = || fleet.run(&["status", "--json"]).success().json();
    assert_eq!(status().get("pull_request"), Some(&Value::Null));
    fleet.update("acme bolt", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2), ("bolt", 2)]);
    fleet.host.approve(&pull);
    fleet.update("cara", "version = 2");

    let deliveries = || ["acme", "bolt", "cara"].map(|tenant| fleet.delivery(tenant));
    eventually_eq("the deliveries", deliveries, ["in_review", "in_review", "scheduled"]);
    let message = "select message from fleetrender.deliveries where tenant = 'acme'";
    assert_contains(&fleet.db.value(message), &pull.url);
    assert_eq!(fleet.verdict("acme"), "in_review");
    assert_eq!(fleet.verdict("cara"), "scheduled");
    fleet.run(&["why", "acme"]).prints(&pull.url);
    fleet.run(&["status"]).success().prints(&pull.url);
    assert_eq!(status()["pull_request"]["url"], pull.url);
    assert_contains(&daemon.get("/").body, &pull.url);
    daemon.wait_for_metric(IN_REVIEW, &[], 2.0);
    eventually(
        "the wait to grow",
        || daemon.metric(WAIT, &[]),
        |wait| *wait > Some(0.0),
    );

    fleet.update("cara", "version = 1");
    fleet.host.set_check(&pull.head, CI, Check::Passed);
    fleet.wait_until_settled();
    daemon.wait_for_metric(IN_REVIEW, &[], 0.0);
    daemon.wait_for_metric(WAIT, &[], 0.0);
    assert_eq!(status()["pull_request"], Value::Null);
    assert_ne!(fleet.verdict("acme"), "in_review");
    let change = &crate::history::changes(&fleet, "acme")[0];
    assert_eq!(change["pull_request"], pull.url);
    assert_eq!(change["reviewed_by"], json!([REVIEWER]));
    assert_eq!(change["merged_by"], BOT);
}

on_hosts!(a_sign_up_in_review_is_not_published_and_diff_still_shows_it, quick: [], slow: [gitlab]);
fn a_sign_up_in_review_is_not_published_and_diff_still_shows_it(fleet: Fleet) {
    fleet.db.sql("insert into accounts (id) values ('echo')");
    fleet.render();
    let pull = fleet.wait_for_request(&[("echo", 1)]);
    let why = fleet.run(&["why", "echo", "--json"]).json();
    assert_eq!(why["verdict"], "in_review");
    assert_eq!(why["published"], Value::Null);
    let delivery = "select status, ready from fleetrender.deliveries where tenant = 'echo'";
    assert_eq!(fleet.db.sql(delivery), [["in_review", "f"]]);

    fleet.run(&["diff"]).prints("echo");
    assert_eq!(fleet.host.pull(pull.number).head, pull.head);
}

on_hosts!(the_least_rights_are_enough_for_the_daemon_and_for_a_reader, quick: [], slow: [gitlab]);
fn the_least_rights_are_enough_for_the_daemon_and_for_a_reader(mut fleet: Fleet) {
    let (worker, reader) = (fleet.db.create_role(), fleet.db.create_role());
    fleet
        .run(&["migrate", "--grant", &worker, "--grant-reader", &reader])
        .success();
    fleet.db.sql(&format!("grant select on accounts to {worker}, {reader}"));
    let url = fleet.db.url_as(&worker);
    let _daemon = fleet.daemon_with(&[("database.url", &url)]);
    fleet.update("acme", "version = 2");
    let pull = fleet.wait_for_request(&[("acme", 2)]);

    let url = fleet.db.url_as(&reader);
    fleet.set("database.url", &url);
    fleet.run(&["status"]).success().prints(&pull.url);
    assert_eq!(fleet.verdict("acme"), "in_review");
    fleet.see_through(&pull);
    fleet.wait_until_settled();
}
