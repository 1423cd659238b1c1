//! Whether a wave has passed, and whether a rollout has failed. It is given the time, and what was seen.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Freeze, OnFailure, Rollout, RolloutSettings, Status};
use crate::core::tenant::TenantId;
use crate::support::text::{count, duration, one_line};

pub(super) const BY_TIME_ALONE: &str = "; waves go by time alone, since neither argo.url nor rollout.gate is set";

/// How one released tenant is, with its new values. Each but `Well` says why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Well,
    /// Not applied yet, or Progressing. That is no news of a tenant that has been well, since scaling looks the same.
    Settling(String),
    /// Degraded or Missing, or named by the gate.
    Unwell(String),
    /// A neighbour's broken object keeps its Application from syncing.
    Blocked(String),
    /// Nothing can be said of it for now.
    Unknown(String),
    Stopped,
    /// Its row has gone back, or has got other values.
    Withdrawn,
}

/// A released tenant whose health counts, and that has not failed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub tenant: TenantId,
    pub cohort: u32,
    pub wave: usize,
    pub published_at: Timestamp,
    /// Since it got the new values, and since it was last unwell.
    pub has_been_well: bool,
    /// At the last look.
    pub is_unwell: bool,
    pub is_witness: bool,
    pub failure: Option<String>,
}

/// The times that a rollout is judged by. They are our own, so no older health can start the soak.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clocks {
    pub well_since: Option<Timestamp>,
    pub blind_since: Option<Timestamp>,
    /// When the last blind spell ended. Deadlines start again from then.
    pub sighted_at: Option<Timestamp>,
    /// When it last started, released somebody or was resumed.
    pub progressed_at: Timestamp,
}

/// Why health can't be seen, and when it last could.
pub struct Blindness {
    pub reason: String,
    pub since: Timestamp,
}

pub struct Evidence {
    pub now: Timestamp,
    pub blindness: Option<Blindness>,
    /// Those that have been well, and are, may be left out.
    pub trials: Vec<(Trial, Health)>,
    /// Earlier ones that nobody has accepted.
    pub failures: u64,
    /// Whether some tenant is released by a push that is not known to have landed.
    pub awaits_push: bool,
    pub goes_by_time_alone: bool,
}

#[derive(Debug)]
pub struct Verdict {
    pub status: Status,
    /// If an earlier one fails the rollout, it is the current one again.
    pub cohort: u32,
    pub is_wave_due: bool,
    pub message: String,
    pub clocks: Clocks,
    /// Only those that have changed.
    pub trials: Vec<Trial>,
    /// When the soak ends, if it is all that is left to wait for.
    pub soak_ends: Option<Timestamp>,
}

impl Verdict {
    /// `rollout` is as it was before the verdict.
    pub fn needs_pass(&self, rollout: &Rollout, freeze: Option<Freeze>) -> bool {
        // Under a freeze it can still be completed.
        let has_work = freeze.is_none() || rollout.coming_waves.is_empty();
        let has_come_due = self.is_wave_due && !rollout.is_wave_due;
        has_come_due && has_work || self.status == Status::Reverted
    }
}

/// For a rollout that is running or halted.
pub fn judge(rollout: &Rollout, clocks: &Clocks, evidence: Evidence, settings: &RolloutSettings) -> Verdict {
    let now = evidence.now;
    let mut verdict = Verdict {
        status: rollout.status,
        cohort: rollout.cohort,
        is_wave_due: false,
        message: rollout.message.clone(),
        clocks: clocks.clone(),
        trials: Vec::new(),
        soak_ends: None,
    };
    let is_running = rollout.status == Status::Running;
    if let Some(Blindness { reason, since }) = evidence.blindness {
        verdict.clocks.blind_since.get_or_insert(since);
        if is_running {
            // The first wave passes no judgment, and its size bounds the harm.
            verdict.is_wave_due = rollout.wave() == 0 && settings.is_on();
            verdict.message = format!("nothing passes or fails while {reason}");
        }
        return verdict;
    }
    verdict.clocks.regain_sight(now);

    let mut newly_failed_cohorts = Vec::new();
    let mut unready: Vec<(TenantId, String)> = Vec::new();
    for (before, health) in evidence.trials {
        let start = before
            .published_at
            .max(verdict.clocks.sighted_at.unwrap_or(Timestamp::MIN));
        let is_overdue = after(start, settings.deadline) <= now;
        let trial = judge_tenant(before.clone(), &health, is_overdue, rollout.wave(), settings);
        newly_failed_cohorts.extend(trial.failure.is_some().then_some(trial.cohort));
        if trial.is_witness && trial.failure.is_none() && !trial.has_been_well {
            unready.push((trial.tenant.clone(), health.reason().to_owned()));
        }
        if trial != before {
            verdict.trials.push(trial);
        }
    }
    if !is_running {
        return verdict;
    }

    let wave = rollout.wave();
    let allowed = settings.max_failures.rounded_down(rollout.released);
    let failures = evidence.failures + newly_failed_cohorts.len() as u64;
    let has_first_wave_failed = rollout.step <= 1 && newly_failed_cohorts.contains(&rollout.cohort);
    if has_first_wave_failed || failures > allowed {
        verdict.status = match settings.on_failure {
            OnFailure::Halt => Status::Halted,
            OnFailure::Revert => Status::Reverted,
        };
        if !has_first_wave_failed {
            verdict.cohort = newly_failed_cohorts.into_iter().fold(rollout.cohort, u32::min);
        }
        let budget = if has_first_wave_failed {
            "the first wave allows none".to_owned()
        } else {
            format!("rollout.max_failures allows {allowed}")
        };
        verdict.message = format!("{} failed by wave {wave}, and {budget}", count(failures, "tenant"));
    } else if evidence.awaits_push {
        verdict.message = format!("wave {wave} waits for its push, or for its pull request");
    } else if let Some((tenant, reason)) = unready.iter().min() {
        verdict.clocks.well_since = None;
        let tenants = count(unready.len(), "tenant");
        verdict.message = format!("wave {wave} waits for {tenants} to be healthy, such as {tenant}: {reason}");
    } else if wave == 0 || rollout.released == 0 {
        verdict.is_wave_due = true;
        verdict.message = if rollout.coming_waves.is_empty() {
            "waits for a tenant that is neither pinned nor held".into()
        } else {
            "a first wave is due".into()
        };
    } else {
        let soak_ends = after(*verdict.clocks.well_since.get_or_insert(now), settings.soak);
        verdict.is_wave_due = soak_ends <= now;
        verdict.soak_ends = Some(soak_ends).filter(|_| !verdict.is_wave_due);
        verdict.message = match verdict.soak_ends {
            Some(end) => format!("wave {wave} soaks until {}", end.strftime("%F %T UTC")),
            None if rollout.coming_waves.is_empty() && rollout.released < rollout.tenants => {
                format!("wave {wave} has passed, and the tenants that are left are held or pinned")
            }
            None => format!("wave {wave} has passed"),
        };
        if evidence.goes_by_time_alone {
            verdict.message += BY_TIME_ALONE;
        }
    }
    verdict
}

fn judge_tenant(mut trial: Trial, health: &Health, is_overdue: bool, wave: usize, settings: &RolloutSettings) -> Trial {
    let has_passed = trial.has_been_well && trial.wave < wave;
    match health {
        Health::Well => trial.has_been_well = true,
        // Taking the sick ones out must not make the wave look well.
        Health::Withdrawn if trial.is_unwell => trial.failure = Some("it was unwell when its row was changed".into()),
        Health::Stopped | Health::Withdrawn => trial.is_witness = false,
        Health::Unknown(_) => {}
        Health::Settling(_) | Health::Blocked(_) if trial.has_been_well => {}
        Health::Blocked(_) => trial.is_witness = !is_overdue,
        Health::Unwell(reason) if has_passed || trial.has_been_well && is_overdue => {
            trial.failure = Some(one_line(&format!("unwell after it had been healthy: {reason}"), 1000));
        }
        Health::Settling(reason) | Health::Unwell(reason) if is_overdue => {
            let deadline = duration(settings.deadline);
            trial.failure = Some(one_line(&format!("not healthy within {deadline}: {reason}"), 1000));
        }
        Health::Settling(_) | Health::Unwell(_) => trial.has_been_well = false,
    }
    trial.is_unwell = matches!(health, Health::Unwell(_));
    trial
}

impl Health {
    fn reason(&self) -> &str {
        match self {
            Self::Settling(reason) | Self::Unwell(reason) | Self::Blocked(reason) | Self::Unknown(reason) => reason,
            Self::Well | Self::Stopped | Self::Withdrawn => "",
        }
    }
}

impl Clocks {
    /// Time in which nothing could be seen is no part of the soak.
    fn regain_sight(&mut self, now: Timestamp) {
        let Some(blind_since) = self.blind_since.take() else {
            return;
        };
        self.sighted_at = Some(now);
        if let Some(well_since) = &mut self.well_since {
            let soaked = blind_since.duration_since(*well_since).max(jiff::SignedDuration::ZERO);
            *well_since = now.checked_sub(soaked).unwrap_or(now);
        }
    }

    /// By how much the wave has outlasted its deadline and its soak together.
    pub fn overdue(&self, now: Timestamp, settings: &RolloutSettings) -> Duration {
        let expected = after(self.progressed_at, settings.deadline + settings.soak);
        now.duration_since(expected).try_into().unwrap_or_default()
    }
}

fn after(start: Timestamp, duration: Duration) -> Timestamp {
    start.saturating_add(duration).unwrap_or(Timestamp::MAX)
}
