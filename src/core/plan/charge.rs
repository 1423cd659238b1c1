//! Which budgets a change counts against.

use super::{Action, Before, Cause, Change, Facts, Guard, Ownership, Spending};
use crate::core::tenant::{Entry, TenantId};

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
        let mut charge = Self::default();
        // Going back from a move deletes a Namespace again, so that is never free.
        if matches!(change.action, Action::Move | Action::Remove) {
            charge.kinds.push(Cause::Disruptions);
        }
        match (&change.old, &change.new) {
            (None, Some(new)) if is_new_tenant(&change.tenant, new, facts) => {
                charge.add(Cause::Additions, had_values(befores, new));
            }
            (Some(old), Some(new)) => {
                if old.is_live() && !new.is_live() {
                    charge.add(Cause::Stops, had_state(befores, new));
                } else if old.main().state != new.main().state {
                    charge.add(Cause::Changes, had_state(befores, new));
                }
                if !old.has_same_values(new) {
                    charge.add(Cause::Changes, had_values(befores, new));
                }
            }
            _ => {}
        }
        charge
    }

    fn add(&mut self, kind: Cause, is_way_back: bool) {
        if is_way_back {
            self.is_way_back = true;
        } else if !self.kinds.contains(&kind) {
            self.kinds.push(kind);
        }
    }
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

/// Neither a fleet's first tenants are new in this sense, nor one that comes back to the namespace that it just left.
fn is_new_tenant(tenant: &TenantId, entry: &Entry, facts: &Facts) -> bool {
    let is_first_commit = facts.ownership == Ownership::Unused && facts.lost.is_empty();
    let mut vacancies = entry.namespaces().filter_map(|it| facts.vacancies.get(it)).flatten();
    let comes_back = facts.lost.contains_key(tenant) || vacancies.any(|vacancy| vacancy.tenant == *tenant);
    !is_first_commit && !comes_back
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
