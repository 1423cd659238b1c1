//! The plain side as the daemon asks for it. `tests/it/layers/` has the command.

use std::cell::Cell;

use serde_json::json;

use super::*;
use crate::values::yaml::{Scalars, read};

const SCHEMA: &str = "
variables: [{name: tenant}, {name: labels.app.kubernetes.io/tier, default: free}]
layers:
  - id: base
    values: {configMap: {name: << labels.app.kubernetes.io/tier >>.yaml}, secret: {name: secret.yaml, required: true}}
    templates: {configMap: {name: base.tpl, values: {merge: {strategy: ConfigMapsInLayerOrder}}}}
  - id: tenant
    path: {directory: tenants}
    values: {configMap: {name: << tenant >>.yaml}, secret: {name: << tenant >>.secret.yaml}}
    templates: {configMap: {name: << tenant >>.tpl}}
    patches: {configMap: {name: << tenant >>.patch}}
includes: [{function: {name: include}, path: {directory: shared}}]
";

fn layers(schema: &str, files: &[(&str, &str)]) -> Layers {
    let mut tree = Tree::default();
    files
        .iter()
        .for_each(|(path, text)| tree.add_file(path, 0, || Ok(text.as_bytes().to_vec())).unwrap());
    Layers::new("schema.yaml", schema, Arc::new(tree)).unwrap()
}

fn tenant(name: &str) -> Variables {
    [("tenant".to_owned(), name.to_owned())].into()
}

fn no_row() -> Value {
    panic!("the row was asked for")
}

fn json(map: &Map) -> serde_json::Value {
    Value::Map(map.clone()).to_json()
}

#[test]
fn tenants_with_the_same_files_share_one_result_and_need_no_row() {
    let files = [
        ("free.yaml", "size: 1"),
        ("base.tpl", "arrows: {{ .size }}"),
        ("tenants/big.yaml", "size: 9"),
    ];
    let layers = layers(SCHEMA, &files);
    let [first, second, big] = ["a", "b", "big"].map(|name| layers.plain(&tenant(name), &no_row).unwrap());
    assert!(Arc::ptr_eq(&first, &second));
    assert_eq!([json(&first), json(&big)], [json!({"arrows": 1}), json!({"arrows": 9})]);
    assert_eq!(
        layers.variable_names().collect::<Vec<_>>(),
        ["tenant", "labels.app.kubernetes.io/tier"]
    );
}

#[test]
fn a_template_or_its_include_reads_each_tenants_own_row_once() {
    for (template, shared) in [
        ("id: {{ .row.id }}", ""),
        ("id: {{ include \"id\" . }}", "{{ .row.id }}"),
    ] {
        let layers = layers(
            SCHEMA,
            &[
                ("base.tpl", template),
                ("tenants/a.tpl", template),
                ("shared/id", shared),
            ],
        );
        for id in [1, 2] {
            let calls = Cell::new(0);
            let row = || {
                calls.set(calls.get() + 1);
                read(&format!("id: {id}"), Scalars::Typed).unwrap()
            };
            assert_eq!(
                (json(&layers.plain(&tenant("a"), &row).unwrap()), calls.get()),
                (json!({"id": id}), 1)
            );
        }
    }
}

#[test]
fn an_error_repeats_a_templates_words_but_not_the_rows() {
    let layers = layers(
        SCHEMA,
        &[
            ("tenants/a.tpl", "{{ fail .row }}"),
            ("tenants/b.tpl", "{{ fail \"bad row\" }}"),
        ],
    );
    let [a, b] = ["a", "b"].map(|name| {
        layers
            .plain(&tenant(name), &|| "hunter2".into())
            .unwrap_err()
            .to_string()
    });
    assert_eq!(a, "layer tenant, tenants/a.tpl, line 1: fail: the template gave up");
    assert!(b.ends_with("gave up: bad row"), "{b}");
}

#[test]
fn the_plain_side_cannot_be_led_to_a_secret_or_out_of_the_root() {
    let encrypted = "a: ENC[AES256_GCM,data:x]\nsops: {mac: x}";
    let files = [
        ("secret.yaml", "password: hunter2"),
        ("shared/sealed", encrypted),
        ("tenants/acme.secret.yaml", "password: hunter2"),
        ("tenants/sealed.yaml", encrypted),
        ("tenants/opener.tpl", "{{ include \"sealed\" . }}"),
        ("tenants/climber.tpl", "{{ include \"../secret.yaml\" . }}"),
    ];
    let shared = layers(SCHEMA, &files);
    for (name, words) in [
        ("acme.secret", "on the secret side too"),
        ("climber", "on the secret side too"),
        ("sealed", "encrypted with SOPS"),
        ("opener", "encrypted with SOPS"),
        ("../secret", "out of the root"),
        ("x/../acme", "out of the root"),
        ("/etc/passwd", "out of the root"),
    ] {
        let error = shared.plain(&tenant(name), &no_row).unwrap_err().to_string();
        assert!(error.contains(words) && !error.contains("hunter2"), "{name}: {error}");
    }
    assert_eq!(json(&shared.plain(&tenant("acme"), &no_row).unwrap()), json!({}));

    let selecting = layers(&SCHEMA.replace("ConfigMapsIn", "SecretsIn"), &[("base.tpl", "a: 1")]);
    assert!(
        selecting
            .plain(&tenant("a"), &no_row)
            .unwrap_err()
            .to_string()
            .contains("selects secret values")
    );
}

#[test]
fn each_leaf_names_the_file_that_last_set_it() {
    let files = [
        ("base.tpl", "{kept: 1, m: {same: 1, gone: 1, list: [1]}}"),
        ("tenants/a.tpl", "m: {same: 1}"),
        (
            "tenants/a.patch",
            "[{op: add, path: /m/list/-, value: 2}, {op: remove, path: /m/gone}]",
        ),
    ];
    let origins = layers(SCHEMA, &files).origins(&tenant("a"), &no_row).unwrap();
    assert_eq!(
        origins
            .iter()
            .map(|(keys, origin)| format!("{}: {origin}", keys.join("/")))
            .collect::<Vec<_>>(),
        [
            "kept: layer base, base.tpl",
            "m/list: layer tenant, tenants/a.patch",
            "m/same: layer tenant, tenants/a.tpl"
        ]
    );
}
