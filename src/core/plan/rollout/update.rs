//! Once the guard has spoken: what really goes out, and so what is stored.

use std::sync::Arc;

use super::case::Case;
use super::entries::Outcome;
use super::judge::BY_TIME_ALONE;
use super::waves::estimate_coming_waves;
use super::{
    KeyMove, Member, NO_LONGER_WANTED, Recall, Rollout, RolloutFacts, RolloutUpdate, Stage, Staging, Status, cohorts,
    held,
};
use crate::core::layout;
use crate::core::plan::{Action, Cause, Draft, Ownership, Subject};
use crate::core::tenant::TenantId;
use crate::support::text::count;

/// Each member as this plan leaves it. None for one that is dropped.
type Members = Vec<(TenantId, Option<Member>)>;

/// What this plan does to the open rollout's tenants.
#[derive(Default)]
struct Tally {
    in_new_wave: u64,
    /// They wait, and neither a pin nor a hold stands in their way.
    in_line: u64,
    /// They wait, and the guard or a namespace keeps them back.
    kept_back: u64,
}

impl Staging<'_> {
    pub fn finish(mut self, draft: &mut Draft<'_>) -> RolloutUpdate {
        let mut update = RolloutUpdate::default();
        let mut members = self.finish_unseen(draft, &mut update);
        let mut next = self.open.clone();
        if let Some((next, position)) = next.as_mut().zip(self.next_position) {
            let is_new_cohort = next.cohort != position.cohort;
            (next.cohort, next.step) = (position.cohort, position.step);
            if is_new_cohort {
                cohorts::describe(next, &self.cases, self.facts, draft);
            }
        }
        let tally = self.finish_cases(draft, &mut members, &mut update);

        update.rollouts.extend(self.ended.take());
        if let Some(mut open) = self.open.take() {
            // The guard may have held the whole wave.
            if let Some(next) = next.filter(|_| tally.in_new_wave > 0) {
                let first_skipped = open.cohort + u32::from(open.step > 0);
                open = Rollout {
                    diverted: open.diverted,
                    ..next
                };
                cohorts::requeue_skipped(
                    &mut open,
                    first_skipped,
                    members.iter_mut().flat_map(|(_, member)| member),
                );
            }
            self.recount(&mut open, &members, draft);
            let open = self.advance(open, &tally, draft, &mut update);
            if open.status == Status::Complete {
                drop_unproved(&mut members, &open);
            }
            update
                .rollouts
                .extend(Some(open).filter(|open| Some(open) != self.facts.latest.as_ref()));
        }

        update.members.reserve_exact(members.len());
        for (tenant, member) in members {
            match member {
                _ if member.as_ref() == self.facts.members.get(&tenant) => {}
                Some(member) => update.members.push((tenant, member)),
                None => update.dropped.push(tenant),
            }
        }
        update.members.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
        update.dropped.sort_unstable();
        update
    }

    fn finish_unseen(&mut self, draft: &mut Draft<'_>, update: &mut RolloutUpdate) -> Members {
        let mut members = Vec::with_capacity(self.unseen.len() + self.cases.len());
        for (tenant, mut member) in std::mem::take(&mut self.unseen) {
            match draft.candidate(&tenant).map(|change| change.action) {
                // It may never land. The plan after the merge finds the tenant gone.
                _ if draft.facts.lands_later => {}
                Some(Action::Remove) => member = None,
                Some(Action::Leave) => member = member.and_then(Member::on_leaving),
                _ => {}
            }
            if let Some(member) = &member
                && held::revert(draft, &tenant, member, self.open.as_ref(), self.facts)
            {
                update.reverted.push(tenant.clone());
            }
            members.push((tenant, member));
        }
        members
    }

    fn finish_cases(&mut self, draft: &mut Draft<'_>, members: &mut Members, update: &mut RolloutUpdate) -> Tally {
        let mut tally = Tally::default();
        let outcomes = std::mem::take(&mut self.outcomes);
        for (mut case, mut outcome) in std::mem::take(&mut self.cases).into_iter().zip(outcomes) {
            let is_held = draft.holds.contains_key(&Subject::Tenant(case.tenant.clone()));
            let is_kept_back = is_held || draft.deferrals.contains_key(&case.tenant);
            if is_kept_back {
                outcome = held::take_back(draft, &case, self.open.as_ref(), self.facts);
            }
            update.changes_keys |= outcome.releases_carried || outcome.releases_fresh && !draft.facts.lands_later;
            update.reverted.extend(outcome.is_reverted.then(|| case.tenant.clone()));
            if outcome.releases_fresh {
                self.record_hotfix(&case, update);
            }

            let member = self.member_after(&mut case, &outcome, draft);
            if let Some((member, open)) = member
                .as_ref()
                .zip(self.open.as_ref())
                .filter(|(it, open)| it.is_in(open.id))
            {
                let is_released = member.stage == Stage::Released;
                let is_in_new_wave = case.is_released_now && member.wave == Some(open.wave() + 1);
                tally.in_new_wave += u64::from(is_released && is_in_new_wave);
                tally.in_line += u64::from(!is_released && !member.is_pinned && !is_kept_back);
                tally.kept_back += u64::from(!is_released && !member.is_pinned && is_kept_back);
            }
            members.push((case.tenant, member));
        }
        tally
    }

    fn record_hotfix(&mut self, case: &Case, update: &mut RolloutUpdate) {
        let known = self.facts.hotfixes.get(&case.tenant).map_or(&[][..], Vec::as_slice);
        let is_replaced = |it: &&KeyMove| case.keys.fresh.iter().any(|new| new.key == it.key);
        let mut keys = Vec::from_iter(known.iter().filter(|it| !is_replaced(it)).cloned());
        keys.extend(case.keys.fresh.iter().map(|fresh| fresh.clone().after(known)));
        update.hotfixes.push((case.tenant.clone(), keys));
        if let Some((open, member)) = self.open.as_mut().zip(case.member.as_ref())
            && case.keys.is_diverted
            && member.is_in(open.id)
        {
            open.diverted.insert(case.tenant.clone());
        }
    }

    fn member_after(&self, case: &mut Case, outcome: &Outcome, draft: &Draft<'_>) -> Option<Member> {
        let mut member = case.member.take()?;
        let open = self.open.as_ref().filter(|open| open.id == member.rollout);
        let is_ending = self.ended.as_ref().is_some_and(|it| it.id == member.rollout);
        let is_remembered = open.is_some() || is_ending || self.has_just_ended(member.rollout, &case.tenant, draft);

        // It stays in its rollout until its other values, or its way back, have really gone out.
        let hotfix_waits = case.keys.is_diverted && !case.keys.fresh.is_empty() && !outcome.releases_fresh;
        let way_back_waits = !case.keys.going_back.is_empty() && !outcome.goes_back;
        if !case.is_on_course() && (hotfix_waits || way_back_waits) {
            member.is_pinned = case.pinned_until.is_some();
            return Some(member);
        }

        // One that a person releases from a failed rollout is out of it, or the revert would take it back.
        let is_let_out = outcome.releases_carried && self.facts.promoted.contains(&case.tenant);
        if member.stage == Stage::Left
            || !case.is_on_course()
            || is_let_out && open.is_none_or(|open| open.status.has_failed())
        {
            let has_had_new_values = member.recall.is_some() || is_let_out;
            member.stage = Stage::Left;
            return Some(member).filter(|_| has_had_new_values && is_remembered);
        }
        if member.stage == Stage::Barred {
            return Some(member);
        }
        if !is_remembered && case.keys.carried.is_empty() {
            return None;
        }

        // One that is being reverted has them until the push has landed.
        let has_new_values = case.keys.carried.is_empty() || outcome.releases_carried || outcome.is_reverted;
        member.stage = if has_new_values {
            Stage::Released
        } else {
            Stage::Waiting
        };
        member.is_published &= has_new_values && !outcome.releases_carried;
        member.is_promoted &= has_new_values && !member.is_published;
        member.is_pinned = !has_new_values && case.pinned_until.is_some();
        if has_new_values && member.recall.is_none() {
            member.recall = recall(case, self.facts).map(Arc::new);
        }
        Some(member)
    }

    fn recount(&self, open: &mut Rollout, members: &Members, draft: &Draft<'_>) {
        let (tenants, released) = count_members(members.iter().flat_map(|(_, member)| member), open);
        if draft.is_for_everyone() {
            (open.tenants, open.released) = (tenants, released);
            return;
        }
        let (tenants_before, released_before) = count_members(self.facts.members.values(), open);
        if (tenants, released) != (tenants_before, released_before) {
            open.tenants = (open.tenants + tenants).saturating_sub(tenants_before);
            open.released = (open.released + released).saturating_sub(released_before);
            open.coming_waves = estimate_coming_waves(&self.facts.settings.waves, open);
        }
    }

    fn advance(&self, mut open: Rollout, tally: &Tally, draft: &Draft<'_>, update: &mut RolloutUpdate) -> Rollout {
        let now = draft.facts.now;
        if open.tenants == 0 {
            return open.ended(Status::Superseded, NO_LONGER_WANTED.into(), now);
        }
        if open.status == Status::Reverted && !update.reverted.is_empty() {
            let tenants = count(update.reverted.len(), "tenant");
            update.note = Some(format!("Rollout {} is reverted: {tenants}.", open.id));
        }
        if !draft.is_for_everyone() || open.status != Status::Running {
            return open;
        }
        if draft.facts.ownership == Ownership::Unknown {
            // If this pass adopts the tip, the wave is found to be due again, which asks for another pass.
            open.is_wave_due &= draft.holds.values().any(|hold| hold.cause == Cause::UnknownCommit);
            return open;
        }

        let is_due = open.promotion.take().is_some() || open.is_wave_due;
        if tally.in_new_wave > 0 {
            open.past_waves.push(tally.in_new_wave);
            open.is_wave_due = false;
            open.message = format!("wave {} is on its way", open.wave());
            if !draft.facts.follows_argo && !self.facts.settings.has_gate {
                open.message += BY_TIME_ALONE;
            }
            update.note = Some(format!(
                "Rollout {}, wave {} of {}.",
                open.id,
                open.wave(),
                open.waves()
            ));
        } else if is_due && tally.in_line + tally.kept_back == 0 && open.released > 0 && !update.changes_keys {
            let message = match open.tenants - open.released {
                0 => "every tenant has it".to_owned(),
                rest => format!("all have it but {} with a pin or a bad row", count(rest, "tenant")),
            };
            return open.ended(Status::Complete, message, now);
        } else if is_due && (update.changes_keys || tally.in_line > 0 && self.facts.freeze.is_none()) {
            // A tenant was promoted, the guard held the whole wave, or a hold has just ended. So it is judged again.
            open.is_wave_due = false;
        }
        open
    }
}

/// Only a pinned tenant whose cohort has been through the waves is owed the values. Any other starts afresh.
fn drop_unproved(members: &mut Members, completed: &Rollout) {
    let is_owed = |member: &Member| member.is_pinned && member.cohort <= completed.cohort;
    for (_, member) in members {
        member.take_if(|it| it.is_in(completed.id) && it.stage == Stage::Waiting && !is_owed(it));
    }
}

/// How many are in the rollout, and how many of those are released.
fn count_members<'a>(members: impl Iterator<Item = &'a Member>, rollout: &Rollout) -> (u64, u64) {
    let (mut tenants, mut released) = (0, 0);
    for member in members.filter(|member| member.is_in(rollout.id)) {
        tenants += 1;
        released += u64::from(member.stage == Stage::Released);
    }
    (tenants, released)
}

fn recall(case: &Case, facts: &RolloutFacts) -> Option<Recall> {
    Some(Recall {
        commit: facts.last_commit.clone()?,
        files: layout::files_of(&case.old),
    })
}
