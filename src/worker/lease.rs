//! Holding the lease. A worker gives up before its lease ends, counting from when it asked.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::debug;

use super::{Reason, observe_queue};
use crate::outside::postgres::lease::{Claim, lost};
use crate::outside::postgres::ledger::{Outcome, Render};
use crate::outside::postgres::queue::SlotState;
use crate::outside::postgres::{Ask, Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::support::process::host_name;
use crate::support::text::random_id;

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
        let worker = format!("{}/{}", host_name(), std::process::id());
        let token = random_id();
        let claim = Claim {
            slot,
            token,
            worker,
            setup: settings.setup(slot)?,
            duration: settings.lease_duration,
        };
        let mut tx = db.checked().await?;
        let asked_at = Instant::now();
        let is_ours = tx.take_lease(&claim).await?;
        let state = tx.slot_state(claim.slot).await?;
        tx.commit().await?;
        observe_queue(slot, &state);
        let lease = is_ours.then(|| {
            let (renewed, valid_until) = watch::channel(asked_at + claim.duration);
            let mut keeper = JoinSet::new();
            keeper.spawn(keep(db.clone(), claim.clone(), renewed, wake));
            Self {
                keeper,
                db: db.clone(),
                claim,
                valid_until,
            }
        });
        Ok((lease, state))
    }

    pub fn claim(&self) -> &Claim {
        &self.claim
    }

    /// By our own clock, which goes on while the process is frozen.
    pub fn check(&self) -> Result<()> {
        if self.valid_until.has_changed().is_ok() && Instant::now() < *self.valid_until.borrow() {
            Ok(())
        } else {
            Err(lost())
        }
    }

    /// Runs `work`, and abandons it if the lease is lost.
    pub async fn guard<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut valid_until = self.valid_until.clone();
        tokio::select! {
            biased;
            () = async { while valid_until.changed().await.is_ok() {} } => Err(lost()),
            result = work => result,
        }
    }

    /// Puts a failed pass on the slot's row. One that stopped for a pause has not failed.
    pub async fn record_failure(
        &self,
        reason: Reason,
        failure: &Error,
        started: std::time::Instant,
        backoff: fn(u32) -> Duration,
    ) -> Result<()> {
        let mut tx = self.db.write().await?;
        if failure.kind == Kind::Paused {
            tx.end_push(&self.claim).await?;
        } else {
            let (error, duration) = (failure.to_string(), started.elapsed());
            let render = Render {
                reason: reason.as_str(),
                outcome: Outcome::Failed,
                duration,
                error: Some(error.clone()),
                ..Render::default()
            };
            tx.log_render(&self.claim, &render).await?;
            tx.confirm_failure(&self.claim, &error, duration, backoff).await?;
        }
        tx.commit().await
    }

    /// `may_have_pushed` is for a pass that was cut short. Our successor may have found nothing to
    /// commit just before our push landed, so it is asked to look again.
    pub async fn release(mut self, may_have_pushed: bool) {
        self.keeper.shutdown().await;
        let release = async {
            let mut tx = self.db.write().await?;
            if may_have_pushed {
                tx.request(self.claim.slot, Ask::Handover).await?;
            }
            tx.release_lease(&self.claim).await?;
            tx.commit().await
        };
        if !matches!(timeout(Duration::from_secs(5), release).await, Ok(Ok(()))) {
            debug!("cannot release the lease; it will run out");
        }
    }
}

async fn keep(db: Db, claim: Claim, renewed: watch::Sender<Instant>, wake: Arc<Notify>) {
    let mut pause = claim.duration / 3;
    loop {
        let deadline = *renewed.borrow();
        let renew = async {
            sleep(pause).await;
            let asked_at = Instant::now();
            let mut tx = db.write().await?;
            let state = tx.slot_state(claim.slot).await?;
            tx.renew_lease(&claim).await?;
            tx.commit().await?;
            Ok((asked_at, state))
        };
        let outcome = tokio::select! {
            biased;
            () = sleep_until(deadline) => return,
            outcome = renew => outcome,
        };
        match outcome {
            Ok((asked_at, state)) => {
                renewed.send_replace(asked_at + claim.duration);
                observe_queue(claim.slot, &state);
                if state.is_urgent {
                    wake.notify_one();
                }
                pause = claim.duration / 3;
            }
            Err(Error {
                kind: Kind::LeaseLost | Kind::Schema,
                ..
            }) => return,
            Err(error) => {
                debug!(%error, "cannot renew the lease");
                pause = claim.duration / 15;
            }
        }
    }
}
