//! What the cluster loop reads and remembers.

use serde::Deserialize;
use sqlx::{AssertSqlSafe, query};

use super::source::{YIELD_TO_WRITERS, source_error};
use super::transaction::records;
use super::{LeasedTx, ReadTx, Slot, SourceQuery, Time, WriteTx};
use crate::core::clusters::{Memory, Plan, index_of};
use crate::core::ids::RequestId;
use crate::support::error::Result;

/// A row of `fleetrender.builds`.
#[derive(Debug, Deserialize)]
pub struct Build {
    pub tag: String,
    pub project: String,
    /// None for the local runner.
    pub region: Option<String>,
    pub clusters: Vec<u64>,
    pub build_id: Option<String>,
    pub status: String,
    pub log_url: Option<String>,
    /// In seconds.
    pub age: f64,
}

#[derive(Deserialize)]
pub struct ClusterState {
    pub listed_at: Time,
    pub is_listed: bool,
    pub is_registered: bool,
}

fn signed(indices: &[u64]) -> Vec<i64> {
    indices.iter().map(|index| index.cast_signed()).collect()
}

fn highest(names: Vec<(Option<String>,)>) -> Option<u64> {
    names.into_iter().filter_map(|(name,)| index_of(&name?)).max()
}

impl ReadTx {
    pub async fn highest_in_source(&mut self, source: &SourceQuery) -> Result<Option<u64>> {
        self.script(YIELD_TO_WRITERS).await?;
        let relation = source.as_relation();
        self.require_tables_on_path(&relation).await.map_err(source_error)?;
        // Through JSON, which tells the number 3, meaning cluster-3, from a cluster that is named "3".
        let select = format!(
            "select case when jsonb_typeof(cluster) = 'number' then 'cluster-' else '' end || (cluster #>> '{{}}')
             from (select distinct to_jsonb(source.cluster) from {relation}) used (cluster)"
        );
        self.all(query(AssertSqlSafe(select)))
            .await
            .map(highest)
            .map_err(source_error)
    }

    /// With the reference tables, a place counts before its tenant has an instance.
    pub async fn highest_allocated(&mut self, source: &SourceQuery) -> Result<Option<u64>> {
        if !self.reads_reference(source).await? {
            return Ok(None);
        }
        self.script(YIELD_TO_WRITERS).await?;
        let (index,): (Option<i64>,) = self.one(query("select groudon.highest_cluster()")).await?;
        Ok(index.map(i64::unsigned_abs))
    }

    /// What the renderer has seen, which costs less to ask than the source does.
    pub async fn highest_rendered(&mut self) -> Result<Option<u64>> {
        let select = "select cluster from fleetrender.published union select cluster from fleetrender.holds";
        self.all(query(select)).await.map(highest)
    }

    /// Each id, with whether `clusters apply` waits to hear which pass served it.
    pub async fn cluster_requests(&mut self) -> Result<Vec<(RequestId, bool)>> {
        let select = query("select id, operation = 'RENDER' from fleetrender.requests where slot = 'cluster_manager'");
        let requests: Vec<(i64, bool)> = self.all(select).await?;
        Ok(requests
            .into_iter()
            .map(|(id, wants_answer)| (RequestId(id), wants_answer))
            .collect())
    }

    pub async fn cluster_memory(&mut self) -> Result<Memory> {
        #[derive(Deserialize)]
        struct Row {
            index: u64,
            octet: u8,
            is_registered: bool,
        }
        let rows: Vec<Row> = self.records(records("select * from fleetrender.clusters")).await?;
        let (accepted,): (i64,) = self
            .one(query("select accepted_clusters from fleetrender.provisioning"))
            .await?;
        Ok(Memory {
            octets: rows.iter().map(|row| (row.index, row.octet)).collect(),
            unregistered: rows
                .iter()
                .filter(|row| !row.is_registered)
                .map(|row| row.index)
                .collect(),
            accepted: accepted.unsigned_abs(),
        })
    }

    /// The project that the remembered clusters are in, if there are any.
    pub async fn cluster_project(&mut self) -> Result<Option<String>> {
        let select = "select project from fleetrender.provisioning where exists (select from fleetrender.clusters)";
        Ok(self
            .optional::<(Option<String>,)>(query(select))
            .await?
            .and_then(|(project,)| project))
    }

    /// None if clusters were never listed.
    pub async fn cluster_state(&mut self, index: u64) -> Result<Option<ClusterState>> {
        let select = "select listed_at, is_listed is true as is_listed, is_registered is true as is_registered
                      from fleetrender.provisioning left join fleetrender.clusters on index::text = $1
                      where listed_at is not null";
        Ok(self.records(records(select).bind(index.to_string())).await?.pop())
    }

    pub async fn open_build(&mut self) -> Result<Option<Build>> {
        let select = "select *, date_part('epoch', clock_timestamp() - started_at) as age
                      from fleetrender.builds where ended_at is null";
        Ok(self.records(records(select)).await?.pop())
    }
}

impl WriteTx {
    /// With the loop off, a request or an old failure would keep its slot pending for ever.
    pub async fn clear_unserved_cluster_slot(&mut self) -> Result<()> {
        self.script(
            "with unserved as (
                 select slot from fleetrender.slots
                 where slot = 'cluster_manager' and coalesce(lease_expires_at <= now(), true)
             ), dropped as (
                 delete from fleetrender.requests where slot in (table unserved)
             ), forgotten as (
                 update fleetrender.provisioning set listed_at = null
                 where listed_at < now() - interval '1 day' and exists (table unserved)
             )
             update fleetrender.slots set attempts = 0, last_error = null, last_attempt_at = null, next_attempt_at = null
             where slot in (table unserved) and attempts > 0 and next_attempt_at < now() - interval '1 hour'",
        )
        .await
    }

    pub async fn accept_clusters(&mut self, clusters: u64) -> Result<()> {
        let accept = query(
            "with accepted as (update fleetrender.provisioning set accepted_clusters = $1)
             insert into fleetrender.actions (slot, action, detail) values ($2, 'approve', $1 || ' clusters')",
        );
        self.run(accept.bind(clusters.cast_signed()).bind(Slot::ClusterManager.as_str()))
            .await
            .map(drop)
    }
}

impl LeasedTx {
    pub async fn store_listing(&mut self, project: &str, plan: &Plan) -> Result<()> {
        let store = query(
            "with listed as (
                 update fleetrender.provisioning set listed_at = clock_timestamp(), project = $3
             ), gone as (
                 update fleetrender.clusters set is_listed = false where is_listed and index <> all ($1)
             )
             insert into fleetrender.clusters select *, true, true from unnest($1, $2)
             on conflict (index) do update set is_listed = true where not clusters.is_listed",
        );
        let (indices, octets) = columns(plan, true);
        self.run(store.bind(indices).bind(octets).bind(project)).await.map(drop)
    }

    /// Fails if another build is open. An acceptance lapses here, since its clusters are now remembered.
    pub async fn begin_build(&mut self, build: &Build, plan: &Plan) -> Result<()> {
        let begin = query(
            "with begun as (
                 insert into fleetrender.builds (tag, project, region, clusters, status) values ($1, $2, $3, $4, $5) returning id
             ), pruned as (
                 delete from fleetrender.builds where id <= (select id - 1000 from begun)
             ), lapsed as (
                 update fleetrender.provisioning set accepted_clusters = 0 where accepted_clusters <= $8
             )
             insert into fleetrender.clusters select *, false, false from unnest($6, $7)
             on conflict (index) do update set is_registered = false",
        );
        let (indices, octets) = columns(plan, false);
        let begin = begin
            .bind(&build.tag)
            .bind(&build.project)
            .bind(&build.region)
            .bind(signed(&build.clusters));
        self.run(
            begin
                .bind(&build.status)
                .bind(indices)
                .bind(octets)
                .bind(plan.wanted.cast_signed()),
        )
        .await
        .map(drop)
    }

    pub async fn update_build(&mut self, build: &Build, has_ended: bool) -> Result<()> {
        let update = query(
            "update fleetrender.builds
             set build_id = $2, status = $3, log_url = $4, ended_at = case when $5 then clock_timestamp() end
             where tag = $1 and ended_at is null",
        );
        let update = update
            .bind(&build.tag)
            .bind(&build.build_id)
            .bind(&build.status)
            .bind(&build.log_url);
        self.run(update.bind(has_ended)).await.map(drop)
    }

    pub async fn mark_registered(&mut self, clusters: &[u64]) -> Result<()> {
        let mark =
            query("update fleetrender.clusters set is_listed = true, is_registered = true where index = any ($1)");
        self.run(mark.bind(signed(clusters))).await.map(drop)
    }
}

/// The indices and octets of the clusters that exist, or of those that do not.
fn columns(plan: &Plan, exists: bool) -> (Vec<i64>, Vec<i32>) {
    let clusters = plan.clusters.iter().filter(|cluster| cluster.exists == exists);
    clusters
        .map(|cluster| (cluster.index.cast_signed(), i32::from(cluster.octet)))
        .unzip()
}
