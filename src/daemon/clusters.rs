//! The cluster loop: a task and a lease of its own, so that no build delays a render.
//!
//! No trigger asks this slot. At each wake-up it looks at the highest cluster in use, which costs writers nothing.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tracing::{Instrument, error, info, info_span, warn};

use super::stand_by;
use crate::outside::postgres::{Db, Slot};
use crate::provision;
use crate::settings::Settings;
use crate::support::error::{Kind, Result};
use crate::worker::{Ending, Lease, Reason, backoff, read_slot};

/// Most notifications are for the renderer, so this loop looks no more often than this.
const LEAST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Demand {
    highest_allocated: Option<u64>,
    highest_rendered: Option<u64>,
}

/// Ends when asked to stop, or with an error on a schema that does not fit.
pub async fn run(settings: Arc<Settings>, db: Db, wake: Arc<Notify>, stop: CancellationToken) -> Result<()> {
    let terms = async {
        while let Some(lease) = stop
            .run_until_cancelled(stand_by(&settings, &db, Slot::ClusterManager, &wake))
            .await
        {
            let lease = lease?;
            // A build in Cloud Build goes on without us, and the next leader follows it.
            let ended = stop
                .run_until_cancelled(lease.guard(lead(&settings, &db, &lease, &wake)))
                .await;
            lease.release(false).await;
            if let Some(Err(error)) = ended {
                warn!(%error, "no longer provisioning");
            }
        }
        Ok(())
    };
    Box::pin(terms.instrument(info_span!("clusters"))).await
}

async fn lead(settings: &Settings, db: &Db, lease: &Lease, wake: &Notify) -> Result<()> {
    let mut served = None;
    let mut woken_by = Reason::Poll;
    let mut failures = 0;
    loop {
        let mut wait = settings.poll_interval;
        match due(settings, db, served, woken_by).await {
            Ok(Due::In(left)) => wait = wait.min(left),
            Ok(Due::Now(reason, demand)) => {
                served = Some(demand);
                match provision::pass(settings, db, lease, reason).await {
                    Ok(Ending::Done(render)) => {
                        failures = 0;
                        render.summary.inspect(|summary| info!(summary, "built"));
                    }
                    Ok(Ending::Paused) => served = None,
                    Err(error) if matches!(error.kind, Kind::LeaseLost | Kind::Schema) => return Err(error),
                    Err(error) => {
                        error!(%error, "provisioning failed");
                        // The slot's row holds the back-off. This is for when it could not be written.
                        failures += 1;
                        sleep(backoff(failures).min(settings.poll_interval)).await;
                    }
                }
                continue;
            }
            Err(error) if error.kind == Kind::Schema => return Err(error),
            Err(error) => warn!(%error, "cannot read the queue"),
        }
        let least = wait.min(LEAST_WAIT);
        sleep(least).await;
        woken_by = if timeout(wait - least, wake.notified()).await.is_ok() {
            Reason::Notify
        } else {
            Reason::Poll
        };
    }
}

enum Due {
    Now(Reason, Demand),
    In(Duration),
}

/// `served` is what the last pass of this term began with.
async fn due(settings: &Settings, db: &Db, served: Option<Demand>, woken_by: Reason) -> Result<Due> {
    let provision = settings.provision()?;
    let state = read_slot(db, Slot::ClusterManager).await?;
    let mut tx = db.read().await?;
    let is_building = tx.open_build().await?.is_some();
    let demand = match provision.rules.fixed {
        Some(_) => Demand::default(),
        None => Demand {
            highest_allocated: tx.highest_allocated(&settings.query).await?,
            highest_rendered: tx.highest_rendered().await?,
        },
    };
    tx.commit().await?;

    // A pause stops no build, so an open one is still followed.
    if state.is_paused && !is_building {
        return Ok(Due::In(settings.poll_interval));
    }
    if let Some(left) = state.backoff_left() {
        return Ok(Due::In(left));
    }
    let has_unfinished_build = is_building && served.is_some();
    let reason = if state.attempts > 0 || has_unfinished_build {
        Reason::Retry
    } else if served.is_none() {
        Reason::Start
    } else if state.waiting > 0 || served != Some(demand) {
        woken_by
    } else if let Some(left) = state.stale_in(provision.interval) {
        return Ok(Due::In(left));
    } else {
        Reason::Stale
    };
    Ok(Due::Now(reason, demand))
}
