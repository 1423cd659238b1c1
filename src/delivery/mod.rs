//! Follows each tenant from its commit into the cluster, and stores what it sees for everyone else to read.
//!
//! A change has arrived when its Application is Synced at a revision that holds the tenant's present lines.
//! That needs no history, and is right after a rewind, and for an Application that a commit did not concern.

mod board;
mod judge;
mod readers;
mod revisions;

use std::collections::VecDeque;
use std::time::Duration;

use futures_util::future::join_all;
use metrics::{gauge, histogram};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, block_in_place};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, info, warn};

use crate::core::fleet::Redaction;
use crate::outside::argo::{Api, ArgoSettings, Event, Name};
use crate::outside::git::{GitSettings, Oid};
use crate::outside::postgres::Db;
use crate::outside::postgres::lease::Claim;
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::support::telemetry::metrics::{ARGO_LOST, OLDEST_ON_ITS_WAY, REQUEST_TO_APPLIED, STUCK};
use crate::worker::backoff;
use board::Board;

/// How often the tracker shows that it is alive, counts what is stuck, and asks after the unhealthy.
const TICK: Duration = Duration::from_secs(5);
/// Lets a burst of events make one write.
const GATHER: Duration = Duration::from_millis(100);
const ASKED_PER_TICK: usize = 5;

/// Tracks until it is dropped.
pub struct Tracking {
    _tasks: JoinSet<()>,
}

impl Tracking {
    /// None without `argo.url`. `tips` tells where each pass left the branch.
    pub fn start(settings: &Settings, claim: &Claim, tips: watch::Receiver<Option<Oid>>) -> Result<Option<Self>> {
        let Some((argo, api)) = settings.argo.as_ref().and_then(|argo| Some((argo, Api::new(argo)?))) else {
            return Ok(None);
        };
        let git = settings.git()?;
        let tracker = Tracker {
            db: Db::new(settings.database()?.clone()),
            git: GitSettings {
                cache_dir: git.cache_dir.join("delivery"),
                ..git.clone()
            },
            argo: argo.clone(),
            api,
            redaction: settings.redaction.clone(),
            claim: claim.clone(),
            tips,
        };
        let mut tasks = JoinSet::new();
        tasks.spawn(tracker.run());
        Ok(Some(Self { _tasks: tasks }))
    }
}

impl Drop for Tracking {
    fn drop(&mut self) {
        [STUCK, OLDEST_ON_ITS_WAY, ARGO_LOST]
            .into_iter()
            .for_each(|name| gauge!(name).set(0));
    }
}

/// It shares no connection and no cache with the passes, so it can't make one wait.
struct Tracker {
    db: Db,
    git: GitSettings,
    argo: ArgoSettings,
    api: Api,
    redaction: Redaction,
    claim: Claim,
    tips: watch::Receiver<Option<Oid>>,
}

impl Tracker {
    /// A failure of the database starts it again from what is stored.
    async fn run(mut self) {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let Err(error) = self.track().await;
            if error.kind == Kind::LeaseLost {
                return;
            }
            warn!(%error, "cannot track deliveries");
            if let Err(error) = self.report(Some(&error)).await {
                debug!(%error, "cannot record that");
            }
            failures = if started.elapsed() > 12 * TICK { 1 } else { failures + 1 };
            sleep(backoff(failures)).await;
        }
    }

    async fn track(&mut self) -> Result<std::convert::Infallible> {
        let mut tx = self.db.write().await?;
        let verdicts = tx.tracked().await?;
        tx.report_tracking(&self.claim, self.argo.stuck_after, Some("Argo CD has not answered yet"))
            .await?;
        tx.commit().await?;
        let mut board = Board::open(&self.git, &self.argo.origin, verdicts)?;

        let ((sender, mut events), mut stream) = (mpsc::channel(1024), JoinSet::new());
        stream.spawn(self.api.clone().follow(sender));
        // None until Argo CD has first answered or failed.
        let mut contact: Option<Result<()>> = None;
        // Whether git has yet to be asked for the branch, and why that last failed.
        let (mut is_behind, mut git_error) = (true, None::<Error>);
        // Whether nothing could be judged in the last round.
        let mut was_blind = true;
        let (mut next_tick, mut unhealthy, mut news) = (Instant::now(), VecDeque::new(), Vec::new());
        loop {
            tokio::select! {
                1.. = events.recv_many(&mut news, 1024) => {}
                Ok(()) = self.tips.changed() => is_behind = true,
                () = sleep_until(next_tick) => {}
            }
            for event in news.drain(..) {
                match event {
                    Event::Changed(application) => board.put(*application),
                    Event::Deleted(name) => board.remove(&name),
                    Event::Complete(names) => {
                        board.keep_only(&names);
                        if !matches!(contact.replace(Ok(())), Some(Ok(()))) {
                            info!(applications = names.len(), "following Argo CD");
                            next_tick = Instant::now();
                        }
                    }
                    Event::Lost(error) => {
                        if !matches!(&contact, Some(Err(known)) if known.message == error.message) {
                            warn!(%error, "deliveries are unknown");
                        }
                        (contact, next_tick) = (Some(Err(error)), Instant::now());
                    }
                }
            }
            let is_tick = next_tick <= Instant::now();
            if is_tick || git_error.is_none() {
                let has_contact = matches!(contact, Some(Ok(())));
                if is_tick && has_contact {
                    self.ask_after(&mut unhealthy, &mut board).await;
                }
                let tip = is_behind.then(|| *self.tips.borrow_and_update());
                if is_behind || was_blind && has_contact {
                    self.read_database(&mut board, was_blind && has_contact).await?;
                }
                let read = read_git(&mut board, tip, is_tick).await;
                if let (Err(error), None) = (&read, &git_error) {
                    warn!(%error, "deliveries are unknown");
                }
                (is_behind, was_blind, git_error) = (read.is_err(), read.is_err() || !has_contact, read.err());
                if !was_blind {
                    self.store(&mut board).await?;
                }
            }
            if is_tick {
                next_tick = Instant::now() + TICK;
                if let Some(contact) = &contact {
                    self.report(contact.as_ref().err().or(git_error.as_ref())).await?;
                }
            }
            if events.is_empty() {
                sleep(GATHER).await;
            }
        }
    }

    /// While a neighbour keeps an Application unhealthy, a tenant that gets ready makes no event.
    async fn ask_after(&self, turns: &mut VecDeque<Name>, board: &mut Board) {
        let mut unhealthy = board.with_unhealthy_tenants();
        turns.retain(|name| unhealthy.remove(name));
        turns.extend(unhealthy);
        let names = Vec::from_iter(turns.drain(..turns.len().min(ASKED_PER_TICK)));
        let answers = join_all(names.iter().map(|name| timeout(TICK, self.api.application(name)))).await;
        answers
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|application| board.put(application));
    }

    /// Before git is read, so that git is never the older of the two.
    async fn read_database(&self, board: &mut Board, was_blind: bool) -> Result<()> {
        let mut tx = self.db.write().await?;
        board.set_removals(tx.removals().await?);
        if was_blind {
            board.doubt(tx.changed_unseen().await?);
        }
        tx.commit().await
    }

    async fn store(&self, board: &mut Board) -> Result<()> {
        let (doubted, changes) = (board.take_doubted(), block_in_place(|| board.changes(&self.redaction)));
        if doubted.is_empty() && changes.is_empty() {
            return Ok(());
        }
        let mut tx = self.db.write().await?;
        tx.store_tracked(&doubted).await?;
        let waits = tx.store_tracked(&changes).await?;
        tx.end_removals(&board.ended_removals(&changes)).await?;
        tx.report_tracking(&self.claim, self.argo.stuck_after, None).await?;
        tx.commit().await?;
        waits
            .into_iter()
            .for_each(|seconds| histogram!(REQUEST_TO_APPLIED).record(seconds));
        board.remember(changes);
        Ok(())
    }

    async fn report(&self, error: Option<&Error>) -> Result<()> {
        gauge!(ARGO_LOST).set(u8::from(error.is_some()));
        let mut tx = self.db.write().await?;
        tx.report_tracking(
            &self.claim,
            self.argo.stuck_after,
            error.map(Error::to_string).as_deref(),
        )
        .await?;
        let (stuck, oldest) = tx.undelivered().await?;
        gauge!(STUCK).set(stuck as f64);
        gauge!(OLDEST_ON_ITS_WAY).set(oldest);
        tx.commit().await
    }
}

/// `tip` is none if the branch has not moved, and holds none if it is not known where to.
async fn read_git(board: &mut Board, tip: Option<Option<Oid>>, is_tick: bool) -> Result<()> {
    if let Some(tip) = tip {
        board.move_to(tip).await?;
    }
    if is_tick {
        board.tidy().await?;
    }
    board.read_revisions().await
}
