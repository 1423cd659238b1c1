//! How far is the rollout?

use serde::Serialize;

use super::{Finding, Level};
use crate::outside::postgres::rollouts::RolloutRow;
use crate::outside::postgres::{ReadTx, Time};
use crate::support::error::Result;
use crate::support::text::count;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Rollouts {
    /// The open one or, failing that, the last.
    #[serde(flatten)]
    pub latest: Option<RolloutRow>,
    pub is_frozen: bool,
    /// None if the freeze lasts until a person ends it.
    pub frozen_until: Option<Time>,
    /// Tenants whose rows still ask for the values of a rollout that failed and was superseded.
    pub barred: u64,
}

pub async fn rollouts(tx: &mut ReadTx) -> Result<Rollouts> {
    let control = tx.rollout_control().await?;
    let freeze = control.freeze();
    Ok(Rollouts {
        latest: tx.latest_rollout().await?,
        is_frozen: freeze.is_some(),
        frozen_until: freeze.and_then(|freeze| freeze.until).map(Time),
        barred: if control.has_barred_tenants {
            tx.barred_tenants().await?
        } else {
            0
        },
    })
}

impl Rollouts {
    pub fn open(&self) -> Option<&RolloutRow> {
        self.latest.as_ref().filter(|rollout| rollout.ended_at.is_none())
    }

    pub fn has_failed(&self) -> bool {
        self.open().is_some_and(RolloutRow::has_failed)
    }

    pub fn wants_attention(&self) -> bool {
        self.has_failed() || self.barred > 0
    }

    pub fn findings(&self) -> Vec<Finding> {
        self.open()
            .map(finding)
            .into_iter()
            .chain(self.other_findings())
            .collect()
    }

    /// All but the open rollout's own.
    pub fn other_findings(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        if self.is_frozen {
            let until = self.frozen_until.map(|time| format!(" until {}", time.utc()));
            let message = format!("changes of rollout.keys are paused{}", until.unwrap_or_default());
            findings.push(Finding::new("freeze", Level::Info, message).fix("`fleetrender rollout resume` ends that"));
        }
        if self.barred > 0 {
            let tenants = count(self.barred, "tenant");
            let message = format!("values that an earlier rollout failed with are still wanted for {tenants}");
            let fix = "give their rows other values, or run `fleetrender rollout resume` to try these again; if it ends a freeze or a halt, run it twice";
            findings.push(Finding::new("rollout", Level::Warning, message).fix(fix));
        }
        findings
    }
}

impl RolloutRow {
    pub fn has_failed(&self) -> bool {
        matches!(self.status.as_str(), "halted" | "reverted")
    }

    pub fn level(&self) -> Level {
        match self.status.as_str() {
            "halted" | "reverted" => Level::Problem,
            "paused" => Level::Warning,
            "complete" => Level::Ok,
            _ => Level::Info,
        }
    }

    /// `wave 2 of 5, 230 of 23000 tenants released, 1 failed`
    pub fn progress(&self) -> String {
        let Self {
            wave, waves, released, ..
        } = self;
        let mut words = format!(
            "wave {wave} of {waves}, {released} of {} released",
            count(self.tenants, "tenant")
        );
        for (tenants, what) in [(self.failed, "failed"), (self.pinned, "pinned")] {
            if tenants > 0 {
                words += &format!(", {tenants} {what}");
            }
        }
        words
    }

    /// Each wave's number, its size, and a word for how it stands.
    pub fn wave_rows(&self) -> impl Iterator<Item = (usize, u64, &'static str)> {
        let state = |wave: usize| match self.status.as_str() {
            _ if wave > self.wave => "waiting",
            "reverted" => "reverted",
            "halted" if wave == self.wave => "halted",
            "running" | "paused" if wave == self.wave => "current",
            _ => "released",
        };
        (1..)
            .zip(&self.wave_sizes)
            .map(move |(wave, tenants)| (wave, *tenants, state(wave)))
    }

    /// What a person can do about it.
    pub fn advice(&self) -> Option<&'static str> {
        match self.status.as_str() {
            "halted" => Some(
                "write a fix or the earlier values to the rows; or run `fleetrender rollout revert`, \
                 or `fleetrender rollout resume` to accept the failures",
            ),
            "reverted" if self.released > 0 => Some(
                "the next pass puts the released tenants back; if git has lost their earlier values, write those to the rows",
            ),
            "reverted" => {
                Some("write a fix or the earlier values to the rows, or run `fleetrender rollout resume` to try again")
            }
            _ => None,
        }
    }
}

fn finding(rollout: &RolloutRow) -> Finding {
    let RolloutRow {
        id,
        status,
        summary,
        message,
        ..
    } = rollout;
    let words = format!(
        "rollout {id} ({summary}) is {status} at {}: {message}",
        rollout.progress()
    );
    let fix = rollout
        .advice()
        .unwrap_or("`fleetrender rollout status` has the details");
    Finding::new("rollout", rollout.level(), words).fix(fix)
}
