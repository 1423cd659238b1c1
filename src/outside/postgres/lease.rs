//! Leadership: a row on the database's clock, since a pooler breaks advisory locks.
//!
//! The statements that confirm the lease come last in their transactions, so that the slot's row is
//! locked only for a moment and renewal never waits behind a large write.

use std::time::Duration;

use sqlx::{query, query_as};

use super::{Slot, Tx};
use crate::support::error::{Error, Kind, Result};

/// One term of one worker.
#[derive(Clone, Debug)]
pub struct Claim {
    pub slot: Slot,
    pub token: String,
    pub worker: String,
    pub setup: String,
    pub duration: Duration,
}

/// The cluster loop has only the first.
#[derive(Default)]
pub struct Success<'a> {
    pub is_full: bool,
    /// Our newest commit on the branch, if it is known.
    pub commit: Option<String>,
    pub tip: Option<String>,
    pub place: Option<String>,
    /// The id of the newest pass on the branch.
    pub push: Option<String>,
    pub lineage: Option<&'a str>,
    pub warning: Option<&'a str>,
}

pub fn lost() -> Error {
    Error::new(Kind::LeaseLost, "the lease ran out, and another worker may have it")
}

impl Tx {
    /// Returns whether the lease was free, and is now ours.
    pub async fn take_lease(&mut self, claim: &Claim) -> Result<bool> {
        let take = query(
            "update fleetrender.slots
             set lease_token = $2, worker = $3, worker_setup = $4, is_pushing = false,
                 lease_expires_at = clock_timestamp() + make_interval(secs => $5)
             where slot = $1 and coalesce(lease_expires_at <= clock_timestamp(), true)",
        );
        let take = take
            .bind(claim.slot.as_str())
            .bind(&claim.token)
            .bind(&claim.worker)
            .bind(&claim.setup);
        Ok(self.run(take.bind(claim.duration.as_secs_f64())).await? == 1)
    }

    pub async fn renew_lease(&mut self, claim: &Claim) -> Result<()> {
        let renew = query(
            "update fleetrender.slots set lease_expires_at = clock_timestamp() + make_interval(secs => $3)
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        let renewed = self
            .run(
                renew
                    .bind(claim.slot.as_str())
                    .bind(&claim.token)
                    .bind(claim.duration.as_secs_f64()),
            )
            .await?;
        if renewed == 1 { Ok(()) } else { Err(lost()) }
    }

    pub async fn release_lease(&mut self, claim: &Claim) -> Result<()> {
        let release = query(
            "update fleetrender.slots set lease_token = null, lease_expires_at = null, worker = null, worker_setup = null, is_pushing = false
             where slot = $1 and lease_token = $2",
        );
        self.run(release.bind(claim.slot.as_str()).bind(&claim.token)).await?;
        self.wake().await
    }

    /// The last word before a push. From here `pause` waits for the pass to end.
    pub async fn confirm_push(&mut self, claim: &Claim, lineage: Option<&str>) -> Result<()> {
        let confirm = query_as(
            "update fleetrender.slots set is_pushing = true, lineage = $3
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp() returning paused_at is not null",
        );
        match self
            .optional(confirm.bind(claim.slot.as_str()).bind(&claim.token).bind(lineage))
            .await?
        {
            None => Err(lost()),
            Some((true,)) => {
                Err(Error::new(Kind::Paused, "the slot is paused").hint(format!("run {}", claim.slot.resume_command())))
            }
            Some((false,)) => Ok(()),
        }
    }

    /// Lets `pause` return, after a pass that was recorded neither as a success nor as a failure.
    pub async fn end_push(&mut self, claim: &Claim) -> Result<()> {
        let confirm = query("update fleetrender.slots set is_pushing = false where slot = $1 and lease_token = $2");
        self.run(confirm.bind(claim.slot.as_str()).bind(&claim.token))
            .await
            .map(drop)
    }

    pub async fn confirm_success(&mut self, claim: &Claim, success: Success<'_>) -> Result<()> {
        let confirm = query(
            "update fleetrender.slots
             set is_pushing = false, attempts = 0, last_error = null, last_attempt_at = null, next_attempt_at = null,
                 last_success_at = clock_timestamp(), last_full_at = case when $3 then clock_timestamp() else last_full_at end,
                 last_commit = coalesce($4, last_commit, $5), last_warning = $9,
                 last_place = $6, last_push = coalesce($7, case when last_place = $6 then last_push end), last_lineage = $8, lineage = $8
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        let confirm = confirm
            .bind(claim.slot.as_str())
            .bind(&claim.token)
            .bind(success.is_full);
        let confirm = confirm
            .bind(success.commit)
            .bind(success.tip)
            .bind(success.place)
            .bind(success.push);
        if self.run(confirm.bind(success.lineage).bind(success.warning)).await? == 1 {
            Ok(())
        } else {
            Err(lost())
        }
    }

    /// `backoff` gives the wait after so many failures in a row.
    pub async fn confirm_failure(
        &mut self,
        claim: &Claim,
        error: &str,
        took: Duration,
        backoff: fn(u32) -> Duration,
    ) -> Result<()> {
        let attempts = self.slot_state(claim.slot).await?.attempts.saturating_add(1);
        let confirm = query(
            "update fleetrender.slots
             set is_pushing = false, attempts = $3, last_error = $4, last_attempt_at = clock_timestamp() - make_interval(secs => $5),
                 next_attempt_at = clock_timestamp() + make_interval(secs => $6)
             where slot = $1 and lease_token = $2 and lease_expires_at > clock_timestamp()",
        );
        let confirm = confirm
            .bind(claim.slot.as_str())
            .bind(&claim.token)
            .bind(attempts)
            .bind(error)
            .bind(took.as_secs_f64());
        if self
            .run(confirm.bind(backoff(attempts.unsigned_abs()).as_secs_f64()))
            .await?
            == 1
        {
            Ok(())
        } else {
            Err(lost())
        }
    }
}
