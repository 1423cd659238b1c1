//! GitLab, which calls them merge requests.

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::api::Api;
use super::site::encode;
use super::{Listed, Merging, Rights};
use crate::core::review::description::Description;
use crate::core::review::{Checks, Head, Merge, MergeMethod, Rules, Standing, State};
use crate::support::error::Result;
use crate::support::text::one_line;

const DEVELOPER: u32 = 30;

#[derive(Deserialize)]
struct Request {
    iid: u64,
    web_url: String,
    state: String,
    source_branch: String,
    target_branch: String,
    source_project_id: Option<u64>,
    target_project_id: Option<u64>,
    sha: Option<String>,
    detailed_merge_status: Option<String>,
    head_pipeline: Option<Pipeline>,
    merge_user: Option<User>,
    merged_at: Option<Timestamp>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
}

#[derive(Deserialize)]
struct Pipeline {
    status: String,
    sha: String,
    r#ref: Option<String>,
}

#[derive(Deserialize)]
struct User {
    username: String,
}

#[derive(Deserialize)]
struct Approvals {
    approved_by: Vec<Approval>,
}

#[derive(Deserialize)]
struct Approval {
    user: User,
}

impl Request {
    fn listed(self) -> Listed {
        Listed {
            number: self.iid,
            url: self.web_url,
            branch: self.source_branch,
        }
    }

    fn checks(&self) -> Checks {
        // It may still be that of an earlier head. One that tests the result of the merge has a commit of its own.
        let tests_merge = |it: &Pipeline| {
            it.r#ref
                .as_ref()
                .is_some_and(|it| it.ends_with("/merge") || it.ends_with("/train"))
        };
        let is_current = |it: &&Pipeline| Some(&it.sha) == self.sha.as_ref() || tests_merge(it);
        match self
            .head_pipeline
            .as_ref()
            .filter(is_current)
            .map(|it| it.status.as_str())
        {
            None => Checks::None,
            // A pipeline that waits for a manual job blocks a merge only if the project's rules say so.
            Some("success" | "skipped" | "manual") => Checks::Passed,
            Some("failed" | "canceled") => Checks::Failed("pipeline".into()),
            Some(_) => Checks::Running,
        }
    }

    /// GitLab gives only the first reason that it finds, and adds new ones with its releases.
    fn rules(&self) -> Rules {
        match self.detailed_merge_status.as_deref().unwrap_or("unchecked") {
            "mergeable" => Rules::Allow,
            "unchecked" | "checking" | "preparing" | "approvals_syncing" => Rules::Undecided,
            "ci_still_running" | "ci_must_pass" | "status_checks_must_pass" => Rules::AwaitChecks,
            "conflict" | "need_rebase" => Rules::Behind,
            "not_approved" => Rules::Await("an approval".into()),
            "requested_changes" => Rules::Await("a reviewer who has asked for changes".into()),
            "discussions_not_resolved" => Rules::Await("its threads to be resolved".into()),
            "draft_status" => Rules::Await("a person to mark it as ready".into()),
            other => Rules::Await(format!("the host, which says {}", one_line(other, 50))),
        }
    }
}

/// The open requests or, with a `branch`, all of that branch.
pub(super) async fn list(api: &mut Api, branch: Option<&str>) -> Result<Vec<Listed>> {
    let filter = match branch {
        Some(branch) => format!("state=all&source_branch={}", encode(branch)),
        None => format!("state=opened&target_branch={}", encode(&api.settings.base)),
    };
    let mut requests: Vec<Request> = api.list(&format!("/merge_requests?{filter}"), None).await?;
    requests.retain(|it| it.source_project_id == it.target_project_id);
    Ok(requests.into_iter().map(Request::listed).collect())
}

pub(super) async fn look(api: &mut Api, number: u64) -> Result<Option<Standing>> {
    let Some(request) = api.find::<Request>(&format!("/merge_requests/{number}")).await? else {
        return Ok(None);
    };
    let approvals: Approvals = api.get(&format!("/merge_requests/{number}/approvals")).await?;
    let (checks, rules) = (request.checks(), request.rules());
    let (state, rules) = match request.state.as_str() {
        "closed" => (State::Closed, rules),
        "merged" => {
            let merge = Merge {
                commit: request.merge_commit_sha.or(request.squash_commit_sha),
                by: request.merge_user.map(|user| user.username),
                at: request.merged_at,
            };
            (State::Merged(merge), rules)
        }
        // It is being merged.
        "locked" => (State::Open, Rules::Undecided),
        _ => (State::Open, rules),
    };
    Ok(Some(Standing {
        number,
        url: request.web_url,
        state,
        head: request.sha.unwrap_or_default(),
        base: request.target_branch,
        approvers: approvals.approved_by.into_iter().map(|it| it.user.username).collect(),
        // It does not say which commit was approved.
        has_older_approval: false,
        checks,
        rules,
    }))
}

pub(super) async fn create(api: &mut Api, branch: &str, Description { title, body }: &Description) -> Result<Listed> {
    let fields =
        json!({"source_branch": branch, "target_branch": api.settings.base, "title": title, "description": body});
    let request: Request = api.send(Method::POST, "/merge_requests", fields).await?;
    Ok(request.listed())
}

pub(super) async fn describe(api: &mut Api, number: u64, Description { title, body }: &Description) -> Result<()> {
    edit(api, number, json!({"title": title, "description": body})).await
}

pub(super) async fn label(api: &mut Api, number: u64) -> Result<()> {
    edit(api, number, json!({"add_labels": api.settings.labels.join(",")})).await
}

pub(super) async fn close(api: &mut Api, number: u64, body: &str) -> Result<()> {
    edit(api, number, json!({"state_event": "close", "description": body})).await
}

async fn edit(api: &mut Api, number: u64, fields: Value) -> Result<()> {
    let IgnoredAny = api
        .send(Method::PUT, &format!("/merge_requests/{number}"), fields)
        .await?;
    Ok(())
}

/// Between `merge` and `rebase` the project's own setting decides.
pub(super) async fn merge(api: &mut Api, number: u64, head: &Head) -> Result<Merging> {
    let is_squash = api.settings.merge == MergeMethod::Squash;
    let mut fields = json!({"sha": head.commit, "squash": is_squash});
    if is_squash {
        fields["squash_commit_message"] = head.message.as_str().into();
    }
    let path = format!("/merge_requests/{number}/merge");
    let reply = api.call(Method::PUT, &path, Some(fields)).await?;
    match reply.status.as_u16() {
        200 => Ok(Merging::Done),
        405 | 406 | 409 | 422 => Ok(Merging::Refused(reply.words)),
        // The token has just been good enough to read the request.
        401 => Err(reply.error().hint(LET_IT_MERGE)),
        _ => Err(reply.error()),
    }
}

const LET_IT_MERGE: &str =
    "allow the token's user to merge into the protected branch, or set pull_requests.merge to never";

#[derive(Deserialize)]
struct Project {
    merge_method: Option<String>,
    squash_option: Option<String>,
    permissions: Option<ProjectPermissions>,
}

#[derive(Deserialize)]
struct ProjectPermissions {
    project_access: Option<Access>,
    group_access: Option<Access>,
}

#[derive(Deserialize)]
struct Access {
    access_level: Option<u32>,
    /// Set, like `group_id`, in a rule that names somebody in place of a role.
    user_id: Option<u64>,
    group_id: Option<u64>,
}

impl Project {
    /// None for a user who has it through a shared group, or as an administrator.
    fn role(&self) -> Option<u32> {
        let permissions = self.permissions.as_ref()?;
        let accesses = permissions.project_access.iter().chain(&permissions.group_access);
        accesses.filter_map(|it| it.access_level).max()
    }

    fn methods(&self) -> Option<Vec<MergeMethod>> {
        let unsquashed = match self.merge_method.as_deref()? {
            "ff" => MergeMethod::Rebase,
            _ => MergeMethod::Merge,
        };
        Some(match self.squash_option.as_deref() {
            Some("always") => vec![MergeMethod::Squash],
            Some("never") => vec![unsquashed],
            _ => vec![MergeMethod::Squash, unsquashed],
        })
    }
}

pub(super) async fn rights(api: &mut Api) -> Result<Rights> {
    #[derive(Deserialize)]
    struct Token {
        scopes: Vec<String>,
    }
    #[derive(Deserialize)]
    struct Protection {
        merge_access_levels: Vec<Access>,
    }
    let project: Project = api.get("").await?;
    let mut rights = Rights {
        methods: project.methods(),
        ..Rights::default()
    };
    if project.role().is_some_and(|role| role < DEVELOPER) {
        let obstacle = "the token may not write to the project".into();
        rights.obstacles.push((obstacle, "give its user the role Developer"));
    }

    // Not every token may ask these two.
    let url = format!("{}/personal_access_tokens/self", api.settings.site.api_url);
    let token = api.call_url(Method::GET, &url, None).await?.read::<Token>();
    if token.is_ok_and(|token| !token.scopes.iter().any(|scope| scope == "api")) {
        let obstacle = "the token lacks the scope api".into();
        rights
            .obstacles
            .push((obstacle, "make one with the scopes api and write_repository"));
    }
    let path = format!("/protected_branches/{}", encode(&api.settings.base));
    if let (Ok(protection), Some(role)) = (api.get::<Protection>(&path).await, project.role()) {
        let may_be_ours = |rule: &Access| {
            rule.user_id.or(rule.group_id).is_some()
                || rule.access_level.is_some_and(|least| (1..=role).contains(&least))
        };
        if !protection.merge_access_levels.iter().any(may_be_ours) {
            rights.merge_obstacle = Some(("the token's user may not merge into the branch".into(), LET_IT_MERGE));
        }
    }
    Ok(rights)
}
