//! Switching the mode on: the hint that leads to it, `doctor`, and a GitHub App's permissions.

use std::process::Command;

use serde_json::{Value, json};

use super::hosts::Method;
use super::{Fleet, on_hosts};
use crate::support::{assert_contains, require_program, run};

/// The warnings and problems of `doctor` about pull requests, each as its message and fix.
#[track_caller]
fn complaints(fleet: &Fleet, settings: &[(&str, &str)]) -> Vec<String> {
    let report = fleet.fleetrender(&["doctor", "--json"]).set_all(settings).run().json();
    let findings = report["findings"].as_array().unwrap().iter();
    let findings: Vec<_> = findings.filter(|it| it["topic"] == "pull requests").collect();
    assert!(!findings.is_empty(), "{report:#}");
    let bad = findings
        .iter()
        .filter(|it| it["level"] == "warning" || it["level"] == "problem");
    bad.map(|it| format!("{}; {}", it["message"], it["fix"])).collect()
}

on_hosts!(a_refused_direct_push_points_to_this_mode, quick: [github, gitlab], slow: [gitea]);
fn a_refused_direct_push_points_to_this_mode(fleet: Fleet) {
    fleet.update("acme", "version = 2");
    fleet
        .without_the_mode(&["render"])
        .run()
        .exits(1)
        .says("pull_requests.host");
    assert_eq!(fleet.version("acme"), 1);
}

on_hosts!(doctor_checks_the_token_and_the_merge_method, quick: [github, gitlab], slow: [gitea]);
fn doctor_checks_the_token_and_the_merge_method(fleet: Fleet) {
    let report = fleet.run(&["doctor"]);
    report.success().prints("pull requests");
    assert_eq!(complaints(&fleet, &[]), [""; 0]);

    assert_ne!(complaints(&fleet, &[("git.token", "not-a-token")]), [""; 0]);
    // Gitea's API does not tell a token's scopes, but git's push fails.
    let read_only = fleet
        .fleetrender(&["doctor"])
        .set("git.token", fleet.host.read_only_token());
    read_only.run().exits(3);

    fleet.host.allow_only(Method::Merge);
    assert_contains(&complaints(&fleet, &[]).concat(), "pull_requests.merge");
    for method in ["merge", "never"] {
        assert_eq!(complaints(&fleet, &[("pull_requests.merge", method)]), [""; 0]);
    }
    assert_eq!(fleet.states(), []);
    assert_eq!(fleet.remote.branches().len(), 1);
}

on_hosts!(an_app_asks_for_the_wider_permissions_only_in_this_mode, quick: [github], slow: []);
fn an_app_asks_for_the_wider_permissions_only_in_this_mode(mut fleet: Fleet) {
    let Some(openssl) = require_program("openssl") else {
        return;
    };
    let words = "genrsa -traditional -out app.pem 2048".split(' ');
    run(Command::new(openssl).current_dir(&*fleet.home).args(words)).success();
    let api_url = fleet.host.api_url();
    fleet.set("git.github_app.api_url", &api_url);
    fleet.set("git.github_app.id", "1234");
    fleet.set("git.github_app.installation_id", "56");
    fleet.set("git.github_app.private_key_file", "app.pem");
    let last_asked = || -> Value {
        let mut calls = fleet.stand_in().calls().into_iter();
        calls.rfind(|call| call.is("POST", "/access_tokens")).unwrap().body
    };

    fleet.without_the_mode(&["render"]).unset("git.token").run().success();
    assert_eq!(last_asked()["permissions"], json!({"contents": "write"}));

    fleet.update("acme", "version = 2");
    fleet.fleetrender(&["render"]).unset("git.token").run().success();
    fleet.wait_for_request(&[("acme", 2)]);
    let permissions = json!({"contents": "write", "pull_requests": "write", "checks": "read", "statuses": "read"});
    assert_eq!(
        last_asked(),
        json!({"repositories": ["fleet"], "permissions": permissions})
    );
}

on_hosts!(a_base_that_does_not_exist_is_explained, quick: [], slow: [gitlab]);
fn a_base_that_does_not_exist_is_explained(fleet: Fleet) {
    let render = fleet.fleetrender(&["render"]).set("git.branch", "production");
    render.run().exits(1).says("production");
    assert_eq!(fleet.remote.branches().len(), 1);
}
