//! `applied_at` in the history.

use super::argo::{Argo, application, recorded};
use super::tracking::{add, expect, tracked_world};
use super::{BATCH, NETWORKING};
use crate::support::{World, assert_contains, assert_lacks, eventually_eq};

fn sync(world: &World, argo: &Argo) {
    let tip = world.remote.tip().unwrap();
    for file in [BATCH, NETWORKING] {
        argo.put(application(&recorded("synced"), file, &tip));
    }
}

fn set_port(world: &World, port: u16) {
    let update = format!("update groudon.tenant_databases set port = {port} where tenant_id = 'acme'");
    world.db.sql(&update);
    world.wait_until_idle();
}

/// The oldest first. Empty for one that has not been seen.
fn arrivals(world: &World) -> Vec<String> {
    let select = "select applied_at from fleetrender.changes where tenant = 'acme' order by commit_number";
    world.db.column(select)
}

#[track_caller]
fn wait_for_arrivals(world: &World, expected: &[bool]) {
    let seen = || Vec::from_iter(arrivals(world).iter().map(|time| !time.is_empty()));
    eventually_eq("which changes have arrived", seen, expected);
}

#[test]
fn each_change_keeps_the_time_at_which_it_was_first_seen() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let daemon = world.daemon();
    add(&world, "stays");
    add(&world, "acme");
    assert_eq!(arrivals(&world), [""]);
    sync(&world, &argo);
    wait_for_arrivals(&world, &[true]);
    let first = arrivals(&world).remove(0);

    // Argo CD goes straight to the second of these.
    set_port(&world, 1);
    set_port(&world, 2);
    sync(&world, &argo);
    wait_for_arrivals(&world, &[true, false, true]);

    // Back to the very entry of the first change, and over a restart.
    set_port(&world, 5432);
    daemon.stop().success();
    let _daemon = world.daemon();
    expect(&world, "acme", "on_its_way");
    wait_for_arrivals(&world, &[true, false, true, false]);
    sync(&world, &argo);
    wait_for_arrivals(&world, &[true, false, true, true]);

    world.db.delete_tenant("acme");
    world.wait_until_idle();
    sync(&world, &argo);
    wait_for_arrivals(&world, &[true, false, true, true, true]);
    assert_eq!(arrivals(&world)[0], first);
    assert_eq!(world.db.count("fleetrender.changes where applied_at < published_at"), 0);
    let said = world.run(&["history", "--tenant=acme"]).stdout;
    assert_contains(&said, "after the push");
    assert_contains(&said, "not seen in Argo CD");
}

#[test]
fn a_change_back_to_what_the_cluster_still_has_arrives_with_no_news_from_argo_cd() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let daemon = world.daemon();
    add(&world, "acme");
    sync(&world, &argo);
    wait_for_arrivals(&world, &[true]);
    daemon.stop().success();
    for port in [1, 5432] {
        world
            .db
            .sql(&format!("update groudon.tenant_databases set port = {port}"));
        world.render();
    }
    let _daemon = world.daemon();
    wait_for_arrivals(&world, &[true, false, true]);
}

#[test]
fn while_argo_cd_cannot_be_seen_nobody_is_told_that_a_tenant_serves() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let daemon = world.daemon();
    add(&world, "acme");
    sync(&world, &argo);
    expect(&world, "acme", "applied | true");
    let heading = || {
        let page = daemon.get("/?tenant=acme").body;
        let (_, rest) = page.split_once("<h3").unwrap();
        rest.split_once("</h3>").unwrap().0.to_owned()
    };
    assert_contains(&heading(), "serving since");

    argo.state().token = "another".into();
    argo.state().streams.clear();
    eventually_eq(
        "the error",
        || world.db.count("fleetrender.tracking where error is not null"),
        1,
    );
    assert_contains(&heading(), "not known");
    assert_lacks(&heading(), "serving");
    assert_contains(&daemon.get("/").body, "In Argo CD, when it was last seen: 1 applied");
    assert_eq!(world.run(&["why", "acme", "--json"]).json()["verdict"], "unknown");
    // As `deliveries.ready` stays true.
    world.run(&["wait", "acme", "--timeout=1s"]).success();
}
