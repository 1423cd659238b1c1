//! Who is in a rollout. A new change of a rollout key goes at once, joins the open rollout, or starts one.

use std::collections::{BTreeSet, HashSet};

use super::case::{Admission, Case};
use super::cohorts;
use super::joining::join;
use super::{Member, Rollout, RolloutFacts, Stage, Staging, Status};
use crate::core::ids::RolloutId;
use crate::core::plan::{Draft, Ownership};

/// What a tenant's fresh keys are, before the threshold is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    NoFreshKeys,
    /// Counted already, or released by name.
    Cleared,
    /// It has the values of this cohort of the open rollout.
    SameValues(u32),
    Pinned,
    /// A tenant of the current cohort has got other values for the rollout's keys.
    Diverted,
    Other,
}

fn kind_of(case: &Case, open: Option<&Rollout>, facts: &RolloutFacts) -> Kind {
    if case.keys.fresh.is_empty() {
        Kind::NoFreshKeys
    } else if case.keys.is_counted {
        Kind::Cleared
    } else if let Some(cohort) = open.and_then(|open| cohorts::with_values_of(case, open)) {
        Kind::SameValues(cohort)
    } else if case.pinned_until.is_some() {
        Kind::Pinned
    } else if facts.promoted.contains(&case.tenant) {
        Kind::Cleared
    } else if case.keys.is_diverted && is_in_current_cohort(case.member.as_ref(), open) {
        Kind::Diverted
    } else {
        Kind::Other
    }
}

fn is_in_current_cohort(member: Option<&Member>, open: Option<&Rollout>) -> bool {
    member
        .zip(open)
        .is_some_and(|(member, open)| member.is_in(open.id) && member.cohort == open.cohort)
}

impl Staging<'_> {
    pub(super) fn admit(&mut self, draft: &Draft<'_>) {
        let facts = self.facts;
        let is_abandoned = facts.open().is_some_and(|open| self.is_abandoned(open, draft));
        let open = facts.open().filter(|_| !is_abandoned);
        let kinds = Vec::from_iter(self.cases.iter().map(|case| kind_of(case, open, facts)));
        let of_kind = |kind: Kind| {
            self.cases
                .iter()
                .zip(&kinds)
                .filter(move |(_, it)| **it == kind)
                .map(|(case, _)| case)
        };

        let mut within_window = HashSet::<_>::from_iter(of_kind(Kind::Other).map(|case| &case.tenant));
        let has_others = !within_window.is_empty();
        within_window.extend(facts.hotfixes.keys());
        let exceeds_threshold = has_others && within_window.len() > facts.settings.threshold;

        // A mass change of a second key changes what the rollout's tenants get, just as another value does.
        let excess_members =
            of_kind(Kind::Other).filter(|it| exceeds_threshold && is_in_current_cohort(it.member.as_ref(), open));
        let diverted = BTreeSet::from_iter(
            of_kind(Kind::Diverted)
                .chain(excess_members)
                .map(|it| it.tenant.clone()),
        );
        let starts_one = match open {
            Some(open) => !diverted.is_empty() && diverted.union(&open.diverted).count() > facts.settings.threshold,
            None => exceeds_threshold || is_abandoned && self.has_later_cohort(),
        };
        if !draft.is_for_everyone() && (starts_one || self.may_be_abandoned()) {
            self.needs_everyone = true;
            return;
        }
        if starts_one {
            return self.start(draft);
        }
        if is_abandoned {
            self.supersede(None, draft);
        }

        let mut excess_cohort = None;
        for (case, kind) in self.cases.iter_mut().zip(kinds) {
            match (kind, &mut self.open) {
                (Kind::NoFreshKeys, _) => {}
                (Kind::Pinned, _) => case.admission = Admission::Pinned,
                (Kind::SameValues(cohort), Some(open)) => join(case, open, cohort, facts, &mut self.copies),
                (Kind::Other, Some(open)) if exceeds_threshold => {
                    let cohort = *excess_cohort.get_or_insert_with(|| cohorts::add(open));
                    open.diverted.extend(diverted.get(&case.tenant).cloned());
                    join(case, open, cohort, facts, &mut self.copies);
                }
                _ => case.admission = Admission::Hotfix,
            }
        }
        if let Some(open) = self
            .open
            .as_mut()
            .filter(|_| self.cases.iter().any(|it| it.admission == Admission::Joined))
        {
            cohorts::note_values(open, &self.cases);
            open.turns += 1;
        }
    }

    /// Whether nobody has the current cohort's values, and only pinned or held tenants still ask for them.
    fn is_abandoned(&self, open: &Rollout, draft: &Draft<'_>) -> bool {
        let is_current = |member: Option<&Member>| is_in_current_cohort(member, Some(open));
        let wants_them = |case: &Case| {
            let is_free_to_go = !case.keys.carried.is_empty() && case.pinned_until.is_none();
            is_current(case.member.as_ref()) && (is_free_to_go || !case.keys.arrived.is_empty())
        };
        let has_them = |member: &Member| is_current(Some(member)) && member.stage == Stage::Released;
        let knows_everyone = draft.is_for_everyone() && draft.facts.ownership != Ownership::Unknown;
        knows_everyone && !self.cases.iter().any(wants_them) && !self.unseen.values().flatten().any(has_them)
    }

    /// For a pass that has not read everyone: somebody leaves the rollout, and nobody is left who has its values.
    fn may_be_abandoned(&self) -> bool {
        let Some(open) = self.facts.open() else { return false };
        let leavers = self
            .cases
            .iter()
            .filter(|case| !case.is_on_course())
            .flat_map(|case| &case.member);
        let leavers = Vec::from_iter(leavers.filter(|member| member.is_in(open.id)));
        let released = leavers.iter().filter(|member| member.stage == Stage::Released).count();
        !leavers.is_empty() && released as u64 >= open.released
    }

    fn has_later_cohort(&self) -> bool {
        let Some(open) = self.facts.open() else { return false };
        let waiting = self
            .cases
            .iter()
            .filter(|case| !case.keys.carried.is_empty() && case.pinned_until.is_none());
        waiting
            .flat_map(|case| &case.member)
            .any(|it| it.is_in(open.id) && it.cohort > open.cohort)
    }

    fn start(&mut self, draft: &Draft<'_>) {
        let facts = self.facts;
        let id = RolloutId(facts.latest.as_ref().map_or(1, |latest| latest.id.0 + 1));
        let mut rollout = Rollout::new(id, facts);
        for case in self.cases.iter_mut().filter(|case| !case.keys.fresh.is_empty()) {
            if case.keys.is_counted {
                case.admission = Admission::Hotfix;
            } else {
                join(case, &rollout, 0, facts, &mut self.copies);
            }
        }
        self.supersede(Some(&mut rollout), draft);

        let members = self
            .cases
            .iter()
            .flat_map(|case| &case.member)
            .filter(|it| it.rollout == id);
        rollout.cohort = members.map(|member| member.cohort).min().unwrap_or_default();
        rollout.turns += 1;
        cohorts::note_values(&mut rollout, &self.cases);
        cohorts::describe(&mut rollout, &self.cases, facts, draft);
        self.open = Some(rollout);
    }

    /// Ends the open rollout, if there is one. Rows that still ask for its values are barred if those have failed.
    /// If not, they go behind the first cohort of its successor.
    fn supersede(&mut self, mut successor: Option<&mut Rollout>, draft: &Draft<'_>) {
        let Some(old) = self.open.take() else { return };
        let must_be_barred =
            |it: &Member| old.status.has_failed() && it.cohort == old.cohort && it.stage != Stage::Left;
        let barred = |member: Member| Member {
            stage: Stage::Barred,
            is_reverted: old.status == Status::Reverted,
            ..member
        };
        for case in &mut self.cases {
            let Some(member) = case.member.as_ref().filter(|it| it.rollout == old.id) else {
                continue;
            };
            if must_be_barred(member) && case.is_on_course() {
                case.member = case.member.take().map(barred);
            } else if let Some(successor) = successor.as_mut().filter(|_| !case.keys.carried.is_empty()) {
                let cohort = cohorts::behind(successor, member.cohort.saturating_sub(old.cohort) + 1);
                join(case, successor, cohort, self.facts, &mut self.copies);
            } else {
                case.member = None;
            }
        }
        for member in self.unseen.values_mut() {
            if let Some(left_over) = member.take_if(|it| it.rollout == old.id) {
                *member = Some(left_over).filter(must_be_barred).map(barred);
            }
        }
        let message = match successor {
            Some(successor) => format!("its tenants got other values, which are rollout {}", successor.id),
            None => super::NO_LONGER_WANTED.into(),
        };
        self.ended = Some(old.ended(Status::Superseded, message, draft.facts.now));
    }
}
