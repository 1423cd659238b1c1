//! A published tenant's row goes bad: the limits, namespaces and `source.schema`.

use super::fixture::*;
use crate::support::{World, assert_contains, assert_lacks};

/// A source with no constraints, in which `a` and `b` share a batch and are published.
fn loose_source() -> World {
    let mut world = World::migrated();
    world.db.sql(
        "create table fleet (tenant text, cluster text default 'east', batch int default 0, state text,
                             namespace text, \"values\" jsonb, routing jsonb, problem text, size int default 1);
         insert into fleet (tenant) values ('a'), ('b')",
    );
    world.set("source.query", "select * from fleet");
    world.render();
    world
}

/// Each statement in turn makes `a` bad, while `b` changes. Mending the row ends the hold.
#[track_caller]
fn each_holds_only_a(statements: impl IntoIterator<Item = String>) {
    let world = loose_source();
    let before = world.remote.tenant("a");
    for (size, sql) in (2..).zip(statements) {
        world.db.sql(&format!("update fleet set size = {size}; {sql}"));
        world.run(&["render"]).exits(3);
        assert_eq!(held(&world), ["a"], "{sql}");
        assert_eq!(world.remote.tenant("a"), before, "{sql}");
        assert_eq!(world.remote.tenant("b").entry["size"], size, "{sql}");
        world
            .db
            .sql("delete from fleet where tenant = 'a'; insert into fleet (tenant) values ('a')");
    }
    world.db.sql("update fleet set size = 0");
    world.render();
    assert_eq!(world.remote.tenant("a").entry["size"], 0);
}

fn set_a(assignment: impl AsRef<str>) -> String {
    format!("update fleet set {} where tenant = 'a'", assignment.as_ref())
}

/// An entry of this many levels, counting the entry itself.
fn nested(levels: usize) -> String {
    format!("\"values\" = '{}1{}'", "{\"k\":".repeat(levels), "}".repeat(levels))
}

fn sized(kibibytes: usize) -> String {
    format!("\"values\" = jsonb_build_object('k', repeat('x', {kibibytes} * 1024))")
}

#[test]
fn a_problem_holds_its_tenant() {
    each_holds_only_a(["problem = 'not paid'", "problem = ''"].map(set_a));
}

#[test]
fn two_rows_that_disagree_hold_their_tenant() {
    each_holds_only_a(["insert into fleet (tenant, size) values ('a', 99)".to_owned()]);
}

#[test]
fn an_entry_that_is_too_large_or_too_deep_holds_its_tenant() {
    each_holds_only_a([sized(256), sized(4096), nested(33), nested(500)].map(set_a));
}

#[test]
fn an_entry_within_the_limits_is_published_and_can_be_read_again() {
    let world = loose_source();
    for assignment in [sized(255), nested(32)] {
        world.db.sql(&set_a(assignment));
        let tip = world.remote.tip();
        world.render();
        assert_ne!(world.remote.tip(), tip);
        world.run(&["diff"]).success();
    }
}

#[test]
fn a_bad_newcomer_stays_out_of_every_file() {
    let world = loose_source();
    world
        .db
        .sql("insert into fleet (tenant, cluster, problem) values ('c', 'west', 'not paid')");
    render_publishes_nothing(&world);
    world.run(&["render"]).exits(3).says("not paid");
}

#[test]
fn the_tenant_that_has_a_namespace_in_git_keeps_it_and_is_still_updated() {
    each_holds_only_a([set_a("namespace = 'tenant-b'")]);
}

#[test]
fn two_newcomers_never_share_a_namespace() {
    let world = loose_source();
    world
        .db
        .sql("insert into fleet (tenant, namespace, batch) values ('c', 'same', 0), ('d', 'same', 1)");
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["c", "d"]);
}

#[test]
fn a_namespace_is_free_in_another_cluster_and_once_its_tenant_has_left_and_the_window_has_passed() {
    let mut world = loose_source();
    world.set("guard.window", "1ms");
    world.db.sql("delete from fleet where tenant = 'b'");
    world.render();
    world.db.sql(
        "insert into fleet (tenant, cluster, namespace) values ('c', 'west', 'tenant-a'), ('d', 'east', 'tenant-b')",
    );
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["a", "c", "d"]);
}

#[test]
fn an_entry_that_fails_the_schema_is_held_and_its_batch_moves_on() {
    let mut world = fleet(5);
    let schema = r#"{"required": ["namespace"], "properties": {"replicas": {"type": "integer"}}}"#;
    world.set("source.schema", &world.write("entry.json", schema));
    world.set("redact", "replicas");
    let before = world.remote.tenant("t00");
    world
        .db
        .update_instance("t00", r#"overrides = '{"replicas": "several"}'"#);
    world.db.update_instance("t01", r#"overrides = '{"replicas": 3}'"#);
    let output = world.run(&["render"]);

    output.exits(3).says("source.schema").says("replicas");
    assert_lacks(&output.stderr, "several");
    assert_eq!(held(&world), ["t00"]);
    assert_eq!(world.remote.tenant("t00"), before);
    assert_eq!(world.remote.tenant("t01").entry["replicas"], 3);

    world.db.update_instance("t00", r#"overrides = '{"replicas": 2}'"#);
    world.render();
    assert_eq!(world.remote.tenant("t00").entry["replicas"], 2);
}

#[test]
fn a_schema_that_cannot_be_used_is_a_wrong_setting() {
    let world = World::migrated();
    for path in [world.write("invalid.json", r#"{"type": 7}"#), "missing.json".into()] {
        world
            .fleetrender(&["render"])
            .set("source.schema", path)
            .run()
            .exits(2)
            .says("source.schema");
    }
}

#[test]
fn a_bad_row_cannot_be_approved() {
    let world = loose_source();
    world.db.sql(&set_a("namespace = 'kube-system'"));
    render_publishes_nothing(&world);
    let output = world.run(&["approve", "--yes"]);
    assert_contains(&output.exits(3).stderr, "mended");
    render_publishes_nothing(&world);
}
