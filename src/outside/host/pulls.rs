//! The part of GitHub's API that Gitea has copied.

use std::collections::BTreeMap;

use jiff::Timestamp;
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::Listed;
use super::api::Api;
use crate::core::review::description::Description;
use crate::core::review::{Checks, Merge, MergeMethod, Rules, Standing, State};
use crate::support::error::Result;

#[derive(Deserialize)]
pub(super) struct Pull {
    pub number: u64,
    pub html_url: String,
    pub state: String,
    pub head: Side,
    pub base: Side,
    pub draft: Option<bool>,
    pub mergeable: Option<bool>,
    pub mergeable_state: Option<String>,
    merged: Option<bool>,
    merged_at: Option<Timestamp>,
    merged_by: Option<User>,
    merge_commit_sha: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Side {
    #[serde(rename = "ref")]
    pub branch: String,
    pub label: Option<String>,
    pub sha: String,
    /// None if it was a fork that has been deleted.
    repo: Option<Repository>,
}

#[derive(Deserialize, PartialEq)]
struct Repository {
    id: u64,
}

#[derive(Deserialize)]
struct User {
    login: String,
}

#[derive(Deserialize)]
pub(super) struct Review {
    user: Option<User>,
    state: String,
    commit_id: Option<String>,
    /// Gitea's. GitHub has a state for it.
    dismissed: Option<bool>,
    /// Gitea's: whether the branch's rules count it.
    official: Option<bool>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    /// Gitea's name for it is `status`.
    #[serde(alias = "status")]
    state: String,
}

impl Pull {
    /// None if it is from a fork.
    pub fn listed(self) -> Option<Listed> {
        (self.head.repo == self.base.repo).then_some(Listed {
            number: self.number,
            url: self.html_url,
            branch: self.head.branch,
        })
    }

    pub fn is_open(&self) -> bool {
        self.state == "open"
    }

    pub fn standing(self, approvals: &[Review], checks: Checks, rules: Rules) -> Standing {
        let is_merged = self.merged == Some(true);
        // The head of one that has ended may have moved since, or be gone.
        let is_current = |it: &&Review| is_merged || it.commit_id.as_ref().is_none_or(|id| *id == self.head.sha);
        let current = approvals.iter().filter(is_current);
        let approvers = Vec::from_iter(current.filter_map(|it| Some(it.user.as_ref()?.login.clone())));
        let state = match (is_merged, self.is_open()) {
            (true, _) => State::Merged(Merge {
                commit: self.merge_commit_sha,
                by: self.merged_by.map(|user| user.login),
                at: self.merged_at,
            }),
            (false, true) => State::Open,
            (false, false) => State::Closed,
        };
        Standing {
            number: self.number,
            url: self.html_url,
            state,
            head: self.head.sha,
            base: self.base.branch,
            has_older_approval: approvers.len() < approvals.len(),
            approvers,
            checks,
            rules,
        }
    }
}

/// Each person's last verdict, if that is an approval which stands.
pub(super) async fn approvals(api: &mut Api, number: u64) -> Result<Vec<Review>> {
    const VERDICTS: [&str; 4] = ["APPROVED", "CHANGES_REQUESTED", "REQUEST_CHANGES", "DISMISSED"];
    let reviews: Vec<Review> = api.list(&format!("/pulls/{number}/reviews"), None).await?;
    let verdicts = reviews.into_iter().filter(|it| VERDICTS.contains(&it.state.as_str()));
    let last = BTreeMap::from_iter(verdicts.filter_map(|it| Some((it.user.as_ref()?.login.clone(), it))));
    let stands = |it: &Review| it.state == "APPROVED" && it.dismissed != Some(true) && it.official != Some(false);
    Ok(last.into_values().filter(stands).collect())
}

/// By each status itself: GitHub calls the sum of none pending.
pub(super) async fn statuses(api: &mut Api, commit: &str) -> Result<Checks> {
    let path = format!("/commits/{}/status", super::site::encode(commit));
    let statuses: Vec<Status> = api.list(&path, Some("statuses")).await?;
    let outcome = |status: Status| match status.state.as_str() {
        "pending" => Checks::Running,
        "failure" | "error" => Checks::Failed(status.context),
        _ => Checks::Passed,
    };
    Ok(statuses.into_iter().map(outcome).max().unwrap_or_default())
}

pub(super) async fn create(api: &mut Api, branch: &str, Description { title, body }: &Description) -> Result<Listed> {
    let request = json!({"title": title, "body": body, "head": branch, "base": api.settings.base});
    let pull: Pull = api.send(Method::POST, "/pulls", request).await?;
    Ok(Listed {
        number: pull.number,
        url: pull.html_url,
        branch: branch.to_owned(),
    })
}

pub(super) async fn describe(api: &mut Api, number: u64, Description { title, body }: &Description) -> Result<()> {
    edit(api, number, json!({"title": title, "body": body})).await
}

pub(super) async fn close(api: &mut Api, number: u64, body: &str) -> Result<()> {
    edit(api, number, json!({"state": "closed", "body": body})).await
}

async fn edit(api: &mut Api, number: u64, fields: serde_json::Value) -> Result<()> {
    let IgnoredAny = api.send(Method::PATCH, &format!("/pulls/{number}"), fields).await?;
    Ok(())
}

pub(super) async fn label(api: &mut Api, number: u64) -> Result<()> {
    let labels = json!({"labels": api.settings.labels});
    let IgnoredAny = api
        .send(Method::POST, &format!("/issues/{number}/labels"), labels)
        .await?;
    Ok(())
}

/// A commit's message as the two fields of a merge.
pub(super) fn subject_and_rest(message: &str) -> (&str, &str) {
    let (subject, rest) = message.split_once('\n').unwrap_or((message, ""));
    (subject, rest.trim())
}

/// Takes whether a repository allows `squash`, `merge` and `rebase`. None if it does not say.
pub(super) fn methods(allowed: [Option<bool>; 3]) -> Option<Vec<MergeMethod>> {
    let mut methods = Vec::new();
    for (method, is_allowed) in MergeMethod::ALL.into_iter().zip(allowed) {
        methods.extend(is_allowed?.then_some(method));
    }
    Some(methods)
}

#[derive(Deserialize)]
pub(super) struct Permissions {
    pub push: bool,
}
