//! A namespace that a tenant has left stays reserved until it is gone from the cluster.
//!
//! Argo CD may skip commits. If it saw the newcomer before it had deleted the Namespace, the volumes would stay.

use jiff::Timestamp;

use super::handovers::Handovers;
use super::{Draft, Vacancy};
use crate::core::tenant::{Namespace, TenantId};
use crate::support::text::duration;

/// Who last left the namespace, and when. Ask only about one that has no tenant in git: the stored vacancies
/// include those of pushes that never landed, and of tenants that have come back.
pub(super) fn last_vacancy(draft: &Draft<'_>, namespace: &Namespace) -> Option<Vacancy> {
    if let Some(&tenant) = draft.lost_namespaces.get(namespace) {
        return Some(Vacancy {
            tenant: tenant.clone(),
            since: draft.facts.now,
        });
    }
    let stored = draft.facts.vacancies.get(namespace)?;
    stored.iter().max_by_key(|it| (it.since, &it.tenant)).cloned()
}

pub(super) struct Reservation {
    /// None if it lasts until Argo CD has applied the leaving.
    until: Option<Timestamp>,
    reason: String,
}

/// What keeps a tenant out of a namespace that has no tenant in git.
pub(super) fn find(draft: &Draft<'_>, newcomer: &TenantId, namespace: &Namespace) -> Option<Reservation> {
    let last = last_vacancy(draft, namespace).filter(|last| last.tenant != *newcomer)?;
    let window_ends = last.since.saturating_add(draft.guard.window).unwrap_or(Timestamp::MAX);
    let (until, condition) = if draft.facts.follows_argo {
        (None, "Argo CD is seen to have applied that".to_owned())
    } else if window_ends > draft.facts.now {
        (
            Some(window_ends),
            format!("guard.window ({}) has passed", duration(draft.guard.window)),
        )
    } else {
        return None;
    };
    let reason = format!(
        "{} has left {namespace}, which stays reserved until {condition}",
        last.tenant
    );
    Some(Reservation { until, reason })
}

pub(super) fn defer_newcomers(draft: &mut Draft<'_>, handovers: &Handovers) {
    let mut deferred = Vec::new();
    for change in draft.changes() {
        if let Some(namespace) = change.namespace_claimed()
            && !handovers.namespaces.contains(namespace)
            && let Some(reservation) = find(draft, &change.tenant, namespace)
        {
            deferred.push((change.tenant.clone(), namespace.clone(), reservation));
        }
    }
    for (tenant, namespace, Reservation { until, reason }) in deferred {
        draft.defer(tenant, namespace, until, reason);
    }
}
