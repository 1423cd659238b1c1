//! GitLab's REST API, version 4, as far as a publisher needs it. It follows GitLab's docs: nothing checks it.

use serde_json::{Value, json};

use super::super::{BOT, Check, Method, OWNER, State};
use super::NAME;
use super::api::{Answer, Call};
use super::project::{Messages, Obstacle, Project, Record};

const PAGE: usize = 20;
const PROJECT_ID: u64 = 7;
const DEVELOPER: u64 = 30;

/// None for a call that the stand-in does not know.
pub fn answer(project: &mut Project, call: &Call, may_write: bool) -> Option<Answer> {
    let segments = call.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let route = match &segments[..] {
        ["personal_access_tokens", "self"] => return Some(describe_token(may_write)),
        ["projects", id, route @ ..] if *id == format!("{OWNER}/{NAME}") || *id == PROJECT_ID.to_string() => route,
        _ => return Some(Answer::refusal(404, "404 Project Not Found")),
    };
    if call.method != "GET" && !may_write {
        let description = "The request requires higher privileges than provided by the access token.";
        let body = json!({"error": "insufficient_scope", "error_description": description, "scope": "api"});
        return Some(Answer::new(403, body));
    }
    Some(match (call.method.as_str(), route) {
        ("GET", []) => describe_project(project),
        ("GET", ["protected_branches", "main"]) => describe_protection(project),
        ("GET", ["merge_requests"]) => list(project, call),
        ("POST", ["merge_requests"]) => create(project, call),
        (method, ["merge_requests", number, rest @ ..]) => {
            let Some(number) = project.find(number) else {
                return Some(Answer::refusal(404, "404 Not found"));
            };
            match (method, rest) {
                ("GET", []) => Answer::ok(read(project, number)),
                ("PUT", []) => update(project, call, number),
                ("GET", ["approvals"]) => approvals(project.record(number)),
                ("PUT", ["merge"]) => merge(project, call, number),
                _ => return None,
            }
        }
        _ => return None,
    })
}

fn describe_token(may_write: bool) -> Answer {
    let scopes = if may_write {
        ["api", "write_repository"]
    } else {
        ["read_api", "read_repository"]
    };
    Answer::ok(json!({"id": 4, "name": BOT, "active": true, "revoked": false, "scopes": scopes, "expires_at": null}))
}

fn describe_project(project: &Project) -> Answer {
    let (merge_method, squash_option) = match project.only_method {
        None => ("merge", "default_off"),
        Some(Method::Squash) => ("merge", "always"),
        Some(Method::Merge) => ("merge", "never"),
        Some(Method::Rebase) => ("ff", "never"),
    };
    Answer::ok(json!({
        "id": PROJECT_ID,
        "path_with_namespace": format!("{OWNER}/{NAME}"),
        "web_url": project.web_url(),
        "default_branch": "main",
        "archived": false,
        "merge_requests_enabled": true,
        "merge_requests_access_level": "enabled",
        "merge_method": merge_method,
        "squash_option": squash_option,
        "only_allow_merge_if_pipeline_succeeds": project.rules.is_some_and(|rules| rules.needs_check),
        "permissions": {"project_access": null, "group_access": {"access_level": DEVELOPER}},
    }))
}

fn describe_protection(project: &Project) -> Answer {
    if project.rules.is_none() {
        return Answer::refusal(404, "404 Not found");
    }
    Answer::ok(json!({
        "id": 1,
        "name": "main",
        "push_access_levels": [{"access_level": 40, "access_level_description": "Maintainers"}],
        "merge_access_levels": [{"access_level": DEVELOPER, "access_level_description": "Developers + Maintainers"}],
        "allow_force_push": false,
    }))
}

fn user(name: &str) -> Value {
    json!({"id": 1, "username": name, "name": name.to_uppercase(), "state": "active"})
}

fn state(record: &Record) -> &'static str {
    match record.pull.state {
        State::Open => "opened",
        State::Merged => "merged",
        State::Closed => "closed",
    }
}

/// As a list has it: with no pipeline, and a merge status that nobody has refreshed.
fn summary(record: &Record) -> Value {
    let pull = &record.pull;
    json!({
        "id": 9000 + pull.number,
        "iid": pull.number,
        "project_id": PROJECT_ID,
        "source_project_id": PROJECT_ID + u64::from(record.is_from_fork),
        "target_project_id": PROJECT_ID,
        "source_branch": pull.branch,
        "target_branch": "main",
        "web_url": pull.url,
        "title": pull.title,
        "description": pull.description,
        "labels": pull.labels,
        "author": user(&record.author),
        "state": state(record),
        "draft": false,
        "sha": pull.head,
        "detailed_merge_status": if record.is_open() { "unchecked" } else { "not_open" },
        "created_at": record.opened_at,
        "merged_at": record.ended_at.filter(|_| pull.state == State::Merged),
        "closed_at": record.ended_at.filter(|_| pull.state == State::Closed),
        "merge_user": pull.merged_by.as_deref().map(user),
        "closed_by": record.closed_by.as_deref().map(user),
        "merge_commit_sha": record.merge_commit,
        "squash_commit_sha": record.squash_commit,
    })
}

fn read(project: &mut Project, number: u64) -> Value {
    let is_known = project.knows_mergeability(number);
    let status = match project.obstacle(number) {
        Some(Obstacle::NotOpen) => "not_open",
        _ if !is_known => "checking",
        Some(Obstacle::Conflict) => "conflict",
        Some(Obstacle::CheckRunning) => "ci_still_running",
        Some(Obstacle::CheckFailed) => "ci_must_pass",
        Some(Obstacle::NotApproved) => "not_approved",
        Some(Obstacle::Behind) => "need_rebase",
        None => "mergeable",
    };
    let record = project.record(number);
    let mut request = summary(record);
    request["detailed_merge_status"] = status.into();
    request["has_conflicts"] = (status == "conflict").into();
    request["head_pipeline"] = pipeline(project, record).into();
    request
}

/// Until a new head has a pipeline, that of an older head is shown.
fn pipeline(project: &Project, record: &Record) -> Option<Value> {
    let commit = record.heads.iter().rfind(|head| project.checks.contains_key(*head))?;
    let has = |wanted| project.checks[commit].values().any(|check| *check == wanted);
    let status = if has(Check::Running) {
        "running"
    } else if has(Check::Failed) {
        "failed"
    } else {
        "success"
    };
    let web_url = format!("{}/-/pipelines/1", project.web_url());
    Some(json!({"id": 1, "sha": commit, "ref": record.pull.branch, "status": status, "web_url": web_url}))
}

fn list(project: &Project, call: &Call) -> Answer {
    let is_wanted = |record: &&Record| {
        (call.admits("state", "all") || call.admits("state", state(record)))
            && call.admits("source_branch", &record.pull.branch)
            && call.admits("target_branch", "main")
    };
    let newest_first = project.records.iter().rev().filter(is_wanted);
    call.page(project, PAGE, newest_first.map(summary).collect())
}

fn too_long(call: &Call) -> Option<Answer> {
    [("title", 255), ("description", 1_048_576)]
        .into_iter()
        .find_map(|(key, limit)| {
            let message = json!({"message": {key: [format!("is too long (maximum is {limit} characters)")]}});
            (call.text(key)?.chars().count() > limit).then(|| Answer::new(400, message))
        })
}

fn create(project: &mut Project, call: &Call) -> Answer {
    let fields = ["source_branch", "target_branch", "title"].map(|key| call.text(key));
    let [Some(branch), Some("main"), Some(title)] = fields else {
        return Answer::new(
            400,
            json!({"error": "source_branch, target_branch or title is missing"}),
        );
    };
    let Some(tip) = project.git().tip(branch) else {
        return Answer::new(400, json!({"message": {"source_branch": ["does not exist"]}}));
    };
    if let Some(other) = project.open_for(branch) {
        let message = format!("Another open merge request already exists for this source branch: !{other}");
        return Answer::new(409, json!({"message": [message]}));
    }
    if let Some(refusal) = too_long(call) {
        return refusal;
    }
    let number = project.open(BOT, branch, &tip, title, call.text("description").unwrap_or_default());
    add_labels(project.record_mut(number), &call.body["labels"]);
    let mut request = summary(project.record(number));
    request["detailed_merge_status"] = "preparing".into();
    Answer::new(201, request)
}

/// From a list, or from names with commas between them.
fn add_labels(record: &mut Record, names: &Value) {
    let names = names.as_array().map_or(std::slice::from_ref(names), Vec::as_slice);
    for name in names
        .iter()
        .filter_map(Value::as_str)
        .flat_map(|names| names.split(','))
    {
        if !name.is_empty() && !record.pull.labels.iter().any(|label| label == name.trim()) {
            record.pull.labels.push(name.trim().to_owned());
        }
    }
}

fn update(project: &mut Project, call: &Call, number: u64) -> Answer {
    if let Some(refusal) = too_long(call) {
        return refusal;
    }
    if call.text("state_event") == Some("reopen") {
        project.reopen(number);
    }
    let record = project.record_mut(number);
    if call.text("state_event") == Some("close") && record.is_open() {
        record.close(BOT);
    }
    if let Some(title) = call.text("title") {
        record.pull.title = title.to_owned();
    }
    if let Some(description) = call.text("description") {
        record.pull.description = description.to_owned();
    }
    add_labels(record, &call.body["add_labels"]);
    Answer::ok(read(project, number))
}

fn approvals(record: &Record) -> Answer {
    let approvers: Vec<_> = record.approvers().map(|name| json!({"user": user(name)})).collect();
    Answer::ok(json!({"iid": record.pull.number, "approved": !approvers.is_empty(), "approved_by": approvers}))
}

/// The project's settings choose the method. The caller may only ask for a squash.
fn merge(project: &mut Project, call: &Call, number: u64) -> Answer {
    if !project.knows_mergeability(number) || project.obstacle(number).is_some() {
        return Answer::refusal(405, "405 Method Not Allowed");
    }
    let pull = project.record(number).pull.clone();
    if call.text("sha").is_some_and(|sha| sha != pull.head) {
        return Answer::refusal(409, &format!("SHA does not match HEAD of source branch: {}", pull.head));
    }
    let messages = Messages {
        squash: call.text("squash_commit_message").map(str::to_owned),
        merge: call.text("merge_commit_message").map(str::to_owned),
    };
    if messages.squash.as_deref() == Some("") || messages.merge.as_deref() == Some("") {
        return Answer::refusal(422, "Branch cannot be merged");
    }
    let asked = if call.body["squash"] == true {
        Method::Squash
    } else {
        Method::Merge
    };
    project.merge(number, BOT, project.only_method.unwrap_or(asked), &messages);
    if call.body["should_remove_source_branch"] == true {
        project.git().delete_branch(&pull.branch);
    }
    Answer::ok(read(project, number))
}

/// A squash is followed by a merge commit. A rebase ends in a fast-forward, which leaves neither commit's id.
pub fn make_commits(project: &mut Project, number: u64, user: &str, method: Method, messages: &Messages) -> String {
    let git = project.git();
    let record = project.record_mut(number);
    let mut head = record.pull.head.clone();
    if method == Method::Rebase {
        if git.is_behind(&head) {
            record.pull.head = git.rebase(&head, user);
        }
        return record.pull.head.clone();
    }
    if method == Method::Squash {
        head = git.squash_in_place(&head, user, messages.squash.as_ref().unwrap_or(&record.pull.title));
        record.squash_commit = Some(head.clone());
    }
    let own = format!(
        "Merge branch '{}' into 'main'\n\n{}\n\nSee merge request {OWNER}/{NAME}!{number}",
        record.pull.branch, record.pull.title
    );
    let tip = git.merge_commit(&head, user, messages.merge.as_ref().unwrap_or(&own));
    record.merge_commit = Some(tip.clone());
    tip
}
