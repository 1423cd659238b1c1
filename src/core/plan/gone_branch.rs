//! Filling a branch that is gone, or is in a new repository.
//!
//! Every tenant looks new there, and a hold would leave it out, which deletes it. So the whole commit is judged
//! against the database's copy of what the branch held, and is refused if the guard would have held any of that.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Cause, Draft, Footprint, Spending, Subject};
use crate::core::layout;
use crate::core::tenant::{Entry, Namespace, TenantId};

/// Returns how many tenants would be harmed, and adds what the commit spends.
///
/// Approvals count for nothing, since what they name was judged against files that are gone.
pub(super) fn judge(draft: &Draft<'_>, spending: &mut Spending) -> usize {
    let before = &draft.facts.lost;
    if before.is_empty() {
        return 0;
    }
    let was_held = |tenant: &TenantId| draft.stored_hold(tenant).is_some_and(|hold| !hold.lasting.is_empty());
    let awaited: HashSet<&Namespace> = draft
        .deferrals
        .values()
        .flat_map(|deferral| deferral.awaits.namespace())
        .collect();
    let newcomers = draft.candidates.keys().filter(|tenant| !before.contains_key(*tenant));
    let mut harmed: BTreeSet<&TenantId> = newcomers.filter(|tenant| was_held(tenant)).collect();

    // Beside batches, a place with no batch is one that had only its route.
    let had_batches = before.values().any(|old| old.place.batch.is_some());
    let changes_layout = |old: &Footprint, new: &Entry| {
        new.main().place.layout != old.place.layout && (old.place.batch.is_some() || !had_batches)
    };
    let mut tenants_by_kind: BTreeMap<Cause, Vec<&TenantId>> = BTreeMap::new();
    for (tenant, old) in before {
        let new = draft.candidate(tenant).and_then(|change| change.new.as_ref());
        if new.is_some_and(|new| layout::fingerprint(new) == old.fingerprint) {
            continue;
        }
        let is_left_out =
            draft.holds.contains_key(&Subject::Tenant(tenant.clone())) || draft.deferrals.contains_key(tenant);
        // With no published values to keep, it would get a rollout's values before its wave.
        let was_waiting = draft
            .facts
            .waiting
            .deferrals()
            .get(tenant)
            .is_some_and(|it| it.is_for_rollout);
        if is_left_out
            || was_waiting
            || new.is_some_and(|new| changes_layout(old, new))
            || would_end_a_grace(draft, tenant, old, new)
            || was_held(tenant)
            || awaited.contains(&old.place.namespace)
        {
            harmed.insert(tenant);
        }
        for kind in kinds(old, new) {
            tenants_by_kind.entry(kind).or_default().push(tenant);
        }
    }

    for (kind, mut tenants) in tenants_by_kind {
        tenants.sort();
        if draft
            .guard
            .excess(kind, &tenants, &draft.facts.window, before.len())
            .is_some()
        {
            harmed.extend(&tenants);
        }
        tenants
            .iter()
            .for_each(|tenant| spending.add(tenant, kind, draft.guard));
    }
    harmed.len()
}

/// The copy has no values, so a place that must stay can't be written again.
fn would_end_a_grace(draft: &Draft<'_>, tenant: &TenantId, old: &Footprint, new: Option<&Entry>) -> bool {
    let is_dropped = |namespace: &Namespace| new.is_none_or(|new| !new.has_namespace(namespace));
    let mut departures = draft.facts.departures.get(tenant).into_iter().flatten();
    let was_present = !draft.facts.has_left(tenant, &old.place.namespace);
    departures.any(|it| it.purged_by.is_none() && is_dropped(&it.namespace))
        || draft.facts.places.has_grace() && was_present && is_dropped(&old.place.namespace)
}

/// The copy has no values, so whatever differs counts as a change too.
fn kinds(old: &Footprint, new: Option<&Entry>) -> Vec<Cause> {
    let Some(new) = new else {
        return vec![Cause::Disruptions];
    };
    let place = &new.main().place;
    let has_moved = place.namespace != old.place.namespace || old.place.batch.is_some_and(|it| place.batch != Some(it));
    let mut kinds = vec![Cause::Changes];
    kinds.extend(has_moved.then_some(Cause::Disruptions));
    kinds.extend((old.is_live && !new.is_live()).then_some(Cause::Stops));
    kinds
}
