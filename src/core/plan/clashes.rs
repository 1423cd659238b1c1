//! A namespace has one tenant. Whoever asks for one that is not free is held.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Cause, Draft, Subject, handovers, reservations};
use crate::core::tenant::{ClusterName, Namespace, TenantId};

/// A namespace that some candidate wants and does not have.
#[derive(Default)]
pub(super) struct Claim {
    pub claimants: Vec<TenantId>,
    /// Those that have it in git, and have not left it. Only a hand edit makes that more than one.
    pub owners: BTreeSet<TenantId>,
}

struct Refusal<'a> {
    claimant: &'a TenantId,
    cause: Cause,
    reason: String,
}

/// Only the namespaces that more than one tenant has to do with.
pub(super) fn contested(draft: &Draft<'_>) -> BTreeMap<Namespace, Claim> {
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
    for cluster in clusters {
        for (tenant, entry) in draft.published.tenants_on(cluster) {
            for namespace in entry.namespaces() {
                if let Some(claim) = claims.get_mut(namespace)
                    && draft
                        .kept_namespaces
                        .get(namespace)
                        .is_none_or(|kept| kept.tenant != *tenant)
                {
                    claim.owners.insert(tenant.clone());
                }
            }
        }
    }
    claims.retain(|_, claim| claim.claimants.len() + claim.owners.len() > 1);
    claims
        .into_iter()
        .map(|(namespace, claim)| (namespace.clone(), claim))
        .collect()
}

pub(super) fn hold_clashes(draft: &mut Draft<'_>) {
    let claims = contested(draft);
    let mut refusals = Vec::new();
    for (namespace, claim) in &claims {
        refusals.extend(judge_claim(draft, namespace, claim));
    }
    // A refused tenant stays in its own namespace, which refuses whoever wanted that. Each link is followed once.
    while !refusals.is_empty() {
        let newly_held = hold_all(draft, refusals);
        refusals = Vec::new();
        for owner in newly_held {
            let Some(entry) = draft.published.entry(owner) else {
                continue;
            };
            for (namespace, claim) in entry.namespaces().filter_map(|it| claims.get_key_value(it)) {
                refusals.extend(refuse_all_but(draft, owner, namespace, claim));
            }
        }
    }
}

fn judge_claim<'a>(draft: &Draft<'_>, namespace: &Namespace, claim: &'a Claim) -> Vec<Refusal<'a>> {
    if let Some(owner) = rightful_owner(draft, namespace, claim) {
        return refuse_all_but(draft, &owner, namespace, claim);
    }
    // Of two newcomers neither gets it: choosing would hand one of them the other's data.
    let mut refusals = Vec::new();
    for claimant in &claim.claimants {
        if let Some(rival) = claim.claimants.iter().find(|other| *other != claimant) {
            let reason = format!("{namespace} is wanted by {rival} too; give it another namespace");
            refusals.push(Refusal {
                claimant,
                cause: Cause::BadRow,
                reason,
            });
        }
    }
    refusals
}

/// The tenant that stays in the namespace, or that comes back to it while it is empty.
fn rightful_owner(draft: &Draft<'_>, namespace: &Namespace, claim: &Claim) -> Option<TenantId> {
    if claim.owners.is_empty() {
        let last = reservations::last_vacancy(draft, namespace)?;
        return claim.claimants.contains(&last.tenant).then_some(last.tenant);
    }
    let leaves = |owner: &TenantId| draft.candidate(owner).is_some_and(|change| change.leaves(namespace));
    claim.owners.iter().find(|owner| !leaves(owner)).cloned()
}

fn refuse_all_but<'a>(
    draft: &Draft<'_>,
    owner: &TenantId,
    namespace: &Namespace,
    claim: &'a Claim,
) -> Vec<Refusal<'a>> {
    let owners_hold = draft.holds.get(&Subject::Tenant(owner.clone()));
    let refuse = |claimant| {
        let is_approved = draft.candidate(claimant).is_some_and(|change| change.is_approved);
        // In the first two cases a person can still approve both tenants at once.
        let (cause, reason) = match owners_hold {
            Some(hold) if hold.cause == Cause::NamespaceReuse => {
                (hold.cause, handovers::reason(namespace, owner, claimant))
            }
            Some(hold) if hold.cause == Cause::UnknownCommit && is_approved => (hold.cause, hold.reason.clone()),
            _ => (
                Cause::BadRow,
                format!("{namespace} belongs to {owner}; give it another namespace"),
            ),
        };
        Refusal {
            claimant,
            cause,
            reason,
        }
    };
    claim
        .claimants
        .iter()
        .filter(|claimant| *claimant != owner)
        .map(refuse)
        .collect()
}

/// Returns those that were not held already.
fn hold_all<'a>(draft: &mut Draft<'_>, refusals: Vec<Refusal<'a>>) -> Vec<&'a TenantId> {
    let mut newly_held = Vec::new();
    for Refusal {
        claimant,
        cause,
        reason,
    } in refusals
    {
        if draft.candidate(claimant).is_some() {
            draft.hold(claimant.clone(), cause, reason);
            newly_held.push(claimant);
        }
    }
    newly_held
}
