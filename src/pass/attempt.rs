//! One attempt at a pass. The order of its steps is what makes it safe.
//!
//! - The tip is learnt before the rows are read, and the push is a compare-and-swap on it. So whoever read older
//!   rows than a commit that landed cannot land after it.
//! - The journal is written before the push, so whoever finds the commit also finds what it did.
//! - Requests are acknowledged only once the remote has the commit, so a pass that dies anywhere loses nothing.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Instant;

use tokio::sync::Notify;

use super::commit::{self, Commit};
use super::mirror::{Mirror, Observed};
use super::read::{read_facts, read_source};
use super::record::Planned;
use super::review::{Requests, Review};
use crate::core::plan::{Plan, plan};
use crate::outside::argo::Webhooks;
use crate::outside::git::Push;
use crate::outside::postgres::lease::Clearance;
use crate::outside::postgres::renders::Render;
use crate::outside::postgres::{Db, LeasedTx};
use crate::settings::Settings;
use crate::support::bucket::Bucket;
use crate::support::error::{Error, Result};
use crate::support::process::memory::release_free_memory;
use crate::support::telemetry::metrics::Phase;
use crate::support::text::count;
use crate::worker::{Lease, Reason};

/// Planning so many takes memory that would lie idle for as long as they wait.
const MANY_DEFERRALS: usize = 1000;

pub struct Attempt<'a> {
    pub settings: &'a Settings,
    pub db: &'a Db,
    pub lease: &'a Lease,
    pub webhooks: &'a Webhooks,
    pub rollout_news: &'a Notify,
    pub reason: Reason,
    pub started: Instant,
}

pub enum Attempted {
    Done(Render),
    Paused,
    /// The branch, a rollout or a pull request is not where it was thought to be, or the plan needs every row.
    /// Nothing is carried over to the next attempt, which is a full one.
    Overtaken,
    /// The host has found a secret in some tenants' entries. The next attempt holds those.
    Refused(Error),
}

/// A step either goes on with a value, or ends the attempt.
pub type Step<T = ()> = ControlFlow<Attempted, T>;

impl Attempt<'_> {
    /// With `requests` it publishes through those, and never pushes to the branch.
    pub async fn run(
        &self,
        mirror: &mut Mirror,
        push_limit: &mut Bucket,
        mut requests: Option<&mut Requests>,
    ) -> Result<Attempted> {
        let Self {
            settings, db, reason, ..
        } = *self;

        let mut review = match &mut requests {
            Some(requests) => Some(Box::pin(requests.catch_up(self, mirror)).await?),
            None => None,
        };
        let Observed { mut branch, baseline } = mirror.observe(settings, db).await?;
        // A merge that came just now would pass for a hand edit.
        if review
            .as_ref()
            .is_some_and(|review| review.has_searched_elsewhere_than(branch.tip))
        {
            return Ok(Attempted::Overtaken);
        }
        self.settle_earlier_push(&mut branch).await?;
        let baseline = baseline.filter(|_| !reason.needs_full_pass() && review.as_ref().is_none_or(Review::is_idle));
        let (wanted, source_read) = read_source(settings, db, mirror, baseline, self.started).await?;
        let Some((mut facts, served)) = read_facts(settings, db, reason, mirror, &branch, &wanted, source_read).await?
        else {
            return Ok(Attempted::Overtaken);
        };
        if let Some(review) = &review {
            review.add_to(&mut facts);
        }

        let plan = Phase::time("plan", || plan(&mirror.published, wanted, &facts, &settings.guard));
        if plan.needs_everyone {
            return Ok(Attempted::Overtaken);
        }
        if let Some(refusal) = refill_error(settings, &plan)? {
            return Err(refusal);
        }
        let mut planned = Planned {
            branch,
            facts,
            served,
            plan,
        };
        let published = match requests.zip(review.as_mut()) {
            Some((requests, review)) => {
                let offered = Box::pin(requests.offer(self, mirror, push_limit, review, &mut planned)).await?;
                offered.map_continue(|()| None)
            }
            None => self.push(mirror, push_limit, &planned).await?,
        };
        let commit = match published {
            Continue(commit) => commit,
            Break(ending) => return Ok(ending),
        };

        let (render, branch) = self.settle(mirror, &planned, commit.as_ref(), review.as_ref()).await?;
        self.report_newly_waiting(&planned);
        if planned.has_rollout_news() {
            self.rollout_news.notify_one();
        }
        let was_large = planned.plan.deferrals.len() > MANY_DEFERRALS;
        mirror.advance(branch, commit, planned);
        if was_large {
            release_free_memory();
        }
        Ok(Attempted::Done(render))
    }

    /// Goes on with the commit that the branch now has, or with none if there was nothing to commit.
    async fn push(
        &self,
        mirror: &mut Mirror,
        push_limit: &mut Bucket,
        planned: &Planned,
    ) -> Result<Step<Option<Commit>>> {
        let branch = &planned.branch;
        let Some(commit) = commit::make(self.settings, mirror, planned).await? else {
            // A push checks a remembered tip. With nothing to push, the remote must be asked.
            let has_moved = branch.is_remembered && mirror.repository.remote_tip().await? != branch.tip;
            if has_moved || !self.store_rollouts_alone(planned).await? {
                return Ok(Break(Attempted::Overtaken));
            }
            return Ok(Continue(None));
        };

        let _phase = Phase::start("push");
        let mut tx = self.lease.transaction().await?;
        if !self.propose(&mut tx, planned, &commit).await? {
            return tx.commit().await.map(|()| Break(Attempted::Overtaken));
        }
        if self.get_clearance(tx, planned).await? == Clearance::Paused {
            return Ok(Break(Attempted::Paused));
        }
        push_limit.spend(Instant::now());
        let pushed = mirror.repository.push(commit.id, branch.tip).await?;
        if let Break(ending) = after_push(pushed, mirror, planned, &commit)? {
            return Ok(Break(ending));
        }
        self.report_push(planned, &commit)?;
        Ok(Continue(Some(commit)))
    }

    /// The last word before anything that publishes. It commits `tx`, unless publishing is paused.
    pub(super) async fn get_clearance(&self, tx: LeasedTx, planned: &Planned) -> Result<Clearance> {
        let clearance = tx.commit_before_push(Some(&planned.branch.position.lineage)).await?;
        self.lease.check().map(|()| clearance)
    }
}

pub(super) fn after_push(pushed: Push, mirror: &mut Mirror, planned: &Planned, commit: &Commit) -> Result<Step> {
    match pushed {
        Push::Landed => Ok(Continue(())),
        Push::Overtaken => Ok(Break(Attempted::Overtaken)),
        Push::HasSecrets(places, error) => {
            let can_hold = mirror
                .refusals
                .learn(&places, &planned.plan, &commit.edits, &mirror.published);
            if can_hold {
                Ok(Break(Attempted::Refused(error)))
            } else {
                Err(error)
            }
        }
    }
}

/// Why a pass with this plan fails, if it does.
pub fn refill_error(settings: &Settings, plan: &Plan) -> Result<Option<Error>> {
    if plan.harmed_by_refill == 0 {
        return Ok(None);
    }
    let error = Error::failed(format!(
        "the branch {} is gone, or has none of our files, and filling it from the rows would remove or change {} \
         that the guard would have held",
        settings.git()?.branch,
        count(plan.harmed_by_refill, "tenant")
    ));
    Ok(Some(error.hint(
        "push the branch again from any clone; docs/runbook.md has the other ways",
    )))
}
