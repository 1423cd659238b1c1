//! What people see of rollouts, and their commands.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::query;

use crate::core::ids::RolloutId;
use crate::core::plan::rollout::Version;
use crate::core::tenant::TenantId;
use crate::outside::postgres::transaction::records;
use crate::outside::postgres::{ReadTx, Time, WriteTx};
use crate::support::error::Result;

/// A row of `fleetrender.rollouts`, and more.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RolloutRow {
    pub id: RolloutId,
    pub status: String,
    pub summary: String,
    pub wave: usize,
    pub waves: usize,
    pub tenants: u64,
    pub released: u64,
    pub failed: u64,
    pub message: String,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// How many tenants each wave had, or will have.
    pub wave_sizes: Vec<u64>,
    pub pinned: u64,
    /// The first few.
    pub failures: Vec<Failure>,
    /// Of the whole fleet, as of the last full pass.
    pub versions: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Failure {
    pub tenant: TenantId,
    pub wave: Option<usize>,
    pub reason: String,
    pub is_accepted: bool,
}

#[derive(Clone, Copy)]
pub enum Verb<'a> {
    Pause { until: Option<Timestamp> },
    Resume,
    PromoteWave,
    PromoteTenant(&'a str),
    PromoteAll,
    Revert,
}

impl ReadTx {
    /// The open one or, failing that, the last.
    pub async fn latest_rollout(&mut self) -> Result<Option<RolloutRow>> {
        let select = records(
            "select r.*, past_waves || coming_waves as wave_sizes, versions,
                    (select count(*) from fleetrender.rollout_tenants where rollout = id and is_pinned) as pinned,
                    array(select f from (select tenant, wave, failure as reason, is_accepted from fleetrender.rollout_tenants
                                         where rollout = id and failure is not null
                                         order by is_accepted, tenant collate \"C\" limit 20) f) as failures
             from (select * from fleetrender.rollouts order by id desc limit 1) r join fleetrender.rollout_states using (id)",
        );
        Ok(self.records(select).await?.pop())
    }

    /// Whether some write or command has yet to be served, and so may yet start a rollout.
    pub async fn has_requests_before(&mut self, time: Timestamp) -> Result<bool> {
        let select = query(
            "select exists (select from fleetrender.requests where slot = 'helm_render' and requested_at <= $1::timestamptz)",
        );
        let (has_some,) = self.one(select.bind(time.to_string())).await?;
        Ok(has_some)
    }

    pub async fn now(&mut self) -> Result<Timestamp> {
        #[derive(Deserialize)]
        struct Row {
            now: Timestamp,
        }
        let row: Row = self.record(records("select clock_timestamp() as now")).await?;
        Ok(row.now)
    }
}

impl WriteTx {
    /// Returns what was done, or none if there was nothing to do.
    pub async fn steer_rollout(&mut self, verb: Verb<'_>) -> Result<Option<String>> {
        let (verb, tenant, until) = match verb {
            Verb::Pause { until } => ("pause", None, until.map(|time| time.to_string())),
            Verb::Resume => ("resume", None, None),
            Verb::PromoteWave => ("promote", None, None),
            Verb::PromoteTenant(tenant) => ("promote", Some(tenant), None),
            Verb::PromoteAll => ("promote all", None, None),
            Verb::Revert => ("revert", None, None),
        };
        let steer = query("select fleetrender.steer_rollout($1, $2, $3::timestamptz)");
        let (done,) = self.one(steer.bind(verb).bind(tenant).bind(until)).await?;
        self.wake().await?;
        Ok(done)
    }
}
