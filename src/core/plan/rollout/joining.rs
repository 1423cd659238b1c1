//! Putting a tenant in line, with whatever it brings along from the rollout that it was in.

use std::sync::Arc;

use super::case::{Admission, Case, Copies, Keys};
use super::{KeyMove, Member, Past, Rollout, RolloutFacts, Stage};
use crate::support::sharing::shared;

/// From here the rollout carries all the tenant's keys that differ, but for those that go back.
pub(super) fn join(case: &mut Case, rollout: &Rollout, cohort: u32, facts: &RolloutFacts, copies: &mut Copies) {
    let earlier = case.member.take();
    let its_open_rollout = facts
        .open()
        .filter(|open| earlier.as_ref().is_some_and(|it| it.rollout == open.id));
    let is_barred = earlier.as_ref().is_some_and(|it| it.stage == Stage::Barred);
    let comes_from_failure = is_barred || its_open_rollout.is_some_and(|it| it.status.has_failed());
    // What a completed rollout brought is simply what the tenant has.
    let unfinished = earlier.as_ref().filter(|_| is_barred || its_open_rollout.is_some());
    let same = unfinished.filter(|it| it.rollout == rollout.id);
    let has_left = earlier.as_ref().is_some_and(|it| it.stage == Stage::Left);

    let mut keys = Keys::clone(&case.keys);
    if unfinished.is_none() {
        keys.arrived.clear();
    }
    let is_on_course = |it: &&KeyMove| keys.carried.contains(&it.key) || keys.arrived.contains(&it.key);
    let mut moves = Vec::from_iter(
        earlier
            .iter()
            .flat_map(|it| it.keys.iter())
            .filter(is_on_course)
            .cloned(),
    );
    for fresh in std::mem::take(&mut keys.fresh) {
        keys.carried.push(fresh.key.clone());
        moves.push(fresh.after(unfinished.map_or(&[], |it| &it.keys)));
    }

    let past = match unfinished {
        Some(member) if same.is_some() => member.past,
        Some(member) if member.has_failed && !member.is_accepted => Past::Failed,
        Some(member) if member.is_witness && comes_from_failure => Past::Exposed,
        Some(member) if member.stage == Stage::Waiting => member.past,
        _ => Past::Untouched,
    };
    // A revert must not go back to values that failed.
    let keeps_recall = same.is_some() && !has_left || past != Past::Untouched || comes_from_failure;
    case.keys = shared(&mut copies.keys, Arc::new(keys));
    case.admission = Admission::Joined;
    case.member = Some(Member {
        rollout: rollout.id,
        stage: Stage::Waiting,
        keys: shared(&mut copies.moves, moves.into()),
        cohort,
        turn: rollout.turns,
        past,
        wave: None,
        is_witness: false,
        is_promoted: false,
        is_published: false,
        is_pinned: false,
        is_reverted: false,
        recall: unfinished.filter(|_| keeps_recall).and_then(|it| it.recall.clone()),
        has_failed: same.is_some_and(|it| it.has_failed),
        is_accepted: same.is_some_and(|it| it.is_accepted),
    });
}
