//! Waiting for a slot's lease.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

use super::MAX_RECONNECT_WAIT;
use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Kind, Result};
use crate::worker::{Lease, backoff};

/// How often a standby looks at the lease, for when it does not hear of a release.
const POLL: Duration = Duration::from_secs(1);
/// Most notifications are for the leader, so a standby looks no more often than this.
const LEAST_WAIT: Duration = Duration::from_millis(100);

/// Fails only for a schema that does not fit.
pub async fn stand_by(settings: &Settings, db: &Db, slot: Slot, wake: &Arc<Notify>) -> Result<Lease> {
    let mut failures = 0;
    let mut leader = None;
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
                    .lease_left
                    .unwrap_or_default()
                    .clamp(Duration::from_millis(10), POLL)
            }
            Err(error) if error.kind == Kind::Schema => return Err(error),
            Err(error) => {
                failures += 1;
                warn!(%error, "waiting for the database");
                backoff(failures).min(MAX_RECONNECT_WAIT)
            }
        };
        let least = wait.min(LEAST_WAIT);
        sleep(least).await;
        let _ = timeout(wait - least, wake.notified()).await;
    }
}
