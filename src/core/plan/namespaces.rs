//! A namespace has a customer's data. So it has one tenant, and never passes to another unasked.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use jiff::Timestamp;

use super::{Cause, Change, Draft, Subject, Vacancy};
use crate::core::tenant::{ClusterName, Namespace, TenantId};
use crate::support::text::duration;

/// A namespace that some candidate wants and does not have.
#[derive(Default)]
struct Claim {
    claimants: Vec<TenantId>,
    /// Those that have it in git. Only a hand edit makes that more than one.
    owners: BTreeSet<TenantId>,
}

/// Only the namespaces that more than one tenant has to do with.
fn contested(draft: &Draft<'_>) -> BTreeMap<Namespace, Claim> {
    let mut claims: HashMap<&Namespace, Claim> = HashMap::new();
    for change in draft.changes() {
        if let Some(namespace) = change.namespace_claimed() {
            claims
                .entry(namespace)
                .or_default()
                .claimants
                .push(change.tenant.clone());
        }
    }
    let clusters: BTreeSet<&ClusterName> = claims.keys().map(|namespace| &namespace.cluster).collect();
    for (tenant, entry) in clusters
        .into_iter()
        .flat_map(|cluster| draft.published.tenants_on(cluster))
    {
        for namespace in entry.namespaces() {
            if let Some(claim) = claims.get_mut(namespace) {
                claim.owners.insert(tenant.clone());
            }
        }
    }
    claims.retain(|_, claim| claim.claimants.len() + claim.owners.len() > 1);
    claims
        .into_iter()
        .map(|(namespace, claim)| (namespace.clone(), claim))
        .collect()
}

/// Holds every tenant that asks for a namespace that is not free. Of two newcomers to one namespace
/// neither gets it: choosing would hand one of them the other's data. One that comes back to it is no newcomer.
pub(super) fn hold_clashes(draft: &mut Draft<'_>) {
    let claims = contested(draft);
    let mut refused: Vec<(&TenantId, Cause, String)> = Vec::new();
    for (namespace, claim) in &claims {
        let leaves = |change: &Change| change.places_left().any(|place| place.namespace == *namespace);
        let keeper = claim
            .owners
            .iter()
            .find(|owner| !draft.candidate(owner).is_some_and(leaves));
        let returning = last_vacancy(draft, namespace)
            .map(|it| it.tenant)
            .filter(|it| claim.claimants.contains(it));
        for claimant in &claim.claimants {
            let rival = claim.claimants.iter().find(|other| *other != claimant);
            if let Some(keeper) = keeper {
                refused.push(refusal(draft, claimant, namespace, keeper));
            } else if let Some(returning) = returning.as_ref().filter(|_| claim.owners.is_empty()) {
                if returning != claimant {
                    refused.push(refusal(draft, claimant, namespace, returning));
                }
            } else if let Some(rival) = rival {
                let reason = format!("{namespace} is wanted by {rival} too; give it another namespace");
                refused.push((claimant, Cause::BadRow, reason));
            }
        }
    }

    // A refused tenant keeps its own namespace, which refuses whoever wanted that. Each link is followed once.
    while !refused.is_empty() {
        let mut keepers = Vec::new();
        for (tenant, cause, reason) in refused.drain(..) {
            if draft.candidate(tenant).is_some() {
                draft.hold(tenant.clone(), cause, reason);
                keepers.push(tenant);
            }
        }
        for keeper in keepers {
            for namespace in draft.published.entry(keeper).into_iter().flat_map(|it| it.namespaces()) {
                let claimants = claims.get(namespace).into_iter().flat_map(|claim| &claim.claimants);
                refused.extend(claimants.map(|claimant| refusal(draft, claimant, namespace, keeper)));
            }
        }
    }
}

fn refusal<'a>(
    draft: &Draft<'_>,
    claimant: &'a TenantId,
    namespace: &Namespace,
    keeper: &TenantId,
) -> (&'a TenantId, Cause, String) {
    let keepers_hold = draft.holds.get(&Subject::Tenant(keeper.clone()));
    // It is part of a chain that can still be approved as a whole.
    if keepers_hold.is_some_and(|hold| hold.cause == Cause::NamespaceReuse) {
        return (
            claimant,
            Cause::NamespaceReuse,
            handover_reason(namespace, keeper, claimant),
        );
    }
    (
        claimant,
        Cause::BadRow,
        format!("{namespace} belongs to {keeper}; give it another namespace"),
    )
}

/// The namespaces that this pass would give from one tenant to another, without a person's word for both.
#[derive(Default)]
pub(super) struct Handovers {
    /// Both tenants of each, with the reason.
    to_hold: BTreeMap<TenantId, String>,
    /// Where only the leaving was approved, with the tenant that leaves.
    being_vacated: HashMap<Namespace, TenantId>,
}

pub(super) fn unasked_handovers(draft: &Draft<'_>) -> Handovers {
    let mut handovers = Handovers::default();
    if !draft.guard.protects_namespaces {
        return handovers;
    }
    // After `hold_clashes`, each has one claimant, and all its owners are leaving.
    for (namespace, claim) in contested(draft) {
        let claimant = &claim.claimants[0];
        for owner in &claim.owners {
            if !is_handover_approved(draft, owner) {
                for tenant in [claimant, owner] {
                    let reason = || handover_reason(&namespace, owner, claimant);
                    handovers.to_hold.entry(tenant.clone()).or_insert_with(reason);
                }
            } else if !is_handover_approved(draft, claimant) {
                handovers.being_vacated.insert(namespace.clone(), owner.clone());
            }
        }
    }
    handovers
}

/// An approval for another cause does not count: the person was not told of the namespace.
fn is_handover_approved(draft: &Draft<'_>, tenant: &TenantId) -> bool {
    was_held_for_handover(draft, tenant) && draft.candidate(tenant).is_some_and(|change| change.is_approved)
}

fn was_held_for_handover(draft: &Draft<'_>, tenant: &TenantId) -> bool {
    draft
        .stored_hold(tenant)
        .is_some_and(|hold| hold.cause == Cause::NamespaceReuse)
}

fn handover_reason(namespace: &Namespace, from: &TenantId, to: &TenantId) -> String {
    format!(
        "{namespace} would pass from {from} to {to}, with its volumes; give {to} another namespace or, \
         if they are one customer, run `fleetrender approve` for both"
    )
}

/// The budgets judged these when they were first held, and don't count them again.
pub(super) fn keep_handovers_held(draft: &mut Draft<'_>, handovers: &Handovers) {
    for (tenant, reason) in &handovers.to_hold {
        if was_held_for_handover(draft, tenant) {
            draft.hold(tenant.clone(), Cause::NamespaceReuse, reason.clone());
        }
    }
}

pub(super) fn hold_handovers(draft: &mut Draft<'_>, handovers: &Handovers) {
    for (tenant, reason) in &handovers.to_hold {
        let hold = draft.hold(tenant.clone(), Cause::NamespaceReuse, reason.clone());
        // The person has already released whatever else held it.
        if hold.change.as_ref().is_some_and(|change| change.is_approved) {
            hold.lasting.clear();
        }
    }
}

/// Who last left the namespace, and when.
fn last_vacancy(draft: &Draft<'_>, namespace: &Namespace) -> Option<Vacancy> {
    if let Some(&tenant) = draft.lost_namespaces.get(namespace) {
        return Some(left_just_now(draft, tenant));
    }
    let stored = draft.facts.vacancies.get(namespace)?;
    stored.iter().max_by_key(|it| (it.since, &it.tenant)).cloned()
}

fn left_just_now(draft: &Draft<'_>, tenant: &TenantId) -> Vacancy {
    Vacancy {
        tenant: tenant.clone(),
        since: draft.facts.now,
    }
}

/// Argo CD may skip commits. If it saw the newcomer before it had deleted the Namespace, the volumes would stay.
pub(super) fn defer_until_vacated(draft: &mut Draft<'_>, handovers: &Handovers) {
    let facts = draft.facts;
    let mut deferred = Vec::new();
    for change in draft.changes() {
        let Some(namespace) = change.namespace_claimed() else {
            continue;
        };
        let leaving = handovers
            .being_vacated
            .get(namespace)
            .map(|tenant| left_just_now(draft, tenant));
        let last = leaving.or_else(|| last_vacancy(draft, namespace));
        let Some(last) = last.filter(|it| it.tenant != change.tenant) else {
            continue;
        };

        let window_ends = last.since.saturating_add(draft.guard.window).unwrap_or(Timestamp::MAX);
        let (until, condition) = if facts.follows_argo {
            (None, "Argo CD is seen to have applied that".to_owned())
        } else if window_ends > facts.now {
            (
                Some(window_ends),
                format!("guard.window ({}) has passed", duration(draft.guard.window)),
            )
        } else {
            continue;
        };
        let reason = format!(
            "{} has left {namespace}, which stays reserved until {condition}",
            last.tenant
        );
        deferred.push((change.tenant.clone(), namespace.clone(), until, reason));
    }
    for (tenant, namespace, until, reason) in deferred {
        draft.defer(tenant, namespace, until, reason);
    }
}
