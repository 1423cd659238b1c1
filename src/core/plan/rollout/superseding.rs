//! Ending a rollout whose rows have moved on, and what becomes of its members.

use super::case::Case;
use super::joining::join;
use super::{Member, NO_LONGER_WANTED, Rollout, Stage, Staging, Status, cohorts};
use crate::core::plan::{Draft, Ownership};

impl Staging<'_> {
    /// Whether a tenant leaves the current cohort, nobody has its values, and only pinned or held ones still ask for them.
    pub(super) fn is_abandoned(&self, draft: &Draft<'_>) -> bool {
        let knows_everyone = draft.is_for_everyone() && draft.facts.ownership != Ownership::Unknown;
        let Some(open) = self.facts.open().filter(|_| knows_everyone) else {
            return false;
        };
        let is_current = |member: &Member| member.is_in(open.id) && member.cohort == open.cohort;
        let cohort = Vec::from_iter(
            self.cases
                .iter()
                .filter(|case| case.member.as_ref().is_some_and(is_current)),
        );
        let unseen = Vec::from_iter(self.unseen.values().flatten().filter(|member| is_current(member)));

        // A window that closes on everyone ends nothing.
        let has_shrunk = cohort.is_empty() && unseen.is_empty() || cohort.iter().any(|case| !case.is_on_course());
        let has_them =
            cohort.iter().any(|it| !it.keys.arrived.is_empty()) || unseen.iter().any(|it| it.stage == Stage::Released);
        has_shrunk && !has_them && !cohort.iter().any(|case| is_free_to_go(case))
    }

    /// For a pass that has not read everyone: somebody leaves the rollout, and its current cohort may be left with nothing.
    pub(super) fn may_be_abandoned(&self) -> bool {
        let Some(open) = self.facts.open() else { return false };
        let leavers = self
            .cases
            .iter()
            .filter(|case| !case.is_on_course())
            .flat_map(|case| &case.member);
        let leavers = Vec::from_iter(leavers.filter(|member| member.is_in(open.id)));
        let released = leavers.iter().filter(|member| member.stage == Stage::Released).count();
        // What earlier cohorts have released says nothing of this one.
        let may_be_the_last = released as u64 >= open.released || open.cohort > 0;
        !leavers.is_empty() && may_be_the_last
    }

    /// Whether some tenant would still wait for a wave if the open rollout ended.
    pub(super) fn has_leftovers(&self) -> bool {
        let Some(open) = self.facts.open() else { return false };
        let waiting = self.cases.iter().filter(|case| is_free_to_go(case));
        waiting
            .flat_map(|case| &case.member)
            .any(|it| it.is_in(open.id) && !must_be_barred(it, open))
    }

    /// Ends the open rollout, if there is one. Rows that still ask for its values are barred if those have failed.
    /// If not, they go behind the first cohort of its successor.
    pub(super) fn supersede(&mut self, mut successor: Option<&mut Rollout>, draft: &Draft<'_>) {
        let Some(old) = self.open.take() else { return };
        let barred = |member: Member| Member {
            stage: Stage::Barred,
            is_reverted: old.status == Status::Reverted,
            ..member
        };
        let mut is_still_wanted = false;
        for case in &mut self.cases {
            let Some(member) = case.member.as_ref().filter(|it| it.rollout == old.id) else {
                continue;
            };
            is_still_wanted |= !case.keys.carried.is_empty();
            if must_be_barred(member, &old) && case.is_on_course() {
                case.member = case.member.take().map(barred);
            } else if let Some(successor) = successor.as_mut().filter(|_| is_free_to_go(case)) {
                let cohort = cohorts::behind(successor, member.cohort.saturating_sub(old.cohort) + 1);
                join(case, successor, cohort, self.facts, &mut self.copies);
            } else {
                let member = case.member.take().filter(|_| case.keys.carried.is_empty());
                case.member = member.and_then(|member| with_only_its_way_back(member, successor.as_deref()));
            }
        }
        for member in self.unseen.values_mut() {
            match member.take_if(|it| it.rollout == old.id) {
                Some(held) if must_be_barred(&held, &old) => *member = Some(barred(held)),
                Some(held) => *member = with_only_its_way_back(Member { wave: None, ..held }, successor.as_deref()),
                None => {}
            }
        }
        let message = match successor {
            Some(successor) => format!("its tenants got other values, which are rollout {}", successor.id),
            None if is_still_wanted => "only pinned tenants still ask for its values".into(),
            None => NO_LONGER_WANTED.into(),
        };
        self.ended = Some(old.ended(Status::Superseded, message, draft.facts.now));
    }
}

fn is_free_to_go(case: &Case) -> bool {
    !case.keys.carried.is_empty() && case.pinned_until.is_none()
}

fn must_be_barred(member: &Member, old: &Rollout) -> bool {
    old.status.has_failed() && member.cohort == old.cohort && member.stage != Stage::Left
}

/// None for one that never had the new values.
fn with_only_its_way_back(member: Member, successor: Option<&Rollout>) -> Option<Member> {
    member.recall.is_some().then(|| Member {
        rollout: successor.map_or(member.rollout, |it| it.id),
        stage: Stage::Left,
        is_witness: false,
        ..member
    })
}
