//! What a pass writes to the database: a proposal before its push, and a settlement after it.

use std::collections::BTreeSet;

use tracing::{debug, info, warn};

use super::attempt::Attempt;
use super::branch::{Branch, HandEdits, address, key_of};
use super::commit::Commit;
use super::mirror::Mirror;
use super::read::Served;
use super::report::bot_warning;
use super::review::Review;
use crate::core::ids::PassId;
use crate::core::plan::{Deferral, Facts, Hold, Ownership, Plan, Tally};
use crate::core::tenant::TenantId;
use crate::outside::argo::Pushed;
use crate::outside::git::LastPublished;
use crate::outside::postgres::changes::ProposedChanges;
use crate::outside::postgres::journal::Proposal;
use crate::outside::postgres::lease::Success;
use crate::outside::postgres::published::CopyGaps;
use crate::outside::postgres::renders::{Outcome, Render};
use crate::outside::postgres::{Ask, LeasedTx, Slot};
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;

/// A plan, with all that it was made from.
pub struct Planned {
    pub branch: Branch,
    pub facts: Facts,
    pub served: Served,
    pub plan: Plan,
}

impl Attempt<'_> {
    /// Records a commit that landed although its own pass could not say so.
    pub(super) async fn settle_earlier_push(&self, branch: &mut Branch) -> Result<()> {
        let Some(pass) = branch.position.head.as_ref().filter(|_| !branch.position.is_settled) else {
            return Ok(());
        };
        self.settle_late(pass).await?;
        branch.position.is_settled = true;
        if let Some(tip) = branch.tip {
            info!(
                commit = branch.own_commit().map(|it| it.to_string()),
                "found a push that was not acknowledged"
            );
            // Its webhook may have been lost too.
            self.webhooks.announce(|| Pushed {
                before: None,
                after: tip.to_string(),
                paths: BTreeSet::new(),
            });
        }
        Ok(())
    }

    async fn settle_late(&self, pass: &PassId) -> Result<()> {
        let mut tx = self.lease.transaction().await?;
        tx.settle_late(pass).await?;
        tx.commit().await
    }

    /// If we die after the push, our successor must find what the commit changed, spent, held and vacated.
    /// Returns false, and writes nothing, if a rollout has changed under the plan.
    pub(super) async fn propose(&self, tx: &mut LeasedTx, planned: &Planned, commit: &Commit) -> Result<bool> {
        let Planned { branch, plan, .. } = planned;
        let proposal = Proposal {
            pass: &commit.pass,
            plan,
            render: &self.history_row(planned, Some(commit)),
            correction: commit.correction,
        };
        if !self.store_rollouts(tx, planned).await? {
            return Ok(false);
        }
        tx.propose(&address(self.settings.git()?), &branch.position, &proposal)
            .await?;
        let changes = ProposedChanges {
            pass: &commit.pass,
            commit: commit.id.to_string(),
            records: &commit.records,
            writes: &planned.served.writes,
            follows_argo: planned.facts.follows_argo,
        };
        tx.propose_changes(&changes).await?;
        self.store_holds(tx, planned).await?;
        tx.store_vacancies(&plan.vacated).await?;
        tx.propose_departures(&plan.departures.kept).await?;
        Ok(true)
    }

    /// For a commit that the remote has, or a pass with nothing to commit. Returns the branch as it now is.
    pub(super) async fn settle(
        &self,
        mirror: &mut Mirror,
        planned: &Planned,
        commit: Option<&Commit>,
        review: Option<&Review>,
    ) -> Result<(Render, Branch)> {
        let _phase = Phase::start("acknowledge");
        let settled = Box::pin(self.record_success(mirror, planned, commit, review)).await;
        // The next pass would find the commit. Until then `history` would lack it.
        if let (Err(_), Some(commit)) = (&settled, commit)
            && let Err(error) = self.settle_late(&commit.pass).await
        {
            debug!(%error, "the next pass will record the commit");
        }
        settled
    }

    async fn record_success(
        &self,
        mirror: &mut Mirror,
        planned: &Planned,
        commit: Option<&Commit>,
        review: Option<&Review>,
    ) -> Result<(Render, Branch)> {
        let Planned { branch, served, .. } = planned;
        let mut tx = self.lease.transaction().await?;
        // The address may lead to another server than at the last pass.
        if !branch.is_remembered {
            tx.catch_up_sequences().await?;
        }
        let next = self.record_tip(&mut tx, planned, commit).await?;
        if commit.is_none() {
            self.store_holds(&mut tx, planned).await?;
        }
        self.record_waiting(&mut tx, planned).await?;
        if let Some(review) = review {
            review.record(&mut tx, self.settings, planned).await?;
        } else if !branch.is_remembered
            && let Some(url) = tx.leave_pull_requests().await?
        {
            warn!(
                url,
                "pull requests are switched off, and this one is still open; close it"
            );
        }

        let tip = next.tip.map(|tip| tip.to_string());
        let edited = commit.into_iter().flat_map(|commit| commit.edits.tenants());
        let outdated: BTreeSet<&TenantId> = edited.chain(&branch.copy_gaps.outdated).collect();
        let entry = |tenant| match commit {
            Some(commit) => (tenant, commit.edits.entry(&mirror.published, tenant)),
            None => (tenant, mirror.published.entry(tenant)),
        };
        let entries = Vec::from_iter(outdated.into_iter().map(entry));
        tx.copy_published(&entries, tip.as_deref().unwrap_or_default()).await?;
        self.settle_rollouts(&mut tx, &mirror.published, planned, commit)
            .await?;
        tx.acknowledge(&Vec::from_iter(served.requests.iter().map(|request| request.id)))
            .await?;
        tx.forget_merged_writers(&served.writes).await?;
        if commit.is_some_and(|commit| mirror.refusals.may_be_ended_by(&commit.edits)) {
            tx.request(Slot::HelmRender, Ask::Due).await?;
        }
        if served.is_full {
            self.clean_up(&mut tx, planned).await?;
        }

        let awaited = served.requests.iter().filter(|request| request.wants_answer);
        let mut render = self.history_row(planned, commit);
        render.answers = awaited.map(|request| request.id).collect();
        render.summary = render.summary.or_else(|| review?.summary());
        tx.log_render(&render).await?;
        let success = Success {
            is_full: served.is_full,
            commit: commit
                .map(|commit| commit.id)
                .or(branch.own_commit())
                .map(|id| id.to_string()),
            tip,
            branch: Some(&self.settings.git()?.branch_id()),
            head: next.position.head.as_ref(),
            lineage: Some(&branch.position.lineage),
            warning: mirror.composer.recipe().warning().or(bot_warning(planned, commit)),
        };
        tx.commit_success(success).await?;
        if let Some(warning) = bot_warning(planned, commit).filter(|_| !branch.is_remembered) {
            warn!("{warning}");
        }
        Ok((render, next))
    }

    /// Marks our commit as landed. With none, adopts a tip that is somebody else's if the rows agree with it.
    async fn record_tip(&self, tx: &mut LeasedTx, planned: &Planned, commit: Option<&Commit>) -> Result<Branch> {
        let Planned { branch, plan, .. } = planned;
        let address = address(self.settings.git()?);
        let may_adopt = matches!(branch.ownership(), Ownership::Extended | Ownership::Unknown) && plan.accepts_tip;
        let new_tip = match (commit, branch.tip) {
            (Some(commit), _) => {
                tx.mark_landed(&commit.pass).await?;
                LastPublished {
                    commit: commit.id,
                    pass: Some(commit.pass.clone()),
                    written_as: None,
                }
            }
            (None, Some(tip)) if may_adopt => {
                tx.adopt(&address, &tip.to_string(), &branch.position).await?;
                LastPublished {
                    commit: tip,
                    pass: None,
                    written_as: None,
                }
            }
            (None, _) => return Ok(branch.remembered()),
        };
        let key = key_of(Some(&new_tip), true);
        Ok(Branch {
            tip: Some(new_tip.commit),
            last_published: Some(new_tip),
            position: tx.position(&key, &address).await?,
            key,
            hand_edits: HandEdits::default(),
            input_authors: BTreeSet::new(),
            copy_gaps: CopyGaps::default(),
            is_remembered: true,
        })
    }

    /// Writes the holds that are new or have changed, and the new writers of all who wait.
    async fn store_holds(&self, tx: &mut LeasedTx, planned: &Planned) -> Result<()> {
        let position = &planned.branch.position;
        let stored = planned.facts.waiting.holds();
        // One that came from the branch that this one was made from has yet to be stored for this one.
        let is_stored = |hold: &Hold| position.forked_from.is_none() && stored.get(&hold.subject) == Some(&hold.into());
        let changed = Vec::from_iter(planned.plan.holds.iter().filter(|hold| !is_stored(hold)));
        tx.store_holds(&position.lineage, &changed, &self.settings.redaction)
            .await?;
        let writers = &planned.served.people.writers;
        tx.store_waiting_writers(&writers.to_store(&planned.plan, &planned.facts.waiting))
            .await
    }

    async fn record_waiting(&self, tx: &mut LeasedTx, planned: &Planned) -> Result<()> {
        let Planned {
            branch,
            facts,
            served,
            plan,
        } = planned;
        tx.end_holds(&branch.position.lineage, &plan.ended_holds).await?;
        tx.forget_waiting_writers(&served.people.writers.to_forget(plan))
            .await?;
        let lasting = &plan.unmerged.approvals;
        let lapsed = served.approvals.iter().filter(|(_, change)| !lasting.contains(change));
        tx.lapse_approvals(&Vec::from_iter(lapsed.map(|(id, _)| *id))).await?;

        let stored = facts.waiting.deferrals();
        let is_stored = |deferral: &Deferral| stored.get(&deferral.change.tenant) == Some(&deferral.into());
        let changed = Vec::from_iter(plan.deferrals.iter().filter(|deferral| !is_stored(deferral)));
        tx.store_deferrals(&changed, &self.settings.redaction).await?;
        tx.end_deferrals(&plan.ended_deferrals).await?;
        tx.settle_departures(&plan.departures).await?;
        // Again, so that each counts from when the remote had the commit.
        tx.store_vacancies(&plan.vacated).await
    }

    async fn clean_up(&self, tx: &mut LeasedTx, planned: &Planned) -> Result<()> {
        let window = self.settings.guard.window;
        let follows_argo = planned.facts.follows_argo;
        tx.prune_actions().await?;
        tx.prune_early_writers().await?;
        tx.prune_journal(window).await?;
        if self.reason.needs_full_pass() {
            tx.remember_watched_tables().await?;
        }
        tx.prune_vacancies((!follows_argo).then_some(window)).await?;
        if !follows_argo && !planned.branch.is_remembered {
            tx.forget_tracking().await?;
        }
        Ok(())
    }

    fn history_row(&self, planned: &Planned, commit: Option<&Commit>) -> Render {
        Render {
            reason: self.reason.as_str(),
            is_full: planned.served.is_full,
            outcome: if commit.is_some() {
                Outcome::Pushed
            } else {
                Outcome::Unchanged
            },
            commit: commit.map(|commit| commit.id.to_string()),
            summary: commit.map(|commit| commit.subject.clone()),
            tally: Tally::of(&planned.plan.changes),
            held: planned.plan.held_tenants,
            duration: self.started.elapsed(),
            ..Render::default()
        }
    }
}
