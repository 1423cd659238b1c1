//! `fleetrender.renders`: how each pass went.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use sqlx::query;

use super::transaction::records;
use super::{LeasedTx, ReadTx, Slot};
use crate::core::ids::RequestId;
use crate::core::plan::Tally;
use crate::support::error::Result;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    Pushed,
    Built,
    #[default]
    Unchanged,
    Failed,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pushed => "pushed",
            Self::Built => "built",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Render {
    pub reason: &'static str,
    pub is_full: bool,
    pub outcome: Outcome,
    pub commit: Option<String>,
    pub summary: Option<String>,
    pub tally: Tally,
    pub held: usize,
    pub duration: Duration,
    pub error: Option<String>,
    /// The requests of commands that wait to hear of this pass.
    pub answers: Vec<RequestId>,
}

impl Render {
    /// By the names of the table's columns.
    pub(super) fn as_row(&self, tx: &LeasedTx) -> Value {
        let claim = &tx.claim;
        let storable = |text: &Option<String>| text.as_deref().map(|text| tx.session.encoding.storable(text));
        let scope = match self.outcome {
            Outcome::Failed => None,
            _ if self.is_full => Some("full"),
            _ => Some("incremental"),
        };
        json!({
            "slot": claim.slot.as_str(),
            "worker": claim.worker,
            "reason": self.reason,
            "scope": scope,
            "outcome": self.outcome.as_str(),
            "commit": self.commit,
            "summary": storable(&self.summary),
            "error": storable(&self.error),
            "answers": Vec::from_iter(self.answers.iter().map(|request| request.0)),
            "added": self.tally.added,
            "changed": self.tally.changed,
            "stopped": self.tally.stopped,
            "moved": self.tally.moved,
            "removed": self.tally.removed,
            "held": self.held,
            "duration": format!("{:.6} seconds", self.duration.as_secs_f64()),
        })
    }
}

/// What a command that asked for a pass is told.
#[derive(Deserialize)]
pub struct Answer {
    pub commit: Option<String>,
    pub summary: Option<String>,
    pub error: Option<String>,
}

impl ReadTx {
    /// The id of the newest row, or 0.
    pub async fn last_render(&mut self) -> Result<i64> {
        let (id,) = self
            .one(query("select coalesce(max(id), 0) from fleetrender.renders"))
            .await?;
        Ok(id)
    }

    /// The pass that served a request, or else one that began after it and failed. Both come after the row `since`.
    pub async fn answer_to(&mut self, slot: Slot, request: RequestId, since: i64) -> Result<Option<Answer>> {
        let select = records(
            "select commit, summary, error from fleetrender.renders
             where slot = $1 and id > $3
               and ($2 = any (answers) or error is not null and started_at >= (select requested_at from fleetrender.requests where id = $2))
             order by id limit 1",
        );
        Ok(self
            .records(select.bind(slot.as_str()).bind(request.0).bind(since))
            .await?
            .pop())
    }
}

impl LeasedTx {
    pub async fn log_render(&mut self, render: &Render) -> Result<()> {
        self.insert_render(render.as_row(self)).await
    }

    /// The pass ended now, unless the row has the key `ended_at`.
    pub(super) async fn insert_render(&mut self, row: Value) -> Result<()> {
        let insert = query(
            "with logged as (
                 insert into fleetrender.renders (slot, worker, reason, scope, outcome, commit, summary, error, answers,
                                                  added, changed, stopped, moved, removed, held, duration, started_at)
                 select slot, worker, reason, scope, outcome, commit, summary, error, answers, added, changed, stopped, moved,
                        removed, held, duration, coalesce(($1 ->> 'ended_at')::timestamptz, clock_timestamp()) - duration
                 from jsonb_populate_record(null::fleetrender.renders, $1)
                 returning id
             )
             delete from fleetrender.renders where id <= (select id - 5000 from logged)",
        );
        self.run(insert.bind(row)).await.map(drop)
    }
}
