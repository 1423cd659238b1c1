//! GitHub, and GitHub Enterprise.

use std::collections::HashMap;

use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::api::Api;
use super::pulls::{self, Permissions, Pull};
use super::site::{encode, encode_parts};
use super::{Listed, Merging, Rights};
use crate::core::review::{Checks, Head, MergeMethod, Rules, Standing};
use crate::support::error::{Kind, Result};
use crate::support::text::one_line;

#[derive(Deserialize)]
struct CheckRun {
    id: u64,
    name: String,
    app: Option<App>,
    /// None until it is complete.
    conclusion: Option<String>,
}

#[derive(Deserialize)]
struct App {
    id: u64,
}

/// The open requests or, with a `branch`, all of that branch.
pub(super) async fn list(api: &mut Api, branch: Option<&str>) -> Result<Vec<Listed>> {
    let owner = api.settings.site.repository.split('/').next().unwrap_or_default();
    let filter = match branch {
        Some(branch) => format!("state=all&head={}", encode(&format!("{owner}:{branch}"))),
        None => format!("state=open&base={}", encode(&api.settings.base)),
    };
    let pulls: Vec<Pull> = api.list(&format!("/pulls?{filter}"), None).await?;
    Ok(pulls.into_iter().filter_map(Pull::listed).collect())
}

pub(super) async fn look(api: &mut Api, number: u64) -> Result<Option<Standing>> {
    let Some(pull) = api.find::<Pull>(&format!("/pulls/{number}")).await? else {
        return Ok(None);
    };
    let approvals = pulls::approvals(api, number).await?;
    let mut checks = Checks::None;
    if pull.is_open() {
        let runs = check_runs(api, &pull.head.sha).await?;
        checks = runs.max(pulls::statuses(api, &pull.head.sha).await?);
    }
    let rules = match pull.mergeable_state.as_deref().unwrap_or("unknown") {
        _ if pull.draft == Some(true) => Rules::Await("a person to mark it as ready".into()),
        "clean" | "has_hooks" => Rules::Allow,
        "behind" | "dirty" => Rules::Behind,
        "unknown" => Rules::Undecided,
        "unstable" => Rules::AwaitChecks,
        "blocked" if approvals.is_empty() => Rules::Await("an approval, or another of the branch's rules".into()),
        "blocked" => Rules::Await("the branch's rules, such as one more approval or a required check".into()),
        other => Rules::Await(format!("the host, which says {}", one_line(other, 50))),
    };
    Ok(Some(pull.standing(&approvals, checks, rules)))
}

async fn check_runs(api: &mut Api, commit: &str) -> Result<Checks> {
    let path = format!("/commits/{}/check-runs", encode(commit));
    let mut runs: Vec<CheckRun> = match api.list(&path, Some("check_runs")).await {
        // A fine-grained token can't be given this right. `mergeable_state` still says when some check has not passed.
        Err(error) if error.kind == Kind::Denied && !api.settings.is_app => Vec::new(),
        runs => runs?,
    };
    // A workflow that starts twice cancels its first run, which stays in the list.
    runs.sort_by_key(|run| run.id);
    let newest = HashMap::<_, _>::from_iter(
        runs.into_iter()
            .map(|run| ((run.app.as_ref().map(|app| app.id), run.name.clone()), run)),
    );
    let outcome = |run: CheckRun| match run.conclusion.as_deref() {
        None => Checks::Running,
        Some("success" | "neutral" | "skipped") => Checks::Passed,
        Some(_) => Checks::Failed(run.name),
    };
    Ok(newest.into_values().map(outcome).max().unwrap_or_default())
}

pub(super) async fn merge(api: &mut Api, number: u64, head: &Head) -> Result<Merging> {
    let method = api.settings.merge;
    let mut request = json!({"sha": head.commit, "merge_method": method.as_str()});
    // The other methods keep our commit, and so its message.
    if method == MergeMethod::Squash {
        let (subject, rest) = pulls::subject_and_rest(&head.message);
        request["commit_title"] = format!("{subject} (#{number})").into();
        request["commit_message"] = rest.into();
    }
    let reply = api
        .call(Method::PUT, &format!("/pulls/{number}/merge"), Some(request))
        .await?;
    match reply.status.as_u16() {
        200 => Ok(Merging::Done),
        405 | 409 => Ok(Merging::Refused(reply.words)),
        _ => Err(reply.error()),
    }
}

pub(super) async fn rights(api: &mut Api) -> Result<Rights> {
    #[derive(Deserialize)]
    struct Repository {
        permissions: Option<Permissions>,
        allow_squash_merge: Option<bool>,
        allow_merge_commit: Option<bool>,
        allow_rebase_merge: Option<bool>,
    }
    let repository: Repository = api.get("").await?;
    let mut rights = Rights {
        methods: pulls::methods([
            repository.allow_squash_merge,
            repository.allow_merge_commit,
            repository.allow_rebase_merge,
        ]),
        ..Rights::default()
    };
    // An App is told that it has no permission at all. Its token would have been refused without them.
    if repository.permissions.is_some_and(|it| !it.push) && !api.settings.is_app {
        let obstacle = "the token may not write to the repository".into();
        rights.obstacles.push((obstacle, "give its user the role Write"));
    }
    let base = encode_parts(&api.settings.base);
    // Each needs a permission of its own.
    let IgnoredAny = api.get("/pulls?state=open&per_page=1").await?;
    let IgnoredAny = api.get(&format!("/commits/{base}/status")).await?;
    narrow_by_rulesets(api, &base, &mut rights).await;
    Ok(rights)
}

async fn narrow_by_rulesets(api: &mut Api, base: &str, rights: &mut Rights) {
    #[derive(Deserialize)]
    struct Rule {
        r#type: String,
        parameters: Option<Parameters>,
    }
    #[derive(Deserialize)]
    struct Parameters {
        allowed_merge_methods: Option<Vec<String>>,
    }
    // Some plans and older servers have no rulesets, and refuse the call.
    let rules: Vec<Rule> = api
        .list(&format!("/rules/branches/{base}"), None)
        .await
        .unwrap_or_default();
    for rule in rules {
        let allowed = match rule.r#type.as_str() {
            "required_linear_history" => Some(vec!["squash".into(), "rebase".into()]),
            "merge_queue" => {
                let obstacle = "the branch has a merge queue, which fleetrender does not join".into();
                rights.merge_obstacle = Some((obstacle, "set pull_requests.merge to never, and let a person queue it"));
                None
            }
            _ => rule.parameters.and_then(|it| it.allowed_merge_methods),
        };
        if let Some(allowed) = allowed {
            let methods = rights.methods.get_or_insert_with(|| MergeMethod::ALL.to_vec());
            methods.retain(|method| allowed.iter().any(|name| name == method.as_str()));
        }
    }
}
