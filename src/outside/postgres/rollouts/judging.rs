//! What the judge of a rollout reads and writes.

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::types::Json;
use sqlx::{AssertSqlSafe, query};

use crate::core::ids::RolloutId;
use crate::core::plan::rollout::{Clocks, Rollout, Trial, Verdict};
use crate::core::tenant::ClusterName;
use crate::outside::postgres::deliveries::{Progress, Step};
use crate::outside::postgres::source::YIELD_TO_WRITERS;
use crate::outside::postgres::transaction::{CHUNK, records};
use crate::outside::postgres::{LeasedTx, ReadTx, SourceQuery};
use crate::support::error::Result;

/// What is stored beside a rollout for its judge.
#[derive(Deserialize)]
pub struct Judged {
    pub now: Timestamp,
    #[serde(flatten)]
    pub clocks: Clocks,
    pub failed: u64,
    pub unaccepted_failures: u64,
    pub awaits_push: bool,
    pub has_tracker: bool,
    /// Why Argo CD can't be seen.
    pub tracking_error: Option<String>,
    pub argo_seen_at: Option<Timestamp>,
}

/// A tenant on trial, with what Argo CD says of the entry that is published now.
#[derive(Deserialize)]
pub struct Sighting {
    #[serde(flatten)]
    pub trial: Trial,
    pub has_left: bool,
    pub is_live: bool,
    pub is_named_by_gate: bool,
    /// Whether its entry has changed again since it got the new values.
    pub has_changed_since: bool,
    pub cluster: ClusterName,
    pub namespace: String,
    pub progress: Option<Progress>,
    pub message: Option<String>,
    /// Only if it is troubled or unhealthy.
    pub steps: Vec<Step>,
}

impl ReadTx {
    /// The tenants that the user's own query says are unwell, in order.
    pub async fn run_gate(&mut self, gate: &SourceQuery) -> Result<Vec<String>> {
        self.script(YIELD_TO_WRITERS).await?;
        let select = format!(
            "select distinct concat(source.tenant) collate \"C\" from {} where source.tenant is not null order by 1",
            gate.as_relation()
        );
        let rows: Vec<(String,)> = self.all(query(AssertSqlSafe(select))).await?;
        Ok(rows.into_iter().map(|(tenant,)| tenant).collect())
    }

    pub async fn judged(&mut self, rollout: RolloutId) -> Result<Judged> {
        let select = records(
            "select clock_timestamp() as now, well_since, blind_since, sighted_at, progressed_at, failures.*,
                    exists (select from fleetrender.rollout_tenants where stage = 'released' and published_at is null) as awaits_push,
                    stuck_after is not null as has_tracker, error as tracking_error, seen_at as argo_seen_at
             from fleetrender.rollout_states left join fleetrender.tracking on true,
                  (select count(*) as failed, count(*) filter (where not is_accepted) as unaccepted_failures
                   from fleetrender.rollout_tenants where rollout = $1 and failure is not null) failures
             where id = $1",
        );
        self.record(select.bind(rollout.0)).await
    }

    /// Leaves out the tenants that have been well and still are, which is nearly all of them.
    pub async fn sightings(
        &mut self,
        rollout: RolloutId,
        named_by_gate: &[String],
        follows_argo: bool,
    ) -> Result<Vec<Sighting>> {
        // A verdict counts only for the very entry that is published, and only if Argo CD was seen after its push.
        let select = records(
            "select * from (
                 select tenant, cohort, wave, m.published_at, has_been_well, is_unwell, is_witness, failure, cluster, namespace, stage = 'left' as has_left,
                        state = 'live' as is_live, tenant in (select unnest($2)) as is_named_by_gate,
                        p.published_at > m.published_at as has_changed_since,
                        case when is_current then progress end as progress, case when is_current then message end as message,
                        case when is_current and progress in ('troubled', 'unhealthy') then steps else '[]' end as steps
                 from fleetrender.rollout_tenants m join fleetrender.published p using (tenant) left join fleetrender.tracked t using (tenant),
                 lateral (select t.fingerprint = p.fingerprint and p.published_at <= (select seen_at from fleetrender.tracker)) _ (is_current)
                 where rollout = $1 and stage in ('released', 'left') and m.published_at is not null and is_witness and failure is null
             ) trials
             where not has_been_well or has_left or not is_live or is_named_by_gate or $3 and progress is distinct from 'healthy'",
        );
        self.records(select.bind(rollout.0).bind(named_by_gate).bind(follows_argo))
            .await
    }

    pub async fn barred_tenants(&mut self) -> Result<u64> {
        let select = "select count(*) from fleetrender.rollout_tenants join fleetrender.deferrals using (tenant) where stage = 'barred'";
        let (barred,): (i64,) = self.one(query(select)).await?;
        Ok(barred.unsigned_abs())
    }
}

impl LeasedTx {
    /// Writes only what has changed. Call `lock_rollouts` before reading what the verdict goes by.
    pub async fn store_verdict(
        &mut self,
        rollout: &Rollout,
        verdict: &Verdict,
        named_by_gate: Option<&[String]>,
    ) -> Result<()> {
        for trials in verdict.trials.chunks(CHUNK) {
            let store = query(
                "update fleetrender.rollout_tenants stored
                 set (has_been_well, is_unwell, is_witness, failure) = (given.has_been_well, given.is_unwell, given.is_witness, given.failure)
                 from jsonb_to_recordset($1) as given (tenant text, has_been_well boolean, is_unwell boolean, is_witness boolean, failure text)
                 where stored.tenant = given.tenant",
            );
            self.run(store.bind(Json(trials))).await?;
        }
        let store = query(
            "with given as (
                 select $3::jsonb #>> '{}' as status, $4 as is_wave_due, $5 as message, clocks.*,
                        coalesce($6, (select named_by_gate from fleetrender.rollout_states where id = $1)) as named_by_gate,
                        (select count(*) from fleetrender.rollout_tenants where rollout = $1 and failure is not null) as failed
                 from jsonb_to_record($2) as clocks (well_since timestamptz, blind_since timestamptz, sighted_at timestamptz)
             )
             update fleetrender.rollout_states r
             set (status, is_wave_due, message, well_since, blind_since, sighted_at, named_by_gate, failed) = (table given),
                 promotion = case when status = $3::jsonb #>> '{}' then promotion end, cohort = $7
             where id = $1
               and (status, is_wave_due, message, well_since, blind_since, sighted_at, named_by_gate, failed) is distinct from (
                   select given from given)",
        );
        let store = store
            .bind(rollout.id.0)
            .bind(Json(&verdict.clocks))
            .bind(Json(verdict.status));
        let message = self.storable(&verdict.message);
        let store = store.bind(verdict.is_wave_due).bind(message).bind(named_by_gate);
        self.run(store.bind(i64::from(verdict.cohort))).await?;
        if (verdict.status, verdict.is_wave_due) != (rollout.status, rollout.is_wave_due) {
            let count = query(
                "update fleetrender.rollout_control set version = version + 1, steered_by = case when $1 then steered_by end",
            );
            self.run(count.bind(verdict.status == rollout.status)).await?;
        }
        Ok(())
    }

    /// Returns whether a freeze had run out.
    pub async fn end_lapsed_freeze(&mut self) -> Result<bool> {
        let end = query(
            "with thawed as (
                 update fleetrender.rollout_control set frozen_until = null where frozen_until <= now() returning 1
             )
             update fleetrender.rollout_states set progressed_at = now() where ended_at is null and exists (table thawed)",
        );
        Ok(self.run(end).await? > 0)
    }
}
