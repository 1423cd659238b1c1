//! Once the guard has spoken: what really goes out, and so what is stored.

use std::collections::HashMap;

use super::case::Case;
use super::entries::Outcome;
use super::judge::BY_TIME_ALONE;
use super::waves::estimate_coming_waves;
use super::{KeyMove, Member, Recall, Rollout, RolloutFacts, RolloutUpdate, Stage, Staging, Status, ended};
use crate::core::layout;
use crate::core::plan::{Cause, Draft, Ownership, Subject};
use crate::core::tenant::TenantId;
use crate::support::text::count;

/// What this plan does to the open rollout's tenants.
#[derive(Default)]
struct Tally {
    in_new_wave: u64,
    reverted: u64,
    /// They wait, and neither a pin nor a hold stands in their way.
    in_line: u64,
}

impl Staging<'_> {
    /// Also adds the deferrals of the tenants whose keys wait.
    pub fn finish(mut self, draft: &mut Draft<'_>) -> RolloutUpdate {
        let facts = self.facts;
        let mut update = RolloutUpdate::default();
        let mut tally = Tally::default();
        let mut members = std::mem::take(&mut self.unseen);
        for (mut case, outcome) in std::mem::take(&mut self.cases)
            .into_iter()
            .zip(std::mem::take(&mut self.outcomes))
        {
            let is_stopped = is_held(draft, &case.tenant) || draft.deferrals.contains_key(&case.tenant);
            let mut outcome = if is_stopped { Outcome::default() } else { outcome };
            draft
                .deferrals
                .extend(outcome.deferral.take().map(|it| (case.tenant.clone(), it)));
            update.changes_keys |= outcome.releases_carried || outcome.releases_fresh || outcome.is_reverted;
            if outcome.releases_fresh {
                self.record_hotfix(&case, &mut update);
            }
            let member = self.member_after(&mut case, &outcome, is_stopped, draft);
            if let Some((member, open)) = member
                .as_ref()
                .zip(self.open.as_ref())
                .filter(|(it, open)| it.is_in(open.id))
            {
                let is_released = member.stage == Stage::Released;
                tally.in_new_wave +=
                    u64::from(is_released && case.is_released_now && member.wave == Some(open.wave() + 1));
                tally.reverted += u64::from(outcome.is_reverted);
                tally.in_line += u64::from(!is_released && !member.is_pinned && !is_stopped);
            }
            members.insert(case.tenant, member);
        }
        for change in draft.changes().filter(|change| change.new.is_none()) {
            members.entry(change.tenant.clone()).and_modify(|member| *member = None);
        }

        if let Some(mut open) = self.open.take() {
            self.recount(&mut open, &members, draft);
            let open = self.advance(open, &tally, draft, &mut update);
            if open.status == Status::Complete {
                // A held tenant must not get the values unjudged whenever it is released. It starts afresh.
                let is_unserved = |it: &mut Member| it.is_in(open.id) && it.stage == Stage::Waiting && !it.is_pinned;
                members
                    .values_mut()
                    .for_each(|member| drop(member.take_if(is_unserved)));
            }
            update.rollouts.extend(self.ended.take());
            update
                .rollouts
                .extend(Some(open).filter(|open| Some(open) != facts.latest.as_ref()));
        }
        for (tenant, member) in members {
            match member {
                _ if member.as_ref() == facts.members.get(&tenant) => {}
                Some(member) => update.members.push((tenant, member)),
                None => update.dropped.push(tenant),
            }
        }
        update.members.sort_by(|(a, _), (b, _)| a.cmp(b));
        update.dropped.sort();
        update
    }

    fn record_hotfix(&mut self, case: &Case, update: &mut RolloutUpdate) {
        let known = self.facts.hotfixes.get(&case.tenant).map_or(&[][..], Vec::as_slice);
        let is_replaced = |it: &&KeyMove| case.fresh.iter().any(|new| new.key == it.key);
        let mut keys = Vec::from_iter(known.iter().filter(|it| !is_replaced(it)).cloned());
        for mut new in case.fresh.iter().cloned() {
            let older = known.iter().filter(|it| it.key == new.key).flat_map(|it| &it.earlier);
            let older = Vec::from_iter(older.filter(|it| **it != new.earlier[0]).take(MAX_WAYS_BACK).cloned());
            new.earlier.extend(older);
            keys.push(new);
        }
        update.hotfixes.push((case.tenant.clone(), keys));
        if let Some((open, member)) = self.open.as_mut().zip(case.member.as_ref())
            && case.is_diverted
            && member.is_in(open.id)
        {
            open.diverted.insert(case.tenant.clone());
        }
    }

    fn member_after(&self, case: &mut Case, outcome: &Outcome, is_stopped: bool, draft: &Draft<'_>) -> Option<Member> {
        let mut member = case.member.take()?;
        let open = self.open.as_ref().filter(|open| open.id == member.rollout);
        let is_remembered = open.is_some() || self.has_just_ended(member.rollout, draft);
        let hotfix_waits = case.is_diverted && !case.fresh.is_empty() && !outcome.releases_fresh;
        let is_forced = outcome.releases_carried && self.facts.promoted.contains(&case.tenant) && !case.is_released_now;

        if hotfix_waits || is_stopped && !case.is_on_course() {
            member.is_pinned = case.pinned_until.is_some();
            return Some(member);
        }
        if !case.is_on_course() || is_forced && open.is_none_or(|open| open.status.is_stopped()) {
            let was_released = member.recall.is_some() || is_forced;
            member.stage = Stage::Left;
            return Some(member).filter(|_| was_released && is_remembered);
        }
        if member.stage == Stage::Barred {
            return Some(member);
        }
        if !is_remembered && case.carried.is_empty() {
            return None;
        }

        let has_new_values = (case.carried.is_empty() || outcome.releases_carried) && !outcome.is_reverted;
        member.stage = if has_new_values {
            Stage::Released
        } else {
            Stage::Waiting
        };
        member.is_published &= has_new_values && !outcome.releases_carried;
        member.is_promoted &= has_new_values && !member.is_published;
        member.is_pinned = !has_new_values && case.pinned_until.is_some();
        if has_new_values && member.recall.is_none() {
            member.recall = recall(case, self.facts);
        }
        Some(member)
    }

    fn recount(&self, open: &mut Rollout, members: &HashMap<TenantId, Option<Member>>, draft: &Draft<'_>) {
        let count = |members: &mut dyn Iterator<Item = &Member>| {
            let own = members.filter(|it| it.is_in(open.id));
            own.fold((0, 0), |(all, released), it| {
                (all + 1, released + u64::from(it.stage == Stage::Released))
            })
        };
        let (tenants, released) = count(&mut members.values().flatten());
        if draft.is_for_everyone() {
            (open.tenants, open.released) = (tenants, released);
            return;
        }
        let (tenants_before, released_before) = count(&mut self.facts.members.values());
        if (tenants, released) != (tenants_before, released_before) {
            open.tenants = (open.tenants + tenants).saturating_sub(tenants_before);
            open.released = (open.released + released).saturating_sub(released_before);
            open.coming_waves = estimate_coming_waves(&self.facts.settings.waves, open);
        }
    }

    fn advance(&self, mut open: Rollout, tally: &Tally, draft: &Draft<'_>, update: &mut RolloutUpdate) -> Rollout {
        let now = draft.facts.now;
        if open.tenants == 0 {
            return ended(
                open,
                Status::Superseded,
                "no row asks for its values any more".into(),
                now,
            );
        }
        if tally.reverted > 0 {
            update.note = Some(format!(
                "Rollout {} is reverted: {}.",
                open.id,
                count(tally.reverted, "tenant")
            ));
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
            open.step = self.next_step.unwrap_or(1);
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
        } else if is_due && tally.in_line == 0 && open.released > 0 && !update.changes_keys {
            let message = match open.tenants - open.released {
                0 => "every tenant has it".to_owned(),
                rest => format!("all have it but {} with a pin or a hold", count(rest, "tenant")),
            };
            return ended(open, Status::Complete, message, now);
        } else if is_due && (update.changes_keys || tally.in_line > 0 && self.facts.freeze.is_none()) {
            // A tenant was promoted, the guard held the whole wave, or a hold has just ended. So it is judged again.
            open.is_wave_due = false;
        }
        open
    }
}

/// So that a tenant that keeps changing has a row of bounded size.
const MAX_WAYS_BACK: usize = 10;

fn is_held(draft: &Draft<'_>, tenant: &TenantId) -> bool {
    draft.holds.contains_key(&Subject::Tenant(tenant.clone()))
}

fn recall(case: &Case, facts: &RolloutFacts) -> Option<Recall> {
    Some(Recall {
        commit: facts.last_commit.clone()?,
        files: layout::files_of(&case.old),
    })
}
