//! Gitea. A request's own `mergeable` ignores approvals and checks, so the branch's rules are read too.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use super::pulls::{self, Permissions, Pull, Review};
use super::site::encode_parts;
use super::{Listed, Merging, Rights};
use crate::core::review::{Checks, Head, MergeMethod, Rules, Standing};
use crate::support::error::Result;
use crate::support::text::count;

#[derive(Deserialize)]
struct Branch {
    required_approvals: usize,
    enable_status_check: bool,
    user_can_merge: bool,
}

pub(super) async fn open_requests(api: &mut Api) -> Result<Vec<Listed>> {
    let pulls: Vec<Pull> = api.list("/pulls?state=open", None).await?;
    Ok(pulls.into_iter().filter_map(listed).collect())
}

/// The open ones, and those that ended last. Its search by branch can give the wrong request.
pub(super) async fn recent_requests(api: &mut Api) -> Result<Vec<Listed>> {
    let mut requests = open_requests(api).await?;
    let ended: Vec<Pull> = api.get("/pulls?state=closed&sort=recentupdate&limit=50").await?;
    requests.extend(ended.into_iter().filter_map(listed));
    Ok(requests)
}

/// Once its branch is deleted, only the label has that name.
fn listed(mut pull: Pull) -> Option<Listed> {
    pull.head.branch = pull.head.label.take().unwrap_or(pull.head.branch);
    pull.listed()
}

pub(super) async fn look(api: &mut Api, number: u64) -> Result<Option<Standing>> {
    let Some(pull) = api.find::<Pull>(&format!("/pulls/{number}")).await? else {
        return Ok(None);
    };
    let approvals = pulls::approvals(api, number).await?;
    if !pull.is_open() {
        return Ok(Some(pull.standing(&approvals, Checks::None, Rules::Undecided)));
    }
    let checks = pulls::statuses(api, &pull.head.sha).await?;
    let rules = rules(&pull, &base(api).await?, &approvals, &checks);
    Ok(Some(pull.standing(&approvals, checks, rules)))
}

async fn base(api: &mut Api) -> Result<Branch> {
    api.get(&format!("/branches/{}", encode_parts(&api.settings.base)))
        .await
}

/// It has more rules than these. A refused merge names them.
fn rules(pull: &Pull, base: &Branch, approvals: &[Review], checks: &Checks) -> Rules {
    match base.required_approvals.saturating_sub(approvals.len()) {
        _ if pull.draft == Some(true) => Rules::Await("a person to mark it as ready".into()),
        missing @ 1.. => Rules::Await(count(missing, "approval")),
        _ if base.enable_status_check && *checks == Checks::None => Rules::AwaitChecks,
        _ if pull.mergeable != Some(true) => Rules::Undecided,
        _ => Rules::Allow,
    }
}

pub(super) async fn merge(api: &mut Api, number: u64, head: &Head) -> Result<Merging> {
    let method = api.settings.merge;
    let mut request = json!({"Do": method.as_str(), "head_commit_id": head.commit});
    // The other methods keep our commit, and so its message.
    if method == MergeMethod::Squash {
        let (subject, rest) = pulls::subject_and_rest(&head.message);
        request["MergeTitleField"] = format!("{subject} (#{number})").into();
        request["MergeMessageField"] = rest.into();
    }
    let reply = api
        .call(Method::POST, &format!("/pulls/{number}/merge"), Some(request))
        .await?;
    match reply.status.as_u16() {
        200 => Ok(Merging::Done),
        405 if reply.words.contains("behind") => Ok(Merging::Behind),
        // 404 is for one that has just been closed.
        404 | 405 | 409 => Ok(Merging::Refused(reply.words)),
        _ => Err(reply.error()),
    }
}

pub(super) async fn rights(api: &mut Api) -> Result<Rights> {
    #[derive(Deserialize)]
    struct Repository {
        permissions: Permissions,
        has_pull_requests: bool,
        allow_squash_merge: Option<bool>,
        allow_merge_commits: Option<bool>,
        allow_rebase: Option<bool>,
    }
    let repository: Repository = api.get("").await?;
    let mut rights = Rights {
        methods: pulls::methods([
            repository.allow_squash_merge,
            repository.allow_merge_commits,
            repository.allow_rebase,
        ]),
        ..Rights::default()
    };
    if !repository.permissions.push {
        let obstacle = "the token may not write to the repository".into();
        rights.obstacles.push((obstacle, "give its user write access"));
    }
    if !repository.has_pull_requests {
        let obstacle = "the repository has pull requests switched off".into();
        rights.obstacles.push((obstacle, "switch them on in its settings"));
    }
    if !api.settings.labels.is_empty() && api.call(Method::GET, "/labels", None).await?.status == 403 {
        let obstacle = "the token may not set labels".into();
        rights.obstacles.push((
            obstacle,
            "give it the scope write:issue, or leave pull_requests.labels out",
        ));
    }
    if !base(api).await?.user_can_merge {
        let obstacle = "the token's user may not merge into the branch".into();
        let fix = "add it to the branch's merge allowlist, or set pull_requests.merge to never";
        rights.merge_obstacle = Some((obstacle, fix));
    }
    Ok(rights)
}
