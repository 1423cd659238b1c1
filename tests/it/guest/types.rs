//! Columns of every type, long names, and databases that are not UTF-8.

use serde_json::{Value, json};

use crate::support::{World, assert_contains};

fn with_columns(columns: &str) -> World {
    let mut world = World::unmigrated();
    world.set(
        "source.query",
        &format!("select 'acme' as tenant, 0 as cluster, 0 as batch, {columns}"),
    );
    world.run(&["migrate"]).success();
    world
}

fn entry(world: &World) -> Value {
    serde_json::to_value(world.remote.tenant("acme").entry).unwrap()
}

#[test]
fn a_column_of_any_built_in_type_fails_no_pass() {
    let types = World::unmigrated().db.column(
        "select format('null::%s as c%s', oid::regtype, oid) from pg_type
         where typnamespace = 'pg_catalog'::regnamespace and typtype in ('b', 'r', 'm') and typarray <> 0
         union all
         select format('array[null::%s] as a%s', oid::regtype, oid) from pg_type
         where typnamespace = 'pg_catalog'::regnamespace and typtype in ('b', 'r', 'm') and typarray <> 0",
    );
    assert!(types.len() > 120);
    let world = with_columns(&types.join(", "));
    world.render();
    assert_eq!(entry(&world)["a4451"], json!([null]));
}

#[test]
fn each_type_is_written_as_the_manual_says() {
    let cases = [
        ("true", json!(true)),
        ("1::int2", json!(1)),
        ("1.5::float4", json!(1.5)),
        ("0.1::float8", json!(0.1)),
        ("2.5::numeric", json!(2.5)),
        ("'NaN'::text", json!("NaN")),
        ("'a'::char(2)", json!("a ")),
        ("'a'::name", json!("a")),
        ("1::money", json!("$1.00")),
        ("'ab'::bytea", json!("\\x6162")),
        ("B'101'", json!("101")),
        ("date '2030-01-31'", json!("2030-01-31")),
        ("date 'infinity'", json!("infinity")),
        ("time '12:30'", json!("12:30:00")),
        ("timestamp '2030-01-31 12:00'", json!("2030-01-31T12:00:00")),
        ("timestamptz '2030-01-31 12:00+02'", json!("2030-01-31T10:00:00+00:00")),
        ("interval '1 day 2 hours'", json!("1 day 02:00:00")),
        ("inet '10.0.0.1/8'", json!("10.0.0.1/8")),
        ("macaddr '08:00:2b:01:02:03'", json!("08:00:2b:01:02:03")),
        ("point(1, 2)", json!("(1,2)")),
        ("int4range(1, 5)", json!("[1,5)")),
        (
            "int4multirange(int4range(1, 5), int4range(7, 9))",
            json!("{[1,5),[7,9)}"),
        ),
        ("'a b'::tsvector", json!("'a' 'b'")),
        ("'{\"a\": [1]}'::json", json!({"a": [1]})),
        ("array[[1, 2], [3, null]]", json!([[1, 2], [3, null]])),
        ("row(1, 'a'::text)", json!({"f1": 1, "f2": "a"})),
    ];
    let columns = cases
        .iter()
        .enumerate()
        .map(|(index, (value, _))| format!("{value} as c{index}"));
    let world = with_columns(&Vec::from_iter(columns).join(", "));
    world.render();
    let entry = entry(&world);
    for (index, (value, expected)) in cases.iter().enumerate() {
        assert_eq!(entry[format!("c{index}")], *expected, "{value}");
    }
}

#[test]
fn a_number_that_is_not_finite_is_a_bad_row() {
    let mut world = World::unmigrated();
    world.db.sql(
        "create domain ratio as numeric;
         create table sites (tenant text, a float4, b float8, c ratio, d numeric[]);
         insert into sites values ('good', 1, 1, 1, '{1}'), ('a', 'NaN', 1, 1, '{1}'), ('b', 1, '-Infinity', 1, '{1}'),
                                  ('c', 1, 1, 'Infinity', '{1}'), ('d', 1, 1, 1, '{1,NaN}')",
    );
    world.set("source.query", "select *, 0 as cluster, 0 as batch from sites");
    world.run(&["migrate"]).success();

    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), ["good"]);
    assert_eq!(
        world
            .db
            .count("fleetrender.holds where reason like format('`%s` holds NaN or Infinity%%', subject)"),
        4
    );
}

#[test]
fn a_name_that_postgres_cuts_is_refused_and_one_that_just_fits_is_not() {
    let long = "metrics.serviceMonitor.additionalLabels.prometheusInstanceSelectorName";
    for name in [long.to_owned(), "é".repeat(32)] {
        let world = with_columns(&format!("1 as \"{name}\""));
        world.run(&["render"]).exits(1).says(&name).says("jsonb_build_object");
        assert_eq!(world.remote.tip(), None);
    }

    let mut world = with_columns(&format!("1 as {}", "a".repeat(63)));
    world.render();
    world.db.sql(&format!(
        "create view v as select 'acme' as tenant, 0 as cluster, 0 as batch, 1 as \"{long}\""
    ));
    world.set("source.query", "select * from v");
    world.run(&["render"]).exits(1).says(&long[..63]);
    assert_eq!(entry(&world)["a".repeat(63)], 1);
}

fn with_encoding(encoding: &str, names: &str) -> World {
    let mut world = World::unmigrated();
    let name = format!("{}_encoded", world.db.name);
    world.db.sql(&format!(
        "create database {name} template template0 encoding '{encoding}'"
    ));
    world.db.name = name;
    world.db.sql(&format!(
        "create table sites (tenant text, name text); insert into sites values {names}"
    ));
    world.set("database.url", &world.db.url());
    world.set("source.query", "select *, 0 as cluster, 0 as batch from sites");
    world.run(&["migrate"]).success();
    world
}

#[test]
fn a_latin1_database_gives_its_text_and_stores_messages_that_it_has_no_letters_for() {
    let world = with_encoding("LATIN1", "('acme', 'Café')");
    world.remote.refuse_pushes("— not today");
    world.run(&["render"]).exits(1);
    assert_contains(&world.db.slot().last_error.unwrap(), "not today");

    world.remote.accept_pushes();
    world.render();
    assert_eq!(entry(&world)["name"], "Café");
}

#[test]
fn a_writers_name_in_any_encoding_fails_neither_the_write_nor_the_pass() {
    for (encoding, name, recorded) in [
        ("LATIN1", "'José'", "José"),
        ("SQL_ASCII", "'José'", "José"),
        ("SQL_ASCII", "convert_from('\\x4a6f73e9', 'SQL_ASCII')", "Jos?"),
        ("WIN1252", "convert_from('\\x4a6f7381', 'WIN1252')", "Jos?"),
    ] {
        let world = with_encoding(encoding, "('acme', 'x')");
        world.db.sql(&format!(
            "select set_config('fleetrender.actor', {name}, true) is null; select fleetrender.request()"
        ));
        world.render();
        assert_eq!(crate::history::writers(&world, "acme"), [recorded], "{encoding}");
    }
}

#[test]
fn bytes_that_are_not_utf8_are_one_bad_row() {
    let world = with_encoding(
        "SQL_ASCII",
        "('acme', 'Café'), ('bolt', convert_from('\\x436166e9', 'SQL_ASCII'))",
    );
    world.run(&["render"]).exits(3);
    assert_eq!(entry(&world)["name"], "Café");
    assert_contains(
        &world
            .db
            .value("select reason from fleetrender.holds where subject = 'bolt'"),
        "not UTF-8",
    );
}
