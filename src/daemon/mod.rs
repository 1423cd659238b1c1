//! When to run, retry and stop. The daemon outlives every outage; only a schema that does not fit ends it.

mod clusters;
mod leader;
mod web;

use std::sync::Arc;
use std::time::Duration;

use metrics::gauge;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{debug, info, warn};

use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Context, Kind, Result};
use crate::support::telemetry::metrics::{Exporter, LEADER};
use crate::worker::{Lease, backoff};
use leader::Leader;

/// How often a standby looks at the lease, for when it does not hear of a release.
const STANDBY_POLL: Duration = Duration::from_secs(1);
/// The longest wait between attempts to reach the database.
const MAX_RECONNECT_WAIT: Duration = Duration::from_secs(5);

/// A token that SIGTERM or SIGINT cancels.
pub fn stop_signal() -> Result<CancellationToken> {
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let (mut terminate, mut interrupt) = (listen(SignalKind::terminate())?, listen(SignalKind::interrupt())?);
    let stop = CancellationToken::new();
    let cancel_on_drop = stop.clone().drop_guard();
    tokio::spawn(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        drop(cancel_on_drop);
    });
    Ok(stop)
}

pub async fn run(settings: Arc<Settings>) -> Result<()> {
    let (db, git, stop) = (Db::new(settings.database()?.clone()), settings.git()?, stop_signal()?);
    info!(version = env!("CARGO_PKG_VERSION"), remote = %git.url, branch = git.branch, "starting");
    let (wake, exporter, mut tasks) = (Arc::new(Notify::new()), Exporter::install()?, JoinSet::new());
    crate::pass::start_counting();
    tasks.spawn(web::bind(settings.clone(), exporter.clone()).await?);
    tasks.spawn(async move {
        loop {
            sleep(Duration::from_secs(5)).await;
            exporter.fold_samples();
        }
    });
    let wake_clusters = Arc::new(Notify::new());
    if settings.database()?.listen {
        tasks.spawn(listen(db.clone(), [wake.clone(), wake_clusters.clone()]));
    }
    let clusters = settings.provision().is_ok().then(|| {
        let (work, stop) = (
            tokio::spawn(clusters::run(settings.clone(), db.clone(), wake_clusters, stop.clone())),
            stop.clone(),
        );
        // Without its task, the loop would be silently off.
        tokio::spawn(async move { work.await.inspect_err(|_| stop.cancel()) })
    });

    let terms = async {
        while let Some(lease) = stop
            .run_until_cancelled(stand_by(&settings, &db, Slot::HelmRender, &wake))
            .await
            .transpose()?
        {
            info!(worker = lease.claim().worker, "leading");
            gauge!(LEADER).set(1);
            let mut leader = Leader::new(&settings, &db, &lease, &wake, &stop)?;
            let ended = lease.guard(leader.lead()).await;
            let may_have_pushed = leader.was_cut_short();
            drop(leader);
            gauge!(LEADER).set(0);
            lease.release(may_have_pushed).await;
            match ended {
                Ok(()) => break,
                Err(error) if error.kind == Kind::Schema => return Err(error),
                Err(error) => warn!(%error, "no longer leading"),
            }
        }
        Ok(())
    };
    let mut result = terms.await;
    stop.cancel();
    if let Some(clusters) = clusters {
        result = result.and(clusters.await.flatten().context("the cluster loop has crashed"));
    }
    tasks.shutdown().await;
    db.close().await;
    info!("stopped");
    result
}

async fn stand_by(settings: &Settings, db: &Db, slot: Slot, wake: &Arc<Notify>) -> Result<Lease> {
    let (mut failures, mut leader) = (0, None);
    loop {
        let wait = match Lease::take(settings, db, slot, wake.clone()).await {
            Ok((Some(lease), _)) => return Ok(lease),
            Ok((None, state)) => {
                failures = 0;
                if leader != state.worker {
                    leader.clone_from(&state.worker);
                    info!(leader, "standing by");
                    if state.has_other_setup(&settings.setup(slot)?) {
                        warn!(
                            leader,
                            "the leader has another source or target; unless this is a rollout, check database.url"
                        );
                    }
                }
                state
                    .lease_left()
                    .unwrap_or_default()
                    .clamp(Duration::from_millis(10), STANDBY_POLL)
            }
            Err(error) if error.kind == Kind::Schema => return Err(error),
            Err(error) => {
                failures += 1;
                warn!(%error, "waiting for the database");
                backoff(failures).min(MAX_RECONNECT_WAIT)
            }
        };
        // Most notifications are for the leader, so a standby heeds only a few each second.
        let least = wait.min(Duration::from_millis(100));
        sleep(least).await;
        let _ = timeout(wait - least, wake.notified()).await;
    }
}

async fn listen(db: Db, wakes: [Arc<Notify>; 2]) {
    let mut failures = 0;
    loop {
        let listening = async {
            let mut listener = db.listen("fleetrender").await?;
            failures = 0;
            // Postgres does not replay what was sent while we were away, so connecting wakes the loop too.
            loop {
                wakes.iter().for_each(|wake| wake.notify_one());
                if !listener.next().await? {
                    return Result::<()>::Ok(());
                }
            }
        };
        if let Err(error) = listening.await {
            debug!(%error, "not listening; the poll still finds every change");
        }
        failures += 1;
        sleep(backoff(failures).min(MAX_RECONNECT_WAIT)).await;
    }
}
