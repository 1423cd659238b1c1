//! What people are told of tenants that are leaving or moving.

use super::Fleet;
use super::moves::Followed;
use crate::support::{assert_contains, assert_lacks, place};

#[test]
fn every_answer_knows_of_a_leaving_tenant_and_of_a_place_left_behind() {
    let fleet = Fleet::new(&[]);
    fleet.delete("a");
    fleet.update("b", "cluster = 1");
    fleet
        .run(&["diff"])
        .exits(3)
        .prints(&format!("stop a: {}; state: \"live\" -> \"leaving\"", place(0, 0)));
    let daemon = fleet.daemon();

    let why = fleet.run(&["why", "a", "--json"]).success().json();
    assert_eq!(
        [&why["verdict"], &why["leaving"][0]["cluster"]],
        ["leaving", "cluster-0"]
    );
    let why = fleet.run(&["why", "b", "--json"]).success().json();
    assert_eq!(
        [&why["verdict"], &why["published"]["cluster"]],
        ["published", "cluster-1"]
    );
    fleet
        .run(&["why", "b"])
        .prints("namespace tenant-b on cluster-0 is kept, stopped");

    let status = fleet.run(&["status"]);
    status
        .success()
        .prints("1 tenant leaving, 1 old place kept after a move");
    assert_eq!(
        fleet
            .db
            .value("select scheduled + held from fleetrender.queue where slot = 'helm_render'"),
        "0"
    );
    fleet
        .run(&["diff"])
        .success()
        .prints("a: namespace tenant-a on cluster-0; goes in");
    assert_eq!(fleet.run(&["diff", "--json"]).json()["leaving"][1]["tenant"], "b");
    fleet
        .run(&["history", "--tenant=b"])
        .prints("left.cluster-0: live -> leaving");
    assert_eq!(
        fleet
            .db
            .column("select tenant from fleetrender.deliveries where leaving_until > now()"),
        ["a"]
    );
    daemon.wait_for_metric("fleetrender_leaving_tenants", &[], 2.0);
    let page = daemon.get("/").body;
    assert_contains(&page, "its row is gone");
    assert_contains(&page, "moved to cluster-1");
    fleet
        .run(&["wait", "a", "--gone"])
        .exits(2)
        .says("nothing follows Argo CD");

    fleet.insert("a");
    fleet.run(&["purge", "b", "--yes"]).success();
    daemon.wait_for_metric("fleetrender_leaving_tenants", &[], 0.0);
    assert_lacks(&daemon.get("/").body, "Leaving and moving");
}

#[test]
fn every_answer_knows_of_a_move_that_is_stuck() {
    let Some(followed) = Followed::start() else { return };
    followed.start_a_bad_move();
    let fleet = &followed.fleet;
    let why = fleet.run(&["why", "a", "--json"]).json();
    assert_eq!(
        [&why["verdict"], &why["moves"][0]["from_cluster"]],
        ["stuck", "cluster-0"]
    );
    assert_contains(
        why["summary"].as_str().unwrap(),
        "it stays live on cluster-0 until it is ready on cluster-1",
    );
    assert_eq!(fleet.run(&["status", "--json"]).json()["departures"]["stuck_moves"], 1);
    assert_eq!(
        fleet.run(&["diff", "--json"]).success().json()["moving"][0]["cluster"],
        "cluster-0"
    );
    assert_contains(&followed.daemon.get("/").body, "Still live on");
}
