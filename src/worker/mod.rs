//! What the renderer and the cluster loop have in common: a lease on a slot, and when and why a pass is made.

mod lease;
pub mod once;

use std::time::Duration;

pub use lease::Lease;
use metrics::gauge;
use tracing::warn;

use crate::outside::postgres::queue::SlotState;
use crate::outside::postgres::renders::Render;
use crate::outside::postgres::{Db, ReadTx, Slot};
use crate::support::error::Result;
use crate::support::telemetry::contact;
use crate::support::telemetry::metrics::{
    HELD_FILES, HELD_TENANTS, IN_REVIEW, LAST_SUCCESS, PAUSED, PROVISION_FAILURES, REVIEW_WAIT, SCHEDULED,
};
use crate::support::text::duration;

/// How a pass that did not fail ended.
pub enum Ending {
    Done(Render),
    /// The slot was paused before the pass could push or build. Its requests still wait.
    Paused,
}

/// Why a pass began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Start,
    Notify,
    Poll,
    Stale,
    /// The branch has moved.
    Tip,
    /// A deferred change has come due.
    Due,
    /// The host has news of a pull request.
    Review,
    Retry,
    Manual,
}

impl Reason {
    pub const OF_THE_DAEMON: [Self; 8] = [
        Self::Start,
        Self::Notify,
        Self::Poll,
        Self::Stale,
        Self::Tip,
        Self::Due,
        Self::Review,
        Self::Retry,
    ];

    pub fn needs_full_pass(self) -> bool {
        !matches!(self, Self::Notify | Self::Poll | Self::Due)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Notify => "notify",
            Self::Poll => "poll",
            Self::Stale => "stale",
            Self::Tip => "tip",
            Self::Due => "due",
            Self::Review => "review",
            Self::Retry => "retry",
            Self::Manual => "manual",
        }
    }
}

/// Up to a minute, with jitter so that replicas and environments don't retry in step.
pub fn backoff(failures: u32) -> Duration {
    let seconds = 2_f64.powi(failures.clamp(1, 7).cast_signed() - 1).min(60.0);
    Duration::from_secs_f64(seconds * (0.5 + fastrand::f64() / 2.0))
}

/// The slot's state. Reading it also updates the gauges and `/readyz`, and deals with a clock that was set back.
pub async fn read_slot(db: &Db, slot: Slot) -> Result<SlotState> {
    let mut state = read_state(db, slot).await?;
    if state.has_clock_gone_back {
        if let Some(jump) = db.adjust_to_clock(slot).await? {
            warn!(
                by = duration(jump),
                "the database's clock has gone back; moved the stored times with it"
            );
        }
        state = read_state(db, slot).await?;
    }
    match slot {
        Slot::ClusterManager => gauge!(PROVISION_FAILURES).set(state.attempts),
        Slot::HelmRender => {
            contact::record(state.oldest_request_age.map(|age| age.as_secs_f64()));
            gauge!(LAST_SUCCESS).set(state.last_success_timestamp.unwrap_or(0.0));
            gauge!(PAUSED).set(u8::from(state.is_paused));
        }
    }
    Ok(state)
}

async fn read_state(db: &Db, slot: Slot) -> Result<SlotState> {
    let mut tx = db.read().await?;
    let state = tx.slot_state(slot).await?;
    tx.commit().await?;
    Ok(state)
}

/// Apart from `read_slot`, because counting many holds would slow down every pass.
async fn count_waiting(tx: &mut ReadTx, slot: Slot) -> Result<()> {
    if slot == Slot::HelmRender {
        let counts = tx.waiting_counts().await?;
        gauge!(HELD_TENANTS).set(counts.held_tenants as f64);
        gauge!(HELD_FILES).set(counts.held_files as f64);
        gauge!(SCHEDULED).set(counts.scheduled as f64);
        gauge!(IN_REVIEW).set(counts.in_review as f64);
        gauge!(REVIEW_WAIT).set(counts.review_wait);
    }
    Ok(())
}
