//! `fleetrender patch`.

mod kustomize;
mod rules;
mod schemas;

use std::fs;

use serde::Deserialize;
use serde_yaml::Value;

use crate::support::{Invocation, Output, Scratch, require_cases, write_file};

/// Runs the command on a base, a patch and schema files named `schema-0`, `schema-1` and so on.
#[track_caller]
fn patch(base: &str, patch: &str, schemas: &[&str]) -> Output {
    let folder = Scratch::default();
    write_file(&folder.join("base.yaml"), base);
    write_file(&folder.join("patch.yaml"), patch);
    let mut flags = Vec::new();
    for (index, schema) in schemas.iter().enumerate() {
        write_file(&folder.join(format!("schema-{index}")), schema);
        flags.push(format!("--schema=schema-{index}"));
    }
    let arguments = ["patch", "base.yaml", "patch.yaml"]
        .into_iter()
        .chain(flags.iter().map(String::as_str));
    Invocation::new(&folder, &arguments.collect::<Vec<_>>()).run()
}

/// A document named `demo`, such as for `("v1 Pod", "spec: {}")`.
fn object(kind: &str, body: &str) -> String {
    let (version, kind) = kind.split_once(' ').unwrap();
    format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: demo}}\n{body}\n")
}

/// Sorted, since kustomize has an order of its own.
fn documents(text: &str) -> Vec<Value> {
    let all = serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap());
    let mut documents: Vec<Value> = all.filter(|document| !document.is_null()).collect();
    documents.sort_by_cached_key(|document| format!("{:?}", (&document["kind"], &document["metadata"]["name"])));
    documents
}

#[track_caller]
fn assert_prints(output: &Output, expected: &str) {
    assert_eq!(
        documents(&output.success().stdout),
        documents(expected),
        "got:\n{}expected:\n{expected}",
        output.stdout
    );
}

/// The tests put `hunter2` where a value could leak.
#[track_caller]
fn assert_refuses(output: &Output, words: &str) {
    output.exits(1).says(words);
    assert!(
        output.stdout.is_empty() && !output.stderr.contains("hunter2"),
        "{}{}",
        output.stdout,
        output.stderr
    );
}

#[test]
fn the_reference_cases_pass() {
    let Some(folder) = require_cases("strategic-merge") else {
        return;
    };
    let cases: Vec<Value> = serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let read = |name| fs::read_to_string(folder.join(case["id"].as_str().unwrap()).join(name)).ok();
        let schema = read("schema.json").or_else(|| read("crd.yaml"));
        let output = patch(
            &read("base.yaml").unwrap(),
            &read("patch.yaml").unwrap(),
            schema.as_deref().as_slice(),
        );
        match read("expected.yaml") {
            Some(expected) => assert_prints(&output, &expected),
            None => assert_refuses(&output, "patch.yaml: document 1"),
        }
    }
}

#[test]
fn patches_apply_in_order_to_standard_input_and_a_target_overrides_their_names() {
    let folder = Scratch::default();
    write_file(
        &folder.join("first.yaml"),
        "metadata: {name: any, namespace: any}\ndata: {a: first, b: first}\n",
    );
    write_file(&folder.join("second.yaml"), "\u{feff}data:\r\n  b: second\r\n");
    let map = |name, data| format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{{data}}}}}");
    let base = format!("kind: List\nitems: [{}, {}]\n", map("one", ""), map("two", ""));
    let run = |target| {
        Invocation::new(
            &folder,
            &["patch", "-", "first.yaml", "second.yaml", "--target", target],
        )
        .stdin(&base)
        .run()
    };
    let patched = "a: first, b: second";
    assert_prints(
        &run("ConfigMap"),
        &[map("one", patched), map("two", patched)].join("\n---\n"),
    );
    assert_prints(
        &run("ConfigMap/two"),
        &[map("one", ""), map("two", patched)].join("\n---\n"),
    );
    assert_refuses(&run("Secret"), "no document that fits --target");
    run("ConfigMap/").exits(2);
    Invocation::new(&folder, &["patch", "-", "-"])
        .run()
        .exits(2)
        .says("only once");
    assert_refuses(
        &Invocation::new(&folder, &["patch", "gone.yaml", "first.yaml"]).run(),
        "cannot read gone.yaml",
    );
}

#[test]
fn bad_files_are_refused_with_their_name_and_no_value() {
    let good = object("v1 Secret", "data: {a: hunter2}");
    let bomb: String = (1..40)
        .map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1))
        .collect();
    for (text, words) in [
        ("a: [hunter2".to_owned(), "line "),
        ("hunter2".to_owned(), "document 1: it is text"),
        (
            "- {op: add, path: /a, value: hunter2}".to_owned(),
            "document 1: it is a list",
        ),
        (
            "{apiVersion: v1, kind: Secret}".to_owned(),
            "document 1: it has no metadata.name",
        ),
        (format!("a0: &a0 hunter2\n{bomb}"), "line "),
        ("[".repeat(5000), "line "),
    ] {
        assert_refuses(&patch(&text, &good, &[]), &format!("base.yaml: {words}"));
        assert_refuses(&patch(&good, &text, &[]), &format!("patch.yaml: {words}"));
    }
    assert_refuses(
        &patch(&good.repeat(2), &good, &[]),
        "document 2: v1 Secret default/demo appears twice",
    );
    let elsewhere = good.replace("demo", "demo, namespace: prod");
    assert_refuses(
        &patch(&elsewhere, &good, &[]),
        "no v1 Secret default/demo (the nearest is v1 Secret prod/demo)",
    );
    assert_prints(
        &patch(&good, &good.replace("demo", "demo, namespace: default"), &[]),
        &good,
    );
    assert_prints(
        patch(&good, "# nothing\n", &[]).says("patch.yaml holds no patch"),
        &good,
    );
}
