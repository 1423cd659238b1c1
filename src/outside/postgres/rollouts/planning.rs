//! What a pass reads and writes of rollouts.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::query;
use sqlx::types::Json;

use super::ControlVersion;
use crate::core::ids::RolloutId;
use crate::core::plan::rollout::{KeyMove, Member, Rollout, RolloutUpdate, Version};
use crate::core::tenant::{ClusterName, TenantId};
use crate::outside::postgres::transaction::{CHUNK, records};
use crate::outside::postgres::{LeasedTx, ReadTx};
use crate::support::error::Result;
use crate::support::sharing::shared;

#[derive(Serialize, Deserialize)]
struct Named<T> {
    tenant: TenantId,
    it: T,
}

fn named<T>(pairs: &[(TenantId, T)]) -> Json<Vec<Named<&T>>> {
    Json(Vec::from_iter(pairs.iter().map(|(tenant, it)| Named {
        tenant: tenant.clone(),
        it,
    })))
}

impl ReadTx {
    /// Of these tenants, or of all.
    pub async fn rollout_members(&mut self, tenants: Option<&[&TenantId]>) -> Result<HashMap<TenantId, Member>> {
        let select = records(
            "select tenant, (select m from (
                        select rollout, stage, keys, cohort, turn, past, wave, is_witness, is_promoted, is_pinned, is_reverted, recall, is_accepted,
                               published_at is not null as is_published, failure is not null as has_failed) m) as it
             from fleetrender.rollout_tenants where $1::text[] is null or tenant = any ($1)",
        );
        let names = tenants.map(|tenants| Vec::from_iter(tenants.iter().map(|tenant| tenant.as_str())));
        let mut members = HashMap::new();
        let mut moves = HashSet::new();
        let add = |mut row: Named<Member>| {
            row.it.keys = shared(&mut moves, row.it.keys);
            members.insert(row.tenant, row.it);
        };
        self.each_record(select.bind(names), add).await?;
        Ok(members)
    }

    /// For the tenants `in_review`, the window ends where their wait began.
    pub async fn hotfixes(
        &mut self,
        window: Duration,
        in_review: &[TenantId],
    ) -> Result<HashMap<TenantId, Vec<KeyMove>>> {
        let select = records(
            "select tenant, keys as it from fleetrender.rollout_hotfixes
             left join (select * from fleetrender.unmerged where tenant = any ($2)) u using (tenant)
             where made_at > coalesce(row_since, now()) - make_interval(secs => $1)",
        );
        let in_review = Vec::from_iter(in_review.iter().map(TenantId::as_str));
        let rows: Vec<Named<_>> = self.records(select.bind(window.as_secs_f64()).bind(in_review)).await?;
        Ok(rows.into_iter().map(|row| (row.tenant, row.it)).collect())
    }

    /// By what Argo CD and the gate last said. A tenant that Argo CD does not serve can prove as little.
    pub async fn unwell_tenants(&mut self, ignored: &[ClusterName]) -> Result<HashSet<TenantId>> {
        let select = query(
            "select tenant from fleetrender.tracked where progress in ('troubled', 'unhealthy')
             union all select tenant from fleetrender.published where cardinality($1) > 0 and cluster = any ($1)
             union all select unnest(named_by_gate) from fleetrender.rollout_states where ended_at is null",
        );
        let ignored = Vec::from_iter(ignored.iter().map(ClusterName::as_str));
        let rows: Vec<(String,)> = self.all(select.bind(ignored)).await?;
        Ok(rows.iter().map(|(tenant,)| TenantId::new(tenant)).collect())
    }
}

impl LeasedTx {
    /// Returns false, and writes nothing, if there has been a verdict or a command since `seen`.
    pub async fn update_rollouts(
        &mut self,
        seen: ControlVersion,
        update: &RolloutUpdate,
        window: Duration,
    ) -> Result<bool> {
        if self.lock_rollouts().await? != seen {
            return Ok(false);
        }
        for rollout in &update.rollouts {
            self.store_rollout(rollout).await?;
        }
        for members in update.members.chunks(CHUNK) {
            self.store_members(members).await?;
        }
        if !update.dropped.is_empty() {
            let delete = query("delete from fleetrender.rollout_tenants where tenant in (select unnest($1))");
            let tenants = Vec::from_iter(update.dropped.iter().map(TenantId::as_str));
            self.run(delete.bind(tenants)).await?;
        }
        if !update.hotfixes.is_empty() {
            let prune =
                query("delete from fleetrender.rollout_hotfixes
                 where made_at <= now() - make_interval(secs => $1) and tenant not in (select tenant from fleetrender.unmerged)");
            self.run(prune.bind(window.as_secs_f64())).await?;
            let store = query(
                "insert into fleetrender.rollout_hotfixes (tenant, keys)
                 select * from jsonb_to_recordset($1) as given (tenant text, it jsonb)
                 on conflict (tenant) do update set (keys, made_at) = (excluded.keys, excluded.made_at)",
            );
            self.run(store.bind(named(&update.hotfixes))).await?;
        }
        Ok(true)
    }

    async fn store_rollout(&mut self, rollout: &Rollout) -> Result<()> {
        let store = query(
            "insert into fleetrender.rollout_states as stored (
                 id, status, summary, patterns, main_keys, new_values, cohort, last_cohort, diverted, tenants, released, turns,
                 past_waves, coming_waves, step, is_wave_due, promotion, message, ended_at)
             select id, status, summary, patterns, main_keys, new_values, cohort, last_cohort, diverted, tenants, released, turns,
                    past_waves, coming_waves, step, is_wave_due, promotion, message, ended_at
             from jsonb_populate_record(null::fleetrender.rollout_states, $1)
             on conflict (id) do update
             set (status, summary, main_keys, new_values, cohort, last_cohort, diverted, tenants, released, turns,
                  past_waves, coming_waves, step, is_wave_due, promotion, message, ended_at)
               = (excluded.status, excluded.summary, excluded.main_keys, excluded.new_values, excluded.cohort, excluded.last_cohort,
                  excluded.diverted, excluded.tenants, excluded.released, excluded.turns, excluded.past_waves,
                  excluded.coming_waves, excluded.step, excluded.is_wave_due, excluded.promotion, excluded.message, excluded.ended_at)",
        );
        self.run(store.bind(Json(rollout))).await.map(drop)
    }

    /// A tenant that is released anew is judged anew. Its failure lasts as long as it is in the same rollout.
    async fn store_members(&mut self, members: &[(TenantId, Member)]) -> Result<()> {
        let store = query(
            "insert into fleetrender.rollout_tenants as stored (
                 tenant, rollout, stage, keys, cohort, turn, past, wave, is_witness, is_promoted, is_pinned, is_reverted, recall, published_at)
             select tenant, rollout, stage, keys, cohort, turn, past, wave, is_witness, is_promoted, is_pinned, is_reverted, recall,
                    case when is_published then now() end
             from jsonb_to_recordset($1) as given (tenant text, it jsonb),
                  jsonb_to_record(it) as m (rollout bigint, stage text, keys jsonb, cohort integer, turn bigint, past text, wave integer,
                                            is_witness boolean, is_promoted boolean, is_pinned boolean, is_reverted boolean, recall jsonb, is_published boolean)
             on conflict (tenant) do update
             set (rollout, stage, keys, cohort, turn, past, wave, is_witness, is_promoted, is_pinned, is_reverted, recall)
               = (excluded.rollout, excluded.stage, excluded.keys, excluded.cohort, excluded.turn, excluded.past, excluded.wave,
                  excluded.is_witness, excluded.is_promoted, excluded.is_pinned, excluded.is_reverted, excluded.recall),
                 published_at = case when excluded.published_at is not null then stored.published_at end,
                 has_been_well = excluded.published_at is not null and stored.has_been_well,
                 is_unwell = excluded.published_at is not null and stored.is_unwell,
                 failure = case when stored.rollout = excluded.rollout then stored.failure end,
                 is_accepted = stored.rollout = excluded.rollout and stored.is_accepted",
        );
        self.run(store.bind(named(members))).await.map(drop)
    }

    /// Once the branch has all that the plan released, but for the `unmerged`. Their deadlines run from here and,
    /// if nothing follows Argo CD, so does the soak.
    pub async fn settle_rollouts(
        &mut self,
        promoted: &[&TenantId],
        unmerged: &[&TenantId],
        follows_argo: bool,
    ) -> Result<()> {
        self.lock_rollouts().await?;
        let settle = query(
            "with published as (
                 update fleetrender.rollout_tenants set published_at = clock_timestamp()
                 where stage = 'released' and published_at is null and tenant not in (select unnest($3::text[])) returning rollout
             ), served as (
                 update fleetrender.rollout_control set promoted = array(select unnest(promoted) except select unnest($1::text[]))
                 where cardinality($1) > 0
             )
             update fleetrender.rollout_states
             set well_since = case when not $2 then clock_timestamp() end, progressed_at = clock_timestamp()
             where ended_at is null and id in (table published)",
        );
        let [promoted, unmerged] = [promoted, unmerged].map(|it| Vec::from_iter(it.iter().map(|it| it.as_str())));
        self.run(settle.bind(promoted).bind(follows_argo).bind(unmerged))
            .await
            .map(drop)
    }

    /// Call it after `settle_rollouts`.
    pub async fn settle_revert(&mut self, tenants: &[TenantId]) -> Result<()> {
        let settle = query(
            "with reverted as (
                 update fleetrender.rollout_tenants set stage = 'waiting', published_at = null, has_been_well = false, is_unwell = false, is_promoted = false
                 where tenant in (select unnest($1::text[])) and stage = 'released' returning rollout
             )
             update fleetrender.rollout_states set released = released - (select count(*) from reverted) where id in (table reverted)",
        );
        self.run(settle.bind(Vec::from_iter(tenants.iter().map(TenantId::as_str))))
            .await
            .map(drop)
    }

    pub async fn store_versions(&mut self, rollout: RolloutId, versions: &[Version]) -> Result<()> {
        let store = query("update fleetrender.rollout_states set versions = $2 where id = $1 and versions <> $2");
        self.run(store.bind(rollout.0).bind(Json(versions))).await.map(drop)
    }
}
