//! When to run, retry and stop. The daemon outlives every outage. Only a schema that does not fit, or a crash, ends it.
//!
//! Every task has an owner that joins it. One that crashes ends the daemon, so that no part is ever silently off.

mod agenda;
mod clusters;
mod leader;
mod listen;
mod signal;
mod standby;
mod web;

use std::sync::Arc;
use std::time::Duration;

use metrics::gauge;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::delivery::Tracking;
use crate::outside::argo::Webhooks;
use crate::outside::postgres::{Db, Slot};
use crate::pass::pruning::prune_every;
use crate::pass::{self, Renderer};
use crate::rollout;
use crate::settings::Settings;
use crate::support::error::{Context, Error, Kind, Result};
use crate::support::telemetry::metrics::{Exporter, LEADER};
use crate::worker::Lease;
use leader::{Leader, WakeUp};
pub use signal::with_stop_signal;
use standby::stand_by;

/// The longest wait between attempts to reach the database.
const MAX_RECONNECT_WAIT: Duration = Duration::from_secs(5);
const FOLD_SAMPLES_EVERY: Duration = Duration::from_secs(5);

pub async fn run(settings: Arc<Settings>, stop: &CancellationToken) -> Result<()> {
    let db = Db::new(settings.database()?.clone());
    let git = settings.git()?;
    info!(version = env!("CARGO_PKG_VERSION"), remote = %git.url, branch = git.branch, "starting");
    let exporter = Exporter::install()?;
    pass::start_counting();
    let wake_up = WakeUp {
        bell: Arc::new(Notify::new()),
        is_asleep: watch::Sender::new(false),
    };
    let wake_clusters = Arc::new(Notify::new());

    // These run until they are dropped.
    let mut services = JoinSet::new();
    services.spawn(web::bind(settings.clone(), exporter.clone()).await?);
    services.spawn(fold_samples(exporter));
    if settings.database()?.listen {
        services.spawn(listen::listen(
            db.clone(),
            listen::Bells {
                renderer: wake_up.bell.clone(),
                cluster_loop: wake_clusters.clone(),
            },
            wake_up.is_asleep.subscribe(),
        ));
    }
    // This one ends by itself once `stop` is cancelled, so that it can release its lease.
    let mut cluster_loop = JoinSet::new();
    if settings.provision().is_ok() {
        cluster_loop.spawn(clusters::run(settings.clone(), db.clone(), wake_clusters, stop.clone()));
    }
    let webhooks = Webhooks::start(settings.argo.as_ref());

    let rendering = async {
        let result = Box::pin(render(&settings, &db, &wake_up, &webhooks, stop)).await;
        stop.cancel();
        result
    };
    let (rendered, supervised) = tokio::join!(rendering, supervise(&mut services, &mut cluster_loop, stop));

    webhooks.finish().await;
    services.shutdown().await;
    db.close().await;
    info!("stopped");
    rendered.and(supervised)
}

/// Returns once the daemon is to stop and the cluster loop has ended, or some task has crashed.
async fn supervise(
    services: &mut JoinSet<()>,
    cluster_loop: &mut JoinSet<Result<()>>,
    stop: &CancellationToken,
) -> Result<()> {
    const CRASHED: &str = "a task of the daemon has crashed";
    let result = tokio::select! {
        () = stop.cancelled() => Ok(()),
        Some(ended) = cluster_loop.join_next() => ended.context(CRASHED).flatten(),
        Some(ended) = services.join_next() => ended.context(CRASHED).and(Err(Error::failed("a task of the daemon has ended"))),
    };
    stop.cancel();
    match cluster_loop.join_next().await {
        Some(ended) => result.and(ended.context(CRASHED).flatten()),
        None => result,
    }
}

/// Stands by and leads in turns, until asked to stop.
async fn render(
    settings: &Arc<Settings>,
    db: &Db,
    wake_up: &WakeUp,
    webhooks: &Webhooks,
    stop: &CancellationToken,
) -> Result<()> {
    while let Some(lease) = stop
        .run_until_cancelled(stand_by(settings, db, Slot::HelmRender, &wake_up.bell))
        .await
    {
        match lead(settings, db, lease?, wake_up, webhooks, stop).await {
            Err(error) if error.kind == Kind::LeaseLost => warn!(%error, "no longer leading"),
            ended => return ended,
        }
    }
    Ok(())
}

/// One term of the lease.
async fn lead(
    settings: &Arc<Settings>,
    db: &Db,
    lease: Lease,
    wake_up: &WakeUp,
    webhooks: &Webhooks,
    stop: &CancellationToken,
) -> Result<()> {
    info!(worker = lease.claim().worker, "leading");
    gauge!(LEADER).set(1);
    let renderer = Renderer::new(settings, db, &lease, webhooks)?;
    let mut tracking = Tracking::start(settings, lease.claim(), renderer.tips())?;
    let mut helpers = JoinSet::new();
    let claim = lease.claim().clone();
    helpers.spawn(prune_every(
        settings.stale_after,
        db.clone(),
        claim,
        settings.history_keep,
    ));
    helpers.spawn(rollout::watch(
        settings.clone(),
        settings.database()?.clone(),
        lease.claim().clone(),
        renderer.rollout_news(),
    ));
    let mut leader = Leader::new(settings, db, &lease, wake_up, renderer);
    let ended = tokio::select! {
        ended = lease.guard(leader.lead(stop)) => ended,
        error = tracking.ended() => Err(error),
        Some(Err(crash)) = helpers.join_next() => Err(Error::failed(format!("a task of the leader has crashed: {crash}"))),
    };
    let may_have_pushed = leader.was_cut_short();
    drop(leader);
    wake_up.is_asleep.send_replace(false);
    tracking.stop().await;
    helpers.shutdown().await;
    gauge!(LEADER).set(0);
    lease.release(may_have_pushed).await;
    ended
}

async fn fold_samples(exporter: Exporter) {
    loop {
        sleep(FOLD_SAMPLES_EVERY).await;
        exporter.fold_samples();
    }
}
