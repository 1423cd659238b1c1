//! Tenants that are leaving or moving, in words.

use serde::Serialize;

use super::{Finding, Level};
use crate::outside::postgres::ReadTx;
use crate::outside::postgres::departures::{DepartureCounts, LeavingRow, MoveRow};
use crate::support::error::Result;
use crate::support::text::count;

/// The views have the rest.
const MAX_LISTED: u32 = 10;

#[derive(Debug, Serialize)]
pub struct Departures {
    #[serde(flatten)]
    pub counts: DepartureCounts,
    /// The places whose graces end first.
    pub next_to_go: Vec<LeavingRow>,
    /// The stuck moves first, and the oldest.
    pub oldest_moves: Vec<MoveRow>,
}

pub(super) async fn departures(tx: &mut ReadTx) -> Result<Departures> {
    let mut departures = Departures {
        counts: tx.departure_counts().await?,
        next_to_go: Vec::new(),
        oldest_moves: Vec::new(),
    };
    if departures.counts.leaving + departures.counts.left_behind > 0 {
        departures.next_to_go = tx.leaving(None, MAX_LISTED).await?;
    }
    if departures.counts.moving > 0 {
        departures.oldest_moves = tx.moves(None, MAX_LISTED).await?;
    }
    Ok(departures)
}

impl Departures {
    pub fn is_empty(&self) -> bool {
        self.next_to_go.is_empty() && self.oldest_moves.is_empty()
    }

    pub(super) fn findings(&self) -> Vec<Finding> {
        let DepartureCounts {
            leaving,
            left_behind,
            moving,
            stuck_moves,
        } = self.counts;
        let mut findings = Vec::new();
        if let Some(next) = self.next_to_go.first() {
            let mut parts = Vec::new();
            parts.extend((leaving > 0).then(|| format!("{} leaving", count(leaving, "tenant"))));
            parts.extend((left_behind > 0).then(|| format!("{} kept after a move", count(left_behind, "old place"))));
            let message = format!(
                "{}; the first grace to end is that of {} on {}, {}",
                parts.join(", "),
                next.tenant,
                next.cluster,
                next.until.relative()
            );
            let fix =
                "fleetrender.leaving lists them; putting a row back undoes it, and `fleetrender purge` ends a grace";
            findings.push(Finding::new("leaving", Level::Info, message).fix(fix));
        }
        if let Some(stuck) = self.oldest_moves.first().filter(|it| it.is_stuck) {
            let moves = count(stuck_moves, "move");
            let message = format!("{moves} stuck, such as that of {}: {}", stuck.tenant, stuck.words());
            findings.push(Finding::new("moving", Level::Problem, message).fix(stuck.fix()));
        }
        if let on_their_way @ 1.. = moving.saturating_sub(stuck_moves) {
            let message = format!(
                "{} moving, and live in the old place meanwhile",
                count(on_their_way, "tenant")
            );
            findings.push(Finding::new("moving", Level::Info, message).fix("fleetrender.moves lists them"));
        }
        findings
    }
}

impl LeavingRow {
    pub(super) fn finding(&self) -> Finding {
        let Self {
            tenant,
            cluster,
            namespace,
            until,
            ..
        } = self;
        let opening = match self.moved_to {
            Some(_) => "it has moved",
            None => "leaving",
        };
        let place = format!("namespace {namespace} on {cluster}");
        if self.is_purged {
            let message = format!("{opening}: {place} has been purged, and goes with the next pass");
            return Finding::new("leaving", Level::Info, message);
        }
        let message = format!(
            "{opening}: {place} is kept, stopped, until {} ({})",
            until.utc(),
            until.relative()
        );
        let undo = match self.moved_to {
            Some(_) => "give its row that cluster again to go back",
            None => "put its row back to undo that",
        };
        Finding::new("leaving", Level::Info, message)
            .fix(format!("{undo}, or run `fleetrender purge {tenant}` to delete it now"))
    }
}

impl MoveRow {
    pub(super) fn finding(&self) -> Finding {
        if self.is_stuck {
            return Finding::new("moving", Level::Problem, format!("its move is stuck: {}", self.words()))
                .fix(self.fix());
        }
        Finding::new("moving", Level::Info, format!("moving: {}", self.words()))
    }

    fn words(&self) -> String {
        let reason = self.message.as_ref().map(|it| format!(" ({it})")).unwrap_or_default();
        format!(
            "it stays live on {} until it is ready on {}, where it was published {}{reason}",
            self.from_cluster,
            self.to_cluster,
            self.since.relative()
        )
    }

    fn fix(&self) -> String {
        format!(
            "mend it on {}, or give its row the cluster {} again",
            self.to_cluster, self.from_cluster
        )
    }
}
