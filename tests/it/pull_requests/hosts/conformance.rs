//! The hosts by themselves, with no daemon: the stand-ins must treat people as the real Gitea does.

use serde_json::Value;

use super::{CI, Check, MAINTAINER, Method, Rules, State};
use crate::pull_requests::{Fleet, on_hosts};
use crate::support::{eventually_eq, http_request};

on_hosts!(a_host_merges_only_what_its_rules_allow, quick: [], slow: [gitea, github, gitlab]);
fn a_host_merges_only_what_its_rules_allow(fleet: Fleet) {
    let host = &fleet.host;
    host.protect(Rules::APPROVAL_AND_CHECK);
    for method in Method::ALL {
        let name = method.name();
        host.push_files("main", name, &[(name, "from the branch")]);
        host.push_files("main", "main", &[("README.md", name)]);
        let pull = host.open(name, "Please");
        assert!(host.try_merge(&pull, method, None).is_err());
        host.approve(&pull);
        host.set_check(&pull.head, CI, Check::Failed);
        assert!(host.try_merge(&pull, method, None).is_err());

        host.set_check(&pull.head, CI, Check::Passed);
        host.merge(&pull, method, Some("In other words"));
        assert_eq!(fleet.remote.file(name), "from the branch");
        assert_eq!(fleet.remote.file("README.md"), name);
        let subject = if method == Method::Rebase {
            "Edit by hand"
        } else {
            "In other words"
        };
        assert_eq!(fleet.remote.last_commit().subject(), subject);
        assert_eq!(host.pull(pull.number).merged_by.as_deref(), Some(MAINTAINER));
    }
}

on_hosts!(a_host_dismisses_an_approval_and_refuses_a_conflict, quick: [], slow: [gitea, github, gitlab]);
fn a_host_dismisses_an_approval_and_refuses_a_conflict(fleet: Fleet) {
    let host = &fleet.host;
    host.push_files("main", "topic", &[("README.md", "first")]);
    let pull = host.open("topic", "Please");
    host.approve(&pull);
    assert_eq!(host.approvals(pull.number), 1);
    host.push_files("topic", "topic", &[("README.md", "second")]);
    eventually_eq("the approvals", || host.approvals(pull.number), 0);

    host.push_files("main", "main", &[("README.md", "third")]);
    let pull = host.pull(pull.number);
    host.approve(&pull);
    assert!(host.try_merge(&pull, Method::Squash, None).is_err());

    host.close(&pull);
    assert_eq!(host.pull(pull.number).state, State::Closed);
    host.reopen(pull.number);
    assert_eq!(host.open_pulls()[0].branch, "topic");
}

// The stand-in checks each call and answer as it goes. This reaches the refusals that a good client never gets.
on_hosts!(the_stand_in_answers_as_githubs_description_says, quick: [github], slow: []);
fn the_stand_in_answers_as_githubs_description_says(fleet: Fleet) {
    let host = &fleet.host;
    let api_url = host.api_url();
    let address = api_url.split('/').nth(2).unwrap();
    let call = |method: &str, path: &str, body: &str, status: u16| -> Value {
        let request = format!(
            "{method} /api/v3/repos/platform/fleet{path} HTTP/1.0\r\nAuthorization: Bearer {}\r\nUser-Agent: test\r\n\
             X-GitHub-Api-Version: 2022-11-28\r\nContent-Type: application/json\r\nContent-Length: {}\r\n\r\n{body}",
            host.token(),
            body.len()
        );
        let reply = http_request(address, &request);
        assert_eq!(reply.status, status, "{method} {path}: {}", reply.body);
        serde_json::from_str(&reply.body).unwrap()
    };
    let get = |path: &str| call("GET", path, "", 200);
    host.protect(Rules::APPROVAL_AND_CHECK);
    get("");
    get("/rules/branches/main");

    let head = host.push_files("main", "topic", &[("README.md", "Hello")]);
    let opening = r#"{"title": "Hello", "head": "topic", "base": "main"}"#;
    call("POST", "/pulls", opening, 201);
    call("POST", "/pulls", opening, 422);
    call("POST", "/issues/1/labels", r#"{"labels": ["fleet"]}"#, 200);
    call("PATCH", "/pulls/1", r#"{"body": "Please"}"#, 200);
    call("GET", "/pulls/2", "", 404);
    assert_eq!(get("/pulls?state=open&head=platform:topic")[0]["number"], 1);
    assert_eq!(get("/pulls/1")["mergeable"], Value::Null);
    assert_eq!(get("/pulls/1")["mergeable_state"], "blocked");
    assert_eq!(get(&format!("/commits/{head}/status"))["state"], "pending");
    call("PUT", "/pulls/1/merge", "{}", 405);

    host.approve(&host.pull(1));
    host.set_check(&head, CI, Check::Passed);
    host.set_check(&head, "lint", Check::Failed);
    assert_eq!(get("/pulls/1/reviews")[0]["commit_id"], head);
    assert_eq!(get(&format!("/commits/{head}/check-runs"))["total_count"], 1);
    assert_eq!(get(&format!("/commits/{head}/status"))["state"], "failure");
    assert_eq!(get("/pulls/1")["mergeable_state"], "unstable");
    call("PUT", "/pulls/1/merge", r#"{"sha": "0000"}"#, 409);
    let merge = call("PUT", "/pulls/1/merge", r#"{"merge_method": "squash"}"#, 200);
    assert_eq!(get("/pulls/1")["merge_commit_sha"], merge["sha"]);
    assert_eq!(fleet.remote.last_commit().subject(), "Edit by hand (#1)");
}
