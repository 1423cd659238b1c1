//! Rollouts: a change of the keys in `rollout.keys` that touches many tenants goes out in waves.
//!
//! `stage` runs before the guard, and takes out of each candidate the keys that must wait. `finish` runs after it,
//! and stores only what the guard let through. `judge` runs between passes, and says when the next wave is due.
//!
//! | Word | Means |
//! | --- | --- |
//! | Member | A tenant of a rollout, as it is stored. |
//! | Case | A tenant that this plan looks at: its row, what git has, and its member. |
//! | Carried | A key whose new value the rollout has yet to bring. Then it has *arrived*. Any other that differs is *fresh*. |
//! | Cohort | The members that got their new values together. |
//! | Step | How far a cohort is through `rollout.waves`. Rings and lost witnesses make more *waves* than steps. |
//! | Witness | A released tenant whose health counts. |

mod admission;
mod case;
mod cohorts;
mod entries;
mod held;
mod joining;
mod judge;
mod key_values;
#[cfg(test)]
mod model;
mod settings;
#[cfg(test)]
mod simulation;
mod state;
mod superseding;
#[cfg(test)]
mod tests;
mod update;
mod versions;
mod waves;

use std::collections::HashMap;

pub use case::has_new_values;
pub use judge::{Blindness, Clocks, Evidence, Health, Trial, Verdict, judge};
pub use settings::{Amount, OnFailure, RolloutSettings, Waves};
pub use state::{
    Freeze, KeyMove, Member, NewValues, Past, Promotion, Recall, Rollout, RolloutFacts, RolloutUpdate, Stage, Status,
};
pub use versions::{Version, versions};

use super::change::present;
use super::{Draft, Subject};
use crate::core::compose::Wanted;
use crate::core::ids::RolloutId;
use crate::core::tenant::{Entry, TenantId};
use case::{Case, Copies, has_earlier_values};
use entries::Outcome;
use waves::Position;

const NO_LONGER_WANTED: &str = "no row asks for its values any more";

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
    /// Set if a wave is being released.
    next_position: Option<Position>,
    copies: Copies,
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
        next_position: None,
        copies: Copies::default(),
        needs_everyone: false,
    };
    staging.find_cases(draft, wanted);
    staging.admit(draft);
    if !staging.needs_everyone {
        staging.release(draft);
    }
    draft.deferred_keys.reserve_exact(staging.cases.len());
    let rewrite = |case| entries::rewrite(draft, case, staging.open.as_ref(), facts, &mut staging.copies.reasons);
    staging.outcomes = staging.cases.iter().map(rewrite).collect();
    staging
}

impl Staging<'_> {
    fn find_cases(&mut self, draft: &Draft<'_>, wanted: &Wanted) {
        let facts = self.facts;
        let unchanged_members = facts.members.keys().filter(|tenant| draft.candidate(tenant).is_none());
        self.cases.reserve(draft.candidates.len().max(facts.members.len()));
        for tenant in draft.candidates.keys().chain(unchanged_members) {
            let stored = facts.members.get(tenant);
            let published = draft.published.entry(tenant);
            let is_held = draft.holds.contains_key(&Subject::Tenant(tenant.clone()));
            // A tenant that is leaving is in no rollout, and nor is a place that it has left.
            let has_no_row = draft.leavers.has_no_row(tenant);
            let entries = match draft.candidate(tenant) {
                _ if has_no_row => (None, None),
                Some(change) => present(self.last_published(tenant, draft), change.new.as_ref()),
                None => present(published, published.filter(|_| !is_held)),
            };
            let (Some(old), Some(new)) = &entries else {
                let is_gone = published.is_none() && !is_held;
                let has_left = has_no_row && !is_held && published.is_some_and(Entry::is_leaving);
                let member = stored.filter(|_| !is_gone).cloned();
                let member = if has_left {
                    member.and_then(Member::on_leaving)
                } else {
                    member
                };
                self.unseen.extend(stored.map(|_| (tenant.clone(), member)));
                continue;
            };
            let mut member = stored
                .filter(|member| self.still_counts(tenant, member, draft))
                .cloned();
            if let Some(returning) = stored.filter(|it| it.has_left_with_new_values(old, facts)) {
                // Its wave's rollout was superseded, so it must not wait with those values. It goes as a sign-up does.
                if returning.wave.is_none() {
                    self.unseen.insert(tenant.clone(), None);
                    continue;
                }
                if facts.open().is_some_and(|open| open.id == returning.rollout) {
                    member = Some(Member {
                        stage: Stage::Released,
                        ..returning.clone()
                    });
                }
            }
            let (pacing, now) = (wanted.pacing(tenant), draft.facts.now);
            match Case::new(
                tenant,
                [old, new],
                member.as_ref(),
                pacing,
                facts,
                now,
                &mut self.copies,
            ) {
                Some(case) => self.cases.push(case),
                None => self.unseen.extend(stored.map(|_| (tenant.clone(), None))),
            }
        }
        self.cases.sort_unstable_by(|a, b| a.tenant.cmp(&b.tenant));
    }

    /// A hand edit is no way around a rollout, and putting it right never waits.
    /// But if a person takes a tenant back in git while the rollout stands still, that stays.
    fn last_published<'d>(&self, tenant: &TenantId, draft: &Draft<'d>) -> Option<&'d Entry> {
        let facts = self.facts;
        let published = draft.published.entry(tenant);
        let Some(before_edit) = draft.facts.before_hand_edits.get(tenant) else {
            return published;
        };
        let stands_still = facts
            .open()
            .is_some_and(|open| open.status.has_failed() || facts.freeze.is_some());
        let member = facts.members.get(tenant).filter(|_| stands_still);
        let is_taken_back = |entry: &&Entry| member.is_some_and(|member| has_earlier_values(member, entry, facts));
        published.filter(is_taken_back).or(Some(before_edit))
    }

    /// Of a rollout that ended long ago, only a member that has yet to get its values does.
    fn still_counts(&self, tenant: &TenantId, member: &Member, draft: &Draft<'_>) -> bool {
        let is_unserved = match member.stage {
            Stage::Waiting | Stage::Barred => true,
            Stage::Released => !member.is_published,
            Stage::Left => false,
        };
        let is_in_open = self.facts.open().is_some_and(|open| open.id == member.rollout);
        is_unserved || is_in_open || self.has_just_ended(member.rollout, tenant, draft)
    }

    /// For `guard.window` after a rollout has ended, going back from it still never waits.
    /// That time does not run out while the same row waits for a merge.
    fn has_just_ended(&self, id: RolloutId, tenant: &TenantId, draft: &Draft<'_>) -> bool {
        if draft.facts.unchanged_in_review.contains(tenant) {
            return true;
        }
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
