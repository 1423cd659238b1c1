//! What a pass that has succeeded stores of the open request, and of the changes that wait for it.

use super::Review;
use crate::core::layout;
use crate::core::plan::{Change, Subject};
use crate::outside::postgres::LeasedTx;
use crate::outside::postgres::pull_requests::UnmergedRow;
use crate::pass::record::Planned;
use crate::settings::Settings;
use crate::support::error::Result;

impl Review {
    pub(in crate::pass) async fn record(
        &self,
        tx: &mut LeasedTx,
        settings: &Settings,
        planned: &Planned,
    ) -> Result<()> {
        let Planned {
            plan, facts, served, ..
        } = planned;
        if self.is_idle() && !self.has_ended_heads && plan.unmerged.changes.is_empty() {
            return Ok(());
        }
        if let Some(open) = &self.open {
            tx.store_standing(&open.branch, &open.head, &open.awaits).await?;
        }
        tx.tidy_ended_requests().await?;
        tx.renew_proposals().await?;

        let mut changed = Vec::new();
        for change in &plan.unmerged.changes {
            let row = self.row_of(change, planned);
            if self.unmerged.get(&change.tenant) != Some(&row) {
                changed.push((change, row, served.people.writers.newest_of(change, &facts.waiting)));
            }
        }
        tx.store_unmerged(&changed, &settings.redaction).await?;
        let ended = self.unmerged.keys().filter(|it| plan.unmerged.change(it).is_none());
        tx.end_unmerged(&Vec::from_iter(ended)).await?;
        if self.has_pushed {
            tx.forget_later_writers().await?;
        }
        tx.propose_departures(&plan.unmerged.departures).await?;
        tx.silence_ended_graces().await
    }

    /// For the history of passes, if this one has pushed to the request.
    pub(in crate::pass) fn summary(&self) -> Option<String> {
        let open = self.open.as_ref().filter(|_| self.has_pushed)?;
        Some(format!(
            "Proposed in {}: {}",
            open.standing.url, open.head.description.title
        ))
    }

    fn row_of(&self, change: &Change, planned: &Planned) -> UnmergedRow {
        let head = self.open.as_ref().map(|open| &open.head);
        let head = head.filter(|head| head.has(&change.tenant));
        let rollouts = planned.facts.rollouts.as_ref();
        UnmergedRow {
            fingerprint: change.fingerprint(),
            wanted: change.row.as_ref().map(layout::fingerprint),
            is_in_request: head.is_some(),
            is_newer: head.is_some_and(|head| !head.has_exactly(change)),
            is_corrected: head.is_some_and(|head| head.is_corrected_by(change)),
            is_promoted: rollouts.is_some_and(|it| it.promoted.contains(&change.tenant)),
            ends_hold: (planned.plan.unmerged.released).contains(&Subject::Tenant(change.tenant.clone())),
        }
    }
}
