//! GitHub's REST API, version 2022-11-28, as far as a publisher needs it.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::super::{BOT, CI, Check, Method, OWNER, State};
use super::api::{Answer, Call};
use super::project::{Messages, Obstacle, Project, Record};
use super::{NAME, github_objects as objects};

const PAGE: usize = 30;

/// None for a call that the stand-in does not know.
pub fn answer(project: &mut Project, call: &Call, may_write: bool) -> Option<Answer> {
    let segments = call.segments();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let ["repos", OWNER, NAME, route @ ..] = &segments[..] else {
        return Some(Answer::refusal(404, "Not Found"));
    };
    if call.method != "GET" && !may_write {
        return Some(Answer::refusal(403, "Resource not accessible by personal access token"));
    }
    Some(match (call.method.as_str(), route) {
        ("GET", []) => Answer::ok(objects::full_repository(project, may_write)),
        ("GET", ["rules", "branches", "main"]) => Answer::ok(objects::rules(project)),
        ("GET", ["pulls"]) => list(project, call),
        ("POST", ["pulls"]) => create(project, call),
        ("GET", ["commits", commit, "check-runs"]) => check_runs(project, call, commit),
        ("GET", ["commits", commit, "status"]) => combined_status(project, call, commit),
        (method, [family @ ("pulls" | "issues"), number, rest @ ..]) => {
            let Some(number) = project.find(number) else {
                return Some(Answer::refusal(404, "Not Found"));
            };
            match (method, *family, rest) {
                ("GET", "pulls", []) => Answer::ok(read(project, number)),
                ("PATCH", "pulls", []) => update(project, call, number),
                ("GET", "pulls", ["reviews"]) => call.page(project, PAGE, objects::reviews(project.record(number))),
                ("PUT", "pulls", ["merge"]) => merge(project, call, number),
                ("POST", "issues", ["labels"]) => add_labels(project, call, number),
                _ => return None,
            }
        }
        _ => return None,
    })
}

/// What an App's installation gets for its signed request.
pub fn installation_token(call: &Call, token: &str) -> Answer {
    let expires_at = Timestamp::now() + SignedDuration::from_hours(1);
    let body = json!({"token": token, "expires_at": expires_at, "permissions": call.body["permissions"]});
    Answer::new(201, body)
}

fn invalid(message: &str) -> Answer {
    let body = json!({
        "message": "Validation Failed",
        "errors": [{"resource": "PullRequest", "code": "custom", "message": message}],
        "documentation_url": "https://docs.github.com/rest/pulls/pulls",
    });
    Answer::new(422, body)
}

fn list(project: &Project, call: &Call) -> Answer {
    let state = call.query.get("state").map_or("open", String::as_str);
    // GitHub ignores a `head` that lacks the owner.
    let head = call.query.get("head").filter(|head| head.contains(':'));
    let is_wanted = |record: &&Record| {
        (state == "all" || (state == "open") == record.is_open())
            && call.admits("base", "main")
            && head.is_none_or(|head| *head == objects::head_label(record))
    };
    let newest_first = project.records.iter().rev().filter(is_wanted);
    let items = newest_first.map(|record| objects::pull(project, record)).collect();
    call.page(project, PAGE, items)
}

fn too_long(call: &Call) -> Option<Answer> {
    [("title", 256), ("body", 65_536)].into_iter().find_map(|(key, limit)| {
        let is_too_long = call.text(key)?.chars().count() > limit;
        is_too_long.then(|| invalid(&format!("{key} is too long (maximum is {limit} characters)")))
    })
}

fn create(project: &mut Project, call: &Call) -> Answer {
    let head = call.text("head").unwrap_or_default();
    let branch = head.strip_prefix(&format!("{OWNER}:")).unwrap_or(head);
    let (Some(tip), Some("main"), Some(title)) = (project.git().tip(branch), call.text("base"), call.text("title"))
    else {
        return invalid("head, base or title is invalid");
    };
    if project.open_for(branch).is_some() {
        return invalid(&format!("A pull request already exists for {OWNER}:{branch}."));
    }
    if project.git().commits(&tip).is_empty() {
        return invalid(&format!("No commits between main and {branch}"));
    }
    if let Some(refusal) = too_long(call) {
        return refusal;
    }
    let number = project.open(BOT, branch, &tip, title, call.text("body").unwrap_or_default());
    Answer::new(
        201,
        objects::full_pull(project, project.record(number), None, "unknown"),
    )
}

fn read(project: &mut Project, number: u64) -> Value {
    if !project.record(number).is_open() || !project.knows_mergeability(number) {
        return objects::full_pull(project, project.record(number), None, "unknown");
    }
    let record = project.record(number);
    let checks = project.checks_of(&record.pull.head);
    let state = match project.obstacle(number) {
        Some(Obstacle::Conflict) => "dirty",
        Some(Obstacle::Behind) => "behind",
        Some(_) => "blocked",
        None if checks.values().any(|check| *check != Check::Passed) => "unstable",
        None => "clean",
    };
    objects::full_pull(project, record, Some(state != "dirty"), state)
}

fn update(project: &mut Project, call: &Call, number: u64) -> Answer {
    if let Some(refusal) = too_long(call) {
        return refusal;
    }
    match (call.text("state"), project.record(number).pull.state) {
        (Some("closed"), State::Open) => project.record_mut(number).close(BOT),
        (Some("open"), _) => {
            let is_open = project.reopen(number);
            if !is_open {
                return invalid("state cannot be changed. The branch has been deleted.");
            }
        }
        _ => {}
    }
    let pull = &mut project.record_mut(number).pull;
    if let Some(title) = call.text("title") {
        pull.title = title.to_owned();
    }
    if let Some(description) = call.text("body") {
        pull.description = description.to_owned();
    }
    Answer::ok(objects::full_pull(project, project.record(number), None, "unknown"))
}

fn add_labels(project: &mut Project, call: &Call, number: u64) -> Answer {
    let names = call.body.get("labels").unwrap_or(&call.body);
    let labels = &mut project.record_mut(number).pull.labels;
    for name in names.as_array().into_iter().flatten().filter_map(Value::as_str) {
        if !labels.iter().any(|label| label == name) {
            labels.push(name.to_owned());
        }
    }
    Answer::ok(objects::labels(project.record(number)))
}

/// The required check is a check run, as from Actions. The others are commit statuses, as from an outside service.
fn check_runs(project: &Project, call: &Call, commit: &str) -> Answer {
    let check = project.checks_of(commit).remove(CI);
    let runs = Vec::from_iter(check.map(|check| objects::check_run(commit, CI, check)));
    let total = runs.len();
    let mut answer = call.page(project, PAGE, runs);
    answer.body = json!({"total_count": total, "check_runs": answer.body});
    answer
}

fn combined_status(project: &Project, call: &Call, commit: &str) -> Answer {
    let mut checks = project.checks_of(commit);
    checks.remove(CI);
    let has = |wanted| checks.values().any(|check| *check == wanted);
    let state = if has(Check::Failed) {
        "failure"
    } else if has(Check::Running) || checks.is_empty() {
        "pending"
    } else {
        "success"
    };
    let statuses = checks.iter().map(|(name, check)| objects::status(name, *check));
    let mut answer = call.page(project, PAGE, statuses.collect());
    answer.body = json!({
        "state": state,
        "sha": commit,
        "total_count": checks.len(),
        "statuses": answer.body,
        "repository": objects::minimal_repository(project, OWNER),
        "commit_url": objects::LINK,
        "url": objects::LINK,
    });
    answer
}

fn merge(project: &mut Project, call: &Call, number: u64) -> Answer {
    let name = call.text("merge_method").unwrap_or("merge");
    let Some(method) = Method::ALL.into_iter().find(|method| method.name() == name) else {
        return invalid("merge_method is invalid");
    };
    let pull = &project.record(number).pull;
    if pull.state == State::Open && call.text("sha").is_some_and(|sha| sha != pull.head) {
        return Answer::refusal(409, "Head branch was modified. Review and try the merge again.");
    }
    if !project.allows(method) {
        return Answer::refusal(405, &format!("{name} merges are not allowed on this repository."));
    }
    if let Some(obstacle) = project.obstacle(number) {
        let message = match obstacle {
            Obstacle::NotOpen | Obstacle::Conflict => "Pull Request is not mergeable",
            Obstacle::CheckRunning => "Required status check \"ci\" is in progress.",
            Obstacle::CheckFailed | Obstacle::Behind => "Required status check \"ci\" is expected.",
            Obstacle::NotApproved => "At least 1 approving review is required by reviewers with write access.",
        };
        return Answer::refusal(405, message);
    }
    let message = match (call.text("commit_title"), call.text("commit_message")) {
        (None, None) => None,
        (title, body) => Some(format!(
            "{}\n\n{}",
            title.unwrap_or(&pull.title),
            body.unwrap_or_default()
        )),
    };
    let messages = Messages {
        squash: message.clone(),
        merge: message,
    };
    let tip = project.merge(number, BOT, method, &messages);
    Answer::ok(json!({"sha": tip, "merged": true, "message": "Pull Request successfully merged"}))
}

pub fn make_commits(project: &mut Project, number: u64, user: &str, method: Method, messages: &Messages) -> String {
    let git = project.git();
    let record = project.record_mut(number);
    let pull = &record.pull;
    let tip = match method {
        Method::Rebase => git.rebase(&pull.head, user),
        Method::Squash => {
            // A lone commit keeps its message, with the number after its subject.
            let own = match &git.commits(&pull.head)[..] {
                [only] => git.message(only).replacen('\n', &format!(" (#{number})\n"), 1),
                _ => format!("{} (#{number})", pull.title),
            };
            git.squash_onto_base(&pull.head, user, messages.squash.as_ref().unwrap_or(&own))
        }
        Method::Merge => {
            let own = format!(
                "Merge pull request #{number} from {OWNER}/{}\n\n{}",
                pull.branch, pull.title
            );
            git.merge_commit(&pull.head, user, messages.merge.as_ref().unwrap_or(&own))
        }
    };
    record.merge_commit = Some(tip.clone());
    tip
}
