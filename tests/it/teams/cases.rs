//! Project Syn's own golden files, and results recorded from its libraries.

use std::fs;
use std::path::Path;

use serde_json::{Map, Value, json};

use super::Repository;
use crate::support::{read_folder, require_cases};

fn read(path: &Path) -> Value {
    serde_yaml::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

#[test]
fn the_files_are_project_syn_s_byte_for_byte_below_the_header() {
    let Some(cases) = require_cases("syn-teams") else {
        return;
    };
    // Upstream, each component's own defaults say this. They are not part of the inputs.
    let flag = json!({"_metadata": {"multi_tenant": true}});
    let defaults = json!({"parameters": {"cert_manager": flag, "keycloak": flag, "metallb": flag}}).to_string();
    for case in ["argocd-defaults", "argocd-teams", "steward-defaults", "steward-teams"] {
        let repository = Repository::default();
        let input = fs::read_to_string(cases.join(case).join("input.yaml")).unwrap();
        repository.apps(&[&defaults, &input], &[]).success();
        let (files, expected) = (repository.files(), read_folder(&cases.join(case).join("expected")));
        assert!(!expected.is_empty());
        for (path, text) in expected {
            let path = if case.starts_with("steward") {
                format!("steward/{path}")
            } else {
                path
            };
            assert_eq!(files[&path].split_once('\n').unwrap().1, text, "{case}: {path}");
        }
    }
}

#[test]
fn ownership_and_names_are_those_of_the_library_s_golden_file() {
    let Some(cases) = require_cases("syn-teams") else {
        return;
    };
    let (input, expected) = (
        cases.join("library/input.yaml"),
        read(&cases.join("library/expected.json")),
    );
    let found = Repository::default()
        .run(&["apps", "--json", "--inventory", input.to_str().unwrap()])
        .success()
        .json();
    assert_eq!(found["additional_teams"], expected["teams"]);
    assert_eq!(found["team_instances"], expected["appsForTeam"]);
    assert_eq!(found["instance_team"], expected["teamForApp"]);
    assert_eq!(
        json!(Vec::from_iter(found["team_instances"].as_object().unwrap().keys())),
        expected["all_teams"]
    );

    for (entry, names) in expected["appKeysRaw"].as_object().unwrap() {
        let keys = expected["appKeys"][entry].as_array().unwrap();
        let mut inventory = json!({"applications": [entry]});
        inventory["parameters"]["syn"]["teams"]["red"]["instances"] = json!([names[0]]);
        inventory["parameters"][keys[0].as_str().unwrap()]["namespace"] = json!("own");
        inventory["parameters"][keys.last().unwrap().as_str().unwrap()]["_metadata"]["multi_tenant"] = json!(true);
        let repository = Repository::default();
        repository.apps(&[&inventory.to_string()], &[]).success();
        let application = repository.object(&format!("apps-red/{}.yaml", names[0].as_str().unwrap()));
        assert_eq!(application["spec"]["destination"]["namespace"], "own", "{entry}");
    }
}

#[test]
fn each_recorded_inventory_has_the_same_teams_or_is_refused_with_nothing_written() {
    let Some(cases) = require_cases("syn-teams") else {
        return;
    };
    let recorded = read(&cases.join("recorded.json"));
    assert!(!recorded.as_array().unwrap().is_empty());
    for case in recorded.as_array().unwrap() {
        let (repository, name, expected) = (Repository::default(), &case["name"], &case["expected"]);
        let output = repository.apps(&[&case["input"].to_string()], &["--json"]);
        if let Some(refusal) = case["advice"].as_str().or(expected["error"].as_str()) {
            output.exits(1).says(match refusal {
                "refuse" => "would replace a built-in",
                "not-multi-tenant" => r#""web" to red: the component is not multi-tenant"#,
                "multiple-teams" => r#""web" has the teams "blue" and "red""#,
                "bad-application-entry" => r#"the entry "db like x""#,
                "non-string-entry" => "entry 1 of parameters.syn.teams.red.instances is a number",
                other => panic!("{name}: an unknown refusal, {other}"),
            });
            assert!(repository.files().is_empty(), "{name}");
            continue;
        }
        let found = output.success().json();
        for key in ["team_instances", "instance_team", "additional_teams", "projects"] {
            assert_eq!(found[key], expected[key], "{name}: {key}");
        }
        let mut roots = Map::new();
        for path in repository.files().keys().filter(|path| path.ends_with("rootapp.yaml")) {
            let root = repository.object(path);
            let (name, spec) = (&root["metadata"]["name"], &root["spec"]);
            let summary = json!({"name": name, "project": spec["project"], "path": spec["source"]["path"]});
            roots.insert(path.replace(".yaml", ""), summary);
        }
        assert_eq!(Value::from(roots), expected["roots"], "{name}");
        for (instance, project) in expected["projects"].as_object().unwrap() {
            let folder = if project == "syn" {
                "apps".into()
            } else {
                format!("apps-{}", project.as_str().unwrap())
            };
            assert_eq!(
                repository.object(&format!("{folder}/{instance}.yaml"))["spec"]["project"],
                *project,
                "{name}"
            );
        }
    }
}

#[test]
fn an_instance_s_application_is_the_recorded_one_with_secrets_without_and_with_no_namespace() {
    let Some(cases) = require_cases("syn-teams") else {
        return;
    };
    let recorded = read(&cases.join("recorded-applications.json"));
    for (form, web) in [
        ("plugin", json!({"namespace": recorded["namespace"]})),
        (
            "directory",
            json!({"namespace": recorded["namespace"], "_metadata": {"secrets": false}}),
        ),
        ("no_namespace", json!({"_metadata": {"secrets": false}})),
    ] {
        let (repository, more) = (Repository::default(), json!({"parameters": {"web": web}}));
        repository
            .apps(&[&recorded["input"].to_string(), &more.to_string()], &[])
            .success();
        assert_eq!(
            repository.object("apps-red/web.yaml"),
            recorded["expected"][form],
            "{form}"
        );
    }
}
