//! What each tenant's entry is while some of its keys wait, or are reverted.

use std::collections::HashSet;
use std::sync::Arc;

use jiff::Timestamp;

use super::case::{Admission, Case};
use super::key_values::{KeyValues, completed, graft};
use super::{Member, Rollout, RolloutFacts, Stage, Status};
use crate::core::plan::charge::Charge;
use crate::core::plan::draft::Candidate;
use crate::core::plan::{Awaited, Change, Deferral, Draft, Ownership, departures};
use crate::core::tenant::{Entry, KeyPaths, Placement};
use crate::support::sharing::shared;
use crate::values::yaml::Value;

/// What a case comes to, unless the guard holds it.
#[derive(Default)]
pub(super) struct Outcome {
    pub releases_carried: bool,
    pub releases_fresh: bool,
    pub goes_back: bool,
    pub is_reverted: bool,
}

/// Replaces the tenant's candidate with one that has only what may go now, and defers the rest.
pub(super) fn rewrite(
    draft: &mut Draft<'_>,
    case: &Case,
    open: Option<&Rollout>,
    facts: &RolloutFacts,
    reasons: &mut HashSet<Arc<str>>,
) -> Outcome {
    let is_promoted = facts.promoted.contains(&case.tenant);
    let may_change = case.pinned_until.is_none() && (facts.freeze.is_none() || is_promoted);
    let own_rollout = open.filter(|open| case.member.as_ref().is_some_and(|it| it.is_in(open.id)));
    let mut outcome = Outcome {
        releases_carried: !case.keys.carried.is_empty() && may_release_carried(case, own_rollout, facts),
        releases_fresh: case.admission == Admission::Hotfix && may_change,
        goes_back: true,
        ..Outcome::default()
    };

    let mut waiting: Vec<&str> = Vec::new();
    let mut free = Vec::from_iter(case.keys.going_back.iter().map(String::as_str));
    let carried = case.keys.carried.iter().map(String::as_str);
    if outcome.releases_carried {
        free.extend(carried);
    } else {
        waiting.extend(carried);
    }
    if !outcome.releases_fresh {
        waiting.extend(case.keys.fresh.iter().map(|it| it.key.as_str()));
    }
    let whole = with_old_keys(case, &waiting, facts).filter(|entry| meets_schema(entry, case, facts));
    let waits_whole = whole.is_none();
    let mut entry = whole.unwrap_or_else(|| case.old.clone());
    if waits_whole {
        outcome = Outcome::default();
    }
    // What the guard is told. The rollout's own keys are left out of it.
    let mut charged = with_old_keys(case, &[&waiting[..], &free].concat(), facts).filter(|_| !waits_whole);

    if is_reverting(case, open, facts)
        && draft.facts.ownership != Ownership::Unknown
        && let Some(reverted) = reverted(case, &entry, facts)
    {
        charged.get_or_insert(entry);
        entry = reverted;
        outcome.is_reverted = true;
    }

    let is_rollouts_doing = outcome.releases_carried || outcome.is_reverted;
    let rollout = case.member.as_ref().map(|it| it.rollout).filter(|_| is_rollouts_doing);
    let is_early = is_promoted || outcome.releases_carried && case.member.as_ref().is_some_and(|it| it.is_promoted);
    if let Some(change) = replace_candidate(draft, case, &entry, charged) {
        change.rollout = rollout;
        change.is_steered = is_early || outcome.is_reverted;
    }
    if entry != case.wanted {
        let (awaits, mut reason, until) = reason_to_wait(case, own_rollout, facts);
        if waits_whole {
            reason += ". Its other changes wait too, since source.schema or its keys allow no mix of old and new";
        }
        let whole = |entry| departures::with_places_left(draft, &case.tenant, Some(entry));
        let change = Change::between(case.tenant.clone(), draft.published, whole(&entry), whole(&case.wanted));
        draft.deferred_keys.push(Deferral {
            change,
            reason: shared(reasons, reason.into()),
            awaits,
            until,
        });
    }
    outcome
}

pub(super) fn is_reverting(case: &Case, open: Option<&Rollout>, facts: &RolloutFacts) -> bool {
    case.member.as_ref().is_some_and(|it| it.is_to_be_reverted(open)) && !facts.promoted.contains(&case.tenant)
}

fn may_release_carried(case: &Case, own_rollout: Option<&Rollout>, facts: &RolloutFacts) -> bool {
    let Some(member) = case.member.as_ref().filter(|_| case.pinned_until.is_none()) else {
        return false;
    };
    if facts.promoted.contains(&case.tenant) {
        return true;
    }
    let is_thawed = facts.freeze.is_none();
    match own_rollout {
        Some(open) => {
            open.status == Status::Running && member.stage == Stage::Released && (is_thawed || member.is_promoted)
        }
        // Its rollout was completed while it was pinned.
        None => member.stage != Stage::Barred && is_thawed,
    }
}

/// The tenant's row, with the published values of these keys.
fn with_old_keys(case: &Case, keys: &[&str], facts: &RolloutFacts) -> Option<Entry> {
    if keys.is_empty() {
        Some(case.wanted.clone())
    } else if keys.len() == case.keys.differing() && case.differs_only_in_keys {
        Some(case.old.clone())
    } else {
        graft(&case.tenant, &case.wanted, &case.old, keys, &facts.keys)
    }
}

pub(super) fn meets_schema(entry: &Entry, case: &Case, facts: &RolloutFacts) -> bool {
    let is_mixed = *entry != case.old && *entry != case.wanted;
    let schema = facts.schema.as_ref().filter(|_| is_mixed);
    let mut given = entry.placements().iter().filter_map(Placement::chart_values);
    schema.is_none_or(|schema| given.all(|values| schema.check(&Value::Map(values)).is_ok()))
}

/// None if it has nothing to revert, or git no longer has its earlier values.
pub(super) fn reverted(case: &Case, entry: &Entry, facts: &RolloutFacts) -> Option<Entry> {
    let recalled = completed(facts.recalled.get(&case.tenant)?, entry);
    let earlier_values = KeyValues::of(&recalled, &facts.keys);
    let moves = case.member.as_ref()?.keys.iter();
    let revertible = moves
        .filter(|it| case.keys.arrived.contains(&it.key) && it.earlier.contains(&earlier_values.fingerprint(&it.key)));
    let keys = Vec::from_iter(revertible.map(|it| it.key.as_str()));
    if keys.is_empty() {
        return None;
    }
    let onto = |entry| graft(&case.tenant, entry, &recalled, &keys, &facts.keys);
    let reverted = onto(entry).filter(|entry| meets_schema(entry, case, facts));
    // Its other keys may have changed to suit the new values. Then those go back too.
    reverted.or_else(|| graft_all_values(case, entry, &recalled))
}

/// The recalled values in the entry's place and state. A move or a stop is never undone.
fn graft_all_values(case: &Case, entry: &Entry, recalled: &Entry) -> Option<Entry> {
    let everything = KeyPaths::new(&["*".into()]).ok()?;
    let (ours, theirs) = (KeyValues::of(entry, &everything), KeyValues::of(recalled, &everything));
    graft(
        &case.tenant,
        entry,
        recalled,
        &ours.differing_keys(&theirs),
        &everything,
    )
}

/// None if git has the entry already.
fn replace_candidate<'a>(
    draft: &'a mut Draft<'_>,
    case: &Case,
    entry: &Entry,
    charged: Option<Entry>,
) -> Option<&'a mut Change> {
    let original = draft.candidates.remove(&case.tenant);
    let mut change = draft.change_to(&case.tenant, Some(entry))?;
    let charged = draft.change_to(&case.tenant, Some(charged.as_ref().unwrap_or(entry)));
    let charge = charged.map(|it| Charge::of(&it, draft.facts)).unwrap_or_default();
    change.row = original
        .as_ref()
        .map_or(Some(case.wanted.clone()), |it| it.change.row.clone());
    change.is_approved = original.is_some_and(|it| it.change.is_approved) || draft.facts.has_approved(&change);
    let slot = draft.candidates.entry(case.tenant.clone());
    Some(&mut slot.or_insert(Candidate { change, charge }).change)
}

/// The words stay the same from wave to wave, so that a wave does not rewrite the row of every tenant that waits.
fn reason_to_wait(
    case: &Case,
    own_rollout: Option<&Rollout>,
    facts: &RolloutFacts,
) -> (Awaited, String, Option<Timestamp>) {
    let barred = case.member.as_ref().filter(|member| member.stage == Stage::Barred);
    let hotfix_is_frozen = !case.keys.fresh.is_empty() && facts.freeze.is_some();
    match (case.pinned_until, own_rollout, barred) {
        (Some(time), ..) if time == Timestamp::MAX => {
            (Awaited::Pin, "it is pinned by fleetrender.not_before".into(), None)
        }
        (Some(time), ..) => (
            Awaited::Pin,
            "it waits for its time, fleetrender.not_before".into(),
            Some(time),
        ),
        (_, Some(Rollout { id, .. }), _) if !hotfix_is_frozen => {
            let reason = format!("it waits for rollout {id}; see `fleetrender rollout status`");
            (Awaited::Wave, reason, None)
        }
        (_, _, Some(Member { rollout, .. })) if !hotfix_is_frozen => {
            let reason =
                format!("rollout {rollout} failed with these values; change them, or run `fleetrender rollout resume`");
            (Awaited::Resume, reason, None)
        }
        _ => {
            let reason = "rollouts are paused; `fleetrender rollout resume` ends that".into();
            (Awaited::Thaw, reason, facts.freeze.and_then(|freeze| freeze.until))
        }
    }
}
