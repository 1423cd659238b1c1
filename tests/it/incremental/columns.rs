//! Columns that come in binary give the files that Postgres's own JSON does.

use crate::support::{World, read_folder, tenants_in};

const TYPES: &str = "
    create domain small as smallint; create domain smaller as small check (value < 0); create domain word as varchar(9);
    create domain document as jsonb; create domain key as uuid; create domain amount as numeric(6, 2);
    create type mood as enum ('calm'); create type pair as (a int, b text);
    create type public.int4 as enum ('not a number')";

const VALUES: &[&str] = &[
    "'-32768'::int2",
    "32767::int2",
    "-1::int2",
    "0::int2",
    "128::int2",
    "-129::int2",
    "'-2147483648'::int4",
    "2147483647::int4",
    "-1::int4",
    "32768::int4",
    "'-9223372036854775808'::int8",
    "9223372036854775807::int8",
    "-1::int8",
    "2147483648::int8",
    "4294967295::oid",
    "(-7)::smaller",
    "'no'::word",
    r#"'{"a": [1.10]}'::document"#,
    "md5('')::key",
    "1.5::amount",
    "''::text",
    "'0123'::varchar",
    "'cut short'::varchar(3)",
    "'ab'::char(5)",
    "'x'::\"char\"",
    "'a name'::name",
    r#"E'"\\/\b\f\n\r\t\x01\x7f\u0085\u2028 é 😀'::text"#,
    "'untyped'",
    r#"'"text"'::jsonb"#,
    r#"'""'::jsonb"#,
    "'-1.10'::jsonb",
    "'1e18'::jsonb",
    "'false'::jsonb",
    "'[]'::jsonb",
    "'{}'::jsonb",
    "'[null]'::jsonb",
    r#"' {"b" : 1, "a": 2} '::json"#,
    "md5('')::uuid",
    "true",
    "0.1::float8",
    "'-0.25'::float4",
    "'2024-01-01Z'::timestamptz",
    r"'\x00ff'::bytea",
    "array[-1, null]",
    "array['a']",
    "'calm'::mood",
    "(1, 'b')::pair",
    "'not a number'::public.int4",
];

const NAMES: &[&str] = &[
    "a\"b", "a\\b", "it's", "a b", "Tenant", "select", "source", "é😀", "a\nb", "$1", "?", "1", "--", "/*", "{}", ";",
];

#[test]
fn every_type_and_column_name_is_written_as_row_to_json_has_it() {
    let world = World::migrated();
    world.db.sql(TYPES);
    let render = |folder: &str, columns: &str, from: &str| {
        let query = format!("select 'acme' as tenant, 0 as cluster, 0 as batch, {columns} from {from}");
        world
            .fleetrender(&["render", "--out", folder])
            .set("source.query", query)
            .run()
            .success();
        read_folder(&world.home.join(folder))
    };
    let values = VALUES.iter().enumerate().map(|(n, value)| format!("{value} as c{n}"));
    let names = NAMES
        .iter()
        .enumerate()
        .map(|(n, name)| format!("{n} as \"{}\"", name.replace('"', "\"\"")));
    let row = format!("(select {}) r", values.chain(names).collect::<Vec<_>>().join(", "));

    let nulls = "null::int2 as n1, null::text as n2, null::jsonb as n3, 'null'::jsonb as n4, null::uuid as n5";
    let files = render("columns", &format!("r.*, {nulls}"), &row);
    assert_eq!(files, render("json", "row_to_json(r) as \"values\"", &row));
    let keys = tenants_in(&files)["acme"].entry.as_mapping().unwrap().len();
    assert_eq!(keys, VALUES.len() + NAMES.len() + ["namespace", "state"].len());
}
