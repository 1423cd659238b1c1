//! Leadership: a row on the database's clock, since a pooler breaks advisory locks.
//!
//! The statements that confirm the lease come last in their transactions, so that the slot's row is
//! locked only for a moment and renewal never waits behind a large write.

use std::time::Duration;

use sqlx::query;

use super::clock::worker_clock;
use super::transaction::Statement;
use super::{Db, LeasedTx, Slot, WriteTx};
use crate::core::ids::{BranchId, LeaseToken, Lineage, PassId, SetupId};
use crate::support::error::{Error, Kind, Result};

/// One term of one worker.
#[derive(Clone, Debug)]
pub struct Claim {
    pub slot: Slot,
    pub token: LeaseToken,
    pub worker: String,
    pub setup: SetupId,
    pub duration: Duration,
}

impl Claim {
    /// A statement whose `$1` and `$2` are the slot and the token.
    pub(super) fn statement<'a>(&self, sql: &'static str) -> Statement<'a> {
        query(sql).bind(self.slot.as_str()).bind(self.token.as_str().to_owned())
    }
}

/// What a successful pass records on its slot. The cluster loop sets only `is_full`.
#[derive(Default)]
pub struct Success<'a> {
    pub is_full: bool,
    /// Our newest commit on the branch, if it is known.
    pub commit: Option<String>,
    pub tip: Option<String>,
    pub branch: Option<&'a BranchId>,
    /// The newest pass on the branch.
    pub head: Option<&'a PassId>,
    pub lineage: Option<&'a Lineage>,
    pub warning: Option<&'a str>,
}

/// Whether a push or a build may begin.
#[derive(Debug, PartialEq, Eq)]
#[must_use]
pub enum Clearance {
    Given,
    Paused,
}

pub fn lost() -> Error {
    Error::new(Kind::LeaseLost, "the lease ran out, and another worker may have it")
}

impl Db {
    pub async fn leased(&self, claim: &Claim) -> Result<LeasedTx> {
        let tx = self.write().await?;
        let claim = claim.clone();
        Ok(LeasedTx { tx, claim })
    }
}

impl WriteTx {
    /// Returns whether the lease was free, and is now ours.
    pub async fn take_lease(&mut self, claim: &Claim) -> Result<bool> {
        let take = claim.statement(
            "update fleetrender.slots
             set lease_token = $2, worker = $3, worker_setup = $4, is_pushing = false,
                 lease_expires_at = clock_timestamp() + make_interval(secs => $5),
                 renewed_at = clock_timestamp(), renewed_at_by_worker = $6
             where slot = $1 and coalesce(lease_expires_at <= clock_timestamp(), true)",
        );
        let take = take.bind(&claim.worker).bind(claim.setup.as_str());
        Ok(self
            .run(take.bind(claim.duration.as_secs_f64()).bind(worker_clock()))
            .await?
            == 1)
    }

    pub async fn renew_lease(&mut self, claim: &Claim) -> Result<()> {
        // `greatest` keeps the sign that the clock was set back, until that has been dealt with.
        let renew = claim.statement(
            "update fleetrender.slots
             set lease_expires_at = clock_timestamp() + make_interval(secs => $3),
                 renewed_at = greatest(renewed_at, clock_timestamp()), renewed_at_by_worker = $4
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        self.confirm(renew.bind(claim.duration.as_secs_f64()).bind(worker_clock()))
            .await
    }

    pub async fn release_lease(&mut self, claim: &Claim) -> Result<()> {
        let release = claim.statement(
            "update fleetrender.slots
             set lease_token = null, lease_expires_at = null, worker = null, worker_setup = null, is_pushing = false
             where slot = $1 and lease_token = $2",
        );
        self.run(release).await?;
        self.wake().await
    }

    /// Lets `pause` return, after a pass that was recorded neither as a success nor as a failure.
    pub async fn end_push(&mut self, claim: &Claim) -> Result<()> {
        let end =
            claim.statement("update fleetrender.slots set is_pushing = false where slot = $1 and lease_token = $2");
        self.run(end).await.map(drop)
    }

    /// Runs a statement that finds the slot's row only while the lease is ours.
    async fn confirm(&mut self, statement: Statement<'_>) -> Result<()> {
        match self.run(statement).await? {
            0 => Err(lost()),
            _ => Ok(()),
        }
    }
}

impl LeasedTx {
    /// It takes no lock on the slot's row, so it makes no pass and no renewal wait.
    pub async fn commit(self) -> Result<()> {
        let confirm = self.claim.statement(
            "select from fleetrender.slots where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        self.commit_with(confirm).await
    }

    /// The last word before a push or a build. From here `pause` waits for the pass to end.
    /// Nothing is committed if the slot is paused.
    pub async fn commit_before_push(mut self, lineage: Option<&Lineage>) -> Result<Clearance> {
        let confirm = self.claim.statement(
            "update fleetrender.slots set is_pushing = true, lineage = $3
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp() returning paused_at is not null",
        );
        let (is_paused,) = self
            .optional(confirm.bind(lineage.map(Lineage::as_str)))
            .await?
            .ok_or_else(lost)?;
        if is_paused {
            return Ok(Clearance::Paused);
        }
        self.tx.commit().await?;
        Ok(Clearance::Given)
    }

    pub async fn commit_success(self, success: Success<'_>) -> Result<()> {
        let confirm = self.claim.statement(
            "update fleetrender.slots
             set is_pushing = false, attempts = 0, last_error = null, last_attempt_at = null, next_attempt_at = null,
                 last_success_at = clock_timestamp(), last_full_at = case when $3 then clock_timestamp() else last_full_at end,
                 last_commit = coalesce($4, last_commit, $5), last_warning = $9,
                 last_place = $6, last_push = coalesce($7, case when last_place = $6 then last_push end), last_lineage = $8, lineage = $8
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        let confirm = confirm
            .bind(success.is_full)
            .bind(success.commit)
            .bind(success.tip)
            .bind(success.branch.map(BranchId::as_str))
            .bind(success.head.map(PassId::as_str))
            .bind(success.lineage.map(Lineage::as_str))
            .bind(success.warning.map(|warning| self.session.encoding.storable(warning)));
        self.commit_with(confirm).await
    }

    /// `backoff` gives the wait after so many failures in a row.
    pub async fn commit_failure(mut self, error: &str, took: Duration, backoff: fn(u32) -> Duration) -> Result<()> {
        let slot = self.claim.slot;
        let attempts = self.slot_state(slot).await?.attempts.saturating_add(1);
        let confirm = self.claim.statement(
            "update fleetrender.slots
             set is_pushing = false, attempts = $3, last_error = $4, last_attempt_at = clock_timestamp() - make_interval(secs => $5),
                 next_attempt_at = clock_timestamp() + make_interval(secs => $6)
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        let confirm = confirm
            .bind(i64::from(attempts))
            .bind(self.session.encoding.storable(error))
            .bind(took.as_secs_f64())
            .bind(backoff(attempts).as_secs_f64());
        self.commit_with(confirm).await
    }

    async fn commit_with(mut self, confirmation: Statement<'_>) -> Result<()> {
        self.confirm(confirmation).await?;
        self.tx.commit().await
    }
}
