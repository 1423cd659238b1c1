//! An incremental pass finds its tenants by index, as Postgres's own counters show.

use super::{KEY_TYPES, id, last_scope, without_timers};
use crate::support::{Database, World, eventually_eq};

const ROWS: usize = 20_000;

/// Rows read from the source's tables so far, in scans of a table or of an index.
fn rows_read(world: &World) -> usize {
    // A session reports its counts at the latest when it ends.
    let others = "pg_stat_activity where datname = current_database() and pid <> pg_backend_pid()";
    eventually_eq("other sessions", || world.db.count(others), 0);
    let sum = "select (select sum(seq_tup_read) from pg_stat_user_tables where schemaname <> 'fleetrender')
                    + (select sum(idx_tup_read) from pg_stat_user_indexes where schemaname <> 'fleetrender')";
    world.db.value(sum).parse().unwrap()
}

/// A daemon starts with a full pass, so the cost of one is measured first and taken off.
fn assert_few_rows_are_read(world: &World, change: &str) {
    let before = rows_read(world);
    world.render();
    let (published, after_full) = (world.remote.tenant_ids().len(), rows_read(world));
    let full = after_full - before;
    assert!(full >= ROWS, "a full pass read only {full} rows");

    let daemon = world.daemon();
    world.db.sql(change);
    world.wait_until_idle();
    daemon.stop().success();
    assert_eq!(
        (last_scope(world).as_str(), world.remote.tenant_ids().len()),
        ("incremental", published + 1)
    );
    let both = rows_read(world) - after_full;
    assert!(
        both.abs_diff(full) < 100,
        "a full pass read {full} rows, and with `{change}` it was {both}"
    );
}

#[test]
fn text_integer_and_uuid_keys_are_looked_up_by_index() {
    for key_type in KEY_TYPES {
        let mut world = without_timers(World::migrated());
        // Most rows are left out, by a column with no index: the table is large and the fleet is quick to render.
        world.set(
            "source.query",
            "select id as tenant, 0 as cluster, 0 as batch from apps where is_wanted",
        );
        world.db.sql(&format!(
            "create table apps (id {key_type} primary key, is_wanted boolean);
             insert into apps select {}, n <= 3 from generate_series(1, {ROWS}) n;
             analyze apps",
            id(key_type, "n")
        ));
        world.run(&["watch", "apps", "--tenant-column", "id"]).success();
        // Another watched table may name tenants that this type can't hold.
        let strangers = "insert into fleetrender.requests (tenant, operation)
                         values ('acme', 'UPDATE'), ('9223372036854775808', 'UPDATE')";
        assert_few_rows_are_read(
            &world,
            &format!("insert into apps values ({}, true); {strangers}", id(key_type, 0)),
        );
    }
}

#[test]
fn the_filter_reaches_every_table_of_the_reference_view() {
    let mut world = without_timers(World::migrated());
    world.set(
        "source.query",
        "select * from groudon.fleet where md5(tenant) < '004' or tenant || '' = 'acme'",
    );
    world.db.populate(ROWS);
    assert_few_rows_are_read(&world, &Database::tenant_sql("acme", 0, 0));
}
