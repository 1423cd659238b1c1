//! When each grace ends, and what the database is to keep of that.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::keeping::old_placements;
use crate::core::ids::Fingerprint;
use crate::core::plan::{Approver, Draft, Facts, Ownership};
use crate::core::tenant::{Entry, Namespace, Placement, TenantId};

/// What the database has of one place that a tenant has left.
#[derive(Clone, Debug)]
pub struct StoredDeparture {
    pub namespace: Namespace,
    /// The place still serves, in an overlap, and its grace is yet to start.
    pub is_moving: bool,
    pub grace: Duration,
    /// None until a pass has seen the commit on the branch, and while it is suspended.
    pub since: Option<Timestamp>,
    pub is_overdue: bool,
    pub was_counted: bool,
    pub purged_by: Option<Approver>,
    /// In an overlap: the tenant's entry, if Argo CD says that its new place is healthy.
    pub healthy_entry: Option<Fingerprint>,
}

/// The grace of a place that git has as leaving.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    /// None if it starts now.
    since: Option<Timestamp>,
    grace: Duration,
    now: Timestamp,
    is_purged: bool,
}

impl Clock {
    /// None if the place has no grace.
    pub(super) fn of(facts: &Facts, tenant: &TenantId, namespace: &Namespace) -> Option<Self> {
        let grace = facts.grace_of(tenant, namespace);
        let stored = facts.departure(tenant, namespace).filter(|it| !it.is_moving);
        let is_purged = stored.is_some_and(|it| it.purged_by.is_some());
        // A restored database may have the clock of an earlier time that the tenant left.
        let is_trusted = facts.ownership != Ownership::Unknown || is_purged;
        (!grace.is_zero()).then(|| Self {
            since: stored.and_then(|it| it.since).filter(|_| is_trusted),
            grace,
            now: facts.now,
            is_purged,
        })
    }

    pub(super) fn ends_at(self) -> Timestamp {
        if self.is_purged {
            return self.now;
        }
        after(self.since.unwrap_or(self.now), self.grace)
    }
}

fn after(time: Timestamp, grace: Duration) -> Timestamp {
    time.saturating_add(grace).unwrap_or(Timestamp::MAX)
}

/// A place that a tenant has left, and that git has once the plan is carried out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Departure {
    pub tenant: TenantId,
    pub namespace: Namespace,
    pub grace: Duration,
    /// None while it still serves, in an overlap.
    pub until: Option<Timestamp>,
    /// Its grace has ended, and it waits with the rest of its tenant. So no timer asks for a pass.
    pub is_overdue: bool,
    /// Whether the guard has judged its start. It has not if the row itself said `leaving`, since no file changed.
    pub was_counted: bool,
    pub start: Start,
}

/// When a departure's clock starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// Once the remote has this plan's commit.
    Now,
    Earlier,
    /// Earlier too, but its grace or `is_overdue` is not as stored.
    EarlierWithChanges,
    /// Not while its tenant's row is back and must wait. Only the length of its grace is kept.
    Suspended,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct DepartureUpdate {
    /// Of the tenants that were looked for, in their order.
    pub kept: Vec<Departure>,
    /// Stored ones that are gone from git, or that their tenants are back in.
    pub ended: Vec<(TenantId, Namespace)>,
}

impl DepartureUpdate {
    pub fn starting(&self, start: Start) -> Vec<&Departure> {
        self.kept.iter().filter(|it| it.start == start).collect()
    }
}

pub fn update(draft: &Draft<'_>, restored: &[(TenantId, Entry)]) -> DepartureUpdate {
    let mut kept = Vec::new();
    let restored = restored
        .iter()
        .filter(|(tenant, _)| draft.leavers.homes.contains_key(tenant));
    let restored: HashMap<&TenantId, &Entry> = restored.map(|(tenant, entry)| (tenant, entry)).collect();
    for tenant in draft.leavers.homes.keys() {
        let entry = match draft.candidate(tenant) {
            Some(change) => change.new.as_ref(),
            None => restored.get(tenant).copied().or(draft.published.entry(tenant)),
        };
        for mut departure in entry.into_iter().flat_map(|entry| departures(draft, tenant, entry)) {
            let is_asked_for = draft.leavers.is_home(tenant, &departure.namespace.cluster);
            if departure.until.is_some() && (is_asked_for || is_waiting_to_return(draft, tenant)) {
                departure.start = Start::Suspended;
            }
            // Otherwise it is a row that says `leaving` itself.
            if !is_asked_for || draft.is_waiting(tenant) {
                kept.push(departure);
            }
        }
    }
    kept.sort_by(|a, b| key(a).cmp(&key(b)));
    kept.dedup_by(|a, b| key(a) == key(b));

    let mut ended = Vec::new();
    for (tenant, stored) in draft.facts.departures.iter().filter(|(it, _)| draft.was_looked_for(it)) {
        for StoredDeparture { namespace, .. } in stored {
            if kept.binary_search_by(|it| key(it).cmp(&(tenant, namespace))).is_err() {
                ended.push((tenant.clone(), namespace.clone()));
            }
        }
    }
    ended.sort();
    DepartureUpdate { kept, ended }
}

/// No grace runs out under a tenant that has a row again, even if that must wait.
pub(super) fn is_waiting_to_return(draft: &Draft<'_>, tenant: &TenantId) -> bool {
    draft.is_waiting(tenant)
        && !draft.leavers.has_no_row(tenant)
        && draft.published.entry(tenant).is_some_and(Entry::is_leaving)
}

fn key(departure: &Departure) -> (&TenantId, &Namespace) {
    (&departure.tenant, &departure.namespace)
}

/// The places of this entry that the tenant has left.
pub(super) fn departures(draft: &Draft<'_>, tenant: &TenantId, entry: &Entry) -> Vec<Departure> {
    let left = entry.placements().iter().filter(|it| it.is_left());
    left.filter_map(|placement| departure(draft, tenant, placement))
        .collect()
}

fn departure(draft: &Draft<'_>, tenant: &TenantId, placement: &Placement) -> Option<Departure> {
    let facts = draft.facts;
    let namespace = &placement.place.namespace;
    let stored = facts.departure(tenant, namespace);
    let mut departure = Departure {
        tenant: tenant.clone(),
        namespace: namespace.clone(),
        grace: facts.grace_of(tenant, namespace),
        until: None,
        is_overdue: false,
        was_counted: true,
        start: Start::Now,
    };
    // Otherwise a clock that is stored is left over from an earlier time that the tenant left.
    let is_same = |it: &Placement| it.place.namespace == *namespace && it.is_left() && it.state == placement.state;
    let had_left = old_placements(draft, tenant).iter().any(is_same);

    if !placement.is_leaving() {
        if had_left && stored.is_some_and(|it| it.since.is_some() && it.is_moving) {
            departure.start = Start::Earlier;
        }
        return Some(departure);
    }
    if !had_left {
        departure.until = Some(after(facts.now, departure.grace));
        return Some(departure);
    }
    let clock = Clock::of(facts, tenant, namespace)?;
    departure.until = Some(clock.ends_at());
    departure.is_overdue = clock.ends_at() <= facts.now;
    // A new or restored database has lost the clock of a start that its forerunner judged.
    departure.was_counted = stored.map_or(facts.ownership == Ownership::Unknown, |it| it.was_counted);
    let is_as_stored = stored.is_some_and(|it| (it.grace, it.is_overdue) == (departure.grace, departure.is_overdue));
    departure.start = match clock.since {
        None => Start::Now,
        Some(_) if is_as_stored => Start::Earlier,
        Some(_) => Start::EarlierWithChanges,
    };
    Some(departure)
}
