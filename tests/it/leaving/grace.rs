//! A tenant whose row is gone.

use super::Fleet;
use crate::support::{assert_contains, batch};

#[test]
fn a_deleted_tenant_is_stopped_and_comes_back_with_the_same_bytes() {
    let fleet = Fleet::new(&[("guard.max_changes", "0"), ("guard.max_stops", "0")]);
    let before = fleet.remote.files();
    fleet.delete("b");
    fleet.render();
    assert_eq!(fleet.places("b"), "0/0 leaving");
    assert_eq!(fleet.remote.last_commit().subject(), "Start to remove b (cluster-0)");
    assert_eq!(
        fleet
            .db
            .sql("select tenant, cluster, namespace, (until - since)::text from fleetrender.leaving"),
        [["b", "cluster-0", "tenant-b", "01:00:00"]]
    );

    fleet.insert("b");
    fleet.render();
    assert_eq!(fleet.remote.files(), before);
    assert!(fleet.leaving().is_empty());
}

#[test]
fn the_daemon_wakes_by_itself_when_a_grace_ends_and_the_record_names_who_deleted_the_row() {
    let slow = [
        ("removal.grace", "2s"),
        ("render.poll_interval", "1h"),
        ("render.stale_after", "1h"),
    ];
    let fleet = Fleet::new(&slow);
    let daemon = fleet.daemon();
    fleet
        .db
        .sql("begin; set local fleetrender.actor = 'dana'; delete from accounts where id = 'a'; commit");
    fleet.wait_for_places("a", "");
    daemon.wait_for_passes(&[("reason", "due"), ("outcome", "pushed")], 1);
    assert_eq!(
        fleet.db.sql(
            "select action, requested_by::text, (published_at - lag(published_at) over (order by commit_number) >= '2s')::text
             from fleetrender.changes where tenant = 'a' order by commit_number desc limit 1"
        ),
        [["remove", "{dana}", "true"]]
    );
    assert!(fleet.leaving().is_empty());
    assert_eq!(fleet.db.count("fleetrender.vacancies where tenant = 'a'"), 1);
}

#[test]
fn truncate_stops_nobody_and_an_approval_only_starts_the_grace() {
    let fleet = Fleet::new(&[]);
    let before = fleet.remote.tip();
    fleet.db.sql("truncate accounts");
    fleet.run(&["render"]).exits(3);
    assert_eq!(fleet.remote.tip(), before);
    assert_eq!(fleet.holds()[0], "a disruptions remove");
    fleet
        .run(&["approve", "--keep-missing", "--yes"])
        .prints("Nothing to approve");

    fleet
        .run(&["approve", "--limit=2", "--yes"])
        .success()
        .prints("remove 2 tenants");
    fleet.run(&["render"]).exits(3);
    assert_eq!(fleet.leaving(), ["a cluster-0", "b cluster-0"]);
    assert_eq!(fleet.places("c"), "0/0 live");

    // The others are still held, and the end of a grace does not join them.
    fleet.age("1 hour");
    fleet.run(&["render"]).exits(3);
    assert_eq!(fleet.remote.tenant_ids(), ["c", "d", "e", "f"]);
}

#[test]
fn a_newcomer_waits_for_the_namespace_of_a_leaving_tenant() {
    let fleet = Fleet::new(&[("guard.window", "1s")]);
    let _daemon = fleet.daemon();
    fleet.delete("a");
    fleet.wait_for_places("a", "0/0 leaving");
    fleet
        .db
        .sql("insert into accounts (id, namespace) values ('heir', 'tenant-a')");
    fleet.wait_until_idle();
    let why = fleet.run(&["why", "heir", "--json"]).json();
    assert_eq!(why["verdict"], "scheduled");
    assert_contains(why["summary"].as_str().unwrap(), "`fleetrender purge a`");

    fleet.run(&["purge", "a", "--yes"]).success();
    fleet.wait_for_places("heir", "0/0 live");
    let subjects = Vec::from_iter(fleet.remote.commits().iter().map(|it| it.subject().to_owned()));
    assert_eq!(subjects[2..], ["Remove a (cluster-0)", "Add heir (cluster-0)"]);
}

#[test]
fn a_change_of_namespace_waits_for_a_person() {
    let fleet = Fleet::new(&[]);
    fleet.update("a", "namespace = 'other'");
    fleet
        .run(&["render"])
        .exits(3)
        .says("namespace tenant-a on cluster-0 would be deleted at once");
    assert_eq!(fleet.holds(), ["a namespace_change move"]);
    fleet.run(&["approve", "--yes"]).success();
    fleet.render();
    assert_eq!(fleet.remote.tenant("a").entry["namespace"], "other");
}

#[test]
fn without_a_grace_nothing_is_kept_and_a_row_may_say_leaving_itself() {
    let fleet = Fleet::new(&[("removal.grace", "0s")]);
    fleet.update("a", "state = 'leaving'");
    fleet.update("b", "cluster = 1");
    fleet.render();
    assert_eq!([fleet.places("a"), fleet.places("b")], ["0/0 leaving", "1/0 live"]);
    assert!(fleet.leaving().is_empty());
    fleet.delete("a");
    fleet.render();
    assert_eq!(fleet.places("a"), "");
}

#[test]
fn a_tenant_that_comes_back_in_a_rollout_waits_for_its_wave() {
    let waves = [
        ("rollout.keys", "image"),
        ("rollout.threshold", "1"),
        ("rollout.waves", "1, 100%"),
    ];
    let fleet = Fleet::new(&waves);
    fleet.delete("f");
    fleet.db.sql("update accounts set image = 'v2'");
    fleet.render();
    assert_eq!(fleet.db.value("select tenants from fleetrender.rollouts"), "5");

    fleet.db.sql("insert into accounts (id, image) values ('f', 'v2')");
    fleet.render();
    assert_eq!(fleet.places("f"), format!("0/{} live", batch(1)));
    assert_eq!(fleet.remote.tenant("f").entry["image"]["tag"], "v1");
    fleet.run(&["rollout", "promote", "--all"]).success();
    fleet.render();
    assert_eq!(fleet.remote.tenant("f").entry["image"]["tag"], "v2");
}

#[test]
fn a_tenant_that_left_with_a_version_that_was_reverted_comes_back_without_it() {
    let fleet = Fleet::new(&[
        ("rollout.keys", "image"),
        ("rollout.threshold", "1"),
        ("rollout.waves", "1, 100%"),
    ]);
    fleet.db.sql("update accounts set image = 'v2'");
    fleet.render();
    let first = fleet
        .db
        .value("select tenant from fleetrender.changes where rollout = 1");
    fleet.delete(&first);
    fleet.render();
    fleet.run(&["rollout", "revert"]).success();
    fleet.render();

    fleet
        .db
        .sql(&format!("insert into accounts (id, image) values ('{first}', 'v2')"));
    fleet.render();
    let entry = fleet.remote.tenant(&first).entry;
    assert_eq!([&entry["state"], &entry["image"]["tag"]], ["live", "v1"]);
    assert_eq!(
        fleet
            .db
            .value("select released || '/' || tenants from fleetrender.rollouts"),
        "0/6"
    );
}

#[test]
fn a_tenant_that_left_with_a_version_that_was_superseded_does_not_wait_on_it() {
    let fleet = Fleet::new(&[
        ("rollout.keys", "image"),
        ("rollout.threshold", "1"),
        ("rollout.waves", "1, 100%"),
    ]);
    fleet.db.sql("update accounts set image = 'v2'");
    fleet.render();
    let first = fleet
        .db
        .value("select tenant from fleetrender.changes where rollout = 1");
    fleet.delete(&first);
    fleet.run(&["rollout", "revert"]).success();
    fleet.render();
    fleet.db.sql("update accounts set image = 'v3'");
    fleet.render();

    fleet
        .db
        .sql(&format!("insert into accounts (id, image) values ('{first}', 'v3')"));
    fleet.render();
    assert_eq!(fleet.remote.tenant(&first).entry["image"]["tag"], "v3");
}

#[test]
fn wrong_settings_are_refused_with_the_fix() {
    let fleet = Fleet::new(&[]);
    let status = |settings: &[(&str, &str)]| fleet.fleetrender(&["status"]).set_all(settings).run();
    status(&[("moves.overlap", "true")]).exits(2).says("set argo.url");
    status(&[("moves.overlap", "true"), ("removal.grace", "0s")])
        .exits(2)
        .says("set removal.grace");
    status(&[("removal.grace", "soon")])
        .exits(2)
        .says("removal.grace")
        .says("a duration");
    let doctor = fleet.fleetrender(&["doctor"]).set("removal.grace", "0s").run();
    doctor.success().prints("removal.grace is off");
}
