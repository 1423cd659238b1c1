//! The page, and the commands beside it, leave out nothing that matters.

use super::section;
use crate::guard::fixture::{delete, fleet, fleet_with, set_status};
use crate::support::{World, assert_contains, assert_lacks};

#[test]
fn wherever_approve_is_suggested_it_says_what_that_would_do() {
    let world = fleet_with(10, &[("guard.max_disruptions", "1"), ("guard.max_stops", "1")]);
    delete(&world.db, 0..1);
    world.render();
    delete(&world.db, 1..7);
    set_status(&world.db, 7..9, "stopped");
    let effect = "would remove 6 tenants, stop 2 tenants";
    assert_contains(&world.run(&["diff"]).stdout, effect);
    world.run(&["render"]).exits(3).says(effect);
    assert_contains(&world.run(&["status"]).stdout, effect);
    assert_contains(&world.run(&["why", "t01"]).stdout, "approving would remove this tenant");
    let holds = world.run(&["status", "--json"]).json()["holds"].take();
    assert_eq!(holds[0]["effect"], serde_json::json!({"remove": 6}));

    let page = world.daemon().get("/").body;
    assert_contains(&section(&page, "summary"), effect);
    assert_contains(&section(&page, "holds"), "6 tenants would be removed");
    assert_contains(&section(&page, "holds"), "2 tenants would be stopped");
}

#[test]
fn a_list_of_holds_that_is_cut_says_so() {
    let world = fleet(49);
    world
        .db
        .sql("update groudon.honcho_instances set namespace = 'Bad ' || tenant_id");
    let daemon = world.daemon();
    assert_contains(&section(&daemon.get("/").body, "holds"), "And 19 more reasons");
    let status = world.run(&["status"]).stdout;
    assert_contains(&status, "And 19 more reasons");
    assert_lacks(&status, "approve");
}

#[test]
fn a_push_that_keeps_failing_takes_one_line() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("bolt");
    for (words, times) in [("the disk is full", 2), ("try again in N s", 12)] {
        for time in 0..times {
            world.remote.refuse_pushes(&words.replace('N', &time.to_string()));
            world.run(&["render"]).exits(1);
        }
    }
    world.run(&["pause"]).success();
    let passes = section(&world.fleetrender(&["run"]).daemon().get("/").body, "passes");
    assert_eq!(passes.matches("<tr id=").count(), 3, "{passes}");
    for part in [
        "12 times",
        "try again in 11 s",
        " 2 times",
        "the disk is full",
        "Add acme",
    ] {
        assert_contains(&passes, part);
    }
}

#[test]
fn with_a_trigger_disabled_all_is_not_well() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();
    world
        .db
        .sql("alter table groudon.tenants disable trigger fleetrender_rows");
    let page = daemon.get("/").body;
    assert_contains(&page, "a trigger is disabled on groudon.tenants");
    assert_lacks(&page, "All is well");
}
