//! The leader's loop. A wake-up carries no data: each one reads the queue, and `agenda.rs` decides.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use super::MAX_RECONNECT_WAIT;
use super::agenda::{Agenda, Step, Timers, decide};
use crate::outside::postgres::queue::SlotState;
use crate::outside::postgres::{Db, Slot};
use crate::pass::Renderer;
use crate::settings::Settings;
use crate::support::error::{Kind, Result};
use crate::worker::{Ending, Lease, Reason, backoff, read_slot};

/// How long a pass may go on after SIGTERM. With the lease's release and the webhooks it stays within Kubernetes' 30 s.
const GRACE: Duration = Duration::from_secs(10);
/// More waiting requests than this are merged into one.
const MAX_WAITING: i64 = 500;

/// What the leader shares with `listen.rs`.
pub struct WakeUp {
    pub bell: Arc<Notify>,
    /// Whether a request would start a pass at once.
    pub is_asleep: watch::Sender<bool>,
}

pub struct Leader<'a> {
    settings: &'a Settings,
    db: &'a Db,
    lease: &'a Lease,
    wake_up: &'a WakeUp,
    renderer: Renderer<'a>,
    agenda: Agenda,
    next_poll: Instant,
    /// Only for the log.
    was_paused: bool,
    is_in_pass: bool,
}

impl<'a> Leader<'a> {
    pub fn new(
        settings: &'a Settings,
        db: &'a Db,
        lease: &'a Lease,
        wake_up: &'a WakeUp,
        renderer: Renderer<'a>,
    ) -> Self {
        Self {
            settings,
            db,
            lease,
            wake_up,
            renderer,
            agenda: Agenda {
                owed: Some(Reason::Start),
                ..Agenda::default()
            },
            next_poll: Instant::now() + settings.poll_interval,
            was_paused: false,
            is_in_pass: false,
        }
    }

    /// Whether `lead` ended in the middle of a pass, which may have pushed.
    pub fn was_cut_short(&self) -> bool {
        self.is_in_pass
    }

    /// Returns Ok when asked to stop.
    pub async fn lead(&mut self, stop: &CancellationToken) -> Result<()> {
        while let Some(reason) = stop.run_until_cancelled(self.wait_for_reason()).await {
            let reason = reason?;
            self.agenda.owed = None;
            self.agenda.woken_by = None;
            self.is_in_pass = true;
            let grace_ends = async {
                stop.cancelled().await;
                sleep(GRACE).await;
            };
            let result = tokio::select! {
                result = self.renderer.pass(reason) => result,
                () = grace_ends => {
                    warn!("abandoning the pass; its requests stay in the queue");
                    return Ok(());
                }
            };
            match result {
                Ok(Ending::Done(_)) => {
                    self.agenda.failures = 0;
                    self.wake_cluster_loop().await;
                }
                Ok(Ending::Paused) => self.agenda.owed = Some(reason),
                Err(error) if matches!(error.kind, Kind::LeaseLost | Kind::Schema) => return Err(error),
                Err(_) => {
                    self.agenda.owed = Some(Reason::Retry);
                    self.agenda.failures += 1;
                }
            }
            self.is_in_pass = false;
        }
        Ok(())
    }

    /// It may run in another replica, and writers notify only a leader that sleeps.
    async fn wake_cluster_loop(&self) {
        let waking = async {
            let mut tx = self.db.write().await?;
            tx.wake_cluster_loop().await?;
            tx.commit().await
        };
        if self.settings.provision().is_ok()
            && let Err(error) = waking.await
        {
            debug!(%error, "the cluster loop waits for its poll");
        }
    }

    async fn wait_for_reason(&mut self) -> Result<Reason> {
        let timers = Timers {
            poll_interval: self.settings.poll_interval,
            stale_after: self.settings.stale_after,
        };
        let backoff_ends = (self.agenda.failures > 0).then(|| Instant::now() + backoff(self.agenda.failures));
        loop {
            let queue = self.wait_for_queue().await?;
            self.agenda.backoff_left = backoff_ends.and_then(|end| end.checked_duration_since(Instant::now()));
            match decide(&self.agenda, &queue, &timers) {
                Step::Pass(reason) => match self.renderer.push_wait() {
                    Some(wait) => sleep(wait).await,
                    None => return Ok(reason),
                },
                Step::Wait(wait) => self.wait(wait).await,
                Step::Idle { wait, checks_tip } => {
                    if checks_tip && self.renderer.has_tip_moved().await {
                        self.agenda.owed = Some(Reason::Tip);
                        continue;
                    }
                    if self.renderer.has_review_news().await {
                        self.agenda.owed = Some(Reason::Review);
                        continue;
                    }
                    let wait = self.renderer.next_look().map_or(wait, |look| look.min(wait));
                    self.renderer.tidy().await;
                    self.wake_up.is_asleep.send_replace(true);
                    self.wait(wait).await;
                    self.wake_up.is_asleep.send_replace(false);
                }
            }
        }
    }

    /// Outlasts an outage of the database.
    async fn wait_for_queue(&mut self) -> Result<SlotState> {
        let mut failures = 0;
        loop {
            match self.read_queue().await {
                Ok(queue) => return Ok(queue),
                Err(error) if error.kind == Kind::Schema => return Err(error),
                Err(error) => warn!(%error, "cannot read the queue"),
            }
            // It may come back as another database, a restored one.
            self.agenda.owed.get_or_insert(Reason::Retry);
            failures += 1;
            self.wait(backoff(failures).min(MAX_RECONNECT_WAIT)).await;
        }
    }

    async fn read_queue(&mut self) -> Result<SlotState> {
        let queue = read_slot(self.db, Slot::HelmRender).await?;
        if queue.is_paused != self.was_paused {
            info!("{}", if queue.is_paused { "paused" } else { "resumed" });
            self.was_paused = queue.is_paused;
        }

        let has_too_many_requests = queue.waiting > MAX_WAITING;
        // No pass is under way, so this is left from one whose end could not be recorded.
        let has_stale_push = queue.is_pushing;
        let is_stale = queue.stale_in(self.settings.stale_after).is_none();
        let has_unserved_slot = self.settings.provision().is_err() && (queue.is_other_asked || is_stale);
        if has_too_many_requests || has_stale_push || has_unserved_slot {
            let mut tx = self.db.write().await?;
            if has_too_many_requests {
                tx.merge_requests().await?;
            }
            if has_stale_push {
                tx.end_push(self.lease.claim()).await?;
            }
            if has_unserved_slot {
                tx.clear_unserved_cluster_slot().await?;
            }
            tx.commit().await?;
        }
        Ok(queue)
    }

    async fn wait(&mut self, wait: Duration) {
        self.agenda.woken_by = tokio::select! {
            biased;
            () = sleep_until(self.next_poll) => {
                self.next_poll = Instant::now() + self.settings.poll_interval;
                Some(Reason::Poll)
            }
            () = self.wake_up.bell.notified() => Some(Reason::Notify),
            () = sleep(wait) => None,
        };
    }
}
