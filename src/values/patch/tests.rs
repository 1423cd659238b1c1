//! What only layers reach. `tests/it/patch/` tests the rest through the command.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::value::RawValue;

use super::json;
use super::strategic::{MergeKeys, apply_with_keys};
use crate::values::yaml::{self, Scalars, Value};

fn value(text: &str) -> Value {
    yaml::read(text, Scalars::Typed).unwrap()
}

fn json_patched(document: &str, operations: &str) -> Result<Value, String> {
    let mut document = value(document);
    json::apply(&mut document, &value(operations)).map(|()| document)
}

fn keys(declared: &[(&str, &[&str])]) -> Result<MergeKeys, String> {
    let owned = declared
        .iter()
        .map(|(path, keys)| (path.to_string(), keys.iter().map(ToString::to_string).collect()));
    MergeKeys::new(&owned.collect())
}

#[test]
fn the_public_json_patch_cases_pass() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/cases/json-patch");
    if !folder.is_dir() {
        return crate::skip::skip_unless_set("REQUIRE_CASES", &format!("{} is missing", folder.display()));
    }
    let mut ran = 0;
    for file in ["tests.json", "spec_tests.json"] {
        let text = std::fs::read_to_string(folder.join(file)).unwrap();
        for case in serde_json::from_str::<Vec<BTreeMap<String, &RawValue>>>(&text).unwrap() {
            let part = |name| case.get(name).map(|json| Value::from_json(json, 20).unwrap());
            if part("disabled").is_none() {
                let mut document = part("doc").unwrap();
                let result = json::apply(&mut document, &part("patch").unwrap()).map(|()| document);
                assert_eq!(result.ok(), part("expected"), "{case:?}");
                ran += 1;
            }
        }
    }
    assert!(ran >= 108, "only {ran} cases ran");
}

#[test]
fn json_patch_refuses_what_the_rfc_does_and_shows_no_value() {
    for (operations, words) in [
        (
            "[{op: replace, path: /b, value: hunter2}]",
            "operation 1: \"/b\" does not exist",
        ),
        ("[{op: add, path: /b}]", "has no `value`"),
        ("[{op: copy, from: /b, path: /c}]", "\"/b\" does not exist"),
        ("[{op: test, path: /b, value: null}]", "\"/b\" does not exist"),
        ("[{op: remove, path: /list/-1}]", "no index in a list of 1"),
        ("[{op: remove, path: /list/+0}]", "no index"),
        (
            "[{op: test, path: /a, value: hunter2}, {op: test, path: /a, value: hunter3}]",
            "operation 2",
        ),
        ("[{op: add, path: /a/b, value: 1}]", "looked for in text"),
        ("[{op: add, path: /a~2, value: 1}]", "bare ~"),
        ("[{op: move, from: /list, path: /list/0}]", "into itself"),
        ("[{op: remove, path: ''}]", "whole document"),
        ("[{op: hunter2, path: /a}]", "`op` must be"),
        ("{op: remove, path: /a}", "write a list"),
    ] {
        let error = json_patched("{a: hunter2, list: [hunter2]}", operations).unwrap_err();
        assert!(
            error.contains(words) && !error.contains("hunter"),
            "{operations}: {error}"
        );
    }
}

#[test]
fn json_patch_keeps_digits_and_tests_numbers_by_their_exact_worth() {
    let added = json_patched(
        "{}",
        "[{op: add, path: '', value: {a: 1.10}}, {op: copy, from: /a, path: /b}]",
    );
    assert_eq!(yaml::write::document(&added.unwrap()), "a: 1.10\nb: 1.10\n");
    let same = |a: &str, b: &str| json_patched(a, &format!("[{{op: test, path: '', value: {b}}}]")).is_ok();
    assert!(same("100", "1.0e2") && same("0.050", "5e-2") && same("0", "-0.0") && same("[{a: 1}]", "[{a: 1.0}]"));
    assert!(!same("9007199254740993", "9007199254740992") && !same("1", "-1") && !same("1", "10"));
}

#[test]
fn json_patch_cannot_grow_or_nest_without_end() {
    let doubling: String = (0..60)
        .map(|n| format!("- {{op: copy, from: '', path: /k{n}}}\n"))
        .collect();
    assert!(json_patched("{a: 1}", &doubling).unwrap_err().contains("past 8 MiB"));
    let wrapping =
        "- {op: add, path: /b, value: {}}\n- {op: move, from: /a, path: /b/a}\n- {op: move, from: /b, path: /a}\n";
    assert!(
        json_patched("{a: 1}", &wrapping.repeat(200))
            .unwrap_err()
            .contains("100 levels")
    );
}

#[test]
fn declared_keys_merge_their_lists_and_no_others() {
    let keys = keys(&[
        ("*.pods", &["id"]),
        ("*.pods.env", &["name"]),
        ("*.tags", &["id"]),
        ("api.tags", &[]),
    ])
    .unwrap();
    let mut document = value("api: {pods: [{id: 1, env: [{name: A, v: 1}, {name: B}], args: [a]}], tags: [a, b]}");
    let patch = value("api: {pods: [{id: 1, env: [{name: A, v: 2}], args: [b]}], tags: [c, b]}");
    apply_with_keys(&mut document, &patch, &keys).unwrap();
    apply_with_keys(&mut document, &Value::Null, &keys).unwrap();
    assert_eq!(
        document,
        value("api: {pods: [{id: 1, env: [{name: A, v: 2}, {name: B}], args: [b]}], tags: [c, b, a]}")
    );
    apply_with_keys(&mut document, &value("$patch: delete"), &keys).unwrap();
    assert_eq!(document, value("{}"));
    assert!(
        apply_with_keys(&mut document, &value("[]"), &keys)
            .unwrap_err()
            .contains("the patch is a list")
    );
}

#[test]
fn a_declaration_that_could_never_fit_is_refused() {
    for path in ["", "a..b", "containers[0].env", "a*.env"] {
        assert!(keys(&[(path, &["name"])]).unwrap_err().contains("each step"), "{path}");
    }
    assert!(keys(&[("env", &["name", "name"])]).unwrap_err().contains("repeated"));
}
