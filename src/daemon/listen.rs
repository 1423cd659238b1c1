//! Wakes the loops when a request comes, at the least cost to the writers.
//!
//! NOTIFY makes commits take turns, and a transaction that has sent one can't be prepared. So writers are asked to
//! notify only while the leader sleeps, and never where the server allows two-phase commit. Whenever the leader sleeps
//! and can't count on a notification, the queue is looked at instead.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, MissedTickBehavior, interval_at, sleep};
use tracing::{debug, info, warn};

use super::MAX_RECONNECT_WAIT;
use crate::outside::postgres::Db;
use crate::outside::postgres::listener::{Listener, Notified, PING_EVERY};
use crate::support::error::Result;
use crate::worker::backoff;

/// The pause between two looks doubles from the first to the longest, since most transactions end soon.
const FIRST_PAUSE: Duration = Duration::from_millis(1);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

pub struct Bells {
    pub renderer: Arc<Notify>,
    pub cluster_loop: Arc<Notify>,
}

/// Runs until it is dropped. Each outage is one warning.
///
/// The leader sends true to `is_asleep` each time that it starts to wait for requests, and false when it stops.
pub async fn listen(db: Db, bells: Bells, mut is_asleep: watch::Receiver<bool>) {
    let mut failures = 0;
    loop {
        let error = match db.listen("fleetrender").await {
            Ok(listener) => {
                if !listener.gets_notifications {
                    info!("notifications do not arrive, as behind a transaction pooler; looking at the queue instead");
                } else if failures > 0 {
                    info!("notifications arrive again");
                }
                failures = 0;
                let mut lookout = Lookout {
                    listener,
                    bells: &bells,
                    writers_notify: false,
                    announced: None,
                };
                let Err(error) = lookout.run(&mut is_asleep).await;
                error
            }
            Err(error) => error,
        };
        if failures == 0 {
            warn!(%error, "cannot LISTEN, so changes wait for the poll");
        } else {
            debug!(%error, "still cannot LISTEN");
        }
        failures += 1;
        sleep(backoff(failures).min(MAX_RECONNECT_WAIT)).await;
    }
}

struct Lookout<'a> {
    listener: Listener,
    bells: &'a Bells,
    writers_notify: bool,
    /// The requests for which the leader was last woken. Some may outlast its pass, while a writer merges them.
    announced: Option<i64>,
}

impl Lookout<'_> {
    async fn run(&mut self, leader: &mut watch::Receiver<bool>) -> Result<Infallible> {
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        pings.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut pause = FIRST_PAUSE;
        let mut is_asleep = false;
        // Postgres does not replay what was sent while we were away.
        self.wake();
        loop {
            if !is_asleep && self.writers_notify {
                self.listener.decline_notifications().await?;
                self.writers_notify = false;
            }
            let must_look_again = is_asleep && !self.writers_notify && self.look().await?;
            tokio::select! {
                notified = self.listener.next() => match notified? {
                    Notified::ClusterLoop => self.bells.cluster_loop.notify_one(),
                    Notified::Everyone => {
                        is_asleep = false;
                        self.wake();
                    }
                },
                Ok(()) = leader.changed() => {
                    is_asleep = *leader.borrow_and_update();
                    pause = FIRST_PAUSE;
                }
                () = sleep(pause), if must_look_again => pause = (2 * pause).min(LONGEST_PAUSE),
                _ = pings.tick() => self.listener.ping().await?,
            }
        }
    }

    /// Wakes the leader if there are new requests, and else asks writers to notify. Returns whether to look again soon.
    async fn look(&mut self) -> Result<bool> {
        let mut glance = self.listener.glance().await?;
        if !glance.triggers_notify && !glance.allows_two_phase {
            // Somebody has chosen the poll.
            return Ok(false);
        }
        let is_new = |requests: Option<i64>| requests.is_some() && requests != self.announced;
        if self.listener.gets_notifications && !glance.allows_two_phase && !is_new(glance.requests) {
            self.writers_notify = self.listener.ask_for_notifications().await?;
            // A writer may have committed in silence just before that.
            if self.writers_notify {
                glance = self.listener.glance().await?;
            }
        }
        if is_new(glance.requests) {
            self.announced = glance.requests;
            self.wake();
        }
        Ok(!self.writers_notify)
    }

    fn wake(&self) {
        self.bells.renderer.notify_one();
        self.bells.cluster_loop.notify_one();
    }
}
