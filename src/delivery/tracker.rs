//! The tracker's loop. It gathers news from Argo CD and git, and stores what the comparison makes of it.

use std::collections::{HashSet, VecDeque};
use std::convert::Infallible;
use std::time::Duration;

use futures_util::future::join_all;
use metrics::{gauge, histogram};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinSet, block_in_place};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, info, warn};

use super::comparison::Comparison;
use super::connectivity::{Connectivity, Report, Round};
use crate::core::tenant::{Layout, Redaction, TenantId};
use crate::outside::argo::{Api, ArgoSettings, Event, Name};
use crate::outside::git::{GitSettings, Oid};
use crate::outside::postgres::Db;
use crate::outside::postgres::lease::Claim;
use crate::support::error::{Context, Error, Kind, Result};
use crate::support::telemetry::metrics::{ARGO_LOST, OLDEST_ON_ITS_WAY, REQUEST_TO_APPLIED, STUCK, STUCK_MOVES};
use crate::worker::backoff;

/// How often the tracker shows that it is alive, counts what is stuck, frees namespaces and polls the unhealthy.
const TICK: Duration = Duration::from_secs(5);
/// Lets a burst of events make one write.
const GATHER: Duration = Duration::from_millis(100);
const MAX_EVENTS: usize = 1024;
const MAX_LOGGED: usize = 10;
const POLLED_PER_TICK: usize = 5;
/// A tracker that has worked for this long starts its back-off afresh.
const STEADY: Duration = Duration::from_secs(60);

/// It shares no connection and no cache with the passes, so it can't make one wait.
pub struct Tracker {
    pub db: Db,
    pub git: GitSettings,
    pub argo: ArgoSettings,
    pub api: Api,
    pub layout: Layout,
    /// `guard.window`.
    pub window: Duration,
    pub redaction: Redaction,
    pub claim: Claim,
    pub tips: watch::Receiver<Option<Oid>>,
    /// Those that the log has been told of.
    pub stuck_moves: HashSet<TenantId>,
}

/// All that a failure of the database throws away.
struct Session {
    comparison: Comparison,
    connectivity: Connectivity,
    next_tick: Instant,
    /// The Applications with unhealthy tenants, in the order in which they will be polled.
    poll_queue: VecDeque<Name>,
}

impl Tracker {
    /// Returns once the lease is lost. Any other failure starts it again from what is stored.
    pub async fn run(mut self) -> Error {
        let mut failures = 0;
        loop {
            let started = Instant::now();
            let mut stream = JoinSet::new();
            let Err(error) = Box::pin(self.track(&mut stream)).await;
            stream.shutdown().await;
            if error.kind == Kind::LeaseLost {
                return error;
            }
            warn!(%error, "cannot track deliveries");
            if let Err(error) = self.report(Some(&error.to_string())).await {
                debug!(%error, "cannot record that");
            }
            failures = if started.elapsed() > STEADY { 1 } else { failures + 1 };
            sleep(backoff(failures)).await;
        }
    }

    async fn track(&mut self, stream: &mut JoinSet<()>) -> Result<Infallible> {
        let mut session = self.start_session().await?;
        let (sender, mut events) = mpsc::channel(MAX_EVENTS);
        stream.spawn(self.api.clone().follow(sender));
        loop {
            let mut news = Vec::new();
            tokio::select! {
                1.. = events.recv_many(&mut news, MAX_EVENTS) => {}
                Ok(()) = self.tips.changed() => session.connectivity.branch_moved(),
                Some(ended) = stream.join_next() => ended.context("the stream from Argo CD has crashed")?,
                () = sleep_until(session.next_tick) => {}
            }
            news.into_iter().for_each(|event| session.take_in(event));

            let is_tick = session.next_tick <= Instant::now();
            if let Some(round) = session.connectivity.next_round(is_tick) {
                self.run_round(&mut session, round, is_tick).await?;
            }
            if is_tick {
                session.next_tick = Instant::now() + TICK;
                match session.connectivity.report() {
                    Report::NothingYet => {}
                    Report::Connected => self.report(None).await?,
                    Report::Failed(error) => self.report(Some(error)).await?,
                }
            }
            if events.is_empty() {
                sleep(GATHER).await;
            }
        }
    }

    async fn start_session(&self) -> Result<Session> {
        let mut tx = self.db.leased(&self.claim).await?;
        let verdicts = tx.tracked().await?;
        tx.report_tracking(self.argo.stuck_after, Some("Argo CD has not answered yet"))
            .await?;
        tx.commit().await?;
        Ok(Session {
            comparison: Comparison::open(&self.git, &self.argo, self.layout, verdicts)?,
            connectivity: Connectivity::default(),
            next_tick: Instant::now(),
            poll_queue: VecDeque::new(),
        })
    }

    async fn run_round(&mut self, session: &mut Session, round: Round, is_tick: bool) -> Result<()> {
        if round.polls_unhealthy {
            self.poll_unhealthy(session).await;
        }
        let Session {
            comparison,
            connectivity,
            ..
        } = session;
        let tip = if round.fetches_branch {
            *self.tips.borrow_and_update()
        } else {
            None
        };
        // Before git is read, so that git is never the older of the two.
        if round.reads_removals {
            let mut tx = self.db.leased(&self.claim).await?;
            comparison.set_removals(tx.removals().await?);
            if round.drops_stale_verdicts {
                comparison.drop_verdicts(tx.changed_unseen().await?);
            }
            tx.commit().await?;
        }

        let reading = async {
            if round.fetches_branch {
                comparison.move_to(tip).await?;
            }
            if is_tick {
                comparison.tidy().await?;
            }
            comparison.read_revisions().await
        };
        match reading.await {
            Ok(()) => connectivity.git_answered(),
            Err(error) if connectivity.git_failed(error.to_string()) => warn!(%error, "deliveries are unknown"),
            Err(_) => {}
        }

        if connectivity.can_judge() {
            self.store_verdicts(comparison).await?;
            if is_tick {
                self.free_namespaces(comparison).await?;
                self.record_missed_arrivals().await?;
            }
        }
        Ok(())
    }

    /// While a neighbour keeps an Application unhealthy, a tenant that gets ready makes no event.
    async fn poll_unhealthy(&self, session: &mut Session) {
        let Session {
            comparison, poll_queue, ..
        } = session;
        let mut unhealthy = comparison.with_unhealthy_tenants();
        // Those that are queued keep their places, and the others go to the back.
        poll_queue.retain(|name| unhealthy.remove(name));
        poll_queue.extend(unhealthy);
        let count = poll_queue.len().min(POLLED_PER_TICK);
        let names = Vec::from_iter(poll_queue.drain(..count));
        let answers = join_all(names.iter().map(|name| timeout(TICK, self.api.application(name)))).await;
        for answer in answers {
            if let Ok(Ok(application)) = answer {
                comparison.update_application(application);
            }
        }
    }

    async fn store_verdicts(&self, comparison: &mut Comparison) -> Result<()> {
        let dropped = comparison.take_dropped();
        let mut unjudged = comparison.take_unjudged();
        let mut verdicts = block_in_place(|| comparison.next_verdicts(&mut unjudged, &self.redaction));
        if dropped.is_empty() && verdicts.is_empty() {
            return Ok(());
        }
        let mut tx = self.db.leased(&self.claim).await?;
        tx.store_tracked(&dropped).await?;
        let mut waits = Vec::new();
        while !verdicts.is_empty() {
            waits.extend(tx.store_tracked(&verdicts).await?);
            let removals = comparison.ended_removals(&verdicts);
            tx.end_removals(&removals).await?;
            let judged = Vec::from_iter(verdicts.iter().map(|(tenant, _)| tenant));
            let removed = Vec::from_iter(removals.iter().map(|(tenant, _)| *tenant));
            tx.record_arrivals(Some(&judged), &removed).await?;
            // Before the commit. If that fails, the session goes too.
            comparison.remember(verdicts);
            verdicts = block_in_place(|| comparison.next_verdicts(&mut unjudged, &self.redaction));
        }
        tx.report_tracking(self.argo.stuck_after, None).await?;
        tx.request_ready_moves().await?;
        tx.commit().await?;
        waits
            .into_iter()
            .for_each(|seconds| histogram!(REQUEST_TO_APPLIED).record(seconds));
        Ok(())
    }

    /// Ends the reservations of the namespaces that Argo CD has let go, and wakes whoever waits for them.
    async fn free_namespaces(&self, comparison: &Comparison) -> Result<()> {
        let mut tx = self.db.leased(&self.claim).await?;
        let vacancies = tx.all_vacancies().await?;
        let applied = Vec::from_iter(vacancies.iter().filter(|vacancy| comparison.has_applied(vacancy)));
        tx.end_vacancies(&applied).await?;
        tx.expire_vacancies(&self.argo.ignored_clusters, self.window).await?;
        tx.request_freed_deferrals().await?;
        // Again, since a verdict can come before its commit is settled.
        tx.request_ready_moves().await?;
        tx.commit().await
    }

    /// A verdict can come before its commit is settled, and a change back to what Argo CD still has gets no new one.
    async fn record_missed_arrivals(&self) -> Result<()> {
        let mut tx = self.db.leased(&self.claim).await?;
        tx.record_arrivals(None, &[]).await?;
        tx.commit().await
    }

    async fn report(&mut self, error: Option<&str>) -> Result<()> {
        gauge!(ARGO_LOST).set(u8::from(error.is_some()));
        let mut tx = self.db.leased(&self.claim).await?;
        tx.report_tracking(self.argo.stuck_after, error).await?;
        let (stuck, oldest) = tx.undelivered().await?;
        gauge!(STUCK).set(stuck as f64);
        gauge!(OLDEST_ON_ITS_WAY).set(oldest);

        let moves = tx.stuck_moves().await?;
        gauge!(STUCK_MOVES).set(moves.len() as f64);
        for stuck in moves
            .iter()
            .filter(|it| !self.stuck_moves.contains(&it.tenant))
            .take(MAX_LOGGED)
        {
            warn!(tenant = %stuck.tenant, cluster = %stuck.to_cluster, reason = stuck.message, "the new place is not ready; the old one stays live");
        }
        self.stuck_moves = moves.into_iter().map(|it| it.tenant).collect();
        tx.commit().await
    }
}

impl Session {
    fn take_in(&mut self, event: Event) {
        match event {
            Event::Changed(application) => self.comparison.update_application(*application),
            Event::Deleted(name) => self.comparison.remove(&name),
            Event::Complete(names) => {
                self.comparison.keep_only(&names);
                if self.connectivity.argo_answered() {
                    info!(applications = names.len(), "following Argo CD");
                    if names.is_empty() {
                        warn!("argo.token sees no Application; if there are some, let it get those of their project");
                    }
                    self.next_tick = Instant::now();
                }
            }
            Event::Lost(error) => {
                if self.connectivity.argo_lost(error.to_string()) {
                    warn!(%error, "deliveries are unknown");
                }
                self.next_tick = Instant::now();
            }
        }
    }
}
