//! Ending a grace by hand.

use super::Fleet;
use crate::support::assert_contains;

#[test]
fn a_purge_right_after_the_delete_removes_the_tenant_and_is_recorded() {
    let fleet = Fleet::new(&[]);
    let _daemon = fleet.daemon();
    fleet.delete("a");
    fleet
        .fleetrender(&["purge", "a"])
        .stdin("n\n")
        .run()
        .exits(1)
        .says("nothing was purged");
    assert_eq!(fleet.places("a"), "0/0 leaving");

    let purge = fleet
        .fleetrender(&["purge", "a", "--reason=it's been asked for"])
        .env("USER", "dana");
    purge
        .stdin("y\n")
        .run()
        .success()
        .prints("namespace tenant-a on cluster-0");
    fleet.wait_for_places("a", "");
    let history = fleet.run(&["history", "--tenant=a", "--json"]).json();
    let last = &history["changes"][0];
    assert_eq!([&last["action"], &last["reason"]], ["remove", "it's been asked for"]);
    assert_contains(last["approved_by"].as_str().unwrap(), "(dana@");
    fleet.run(&["history"]).prints("purge");
}

#[test]
fn only_what_has_been_left_can_be_purged() {
    let fleet = Fleet::new(&[]);
    let purge = |id: &str| fleet.run(&["purge", id, "--yes"]);
    purge("a").exits(1).says("has a row");
    purge("nobody").exits(1).says("check the id");
    fleet.delete("a");
    purge("a").exits(1).says("run `fleetrender render` first");
    for (tenant, refusal) in [("a", "still waits for a pass"), ("b", "is not leaving")] {
        let purge = fleet.db.try_sql(&format!("select fleetrender.purge('{tenant}')"));
        assert_contains(&purge.unwrap_err(), refusal);
    }

    fleet.update("b", "cluster = 1");
    fleet.render();
    fleet.insert("a");
    purge("a").exits(1).says("has a row");
    purge("b").success().prints("on cluster-0");
    fleet.render();
    assert_eq!([fleet.places("a"), fleet.places("b")], ["0/0 live", "1/0 live"]);
    purge("b").exits(1).says("has a row");
}

#[test]
fn a_purge_removes_no_tenant_whose_row_comes_back_before_the_pass_and_is_not_kept_for_later() {
    let fleet = Fleet::new(&[]);
    fleet.delete("a");
    fleet.render();
    assert_eq!(fleet.db.value("select fleetrender.purge('a')"), "1");
    fleet.insert("a");
    fleet.render();
    assert_eq!(fleet.places("a"), "0/0 live");
    fleet.delete("a");
    fleet.render();
    fleet.render();
    assert_eq!(fleet.places("a"), "0/0 leaving");
}

#[test]
fn an_approver_can_purge_and_a_reader_can_only_look() {
    let fleet = Fleet::new(&[]);
    let [reader, approver] = [(); 2].map(|()| fleet.db.create_role());
    fleet
        .run(&["migrate", "--grant-reader", &reader, "--grant-approver", &approver])
        .success();
    fleet.delete("a");
    fleet.render();
    let purge_as = |role: &str| {
        fleet
            .fleetrender(&["purge", "a", "--yes"])
            .set("database.url", fleet.db.url_as(role))
            .run()
    };

    assert_eq!(
        fleet
            .db
            .session_as(&reader)
            .value("select tenant from fleetrender.leaving"),
        "a"
    );
    purge_as(&reader).exits(1).says("permission denied");
    let cheat = fleet
        .db
        .session_as(&approver)
        .try_sql("update fleetrender.departures set until = now()");
    assert_contains(&cheat.unwrap_err(), "permission denied");
    purge_as(&approver).success();
    fleet.render();
    assert_eq!(fleet.places("a"), "");
}
