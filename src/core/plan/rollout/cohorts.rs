//! The tenants that got their new values together. Each cohort goes through all the waves by itself, after the one
//! before it. Otherwise a change that joined late would go out in the last wave, with nothing known of it.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::case::{Admission, Case};
use super::key_values::graft;
use super::{Member, NewValues, Rollout, RolloutFacts, Stage};
use crate::core::ids::Fingerprint;
use crate::core::plan::{Change, Draft, KeyChange};
use crate::support::text::{count, one_line};

/// Later changes share the last one, or a trickle of different values would take a soak each.
const MAX_WAITING_COHORTS: u32 = 3;
/// Beyond these, later tenants with the same values join by way of the threshold.
const MAX_NEW_VALUES: usize = 100;
const MAX_EARLIER_SUMMARY: usize = 600;
const KEYS_IN_SUMMARY: usize = 3;

pub(super) fn with_values_of(case: &Case, open: &Rollout) -> Option<u32> {
    let known = open
        .new_values
        .iter()
        .find(|it| Some(&it.signature) == case.keys.signature.as_ref());
    known.map(|it| it.cohort)
}

/// A cohort behind all the others.
pub(super) fn add(open: &mut Rollout) -> u32 {
    behind(open, open.last_cohort - open.cohort + 1)
}

/// The cohort so many places behind the current one.
pub(super) fn behind(open: &mut Rollout, places: u32) -> u32 {
    let cohort = open.cohort + places.min(MAX_WAITING_COHORTS);
    open.last_cohort = open.last_cohort.max(cohort);
    cohort
}

/// A cohort is skipped if all its tenants are pinned, held or gone. It must not pass for one that has been through.
pub(super) fn requeue_skipped<'a>(
    open: &mut Rollout,
    first_skipped: u32,
    members: impl Iterator<Item = &'a mut Member>,
) {
    let skipped = first_skipped..open.cohort;
    if skipped.is_empty() {
        return;
    }
    let (id, cohort) = (open.id, add(open));
    let waiting = members
        .filter(|it| it.is_in(id) && it.stage == Stage::Waiting)
        .map(|it| &mut it.cohort);
    let of_values = open.new_values.iter_mut().map(|it| &mut it.cohort);
    waiting.filter(|it| skipped.contains(it)).for_each(|it| *it = cohort);
    of_values.filter(|it| skipped.contains(it)).for_each(|it| *it = cohort);
}

/// Each signature with the first case that has it, the commonest first.
fn by_signature<'a>(cases: impl Iterator<Item = &'a Case>) -> Vec<(&'a Fingerprint, &'a Case)> {
    let mut groups: HashMap<&Fingerprint, (usize, &Case)> = HashMap::new();
    for case in cases {
        if let Some(signature) = &case.keys.signature {
            groups.entry(signature).or_insert((0, case)).0 += 1;
        }
    }
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, (tenants, example))| (Reverse(*tenants), &example.tenant));
    groups
        .into_iter()
        .map(|(signature, (_, example))| (signature, example))
        .collect()
}

/// Remembers the values of those who have just joined, so that others who get them join the same cohort.
pub(super) fn note_values(open: &mut Rollout, cases: &[Case]) {
    for (signature, case) in by_signature(cases.iter().filter(|it| it.admission == Admission::Joined)) {
        if let Some(member) = &case.member
            && open.new_values.len() < MAX_NEW_VALUES
            && with_values_of(case, open).is_none()
        {
            let (signature, cohort) = (signature.clone(), member.cohort);
            open.new_values.push(NewValues { signature, cohort });
        }
    }
}

/// Adds the current cohort to the summary, as in `image: "v1" -> "v2"`.
pub(super) fn describe(open: &mut Rollout, cases: &[Case], facts: &RolloutFacts, draft: &Draft<'_>) {
    let is_current = |case: &&Case| {
        case.member
            .as_ref()
            .is_some_and(|it| it.is_in(open.id) && it.cohort == open.cohort)
    };
    let groups = by_signature(cases.iter().filter(is_current));
    let Some((_, case)) = groups.first() else { return };

    let keys = Vec::from_iter(case.keys.carried.iter().map(String::as_str));
    let only_keys = graft(&case.tenant, &case.old, &case.wanted, &keys, &facts.keys);
    let new = only_keys.unwrap_or_else(|| case.wanted.clone());
    let change = Change::between(case.tenant.clone(), draft.published, Some(case.old.clone()), Some(new));
    let changed = change.keys(&facts.redaction);
    let mut parts = Vec::from_iter(changed.iter().take(KEYS_IN_SUMMARY).map(KeyChange::to_string));
    if changed.len() > KEYS_IN_SUMMARY {
        parts.push(count(changed.len() - KEYS_IN_SUMMARY, "more key"));
    }
    if !open.summary.is_empty() {
        open.summary = one_line(&open.summary, MAX_EARLIER_SUMMARY) + "; then ";
    }
    open.summary += &parts.join("; ");
    if groups.len() > 1 {
        open.summary += &format!(", and {}", count(groups.len() - 1, "other change"));
    }
    open.main_keys = case.keys.carried.iter().take(KEYS_IN_SUMMARY).cloned().collect();
}
