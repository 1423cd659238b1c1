//! What people ask of the database. Rows travel as JSON, so these types are also the `--json` output.

use serde::{Deserialize, Serialize};
use sqlx::query;

use super::holds::holds_with_approvals;
use super::transaction::records;
use super::{ReadTx, Time};
use crate::core::ids::Fingerprint;
use crate::core::plan::Tally;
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldGroup {
    pub cause: String,
    pub reason: String,
    pub is_file: bool,
    pub is_approved: bool,
    pub count: usize,
    pub since: Time,
    pub examples: Vec<String>,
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

impl ReadTx {
    /// `helm_render` comes first.
    pub async fn queue(&mut self) -> Result<Vec<QueueRow>> {
        let select = "select q.*, (select to_json(a) from fleetrender.actions a
                                   where a.slot = q.slot and action = 'pause' and q.status = 'disabled' order by id desc limit 1) as paused
                      from fleetrender.queue q order by slot <> 'helm_render'";
        self.records(records(select)).await
    }

    /// The newest first. Unless `with_unchanged`, a pass that changed neither git nor the number held is
    /// left out, but for the last.
    pub async fn passes(&mut self, limit: u32, with_unchanged: bool) -> Result<Vec<PassRow>> {
        let select = "select *, greatest(extract(epoch from duration) * 1000, 0)::bigint as duration_ms from fleetrender.renders r
                      where $2 or outcome <> 'unchanged'
                         or held <> coalesce((select held from fleetrender.renders
                                              where id < r.id and slot = r.slot and outcome <> 'failed' order by id desc limit 1), 0)
                         or id = (select max(id) from fleetrender.renders)
                      order by id desc limit $1";
        self.records(records(select).bind(i64::from(limit)).bind(with_unchanged))
            .await
    }

    pub async fn actions(&mut self, limit: u32) -> Result<Vec<ActionRow>> {
        let select = records("select * from fleetrender.actions order by id desc limit $1");
        self.records(select.bind(i64::from(limit))).await
    }

    /// The largest groups first.
    pub async fn hold_groups(&mut self) -> Result<Vec<HoldGroup>> {
        let select = holds_with_approvals!(
            "select cause, reason, is_file, is_approved, count(*), min(since) as since,
                    (array_agg(subject order by subject collate \"C\"))[:12] as examples
             from holds group by cause, reason, is_file, is_approved order by count(*) desc, min(subject) limit 30"
        );
        self.records(records(select)).await
    }

    /// Each state other than `live`, with how many published tenants have it. The most common first.
    pub async fn stopped_states(&mut self) -> Result<Vec<(String, i64)>> {
        let select =
            "select state, count(*) from fleetrender.published where state <> 'live' group by 1 order by 2 desc, 1";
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

    /// Published tenants that someone may mean by this name: it is their namespace, or their id in another case.
    pub async fn namesakes(&mut self, name: &str) -> Result<Vec<TenantId>> {
        let select = query(
            "select tenant from fleetrender.published where namespace = $1 or lower(tenant) = lower($1) order by 1 limit 5",
        );
        Ok(self
            .all::<(String,)>(select.bind(name))
            .await?
            .iter()
            .map(|(tenant,)| TenantId::new(tenant))
            .collect())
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
