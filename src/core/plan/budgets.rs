//! Too much at once: each kind of change has a budget for a sliding window.
//!
//! The guard adds the new changes of a kind to those of the window. If the total is over the budget, it holds all
//! the new ones. That closes the budget: until they are approved or undone, later ones of the kind are held too.
//! Approved changes don't count.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cause, Change, Draft, Subject};
use crate::core::tenant::TenantId;

const FIX: &str = "put the rows right, or run `fleetrender approve`";

fn joins(kind: Cause) -> String {
    format!("it joins the {} that are already held; {FIX}", kind.as_str())
}

/// Holds again what a budget has held before. Returns the budgets that are closed.
pub(super) fn keep_held(draft: &mut Draft<'_>) -> BTreeSet<Cause> {
    let mut closed = closed_by_tenants_not_looked_for(draft);
    let mut still_held = Vec::new();
    for (tenant, charge) in draft.unapproved() {
        let Some(stored) = draft.stored_hold(tenant) else {
            continue;
        };
        let kinds: BTreeSet<Cause> = charge
            .kinds
            .iter()
            .filter(|it| stored.lasting.contains(it))
            .copied()
            .collect();
        let Some(&first) = kinds.first() else { continue };
        closed.extend(&kinds);
        if draft.candidate(tenant).is_some_and(Change::is_removal) {
            closed.extend(stored.lasting.iter().filter(|cause| cause.is_budget()));
        }
        if kinds.contains(&stored.cause) && draft.guard.is_outdated(stored.cause, &stored.reason) {
            let reason = format!("the budget that held it has since been changed, which releases nothing; {FIX}");
            still_held.push((tenant.clone(), stored.cause, reason, kinds));
        } else if kinds.contains(&stored.cause) {
            still_held.push((tenant.clone(), stored.cause, stored.reason.clone(), kinds));
        } else {
            still_held.push((tenant.clone(), first, joins(first), kinds));
        }
    }
    for (tenant, cause, reason, kinds) in still_held {
        draft.hold_for_budgets(tenant, cause, reason, kinds);
    }
    closed
}

fn closed_by_tenants_not_looked_for(draft: &Draft<'_>) -> BTreeSet<Cause> {
    let mut closed = BTreeSet::new();
    for (subject, stored) in draft.facts.waiting.holds() {
        let Subject::Tenant(tenant) = subject else { continue };
        if stored.cause.is_budget() && !stored.lasting.is_subset(&closed) && !draft.was_looked_for(tenant) {
            closed.extend(&stored.lasting);
        }
    }
    closed
}

pub(super) fn hold_excess(draft: &mut Draft<'_>, closed: &BTreeSet<Cause>) {
    hold_kinds(draft, &closed.iter().map(|kind| (*kind, joins(*kind))).collect());

    let mut tenants_by_kind: BTreeMap<Cause, Vec<&TenantId>> = BTreeMap::new();
    for (tenant, charge) in draft.unapproved() {
        for kind in &charge.kinds {
            tenants_by_kind.entry(*kind).or_default().push(tenant);
        }
    }
    let fleet = draft.fleet_size().max(draft.facts.lost.len());
    let mut exceeded = BTreeMap::new();
    for (kind, tenants) in tenants_by_kind {
        if let Some(excess) = draft.guard.excess(kind, &tenants, &draft.facts.window, fleet) {
            exceeded.insert(kind, format!("{excess}; {FIX}"));
        }
    }
    hold_kinds(draft, &exceeded);
}

/// Holds every unapproved change that is of one of these kinds.
fn hold_kinds(draft: &mut Draft<'_>, reasons: &BTreeMap<Cause, String>) {
    let mut held = Vec::new();
    for (tenant, charge) in draft.unapproved() {
        let kinds: BTreeSet<Cause> = charge
            .kinds
            .iter()
            .filter(|it| reasons.contains_key(it))
            .copied()
            .collect();
        if let Some(&cause) = kinds.first() {
            held.push((tenant.clone(), cause, kinds));
        }
    }
    for (tenant, cause, kinds) in held {
        draft.hold_for_budgets(tenant, cause, reasons[&cause].clone(), kinds);
    }
}
