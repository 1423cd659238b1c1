//! What the tracker has seen of Argo CD, written and read.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::query;
use sqlx::types::Json;

use super::transaction::{CHUNK, records};
use super::{LeasedTx, ReadTx, Time};
use crate::core::ids::Fingerprint;
use crate::core::layout::FilePath;
use crate::core::tenant::{ClusterName, Namespace, Place, TenantId};
use crate::support::error::Result;

/// Well past Argo CD's poll and its cached revision, at 3 minutes each.
pub const OVERDUE: Duration = Duration::from_secs(900);

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// Stuck, if it lasts.
    Troubled,
    Unknown,
    OnItsWay,
    /// Applied, as is `Healthy`.
    Unhealthy,
    Healthy,
}

/// One tenant in one Application.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    pub role: String,
    pub application: Option<String>,
    pub file: FilePath,
    /// Names the exact lines that were judged. None for their removal.
    pub fingerprint: Option<Fingerprint>,
    pub progress: Progress,
    pub message: Option<String>,
    pub object: Option<String>,
    /// It is of a place that the tenant has moved from. That holds up nothing, since the cluster may be dead.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_old_place: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tracked {
    /// None for a removal.
    pub fingerprint: Option<Fingerprint>,
    pub steps: Vec<Step>,
}

/// A tenant that has left git, and not yet the cluster.
#[derive(Debug, PartialEq, Eq)]
pub struct Removal {
    id: i64,
    /// Those that it was in, on every cluster that may still have it.
    pub files: Vec<FilePath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveryStatus {
    OnItsWay,
    Stuck,
    Applied,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeliveryRow {
    pub status: DeliveryStatus,
    pub is_removal: bool,
    pub applied_at: Option<Time>,
    pub healthy_since: Option<Time>,
    pub application: Option<String>,
    pub object: Option<String>,
    pub message: Option<String>,
    pub steps: Vec<Step>,
    /// Why Argo CD can't be seen, in which case the rest is what was last known.
    pub tracking_error: Option<String>,
}

/// Published tenants and removals, by how far they have come.
#[derive(Debug, Serialize, Deserialize)]
pub struct Deliveries {
    pub applied: u64,
    pub on_its_way: u64,
    pub stuck: u64,
    pub unknown: u64,
    /// Why Argo CD can't be seen.
    pub error: Option<String>,
    #[serde(default)]
    pub problems: Vec<ProblemGroup>,
}

/// Tenants that are stuck, or long on their way, for one reason.
#[derive(Debug, Serialize, Deserialize)]
pub struct ProblemGroup {
    pub status: DeliveryStatus,
    pub message: String,
    pub object: Option<String>,
    pub application: Option<String>,
    pub applications: usize,
    /// How many differ from `message` in a name or a number, such as that of a file.
    pub similar_messages: usize,
    pub tenants: usize,
    pub example: String,
}

impl ReadTx {
    /// Whether the daemon that led last follows Argo CD.
    pub async fn has_tracker(&mut self) -> Result<bool> {
        let (has_tracker,) = self.one(query("select exists (table fleetrender.tracker)")).await?;
        Ok(has_tracker)
    }

    pub async fn tracked(&mut self) -> Result<HashMap<TenantId, Tracked>> {
        #[derive(Deserialize)]
        struct Row {
            tenant: TenantId,
            fingerprint: Option<Fingerprint>,
            steps: Vec<Step>,
        }
        let rows: Vec<Row> = self
            .records(records("select tenant, fingerprint, steps from fleetrender.tracked"))
            .await?;
        let tracked = |Row {
                           tenant,
                           fingerprint,
                           steps,
                       }| (tenant, Tracked { fingerprint, steps });
        Ok(rows.into_iter().map(tracked).collect())
    }

    /// The tenants that have changed in git since Argo CD was last seen.
    pub async fn changed_unseen(&mut self) -> Result<Vec<TenantId>> {
        let select = "select tenant from fleetrender.delivery_states where published_at > (select seen_at from fleetrender.tracker)";
        Ok(self
            .all::<(String,)>(query(select))
            .await?
            .iter()
            .map(|(tenant,)| TenantId::new(tenant))
            .collect())
    }

    /// How many tenants are stuck, and for how many seconds the oldest of the rest has been on its way.
    pub async fn undelivered(&mut self) -> Result<(i64, f64)> {
        self.one(query(
            "select count(*) filter (where status = 'stuck'),
                    coalesce(extract(epoch from clock_timestamp() - min(published_at) filter (where status = 'on_its_way')), 0)::float8
             from fleetrender.delivery_states where progress in ('troubled', 'on_its_way')",
        ))
        .await
    }

    /// None if the tenant is neither published nor being removed, or nothing follows Argo CD.
    pub async fn delivery(&mut self, tenant: &str) -> Result<Option<DeliveryRow>> {
        let select =
            "select * from fleetrender.delivery_states where tenant = $1 and exists (select from fleetrender.tracker)";
        Ok(self.records(records(select).bind(tenant)).await?.pop())
    }

    /// None if nothing follows Argo CD.
    pub async fn deliveries(&mut self) -> Result<Option<Deliveries>> {
        let counts = "select * from fleetrender.tracking, (
                          select count(*) filter (where status = 'applied') as applied, count(*) filter (where status = 'on_its_way') as on_its_way,
                                 count(*) filter (where status = 'stuck') as stuck, count(*) filter (where status = 'unknown') as unknown
                          from fleetrender.delivery_states where exists (select from fleetrender.tracker)
                      ) counts";
        let Some(counts) = self.records(records(counts)).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(Deliveries {
            problems: self.problem_groups().await?,
            ..counts
        }))
    }

    /// The stuck first, and the largest. Messages that differ only in names of ours and in numbers are one reason.
    async fn problem_groups(&mut self) -> Result<Vec<ProblemGroup>> {
        let select = "select status, count(distinct application) as applications, count(*) as tenants, min(tenant) as example,
                             greatest(count(distinct message) - 1, 0) as similar_messages,
                             (array_agg(message order by tenant))[1] as message, (array_agg(object order by tenant))[1] as object,
                             (array_agg(application order by tenant))[1] as application
                      from fleetrender.delivery_states where progress in ('troubled', 'on_its_way')
                       and (status = 'stuck' or status = 'on_its_way' and published_at + $1::interval < clock_timestamp())
                      group by status, regexp_replace(replace(message, cluster, ''), '\\m[0-9a-f]{7,}\\M|[0-9]+', '', 'g')
                      order by status desc, count(*) desc, min(tenant) limit 10";
        self.records(records(select).bind(format!("{} seconds", OVERDUE.as_secs())))
            .await
    }
}

impl LeasedTx {
    /// Also deletes those of tenants that have come back.
    pub async fn removals(&mut self) -> Result<HashMap<TenantId, Removal>> {
        type Row = (String, String, Option<i64>, Option<String>, i64);
        let select = "with undone as (delete from fleetrender.removals r using fleetrender.published p where p.tenant = r.tenant)
                      select tenant, cluster, batch, null as namespace, id from fleetrender.open_removals
                      union
                      select tenant, v.cluster, v.batch, v.namespace, id from fleetrender.open_removals join fleetrender.vacancies v using (tenant)
                      order by cluster, batch, namespace";
        let rows: Vec<Row> = self.all(query(select)).await?;
        let mut removals = HashMap::new();
        for (tenant, cluster, batch, namespace, id) in rows {
            let removal = removals
                .entry(TenantId::new(&tenant))
                .or_insert(Removal { id, files: Vec::new() });
            let (cluster, batch) = (ClusterName::new(&cluster), batch.map(i64::unsigned_abs));
            // Only a vacancy names the namespace, and so a tenant's own file.
            let files = match namespace.map(Arc::from) {
                Some(name) => FilePath::of_place(&Place::stored(Namespace { cluster, name }, batch)),
                None => {
                    let batch = batch.map(|batch| FilePath::batch(&cluster, batch));
                    Vec::from_iter(batch.into_iter().chain([FilePath::networking(&cluster)]))
                }
            };
            removal.files.retain(|file| !files.contains(file));
            removal.files.extend(files);
        }
        Ok(removals)
    }

    /// By their ids too, since a tenant may have come back and left again.
    pub async fn end_removals(&mut self, ended: &[(&TenantId, &Removal)]) -> Result<()> {
        let (tenants, ids): (Vec<&str>, Vec<i64>) = ended
            .iter()
            .map(|(tenant, removal)| (tenant.as_str(), removal.id))
            .unzip();
        let end = query(
            "delete from fleetrender.removals r using unnest($1, $2) ended (tenant, id)
             where r.tenant = ended.tenant and r.id <= ended.id",
        );
        self.run(end.bind(tenants).bind(ids)).await.map(drop)
    }

    /// Returns the seconds from request to now of each entry that has just been applied.
    pub async fn store_tracked(&mut self, changes: &[(TenantId, Option<Tracked>)]) -> Result<Vec<f64>> {
        #[derive(Serialize)]
        struct Row<'a> {
            tenant: &'a TenantId,
            fingerprint: Option<&'a Fingerprint>,
            steps: Vec<Step>,
            worst: Option<Step>,
        }
        let encoding = self.session.encoding;
        let storable = |step: &Step| Step {
            message: step.message.as_deref().map(|text| encoding.storable(text)),
            object: step.object.as_deref().map(|text| encoding.storable(text)),
            ..step.clone()
        };
        let mut waits = Vec::new();
        for changes in changes.chunks(CHUNK) {
            let rows = changes.iter().map(|(tenant, tracked)| {
                let steps = Vec::from_iter(tracked.iter().flat_map(|it| &it.steps).map(storable));
                Row {
                    tenant,
                    fingerprint: tracked.as_ref().and_then(|it| it.fingerprint.as_ref()),
                    worst: steps
                        .iter()
                        .min_by_key(|step| (step.is_old_place, step.progress))
                        .cloned(),
                    steps,
                }
            });
            let store = query(
                "with given as (
                     select *, worst ->> 'progress' as progress
                     from jsonb_to_recordset($1) as g (tenant text, fingerprint text, steps jsonb, worst jsonb)
                 ), gone as (
                     delete from fleetrender.tracked where tenant = any (array(select tenant from given where worst is null))
                 ), stored as (
                     insert into fleetrender.tracked as t
                     select tenant, fingerprint, progress, case when progress <> 'healthy' then worst ->> 'application' end,
                            worst ->> 'object', worst ->> 'message', steps,
                            case when progress in ('unhealthy', 'healthy') then now() end, case when progress = 'healthy' then now() end
                     from given where worst is not null
                     on conflict (tenant) do update
                     set (fingerprint, progress, application, object, message, steps) = (excluded.fingerprint, excluded.progress,
                          excluded.application, excluded.object, excluded.message, excluded.steps),
                         applied_at = case when t.fingerprint = excluded.fingerprint and excluded.applied_at is not null
                                           then least(t.applied_at, now()) else excluded.applied_at end,
                         healthy_since = case when t.fingerprint = excluded.fingerprint and excluded.healthy_since is not null
                                              then least(t.healthy_since, now()) else excluded.healthy_since end
                     returning tenant, fingerprint, applied_at
                 )
                 select extract(epoch from applied_at - requested_at)::float8 from stored join fleetrender.published using (tenant, fingerprint)
                 where applied_at = now() and requested_at >= (select started_at from fleetrender.tracker)",
            );
            let applied: Vec<(f64,)> = self.all(store.bind(Json(Vec::from_iter(rows)))).await?;
            waits.extend(applied.into_iter().map(|(seconds,)| seconds));
        }
        Ok(waits)
    }

    /// Says that the tracker is alive.
    pub async fn report_tracking(&mut self, stuck_after: Duration, error: Option<&str>) -> Result<()> {
        let report = query(
            "insert into fleetrender.tracker (stuck_after, error, seen_at)
             values (make_interval(secs => $1), $2, case when $2 is null then clock_timestamp() end)
             on conflict (only_row) do update
             set (alive_at, stuck_after, error) = (excluded.alive_at, excluded.stuck_after, excluded.error),
                 seen_at = coalesce(excluded.seen_at, tracker.seen_at)",
        );
        let error = error.map(|error| self.session.encoding.storable(error));
        self.run(report.bind(stuck_after.as_secs_f64()).bind(error))
            .await
            .map(drop)
    }

    /// For when `argo.url` is no longer set, so that nobody goes by old verdicts.
    pub async fn forget_tracking(&mut self) -> Result<()> {
        self.script(
            "delete from fleetrender.tracked; delete from fleetrender.removals; delete from fleetrender.tracker",
        )
        .await
    }
}
