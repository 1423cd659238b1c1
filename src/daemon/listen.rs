//! Turns Postgres's notifications into wake-ups.

use std::sync::Arc;

use tokio::sync::Notify;
use tokio::time::sleep;
use tracing::{debug, info, warn};

use super::MAX_RECONNECT_WAIT;
use crate::outside::postgres::Db;
use crate::outside::postgres::listener::Listener;
use crate::support::error::Error;
use crate::worker::backoff;

/// Runs until it is dropped. Each outage is one warning.
pub async fn listen(db: Db, wakes: [Arc<Notify>; 2]) {
    let mut failures = 0;
    loop {
        let error = match db.listen("fleetrender").await {
            Ok(listener) => {
                if failures > 0 {
                    info!("notifications arrive again");
                }
                failures = 0;
                forward(listener, &wakes).await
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

async fn forward(mut listener: Listener, wakes: &[Arc<Notify>]) -> Error {
    // Postgres does not replay what was sent while we were away, so connecting wakes the loops too.
    loop {
        wakes.iter().for_each(|wake| wake.notify_one());
        match listener.next().await {
            Ok(true) => {}
            Ok(false) => return Error::failed("the connection was closed"),
            Err(error) => return error,
        }
    }
}
