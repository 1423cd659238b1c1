use serde_json::json;

use super::*;
use crate::core::layout::{Published, listings};
use crate::core::tenant::{Entry, TenantId};

fn compose(recipe: Recipe, rows: &[serde_json::Value]) -> Result<Wanted> {
    let rows = Vec::from_iter(rows.iter().map(ToString::to_string));
    Composer::new(recipe).compose_all(&rows, &LookedFor::Everyone, &Published::default())
}

fn row(extra: serde_json::Value) -> serde_json::Value {
    let mut row = json!({"tenant": "acme", "cluster": 3, "batch": 7});
    row.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    row
}

fn only(rows: &[serde_json::Value]) -> Result<Entry, Problem> {
    match compose(Recipe::default(), rows)
        .unwrap()
        .tenants
        .into_values()
        .next()
        .unwrap()
    {
        Want::Entry(entry) => Ok(entry),
        Want::BadRow(row) => Err(row.problem),
        Want::Absent => panic!("it has a row"),
    }
}

#[test]
fn columns_nest_and_values_go_on_top_but_not_over_namespace_or_state() {
    let entry = only(&[row(json!({
        "image": {"repository": "r"}, "image.tag": "1", "gone": null, "labels": {"a": "b"}, "group": "paid",
        "values": {"image": {"tag": "2"}, "namespace": "other", "state": "stopped", "kept": null},
        "routing": {"host": "h", "state": "x"},
    }))])
    .unwrap();
    let [batch, route] = &listings(&entry)[..] else {
        panic!()
    };
    assert_eq!(batch.file.text(), "clusters/cluster-3/batch-7-values.yaml");
    assert_eq!(
        batch.values.text(),
        "  acme:\n    image:\n      repository: \"r\"\n      tag: \"2\"\n    kept: null\n    namespace: \"tenant-acme\"\n    state: \"live\"\n"
    );
    assert_eq!(
        route.values.body(),
        "    host: \"h\"\n    namespace: \"tenant-acme\"\n    state: \"live\"\n"
    );
}

#[test]
fn each_bad_column_is_named() {
    let deep = (0..32).fold(json!(1), |inner, _| json!({"a": inner}));
    assert!(only(&[row(json!({"values": deep}))]).is_ok());
    for (extra, expected) in [
        (json!({"tenant": "a\nb"}), "control characters"),
        (json!({"tenant": "x".repeat(5000)}), "1 to 128"),
        (json!({"tenant": "../../app/x"}), "set `namespace`"),
        (json!({"cluster": -1}), "`cluster` is -1"),
        (json!({"cluster": "../x"}), "`cluster` is the text"),
        (json!({"batch": null}), "`batch` is null"),
        (json!({"state": ""}), "`state`"),
        (json!({"namespace": "kube-system"}), "the system's"),
        (json!({"values": [1]}), "`values` is a list"),
        (json!({"labels": "x"}), "`labels` is text"),
        (json!({"a": 1, "a.b": 2}), "goes inside `a`"),
        (json!({"problem": "no\ndatabase"}), "no\\ndatabase"),
        (json!({"big": "x".repeat(256 << 10)}), "256 KiB"),
        (json!({"deep": deep}), "32 levels"),
    ] {
        let problem = only(&[row(extra)]).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }
}

#[test]
fn repeated_rows_must_agree() {
    assert!(only(&[row(json!({})), row(json!({}))]).is_ok());
    assert!(
        only(&[row(json!({})), row(json!({"batch": 8})), row(json!({}))])
            .unwrap_err()
            .contains("disagree")
    );
}

#[test]
fn a_null_tenant_fails_everyone() {
    assert!(
        compose(Recipe::default(), &[row(json!({"tenant": null}))])
            .unwrap_err()
            .message
            .contains("null")
    );
}

#[test]
fn the_schema_names_the_key_and_not_the_value() {
    let schema = EntrySchema::parse(r#"{"properties": {"cpu": {"pattern": "^[0-9]+m$"}}}"#).unwrap();
    let wanted = compose(
        Recipe {
            schema: Some(schema.into()),
            ..Recipe::default()
        },
        &[row(json!({"cpu": "lots"}))],
    )
    .unwrap();
    let Want::BadRow(row) = &wanted.tenants["acme"] else {
        panic!()
    };
    let problem = &row.problem;
    assert!(
        problem.starts_with("`cpu` fails source.schema") && !problem.contains("lots"),
        "{problem}"
    );
}

#[test]
fn only_a_tenant_that_was_looked_for_is_absent() {
    let looked_for = LookedFor::Tenants(vec![TenantId::new("acme"), TenantId::new("gone")]);
    let rows = [row(json!({})).to_string()];
    let wanted = Composer::default()
        .compose_all(&rows, &looked_for, &Published::default())
        .unwrap();
    assert_eq!(wanted.tenants["gone"], Want::Absent);
    assert!(wanted.tenants["acme"].entry().is_some());
    assert!(!wanted.speaks_for(&TenantId::new("other")));
}

#[test]
fn a_long_run_of_writes_leaves_one_remembered_row_for_each_tenant() {
    let mut composer = Composer::default();
    let looked_for = LookedFor::Tenants(vec![TenantId::new("acme")]);
    for revision in 0..50 {
        let rows = [row(json!({"revision": revision})).to_string()];
        composer.compose_all(&rows, &looked_for, &Published::default()).unwrap();
        assert_eq!(composer.remembered_rows(), 1);
    }
    composer.compose_all(&[], &looked_for, &Published::default()).unwrap();
    assert_eq!(composer.remembered_rows(), 0);
}

#[test]
fn a_row_over_the_limit_is_not_kept_in_memory_but_large_labels_are_no_fault() {
    let large = "x".repeat(MAX_ENTRY_BYTES);
    let kept = |extra| {
        let mut rows = Rows::default();
        Composer::default()
            .set_aside(&mut rows, &row(extra).to_string())
            .unwrap();
        rows.new_rows().count()
    };
    assert_eq!(kept(json!({"big": large})), 0);
    assert_eq!(kept(json!({"labels": {"big": large}})), 1);
}
