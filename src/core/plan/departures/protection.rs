//! Until its grace has ended, a Namespace is neither deleted nor given to another tenant unasked.

use std::collections::{BTreeMap, HashMap, HashSet};

use jiff::Timestamp;

use super::clocks::{Clock, departures, is_waiting_to_return};
use crate::core::plan::{Cause, Change, Draft};
use crate::core::tenant::{Namespace, Place, TenantId};

/// A namespace that a tenant has left, and that git still has. It is reserved, like one that has just gone.
pub struct Kept {
    pub tenant: TenantId,
    /// None while it still serves.
    pub grace_ends: Option<Timestamp>,
}

pub fn kept_namespaces(draft: &Draft<'_>) -> HashMap<Namespace, Kept> {
    let facts = draft.facts;
    let mut kept = HashMap::new();
    let mut keep = |tenant: &TenantId, namespace, grace_ends| {
        let tenant = tenant.clone();
        kept.insert(namespace, Kept { tenant, grace_ends });
    };
    for tenant in draft.leavers.homes.keys() {
        let entry = facts.deleted_by_hand.get(tenant).or(draft.published.entry(tenant));
        for departure in entry.into_iter().flat_map(|entry| departures(draft, tenant, entry)) {
            if !draft.leavers.is_home(tenant, &departure.namespace.cluster) {
                keep(tenant, departure.namespace, departure.until);
            }
        }
    }
    for (tenant, stored) in facts.departures.iter().filter(|(it, _)| !draft.was_looked_for(it)) {
        for departure in stored {
            let clock = Clock::of(facts, tenant, &departure.namespace).filter(|_| !departure.is_moving);
            keep(tenant, departure.namespace.clone(), clock.map(Clock::ends_at));
        }
    }
    kept
}

/// A namespace whose grace is suspended comes free at no known time, so waiting for it needs a person.
pub fn hold_endless_waits(draft: &mut Draft<'_>) {
    let is_suspended = |owner: &TenantId, namespace: &Namespace| match draft.was_looked_for(owner) {
        true => is_waiting_to_return(draft, owner),
        false => !draft.facts.has_left(owner, namespace),
    };
    let mut held = Vec::new();
    for (tenant, deferral) in &draft.deferrals {
        if let Some(namespace) = deferral.awaits.namespace()
            && let Some(Kept { tenant: owner, .. }) = draft.kept_namespaces.get(namespace)
            && is_suspended(owner, namespace)
        {
            let reason =
                format!("{namespace} belongs to {owner}, whose row is back and waits; give it another namespace");
            held.push((tenant.clone(), reason));
        }
    }
    for (tenant, reason) in held {
        draft.hold(tenant, Cause::BadRow, reason);
    }
}

/// The candidates that would delete a Namespace with no grace, and no person's word. Each with the reason to hold it.
pub fn early_deletions(draft: &Draft<'_>) -> BTreeMap<TenantId, String> {
    let mut deletions = BTreeMap::new();
    if draft.leavers.homes.is_empty() {
        return deletions;
    }
    // The rules for handovers judge these.
    let mut handed_over: HashSet<&Namespace> = draft.changes().filter_map(Change::namespace_claimed).collect();
    handed_over.extend(draft.holds.values().flat_map(|hold| &hold.namespace_claimed));
    handed_over.retain(|namespace| draft.leavers.claimed.contains(namespace));

    for change in draft.changes().filter(|it| !it.is_approved) {
        let is_early = |place: &&Place| !handed_over.contains(&place.namespace) && is_protected(draft, change, place);
        if let Some(place) = change.places_left().find(is_early) {
            let reason = format!(
                "{} would be deleted at once, with its volumes and with no grace; \
                 give the row that namespace again, or run `fleetrender approve`",
                place.namespace
            );
            deletions.insert(change.tenant.clone(), reason);
        }
    }
    deletions
}

fn is_protected(draft: &Draft<'_>, change: &Change, place: &Place) -> bool {
    let facts = draft.facts;
    let before_edit = facts.before_hand_edits.get(&change.tenant);
    let is_from_a_hand_edit = before_edit.is_some_and(|it| !it.has_namespace(&place.namespace));
    // A grace ends by itself only on a cluster that the row does not name.
    let is_replaced = change.new.as_ref().is_some_and(|new| new.on(place.cluster()).is_some());
    let ends_its_grace = change.was_leaving(&place.namespace) && !is_replaced;
    !is_from_a_hand_edit && !ends_its_grace && !facts.grace_of(&change.tenant, &place.namespace).is_zero()
}

/// The budgets judged these when they were first held, and don't count them again.
pub fn keep_held(draft: &mut Draft<'_>, deletions: &BTreeMap<TenantId, String>) {
    for (tenant, reason) in deletions {
        if draft
            .stored_hold(tenant)
            .is_some_and(|it| it.cause == Cause::NamespaceChange)
        {
            draft.hold(tenant.clone(), Cause::NamespaceChange, reason.clone());
        }
    }
}

/// In place of a budget's hold too, so that whoever approves is told of the Namespace.
pub fn hold_all(draft: &mut Draft<'_>, deletions: BTreeMap<TenantId, String>) {
    for (tenant, reason) in deletions {
        if !draft.deferrals.contains_key(&tenant) {
            draft.hold(tenant, Cause::NamespaceChange, reason);
        }
    }
}

/// If a row itself says `leaving`, the files could not tell its new place from those that it has left.
pub fn hold_moves_of_leaving_rows(draft: &mut Draft<'_>) {
    let is_unclear = |change: &&Change| {
        let (Some(old), Some(new), Some(row)) = (&change.old, &change.new, &change.row) else {
            return false;
        };
        let is_new_place = old.placements().iter().all(|it| it.place != row.main().place);
        row.is_leaving() && new.placements().len() > 1 && is_new_place
    };
    let tenants = Vec::from_iter(draft.changes().filter(is_unclear).map(|it| it.tenant.clone()));
    for tenant in tenants {
        let reason = "it can't move while its `state` is leaving, which marks the places that it has left; use stopped";
        draft.hold(tenant, Cause::BadRow, reason.into());
    }
}
