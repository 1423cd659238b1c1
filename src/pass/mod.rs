//! One pass: remote tip, snapshot, plan, commit, push, acknowledge. The order is the proof.
//!
//! The tip is learnt before the snapshot and the push is a compare-and-swap on it, so whoever read older
//! rows than a commit that landed cannot land after it. Requests are acknowledged only once the remote
//! has the commit, so a pass that dies anywhere loses nothing.

mod bucket;
pub mod export;
pub mod gather;
pub mod inputs;
mod mirror;
pub mod preview;
mod publish;
mod roll;

use std::time::{Duration, Instant};

use metrics::{Counter, counter};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info, info_span};

use crate::outside::argo::Webhooks;
use crate::outside::git::Oid;
use crate::outside::postgres::ledger::{Answer, Outcome, Render};
use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::support::telemetry::metrics::PASSES;
use crate::worker::{Lease, Reason, backoff, once};
use bucket::Bucket;
use mirror::Mirror;
use publish::Attempt;
use roll::Roll;

/// How often a pass starts again because others keep pushing, before it counts as failed.
const MAX_RACES: usize = 8;

fn passes(reason: Reason, outcome: Outcome) -> Counter {
    counter!(PASSES, "reason" => reason.as_str(), "outcome" => outcome.as_str())
}

/// A series that starts at its first event hides that event from `increase`.
pub fn start_counting() {
    for reason in [
        Reason::Start,
        Reason::Notify,
        Reason::Poll,
        Reason::Stale,
        Reason::Tip,
        Reason::Retry,
    ] {
        for outcome in [Outcome::Pushed, Outcome::Unchanged, Outcome::Failed] {
            passes(reason, outcome).absolute(0);
        }
    }
}

/// One full pass now, made here or by the daemon.
pub async fn render(settings: &Settings, db: &Db, stop: &CancellationToken) -> Result<Answer> {
    let mut webhooks = Webhooks::default();
    let pass = async |lease: &Lease| {
        let mut renderer = Renderer::new(settings, db, lease)?;
        let render = renderer.pass(Reason::Manual).await;
        webhooks = renderer.webhooks;
        render
    };
    let answer = once::run(settings, db, Slot::HelmRender, stop, pass).await;
    stop.run_until_cancelled(webhooks.finish()).await;
    answer
}

/// Makes the passes of one term of the lease. What it remembers is true only while nobody else leads.
pub struct Renderer<'a> {
    settings: &'a Settings,
    db: &'a Db,
    lease: &'a Lease,
    /// Opened by the first pass, so that a full disk is a failed pass and not a failed start.
    mirror: Option<Mirror>,
    bucket: Bucket,
    roll: Roll,
    webhooks: Webhooks,
    tips: watch::Sender<Option<Oid>>,
}

impl<'a> Renderer<'a> {
    pub fn new(settings: &'a Settings, db: &'a Db, lease: &'a Lease) -> Result<Self> {
        let bucket = Bucket::new(settings.git()?.max_pushes_per_minute, Instant::now());
        let (webhooks, tips) = (
            settings.argo.as_ref().map(Webhooks::start).unwrap_or_default(),
            watch::Sender::new(None),
        );
        Ok(Self {
            settings,
            db,
            lease,
            mirror: None,
            bucket,
            roll: Roll::default(),
            webhooks,
            tips,
        })
    }

    /// Where each pass leaves the branch.
    pub fn tips(&self) -> watch::Receiver<Option<Oid>> {
        self.tips.subscribe()
    }

    /// How long until the push rate allows another pass. Waiting before the snapshot lets changes gather.
    pub fn push_wait(&self) -> Option<Duration> {
        self.bucket.wait(Instant::now())
    }

    /// Whether the branch may be somewhere else than the last pass left it.
    pub async fn has_tip_moved(&mut self) -> bool {
        match &mut self.mirror {
            // A remote that can't be reached gets a pass too, which puts the cause on the queue row.
            Some(mirror) => !mirror.confirm_tip().await.unwrap_or(false),
            None => true,
        }
    }

    /// Makes one pass and records how it went.
    pub async fn pass(&mut self, reason: Reason) -> Result<Render> {
        let started = Instant::now();
        async {
            let result = self.until_settled(reason, started).await;
            let elapsed_ms = started.elapsed().as_millis() as u64;
            match &result {
                Ok(Render {
                    commit: Some(commit),
                    summary,
                    held,
                    ..
                }) => {
                    info!(commit, summary, held, elapsed_ms, "pushed")
                }
                Ok(Render { held, .. }) => debug!(held, elapsed_ms, "nothing to commit"),
                Err(error) => self.record_failure(reason, error, started).await,
            }
            if !matches!(&result, Err(Error { kind: Kind::Paused, .. })) {
                passes(reason, result.as_ref().map_or(Outcome::Failed, |render| render.outcome)).increment(1);
            }
            result
        }
        .instrument(info_span!("pass", reason = reason.as_str()))
        .await
    }

    async fn until_settled(&mut self, reason: Reason, started: Instant) -> Result<Render> {
        let mirror = match &mut self.mirror {
            Some(mirror) => mirror,
            empty => empty.insert(Mirror::open(self.settings)?),
        };
        let mut is_cache_new = false;
        for _ in 0..MAX_RACES {
            // A push that lost a race has used up its turn too.
            if let Some(wait) = self.bucket.wait(Instant::now()) {
                tokio::time::sleep(wait).await;
            }
            let attempt = Attempt {
                settings: self.settings,
                db: self.db,
                lease: self.lease,
                mirror,
                bucket: &mut self.bucket,
                webhooks: &self.webhooks,
                reason,
                started,
            };
            match attempt.run().await {
                Ok(Some(render)) => {
                    self.tips.send_replace(mirror.tip.as_ref().and_then(|tip| tip.commit));
                    self.roll.call(mirror, self.settings.capacity);
                    return Ok(render);
                }
                Ok(None) => debug!("the branch has moved; starting again from its tip"),
                Err(error) => {
                    mirror.forget_tip();
                    if error.kind == Kind::Cache {
                        mirror.repository.discard_cache();
                    }
                    if error.kind != Kind::Cache || std::mem::replace(&mut is_cache_new, true) {
                        return Err(error);
                    }
                    debug!(%error, "trying again with a new cache");
                }
            }
            mirror.forget_tip();
        }
        Err(
            Error::failed(format!("the branch moved under {MAX_RACES} pushes in a row"))
                .hint("find out what else keeps pushing to it"),
        )
    }

    async fn record_failure(&self, reason: Reason, failure: &Error, started: Instant) {
        if failure.kind != Kind::Paused && reason != Reason::Manual {
            error!(error = %failure, "pass failed");
        }
        if let Err(error) = self.lease.record_failure(reason, failure, started, backoff).await {
            debug!(%error, "cannot record the failure");
        }
    }

    /// Housekeeping for when nothing waits.
    pub async fn tidy(&mut self) {
        if let Some(mirror) = &mut self.mirror {
            mirror.tidy().await;
        }
    }
}
