//! A namespace that a tenant has left stays reserved until it is gone from the cluster.
//!
//! Argo CD may skip commits. If it saw the newcomer before it had deleted the Namespace, the volumes would stay.

use jiff::Timestamp;

use super::departures::Kept;
use super::handovers::Handovers;
use super::{Draft, Vacancy};
use crate::core::tenant::{Namespace, TenantId};
use crate::support::text::duration;

/// Who last left the namespace, and when. Ask only about one that has no tenant in git: the stored vacancies
/// include those of pushes that never landed, and of tenants that have come back.
pub(super) fn last_vacancy(draft: &Draft<'_>, namespace: &Namespace) -> Option<Vacancy> {
    if let Some(kept) = draft.kept_namespaces.get(namespace) {
        return Some(Vacancy {
            tenant: kept.tenant.clone(),
            since: draft.facts.now,
        });
    }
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

/// What keeps a tenant out of a namespace that no other tenant is in.
pub(super) fn find(draft: &Draft<'_>, newcomer: &TenantId, namespace: &Namespace) -> Option<Reservation> {
    if let Some(Kept { tenant, grace_ends }) = draft.kept_namespaces.get(namespace) {
        let reason = format!(
            "{tenant} has left {namespace}, which is kept until its grace has ended and it is gone; \
             `fleetrender purge {tenant}` ends a grace"
        );
        let until = grace_ends.and_then(|time| ends_at(draft, time.max(draft.facts.now)));
        return (tenant != newcomer).then_some(Reservation { until, reason });
    }
    let last = last_vacancy(draft, namespace).filter(|last| last.tenant != *newcomer)?;
    let until = ends_at(draft, last.since);
    let condition = match until {
        None => "Argo CD is seen to have applied that".to_owned(),
        Some(time) if time > draft.facts.now => format!("guard.window ({}) has passed", duration(draft.guard.window)),
        Some(_) => return None,
    };
    let reason = format!(
        "{} has left {namespace}, which stays reserved until {condition}",
        last.tenant
    );
    Some(Reservation { until, reason })
}

/// For a namespace that leaves git at this time. None if only Argo CD can end its reservation.
fn ends_at(draft: &Draft<'_>, left_at: Timestamp) -> Option<Timestamp> {
    let window_ends = left_at.saturating_add(draft.guard.window).unwrap_or(Timestamp::MAX);
    (!draft.facts.follows_argo).then_some(window_ends)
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
