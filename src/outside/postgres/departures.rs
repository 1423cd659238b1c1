//! The clocks of the places that tenants have left: `fleetrender.leaving`, `fleetrender.moves`, and `purge`.
//!
//! A clock is stopped before the push that starts a grace, and started after it. So whatever dies in between, no
//! grace counts from an earlier time that the tenant left, or from before the remote had the commit.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::query;

use super::transaction::{CHUNK, Statement, records};
use super::{LeasedTx, ReadTx, Time, WriteTx};
use crate::core::ids::Fingerprint;
use crate::core::plan::{Approver, Departure, DepartureUpdate, Start, StoredDeparture};
use crate::core::tenant::{ClusterName, Namespace, TenantId};
use crate::support::error::Result;

/// A row of `fleetrender.leaving`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LeavingRow {
    pub tenant: TenantId,
    pub cluster: ClusterName,
    pub namespace: String,
    pub since: Time,
    pub until: Time,
    pub moved_to: Option<ClusterName>,
    pub is_stopped: bool,
    pub is_purged: bool,
}

/// A row of `fleetrender.moves`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct MoveRow {
    pub tenant: TenantId,
    pub from_cluster: ClusterName,
    pub from_namespace: String,
    pub to_cluster: ClusterName,
    pub to_namespace: String,
    pub since: Time,
    pub is_stuck: bool,
    pub message: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DepartureCounts {
    /// Tenants whose rows are gone.
    pub leaving: u64,
    /// The old places of tenants that have moved.
    pub left_behind: u64,
    pub moving: u64,
    pub stuck_moves: u64,
}

impl ReadTx {
    /// Of these tenants and these namespaces or, without `tenants`, all.
    pub async fn departures(
        &mut self,
        tenants: Option<&[&TenantId]>,
        namespaces: &[&Namespace],
    ) -> Result<HashMap<TenantId, Vec<StoredDeparture>>> {
        #[derive(Deserialize)]
        struct Row {
            tenant: TenantId,
            #[serde(flatten)]
            namespace: Namespace,
            is_moving: bool,
            grace: f64,
            was_counted: bool,
            since: Option<Timestamp>,
            is_overdue: bool,
            purged_by: Option<Approver>,
            healthy_entry: Option<Fingerprint>,
        }
        let select = records(
            "select d.*, case when is_moving then (
                        select p.fingerprint from fleetrender.published p join fleetrender.delivery_states s using (tenant)
                        where tenant = d.tenant and progress = 'healthy' and tracking_error is null) end as healthy_entry
             from (select * from fleetrender.departures where $1::text[] is null or tenant = any ($1)
                   union
                   select * from fleetrender.departures where (cluster, namespace) in (select * from unnest($2, $3))) d",
        );
        let namespaces = if tenants.is_some() { namespaces } else { &[] };
        let select = select
            .bind(tenants.map(|tenants| Vec::from_iter(tenants.iter().map(|it| it.as_str()))))
            .bind(Vec::from_iter(namespaces.iter().map(|it| it.cluster.as_str())))
            .bind(Vec::from_iter(namespaces.iter().map(|it| &*it.name)));
        let mut departures: HashMap<TenantId, Vec<StoredDeparture>> = HashMap::new();
        let add = |row: Row| {
            departures.entry(row.tenant).or_default().push(StoredDeparture {
                namespace: row.namespace,
                is_moving: row.is_moving,
                grace: Duration::try_from_secs_f64(row.grace).unwrap_or_default(),
                was_counted: row.was_counted,
                since: row.since,
                is_overdue: row.is_overdue,
                purged_by: row.purged_by,
                healthy_entry: row.healthy_entry,
            });
        };
        self.each_record(select, add).await?;
        Ok(departures)
    }

    /// Of one tenant, or of all. Those that end first come first.
    pub async fn leaving(&mut self, tenant: Option<&TenantId>, limit: u32) -> Result<Vec<LeavingRow>> {
        let select = records(
            "select * from fleetrender.leaving where $1::text is null or tenant = $1 order by until, tenant, cluster limit $2",
        );
        self.records(select.bind(tenant.map(TenantId::as_str)).bind(i64::from(limit)))
            .await
    }

    /// Of one tenant, or of all. The stuck come first, and the oldest.
    pub async fn moves(&mut self, tenant: Option<&TenantId>, limit: u32) -> Result<Vec<MoveRow>> {
        let select = records(
            "select * from fleetrender.moves where $1::text is null or tenant = $1
             order by is_stuck desc, since, tenant, from_cluster limit $2",
        );
        self.records(select.bind(tenant.map(TenantId::as_str)).bind(i64::from(limit)))
            .await
    }

    pub async fn departure_counts(&mut self) -> Result<DepartureCounts> {
        self.record(records(
            "select * from (select count(distinct tenant) filter (where moved_to is null) as leaving,
                                   count(moved_to) as left_behind from fleetrender.leaving) l,
                           (select count(distinct tenant) as moving,
                                   count(distinct tenant) filter (where is_stuck) as stuck_moves from fleetrender.moves) m",
        ))
        .await
    }

    pub async fn stuck_moves(&mut self) -> Result<Vec<MoveRow>> {
        let select = "select distinct on (tenant) * from fleetrender.moves where is_stuck order by tenant";
        self.records(records(select)).await
    }
}

impl WriteTx {
    pub async fn purge(&mut self, tenant: &TenantId, cluster: &ClusterName) -> Result<()> {
        let purge = query("select fleetrender.purge($1, $2)");
        self.run(purge.bind(tenant.as_str()).bind(cluster.as_str()))
            .await
            .map(drop)
    }
}

impl LeasedTx {
    /// Before the push.
    pub async fn propose_departures(&mut self, departures: &[Departure]) -> Result<()> {
        self.reset_clocks(departures, false).await
    }

    /// After the push, or with nothing to push.
    pub async fn settle_departures(&mut self, update: &DepartureUpdate) -> Result<()> {
        self.reset_clocks(&update.kept, true).await?;
        for changed in update.starting(Start::EarlierWithChanges).chunks(CHUNK) {
            let adjust = query(
                "update fleetrender.departures d
                 set grace = given.grace, until = d.since + make_interval(secs => given.grace), is_overdue = given.is_overdue
                 from unnest($1, $2, $3, $4, $5) given (tenant, cluster, namespace, grace, is_overdue)
                 where (d.tenant, d.cluster, d.namespace) = (given.tenant, given.cluster, given.namespace)",
            );
            let overdue = Vec::from_iter(changed.iter().map(|it| it.is_overdue));
            self.run(bind_departures(adjust, changed).bind(overdue)).await?;
        }
        for suspended in update.starting(Start::Suspended).chunks(CHUNK) {
            let suspend = query(
                "update fleetrender.departures d
                 set (grace, is_moving, since, until, purged_by, purged_at) = (given.grace, false, null, null, null, null)
                 from unnest($1, $2, $3, $4) given (tenant, cluster, namespace, grace)
                 where (d.tenant, d.cluster, d.namespace) = (given.tenant, given.cluster, given.namespace) and since is not null",
            );
            self.run(bind_departures(suspend, suspended)).await?;
        }
        for ended in update.ended.chunks(CHUNK) {
            let end = query(
                "delete from fleetrender.departures where (tenant, cluster, namespace) in (select * from unnest($1, $2, $3))",
            )
            .bind(Vec::from_iter(ended.iter().map(|(tenant, _)| tenant.as_str())))
            .bind(Vec::from_iter(ended.iter().map(|(_, namespace)| namespace.cluster.as_str())))
            .bind(Vec::from_iter(ended.iter().map(|(_, namespace)| &*namespace.name)));
            self.run(end).await?;
        }
        Ok(())
    }

    async fn reset_clocks(&mut self, departures: &[Departure], is_running: bool) -> Result<()> {
        let starting = Vec::from_iter(departures.iter().filter(|it| it.start == Start::Now));
        for starting in starting.chunks(CHUNK) {
            // An overlap goes on until its end has landed. It has no clock that could end a grace.
            let reset = query(
                "insert into fleetrender.departures as d (tenant, cluster, namespace, grace, is_moving, was_counted, since, until)
                 select given.*, since, case when not is_moving then since + make_interval(secs => grace) end
                 from unnest($1, $2, $3, $4, $5, $6) given (tenant, cluster, namespace, grace, is_moving, was_counted),
                      (select case when $7 then statement_timestamp() end) clock (since)
                 on conflict (tenant, cluster, namespace) do update
                 set (grace, is_moving, was_counted, since, until, is_overdue, purged_by, purged_at) =
                     (excluded.grace, excluded.is_moving, excluded.was_counted, excluded.since, excluded.until, false, null, null)
                 where $7 or not d.is_moving",
            );
            let reset = bind_departures(reset, starting)
                .bind(Vec::from_iter(starting.iter().map(|it| it.until.is_none())))
                .bind(Vec::from_iter(starting.iter().map(|it| it.was_counted)));
            self.run(reset.bind(is_running)).await?;
        }
        Ok(())
    }

    /// Asks for a pass for each moving tenant whose new place is healthy, unless a pass could do nothing about it.
    pub async fn request_ready_moves(&mut self) -> Result<()> {
        let request = query(
            "insert into fleetrender.requests (tenant, operation)
             select distinct tenant, 'DUE' from fleetrender.departures d
             where is_moving and since is not null
               and exists (select from fleetrender.delivery_states s
                           where s.tenant = d.tenant and s.cluster <> d.cluster and progress = 'healthy' and tracking_error is null offset 0)
               and not exists (select from fleetrender.holds h where h.subject = d.tenant and not h.is_file)
               and not exists (select from fleetrender.unmerged u where u.tenant = d.tenant)
               and not exists (select from fleetrender.deferrals w where w.tenant = d.tenant and awaits = 'namespace')
               and not exists (select from fleetrender.requests r where r.slot = 'helm_render' and r.tenant = d.tenant)
               and not exists (select from fleetrender.requests r where r.slot = 'helm_render' and r.tenant is null)",
        );
        if self.run(request).await? > 0 {
            self.wake().await?;
        }
        Ok(())
    }
}

/// Binds their tenants, clusters, namespaces and graces.
fn bind_departures<'a>(statement: Statement<'a>, departures: &[&Departure]) -> Statement<'a> {
    statement
        .bind(Vec::from_iter(departures.iter().map(|it| it.tenant.as_str())))
        .bind(Vec::from_iter(
            departures.iter().map(|it| it.namespace.cluster.as_str()),
        ))
        .bind(Vec::from_iter(departures.iter().map(|it| &*it.namespace.name)))
        .bind(Vec::from_iter(departures.iter().map(|it| it.grace.as_secs_f64())))
}
