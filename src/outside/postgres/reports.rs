//! What people ask of the database. Rows travel as JSON, so these types are also the `--json` output.

use serde::{Deserialize, Serialize};
use sqlx::query;

use super::holds::holds_with_approvals;
use super::transaction::records;
use super::{ReadTx, Time};
use crate::core::ids::Fingerprint;
use crate::core::plan::{Effect, Tally};
use crate::core::tenant::{ClusterName, TenantId};
use crate::support::error::Result;

/// A row of `fleetrender.queue`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct QueueRow {
    pub slot: String,
    pub status: String,
    pub waiting: i64,
    pub pending_since: Option<Time>,
    pub attempts: i32,
    pub last_error: Option<String>,
    pub next_attempt_at: Option<Time>,
    pub last_success_at: Option<Time>,
    pub last_commit: Option<String>,
    pub held: i64,
    pub scheduled: i64,
    pub worker: Option<String>,
    pub build_status: Option<String>,
    pub build_log: Option<String>,
    /// While it is disabled.
    pub paused: Option<ActionRow>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ActionRow {
    pub slot: String,
    pub action: String,
    pub role: String,
    pub actor: Option<String>,
    pub acted_at: Time,
    pub detail: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PassRow {
    pub id: i64,
    pub slot: String,
    pub started_at: Time,
    pub reason: String,
    pub scope: Option<String>,
    pub outcome: String,
    pub commit: Option<String>,
    pub summary: Option<String>,
    #[serde(flatten)]
    pub tally: Tally,
    pub held: i32,
    pub duration_ms: u64,
    pub error: Option<String>,
    pub worker: String,
}

/// A pass or, for one that failed again and again in the same way, the last.
#[derive(Deserialize)]
pub struct FoldedPass {
    pub pass: PassRow,
    pub first: PassRow,
    pub repeats: u64,
}

#[derive(Deserialize)]
pub struct BatchTenants {
    pub batch: Option<u64>,
    /// The first 50.
    pub tenants: Vec<String>,
}

/// A tenant that someone may mean by a name that is not its id.
#[derive(Debug, Deserialize)]
pub struct Namesake {
    pub tenant: TenantId,
    /// None if it has no namespace.
    pub place: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldGroup {
    pub cause: String,
    pub reason: String,
    pub is_file: bool,
    pub is_approved: bool,
    pub count: usize,
    pub since: Time,
    pub examples: Vec<String>,
    /// The first 100.
    pub requested_by: Vec<String>,
    /// Of approving them.
    pub effect: Effect,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct BatchRow {
    pub cluster: String,
    pub batch: Option<u64>,
    pub tenants: u64,
    pub stopped: u64,
    pub held: u64,
    pub applied: u64,
    pub on_its_way: u64,
    pub stuck: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PublishedRow {
    pub cluster: ClusterName,
    pub batch: Option<u64>,
    pub namespace: String,
    pub state: String,
    pub commit: String,
    pub published_at: Time,
    #[serde(skip_serializing)]
    pub fingerprint: Fingerprint,
    /// Without the places that it has left, if it has several.
    #[serde(skip_serializing)]
    pub present_fingerprint: Option<Fingerprint>,
}

impl ActionRow {
    pub fn who(&self) -> String {
        let who = self.actor.as_ref().map_or_else(
            || format!("role {}", self.role),
            |actor| format!("{actor} (role {})", self.role),
        );
        crate::support::text::one_line(&who, 200)
    }
}

/// A statement over `passes`. Unless `$2`, a pass that changed neither git nor the number held is left out, but for the last.
macro_rules! with_passes {
    ($select:literal) => {
        concat!(
            "with passes as (
                 select *, greatest(extract(epoch from duration) * 1000, 0)::bigint as duration_ms from fleetrender.renders r
                 where $2 or outcome <> 'unchanged' or slot = 'helm_render' and summary is not null
                    or held <> coalesce((select held from fleetrender.renders
                                         where id < r.id and slot = r.slot and outcome <> 'failed' order by id desc limit 1), 0)
                    or id = (select max(id) from fleetrender.renders)
             ) ",
            $select
        )
    };
}

impl ReadTx {
    /// `helm_render` comes first.
    pub async fn queue(&mut self) -> Result<Vec<QueueRow>> {
        let select = "select q.*, (select to_json(a) from fleetrender.actions a
                                   where a.slot = q.slot and action = 'pause' and q.status = 'disabled' order by id desc limit 1) as paused
                      from fleetrender.queue q order by slot <> 'helm_render'";
        self.records(records(select)).await
    }

    /// The newest first.
    pub async fn passes(&mut self, limit: u32, with_unchanged: bool) -> Result<Vec<PassRow>> {
        let select = records(with_passes!("select * from passes order by id desc limit $1"));
        self.records(select.bind(i64::from(limit)).bind(with_unchanged)).await
    }

    /// The newest first. Failures with no success between them fold into one, if their errors differ only in numbers.
    pub async fn folded_passes(&mut self, limit: u32) -> Result<Vec<FoldedPass>> {
        let select = records(with_passes!(
            "select (select to_json(p) from passes p where id = last) as pass,
                    (select to_json(p) from passes p where id = first) as first, repeats
             from (select max(id) as last, min(id) as first, count(*) as repeats
                   from (select *, count(*) filter (where error is null) over (partition by slot order by id) as successes
                         from passes) numbered
                   group by slot, successes, regexp_replace(error, '\\m[0-9a-f]{7,}\\M|[0-9]+', '', 'g')
                   order by last desc limit $1) folds
             order by last desc"
        ));
        self.records(select.bind(i64::from(limit)).bind(false)).await
    }

    pub async fn actions(&mut self, limit: u32) -> Result<Vec<ActionRow>> {
        let select = records("select * from fleetrender.actions order by id desc limit $1");
        self.records(select.bind(i64::from(limit))).await
    }

    /// The largest groups first.
    pub async fn hold_groups(&mut self) -> Result<Vec<HoldGroup>> {
        let select = holds_with_approvals!(
            ", groups as (
                 select cause, reason, is_file, is_approved, count(*), min(since) as since, min(subject) as first,
                        (array_agg(subject order by subject collate \"C\"))[:12] as examples,
                        coalesce(jsonb_object_agg(verb, of_verb) filter (where verb is not null and nth = 1), '{}') as effect
                 from (select *, count(*) over same as of_verb, row_number() over same as nth from holds
                       window same as (partition by cause, reason, is_file, is_approved, verb)) holds
                 group by cause, reason, is_file, is_approved
             ), writers as (
                 select cause, reason, is_file, is_approved, (array_agg(distinct name))[:100] as names
                 from (select distinct cause, reason, is_file, is_approved, writers
                       from holds join fleetrender.waiting_writers on tenant = subject and not is_file) lists, unnest(writers) name
                 group by cause, reason, is_file, is_approved
             )
             select groups.*, coalesce(names, '{}') as requested_by
             from groups left join writers using (cause, reason, is_file, is_approved)
             order by count desc, first limit 30"
        );
        self.records(records(select)).await
    }

    /// Each state other than `live` and `leaving`, with how many published tenants have it. The most common first.
    pub async fn stopped_states(&mut self) -> Result<Vec<(String, i64)>> {
        let select = "select state, count(*) from fleetrender.published where state not in ('live', 'leaving') group by 1 order by 2 desc, 1";
        self.all(query(select)).await
    }

    pub async fn batches(&mut self) -> Result<Vec<BatchRow>> {
        let select = "select p.cluster, batch, count(*) filter (where not is_removal) as tenants,
                             count(*) filter (where state <> 'live') as stopped, count(h.subject) as held,
                             count(*) filter (where status = 'applied') as applied,
                             count(*) filter (where status = 'on_its_way') as on_its_way, count(*) filter (where status = 'stuck') as stuck
                      from fleetrender.delivery_states p left join fleetrender.holds h on h.subject = p.tenant and not h.is_file
                      group by p.cluster, batch order by rtrim(p.cluster, '0123456789'), length(p.cluster), p.cluster, batch";
        self.records(records(select)).await
    }

    pub async fn published_row(&mut self, tenant: &str) -> Result<Option<PublishedRow>> {
        Ok(self
            .records(records("select * from fleetrender.published where tenant = $1").bind(tenant))
            .await?
            .pop())
    }

    pub async fn batch_tenants(&mut self, cluster: &str) -> Result<Vec<BatchTenants>> {
        let select = "select batch, (array_agg(tenant order by tenant collate \"C\"))[:50] as tenants
                      from fleetrender.published where cluster = $1 group by batch";
        self.records(records(select).bind(cluster)).await
    }

    /// Whether exactly this id is published, is waiting, or has a history.
    pub async fn knows(&mut self, tenant: &str) -> Result<bool> {
        let select = query(
            "select exists (select from fleetrender.published where tenant = $1)
                 or exists (select from fleetrender.holds where subject = $1 and not is_file)
                 or exists (select from fleetrender.deferrals where tenant = $1)
                 or exists (select from fleetrender.unmerged where tenant = $1)
                 or exists (select from fleetrender.requests where tenant = $1)
                 or exists (select from fleetrender.changes where tenant = $1)",
        );
        let (is_known,) = self.one(select.bind(tenant)).await?;
        Ok(is_known)
    }

    /// The name is their namespace, or their id but for its case and the spaces around it.
    pub async fn namesakes(&mut self, name: &str) -> Result<Vec<Namesake>> {
        let select = records(
            "select tenant, max(place) as place
             from (select tenant, namespace, format('namespace %s on %s', namespace, cluster) from fleetrender.published
                   union all select tenant, namespace, format('waits for namespace %s on %s', namespace, cluster) from fleetrender.deferrals
                   union all select tenant, namespace, format('has left namespace %s on %s', namespace, cluster) from fleetrender.vacancies
                   union all select tenant, namespace, format('has left namespace %s on %s', namespace, cluster) from fleetrender.departures
                   union all select tenant, null, null from fleetrender.unmerged
                   union all select subject, null, null from fleetrender.holds where not is_file) known (tenant, namespace, place)
             where lower($1) in (namespace, lower(trim(tenant))) group by tenant order by tenant limit 100",
        );
        self.records(select.bind(name.trim())).await
    }

    /// When the oldest request that covers this tenant was made.
    pub async fn waiting_since(&mut self, tenant: &str) -> Result<Option<Time>> {
        #[derive(Deserialize)]
        struct Row {
            since: Option<Time>,
        }
        let select = "select min(requested_at) as since from fleetrender.requests where slot = 'helm_render' and coalesce(tenant = $1, true)";
        Ok(self
            .records::<Row>(records(select).bind(tenant))
            .await?
            .pop()
            .and_then(|row| row.since))
    }

    /// Why the reference tables leave a tenant out.
    pub async fn absence(&mut self, tenant: &str) -> Result<Option<String>> {
        Ok(self
            .one::<(Option<String>,)>(query("select groudon.absence($1)").bind(tenant))
            .await?
            .0)
    }
}
