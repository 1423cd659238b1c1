//! Rollouts: what a pass reads and writes, what the judge does, and what people see and order.
//!
//! Every writer locks the row of `rollout_control` first, so none can deadlock with another.

mod judging;
mod planning;
mod reports;

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::query;

use super::transaction::records;
use super::{ReadTx, WriteTx};
use crate::core::plan::Approver;
use crate::core::plan::rollout::{Freeze, Rollout};
use crate::core::tenant::TenantId;
use crate::support::error::Result;
pub use judging::{Judged, Sighting};
pub use reports::{Failure, RolloutRow, Verb};

/// It changes with each verdict and each command.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub struct ControlVersion(i64);

#[derive(Deserialize)]
pub struct Control {
    pub version: ControlVersion,
    is_frozen: bool,
    /// None for a freeze with no end. It may have passed.
    pub frozen_until: Option<Timestamp>,
    pub promoted: Vec<TenantId>,
    pub steered_by: Option<Approver>,
    pub latest: Option<Rollout>,
    pub has_barred_tenants: bool,
}

impl Control {
    pub fn freeze(&self) -> Option<Freeze> {
        let until = self.frozen_until;
        self.is_frozen.then_some(Freeze { until })
    }

    pub fn open(&self) -> Option<&Rollout> {
        self.latest.as_ref().filter(|rollout| rollout.status.is_open())
    }
}

impl ReadTx {
    pub async fn rollout_control(&mut self) -> Result<Control> {
        let select = records(
            "select coalesce(version, 0) as version, coalesce(frozen_until > now(), false) as is_frozen,
                    nullif(frozen_until, 'infinity') as frozen_until, coalesce(promoted, '{}') as promoted, steered_by,
                    (select to_jsonb(r) from (
                         select id, status, summary, patterns, main_keys, new_values, cohort, last_cohort, diverted, tenants, released, turns,
                                past_waves, coming_waves, step, is_wave_due, promotion, message, ended_at
                         from fleetrender.rollout_states order by id desc limit 1) r) as latest,
                    -- min() uses the index, whatever the statistics say. `barred` sorts before `released`.
                    (select min(stage) from fleetrender.rollout_tenants where stage in ('released', 'barred')) is not distinct from 'barred'
                        as has_barred_tenants
             from (select) one left join fleetrender.rollout_control on true",
        );
        self.record(select).await
    }
}

impl WriteTx {
    pub async fn lock_rollouts(&mut self) -> Result<ControlVersion> {
        let select = query("select version from fleetrender.rollout_control for update");
        let insert = query(
            "insert into fleetrender.rollout_control as control default values
             on conflict (only_row) do update set version = control.version returning version",
        );
        let (version,) = match self.optional(select).await? {
            Some(row) => row,
            None => self.one(insert).await?,
        };
        Ok(ControlVersion(version))
    }
}
