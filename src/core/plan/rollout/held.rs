//! A hold keeps a tenant's other changes back. It must not keep the tenant on values that it should leave.

use super::case::{Case, Copies};
use super::entries::{Outcome, is_reverting, meets_schema, reverted};
use super::key_values::graft;
use super::{Member, Rollout, RolloutFacts};
use crate::core::compose::Pacing;
use crate::core::plan::charge::Charge;
use crate::core::plan::draft::Candidate;
use crate::core::plan::{Cause, Change, Draft, Subject};
use crate::core::tenant::{Entry, TenantId};

/// Publishes what git has of a held tenant, with only the keys that go back or are reverted.
pub(super) fn take_back(draft: &mut Draft<'_>, case: &Case, open: Option<&Rollout>, facts: &RolloutFacts) -> Outcome {
    let mut outcome = Outcome::default();
    let Some(hold) = draft.holds.get_mut(&Subject::Tenant(case.tenant.clone())) else {
        return outcome;
    };
    let may_write =
        !matches!(hold.cause, Cause::Unreadable | Cause::Declined) && !hold.lasting.contains(&Cause::UnknownCommit);
    let published = draft.published.entry(&case.tenant);
    let Some(published) = published.filter(|it| may_write && it.present(case.old.cluster()) == case.old) else {
        return outcome;
    };

    let mut entry = case.old.clone();
    let going_back = Vec::from_iter(case.keys.going_back.iter().map(String::as_str));
    if !going_back.is_empty()
        && let Some(back) = graft(&case.tenant, &entry, &case.wanted, &going_back, &facts.keys)
        && meets_schema(&back, case, facts)
    {
        (entry, outcome.goes_back) = (back, true);
    }
    if is_reverting(case, open, facts)
        && let Some(reverted) = reverted(case, &entry, facts)
    {
        (entry, outcome.is_reverted) = (reverted, true);
    }
    if entry == case.old {
        return outcome;
    }

    let places_left = published.placements().iter().filter(|it| *it != case.old.main());
    let entry = Entry::new(entry.placements().iter().chain(places_left).cloned().collect());

    // What a person can approve now starts from the new entry.
    if let Some(held) = &mut hold.change {
        held.old = entry.clone();
        hold.fingerprint = hold.fingerprint.take().map(|_| held.fingerprint());
    }
    let mut change = Change::new(case.tenant.clone(), draft.published, entry);
    change.rollout = case
        .member
        .as_ref()
        .map(|it| it.rollout)
        .filter(|_| outcome.is_reverted);
    change.is_steered = outcome.is_reverted;
    let charge = Charge::default();
    draft
        .candidates
        .insert(case.tenant.clone(), Candidate { change, charge });
    outcome
}

/// The same for a member whose row is bad or gone. Returns whether it is reverted.
pub(super) fn revert(
    draft: &mut Draft<'_>,
    tenant: &TenantId,
    member: &Member,
    open: Option<&Rollout>,
    facts: &RolloutFacts,
) -> bool {
    let Some(entry) = draft
        .published
        .entry(tenant)
        .filter(|_| facts.recalled.contains_key(tenant))
    else {
        return false;
    };
    let entry = &entry.present(entry.cluster());
    let (pacing, now) = (Pacing::default(), draft.facts.now);
    let case = Case::new(
        tenant,
        [entry, entry],
        Some(member),
        pacing,
        facts,
        now,
        &mut Copies::default(),
    );
    case.is_some_and(|case| take_back(draft, &case, open, facts).is_reverted)
}
