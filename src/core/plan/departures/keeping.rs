//! What becomes of each place that a tenant's row no longer asks for.

use super::clocks::Clock;
use crate::core::layout;
use crate::core::plan::charge::Charge;
use crate::core::plan::draft::Candidate;
use crate::core::plan::{Change, Draft};
use crate::core::tenant::{Entry, Placement, TenantId};

/// The tenant's whole entry: `wanted`, with the places that it has left and that must stay. None if nothing does.
pub fn with_places_left(draft: &Draft<'_>, tenant: &TenantId, wanted: Option<&Entry>) -> Option<Entry> {
    if !draft.leavers.homes.contains_key(tenant) {
        return wanted.cloned();
    }
    let mut placements = wanted.map_or_else(Vec::new, |it| it.placements().to_vec());
    // Nothing could ever say that it is ready on a cluster that Argo CD does not serve.
    let can_get_ready = |wanted: &Entry| wanted.is_live() && !draft.facts.ignored_clusters.contains(wanted.cluster());
    let overlaps = wanted.is_some_and(|wanted| can_get_ready(wanted) && !is_ready(draft, tenant, wanted));
    // A cluster's files list a tenant once, so `wanted` takes the place of whatever it had there.
    let is_elsewhere = |it: &Placement| wanted.is_none_or(|wanted| wanted.cluster() != it.place.cluster());
    for old in old_placements(draft, tenant).into_iter().filter(is_elsewhere) {
        placements.extend(keep(draft, tenant, old, overlaps));
    }
    Entry::new(placements)
}

fn keep(draft: &Draft<'_>, tenant: &TenantId, old: Placement, overlaps: bool) -> Option<Placement> {
    let facts = draft.facts;
    let namespace = &old.place.namespace;
    let stop_values = facts.files.stop_values.as_ref();
    if old.is_leaving() {
        let clock = Clock::of(facts, tenant, namespace)?;
        return (clock.ends_at() > facts.now).then(|| old.stopped_by(stop_values));
    }
    // A handover. A person decides whether the other tenant gets the namespace, as without a grace.
    if draft.leavers.claimed.contains(namespace) {
        return None;
    }
    // A command that lacks the daemon's settings must not end an overlap.
    let may_overlap = facts.places.overlap || old.is_moving_away() && facts.follows_argo;
    if overlaps && may_overlap && old.is_live() {
        return Some(old.moving_away());
    }
    let has_grace = !facts.grace_of(tenant, namespace).is_zero();
    has_grace.then(|| old.leaving(tenant, stop_values))
}

/// Whether git has exactly this for the tenant, and Argo CD has said that it is healthy.
fn is_ready(draft: &Draft<'_>, tenant: &TenantId, wanted: &Entry) -> bool {
    let Some(published) = draft.published.entry(tenant) else {
        return false;
    };
    let mut stored = draft.facts.departures.get(tenant).into_iter().flatten();
    let healthy = stored.find_map(|it| it.healthy_entry.as_ref());
    healthy == Some(&layout::fingerprint(published)) && published.present(wanted.cluster()) == *wanted
}

/// What git has. A hand edit ends no grace, so whatever it did to a place that has a clock is undone.
pub(super) fn old_placements(draft: &Draft<'_>, tenant: &TenantId) -> Vec<Placement> {
    let facts = draft.facts;
    let mut placements = Vec::new();
    if let Some(entry) = draft.published.entry(tenant) {
        let mut routed = entry.clone();
        for namespace in entry.namespaces() {
            routed = draft.published.with_route_restored(tenant, &routed, &namespace.cluster);
        }
        placements.extend_from_slice(routed.placements());
    }
    let was_only_deleted = facts.deleted_by_hand.contains_key(tenant);
    let before_edit = facts
        .deleted_by_hand
        .get(tenant)
        .or(facts.before_hand_edits.get(tenant));
    // Where a person has put a file of their own, only the route comes back.
    let before_edit = before_edit.and_then(|entry| draft.published.clear_of_foreign_files(entry));
    for before in before_edit.iter().flat_map(Entry::placements) {
        let is_undone = match placements
            .iter()
            .find(|it| it.place.cluster() == before.place.cluster())
        {
            // One that a person has made live again leaves afresh, since it may be the only one that serves.
            Some(edited) => !(before.is_leaving() && edited.is_live()),
            // Otherwise another tenant may have been given its namespace.
            None => was_only_deleted,
        };
        if is_undone && facts.departure(tenant, &before.place.namespace).is_some() {
            placements.retain(|it| it.place.cluster() != before.place.cluster());
            placements.push(before.clone());
        }
    }
    placements
}

/// A tenant that waits for a namespace still lets go of its old ones, or two could wait for each other for ever.
pub fn end_graces_of_the_deferred(draft: &mut Draft<'_>) {
    // The rules for such files have had their say by now.
    if draft.published.unreadable_files().next().is_some() {
        return;
    }
    let mut sequels = Vec::new();
    for (tenant, deferral) in &draft.deferrals {
        let Some(entry) = draft
            .published
            .entry(tenant)
            .filter(|it| it.has_left_a_place() && !it.main().is_left())
        else {
            continue;
        };
        let change = draft.change_to(tenant, Some(&entry.present(entry.cluster())));
        let ends_a_grace =
            |change: &Change| change.is_sequel && change.places_left().next().is_some() && change.takes_over.is_none();
        let row = deferral.change.row.clone();
        sequels.extend(change.filter(ends_a_grace).map(|change| Change { row, ..change }));
    }
    for change in sequels {
        let charge = Charge::of(&change, draft.facts);
        if charge.kinds.is_empty() {
            draft
                .candidates
                .insert(change.tenant.clone(), Candidate { change, charge });
        }
    }
}
