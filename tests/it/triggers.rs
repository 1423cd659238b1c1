//! Which writes ask for a render, and what that costs the writer.

use crate::support::{Database, World};

/// For each table: a row for the tenant or version `spare`, its key, and a real change.
const TABLES: [(&str, &str, &str, &str); 5] = [
    (
        "honcho_versions",
        "('spare', 'repository', 'tag')",
        "id",
        "image_tag = 'next'",
    ),
    ("tenants", "('spare')", "id", "id = 'renamed'"),
    (
        "tenant_databases",
        "('spare', 'host', 1, 'name', 'ref')",
        "tenant_id",
        "port = 2",
    ),
    (
        "honcho_instances",
        "('spare', '2.10')",
        "tenant_id",
        "status = 'stopped'",
    ),
    (
        "tenant_batch_allocations",
        "('spare', 0, 0)",
        "tenant_id",
        "batch_index = 1",
    ),
];

/// The requests that the statements add, as `table operation tenant`.
fn requests_of(db: &Database, sql: &str) -> Vec<String> {
    let last = db.value("select coalesce(max(id), 0) from fleetrender.requests");
    db.sql(sql);
    db.column(&format!(
        "select concat_ws(' ', table_name, lower(operation), tenant)
         from fleetrender.requests where slot = 'helm_render' and id > {last} order by id"
    ))
}

#[test]
fn every_table_asks_for_a_render_on_every_verb() {
    for (table, row, key, change) in TABLES {
        let world = World::migrated();
        world.db.add_tenant("acme");
        if key == "tenant_id" {
            world.db.sql("insert into groudon.tenants values ('spare')");
        }
        for (verb, sql) in [
            ("insert", format!("insert into groudon.{table} values {row}")),
            (
                "update",
                format!("update groudon.{table} set {change} where {key} = 'spare'"),
            ),
            (
                "delete",
                format!("delete from groudon.{table} where {key} in ('spare', 'renamed')"),
            ),
            ("truncate", format!("truncate groudon.{table} cascade")),
        ] {
            let requests = requests_of(&world.db, &sql);
            let expected = format!("{table} {verb}");
            assert!(
                requests.iter().any(|seen| seen.contains(&expected)),
                "{sql} gave {requests:?}"
            );
        }
    }
}

#[test]
fn a_change_in_any_table_reaches_the_remote() {
    // Enough tenants that a move and a removal stay within guard.max_fraction.
    let world = World::published(&["acme", "globex", "hooli", "initech", "umbrella"]);
    let _daemon = world.daemon();
    let acme_after = |sql: &str| {
        world.db.sql(sql);
        world.wait_until_idle();
        world.remote.tenants().remove("acme")
    };

    let acme = acme_after("update groudon.honcho_versions set image_tag = '3.0'").unwrap();
    assert_eq!(acme.entry["image"]["tag"], "3.0");
    let acme = acme_after("update groudon.tenant_databases set port = 6432").unwrap();
    assert_eq!(acme.entry["database"]["port"], 6432);
    let acme = acme_after(r#"update groudon.honcho_instances set overrides = '{"a": 1}'"#).unwrap();
    assert_eq!(acme.entry["a"], 1);
    let move_acme = "update groudon.tenant_batch_allocations set batch_index = 4 where tenant_id = 'acme'";
    assert_eq!(acme_after(move_acme).unwrap().batch, 4);
    assert_eq!(acme_after("delete from groudon.tenants where id = 'acme'"), None);
}

#[test]
fn a_request_names_the_tenant_and_a_shared_table_names_none() {
    let world = World::published(&["acme", "globex"]);
    world.db.update_instance("acme", "status = 'stopped'");
    world.db.sql("update groudon.honcho_versions set image_tag = '3.0'");

    let tenants = "select tenant from fleetrender.requests where slot = 'helm_render' order by id";
    assert_eq!(world.db.column(tenants), ["acme", ""]);
}

#[test]
fn writes_that_change_nothing_ask_for_nothing() {
    let world = World::published(&["acme"]);
    for (table, _, key, _) in TABLES {
        for sql in [
            format!("update groudon.{table} set {key} = {key}"),
            format!("update groudon.{table} set {key} = 'other' where false"),
            format!("insert into groudon.{table} table groudon.{table} on conflict do nothing"),
            format!("delete from groudon.{table} where false"),
            format!("begin; truncate groudon.{table} cascade; rollback"),
        ] {
            assert_eq!(requests_of(&world.db, &sql), [""; 0], "{sql}");
        }
    }
    assert_eq!(world.db.slot().status, "idle");
}

#[test]
fn two_rows_that_trade_values_are_a_change() {
    let world = World::published(&["acme", "globex"]);
    let trade = "update groudon.tenant_databases
                 set name = case tenant_id when 'acme' then 'honcho_globex' else 'honcho_acme' end";
    assert_ne!(requests_of(&world.db, trade), [""; 0]);
}

#[test]
fn a_bulk_statement_adds_a_few_requests() {
    let world = World::migrated();
    world.db.populate(3_000);
    let loaded = world.db.slot().waiting;
    assert!((1..=25).contains(&loaded), "five statements added {loaded} requests");

    let requests = requests_of(&world.db, "update groudon.tenant_databases set port = 6432");
    assert!((1..=5).contains(&requests.len()), "{requests:?}");
}

#[test]
fn a_writer_needs_no_right_on_our_schema() {
    let world = World::migrated();
    let role = world.db.create_role();
    world.db.sql(&format!(
        "grant usage on schema groudon to {role};
         grant all on all tables in schema groudon to {role}"
    ));
    let mut writer = world.db.session_as(&role);

    writer.sql("set search_path = ''");
    writer.sql(&Database::tenant_sql("acme", 0, 0));
    writer.sql("truncate groudon.tenant_databases");

    let roles = "select distinct role from fleetrender.requests";
    assert_eq!(world.db.column(roles), [role]);
    assert!(writer.try_sql("delete from fleetrender.requests").is_err());
}

#[test]
fn writers_of_different_tenants_never_wait_for_each_other() {
    let world = World::published(&["acme", "globex"]);
    let mut writers = [world.db.session(), world.db.session()];
    for (writer, tenant) in writers.iter_mut().zip(["acme", "globex"]) {
        writer.sql("begin; set local lock_timeout = '1ms'");
        writer.sql(&Database::tenant_sql(&format!("{tenant}-eu"), 0, 0));
        writer.sql(&format!(
            "delete from groudon.tenant_databases where tenant_id = '{tenant}'"
        ));
    }
    for writer in writers.iter_mut().rev() {
        writer.sql("commit");
    }

    let tenants = "select distinct tenant from fleetrender.requests where tenant is not null order by 1";
    assert_eq!(world.db.column(tenants), ["acme", "acme-eu", "globex", "globex-eu"]);
}

#[test]
fn rows_that_arrive_by_logical_replication_ask_too() {
    let world = World::published(&["acme"]);
    let as_replica = "set session_replication_role = replica;
                      update groudon.tenant_databases set port = 6432";
    assert_ne!(requests_of(&world.db, as_replica), [""; 0]);
}
