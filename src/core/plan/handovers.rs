//! A namespace has a customer's volumes. It passes to another tenant only whole, and only with a person's word.
//!
//! Half a handover is as bad as an unasked one: if only the leaving is published, Argo CD deletes the Namespace.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::clashes::contested;
use super::{Cause, Change, Draft, Hold, Subject, reservations};
use crate::core::tenant::{Namespace, Place, TenantId};

/// The namespaces that the candidates would give from one tenant to another.
#[derive(Default)]
pub(super) struct Handovers {
    pub namespaces: HashSet<Namespace>,
    /// Both tenants of each that was not approved for both, with the reason.
    unasked: BTreeMap<TenantId, String>,
}

pub(super) fn reason(namespace: &Namespace, from: &TenantId, to: &TenantId) -> String {
    format!(
        "{namespace} would pass from {from} to {to}, with its volumes; give {to} another namespace or, \
         if they are one customer, run `fleetrender approve` for both"
    )
}

fn was_held_for_handover(draft: &Draft<'_>, tenant: &TenantId) -> bool {
    draft
        .stored_hold(tenant)
        .is_some_and(|hold| hold.cause == Cause::NamespaceReuse)
}

/// An approval for another cause does not count: the person was not told of the namespace.
fn is_handover_approved(draft: &Draft<'_>, tenant: &TenantId) -> bool {
    was_held_for_handover(draft, tenant) && draft.candidate(tenant).is_some_and(|change| change.is_approved)
}

/// If the newcomer has gone since a handover was approved, what is left is a deletion, which nobody approved.
pub(super) fn drop_stale_approvals(draft: &mut Draft<'_>) {
    if draft.facts.approvals.is_empty() {
        return;
    }
    let approved = draft
        .candidates
        .keys()
        .filter(|tenant| is_handover_approved(draft, tenant));
    let mut stale: HashSet<TenantId> = approved.cloned().collect();
    for claim in contested(draft).values().filter(|claim| !claim.owners.is_empty()) {
        for tenant in claim.claimants.iter().chain(&claim.owners) {
            stale.remove(tenant);
        }
    }
    for tenant in stale {
        draft
            .candidates
            .entry(tenant)
            .and_modify(|it| it.change.is_approved = false);
    }
}

/// Call it after `hold_clashes`. Then each contested namespace has one claimant, and all its owners are leaving.
pub(super) fn find(draft: &Draft<'_>) -> Handovers {
    let mut handovers = Handovers::default();
    let claims = contested(draft);
    // An approval does not last until the namespace that the owner moves to is free.
    let must_wait = |owner: &TenantId| {
        let next = draft.candidate(owner).and_then(Change::namespace_claimed);
        next.is_some_and(|next| !claims.contains_key(next) && reservations::find(draft, owner, next).is_some())
    };
    for (namespace, claim) in &claims {
        let claimant = &claim.claimants[0];
        for owner in &claim.owners {
            let is_approved = is_handover_approved(draft, owner) && is_handover_approved(draft, claimant);
            let may_go = is_approved && !must_wait(owner);
            if draft.guard.protects_namespaces && !may_go {
                for tenant in [claimant, owner] {
                    let reason = || reason(namespace, owner, claimant);
                    handovers.unasked.entry(tenant.clone()).or_insert_with(reason);
                }
            }
        }
        handovers.namespaces.insert(namespace.clone());
    }
    handovers
}

/// The budgets judged these when they were first held, and don't count them again.
pub(super) fn keep_held(draft: &mut Draft<'_>, handovers: &Handovers) {
    for (tenant, reason) in &handovers.unasked {
        if was_held_for_handover(draft, tenant) {
            hold(draft, tenant.clone(), reason.clone());
        }
    }
    hold_lone_leavers_if(draft, was_held_for_handover);
}

pub(super) fn hold_unasked(draft: &mut Draft<'_>, handovers: &Handovers) {
    for (tenant, reason) in &handovers.unasked {
        hold(draft, tenant.clone(), reason.clone());
    }
}

fn hold<'a>(draft: &'a mut Draft<'_>, tenant: TenantId, reason: String) -> &'a mut Hold {
    let had_another_cause = !was_held_for_handover(draft, &tenant);
    let hold = draft.hold(tenant, Cause::NamespaceReuse, reason);
    // The person has already released whatever else held it.
    if had_another_cause && hold.change.as_ref().is_some_and(|change| change.is_approved) {
        hold.lasting.clear();
    }
    hold
}

/// Holds each tenant that would leave a namespace which only held tenants want.
pub(super) fn hold_lone_leavers(draft: &mut Draft<'_>) {
    hold_lone_leavers_if(draft, |_, _| true);
}

fn hold_lone_leavers_if(draft: &mut Draft<'_>, may_hold: fn(&Draft<'_>, &TenantId) -> bool) {
    let mut wishes = Vec::from_iter(draft.holds.values().filter_map(Wish::of));
    if wishes.is_empty() || !draft.guard.protects_namespaces {
        return;
    }
    let mut leavers: HashMap<Namespace, Vec<TenantId>> = HashMap::new();
    for change in draft.changes().filter(|change| may_hold(draft, &change.tenant)) {
        // The end of a grace waits for nobody.
        let is_in_use = |place: &&Place| !draft.facts.has_left(&change.tenant, &place.namespace);
        for place in change.places_left().filter(is_in_use) {
            leavers
                .entry(place.namespace.clone())
                .or_default()
                .push(change.tenant.clone());
        }
    }
    for namespace in draft.changes().filter_map(Change::namespace_claimed) {
        leavers.remove(namespace);
    }

    // A leaver that is held wants another namespace in its turn. Each link is followed once.
    while let Some(wish) = wishes.pop() {
        for leaver in leavers.remove(&wish.namespace).unwrap_or_default() {
            let hold = hold(draft, leaver.clone(), wish.reason_for(&leaver));
            if !wish.is_handover {
                hold.fingerprint = None;
            }
            wishes.extend(Wish::of(hold));
        }
    }
}

/// A namespace that a held tenant wants and does not have.
struct Wish {
    tenant: TenantId,
    namespace: Namespace,
    /// Whether the tenant waits only for a person to approve a handover.
    is_handover: bool,
}

impl Wish {
    fn of(hold: &Hold) -> Option<Self> {
        let Subject::Tenant(tenant) = &hold.subject else {
            return None;
        };
        Some(Self {
            tenant: tenant.clone(),
            namespace: hold.namespace_claimed.clone()?,
            is_handover: hold.cause == Cause::NamespaceReuse && hold.fingerprint.is_some(),
        })
    }

    fn reason_for(&self, leaver: &TenantId) -> String {
        let Self { tenant, namespace, .. } = self;
        if self.is_handover {
            return reason(namespace, leaver, tenant);
        }
        format!(
            "{namespace} would be deleted although {tenant} wants it; \
             end the hold of {tenant} first, or give it another namespace"
        )
    }
}
