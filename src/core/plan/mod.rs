//! The one place that decides. For each tenant that differs from git it gives one answer: publish, defer or hold.
//!
//! Every difference starts as a candidate for publishing. The rules can only take candidates away.
//! A tenant that is taken away keeps the entry that git has. Only a rollout splits a tenant's change: its keys are
//! deferred, and the rest stays a candidate. A candidate's entry also has the places that its tenant has left, for as
//! long as those must stay.

mod budgets;
mod change;
mod charge;
mod clashes;
mod corrections;
mod declined;
mod departures;
mod draft;
mod effect;
mod facts;
mod gone_branch;
mod guard;
mod handovers;
mod hold;
mod keys;
pub mod message;
mod placing;
#[cfg(test)]
mod properties;
mod record;
mod reservations;
mod restore;
pub mod rollout;
#[cfg(test)]
pub mod simulation;
mod takeovers;
mod tally;
#[cfg(test)]
mod tests;
mod unknown_commit;
mod unmerged;
mod unreadable;
mod waiting;
mod writers;

use std::collections::BTreeSet;

pub use change::{Action, Change};
pub use corrections::{Correction, Corrections};
pub use declined::Declined;
pub use departures::{Departure, DepartureUpdate, PlaceSettings, Start, StoredDeparture};
pub use effect::Effect;
pub use facts::{Before, Facts, Footprint, Ownership, Questions, Spending, Vacancy, Window};
pub use guard::{Budget, Guard};
pub use hold::{Awaited, Cause, Deferral, Hold, StoredDeferral, StoredHold, Subject};
pub use keys::KeyChange;
pub use record::{Approver, Details, People, Record};
pub use tally::Tally;
pub use unmerged::Unmerged;
pub use waiting::Waiting;
pub use writers::{Name, StoredWriters, Writers};

use crate::core::compose::Wanted;
use crate::core::layout::{Edits, FilePath, Published};
use crate::core::tenant::{Entry, Place, TenantId};
use draft::Draft;
use rollout::RolloutUpdate;

pub fn plan(published: &Published, wanted: Wanted, facts: &Facts, guard: &Guard) -> Plan {
    let mut draft = Draft::compare(published, &wanted, facts, guard);
    handovers::drop_stale_approvals(&mut draft);
    unknown_commit::hold_differences(&mut draft, unknown_commit::is_not_known_to_wait);

    let staging = facts
        .rollouts
        .as_ref()
        .map(|it| rollout::stage(&mut draft, &wanted, it));
    drop(wanted);
    if let Some(staging) = &staging {
        if staging.needs_everyone {
            return Plan {
                needs_everyone: true,
                ..Plan::default()
            };
        }
        // These two judged the whole rows, and some candidates now have only a part of theirs.
        handovers::drop_stale_approvals(&mut draft);
        unknown_commit::hold_differences(&mut draft, |_, _| true);
    }

    // What can't be published anyway goes first, so that it does not count against the budgets.
    declined::hold(&mut draft);
    clashes::hold_clashes(&mut draft);
    takeovers::hold_unasked(&mut draft);
    clashes::hold_clashes(&mut draft);
    let handovers = handovers::find(&draft);
    let early_deletions = departures::early_deletions(&draft);
    departures::keep_held(&mut draft, &early_deletions);
    handovers::keep_held(&mut draft, &handovers);
    let closed_budgets = budgets::keep_held(&mut draft);
    reservations::defer_newcomers(&mut draft, &handovers);
    budgets::hold_excess(&mut draft, &closed_budgets);
    // After the budgets, or reusing some namespaces would get the rest of a mass deletion past them.
    departures::hold_all(&mut draft, early_deletions);
    handovers::hold_unasked(&mut draft, &handovers);

    // A tenant that stays where it is may now be in another's way, or be missing from a handover.
    loop {
        let candidates = draft.candidates.len();
        clashes::hold_clashes(&mut draft);
        takeovers::hold_second_tenants(&mut draft);
        departures::hold_endless_waits(&mut draft);
        handovers::hold_lone_leavers(&mut draft);
        unreadable::hold_blocked(&mut draft);
        if draft.candidates.len() == candidates {
            break;
        }
    }
    departures::end_graces_of_the_deferred(&mut draft);
    unreadable::keep_holds_of_hidden_tenants(&mut draft);
    let rollouts = staging.map(|staging| staging.finish(&mut draft)).unwrap_or_default();
    Plan {
        rollouts,
        ..draft.finish()
    }
}

/// The answers for the tenants that were looked for. Every other tenant keeps the answer that it had.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// To publish, in the order of their tenants.
    pub changes: Vec<Change>,
    pub deferrals: Vec<Deferral>,
    pub holds: Vec<Hold>,
    /// What was held, and no longer is.
    pub ended_holds: Vec<Subject>,
    pub ended_deferrals: Vec<TenantId>,
    /// How many are held once this plan is carried out, whether they were looked for or not.
    pub held_tenants: usize,

    /// Files to write again, or delete, although none of their tenants may have changed.
    pub rewrites: BTreeSet<FilePath>,
    /// Waiting tenants that a hand edit took out of a file, each with the entry that is put back.
    pub restored: Vec<(TenantId, Entry)>,

    /// What `changes` take from the guard's budgets.
    pub spending: Spending,
    /// What the changed tenants had, so that going back to it can be recognised.
    pub befores: Vec<(TenantId, Before)>,
    /// The namespaces that tenants leave behind.
    pub vacated: Vec<(TenantId, Place)>,
    /// Whether the rows agree with git well enough for the database to take the tip for its own.
    pub accepts_tip: bool,
    /// For a branch that is gone: how many tenants filling it would harm. Unless that is 0, nothing may be published.
    pub harmed_by_refill: usize,

    /// How many tenants the budgets went by.
    pub fleet_before: usize,
    pub departures: DepartureUpdate,
    pub rollouts: RolloutUpdate,
    /// Empty until `set_changes_aside`.
    pub unmerged: Unmerged,
    /// Nothing could be decided, because that takes every tenant's row.
    pub needs_everyone: bool,
}

impl Plan {
    pub fn has_nothing_to_commit(&self) -> bool {
        self.changes.is_empty() && self.rewrites.is_empty() && self.restored.is_empty()
    }

    pub fn holds_of_tenants(&self) -> impl Iterator<Item = (&TenantId, &Hold)> {
        self.holds.iter().filter_map(|hold| match &hold.subject {
            Subject::Tenant(tenant) => Some((tenant, hold)),
            Subject::File(_) => None,
        })
    }

    pub fn edits(&self, published: &Published) -> Edits {
        let changed = self
            .changes
            .iter()
            .map(|change| (change.tenant.clone(), change.new.clone()));
        let restored = self
            .restored
            .iter()
            .map(|(tenant, entry)| (tenant.clone(), Some(entry.clone())));
        Edits::new(
            published,
            changed.chain(restored).collect(),
            self.rewrites.iter().cloned(),
        )
    }
}
