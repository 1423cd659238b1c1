//! What the changes that already wait for a merge mean for the next plan.

use std::collections::HashMap;

use crate::core::compose::{Want, Wanted};
use crate::core::layout;
use crate::core::plan::Facts;
use crate::core::tenant::TenantId;
use crate::outside::postgres::ReadTx;
use crate::outside::postgres::pull_requests::UnmergedRow;
use crate::settings::Settings;
use crate::support::error::Result;

#[derive(Default)]
pub struct UnmergedRows {
    rows: HashMap<TenantId, UnmergedRow>,
    /// Those whose rows are as the last pass saw them. What was free for them then stays free, however long the review.
    pub unchanged: Vec<TenantId>,
}

impl UnmergedRows {
    pub async fn read(tx: &mut ReadTx, settings: &Settings, wanted: &Wanted) -> Result<Self> {
        if settings.pull_requests.is_none() {
            return Ok(Self::default());
        }
        let rows = tx.unmerged().await?;
        let is_unchanged = |(tenant, stored): &(&TenantId, &UnmergedRow)| match wanted.tenants().get(*tenant) {
            Some(Want::Entry(row)) => stored.wanted == Some(layout::fingerprint(row)),
            _ => false,
        };
        let unchanged = rows
            .iter()
            .filter(is_unchanged)
            .map(|(tenant, _)| tenant.clone())
            .collect();
        Ok(Self { rows, unchanged })
    }

    pub fn add_to(self, facts: &mut Facts) {
        facts.unchanged_in_review = self.unchanged.into_iter().collect();
        for (tenant, row) in &self.rows {
            if row.ends_hold {
                facts.waiting.unlatch(tenant);
            }
            // A promotion lasts until the merge, but only for the row that was promoted.
            if let Some(rollouts) = &mut facts.rollouts
                && row.is_promoted
                && !facts.unchanged_in_review.contains(tenant)
            {
                rollouts.promoted.remove(tenant);
            }
        }
        let changes = self.rows.into_iter().map(|(tenant, row)| (tenant, row.fingerprint));
        facts.waiting.set_unmerged(changes.collect());
    }
}
