//! A pass's part in rollouts: the facts that it reads, and what it stores before and after its push.

use std::collections::{HashMap, HashSet};

use tracing::warn;

use super::attempt::Attempt;
use super::branch::Branch;
use super::commit::Commit;
use super::mirror::Mirror;
use super::record::Planned;
use crate::core::compose::Wanted;
use crate::core::layout::{FilePath, Published};
use crate::core::plan::rollout::{Member, RolloutFacts, Status, has_new_values, versions};
use crate::core::plan::{Facts, Waiting};
use crate::core::tenant::{Entry, KeyPaths, TenantId};
use crate::outside::git::Oid;
use crate::outside::postgres::rollouts::ControlVersion;
use crate::outside::postgres::{LeasedTx, ReadTx};
use crate::settings::Settings;
use crate::support::error::{Error, Result};

/// None if rollouts are off, or can have nothing to say of these tenants.
pub(super) async fn read(
    tx: &mut ReadTx,
    settings: &Settings,
    published: &Published,
    branch: &Branch,
    wanted: &Wanted,
    waiting: &Waiting,
    unchanged_in_review: &[TenantId],
) -> Result<Option<(RolloutFacts, ControlVersion)>> {
    let is_published = |tenant: &&TenantId| published.entry(tenant).is_some();
    let tenants = (!wanted.is_everyone()).then(|| Vec::from_iter(wanted.tenants().keys().filter(is_published)));
    // A sign-up is no business of a rollout's.
    let has_only_newcomers = tenants.as_ref().is_some_and(Vec::is_empty);
    let may_be_unfinished = wanted.is_everyone() || !waiting.deferrals().is_empty();
    if has_only_newcomers || !settings.rollout.is_on() && !may_be_unfinished {
        return Ok(None);
    }

    // First, so that its version is no newer than anything else that is read.
    let control = tx.rollout_control().await?;
    // A change of the settings, or a command that lacks them, must not let out what waits.
    let patterns = match (control.open(), &control.latest) {
        (Some(open), _) => &open.patterns,
        (None, Some(latest)) if control.has_barred_tenants && !settings.rollout.is_on() => &latest.patterns,
        (None, _) => &settings.rollout.keys,
    };
    if patterns.is_empty() {
        return Ok(None);
    }
    let mut facts = RolloutFacts {
        settings: settings.rollout.clone(),
        keys: KeyPaths::new(patterns).map_err(Error::failed)?,
        patterns: patterns.clone(),
        schema: settings.schema.clone(),
        redaction: settings.redaction.clone(),
        members: tx.rollout_members(tenants.as_deref()).await?,
        hotfixes: tx.hotfixes(settings.guard.window, unchanged_in_review).await?,
        freeze: control.freeze(),
        latest: control.latest,
        steered_by: control.steered_by,
        promoted: HashSet::new(),
        unwell: HashSet::new(),
        recalled: HashMap::new(),
        last_commit: branch.last_published.as_ref().map(|it| it.commit.to_string().into()),
    };
    // Each command comes with a request for a full pass, and is left for that.
    if wanted.is_everyone() {
        facts.promoted = control.promoted.into_iter().collect();
        if !wanted.tenants().is_empty() {
            facts.unwell = tx.unwell_tenants(settings.ignored_clusters()).await?;
        }
    }
    Ok(Some((facts, control.version)))
}

/// For a reverted rollout, reads from git what its tenants had before.
pub(super) async fn recall(mirror: &mut Mirror, facts: &mut Facts) -> Result<()> {
    let Some(rollouts) = &mut facts.rollouts else {
        return Ok(());
    };
    let mut by_commit: HashMap<&str, (Vec<&TenantId>, HashSet<&FilePath>)> = HashMap::new();
    let is_reverted = rollouts.open().is_some_and(|open| open.status == Status::Reverted);
    // One that is leaving may be on its way back.
    let is_to_be_reverted = |(tenant, member): &(&TenantId, &Member)| {
        let is_leaving = || mirror.published.entry(tenant).is_some_and(Entry::is_leaving);
        member.is_to_be_reverted(rollouts.open()) || is_reverted && is_leaving()
    };
    for (tenant, member) in rollouts.members.iter().filter(is_to_be_reverted) {
        let entries = [facts.before_hand_edits.get(tenant), mirror.published.entry(tenant)];
        if let Some(recall) = &member.recall
            && entries
                .into_iter()
                .flatten()
                .any(|it| has_new_values(member, it, rollouts))
        {
            let (tenants, files) = by_commit.entry(&recall.commit).or_default();
            tenants.push(tenant);
            files.extend(&recall.files);
        }
    }

    let mut recalled = HashMap::new();
    for (commit, (tenants, files)) in by_commit {
        let Ok(commit) = commit.parse::<Oid>() else { continue };
        // A rewritten history must not stop every other change. The next full pass tries again.
        if let Err(error) = mirror.repository.fetch_commit(commit).await {
            warn!(%error, %commit, tenants = tenants.len(), "cannot read the values to revert to");
            continue;
        }
        let objects = mirror.repository.objects()?;
        let mut earlier = Published::default();
        for (file, blob) in objects.blobs(commit, files)? {
            if let Some(blob) = blob {
                earlier.load(file.clone(), None, &objects.read(blob)?);
            }
        }
        recalled.extend(
            tenants
                .into_iter()
                .filter_map(|it| Some((it.clone(), earlier.entry(it)?.clone()))),
        );
    }
    rollouts.recalled = recalled;
    Ok(())
}

impl Attempt<'_> {
    /// Returns false if the plan has missed a verdict or a command, and must be made again.
    pub(super) async fn store_rollouts(&self, tx: &mut LeasedTx, planned: &Planned) -> Result<bool> {
        let update = &planned.plan.rollouts;
        match planned.served.rollout_version.filter(|_| !update.is_empty()) {
            Some(seen) => tx.update_rollouts(seen, update, self.settings.guard.window).await,
            None => Ok(true),
        }
    }

    /// The same, for a plan with nothing to commit.
    pub(super) async fn store_rollouts_alone(&self, planned: &Planned) -> Result<bool> {
        if planned.plan.rollouts.is_empty() {
            return Ok(true);
        }
        let mut tx = self.lease.transaction().await?;
        let is_current = self.store_rollouts(&mut tx, planned).await?;
        tx.commit().await.map(|()| is_current)
    }

    /// Call it after the copy of git has been brought up to date.
    pub(super) async fn settle_rollouts(
        &self,
        tx: &mut LeasedTx,
        published: &Published,
        planned: &Planned,
        commit: Option<&Commit>,
    ) -> Result<()> {
        let Some(facts) = planned.facts.rollouts.as_ref().filter(|_| planned.has_rollout_news()) else {
            return Ok(());
        };
        let unmerged = &planned.plan.unmerged;
        let is_still_needed = |tenant: &TenantId| facts.promoted.contains(tenant) && unmerged.change(tenant).is_some();
        let promoted = Vec::from_iter(planned.served.promoted.iter().filter(|it| !is_still_needed(it)));
        let in_review = unmerged.changes.iter().filter(|it| it.rollout.is_some());
        let in_review = Vec::from_iter(in_review.map(|it| &it.tenant));
        tx.settle_rollouts(&promoted, &in_review, planned.facts.follows_argo)
            .await?;
        if !planned.plan.rollouts.reverted.is_empty() {
            tx.settle_revert(&planned.plan.rollouts.reverted).await?;
        }

        let latest = planned.plan.rollouts.rollouts.last().or(facts.latest.as_ref());
        if let Some(latest) = latest.filter(|_| planned.served.is_full) {
            let edits = commit.map(|commit| &commit.edits);
            let newcomers = edits
                .iter()
                .flat_map(|it| it.tenants())
                .filter(|it| published.entry(it).is_none());
            let entries = published
                .tenants()
                .keys()
                .chain(newcomers)
                .filter_map(|tenant| match edits {
                    Some(edits) => edits.entry(published, tenant),
                    None => published.entry(tenant),
                });
            let values = entries.filter_map(|entry| entry.values().next());
            let versions = versions(values, &latest.main_keys, &self.settings.redaction);
            tx.store_versions(latest.id, &versions).await?;
        }
        Ok(())
    }
}

impl Planned {
    pub(super) fn has_rollout_news(&self) -> bool {
        let has_state = |it: &RolloutFacts| it.latest.is_some() || !self.served.promoted.is_empty();
        !self.plan.rollouts.is_empty() || self.served.is_full && self.facts.rollouts.as_ref().is_some_and(has_state)
    }
}
