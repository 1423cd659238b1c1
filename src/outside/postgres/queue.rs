//! Slots and their requests.

use std::time::Duration;

use sqlx::{query, query_as};

use super::Tx;
use super::migrate::check_version;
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
    Approve,
    Handover,
}

/// What a worker needs to know to choose its next step. Times are seconds on the database's clock.
#[derive(Clone, Debug, sqlx::FromRow)]
pub struct SlotState {
    schema_version: i64,
    pub is_paused: bool,
    pub is_pushing: bool,
    pub waiting: i64,
    /// A person has asked since the last failure, which skips the back-off.
    pub is_urgent: bool,
    /// Requests wait for the other slot.
    pub is_other_asked: bool,
    pub attempts: i32,
    pub held_tenants: i64,
    pub held_files: i64,
    pub oldest_request_age: Option<f64>,
    pub last_success_timestamp: Option<f64>,
    retry_in: Option<f64>,
    full_pass_age: Option<f64>,
    lease_left: Option<f64>,
    /// Names the source and the git target of the worker that holds the lease.
    worker_setup: Option<String>,
    pub worker: Option<String>,
}

fn positive(seconds: Option<f64>) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds?)
        .ok()
        .filter(|duration| !duration.is_zero())
}

impl SlotState {
    pub fn retry_in(&self) -> Option<Duration> {
        positive(self.retry_in)
    }

    /// None when a full pass is due.
    pub fn stale_in(&self, stale_after: Duration) -> Option<Duration> {
        positive(self.full_pass_age.map(|age| stale_after.as_secs_f64() - age))
    }

    /// Whether the worker that holds the lease has another source or target.
    pub fn has_other_setup(&self, ours: &str) -> bool {
        self.worker_setup.as_deref().is_some_and(|theirs| theirs != ours)
    }

    pub fn lease_left(&self) -> Option<Duration> {
        positive(self.lease_left)
    }
}

impl Tx {
    /// Also fails if a migration has changed the schema under this binary.
    pub async fn slot_state(&mut self, slot: Slot) -> Result<SlotState> {
        let state = query_as(
            "select (select coalesce(max(version), 0) from fleetrender.migrations) as schema_version,
                    paused_at is not null as is_paused,
                    coalesce(is_pushing and lease_expires_at > clock_timestamp(), false) as is_pushing,
                    exists (select from fleetrender.requests where slot <> s.slot) as is_other_asked,
                    r.*, h.*, attempts, worker, worker_setup,
                    date_part('epoch', last_success_at) as last_success_timestamp,
                    date_part('epoch', next_attempt_at - clock_timestamp()) as retry_in,
                    date_part('epoch', clock_timestamp() - last_full_at) as full_pass_age,
                    date_part('epoch', lease_expires_at - clock_timestamp()) as lease_left
             from fleetrender.slots s,
             lateral (select count(*) as waiting,
                             date_part('epoch', clock_timestamp() - min(requested_at)) as oldest_request_age,
                             coalesce(bool_or(operation in ('REQUEST', 'RENDER', 'APPROVE')
                                              and requested_at > coalesce(s.last_attempt_at, '-infinity')), false) as is_urgent
                      from fleetrender.requests where slot = s.slot) r,
             lateral (select count(*) filter (where not is_file) as held_tenants, count(*) filter (where is_file) as held_files
                      from fleetrender.holds) h
             where slot = $1",
        );
        let state: SlotState = self.one(state.bind(slot.as_str())).await?;
        check_version(state.schema_version)?;
        Ok(state)
    }

    /// Asks for a full pass. Returns the request's id.
    pub async fn request(&mut self, slot: Slot, ask: Ask) -> Result<i64> {
        let operation = match ask {
            Ask::Render => "RENDER",
            Ask::Approve => "APPROVE",
            Ask::Handover => "HANDOVER",
        };
        let insert = query_as("insert into fleetrender.requests (slot, operation) values ($1, $2) returning id");
        let (id,) = self.one(insert.bind(slot.as_str()).bind(operation)).await?;
        self.wake().await?;
        Ok(id)
    }

    /// Our own transactions are never prepared, so they may notify even where the triggers don't.
    pub(super) async fn wake(&mut self) -> Result<()> {
        self.script("notify fleetrender").await
    }

    /// Names the person behind this transaction for `fleetrender.actions`.
    pub async fn act_as(&mut self, actor: &str) -> Result<()> {
        self.run(query("select set_config('fleetrender.actor', $1, true)").bind(actor))
            .await
            .map(drop)
    }

    /// Does what an operator does in psql. Returns the status that the slot then has.
    pub async fn set_status(&mut self, slot: Slot, status: &str) -> Result<String> {
        let update = query_as("update fleetrender.queue set status = $2 where slot = $1 returning status");
        let (status,) = self.one(update.bind(slot.as_str()).bind(status)).await?;
        self.wake().await?;
        Ok(status)
    }

    /// Keeps the tables small while nothing is served: many requests become one for "anything".
    pub async fn merge_requests(&mut self) -> Result<()> {
        self.script(
            "with merged as (
                 delete from fleetrender.requests
                 where operation <> 'RENDER' or requested_at < now() - interval '1 day' returning slot, requested_at
             )
             insert into fleetrender.requests (slot, operation, requested_at)
             select slot, 'MERGED', min(requested_at) from merged group by slot",
        )
        .await?;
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

    /// Exactly these ids: a transaction may take its id early and commit late.
    pub async fn acknowledge(&mut self, requests: &[i64]) -> Result<()> {
        self.run(query("delete from fleetrender.requests where id = any ($1)").bind(requests))
            .await
            .map(drop)
    }
}
