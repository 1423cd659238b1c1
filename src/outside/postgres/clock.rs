//! A database clock that is set back.
//!
//! The times that we stored then lie ahead: a dead leader keeps its lease, no full pass comes due, and old changes
//! fill the guard's window. So whoever notices moves those times back by as much as the clock went.

use std::time::Duration;

use jiff::Timestamp;
use sqlx::{AssertSqlSafe, query};

use super::{Db, Slot};
use crate::support::error::Result;

/// The times of past events that some rule counts from.
const RENDERER_TIMES: &[(&str, &str)] = &[
    ("pushes", "created_at"),
    ("vacancies", "since"),
    ("published", "published_at"),
    ("removals", "removed_at"),
    ("tracker", "seen_at"),
    ("tracker", "started_at"),
    ("rollout_states", "well_since"),
    ("rollout_states", "blind_since"),
    ("rollout_states", "sighted_at"),
    ("rollout_states", "progressed_at"),
    ("rollout_states", "ended_at"),
    ("rollout_tenants", "published_at"),
    ("rollout_hotfixes", "made_at"),
];
const CLUSTER_TIMES: &[(&str, &str)] = &[("builds", "started_at")];

/// Seconds since 1970 on this machine.
pub(super) fn worker_clock() -> f64 {
    Timestamp::now().as_duration().as_secs_f64()
}

impl Db {
    /// Returns about how far the clock went back, or none if another worker has dealt with it.
    pub async fn adjust_to_clock(&self, slot: Slot) -> Result<Option<Duration>> {
        let mut tx = self.write().await?;
        // The database's clock can't tell how long ago the last renewal was, so the workers' clocks do.
        let measure = query(
            "select date_part('epoch', greatest(renewed_at, last_success_at, last_full_at) - clock_timestamp()),
                    greatest(0, $2 - renewed_at_by_worker)
             from fleetrender.slots
             where slot = $1 and greatest(renewed_at, last_success_at, last_full_at) > clock_timestamp()",
        );
        let Some((ahead, unseen)) = tx
            .optional::<(f64, f64)>(measure.bind(slot.as_str()).bind(worker_clock()))
            .await?
        else {
            return tx.commit().await.map(|()| None);
        };
        let jump = ahead + unseen;

        // Only a time that lies ahead is known to be from before the jump.
        let times = match slot {
            Slot::HelmRender => RENDERER_TIMES,
            Slot::ClusterManager => CLUSTER_TIMES,
        };
        for (table, column) in times {
            let shift = format!(
                "update fleetrender.{table} set {column} = least({column} - make_interval(secs => $1), now())
                 where {column} > clock_timestamp()"
            );
            tx.run(query(AssertSqlSafe(shift)).bind(jump)).await?;
        }
        // A full pass comes due, which works out the deferrals' times again. The lease gets one more whole term,
        // since its holder may be alive and our clock may be ahead of its own.
        let shift = query(
            "update fleetrender.slots
             set lease_expires_at = least(lease_expires_at, clock_timestamp() + (lease_expires_at - renewed_at)),
                 last_success_at = case when last_success_at > clock_timestamp()
                                        then least(last_success_at - make_interval(secs => $2), now()) else last_success_at end,
                 last_full_at = null, last_attempt_at = null, next_attempt_at = null,
                 renewed_at = clock_timestamp(), renewed_at_by_worker = $3
             where slot = $1",
        );
        tx.run(shift.bind(slot.as_str()).bind(jump).bind(worker_clock()))
            .await?;
        tx.commit().await?;
        Ok(Duration::try_from_secs_f64(jump).ok())
    }
}
