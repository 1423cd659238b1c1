//! The leader's loop. A wake-up carries no data: each one reads the queue, and that decides.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use super::MAX_RECONNECT_WAIT;
use crate::delivery::Tracking;
use crate::outside::postgres::Db;
use crate::outside::postgres::queue::SlotState;
use crate::pass::Renderer;
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::worker::{Lease, Reason, backoff, observe_queue};

/// How long a pass may go on after SIGTERM. With releasing the lease it stays within Kubernetes' 30 s.
const GRACE: Duration = Duration::from_secs(10);
/// More waiting requests than this are merged into one.
const MAX_WAITING: i64 = 500;

pub struct Leader<'a> {
    settings: &'a Settings,
    db: &'a Db,
    lease: &'a Lease,
    wake: &'a Notify,
    stop: &'a CancellationToken,
    renderer: Renderer<'a>,
    _tracking: Option<Tracking>,
    /// A pass that is due whatever the queue says.
    owed: Option<Reason>,
    /// What last ended a wait, until a pass has answered it.
    woken_by: Option<Reason>,
    next_poll: Instant,
    /// Failures in a row. Counted here too, since the database may not hear of them.
    failures: u32,
    was_paused: bool,
    is_in_pass: bool,
}

enum Step {
    Pass(Reason),
    /// Until this much time has gone, or the poll, or a notification.
    Wait(Duration),
}

impl<'a> Leader<'a> {
    pub fn new(
        settings: &'a Settings,
        db: &'a Db,
        lease: &'a Lease,
        wake: &'a Notify,
        stop: &'a CancellationToken,
    ) -> Result<Self> {
        let (renderer, next_poll) = (
            Renderer::new(settings, db, lease)?,
            Instant::now() + settings.poll_interval,
        );
        Ok(Self {
            settings,
            db,
            lease,
            wake,
            stop,
            _tracking: Tracking::start(settings, lease.claim(), renderer.tips())?,
            renderer,
            owed: Some(Reason::Start),
            woken_by: None,
            next_poll,
            failures: 0,
            was_paused: false,
            is_in_pass: false,
        })
    }

    pub fn was_cut_short(&self) -> bool {
        self.is_in_pass
    }

    /// Returns Ok when asked to stop.
    pub async fn lead(&mut self) -> Result<()> {
        let stop = self.stop;
        while let Some(reason) = stop.run_until_cancelled(self.next_reason()).await.transpose()? {
            (self.owed, self.woken_by, self.is_in_pass) = (None, None, true);
            let result = tokio::select! {
                result = self.renderer.pass(reason) => result,
                () = async { stop.cancelled().await; sleep(GRACE).await } => {
                    warn!("abandoning the pass; its requests stay in the queue");
                    return Ok(());
                }
            };
            match result {
                Ok(_) => self.failures = 0,
                Err(
                    error @ Error {
                        kind: Kind::LeaseLost | Kind::Schema,
                        ..
                    },
                ) => return Err(error),
                Err(Error { kind: Kind::Paused, .. }) => self.owed = Some(reason),
                Err(_) => (self.owed, self.failures) = (Some(Reason::Retry), self.failures + 1),
            }
            self.is_in_pass = false;
        }
        Ok(())
    }

    async fn next_reason(&mut self) -> Result<Reason> {
        let (mut outages, not_before) = (
            0,
            Instant::now()
                + if self.failures > 0 {
                    backoff(self.failures)
                } else {
                    Duration::ZERO
                },
        );
        loop {
            let step = match self.read_queue().await {
                Ok(state) => self.decide(&state, not_before).await,
                Err(error) if error.kind == Kind::Schema => return Err(error),
                Err(error) => {
                    warn!(%error, "cannot read the queue");
                    // It may come back as another database, a restored one.
                    self.owed.get_or_insert(Reason::Retry);
                    outages += 1;
                    Step::Wait(backoff(outages).min(MAX_RECONNECT_WAIT))
                }
            };
            match step {
                Step::Pass(reason) => match self.renderer.push_wait() {
                    Some(wait) => sleep(wait).await,
                    None => return Ok(reason),
                },
                Step::Wait(wait) => self.wait(wait).await,
            }
        }
    }

    async fn read_queue(&self) -> Result<SlotState> {
        let mut tx = self.db.write().await?;
        let state = tx.slot_state(self.lease.claim().slot).await?;
        if state.waiting > MAX_WAITING {
            tx.merge_requests().await?;
        }
        // No pass is under way, so this is left from one whose end could not be recorded.
        if state.is_pushing {
            tx.end_push(self.lease.claim()).await?;
        }
        let is_stale = state.stale_in(self.settings.stale_after).is_none();
        if self.settings.provision().is_err() && (state.is_other_asked || is_stale) {
            tx.clear_unserved_cluster_slot().await?;
        }
        tx.commit().await?;
        observe_queue(self.lease.claim().slot, &state);
        Ok(state)
    }

    async fn decide(&mut self, state: &SlotState, not_before: Instant) -> Step {
        if std::mem::replace(&mut self.was_paused, state.is_paused) != state.is_paused {
            info!("{}", if state.is_paused { "paused" } else { "resumed" });
        }
        if state.is_paused {
            return Step::Wait(self.settings.poll_interval);
        }
        // The queue row's time is the one that operators see. Ours counts only if it could not be written.
        let retry_in = if state.attempts > 0 && state.attempts.unsigned_abs() >= self.failures {
            state.retry_in().filter(|_| !state.is_urgent)
        } else {
            not_before.checked_duration_since(Instant::now())
        };
        if let Some(wait) = retry_in.filter(|_| self.owed != Some(Reason::Start)) {
            return Step::Wait(wait);
        }
        let requested = self.woken_by.filter(|_| state.waiting > 0);
        match (self.owed, state.stale_in(self.settings.stale_after), requested) {
            (Some(reason), ..) => Step::Pass(reason),
            _ if state.attempts > 0 => Step::Pass(Reason::Retry),
            (_, None, _) => Step::Pass(Reason::Stale),
            (.., Some(reason)) => Step::Pass(reason),
            (_, Some(stale_in), None) => {
                if self.woken_by.take() == Some(Reason::Poll) && self.renderer.has_tip_moved().await {
                    return Step::Pass(*self.owed.insert(Reason::Tip));
                }
                self.renderer.tidy().await;
                Step::Wait(stale_in)
            }
        }
    }

    async fn wait(&mut self, wait: Duration) {
        self.woken_by = tokio::select! {
            biased;
            () = sleep_until(self.next_poll) => {
                self.next_poll = Instant::now() + self.settings.poll_interval;
                Some(Reason::Poll)
            }
            () = self.wake.notified() => Some(Reason::Notify),
            () = sleep(wait) => None,
        };
    }
}
