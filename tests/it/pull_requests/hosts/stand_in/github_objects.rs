//! GitHub's objects, with every field that its description requires. Those that say nothing here are filler.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::super::{CI, Check, Method, OWNER, State};
use super::NAME;
use super::project::{Project, Record};

/// For the addresses that nobody should follow.
pub const LINK: &str = "https://github.invalid/";
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const FORK_OWNER: &str = "stranger";

/// Gives each of these fields the same value.
fn fill(object: &mut Value, fields: &str, value: impl Into<Value>) {
    let value = value.into();
    for field in fields.split_whitespace() {
        object[field] = value.clone();
    }
}

/// `stems` are the fields' names without `_url`.
fn fill_links(object: &mut Value, stems: &str) {
    object["url"] = LINK.into();
    for stem in stems.split_whitespace() {
        object[format!("{stem}_url")] = LINK.into();
    }
}

/// To the second, as GitHub has its times.
fn time(at: Timestamp) -> String {
    format!("{at:.0}")
}

fn user(login: &str) -> Value {
    let mut user =
        json!({"login": login, "id": 1, "node_id": "U", "gravatar_id": "", "type": "User", "site_admin": false});
    fill_links(
        &mut user,
        "avatar events followers following gists html organizations received_events repos starred subscriptions",
    );
    user
}

pub fn minimal_repository(project: &Project, owner: &str) -> Value {
    let mut repository = json!({
        "id": if owner == OWNER { 1 } else { 2 },
        "node_id": "R",
        "name": NAME,
        "full_name": format!("{owner}/{NAME}"),
        "owner": user(owner),
        "private": true,
        "fork": owner != OWNER,
        "description": null,
        "html_url": format!("{}/{owner}/{NAME}", project.origin),
    });
    fill_links(
        &mut repository,
        "archive assignees blobs branches collaborators comments commits compare contents contributors deployments
         downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels
         languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags
         teams trees",
    );
    repository
}

fn repository(project: &Project, owner: &str) -> Value {
    let mut repository = minimal_repository(project, owner);
    repository["default_branch"] = "main".into();
    fill_links(&mut repository, "clone git ssh svn");
    fill(&mut repository, "homepage language license mirror_url", Value::Null);
    fill(&mut repository, "created_at updated_at pushed_at", LONG_AGO);
    fill(
        &mut repository,
        "archived disabled has_discussions has_downloads has_issues has_pages has_projects has_wiki",
        false,
    );
    fill(
        &mut repository,
        "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count",
        0,
    );
    repository
}

pub fn full_repository(project: &Project, may_write: bool) -> Value {
    let mut repository = repository(project, OWNER);
    fill(&mut repository, "network_count subscribers_count", 0);
    repository["permissions"] = json!({"admin": false, "push": may_write, "pull": true});
    // Only those who may push are told.
    if may_write {
        repository["allow_squash_merge"] = project.allows(Method::Squash).into();
        repository["allow_merge_commit"] = project.allows(Method::Merge).into();
        repository["allow_rebase_merge"] = project.allows(Method::Rebase).into();
    }
    repository
}

pub fn rules(project: &Project) -> Value {
    let Some(rules) = project.rules else { return json!([]) };
    let mut review = json!({
        "allowed_merge_methods": Method::ALL.map(Method::name),
        "dismiss_stale_reviews_on_push": rules.dismisses_approvals,
        "required_approving_review_count": u8::from(rules.needs_approval),
    });
    let unused = "require_code_owner_review require_last_push_approval required_review_thread_resolution";
    fill(&mut review, unused, false);
    let mut list = vec![json!({"type": "pull_request", "ruleset_id": 1, "parameters": review})];
    if rules.needs_check {
        let checks = json!({
            "required_status_checks": [{"context": CI}],
            "strict_required_status_checks_policy": rules.needs_newest_base,
        });
        list.push(json!({"type": "required_status_checks", "ruleset_id": 1, "parameters": checks}));
    }
    list.into()
}

fn head_owner(record: &Record) -> &'static str {
    if record.is_from_fork { FORK_OWNER } else { OWNER }
}

pub fn head_label(record: &Record) -> String {
    format!("{}:{}", head_owner(record), record.pull.branch)
}

pub fn labels(record: &Record) -> Value {
    let label = |name| {
        let mut label = json!({"id": 1, "node_id": "L", "url": LINK, "name": name, "default": false});
        fill(&mut label, "description color", "");
        label
    };
    record.pull.labels.iter().map(label).collect()
}

/// As a list has it.
pub fn pull(project: &Project, record: &Record) -> Value {
    let end = |owner: &str, branch: &str, commit: &str| {
        json!({
            "label": format!("{owner}:{branch}"),
            "ref": branch,
            "sha": commit,
            "user": user(owner),
            "repo": repository(project, owner),
        })
    };
    let ended_at = record.ended_at.map(time);
    // An open request has one too: that of a trial merge, which is on no branch.
    let merge_commit = record.merge_commit.clone().unwrap_or("7e57".repeat(10));
    let mut pull = json!({
        "id": 9000 + record.pull.number,
        "node_id": "PR",
        "number": record.pull.number,
        "html_url": record.pull.url,
        "state": if record.is_open() { "open" } else { "closed" },
        "title": record.pull.title,
        "body": Some(&record.pull.description).filter(|text| !text.is_empty()),
        "labels": labels(record),
        "user": user(&record.author),
        "author_association": "MEMBER",
        "head": end(head_owner(record), &record.pull.branch, &record.pull.head),
        "base": end(OWNER, "main", &project.git().base()),
        "created_at": time(record.opened_at),
        "updated_at": time(record.ended_at.unwrap_or(record.opened_at)),
        "closed_at": ended_at,
        "merged_at": ended_at.as_ref().filter(|_| record.pull.state == State::Merged),
        "merge_commit_sha": merge_commit,
    });
    fill_links(
        &mut pull,
        "comments commits diff issue patch review_comment review_comments statuses",
    );
    fill(&mut pull, "assignee milestone auto_merge", Value::Null);
    fill(&mut pull, "locked draft", false);
    let links = "comments commits statuses html issue review_comments review_comment self";
    fill(&mut pull["_links"], links, json!({"href": LINK}));
    pull
}

pub fn full_pull(project: &Project, record: &Record, is_mergeable: Option<bool>, mergeable_state: &str) -> Value {
    let mut pull = pull(project, record);
    fill(&mut pull, "additions deletions changed_files commits", 1);
    fill(&mut pull, "comments review_comments", 0);
    pull["maintainer_can_modify"] = false.into();
    pull["mergeable"] = is_mergeable.into();
    pull["mergeable_state"] = mergeable_state.into();
    pull["merged"] = (record.pull.state == State::Merged).into();
    pull["merged_by"] = record.pull.merged_by.as_deref().map(user).into();
    pull
}

pub fn reviews(record: &Record) -> Vec<Value> {
    let reviews = record.reviews.iter().zip(1..).map(|(review, id)| {
        json!({
            "id": id,
            "node_id": "PRR",
            "user": user(&review.user),
            "body": "",
            "state": if review.is_dismissed { "DISMISSED" } else { "APPROVED" },
            "commit_id": review.commit,
            "submitted_at": time(record.opened_at),
            "author_association": "MEMBER",
            "html_url": LINK,
            "pull_request_url": LINK,
            "_links": {"html": {"href": LINK}, "pull_request": {"href": LINK}},
        })
    });
    reviews.collect()
}

pub fn check_run(commit: &str, name: &str, check: Check) -> Value {
    let (status, conclusion) = match check {
        Check::Running => ("in_progress", None),
        Check::Passed => ("completed", Some("success")),
        Check::Failed => ("completed", Some("failure")),
    };
    let mut run = json!({
        "id": 1,
        "node_id": "CR",
        "head_sha": commit,
        "name": name,
        "status": status,
        "conclusion": conclusion,
        "started_at": LONG_AGO,
        "completed_at": conclusion.map(|_| LONG_AGO),
        "output": {"title": null, "summary": null, "text": null, "annotations_count": 0, "annotations_url": LINK},
        "pull_requests": [],
    });
    fill_links(&mut run, "html details");
    fill(&mut run, "external_id check_suite app", Value::Null);
    run
}

pub fn status(name: &str, check: Check) -> Value {
    let state = match check {
        Check::Running => "pending",
        Check::Passed => "success",
        Check::Failed => "failure",
    };
    let mut status = json!({"id": 1, "node_id": "S", "context": name, "state": state, "description": null});
    fill_links(&mut status, "target avatar");
    fill(&mut status, "created_at updated_at", LONG_AGO);
    status
}
