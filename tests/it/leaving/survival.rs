//! Nothing but time or a purge ends a grace.

use std::fs;

use super::{Fleet, TABLE};
use crate::support::{Database, GitShim, batch, values_file};

/// `a` has no row, and `b` has moved. Both have half of their grace left.
fn halfway() -> Fleet {
    let fleet = Fleet::new(&[]);
    fleet.delete("a");
    fleet.update("b", "cluster = 1");
    fleet.render();
    fleet.age("30 minutes");
    fleet
}

fn minutes_left(fleet: &Fleet) -> Vec<String> {
    let select = "select round(extract(epoch from until - now()) / 600) * 10 from fleetrender.leaving";
    fleet.db.column(select)
}

#[test]
fn a_lost_cache_and_a_command_without_the_setting_keep_the_clock() {
    let mut fleet = halfway();
    let tip = fleet.remote.tip();
    fs::remove_dir_all(fleet.cache_dir()).unwrap();
    fleet.set("removal.grace", "0s");
    fleet.render();
    assert_eq!(fleet.remote.tip(), tip);
    assert_eq!(minutes_left(&fleet), ["30"; 2]);

    fleet.set("removal.grace", "2h");
    fleet.render();
    assert_eq!(minutes_left(&fleet), ["90"; 2]);
}

#[test]
fn a_restored_or_a_new_database_starts_the_grace_again() {
    let mut fleet = halfway();
    let tip = fleet.remote.tip();
    fleet.age("1 hour");
    fleet.0.db = fleet.db.copy();
    let url = fleet.db.url();
    fleet.set("database.url", &url);
    fleet.render();
    assert_eq!(minutes_left(&fleet), ["60"; 2]);

    fleet.0.db = Database::create(&fleet.db.server);
    let url = fleet.db.url();
    fleet.set("database.url", &url);
    fleet.db.sql(TABLE);
    fleet.insert("b c d e f");
    fleet.update("b", "cluster = 1");
    fleet.run(&["migrate"]).success();
    fleet.render();
    assert_eq!(minutes_left(&fleet), ["60"; 2]);
    assert_eq!(fleet.remote.tip(), tip);
}

#[test]
fn a_pass_that_dies_after_its_push_leaves_no_old_clock_running() {
    let fleet = halfway();
    fleet.age("29 minutes");
    for change in [Fleet::insert, Fleet::delete] {
        change(&fleet, "a");
        let shim = GitShim::default();
        let pushed = shim.after("push");
        let render = fleet
            .fleetrender(&["render"])
            .set("lease.duration", "1s")
            .shim(&shim)
            .spawn();
        pushed.wait_until_reached();
        render.kill();
        pushed.open();
    }
    fleet.age("2 minutes");
    fleet.render();
    assert_eq!(fleet.places("a"), "0/0 leaving");
    assert_eq!(minutes_left(&fleet), ["60"]);
}

#[test]
fn a_row_that_is_back_and_bad_stops_the_clock_and_keeps_its_length() {
    let mut fleet = halfway();
    fleet.set("removal.grace", "0s");
    fleet
        .db
        .sql("insert into accounts (id, namespace) values ('a', 'default')");
    fleet.run(&["render"]).exits(3);
    assert_eq!(fleet.leaving(), ["b cluster-0"]);
    fleet.age("1 hour");
    fleet.delete("a");
    fleet.render();
    assert_eq!(fleet.leaving(), ["a cluster-0"]);
    assert_eq!(minutes_left(&fleet), ["60"]);
}

#[test]
fn what_a_person_deletes_in_git_is_put_back() {
    let fleet = halfway();
    let files = fleet.remote.files();
    for name in [
        &values_file(0, 0, "a"),
        "clusters/cluster-0/networking-values.yaml",
        "clusters/cluster-0",
    ] {
        fleet.remote.push_edit("Tidy up", |root| {
            let path = root.join(name);
            fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).unwrap();
        });
        fleet.render();
        assert_eq!(fleet.remote.files(), files, "without {name:?}");
        assert_eq!(minutes_left(&fleet), ["30"; 2]);
    }
}

#[test]
fn a_branch_that_is_gone_is_not_filled_without_those_who_are_leaving() {
    let fleet = halfway();
    fleet.remote.git(&["update-ref", "-d", "refs/heads/main"]);
    fleet.run(&["render"]).exits(1).says("remove or change 2 tenants");
    assert_eq!(fleet.remote.tip(), None);

    fleet
        .db
        .sql("select fleetrender.purge(tenant) from fleetrender.leaving");
    fleet.render();
    assert_eq!(
        [fleet.places("a"), fleet.places("f")],
        ["", &format!("0/{} live", batch(1))]
    );
}
