//! `diff` shows what a pass would commit and hold, and changes nothing.

use std::process::Command;

use serde_json::json;

use super::fixture::*;
use crate::support::{Scratch, World, assert_contains, assert_lacks, read_folder, run, write_file};

/// One tenant for each thing that a pass can do, and three stops that it would hold.
fn with_changes() -> World {
    let world = fleet_with(10, &[("guard.max_stops", "2")]);
    delete(&world.db, 0..1);
    set_port(&world.db, 1..2, 6000);
    update(&world.db, "tenant_batch_allocations", 2..3, "batch_index = 1");
    set_status(&world.db, 5..8, "stopped");
    add(&world.db, 10..11);
    world
}

/// Every row of our own tables.
fn bookkeeping(world: &World) -> String {
    world.db.value("select schema_to_xml('fleetrender', true, false, '')")
}

#[test]
fn with_no_difference_it_exits_with_zero() {
    let world = fleet(2);
    assert_contains(&world.run(&["diff"]).success().stdout, "nothing");
    let report = world.run(&["diff", "--json"]).success().json();
    assert_eq!(
        [&report["changes"], &report["holds"], &report["patch"]],
        [&json!([]), &json!([]), &json!("")]
    );
}

#[test]
fn it_shows_each_tenant_the_holds_and_a_patch() {
    let output = with_changes().run(&["diff"]);
    output.exits(3);
    let by_tenant = [
        "remove t00",
        "update t01",
        "database.port: 5432 -> 6000",
        "move t02",
        "add t10",
    ];
    let holds = ["guard.max_stops", "stop t05"];
    let patch = [&format!("--- a/{BATCH_0}"), "+      port: 6000"];
    [&by_tenant[..], &holds, &patch]
        .concat()
        .iter()
        .for_each(|part| assert_contains(&output.stdout, part));
    assert_lacks(&output.stdout, "state: \"stopped\"\n");
}

#[test]
fn json_names_each_change_and_each_hold() {
    let world = with_changes();
    let report = world.run(&["diff", "--json"]).exits(3).json();
    let pairs = |list: &str, [first, second]: [&str; 2]| {
        json!(
            report[list]
                .as_array()
                .unwrap()
                .iter()
                .map(|item| [&item[first], &item[second]])
                .collect::<Vec<_>>()
        )
    };
    assert_eq!(
        pairs("changes", ["tenant", "action"]),
        json!([["t00", "remove"], ["t01", "update"], ["t02", "move"], ["t10", "add"]])
    );
    assert_eq!(
        pairs("holds", ["subject", "cause"]),
        json!([["t05", "stops"], ["t06", "stops"], ["t07", "stops"]])
    );
    assert_eq!(report["tip"], json!(world.remote.tip()));
}

#[test]
fn its_patch_is_what_the_next_pass_commits() {
    let world = with_changes();
    let folder = Scratch::default();
    world
        .remote
        .files()
        .iter()
        .for_each(|(path, text)| write_file(&folder.join(path), text));
    let report = world.run(&["diff", "--json"]).exits(3).json();
    let patch = world.write("next.patch", report["patch"].as_str().unwrap());
    run(Command::new("git")
        .args(["init", "--quiet", "--template="])
        .current_dir(&*folder))
    .success();
    run(Command::new("git").args(["apply", &patch]).current_dir(&*folder)).success();
    std::fs::remove_dir_all(folder.join(".git")).unwrap();

    world.run(&["render"]).exits(3);
    assert_eq!(read_folder(&folder), world.remote.files());
}

#[test]
fn it_changes_neither_the_database_nor_the_remote() {
    let world = with_changes();
    let before = (bookkeeping(&world), world.remote.tip());
    world.run(&["diff"]).exits(3);
    assert_eq!((bookkeeping(&world), world.remote.tip()), before);
}

#[test]
fn it_does_not_adopt_the_tip() {
    let world = fleet(5);
    squash(&world);
    world.run(&["diff"]).success();
    add(&world.db, 5..6);
    render_publishes_nothing(&world);
}

#[test]
fn it_works_while_paused_and_shows_what_an_approval_released() {
    let world = fleet(10);
    delete(&world.db, 0..10);
    render_publishes_nothing(&world);
    world.run(&["pause"]).success();
    assert_eq!(world.run(&["diff", "--json"]).exits(3).json()["changes"], json!([]));

    approve(&world, &["--tenant", "t03"]);
    let report = world.run(&["diff", "--json"]).exits(3).json();
    assert_eq!(report["changes"][0]["tenant"], "t03");
    assert_eq!(report["holds"].as_array().unwrap().len(), 9);
}

#[test]
fn redacted_values_show_in_neither_diff_nor_approve() {
    let world = fleet_with(2, &[("redact", "database.host"), ("guard.max_changes", "0")]);
    update(&world.db, "tenant_databases", 0..1, "host = 'hidden.internal'");
    render_publishes_nothing(&world);
    for command in [&["diff"][..], &["approve", "--yes"], &["diff"], &["diff", "--json"]] {
        let output = format!("{:?}", world.run(command));
        assert_contains(&output, "database.host");
        assert_lacks(&output, ".internal");
    }
    assert_lacks(&bookkeeping(&world), ".internal");
}
