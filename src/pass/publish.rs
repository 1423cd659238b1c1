//! One attempt at a pass, from the tip to the acknowledgement.

use std::collections::{BTreeSet, HashSet};
use std::time::Instant;

use metrics::{counter, histogram};
use tracing::warn;

use super::bucket::Bucket;
use super::gather::{Snapshot, address, gather};
use super::mirror::{Mirror, Tip};
use crate::core::fleet::FilePath;
use crate::core::plan::message::message;
use crate::core::plan::{Facts, Plan, Scope, Subject, Tally, plan};
use crate::outside::argo::{Pushed, Webhooks};
use crate::outside::git::{Oid, Push, trailers};
use crate::outside::postgres::Db;
use crate::outside::postgres::lease::Success;
use crate::outside::postgres::ledger::{Outcome, Render};
use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::telemetry::metrics::{DRIFTED, Phase, REQUEST_TO_PUSH, UNANNOUNCED};
use crate::support::text::{count, random_id};
use crate::worker::{Lease, Reason};

pub struct Attempt<'a> {
    pub settings: &'a Settings,
    pub db: &'a Db,
    pub lease: &'a Lease,
    pub mirror: &'a mut Mirror,
    pub bucket: &'a mut Bucket,
    pub webhooks: &'a Webhooks,
    pub reason: Reason,
    pub started: Instant,
}

struct Commit {
    id: Oid,
    pass: String,
    subject: String,
    touched: BTreeSet<FilePath>,
    drifted: BTreeSet<FilePath>,
}

impl Attempt<'_> {
    /// None if the branch turned out to be elsewhere. Nothing is carried over: the caller starts again.
    pub async fn run(mut self) -> Result<Option<Render>> {
        let (tip, is_guess) = match self.mirror.tip.clone() {
            Some(tip) => (tip, true),
            None => (self.mirror.refresh(self.settings, self.db).await?, false),
        };
        let is_full = !matches!(self.reason, Reason::Notify | Reason::Poll);
        let (wanted, snapshot) = gather(self.settings, self.db, self.mirror, &tip, is_full).await?;

        let planning = Phase::start("plan");
        let mut plan = plan(
            &self.mirror.published,
            wanted,
            &snapshot.scope,
            &snapshot.facts,
            &self.settings.guard,
        );
        drop(planning);
        if self.mirror.is_unused(&tip) {
            self.check_new_branch(&mut plan, &snapshot.facts).await?;
        }

        let commit = if plan.is_empty() {
            // A push checks the guess. With nothing to push, the remote must be asked.
            if is_guess && !self.mirror.confirm_tip().await? {
                return Ok(None);
            }
            None
        } else {
            let fleet_before = self.mirror.published.tenants().len();
            let commit = self.commit(&tip, &plan).await?;
            if self.push(&tip, &commit, &plan, &snapshot, fleet_before).await? == Push::Overtaken {
                return Ok(None);
            }
            let git = self.settings.git()?;
            self.webhooks.announce(|| Pushed {
                before: tip.commit.map(|parent| parent.to_string()),
                after: commit.id.to_string(),
                paths: commit.touched.iter().map(|path| git.full_path(path.as_str())).collect(),
            });
            self.observe(&commit, &plan, &snapshot);
            Some(commit)
        };
        self.acknowledge(tip, commit, &plan, snapshot).await.map(Some)
    }

    /// While the branch is missing Argo CD does nothing, and the guard has nothing to judge against.
    /// So such a branch, or one in a new repository, is judged against our copy of what it held.
    async fn check_new_branch(&self, plan: &mut Plan, facts: &Facts) -> Result<()> {
        let git = self.settings.git()?;
        let mut tx = self.db.read().await?;
        let before = tx.footprints(&git.place()).await?;
        tx.commit().await?;
        match plan.judge_from_scratch(&before, facts, &self.settings.guard) {
            0 => Ok(()),
            harmed => Err(Error::failed(format!(
                "the branch {} is gone, or has none of our files, and filling it from the rows would remove or change {} that the guard would have held",
                git.branch,
                count(harmed, "tenant")
            ))
            .hint("push the branch again from any clone; docs/runbook.md has the other ways")),
        }
    }

    async fn commit(&mut self, tip: &Tip, plan: &Plan) -> Result<Commit> {
        let _phase = Phase::start("commit");
        let touched = self.mirror.apply(plan);
        let tree = self.mirror.write_tree(tip.commit, &touched)?;
        let drifted = tip.edited.intersection(&touched).cloned().collect();
        let pass = random_id();
        let message =
            message(plan, &drifted, &self.settings.redaction) + "\n" + &trailers(&pass, &self.settings.git()?.path);
        let id = self.mirror.repository.commit(tip.commit, tree, &message).await?;
        Ok(Commit {
            id,
            pass,
            subject: message.lines().next().unwrap_or_default().to_owned(),
            touched,
            drifted,
        })
    }

    async fn push(
        &mut self,
        tip: &Tip,
        commit: &Commit,
        plan: &Plan,
        snapshot: &Snapshot,
        fleet_before: usize,
    ) -> Result<Push> {
        let _phase = Phase::start("push");
        // Before the push: if we die after it, our successor must find the spending and the holds.
        let mut tx = self.db.write().await?;
        let fleet = [fleet_before, self.mirror.published.tenants().len()];
        let Snapshot { standing, facts, .. } = snapshot;
        tx.record_push(
            &commit.pass,
            &self.settings.git()?.place(),
            standing,
            &plan.spending,
            fleet,
        )
        .await?;
        tx.store_holds(standing, &plan.holds, &facts.holds, &self.settings.redaction)
            .await?;
        tx.confirm_push(self.lease.claim(), Some(&standing.lineage)).await?;
        tx.commit().await?;

        self.lease.check()?;
        self.bucket.spend(Instant::now());
        self.mirror.repository.push(commit.id, tip.commit).await
    }

    fn observe(&self, commit: &Commit, plan: &Plan, snapshot: &Snapshot) {
        snapshot
            .requests
            .iter()
            .for_each(|request| histogram!(REQUEST_TO_PUSH).record(request.made_at.elapsed()));
        counter!(DRIFTED).increment(commit.drifted.len() as u64);
        if !commit.drifted.is_empty() {
            warn!(
                files = commit.drifted.len(),
                "put right files that were edited outside fleetrender"
            );
        }
        let requested: Option<HashSet<&str>> = snapshot
            .requests
            .iter()
            .map(|request| request.tenant.as_deref())
            .collect();
        if let (Reason::Stale, Some(requested)) = (self.reason, requested) {
            let unannounced = plan.changes.iter().filter(|change| {
                !requested.contains(change.tenant.as_str())
                    && !snapshot
                        .facts
                        .holds
                        .contains_key(&Subject::Tenant(change.tenant.clone()))
                    && change.listings().all(|listing| !commit.drifted.contains(&listing.file))
            });
            let tenants = unannounced.count() as u64;
            counter!(UNANNOUNCED).increment(tenants);
            if tenants > 0 {
                warn!(
                    tenants,
                    "found changes that no trigger announced; `fleetrender doctor` checks the triggers"
                );
            }
        }
    }

    async fn acknowledge(
        self,
        mut tip: Tip,
        commit: Option<Commit>,
        plan: &Plan,
        snapshot: Snapshot,
    ) -> Result<Render> {
        let _phase = Phase::start("acknowledge");
        let (claim, git) = (self.lease.claim(), self.settings.git()?);
        let Snapshot {
            shape,
            scope,
            requests,
            facts,
            standing,
            approvals,
        } = snapshot;
        let mut tx = self.db.write().await?;

        let head = commit
            .as_ref()
            .map(|commit| &commit.pass)
            .or(standing.head.as_ref())
            .cloned();
        if let Some(pass) = &head {
            tx.mark_landed(pass).await?;
        }
        let ours = tip
            .landmark
            .as_ref()
            .filter(|landmark| landmark.pass.is_some() && standing.is_known);
        let last_commit = commit
            .as_ref()
            .map(|commit| commit.id)
            .or(ours.map(|landmark| landmark.commit));
        if let Some(commit) = &commit {
            tip = Tip::at_landmark(commit.id, Some(commit.pass.clone()));
        } else {
            tx.store_holds(&standing, &plan.holds, &facts.holds, &self.settings.redaction)
                .await?;
            let is_new_to_us = facts.is_stranger
                || tip
                    .landmark
                    .as_ref()
                    .is_some_and(|landmark| Some(landmark.commit) != tip.commit);
            if let Some(commit) = tip.commit.filter(|_| is_new_to_us && plan.accepts_tip()) {
                tx.adopt(&address(git), &commit.to_string(), &standing).await?;
                tip = Tip::at_landmark(commit, None);
            }
        }
        tx.end_holds(&standing.lineage, &plan.holds, &facts.holds).await?;
        tx.lapse_approvals(&approvals).await?;

        if self.mirror.is_new {
            self.mirror.uncopied.extend(tx.copied_tenants().await?);
        }
        let tip_id = tip.commit.map(|commit| commit.to_string());
        tx.copy_published(
            &self.mirror.published,
            &Vec::from_iter(&self.mirror.uncopied),
            tip_id.as_deref().unwrap_or_default(),
        )
        .await?;
        tx.acknowledge(&requests.iter().map(|request| request.id).collect::<Vec<_>>())
            .await?;
        if self.mirror.is_new && self.reason != Reason::Manual && !self.settings.follows_argo() {
            tx.forget_tracking().await?;
        }
        let is_full = scope == Scope::Fleet;
        if is_full {
            tx.prune_actions().await?;
            tx.prune_spending(self.settings.guard.window).await?;
        }
        let render = Render {
            reason: self.reason.as_str(),
            is_full,
            outcome: if commit.is_some() {
                Outcome::Pushed
            } else {
                Outcome::Unchanged
            },
            commit: commit.as_ref().map(|commit| commit.id.to_string()),
            summary: commit.map(|commit| commit.subject),
            tally: Tally::of(&plan.changes),
            held: plan.held_tenants(),
            duration: self.started.elapsed(),
            error: None,
            answers: requests
                .iter()
                .filter(|request| request.wants_answer)
                .map(|request| request.id)
                .collect(),
        };
        tx.log_render(claim, &render).await?;
        tx.confirm_success(
            claim,
            Success {
                is_full,
                commit: last_commit.map(|commit| commit.to_string()),
                tip: tip_id,
                place: Some(git.place()),
                push: head,
                lineage: Some(&standing.lineage),
                warning: self.mirror.recipe.warning(),
            },
        )
        .await?;
        tx.commit().await?;

        (self.mirror.tip, self.mirror.in_step_with) = (Some(tip), Some(shape));
        (self.mirror.uncopied, self.mirror.is_new) = (HashSet::new(), false);
        if self.reason != Reason::Manual {
            let mut new_holds = plan
                .holds
                .iter()
                .filter(|hold| !facts.holds.contains_key(&hold.subject));
            new_holds
                .by_ref()
                .take(10)
                .for_each(|hold| warn!(subject = %hold.subject, reason = hold.reason, "held"));
            if let more @ 1.. = new_holds.count() {
                warn!(more, "more are held; `fleetrender status` lists them");
            }
        }
        Ok(render)
    }
}
