//! Holding the lease. A worker gives up before its lease ends, counting from when it asked.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{debug, warn};

use super::{Reason, count_waiting, read_slot};
use crate::core::ids::LeaseToken;
use crate::outside::postgres::lease::{Claim, lost};
use crate::outside::postgres::queue::SlotState;
use crate::outside::postgres::renders::{Outcome, Render};
use crate::outside::postgres::{Ask, Db, LeasedTx, Slot};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::support::process::host_name;
use crate::support::text::random_id;

const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

pub struct Lease {
    db: Db,
    claim: Claim,
    /// Closed once the lease is lost.
    valid_until: watch::Receiver<Instant>,
    /// Renews it until it is released or dropped.
    keeper: JoinSet<()>,
}

impl Lease {
    /// Takes the lease if it is free. `wake` is told when a renewal finds that a person has asked for a pass.
    pub async fn take(
        settings: &Settings,
        db: &Db,
        slot: Slot,
        wake: Arc<Notify>,
    ) -> Result<(Option<Self>, SlotState)> {
        let claim = Claim {
            slot,
            token: LeaseToken::new(random_id()),
            worker: format!("{}/{}", host_name(), std::process::id()),
            setup: settings.setup(slot)?,
            duration: settings.lease_duration,
        };
        let mut tx = db.checked().await?;
        count_waiting(&mut tx, slot).await?;
        tx.commit().await?;
        let state = read_slot(db, slot).await?;
        if state.is_leased() {
            return Ok((None, state));
        }

        let mut tx = db.write().await?;
        let asked_at = Instant::now();
        let is_ours = tx.take_lease(&claim).await?;
        if is_ours {
            tx.catch_up_sequences().await?;
        }
        let state = tx.slot_state(slot).await?;
        tx.commit().await?;
        if !is_ours {
            return Ok((None, state));
        }
        let (renewed, valid_until) = watch::channel(asked_at + claim.duration);
        let mut keeper = JoinSet::new();
        keeper.spawn(keep(db.clone(), claim.clone(), renewed, wake));
        let db = db.clone();
        Ok((
            Some(Self {
                db,
                claim,
                valid_until,
                keeper,
            }),
            state,
        ))
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    /// A transaction that commits only while the lease is ours.
    pub async fn transaction(&self) -> Result<LeasedTx> {
        self.db.leased(&self.claim).await
    }

    /// By our own clock, which goes on while the process is frozen.
    pub fn check(&self) -> Result<()> {
        let is_kept = self.valid_until.has_changed().is_ok();
        if is_kept && Instant::now() < *self.valid_until.borrow() {
            Ok(())
        } else {
            Err(lost())
        }
    }

    /// Runs `work`, and abandons it if the lease is lost.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut valid_until = self.valid_until.clone();
        let is_lost = async { while valid_until.changed().await.is_ok() {} };
        tokio::select! {
            biased;
            () = is_lost => Err(lost()),
            result = work => result,
        }
    }

    /// Puts a failed pass on the slot's row.
    pub async fn record_failure(
        &self,
        reason: Reason,
        failure: &Error,
        started: std::time::Instant,
        backoff: fn(u32) -> Duration,
    ) -> Result<()> {
        let error = failure.to_string();
        let render = Render {
            reason: reason.as_str(),
            outcome: Outcome::Failed,
            duration: started.elapsed(),
            error: Some(error.clone()),
            ..Render::default()
        };
        let mut tx = self.transaction().await?;
        tx.log_render(&render).await?;
        tx.commit_failure(&error, render.duration, backoff).await
    }

    /// `may_have_pushed` is for a pass that was cut short. Our successor may have found nothing to
    /// commit just before our push landed, so it is asked to look again.
    pub async fn release(mut self, may_have_pushed: bool) {
        self.keeper.abort_all();
        if let Some(Err(error)) = self.keeper.join_next().await
            && error.is_panic()
        {
            warn!(%error, "the task that renews the lease had crashed");
        }
        let release = async {
            let mut tx = self.db.write().await?;
            if may_have_pushed {
                tx.request(self.claim.slot, Ask::Handover).await?;
            }
            tx.release_lease(&self.claim).await?;
            tx.commit().await
        };
        if !matches!(timeout(RELEASE_TIMEOUT, release).await, Ok(Ok(()))) {
            warn!("cannot release the lease; the next leader waits until it runs out");
        }
    }
}

/// Ends, and so closes `renewed`, once the lease is lost.
async fn keep(db: Db, claim: Claim, renewed: watch::Sender<Instant>, wake: Arc<Notify>) {
    let slot = claim.slot.as_str();
    let mut failures = 0;
    loop {
        let pause = claim.duration / if failures == 0 { 3 } else { 15 };
        let deadline = *renewed.borrow();
        let renewing = async {
            sleep(pause).await;
            renew(&db, &claim, &wake).await
        };
        match timeout_at(deadline, renewing).await {
            Ok(Ok(asked_at)) => {
                renewed.send_replace(asked_at + claim.duration);
                failures = 0;
            }
            Ok(Err(error)) if matches!(error.kind, Kind::LeaseLost | Kind::Schema) => {
                return warn!(slot, %error, "lost the lease");
            }
            Ok(Err(error)) => {
                if failures == 0 {
                    warn!(slot, %error, "cannot renew the lease");
                } else {
                    debug!(slot, %error, "still cannot renew the lease");
                }
                failures += 1;
            }
            Err(_) => return warn!(slot, "lost the lease: it was not renewed within lease.duration"),
        }
    }
}

/// Returns when it asked.
async fn renew(db: &Db, claim: &Claim, wake: &Notify) -> Result<Instant> {
    let asked_at = Instant::now();
    let state = read_slot(db, claim.slot).await?;
    let mut tx = db.write().await?;
    count_waiting(&mut tx, claim.slot).await?;
    tx.renew_lease(claim).await?;
    tx.commit().await?;
    if state.is_urgent {
        wake.notify_one();
    }
    Ok(asked_at)
}
