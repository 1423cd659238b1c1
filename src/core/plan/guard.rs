//! The guard's settings, and the sum that tells whether some changes are too many.

use std::collections::HashSet;
use std::time::Duration;

use super::rollout::Amount;
use super::{Cause, Window};
use crate::core::tenant::{Entry, TenantId};
use crate::support::text;

/// How many tenants may get one kind of change within the window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Budget {
    Unlimited,
    Tenants(u64),
    /// Of the fleet, rounded down. It always allows one tenant.
    Percent(f64),
}

impl Budget {
    pub fn is_limited(self) -> bool {
        self != Self::Unlimited
    }

    /// The limit in words, if `total` is over it.
    fn exceeded_by(self, total: u64, fleet: u64) -> Option<String> {
        match self {
            Self::Unlimited => None,
            Self::Tenants(limit) => (total > limit).then(|| limit.to_string()),
            Self::Percent(percent) => {
                let limit = Amount::Percent(percent).rounded_down(fleet);
                (total > limit.max(1)).then(|| format!("{percent}% of {}", text::count(fleet, "tenant")))
            }
        }
    }
}

#[derive(Clone, Debug)]
pub struct Guard {
    pub max_disruptions: Budget,
    pub max_stops: Budget,
    pub max_changes: Budget,
    pub max_additions: Budget,
    pub window: Duration,
    pub max_fraction: f64,
    /// Whether a namespace needs a person's word to pass from one tenant to another.
    pub protects_namespaces: bool,
}

impl Guard {
    /// For output that replaces nothing in production.
    pub const OFF: Self = Self {
        max_disruptions: Budget::Unlimited,
        max_stops: Budget::Unlimited,
        max_changes: Budget::Unlimited,
        max_additions: Budget::Unlimited,
        window: Duration::ZERO,
        max_fraction: 1.0,
        protects_namespaces: false,
    };

    /// Whether such a change, or the way back from it, could count against a budget.
    /// If not, what the tenant had is neither stored nor read.
    pub(super) fn needs_before(&self, old: Option<&Entry>, new: Option<&Entry>) -> bool {
        match (old, new) {
            (Some(old), Some(new)) => self.max_changes.is_limited() || old.is_live() != new.is_live(),
            _ => self.max_changes.is_limited() || self.max_additions.is_limited(),
        }
    }

    /// Adds these tenants' changes of one kind to those of the window. If the total is too many, says why.
    pub(super) fn excess(&self, kind: Cause, tenants: &[&TenantId], window: &Window, fleet: usize) -> Option<String> {
        let spent = &window.spent;
        let fleet = window.fleet_at_start.max(fleet as u64);
        let over_budget = |budget, already| self.over_budget(kind, budget, already + tenants.len() as u64, fleet);
        let over_either = |budget, hit_before: &[TenantId]| {
            over_budget(budget, hit_before.len() as u64)
                .or_else(|| self.over_fraction(kind, hit_before, tenants, fleet))
        };
        match kind {
            Cause::Disruptions => over_either(self.max_disruptions, &spent.disrupted),
            Cause::Stops => over_either(self.max_stops, &spent.stopped),
            Cause::Changes => over_budget(self.max_changes, spent.changes),
            Cause::Additions => over_budget(self.max_additions, spent.additions),
            Cause::BadRow
            | Cause::NamespaceReuse
            | Cause::NamespaceChange
            | Cause::ForeignFile
            | Cause::Layout
            | Cause::Declined
            | Cause::Unreadable
            | Cause::UnknownCommit => None,
        }
    }

    /// Whether a reason that `excess` once gave names a limit that is no longer set.
    pub(super) fn is_outdated(&self, kind: Cause, reason: &str) -> bool {
        if reason.contains("guard.max_fraction") {
            return !reason.contains(&format!("guard.max_fraction ({})", self.max_fraction));
        }
        let budget = match kind {
            Cause::Disruptions => self.max_disruptions,
            Cause::Stops => self.max_stops,
            Cause::Changes => self.max_changes,
            Cause::Additions => self.max_additions,
            Cause::BadRow
            | Cause::NamespaceReuse
            | Cause::NamespaceChange
            | Cause::ForeignFile
            | Cause::Layout
            | Cause::Declined
            | Cause::Unreadable
            | Cause::UnknownCommit => return false,
        };
        let Some((_, cited)) = reason.split_once(&format!("guard.max_{} (", kind.as_str())) else {
            return false;
        };
        match budget {
            Budget::Unlimited => true,
            Budget::Tenants(limit) => !cited.starts_with(&format!("{limit})")),
            Budget::Percent(percent) => !cited.starts_with(&format!("{percent}% ")),
        }
    }

    fn over_budget(&self, kind: Cause, budget: Budget, total: u64, fleet: u64) -> Option<String> {
        let limit = budget.exceeded_by(total, fleet)?;
        let name = kind.as_str();
        let period = text::duration(self.window);
        Some(format!(
            "{total} {name} within {period} exceed guard.max_{name} ({limit})"
        ))
    }

    /// A tenant counts once, however often it is hit.
    fn over_fraction(&self, kind: Cause, hit_before: &[TenantId], hit_now: &[&TenantId], fleet: u64) -> Option<String> {
        let tenants: HashSet<&TenantId> = hit_before.iter().chain(hit_now.iter().copied()).collect();
        let hit = tenants.len();
        let fraction = self.max_fraction;
        let is_over = fraction < 1.0 && hit > 1 && hit as f64 > fraction * fleet as f64;
        let name = kind.as_str();
        let period = text::duration(self.window);
        is_over.then(|| {
            format!("{name} within {period} hit {hit} of {fleet} tenants, over guard.max_fraction ({fraction})")
        })
    }
}
