//! One namespace, one tenant, judged on what will be published.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Cause, Draft, Subject};
use crate::core::fleet::TenantId;

/// Holds every tenant that asks for a namespace that is not free. Of two newcomers to one namespace
/// neither gets it: choosing would hand one of them the other's data. Returns whether it held any.
pub(super) fn hold_clashes(draft: &mut Draft<'_>) -> bool {
    let mut claims: BTreeMap<&str, HashMap<&str, Vec<&TenantId>>> = BTreeMap::new();
    for change in draft.candidates.values() {
        let Some(new) = change.new.as_ref().map(|entry| entry.main()) else {
            continue;
        };
        let cluster = new.file.cluster();
        if !change
            .old
            .as_ref()
            .is_some_and(|old| old.has_namespace(cluster, &new.namespace))
        {
            claims
                .entry(cluster)
                .or_default()
                .entry(&new.namespace)
                .or_default()
                .push(&change.tenant);
        }
    }

    let mut clashes: Vec<(TenantId, String)> = Vec::new();
    for (cluster, claims) in claims {
        let mut owners: HashMap<&str, BTreeSet<&TenantId>> = HashMap::new();
        for (tenant, listing) in draft
            .published
            .files_of(cluster)
            .flat_map(|(path, _)| draft.published.listings(path))
        {
            let namespace = &*listing.namespace;
            let stays = || {
                draft.candidates.get(tenant).is_none_or(|change| {
                    change
                        .new
                        .as_ref()
                        .is_some_and(|new| new.has_namespace(cluster, namespace))
                })
            };
            if claims.contains_key(namespace) && stays() {
                owners.entry(namespace).or_default().insert(tenant);
            }
        }
        for (namespace, claimants) in &claims {
            for claimant in claimants {
                let conflict = match (
                    owners.get(namespace).and_then(BTreeSet::first),
                    claimants.iter().find(|other| *other != claimant),
                ) {
                    (Some(owner), _) => format!("belongs to {owner}"),
                    (None, Some(rival)) => format!("is wanted by {rival} too"),
                    (None, None) => continue,
                };
                clashes.push((
                    (*claimant).clone(),
                    format!("namespace {namespace} on {cluster} {conflict}; give it another namespace"),
                ));
            }
        }
    }

    let any = !clashes.is_empty();
    for (tenant, reason) in clashes {
        draft.hold(Subject::Tenant(tenant), Cause::BadRow, reason);
    }
    any
}
