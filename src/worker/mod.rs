//! What the renderer and the cluster loop have in common: a lease on a slot, and when and why a pass is made.

mod lease;
pub mod once;

use std::time::Duration;

pub use lease::Lease;
use metrics::gauge;

use crate::outside::postgres::queue::{Slot, SlotState};
use crate::support::telemetry::contact;
use crate::support::telemetry::metrics::{HELD_FILES, HELD_TENANTS, LAST_SUCCESS, PAUSED, PROVISION_FAILURES};

/// Why a pass began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Start,
    Notify,
    Poll,
    Stale,
    Tip,
    Retry,
    Manual,
}

impl Reason {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Notify => "notify",
            Self::Poll => "poll",
            Self::Stale => "stale",
            Self::Tip => "tip",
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

/// Updates the gauges and `/readyz`.
pub fn observe_queue(slot: Slot, state: &SlotState) {
    if slot == Slot::ClusterManager {
        return gauge!(PROVISION_FAILURES).set(state.attempts);
    }
    contact::record(state.oldest_request_age);
    gauge!(LAST_SUCCESS).set(state.last_success_timestamp.unwrap_or(0.0));
    gauge!(HELD_TENANTS).set(state.held_tenants as f64);
    gauge!(HELD_FILES).set(state.held_files as f64);
    gauge!(PAUSED).set(u8::from(state.is_paused));
}
