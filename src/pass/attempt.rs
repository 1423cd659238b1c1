//! One attempt at a pass. The order of its steps is what makes it safe.
//!
//! - The tip is learnt before the rows are read, and the push is a compare-and-swap on it. So whoever read older
//!   rows than a commit that landed cannot land after it.
//! - The journal is written before the push, so whoever finds the commit also finds what it did.
//! - Requests are acknowledged only once the remote has the commit, so a pass that dies anywhere loses nothing.

use std::time::Instant;

use tokio::sync::Notify;

use super::commit;
use super::mirror::{Mirror, Observed};
use super::push_limit::PushLimit;
use super::read::{read_facts, read_source};
use super::record::Planned;
use crate::core::plan::{Plan, plan};
use crate::outside::argo::Webhooks;
use crate::outside::git::Push;
use crate::outside::postgres::Db;
use crate::outside::postgres::lease::Clearance;
use crate::outside::postgres::renders::Render;
use crate::settings::Settings;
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
    /// The branch or a rollout is not where it was thought to be, or the plan needs every row.
    /// Nothing is carried over to the next attempt, which is a full one.
    Overtaken,
    /// The host has found a secret in some tenants' entries. The next attempt holds those.
    Refused(Error),
}

impl Attempt<'_> {
    pub async fn run(&self, mirror: &mut Mirror, push_limit: &mut PushLimit) -> Result<Attempted> {
        let Self {
            settings, db, reason, ..
        } = *self;

        let Observed { mut branch, baseline } = mirror.observe(settings, db).await?;
        self.settle_earlier_push(&mut branch).await?;
        let baseline = baseline.filter(|_| !reason.needs_full_pass());
        let (wanted, source_read) = read_source(settings, db, mirror, baseline, self.started).await?;
        let Some((facts, served)) = read_facts(settings, db, reason, mirror, &branch, &wanted, source_read).await?
        else {
            return Ok(Attempted::Overtaken);
        };

        let plan = Phase::time("plan", || plan(&mirror.published, wanted, &facts, &settings.guard));
        if plan.needs_everyone {
            return Ok(Attempted::Overtaken);
        }
        if let Some(refusal) = refill_error(settings, &plan)? {
            return Err(refusal);
        }
        let planned = Planned {
            branch,
            facts,
            served,
            plan,
        };
        let commit = commit::make(settings, mirror, &planned).await?;

        if let Some(commit) = &commit {
            let _phase = Phase::start("push");
            match self.propose(&planned, commit).await? {
                Some(Clearance::Given) => {}
                Some(Clearance::Paused) => return Ok(Attempted::Paused),
                None => return Ok(Attempted::Overtaken),
            }
            self.lease.check()?;
            push_limit.spend(Instant::now());
            match mirror.repository.push(commit.id, planned.branch.tip).await? {
                Push::Landed => {}
                Push::Overtaken => return Ok(Attempted::Overtaken),
                Push::HasSecrets(places, error) => {
                    let can_hold = mirror
                        .refusals
                        .learn(&places, &planned.plan, &commit.edits, &mirror.published);
                    return if can_hold {
                        Ok(Attempted::Refused(error))
                    } else {
                        Err(error)
                    };
                }
            }
            self.report_push(&planned, commit)?;
        } else if planned.branch.is_remembered && mirror.repository.remote_tip().await? != planned.branch.tip {
            // A push checks a remembered tip. With nothing to push, the remote must be asked.
            return Ok(Attempted::Overtaken);
        } else if !self.store_rollouts_alone(&planned).await? {
            return Ok(Attempted::Overtaken);
        }

        let (render, branch) = self.settle(mirror, &planned, commit.as_ref()).await?;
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
