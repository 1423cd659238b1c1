//! Config Sync's own examples, and the outputs that nomos gave for them.

use std::collections::BTreeMap;

use serde_json::Value;

use super::*;
use crate::support::require_cases;

#[track_caller]
fn hydrate(input: &Path, flags: &[&str]) -> Files {
    let folder = Scratch::default();
    hierarchy(
        &folder,
        &[&["hydrate", "--path", input.to_str().unwrap()], flags].concat(),
    )
    .success();
    read_folder(&folder.join("compiled"))
}

fn read_json(path: &Path) -> BTreeMap<String, BTreeMap<String, Value>> {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
fn the_compiled_examples_match_byte_for_byte() {
    let Some(cases) = require_cases("configsync-hydrate") else {
        return;
    };
    let three = "--clusters=cluster-dev,cluster-prod,cluster-staging";
    for (name, flags) in [
        ("three-clusters-yaml", &[three][..]),
        ("three-clusters-json", &[three, "--format=json"]),
        ("all-clusters-yaml", &[]),
        ("all-clusters-json", &["--format=json"]),
    ] {
        let mut expected = read_folder(&cases.join("expected").join(name));
        for text in expected.values_mut() {
            // Their licence headers were added afterwards.
            *text = text
                .split_inclusive('\n')
                .skip_while(|line| line.starts_with(['#', '\n']))
                .collect();
        }
        assert_eq!(hydrate(&cases.join("input"), flags), expected, "{name}");
    }
}

#[test]
fn the_samples_give_their_objects() {
    let Some(cases) = require_cases("configsync-samples") else {
        return;
    };
    for (sample, counts) in read_json(&cases.join("counts.json")) {
        let files = hydrate(&cases.join(&sample).join("input"), &[]);
        for (cluster, count) in &counts {
            let folder = if counts.len() > 1 {
                format!("{cluster}/")
            } else {
                String::new()
            };
            assert_eq!(
                *count,
                files.keys().filter(|path| path.starts_with(&folder)).count(),
                "{sample} {cluster}"
            );
        }
    }

    let sample = cases.join("hierarchical-format");
    let parse = |files: Files| -> BTreeMap<String, Value> {
        files
            .into_iter()
            .map(|(path, text)| (path, serde_yaml::from_str(&text).unwrap()))
            .collect()
    };
    let mut expected = parse(read_folder(&sample.join("expected")));
    // An older release made them, which printed its own metadata.
    let is_internal = |key: &str| {
        [CM, "configsync.gke.io/", "hnc.x-k8s.io/"]
            .iter()
            .any(|part| key.contains(part))
    };
    for object in expected.values_mut() {
        object["metadata"].as_object_mut().unwrap().retain(|_, field| {
            field.as_object_mut().is_none_or(|pairs| {
                pairs.retain(|key, _| !is_internal(key));
                !pairs.is_empty()
            })
        });
    }
    assert_eq!(parse(hydrate(&sample.join("input"), &[])), expected);
}

#[test]
fn the_broken_trees_give_their_codes_and_paths() {
    let Some(cases) = require_cases("configsync-errors") else {
        return;
    };
    for (name, case) in read_json(&cases.join("codes.json")) {
        let tree = cases.join("trees").join(&name);
        hierarchy(&tree, &["vet"]).exits(case["exit"].as_i64().unwrap().try_into().unwrap());
        for (cluster, expected) in case["errors"].as_object().unwrap() {
            let describe = |error: &Value| {
                let words = [&error["code"]].into_iter().chain(error["paths"].as_array().unwrap());
                words
                    .map(|word| word.as_str().unwrap())
                    .collect::<Vec<_>>()
                    .join(" ")
                    .replace("KNV", "")
            };
            let expected: Vec<_> = expected.as_array().unwrap().iter().map(describe).collect();
            assert_eq!(
                errors(&hierarchy(&tree, &["vet", "--clusters", cluster])),
                expected,
                "{name} {cluster}"
            );
        }
    }
}

#[test]
fn no_built_in_kind_has_another_scope_than_in_nomos() {
    let Some(cases) = require_cases("configsync-hydrate") else {
        return;
    };
    let mut repo = Repo::new().namespace("a", "");
    for (scope, groups) in read_json(&cases.join("builtin-scopes.json")) {
        let folder = if scope == "cluster" { "cluster" } else { "namespaces/a" };
        // These have rules of their own.
        let plain = groups
            .iter()
            .filter(|(group, _)| ![CM, "clusterregistry.k8s.io", "extensions"].contains(&group.as_str()));
        for (group, kinds) in plain {
            let kinds = kinds.as_array().unwrap().iter().map(|kind| kind.as_str().unwrap());
            for kind in kinds.filter(|kind| !["Namespace", "CustomResourceDefinition"].contains(kind)) {
                let text = object(format!("{group}/v1").trim_start_matches('/'), kind, "a");
                repo = repo.with(&format!("{folder}/{kind}.{group}.yaml"), &text);
            }
        }
    }
    assert!(repo.paths("").len() > 50);
}
