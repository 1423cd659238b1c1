//! Slots and their requests.

use std::time::Duration;

use serde::{Deserialize, Deserializer};
use sqlx::query;

use super::schema::check_version;
use super::transaction::records;
use super::{LeasedTx, ReadTx, WriteTx};
use crate::core::ids::{RequestId, SetupId};
use crate::support::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[value(rename_all = "snake_case")]
pub enum Slot {
    HelmRender,
    ClusterManager,
}

impl Slot {
    pub fn resume_command(self) -> &'static str {
        match self {
            Self::HelmRender => "`fleetrender resume`",
            Self::ClusterManager => "`fleetrender resume --slot cluster_manager`",
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::HelmRender => "helm_render",
            Self::ClusterManager => "cluster_manager",
        }
    }
}

/// A request for a full pass that we make ourselves. It is the request's `operation`.
#[derive(Clone, Copy)]
pub enum Ask {
    /// A command waits to hear which pass served it.
    Render,
    Handover,
    /// What a tenant waited for has happened.
    Due,
}

/// What a worker needs to know to choose its next step. Times are by the database's clock.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct SlotState {
    pub schema_version: i64,
    pub is_paused: bool,
    pub is_pushing: bool,
    pub waiting: i64,
    /// A person has asked since the last failure, which skips the back-off.
    pub is_urgent: bool,
    /// Requests wait for the other slot.
    pub is_other_asked: bool,
    pub has_clock_gone_back: bool,
    /// Failed passes since the last success.
    pub attempts: u32,
    pub last_success_timestamp: Option<f64>,
    #[serde(deserialize_with = "seconds")]
    pub oldest_request_age: Option<Duration>,
    /// Zero once the back-off has passed.
    #[serde(deserialize_with = "seconds")]
    pub retry_in: Option<Duration>,
    /// Until the first deferred change is due, or the first grace ends. Zero if that time has come.
    #[serde(deserialize_with = "seconds")]
    pub due_in: Option<Duration>,
    #[serde(deserialize_with = "seconds")]
    pub full_pass_age: Option<Duration>,
    #[serde(deserialize_with = "seconds")]
    pub lease_left: Option<Duration>,
    /// Names the source and the git target of the worker that holds the lease.
    pub worker_setup: Option<SetupId>,
    pub worker: Option<String>,
}

/// A negative number counts as zero.
fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let seconds = Option::<f64>::deserialize(deserializer)?;
    Ok(seconds.map(|seconds| Duration::try_from_secs_f64(seconds).unwrap_or_default()))
}

impl SlotState {
    /// How long a failed pass must still wait. A person's request ends the wait.
    pub fn backoff_left(&self) -> Option<Duration> {
        self.retry_in.filter(|left| !left.is_zero() && !self.is_urgent)
    }

    /// None when a full pass is due.
    pub fn stale_in(&self, stale_after: Duration) -> Option<Duration> {
        stale_after
            .checked_sub(self.full_pass_age?)
            .filter(|left| !left.is_zero())
    }

    /// Whether the worker that holds the lease has another source or target.
    pub fn has_other_setup(&self, ours: &SetupId) -> bool {
        self.worker_setup.as_ref().is_some_and(|theirs| theirs != ours)
    }

    pub fn is_leased(&self) -> bool {
        self.lease_left.is_some_and(|left| !left.is_zero())
    }
}

impl ReadTx {
    /// Also fails if a migration that this binary can't work with has been applied since it started.
    pub async fn slot_state(&mut self, slot: Slot) -> Result<SlotState> {
        let select = records(
            "select (select coalesce(max(version), 0) from fleetrender.migrations) as schema_version,
                    paused_at is not null as is_paused,
                    coalesce(is_pushing and lease_expires_at > clock_timestamp(), false) as is_pushing,
                    exists (select from fleetrender.requests where slot <> s.slot) as is_other_asked,
                    coalesce(greatest(renewed_at, last_success_at, last_full_at) > clock_timestamp(), false) as has_clock_gone_back,
                    r.*, attempts, worker, worker_setup,
                    date_part('epoch', last_success_at) as last_success_timestamp,
                    date_part('epoch', next_attempt_at - clock_timestamp()) as retry_in,
                    date_part('epoch', least((select min(until) from fleetrender.deferrals),
                                             (select min(until) from fleetrender.departures where not is_overdue)) - clock_timestamp()) as due_in,
                    date_part('epoch', clock_timestamp() - last_full_at) as full_pass_age,
                    date_part('epoch', lease_expires_at - clock_timestamp()) as lease_left
             from fleetrender.slots s,
             lateral (select count(*) as waiting,
                             date_part('epoch', clock_timestamp() - min(requested_at)) as oldest_request_age,
                             coalesce(bool_or(operation in ('REQUEST', 'CALL', 'RENDER', 'APPROVE', 'PURGE', 'ROLLOUT')
                                              and requested_at > coalesce(s.last_attempt_at, '-infinity')
                                              and requested_at <= clock_timestamp()), false) as is_urgent
                      from fleetrender.requests where slot = s.slot) r
             where slot = $1",
        );
        let state: SlotState = self.record(select.bind(slot.as_str())).await?;
        check_version(state.schema_version)?;
        Ok(state)
    }
}

impl WriteTx {
    /// Asks for a full pass. Returns the request's id.
    pub async fn request(&mut self, slot: Slot, ask: Ask) -> Result<RequestId> {
        let operation = match ask {
            Ask::Render => "RENDER",
            Ask::Handover => "HANDOVER",
            Ask::Due => "DUE",
        };
        let insert = query("insert into fleetrender.requests (slot, operation) values ($1, $2) returning id");
        let (id,) = self.one(insert.bind(slot.as_str()).bind(operation)).await?;
        self.wake().await?;
        Ok(RequestId(id))
    }

    /// Our own transactions are never prepared, so they may notify even where the triggers don't.
    pub(super) async fn wake(&mut self) -> Result<()> {
        self.script("notify fleetrender").await
    }

    pub async fn wake_cluster_loop(&mut self) -> Result<()> {
        self.script("notify fleetrender, 'cluster_manager'").await
    }

    /// For a database that was filled by logical replication.
    pub async fn catch_up_sequences(&mut self) -> Result<()> {
        self.script("select fleetrender.catch_up_sequences()").await
    }

    /// Names the person behind this transaction, and their reason, for the record.
    pub async fn act_as(&mut self, actor: &str, reason: Option<&str>) -> Result<()> {
        let set = query("select set_config('fleetrender.actor', $1, true), set_config('fleetrender.reason', $2, true)");
        let set = set
            .bind(self.storable(actor))
            .bind(self.storable(reason.unwrap_or_default()));
        self.run(set).await.map(drop)
    }

    /// Does what an operator does in psql. Returns the status that the slot then has.
    pub async fn set_status(&mut self, slot: Slot, status: &str) -> Result<String> {
        let update = query("update fleetrender.queue set status = $2 where slot = $1 returning status");
        let (status,) = self.one(update.bind(slot.as_str()).bind(status)).await?;
        self.wake().await?;
        Ok(status)
    }

    /// Keeps the tables small while nothing is served: many requests become one for "anything".
    pub async fn merge_requests(&mut self) -> Result<()> {
        self.script("select fleetrender.merge_requests(null)").await?;
        self.prune_actions().await
    }

    pub async fn prune_actions(&mut self) -> Result<()> {
        self.script(
            "delete from fleetrender.actions where id in (
                 select id from (select id, row_number() over (partition by action order by id desc) as age from fleetrender.actions) aged
                 where age > 1000)",
        )
        .await
    }
}

impl LeasedTx {
    /// Exactly these ids: a transaction may take its id early and commit late.
    /// Those that a writer is merging are left to it, since its transaction may last.
    pub async fn acknowledge(&mut self, requests: &[RequestId]) -> Result<()> {
        let ids = Vec::from_iter(requests.iter().map(|request| request.0));
        let acknowledge = query(
            "delete from fleetrender.requests where ctid = any (array(
                 select ctid from fleetrender.requests where id in (select unnest($1)) for update skip locked))",
        );
        self.run(acknowledge.bind(ids)).await.map(drop)
    }
}
