//! Who is in a rollout. A new change of a rollout key goes at once, joins the open rollout, or starts one.

use std::collections::{BTreeSet, HashSet};

use super::case::{Admission, Case};
use super::cohorts;
use super::joining::join;
use super::{Rollout, RolloutFacts, Staging};
use crate::core::ids::RolloutId;
use crate::core::plan::Draft;

/// What a tenant's fresh keys are, before the threshold is looked at.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    NoFreshKeys,
    /// Counted already, or released by name.
    Cleared,
    /// It has the values of this cohort of the open rollout.
    SameValues(u32),
    Pinned,
    /// A tenant of the rollout has got other values for the rollout's keys.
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
    } else if case.keys.is_diverted && is_own_tenant(case, open) {
        Kind::Diverted
    } else {
        Kind::Other
    }
}

/// Not one that a superseded rollout has left over, and that still waits. A loop is likely to reach those next, and
/// would otherwise supersede again at every few rows.
fn is_own_tenant(case: &Case, open: Option<&Rollout>) -> bool {
    let Some((member, open)) = case.member.as_ref().zip(open) else {
        return false;
    };
    let is_left_over = member.turn == 0 && member.cohort > open.cohort;
    member.is_in(open.id) && !is_left_over
}

impl Staging<'_> {
    pub(super) fn admit(&mut self, draft: &Draft<'_>) {
        let facts = self.facts;
        let is_abandoned = self.is_abandoned(draft);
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
        let excess_members = of_kind(Kind::Other).filter(|case| exceeds_threshold && is_own_tenant(case, open));
        let diverted = BTreeSet::from_iter(
            of_kind(Kind::Diverted)
                .chain(excess_members)
                .map(|it| it.tenant.clone()),
        );
        let has_new_rollout = match open {
            Some(open) => !diverted.is_empty() && diverted.union(&open.diverted).count() > facts.settings.threshold,
            None => exceeds_threshold,
        };
        if !draft.is_for_everyone() && (has_new_rollout || self.may_be_abandoned()) {
            self.needs_everyone = true;
            return;
        }

        if has_new_rollout || is_abandoned && self.has_leftovers() {
            self.start(has_new_rollout, draft);
        } else if is_abandoned {
            self.supersede(None, draft);
        }
        let mut excess_cohort = None;
        let mut has_joiners = false;
        for (case, kind) in self
            .cases
            .iter_mut()
            .zip(kinds)
            .filter(|(case, _)| !case.keys.fresh.is_empty())
        {
            let open = self.open.as_mut().filter(|_| !has_new_rollout);
            let (open, cohort) = match (kind, open) {
                (Kind::SameValues(cohort), Some(open)) => (open, cohort),
                (Kind::Other, Some(open)) if exceeds_threshold => {
                    let cohort = *excess_cohort.get_or_insert_with(|| cohorts::add(open));
                    open.diverted.extend(diverted.get(&case.tenant).cloned());
                    (open, cohort)
                }
                _ => {
                    case.admission = if case.pinned_until.is_some() {
                        Admission::Pinned
                    } else {
                        Admission::Hotfix
                    };
                    continue;
                }
            };
            join(case, open, cohort, facts, &mut self.copies);
            has_joiners = true;
        }
        if let Some(open) = self.open.as_mut().filter(|_| has_joiners) {
            cohorts::note_values(open, &self.cases);
            open.turns += 1;
        }
    }

    /// Supersedes the open rollout, if there is one. Without `takes_fresh_keys` it is only for that one's leftovers.
    fn start(&mut self, takes_fresh_keys: bool, draft: &Draft<'_>) {
        let facts = self.facts;
        let id = RolloutId(facts.latest.as_ref().map_or(1, |latest| latest.id.0 + 1));
        let mut rollout = Rollout::new(id, facts);

        // Values that only pinned tenants ask for would be taken for proved, although nobody had tried them.
        let is_new = |case: &Case| takes_fresh_keys && !case.keys.fresh.is_empty() && !case.keys.is_counted;
        let free_to_go = self
            .cases
            .iter()
            .filter(|case| is_new(case) && case.pinned_until.is_none());
        let signatures = HashSet::<_>::from_iter(free_to_go.flat_map(|case| &case.keys.signature));
        let will_be_tried = |case: &Case| case.keys.signature.as_ref().is_some_and(|it| signatures.contains(it));
        let joins = Vec::from_iter(self.cases.iter().map(|case| is_new(case) && will_be_tried(case)));
        for (case, _) in self.cases.iter_mut().zip(joins).filter(|(_, joins)| *joins) {
            join(case, &rollout, 0, facts, &mut self.copies);
        }
        self.supersede(Some(&mut rollout), draft);

        let members = self
            .cases
            .iter()
            .flat_map(|case| &case.member)
            .filter(|it| it.is_in(id));
        rollout.cohort = members.map(|member| member.cohort).min().unwrap_or_default();
        rollout.turns += 1;
        cohorts::note_values(&mut rollout, &self.cases);
        cohorts::describe(&mut rollout, &self.cases, facts, draft);
        self.open = Some(rollout);
    }
}
