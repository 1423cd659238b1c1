//! Watches the open rollout, beside the leader's passes and never in their way.
//!
//! It gathers what Argo CD and the gate say, and stores the judge's verdict. It asks for a pass only when a wave is
//! due or must be reverted, so a rollout that waits makes none.

mod gauges;
mod health;

use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::{info, warn};

use crate::core::plan::rollout::{Blindness, Evidence, Rollout, Status, Verdict, judge};
use crate::outside::postgres::lease::Claim;
use crate::outside::postgres::rollouts::Judged;
use crate::outside::postgres::{Ask, Db, DbSettings, LeasedTx, Slot};
use crate::settings::Settings;
use crate::support::error::Result;
use gauges::Gauges;

const GATE_TIMEOUT: Duration = Duration::from_secs(10);
/// Between two looks. It is a tenth of the soak or the deadline, within these bounds.
const SHORTEST_REST: Duration = Duration::from_millis(100);
const LONGEST_REST: Duration = Duration::from_secs(5);
/// On a huge rollout it rests longer, so that it takes at most a tenth of a connection's time.
const REST_PER_WORK: u32 = 10;

/// It has connections of its own, so that a gate that hangs uses up none of a pass.
struct Watcher<'a> {
    settings: &'a Settings,
    claim: &'a Claim,
    db: Db,
    gate_db: Db,
}

/// What came of one look.
#[derive(Default)]
pub struct Look {
    pub has_asked_for_pass: bool,
    /// When to look again. None if no rollout is open.
    next_in: Option<Duration>,
}

/// For the leader. `news` rings when a pass may have opened a rollout. It runs until it is dropped.
pub async fn watch(settings: Arc<Settings>, database: DbSettings, claim: Claim, news: Arc<Notify>) {
    let watcher = Watcher::new(&settings, &database, &claim);
    let gauges = Gauges::new();
    news.notified().await;
    loop {
        match Box::pin(watcher.look(Some(&gauges))).await {
            Ok(Look {
                next_in: Some(rest), ..
            }) => sleep(rest).await,
            Ok(Look { next_in: None, .. }) => news.notified().await,
            Err(error) => {
                warn!(%error, "cannot judge the rollout");
                sleep(watcher.rest().max(Duration::from_secs(1))).await;
            }
        }
    }
}

/// For a pass without a daemon.
pub async fn look_once(settings: &Settings, claim: &Claim) -> Result<Look> {
    let watcher = Watcher::new(settings, settings.database()?, claim);
    let look = watcher.look(None).await;
    watcher.db.close().await;
    watcher.gate_db.close().await;
    look
}

/// The tenants that the gate names. None if there is no gate.
pub async fn run_gate(settings: &Settings, db: &Db) -> Option<Result<Vec<String>>> {
    let gate = settings.rollout_gate.as_ref()?;
    let running = async {
        let mut tx = db.read().await?;
        let named = tx.run_gate(gate).await?;
        tx.commit().await.map(|()| named)
    };
    Some(running.await)
}

/// For `run_gate`.
pub fn gate_database(database: &DbSettings) -> Db {
    Db::new(DbSettings {
        timeout: database.timeout.min(GATE_TIMEOUT),
        ..database.clone()
    })
}

impl<'a> Watcher<'a> {
    fn new(settings: &'a Settings, database: &DbSettings, claim: &'a Claim) -> Self {
        Self {
            settings,
            claim,
            db: Db::new(database.clone()),
            gate_db: gate_database(database),
        }
    }

    fn rest(&self) -> Duration {
        let rollout = &self.settings.rollout;
        (rollout.soak.min(rollout.deadline) / 10).clamp(SHORTEST_REST, LONGEST_REST)
    }

    async fn look(&self, gauges: Option<&Gauges>) -> Result<Look> {
        let mut tx = self.db.read().await?;
        let before = tx.rollout_control().await?;
        let barred = if before.has_barred_tenants {
            tx.barred_tenants().await?
        } else {
            0
        };
        let asked_at = tx.now().await?;
        tx.commit().await?;
        gauges.inspect(|gauges| gauges.set_barred(barred));
        let Some(first_seen) = before.open() else {
            gauges.inspect(|gauges| gauges.clear_rollout());
            return Ok(Look::default());
        };

        // Before the lock, which a pass may need.
        let gate = match first_seen.status {
            Status::Reverted => None,
            _ => run_gate(self.settings, &self.gate_db).await,
        };
        let started = Instant::now();
        let mut tx = self.db.leased(self.claim).await?;
        tx.lock_rollouts().await?;
        let has_thawed = before.frozen_until.is_some() && tx.end_lapsed_freeze().await?;
        let control = tx.rollout_control().await?;
        // The gate's answer is of no use for a wave or a rollout that it was not asked about.
        let is_same =
            |it: &&Rollout| (it.id, it.status, it.released) == (first_seen.id, first_seen.status, first_seen.released);
        let Some(rollout) = control.open().filter(is_same) else {
            return Ok(Look {
                has_asked_for_pass: false,
                next_in: Some(SHORTEST_REST),
            });
        };

        let mut judged = tx.judged(rollout.id).await?;
        let mut look = Look {
            has_asked_for_pass: has_thawed,
            next_in: None,
        };
        let mut rest = self.rest();
        let mut status = rollout.status;
        if status != Status::Reverted {
            let blindness = self.blindness(&judged, gate.as_ref(), asked_at);
            let named = gate.and_then(Result::ok);
            let verdict = self
                .verdict(&mut tx, rollout, &judged, blindness, named.as_deref())
                .await?;
            tx.store_verdict(rollout, &verdict, named.as_deref()).await?;
            report(rollout, &judged, &verdict);
            look.has_asked_for_pass |= verdict.needs_pass(rollout, control.freeze());
            // The pass closes the pull request of the next wave, before somebody merges it.
            look.has_asked_for_pass |= verdict.status != rollout.status && judged.awaits_push;
            if let Some(soak_ends) = verdict.soak_ends {
                rest = rest.min(soak_ends.duration_since(judged.now).unsigned_abs());
            }
            judged.failed += verdict.trials.iter().filter(|it| it.failure.is_some()).count() as u64;
            (status, judged.clocks) = (verdict.status, verdict.clocks);
        }
        if look.has_asked_for_pass {
            tx.request(Slot::HelmRender, Ask::Due).await?;
        }
        tx.commit().await?;
        gauges.inspect(|gauges| gauges.set_rollout(rollout, status, &judged, control.freeze(), &self.settings.rollout));
        look.next_in = Some(rest.max(started.elapsed() * REST_PER_WORK));
        Ok(look)
    }

    /// A command may lack the daemon's settings, and must not pass a wave that the daemon would judge.
    fn follows_argo(&self, judged: &Judged) -> bool {
        self.settings.follows_argo() || judged.has_tracker
    }

    fn blindness(&self, judged: &Judged, gate: Option<&Result<Vec<String>>>, asked_at: Timestamp) -> Option<Blindness> {
        let (reason, since) = if !self.settings.rollout.is_on() {
            let reason = "rollout.keys is not set; set it again, or run `fleetrender rollout promote` until it ends";
            (reason.to_owned(), asked_at)
        } else if let Some(Err(error)) = gate {
            (format!("rollout.gate fails: {}", error.message), asked_at)
        } else if let Some(error) = &judged.tracking_error {
            (
                format!("Argo CD can't be seen: {error}"),
                judged.argo_seen_at.unwrap_or(asked_at),
            )
        } else if self.follows_argo(judged) && !judged.has_tracker {
            ("no daemon is following Argo CD".to_owned(), asked_at)
        } else {
            return None;
        };
        Some(Blindness { reason, since })
    }

    async fn verdict(
        &self,
        tx: &mut LeasedTx,
        rollout: &Rollout,
        judged: &Judged,
        blindness: Option<Blindness>,
        named_by_gate: Option<&[String]>,
    ) -> Result<Verdict> {
        let follows_argo = self.follows_argo(judged);
        let mut sightings = Vec::new();
        if blindness.is_none() {
            sightings = tx
                .sightings(rollout.id, named_by_gate.unwrap_or_default(), follows_argo)
                .await?;
        }
        let ignored = self.settings.ignored_clusters();
        let evidence = Evidence {
            now: judged.now,
            blindness,
            trials: sightings
                .into_iter()
                .map(|it| health::of(it, follows_argo, ignored))
                .collect(),
            failures: judged.unaccepted_failures,
            awaits_push: judged.awaits_push,
            goes_by_time_alone: !follows_argo && !self.settings.rollout.has_gate,
        };
        Ok(judge(rollout, &judged.clocks, evidence, &self.settings.rollout))
    }
}

fn report(rollout: &Rollout, judged: &Judged, verdict: &Verdict) {
    let (id, message) = (rollout.id.0, &verdict.message);
    if verdict.status != rollout.status {
        warn!(rollout = id, status = ?verdict.status, reason = message, "the rollout has failed");
    } else if verdict.status == Status::Running
        && verdict.clocks.blind_since.is_some()
        && judged.clocks.blind_since.is_none()
    {
        warn!(rollout = id, reason = message, "the rollout is paused");
    } else if verdict.is_wave_due && !rollout.is_wave_due && rollout.wave() > 0 {
        info!(rollout = id, wave = rollout.wave(), "the wave has passed");
    }
}
