//! The open rollout as metrics.

use metrics::gauge;

use crate::core::plan::rollout::{Freeze, Rollout, RolloutSettings, Status};
use crate::outside::postgres::rollouts::Judged;
use crate::support::telemetry::metrics::{ROLLOUT_OVERDUE, ROLLOUT_STATUS, ROLLOUT_TENANTS, ROLLOUT_WAVE};

/// Dropping it clears them, so that a replica that no longer leads is not counted beside the one that does.
pub struct Gauges(());

impl Gauges {
    pub fn new() -> Self {
        let gauges = Self(());
        gauges.clear_rollout();
        gauges.set_barred(0);
        gauges
    }

    pub fn set_rollout(
        &self,
        rollout: &Rollout,
        status: Status,
        judged: &Judged,
        freeze: Option<Freeze>,
        settings: &RolloutSettings,
    ) {
        let name = match status {
            Status::Halted => "halted",
            Status::Reverted => "reverted",
            _ if freeze.is_some() || judged.clocks.blind_since.is_some() => "paused",
            _ => "running",
        };
        let waiting = rollout.tenants.saturating_sub(rollout.released);
        self.set(Some(name), [waiting, rollout.released, judged.failed], rollout.wave());
        // A freeze is somebody's decision, and a halt has an alert of its own.
        let is_expected_to_move = status == Status::Running && freeze.is_none();
        let overdue = is_expected_to_move.then(|| judged.clocks.overdue(judged.now, settings));
        gauge!(ROLLOUT_OVERDUE).set(overdue.unwrap_or_default());
    }

    pub fn clear_rollout(&self) {
        self.set(None, [0; 3], 0);
        gauge!(ROLLOUT_OVERDUE).set(0);
    }

    pub fn set_barred(&self, tenants: u64) {
        gauge!(ROLLOUT_TENANTS, "stage" => "barred").set(tenants as f64);
    }

    fn set(&self, status: Option<&str>, tenants: [u64; 3], wave: usize) {
        for name in ["running", "paused", "halted", "reverted"] {
            gauge!(ROLLOUT_STATUS, "status" => name).set(u8::from(status == Some(name)));
        }
        for (stage, tenants) in ["waiting", "released", "failed"].into_iter().zip(tenants) {
            gauge!(ROLLOUT_TENANTS, "stage" => stage).set(tenants as f64);
        }
        gauge!(ROLLOUT_WAVE).set(wave as f64);
    }
}

impl Drop for Gauges {
    fn drop(&mut self) {
        self.clear_rollout();
        self.set_barred(0);
    }
}
