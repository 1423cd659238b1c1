//! Who wrote the rows, kept from the write until its change is published.

use std::collections::{HashMap, HashSet};

use serde::Deserialize;
use sqlx::query;
use sqlx::types::Json;

use super::transaction::{CHUNK, records};
use super::{LeasedTx, ReadTx};
use crate::core::ids::PassId;
use crate::core::plan::{Name, StoredWriters};
use crate::core::tenant::TenantId;
use crate::support::error::Result;
use crate::support::sharing::shared;

/// Gives `Writes`. It is part of the statement that reads the source, so that it is of the same moment as the rows.
pub(super) const WRITES: &str = "
    with named as (select id, tenant, operation, fleetrender.writer_of(r) as writer
                   from fleetrender.requests r where slot = 'helm_render')
    select json_build_object(
        'requests', array(select id from named where writer is not null),
        'deleted', array(select tenant from named where tenant is not null
                         group by tenant having max(id) = max(id) filter (where operation = 'DELETE')),
        'merges', array(select id from fleetrender.merged_writers),
        'writers', array(select json_build_array(tenant, writer) from (
                             select tenant, writer from named where writer is not null
                             union select unnest(tenants), unnest(writers) from fleetrender.merged_writers) pairs))";

/// The writes that wait for a pass.
#[derive(Debug, Default, Deserialize)]
pub struct Writes {
    /// The ids of the rows that they came from.
    pub(super) requests: Vec<i64>,
    pub(super) merges: Vec<i64>,
    /// With no tenant for "anything".
    pub writers: Vec<(Option<TenantId>, Name)>,
    /// The tenants whose last write was a DELETE.
    pub deleted: HashSet<TenantId>,
}

impl ReadTx {
    /// Of these tenants, or of all.
    pub async fn waiting_writers(&mut self, tenants: Option<&[&TenantId]>) -> Result<HashMap<TenantId, StoredWriters>> {
        #[derive(Deserialize)]
        struct Row {
            tenant: TenantId,
            #[serde(flatten)]
            stored: StoredWriters,
        }
        if tenants.is_some_and(<[_]>::is_empty) {
            return Ok(HashMap::new());
        }
        let select = records(
            "select tenant, writers, bad_row, early_since is not null as is_early
             from fleetrender.waiting_writers where $1::text[] is null or tenant = any ($1)",
        );
        let tenants = tenants.map(|tenants| Vec::from_iter(tenants.iter().map(|tenant| tenant.as_str())));
        let (mut all, mut names) = (HashMap::new(), HashSet::new());
        let add = |Row { tenant, mut stored }| {
            stored.writers = stored
                .writers
                .iter()
                .map(|name| shared(&mut names, name.clone()))
                .collect();
            all.insert(tenant, stored);
        };
        self.each_record(select.bind(tenants), add).await?;
        Ok(all)
    }
}

impl LeasedTx {
    pub async fn store_waiting_writers(&mut self, tenants: &[(TenantId, StoredWriters)]) -> Result<()> {
        for tenants in tenants.chunks(CHUNK) {
            let store = query(
                "insert into fleetrender.waiting_writers (tenant, writers, bad_row, early_since)
                 select pair ->> 0, writers, bad_row, case when is_early then now() end
                 from jsonb_array_elements($1) pair, jsonb_to_record(pair -> 1) as (writers text[], bad_row text, is_early boolean)
                 on conflict (tenant) do update
                 set (writers, bad_row, early_since) = (excluded.writers, excluded.bad_row, excluded.early_since)",
            );
            self.run(store.bind(Json(tenants))).await?;
        }
        Ok(())
    }

    pub async fn forget_waiting_writers(&mut self, tenants: &[TenantId]) -> Result<()> {
        for tenants in tenants.chunks(CHUNK) {
            let forget = query("delete from fleetrender.waiting_writers where tenant = any ($1)");
            self.run(forget.bind(Vec::from_iter(tenants.iter().map(TenantId::as_str))))
                .await?;
        }
        Ok(())
    }

    /// Some rows never become a tenant of the source.
    pub async fn prune_early_writers(&mut self) -> Result<()> {
        let prune = query("delete from fleetrender.waiting_writers where early_since < now() - interval '7 days'");
        self.run(prune).await.map(drop)
    }

    pub async fn forget_merged_writers(&mut self, writes: &Writes) -> Result<()> {
        if writes.merges.is_empty() {
            return Ok(());
        }
        let forget = query(
            "delete from fleetrender.merged_writers where ctid = any (array(
                 select ctid from fleetrender.merged_writers where id = any ($1) for update skip locked))",
        );
        self.run(forget.bind(&writes.merges)).await.map(drop)
    }

    /// For a commit whose requests could not be acknowledged. It has named their writers, so no later one should.
    pub(super) async fn forget_recorded_writers(&mut self, pass: &PassId) -> Result<()> {
        let forget = query(
            "with landed as (
                 select * from fleetrender.change_commits where push = $1 and published_at is null
             ), requests as (
                 update fleetrender.requests set is_recorded = true where ctid = any (array(
                     select ctid from fleetrender.requests where id in (select unnest(served_requests) from landed)
                     for update skip locked))
             ), merges as (
                 delete from fleetrender.merged_writers where ctid = any (array(
                     select ctid from fleetrender.merged_writers where id in (select unnest(served_merges) from landed)
                     for update skip locked))
             )
             delete from fleetrender.waiting_writers w using fleetrender.change_log c
             where c.commit_number = (select number from landed) and c.tenant = w.tenant and c.requested_by <> '{}'",
        );
        self.run(forget.bind(pass.as_str())).await.map(drop)
    }
}
