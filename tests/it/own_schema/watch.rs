//! `watch` and `unwatch`, and what happens when the table changes afterwards.

use crate::support::{World, assert_contains};

const TABLE: &str = r#""My App"."Sites""#;

fn world() -> World {
    let mut world = World::unmigrated();
    world.set(
        "source.query",
        &format!(r#"select "Id" as tenant, 0 as cluster, 0 as batch, size from {TABLE}"#),
    );
    world.db.sql(&format!(
        r#"create schema "My App";
           create table {TABLE} ("Id" bigint, size int, seen int) partition by range ("Id");
           create table low partition of {TABLE} default;
           create view everything as table {TABLE};
           insert into {TABLE} values (7, 1, 0)"#
    ));
    world.run(&["migrate"]).success();
    world
}

/// The tenants that a write asks for. An empty name is "anything".
fn requests_of(world: &World, sql: &str) -> Vec<String> {
    world.db.sql(&format!("delete from fleetrender.requests; {sql}"));
    world.db.column("select tenant from fleetrender.requests order by id")
}

#[test]
fn the_printed_statements_watch_the_named_columns_until_unwatch() {
    let world = world();
    let printed = world.run(&["watch", TABLE, "--tenant-column", "Id", "--columns", "size", "--sql"]);
    assert_eq!(world.db.count("fleetrender.watches"), 0);
    world.db.sql(&printed.success().stdout);
    assert_eq!(requests_of(&world, "update low set size = 2"), ["7"]);
    assert_eq!(requests_of(&world, "update low set seen = 1"), [""; 0]);
    assert_eq!(requests_of(&world, r#"update low set "Id" = 8"#), ["7", "8"]);
    world.db.sql(&format!(
        "create table high partition of {TABLE} for values from (100) to (200)"
    ));
    assert_eq!(requests_of(&world, "insert into high values (100)"), ["100"]);

    world
        .run(&["watch", TABLE, "--tenant-column", "siez"])
        .exits(2)
        .says("did you mean size?");
    world.run(&["watch", "My App.Sites"]).exits(2).says("with quotes");
    world.run(&["watch", "everything"]).exits(2).says("is not a table");
    world.run(&["unwatch", "low"]).exits(2).says(TABLE);
    assert_eq!(requests_of(&world, "truncate low"), [""]);

    world.run(&["unwatch", TABLE]).success();
    assert_eq!(requests_of(&world, "insert into low values (9); truncate low"), [""; 0]);
}

#[test]
fn a_renamed_or_dropped_column_fails_no_write_and_shows_on_the_queue() {
    let mut world = world();
    world
        .run(&["watch", TABLE, "--tenant-column", "Id", "--columns", "size,seen"])
        .success();
    world.render();

    world.db.sql(&format!(
        r#"drop view everything; alter table {TABLE} drop seen; alter table {TABLE} rename "Id" to id"#
    ));
    assert_eq!(
        requests_of(
            &world,
            "insert into low values (8, 1); update low set size = 2; delete from low where id = 7"
        ),
        [""]
    );
    assert_contains(
        &world.db.slot().last_error.unwrap(),
        "names the column \"Id\", which is gone",
    );
    assert_contains(&world.run(&["status"]).exits(3).stdout, "fleetrender watch");
    world.run(&["render"]).exits(1);
    assert_contains(&world.db.slot().last_error.unwrap(), "\"Id\" does not exist");
    assert_eq!(world.remote.tenant_ids(), ["7"]);

    world.set(
        "source.query",
        &format!("select id as tenant, 0 as cluster, 0 as batch, size from {TABLE}"),
    );
    world.run(&["watch", TABLE, "--tenant-column", "id"]).success();
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["8"]);
    assert_eq!(world.db.slot().last_error, None);
}
