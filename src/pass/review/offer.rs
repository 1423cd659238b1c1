//! What a pass does with its plan in place of a push.

use std::collections::HashSet;
use std::ops::ControlFlow::{Break, Continue};
use std::time::Instant;

use tracing::{info, warn};

use super::fate::FOREIGN_PUSH;
use super::{FIRST_REST, Open, Requests, Review, stored_commit};
use crate::core::layout::{FilePath, Published};
use crate::core::plan::{Hold, Plan};
use crate::core::review::description::{Contents, Description, code};
use crate::core::review::{Checks, Head, Made, Rules, State};
use crate::outside::git::Oid;
use crate::outside::host::Merging;
use crate::outside::postgres::lease::Clearance;
use crate::pass::attempt::{Attempt, Attempted, Step, after_push};
use crate::pass::commit::{self, Commit};
use crate::pass::mirror::Mirror;
use crate::pass::record::Planned;
use crate::support::bucket::Bucket;
use crate::support::error::{Error, Kind, Result};
use crate::support::telemetry::metrics::Phase;
use crate::support::text::count;

const BEHIND: &str = "the host wants it made again on the newest commit of the branch";

impl Requests {
    /// If it goes on, the plan has been left with nothing to commit.
    pub(in crate::pass) async fn offer(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        push_limit: &mut Bucket,
        review: &mut Review,
        planned: &mut Planned,
    ) -> Result<Step> {
        let has_commit = !planned.plan.has_nothing_to_commit();
        self.sweep(attempt, mirror, review.open.as_ref(), has_commit).await?;
        if let Some(open) = &mut review.open
            && let Break(ending) = self.merge_or_close(attempt, &mirror.published, open, planned).await?
        {
            return Ok(Break(ending));
        }

        let may_push = review.open.as_ref().is_none_or(|open| !open.stays_still);
        let commit = if may_push {
            commit::make(attempt.settings, mirror, planned).await?
        } else {
            None
        };
        if has_commit {
            // Even if nothing is pushed: until the merge each pass is a full one, and asks the host.
            push_limit.spend(Instant::now());
        }
        let mut has_proposed = false;
        if let Some(commit) = commit {
            let head = self.head_of(attempt, &mirror.published, planned, &commit)?;
            has_proposed = is_worth_pushing(&head, review, planned);
            if has_proposed && let Break(ending) = self.push(attempt, mirror, review, planned, &commit, head).await? {
                return Ok(Break(ending));
            }
        }
        if !has_proposed && !attempt.store_rollouts_alone(planned).await? {
            return Ok(Break(Attempted::Overtaken));
        }
        if let Some(open) = &review.open {
            self.keep_described(open, &planned.plan).await?;
        }
        planned.plan.set_changes_aside(&planned.facts);
        Ok(Continue(()))
    }

    async fn keep_described(&mut self, open: &Open, plan: &Plan) -> Result<()> {
        let warning = open.head.warning(plan);
        if !open.is_described || warning != self.warning {
            let mut description = open.head.description.clone();
            if let Some(warning) = &warning {
                description.body = format!("{warning}\n\n{}", description.body);
            }
            self.host.describe(open.standing.number, &description).await?;
        }
        self.warning = warning;
        Ok(())
    }

    /// Goes on if the request stays open.
    async fn merge_or_close(
        &mut self,
        attempt: &Attempt<'_>,
        published: &Published,
        open: &mut Open,
        planned: &Planned,
    ) -> Result<Step> {
        let number = open.standing.number;
        if !open.stays_still && is_outgrown(&open.head, &planned.plan) {
            self.locked_branch = Some(open.branch.clone());
            return Ok(Break(Attempted::Overtaken));
        }
        let mut reason = reason_to_close(open, published, planned);
        if reason.is_none() && open.is_described && self.may_merge(&open.standing) {
            let mut tx = attempt.lease.transaction().await?;
            // A halt or a freeze that came after the plan.
            if let Some(seen) = planned.served.rollout_version
                && tx.lock_rollouts().await? != seen
            {
                return tx.commit().await.map(|()| Break(Attempted::Overtaken));
            }
            if attempt.get_clearance(tx, planned).await? == Clearance::Paused {
                return Ok(Break(Attempted::Paused));
            }
            match self.host.merge(number, &open.head).await? {
                Merging::Done => return Ok(Break(Attempted::Overtaken)),
                Merging::Behind => reason = Some(BEHIND.into()),
                Merging::Refused(words) => {
                    self.note_refusal(&open.standing, words);
                    open.awaits = self.awaits(&open.standing);
                }
            }
        }
        let Some(reason) = reason else { return Ok(Continue(())) };
        self.close(attempt, &open.branch, number, &open.head, &reason).await?;
        Ok(Break(Attempted::Overtaken))
    }

    fn head_of(
        &self,
        attempt: &Attempt<'_>,
        published: &Published,
        planned: &Planned,
        commit: &Commit,
    ) -> Result<Head> {
        let git = attempt.settings.git()?;
        let parent = planned.branch.tip.ok_or_else(|| {
            Error::failed(format!(
                "the branch {} does not exist, so no pull request can be made for it",
                git.branch
            ))
            .hint("push a first commit to it, such as the output of `fleetrender init`")
        })?;
        let description = Description::of(&Contents {
            plan: &planned.plan,
            records: &commit.records,
            drifted: &commit.drifted,
            subject: &commit.subject,
            prefix: &git.commit_prefix,
            method: self.method(),
        });
        let with_blob = |file: &FilePath| (file.clone(), commit.blobs.get(file).cloned());
        let made = Made {
            pass: commit.pass.clone(),
            commit: commit.id.to_string(),
            parent: parent.to_string(),
            message: commit.message.clone(),
            description,
            files: commit.edits.files().map(with_blob).collect(),
        };
        Ok(Head::new(made, published, &planned.plan))
    }

    /// Moves the open request to this head, or opens one.
    async fn push(
        &mut self,
        attempt: &Attempt<'_>,
        mirror: &mut Mirror,
        review: &mut Review,
        planned: &Planned,
        commit: &Commit,
        head: Head,
    ) -> Result<Step> {
        let _phase = Phase::start("push");
        let earlier = review.open.take();
        let branch = match &earlier {
            Some(open) => open.branch.clone(),
            None => attempt.settings.git()?.new_side_branch(),
        };
        let mut tx = attempt.lease.transaction().await?;
        if earlier.is_none() && !planned.served.is_asked && tx.keeps_closing_for(FOREIGN_PUSH).await? {
            return Err(Error::failed(
                "something keeps pushing to fleetrender's pull requests, so none is opened for 15 minutes",
            )
            .hint("have that bot ignore the branches under fleetrender/, then run `fleetrender request`"));
        }
        if !attempt.propose(&mut tx, planned, commit).await? {
            return tx.commit().await.map(|()| Break(Attempted::Overtaken));
        }
        let current = earlier.as_ref().map(|open| &open.head.pass);
        tx.propose_head(&self.site, &branch, &head, current).await?;
        if attempt.get_clearance(tx, planned).await? == Clearance::Paused {
            return Ok(Break(Attempted::Paused));
        }

        // Planning takes time, and an approval that came meanwhile must not be lost.
        if let Some(open) = &earlier
            && self.look_at(open.standing.number, &open.head).await?.as_ref() != Some(&open.standing)
        {
            return Ok(Break(Attempted::Overtaken));
        }
        let expected = earlier
            .as_ref()
            .map(|open| stored_commit(&open.head.commit))
            .transpose()?;
        let pushed = match mirror.repository.push_to(&branch, Some(commit.id), expected).await {
            Err(error) if error.kind == Kind::Refused && earlier.is_some() => {
                warn!(%error, "newer changes wait behind the pull request");
                self.locked_branch = Some(branch);
                return Ok(Break(Attempted::Overtaken));
            }
            pushed => pushed?,
        };
        if let Break(ending) = after_push(pushed, mirror, planned, commit)? {
            return Ok(Break(ending));
        }
        self.branches.insert(branch.clone(), commit.id);

        let number = match &earlier {
            Some(open) => {
                self.host.describe(open.standing.number, &head.description).await?;
                open.standing.number
            }
            None => self.open(attempt, &branch, &head).await?,
        };
        let standing = self.look_at(number, &head).await?;
        let standing = standing
            .ok_or_else(|| Error::failed("the git host does not show the pull request that it has just made"))?;
        if standing.state != State::Open {
            return Ok(Break(Attempted::Overtaken));
        }
        self.rest = FIRST_REST.min(self.poll_interval);
        info!(
            url = standing.url,
            summary = commit.subject,
            "pushed to the pull request"
        );
        self.warning = None;
        review.has_pushed = true;
        review.open = Some(self.as_open(&branch, head, standing));
        Ok(Continue(()))
    }

    /// Returns its number.
    async fn open(&mut self, attempt: &Attempt<'_>, branch: &str, head: &Head) -> Result<u64> {
        attempt.lease.check()?;
        let created = self.host.create(branch, &head.description).await?;
        self.label(created.number).await;
        let mut tx = attempt.lease.transaction().await?;
        tx.store_number(branch, created.number, &created.url).await?;
        tx.commit().await.map(|()| created.number)
    }

    /// A missing label must not stop every change.
    pub(super) async fn label(&mut self, number: u64) {
        if let Err(error) = self.host.label(number).await {
            warn!(%error, "cannot set pull_requests.labels");
        }
    }
}

fn reason_to_close(open: &Open, published: &Published, Planned { plan, branch, .. }: &Planned) -> Option<String> {
    let Open { head, standing, .. } = open;
    if head.is_overtaken_by(published) {
        return Some("fleetrender's files have changed on the branch since it was made".into());
    }
    if let [first, others @ ..] = &head.taken_back(plan)[..] {
        let mut tenants = code(first.as_str());
        if !others.is_empty() {
            tenants += &format!(" and {}", count(others.len(), "other tenant"));
        }
        return Some(format!(
            "what it does to {tenants} has been taken back, or is now held or scheduled"
        ));
    }
    if plan.has_nothing_to_commit() {
        return Some("there is nothing left to publish".into());
    }
    // In these cases it can't be merged as it is, and its head may not move.
    if open.stays_still && is_behind(open, branch.tip) {
        return Some(BEHIND.into());
    }
    // Nobody's approval is lost, and nobody should give one to values that have been corrected.
    if open.is_locked && !standing.is_approved() && head.is_revised_by(plan) {
        return Some("it can take no more changes, and the rows of its tenants have changed since".into());
    }
    let has_failed = matches!(standing.checks, Checks::Failed(_));
    (open.stays_still && has_failed && head.is_revised_by(plan))
        .then(|| "a check has failed, and the rows of its tenants have changed since".into())
}

/// Whether newer changes would take it past a budget. They can wait behind it instead.
fn is_outgrown(head: &Head, plan: &Plan) -> bool {
    let is_in_head = |hold: &Hold| hold.change.as_ref().is_some_and(|change| head.has_exactly(change));
    plan.holds.iter().any(|hold| hold.cause.is_budget() && is_in_head(hold))
}

fn is_behind(open: &Open, tip: Option<Oid>) -> bool {
    open.standing.rules == Rules::Behind && tip.is_some_and(|tip| tip.to_string() != open.head.parent)
}

fn is_worth_pushing(head: &Head, review: &Review, planned: &Planned) -> bool {
    match &review.open {
        Some(open) => head.files != open.head.files || is_behind(open, planned.branch.tip),
        None => review.declined_content != Some(head.content()) || can_be_held(&planned.plan),
    }
}

/// A hold keeps a declined change back. But it can't keep back a file's format, or what goes ahead while its tenant waits.
fn can_be_held(plan: &Plan) -> bool {
    let held = plan.holds_of_tenants().map(|(tenant, _)| tenant);
    let deferred = plan.deferrals.iter().filter(|it| it.awaits.namespace().is_some());
    let waiting: HashSet<_> = held.chain(deferred.map(|it| &it.change.tenant)).collect();
    plan.changes.iter().any(|change| !waiting.contains(&change.tenant))
}
