//! The passes of one term of the lease. `attempt.rs` has the steps of one.

mod attempt;
mod branch;
mod commit;
pub mod export;
mod gauges;
pub mod inputs;
mod mirror;
pub mod preview;
pub mod pruning;
mod read;
mod record;
mod refusals;
mod report;
mod review;
mod rollouts;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use metrics::{Counter, counter};
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, debug, error, info, info_span, warn};

use crate::outside::argo::Webhooks;
use crate::outside::git::Oid;
use crate::outside::postgres::renders::{Answer, Outcome, Render};
use crate::outside::postgres::{Db, Slot};
use crate::rollout;
use crate::settings::Settings;
use crate::support::bucket::Bucket;
use crate::support::error::{Error, Kind, Result};
use crate::support::telemetry::metrics::PASSES;
use crate::worker::{Ending, Lease, Reason, backoff, once};
use attempt::{Attempt, Attempted};
use mirror::Mirror;
use review::Requests;
pub use review::log_in;

/// How often a pass starts again because others keep pushing, before it counts as failed.
const MAX_RACES: usize = 8;

fn passes(reason: Reason, outcome: Outcome) -> Counter {
    counter!(PASSES, "reason" => reason.as_str(), "outcome" => outcome.as_str())
}

/// A series that starts at its first event hides that event from `increase`.
pub fn start_counting() {
    for reason in Reason::OF_THE_DAEMON {
        for outcome in [Outcome::Pushed, Outcome::Unchanged, Outcome::Failed] {
            passes(reason, outcome).absolute(0);
        }
    }
}

/// One full pass now, made here or by the daemon.
pub async fn render(settings: &Settings, db: &Db, stop: &CancellationToken) -> Result<Answer> {
    let webhooks = Webhooks::start(settings.argo.as_ref());
    let pass = async |lease: &Lease| {
        let mut renderer = Renderer::new(settings, db, lease, &webhooks)?;
        let mut ending = renderer.pass_with_due_wave().await?;
        if renderer.is_ready_to_merge() {
            ending = renderer.pass_with_due_wave().await?;
        }
        if let Err(error) = pruning::prune(db, lease.claim(), settings.history_keep).await {
            warn!(%error, "cannot prune the history");
        }
        Ok(ending)
    };
    let answer = once::run(settings, db, Slot::HelmRender, stop, pass).await;
    webhooks.finish().await;
    answer
}

/// What it remembers is true only while nobody else leads.
pub struct Renderer<'a> {
    settings: &'a Settings,
    db: &'a Db,
    lease: &'a Lease,
    webhooks: &'a Webhooks,
    /// Opened by the first pass, so that a full disk is a failed pass and not a failed start.
    mirror: Option<Mirror>,
    push_limit: Bucket,
    /// None unless it publishes through pull requests.
    requests: Option<Requests>,
    tips: watch::Sender<Option<Oid>>,
    rollout_news: Arc<Notify>,
}

impl<'a> Renderer<'a> {
    pub fn new(settings: &'a Settings, db: &'a Db, lease: &'a Lease, webhooks: &'a Webhooks) -> Result<Self> {
        Ok(Self {
            settings,
            db,
            lease,
            webhooks,
            mirror: None,
            push_limit: Bucket::per_minute(settings.git()?.max_pushes_per_minute, Instant::now()),
            requests: Requests::new(settings)?,
            tips: watch::Sender::new(None),
            rollout_news: Arc::default(),
        })
    }

    /// Where each pass leaves the branch.
    pub fn tips(&self) -> watch::Receiver<Option<Oid>> {
        self.tips.subscribe()
    }

    /// Rings when a pass may have opened a rollout.
    pub fn rollout_news(&self) -> Arc<Notify> {
        self.rollout_news.clone()
    }

    /// Without a daemon nothing watches a rollout. So it is judged here, after the rows have had their say.
    async fn pass_with_due_wave(&mut self) -> Result<Ending> {
        let first = self.pass(Reason::Manual).await?;
        let has_news = self.rollout_news.notified().now_or_never().is_some();
        if !has_news
            || !rollout::look_once(self.settings, self.lease.claim())
                .await?
                .has_asked_for_pass
        {
            return Ok(first);
        }
        Ok(match self.pass(Reason::Manual).await? {
            Ending::Done(Render { commit: None, .. }) => first,
            second => second,
        })
    }

    /// Whether the request that the last pass has pushed needs no review, so that another pass would merge it.
    fn is_ready_to_merge(&self) -> bool {
        self.requests.as_ref().is_some_and(Requests::is_ready_to_merge)
    }

    /// How long until the push limit allows another pass. Waiting before the snapshot lets changes gather.
    pub fn push_wait(&self) -> Option<Duration> {
        let for_host = self.requests.as_ref().and_then(Requests::wait);
        self.push_limit.wait(Instant::now()).max(for_host)
    }

    /// How long until `has_review_news` asks the host. None if there are no pull requests.
    pub fn next_look(&self) -> Option<Duration> {
        self.requests.as_ref().map(Requests::next_look)
    }

    /// Whether something has happened to a pull request that a pass must deal with.
    pub async fn has_review_news(&mut self) -> bool {
        match self.requests.as_mut().zip(self.mirror.as_mut()) {
            // A host that can't be reached gets a pass too, which puts the cause on the queue row.
            Some((requests, mirror)) => Box::pin(requests.has_news(mirror)).await.unwrap_or(true),
            None => false,
        }
    }

    /// Whether the branch may be somewhere else than the last pass left it.
    pub async fn has_tip_moved(&mut self) -> bool {
        match &mut self.mirror {
            // A remote that can't be reached gets a pass too, which puts the cause on the queue row.
            Some(mirror) => !mirror.is_current().await.unwrap_or(false),
            None => true,
        }
    }

    /// Makes one pass and records how it went.
    pub async fn pass(&mut self, reason: Reason) -> Result<Ending> {
        let started = Instant::now();
        let pass = async {
            let result = self.attempt_until_ended(reason, started).await;
            match &result {
                Ok(Ending::Done(render)) => report_success(reason, render),
                Ok(Ending::Paused) => {}
                Err(error) => self.record_failure(reason, error, started).await,
            }
            result
        };
        Box::pin(pass.instrument(info_span!("pass", reason = reason.as_str()))).await
    }

    async fn attempt_until_ended(&mut self, reason: Reason, started: Instant) -> Result<Ending> {
        let Self {
            settings,
            db,
            lease,
            webhooks,
            ..
        } = *self;
        let attempt = Attempt {
            settings,
            db,
            lease,
            webhooks,
            rollout_news: &self.rollout_news,
            reason,
            started,
        };
        let mirror = match &mut self.mirror {
            Some(mirror) => mirror,
            empty => empty.insert(Mirror::open(settings)?),
        };
        let mut has_rebuilt_cache = false;
        let mut last_refusal = None;
        for _ in 0..MAX_RACES {
            // A push that lost a race has used up its turn too.
            if let Some(wait) = self.push_limit.wait(Instant::now()) {
                tokio::time::sleep(wait).await;
            }
            match Box::pin(attempt.run(mirror, &mut self.push_limit, self.requests.as_mut())).await {
                Ok(Attempted::Done(render)) => {
                    self.tips.send_replace(mirror.tip());
                    return Ok(Ending::Done(render));
                }
                Ok(Attempted::Paused) => return Ok(Ending::Paused),
                Ok(Attempted::Overtaken) => {
                    debug!("starting again from the tip of the branch");
                    last_refusal = None;
                }
                Ok(Attempted::Refused(error)) => {
                    warn!(%error, "push protection; starting again without the tenants that it names");
                    last_refusal = Some(error);
                }
                Err(error) if error.kind == Kind::Cache => {
                    mirror.repository.discard_cache();
                    if has_rebuilt_cache {
                        return Err(error);
                    }
                    has_rebuilt_cache = true;
                    debug!(%error, "trying again with a new cache");
                }
                Err(error) => {
                    // The host's API may have refused a revoked token. For git's own refusals the repository sees to that.
                    if error.kind == Kind::Denied && self.requests.is_some() {
                        mirror.repository.forget_token();
                    }
                    return Err(error);
                }
            }
        }
        Err(last_refusal.unwrap_or_else(|| too_busy(mirror)))
    }

    async fn record_failure(&self, reason: Reason, failure: &Error, started: Instant) {
        if reason != Reason::Manual {
            error!(error = %failure, kind = ?failure.kind, "pass failed");
        }
        if let Err(error) = self.lease.record_failure(reason, failure, started, backoff).await {
            debug!(%error, "cannot record the failure");
        }
        passes(reason, Outcome::Failed).increment(1);
    }

    /// Housekeeping for when nothing waits.
    pub async fn tidy(&mut self) {
        if let Some(mirror) = &mut self.mirror {
            mirror.tidy().await;
        }
    }
}

fn too_busy(mirror: &Mirror) -> Error {
    let newest = mirror
        .newest_commit()
        .map(|commit| format!(", as for {commit}"))
        .unwrap_or_default();
    Error::failed(format!("the branch moved under {MAX_RACES} pushes in a row{newest}")).hint(
        "the branch is too busy to share; give fleetrender a branch or a repository of its own, and point Argo CD at that",
    )
}

fn report_success(reason: Reason, render: &Render) {
    let Render { summary, held, .. } = render;
    let elapsed_ms = render.duration.as_millis() as u64;
    match &render.commit {
        Some(commit) => info!(commit, summary, held, elapsed_ms, "pushed"),
        None => debug!(held, elapsed_ms, "nothing to commit"),
    }
    passes(reason, render.outcome).increment(1);
}
