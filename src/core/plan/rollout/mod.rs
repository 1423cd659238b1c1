//! Rollouts: a change of the keys in `rollout.keys` that touches many tenants goes out in waves.
//!
//! `stage` runs before the guard, and takes out of each candidate the keys that must wait. `finish` runs after it,
//! and stores only what the guard let through. `judge` runs between passes, and says when the next wave is due.

mod admission;
mod case;
mod entries;
mod judge;
mod key_values;
#[cfg(test)]
mod model;
mod settings;
#[cfg(test)]
mod simulation;
mod state;
#[cfg(test)]
mod tests;
mod update;
mod versions;
mod waves;

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;

pub use case::has_new_values;
pub use judge::{Blindness, Clocks, Evidence, Health, Trial, Verdict, judge};
pub use settings::{Amount, OnFailure, RolloutSettings, Waves};
pub use state::{
    Freeze, KeyMove, Member, Past, Promotion, Recall, Rollout, RolloutFacts, RolloutUpdate, Stage, Status,
};
pub use versions::{Version, versions};

use super::{Draft, Subject};
use crate::core::compose::Wanted;
use crate::core::ids::RolloutId;
use crate::core::tenant::TenantId;
use case::Case;
use entries::Outcome;

/// The rollouts of a plan, while the rules work on it.
pub(super) struct Staging<'a> {
    facts: &'a RolloutFacts,
    /// In the order of their tenants.
    cases: Vec<Case>,
    /// One for each case.
    outcomes: Vec<Outcome>,
    /// The members that have no case, since they are held or are leaving the files. None for one that is dropped.
    unseen: HashMap<TenantId, Option<Member>>,
    open: Option<Rollout>,
    /// The one that `open` supersedes.
    ended: Option<Rollout>,
    /// `Rollout::step`, once the wave that is being released has gone out.
    next_step: Option<usize>,
    /// Starting a rollout or cutting a wave takes every tenant's row.
    pub needs_everyone: bool,
}

pub(super) fn stage<'a>(draft: &mut Draft<'_>, wanted: &Wanted, facts: &'a RolloutFacts) -> Staging<'a> {
    let mut staging = Staging {
        facts,
        cases: Vec::new(),
        outcomes: Vec::new(),
        unseen: HashMap::new(),
        open: facts.open().cloned(),
        ended: None,
        next_step: None,
        needs_everyone: false,
    };
    staging.find_cases(draft, wanted);
    staging.admit(draft);
    if !staging.needs_everyone {
        staging.release(draft);
    }
    let mut reasons = HashSet::new();
    let rewrite = |case| entries::rewrite(draft, case, staging.open.as_ref(), facts, &mut reasons);
    staging.outcomes = staging.cases.iter().map(rewrite).collect();
    staging
}

impl Staging<'_> {
    fn find_cases(&mut self, draft: &Draft<'_>, wanted: &Wanted) {
        let facts = self.facts;
        let unchanged_members = facts.members.keys().filter(|tenant| draft.candidate(tenant).is_none());
        for tenant in draft.candidates.keys().chain(unchanged_members) {
            let published = draft.published.entry(tenant);
            let is_held = draft.holds.contains_key(&Subject::Tenant(tenant.clone()));
            let entries = match draft.candidate(tenant) {
                // A hand edit is no way around a rollout, and putting it right never waits.
                Some(change) => draft
                    .facts
                    .before_hand_edits
                    .get(tenant)
                    .or(published)
                    .zip(change.new.as_ref()),
                None => published.zip(published).filter(|_| !is_held),
            };
            let stored = facts.members.get(tenant);
            let Some((old, new)) = entries else {
                let is_gone = published.is_none() && !is_held;
                self.unseen
                    .extend(stored.map(|it| (tenant.clone(), Some(it.clone()).filter(|_| !is_gone))));
                continue;
            };
            let is_current = |it: &&Member| {
                let is_in_open = facts.open().is_some_and(|open| open.id == it.rollout);
                is_in_open
                    || matches!(it.stage, Stage::Waiting | Stage::Barred)
                    || !it.is_published && it.stage == Stage::Released
                    || self.has_just_ended(it.rollout, draft)
            };
            let member = stored.filter(is_current);
            match Case::new(
                tenant,
                [old, new],
                member,
                wanted.pacing(tenant),
                facts,
                draft.facts.now,
            ) {
                Some(case) => self.cases.push(case),
                None => self.unseen.extend(stored.map(|_| (tenant.clone(), None))),
            }
        }
        self.cases.sort_by(|a, b| a.tenant.cmp(&b.tenant));
    }

    /// For `guard.window` after a rollout has ended, going back from it still never waits.
    fn has_just_ended(&self, id: RolloutId, draft: &Draft<'_>) -> bool {
        let ended_at = self
            .facts
            .latest
            .as_ref()
            .filter(|it| it.id == id)
            .and_then(|it| it.ended_at);
        let forgotten_at = ended_at.and_then(|time| time.saturating_add(draft.guard.window).ok());
        forgotten_at.is_some_and(|time| draft.facts.now < time)
    }
}

fn ended(rollout: Rollout, status: Status, message: String, now: Timestamp) -> Rollout {
    Rollout {
        status,
        message,
        ended_at: Some(now),
        coming_waves: Vec::new(),
        is_wave_due: false,
        promotion: None,
        ..rollout
    }
}
