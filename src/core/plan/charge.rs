//! Which budgets a change counts against.

use super::change::present;
use super::{Action, Before, Cause, Change, Facts, Guard, Ownership, Spending, StoredDeparture};
use crate::core::layout;
use crate::core::tenant::{Entry, Place, TenantId};

/// One change can count against several budgets. Otherwise a held change could get out by way of a move or a stop.
#[derive(Debug, Default)]
pub struct Charge {
    pub kinds: Vec<Cause>,
    /// Whether some of it is free, because it undoes a change within the window.
    pub is_way_back: bool,
}

impl Charge {
    pub fn of(change: &Change, facts: &Facts) -> Self {
        let befores = facts.befores.get(&change.tenant).map_or(&[][..], Vec::as_slice);
        // Putting back what a person deleted is free. Only what the rows change beyond that counts.
        let deleted = facts.deleted_by_hand.get(&change.tenant);
        let (old, new) = present(deleted.or(change.old.as_ref()), change.new.as_ref());
        let mut charge = Self::default();

        let is_elsewhere = |(old, new): (&Entry, &Entry)| old.main().place != new.main().place;
        let is_put_back_elsewhere = deleted.is_some() && old.as_ref().zip(new.as_ref()).is_some_and(is_elsewhere);
        let has_moved = change.action == Action::Move || is_put_back_elsewhere;
        // A place counts when it starts to leave, and not again when it goes.
        let goes_free = |place: &Place| {
            let departure = facts.departure(&change.tenant, &place.namespace);
            let is_free = |it: &StoredDeparture| it.was_counted || it.purged_by.is_some() || change.row.is_some();
            departure.is_some_and(|it| it.since.is_some() && is_free(it))
        };
        let deletes_a_place = !change.places_left().all(goes_free);
        // Going back from a move deletes a Namespace again, so that is free only while the old place still serves.
        if has_moved && !returns_in_mid_move(change) || deletes_a_place || change.action == Action::Leave {
            charge.kinds.push(Cause::Disruptions);
        }
        let Some(new) = new.as_ref().filter(|_| !change.is_removal()) else {
            return charge;
        };
        match &old {
            // Coming back is free for as long as the grace lasts.
            Some(old) if old.main().is_leaving() && facts.places.has_grace() => {
                charge.is_way_back = true;
                if !old.has_same_values(new) {
                    charge.add(Cause::Changes, had_values(befores, new));
                }
            }
            Some(old) => charge.add_differences(old, new, befores),
            None if facts.ownership == Ownership::Unused && facts.lost.is_empty() => {}
            None if is_as_last_published(&change.tenant, new, facts) => {}
            // Otherwise a held change could get out by deleting the row and inserting it again.
            None if comes_back(&change.tenant, new, facts) => {
                if !befores.is_empty() {
                    charge.add(Cause::Changes, had_values(befores, new));
                }
            }
            None => charge.add(Cause::Additions, had_values(befores, new)),
        }
        charge
    }

    fn add_differences(&mut self, old: &Entry, new: &Entry, befores: &[Before]) {
        if old.is_live() && !new.is_live() {
            self.add(Cause::Stops, had_state(befores, new));
        } else if old.main().state != new.main().state {
            self.add(Cause::Changes, had_state(befores, new));
        }
        if !old.has_same_values(new) {
            self.add(Cause::Changes, had_values(befores, new));
        }
        if !old.is_live() && !new.is_live() && old.main().stop_values != new.main().stop_values {
            self.add(Cause::Changes, false);
        }
    }

    fn add(&mut self, kind: Cause, is_way_back: bool) {
        if is_way_back {
            self.is_way_back = true;
        } else if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
    }
}

fn returns_in_mid_move(change: &Change) -> bool {
    let (Some(old), Some(new)) = (&change.old, &change.new) else {
        return false;
    };
    let mut old_places = old.placements().iter();
    old_places.any(|it| it.is_moving_away() && it.place == new.main().place)
}

fn had_values(befores: &[Before], new: &Entry) -> bool {
    if befores.is_empty() {
        return false;
    }
    let values = new.values_fingerprint();
    befores.iter().any(|before| before.values == values)
}

fn had_state(befores: &[Before], new: &Entry) -> bool {
    befores.iter().any(|before| before.state == new.main().state)
}

fn is_as_last_published(tenant: &TenantId, entry: &Entry, facts: &Facts) -> bool {
    facts
        .lost
        .get(tenant)
        .is_some_and(|last| last.fingerprint == layout::fingerprint(entry))
}

/// Whether git has lost the tenant, or it returns to a namespace that it has just left.
fn comes_back(tenant: &TenantId, entry: &Entry, facts: &Facts) -> bool {
    let mut vacancies = entry.namespaces().filter_map(|it| facts.vacancies.get(it)).flatten();
    facts.lost.contains_key(tenant) || vacancies.any(|vacancy| vacancy.tenant == *tenant)
}

impl Spending {
    pub(super) fn add(&mut self, tenant: &TenantId, kind: Cause, guard: &Guard) {
        match kind {
            Cause::Disruptions => self.disrupted.push(tenant.clone()),
            Cause::Stops => self.stopped.push(tenant.clone()),
            // Uncounted without a budget, so that a busy fleet's window stays cheap to add up.
            Cause::Changes if guard.max_changes.is_limited() => self.changes += 1,
            Cause::Additions if guard.max_additions.is_limited() => self.additions += 1,
            _ => {}
        }
    }
}
