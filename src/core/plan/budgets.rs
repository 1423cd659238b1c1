//! Too much at once: each kind of change has a budget for a sliding window.

use std::collections::HashSet;
use std::time::Duration;

use super::{Action, Cause, Change, Draft, Facts, Subject};
use crate::core::fleet::TenantId;
use crate::support::text;

#[derive(Clone, Debug)]
pub struct Guard {
    pub max_disruptions: Option<u64>,
    pub max_stops: Option<u64>,
    pub max_changes: Option<u64>,
    pub window: Duration,
    pub max_fraction: f64,
}

/// A tenant stands once for each time that it was hit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Spending {
    pub disrupted: Vec<TenantId>,
    pub stopped: Vec<TenantId>,
    pub changes: u64,
}

impl Guard {
    /// For output that replaces nothing in production.
    pub const OFF: Self = Self {
        max_disruptions: None,
        max_stops: None,
        max_changes: None,
        window: Duration::ZERO,
        max_fraction: 1.0,
    };

    fn is_over_fraction(&self, hit: usize, fleet: u64) -> bool {
        hit > 1 && hit as f64 > self.max_fraction * fleet as f64 && self.max_fraction < 1.0
    }

    /// Why these tenants' changes of one kind are too many, with what the window has seen, if they are.
    pub(super) fn excess(&self, cause: Cause, tenants: &[TenantId], facts: &Facts, fleet: usize) -> Option<String> {
        let Spending {
            disrupted,
            stopped,
            changes,
        } = &facts.spent;
        let (budget, spent, earlier) = match cause {
            Cause::Disruptions => (self.max_disruptions, disrupted.len() as u64, Some(disrupted)),
            Cause::Stops => (self.max_stops, stopped.len() as u64, Some(stopped)),
            _ => (self.max_changes, *changes, None),
        };
        let (kind, window) = (cause.as_str(), text::duration(self.window));
        let (total, fleet) = (
            spent + tenants.len() as u64,
            facts.fleet_at_window_start.max(fleet as u64),
        );
        if let Some(budget) = budget.filter(|budget| total > *budget) {
            return Some(format!(
                "{total} {kind} within {window} exceed guard.max_{kind} ({budget})"
            ));
        }
        let hit = earlier?.iter().chain(tenants).collect::<HashSet<_>>().len();
        self.is_over_fraction(hit, fleet).then(|| {
            format!(
                "{kind} within {window} hit {hit} of {fleet} tenants, over guard.max_fraction ({})",
                self.max_fraction
            )
        })
    }

    pub(super) fn spending<'a>(&self, changes: impl Iterator<Item = &'a Change>) -> Spending {
        let mut spending = Spending::default();
        for change in changes {
            match budget_of(change) {
                Some(Cause::Disruptions) => spending.disrupted.push(change.tenant.clone()),
                Some(Cause::Stops) => spending.stopped.push(change.tenant.clone()),
                // Uncounted without a budget, so that a busy fleet's window stays cheap to add up.
                Some(Cause::Changes) if self.max_changes.is_some() => spending.changes += 1,
                _ => {}
            }
        }
        spending
    }
}

fn budget_of(change: &Change) -> Option<Cause> {
    match change.action {
        Action::Add => None,
        Action::Update => Some(Cause::Changes),
        Action::Stop => Some(Cause::Stops),
        Action::Move | Action::Remove => Some(Cause::Disruptions),
    }
}

pub(super) fn hold_excess(draft: &mut Draft<'_>, guard: &Guard) {
    const FIX: &str = "put the rows right, or run `fleetrender approve`";
    for cause in [Cause::Disruptions, Cause::Stops, Cause::Changes] {
        let tenants: Vec<_> = draft
            .unapproved()
            .filter(|change| budget_of(change) == Some(cause))
            .map(|change| change.tenant.clone())
            .collect();
        let reason = if tenants
            .iter()
            .any(|tenant| draft.prior(tenant).is_some_and(|hold| hold.latch == Some(cause)))
        {
            format!("it joins the {} that are already held; {FIX}", cause.as_str())
        } else if let Some(excess) = guard.excess(cause, &tenants, draft.facts, draft.published.tenants().len()) {
            format!("{excess}; {FIX}")
        } else {
            continue;
        };
        for tenant in tenants {
            let first_reason = draft
                .prior(&tenant)
                .filter(|hold| hold.cause == cause)
                .map(|hold| hold.reason.clone());
            draft.hold(
                Subject::Tenant(tenant),
                cause,
                first_reason.unwrap_or_else(|| reason.clone()),
            );
        }
    }
}
