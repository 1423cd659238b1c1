//! The columns of a source query of one's own.

use crate::support::{Files, World, assert_contains, assert_lacks, read_folder, tenants_in};

const BATCH: &str = "clusters/cluster-0/batch-0-values.yaml";
const ACME: &str = "'acme' as tenant, 0 as cluster, 0 as batch";

fn render(query: &str) -> Files {
    let mut world = World::migrated();
    world.set("source.query", query);
    world.run(&["render", "--out", "out"]).success();
    read_folder(&world.home.join("out"))
}

fn yaml(text: &str) -> serde_yaml::Value {
    serde_yaml::from_str(text).unwrap()
}

#[test]
fn three_columns_are_enough_and_the_rest_have_defaults() {
    let files = render(&format!("select {ACME}"));
    let tenants = "tenants: {acme: {namespace: tenant-acme, state: live}}";
    assert_eq!(
        yaml(&files[BATCH]),
        yaml(&format!("batch: 0\ncluster: cluster-0\n{tenants}"))
    );
    assert_eq!(
        yaml(&files["clusters/cluster-0/networking-values.yaml"]),
        yaml(&format!("cluster: cluster-0\n{tenants}"))
    );
}

#[test]
fn a_query_may_end_in_a_semicolon_or_a_comment() {
    for ending in [";", ";\n", " -- every tenant"] {
        assert!(tenants_in(&render(&format!("select {ACME}{ending}"))).contains_key("acme"));
    }
}

#[test]
fn a_tenant_is_text_integer_or_uuid() {
    const UUID: &str = "123e4567-e89b-12d3-a456-426614174000";
    for (tenant, id) in [("42::bigint".to_owned(), "42"), (format!("'{UUID}'::uuid"), UUID)] {
        let files = render(&format!("select {tenant} as tenant, 0 as cluster, 0 as batch"));
        assert_eq!(tenants_in(&files)[id].entry["namespace"], format!("tenant-{id}"));
    }
}

#[test]
fn a_cluster_given_as_text_is_used_as_it_is() {
    let files = render("select 'acme' as tenant, 'eu-west' as cluster, 3 as batch");
    assert_eq!(
        yaml(&files["clusters/eu-west/batch-3-values.yaml"])["cluster"],
        "eu-west"
    );
}

#[test]
fn other_columns_nest_by_their_dots_and_values_are_merged_over_them() {
    let files = render(&format!(
        r#"select {ACME}, 'repo' as "image.repository", '1' as "image.tag", null as absent,
                  true as paid, array[1, 2] as ports,
                  '{{"image": {{"tag": "2"}}, "ports": [3]}}'::jsonb as "values""#
    ));
    assert_eq!(
        tenants_in(&files)["acme"].entry,
        yaml("{image: {repository: repo, tag: '2'}, paid: true, ports: [3], namespace: tenant-acme, state: live}")
    );
}

#[test]
fn routing_goes_to_the_networking_file_and_labels_and_group_nowhere() {
    let files = render(&format!(
        r#"select {ACME}, '{{"host": "acme.example.com"}}'::jsonb as routing,
                  '{{"tier": "gold"}}'::jsonb as labels, 'finance' as "group""#
    ));
    let networking = yaml(&files["clusters/cluster-0/networking-values.yaml"]);
    assert_eq!(networking["tenants"]["acme"]["host"], "acme.example.com");
    assert_lacks(&files[BATCH], "example.com");
    for text in files.values() {
        assert_lacks(text, "gold");
        assert_lacks(text, "finance");
    }
}

#[test]
fn numbers_keep_their_digits() {
    let files = render(&format!(
        r#"select {ACME}, 1.10 as price, '{{"big": 123456789012345678901234567890}}'::jsonb as "values""#
    ));
    assert_contains(&files[BATCH], " price: 1.10\n");
    assert_contains(&files[BATCH], " big: 123456789012345678901234567890\n");
}

#[test]
fn two_rows_that_agree_are_one_tenant() {
    let files = render(&format!("select {ACME} from generate_series(1, 2)"));
    assert_eq!(files, render(&format!("select {ACME}")));
}

#[test]
fn the_bytes_do_not_depend_on_the_databases_time_zone() {
    let mut world = World::migrated();
    world.set(
        "source.query",
        &format!("select {ACME}, '2024-01-01Z'::timestamptz as since"),
    );
    for zone in ["UTC+3", "UTC-9"] {
        world
            .db
            .sql(&format!("alter database {} set timezone = '{zone}'", world.db.name));
        world.render();
    }
    assert_eq!(world.remote.commits().len(), 1);
}

#[test]
fn a_null_tenant_or_a_missing_column_fails_the_pass() {
    let world = World::migrated();
    for (query, column) in [
        (format!("select {ACME} union all select null, 0, 0"), "tenant"),
        ("select 'acme' as id, 0 as cluster, 0 as batch".to_owned(), "tenant"),
    ] {
        let render = world.fleetrender(&["render"]).set("source.query", query);
        render.run().exits(1).says(column);
        assert_eq!(world.remote.tip(), None);
    }
}
