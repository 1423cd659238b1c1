//! Is all well?

use std::time::Duration;

use serde::Serialize;

use super::departures::{Departures, departures};
use super::rollout::{Rollouts, rollouts};
use super::{Finding, Level};
use crate::core::capacity::{CROWDING_FIX, Capacity, crowding};
use crate::core::tenant::Layout;
use crate::outside::postgres::deliveries::Deliveries;
use crate::outside::postgres::holds::WaitingCounts;
use crate::outside::postgres::pull_requests::PullRequestRow;
use crate::outside::postgres::reports::{BatchRow, HoldGroup, QueueRow};
use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::count;

/// As the alert on old requests has it.
const OLD_REQUEST: Duration = Duration::from_secs(300);
/// As the alert on reviews has it.
const OLD_REVIEW: Duration = Duration::from_secs(4 * 3600);

#[derive(Debug, Serialize)]
pub struct Status {
    /// The worst of the findings.
    pub level: Level,
    pub findings: Vec<Finding>,
    pub queue: Vec<QueueRow>,
    /// By reason. `fleetrender.holds` has each one.
    pub holds: Vec<HoldGroup>,
    /// How many groups there are. `holds` has only the largest.
    pub hold_reasons: usize,
    pub fleet: Fleet,
    /// None if nothing follows Argo CD.
    pub deliveries: Option<Deliveries>,
    pub rollout: Rollouts,
    pub departures: Departures,
    /// The open one.
    pub pull_request: Option<PullRequestRow>,
}

#[derive(Debug, Serialize)]
pub struct Fleet {
    pub tenants: u64,
    pub stopped: u64,
    pub overfull_batches: usize,
    pub capacity: Capacity,
    pub clusters: Vec<Cluster>,
    #[serde(skip)]
    pub layout: Layout,
}

#[derive(Debug, Serialize)]
pub struct Cluster {
    pub name: String,
    pub tenants: u64,
    pub held: u64,
    #[serde(skip)]
    pub batches: Vec<BatchRow>,
}

impl Status {
    /// Says so if `holds` leaves some out.
    pub fn unlisted_holds(&self) -> Option<String> {
        let more = self
            .hold_reasons
            .checked_sub(self.holds.len())
            .filter(|more| *more > 0)?;
        let reasons = count(more, "more reason");
        Some(format!(
            "And {reasons}, which `fleetrender diff` and fleetrender.holds list."
        ))
    }

    /// Something is held or stuck, a rollout has failed, a slot is failing, or a trigger is lost.
    pub fn wants_attention(&self) -> bool {
        let is_lost_trigger = |finding: &Finding| finding.topic == "triggers" && finding.level == Level::Problem;
        !self.holds.is_empty()
            || self.rollout.wants_attention()
            || self.departures.counts.stuck_moves > 0
            || self.findings.iter().any(is_lost_trigger)
            || self.deliveries.as_ref().is_some_and(|deliveries| deliveries.stuck > 0)
            || self.queue.iter().any(|slot| slot.last_error.is_some())
    }
}

impl Fleet {
    fn new(batches: &[BatchRow], capacity: Capacity, layout: Layout) -> Self {
        let cluster = |batches: &[BatchRow]| Cluster {
            name: batches[0].cluster.clone(),
            tenants: batches.iter().map(|batch| batch.tenants).sum(),
            held: batches.iter().map(|batch| batch.held).sum(),
            batches: batches.to_vec(),
        };
        Self {
            tenants: batches.iter().map(|batch| batch.tenants).sum(),
            stopped: batches.iter().map(|batch| batch.stopped).sum(),
            overfull_batches: batches
                .iter()
                .filter(|row| {
                    row.batch
                        .is_some_and(|batch| capacity.is_exceeded_by(batch, row.tenants))
                })
                .count(),
            capacity,
            layout,
            clusters: batches.chunk_by(|a, b| a.cluster == b.cluster).map(cluster).collect(),
        }
    }

    pub fn summary(&self) -> String {
        let room = self.clusters.len() as u64 * self.capacity.tenants_per_cluster();
        let fill = (100 * self.tenants).checked_div(room).unwrap_or(0);
        format!(
            "{} on {}, {} stopped, {fill}% of capacity",
            count(self.tenants, "tenant"),
            count(self.clusters.len(), "cluster"),
            self.stopped
        )
    }
}

pub async fn status(settings: &Settings, db: &Db) -> Result<Status> {
    let mut tx = db.checked().await?;
    let (queue, holds, batches) = (tx.queue().await?, tx.hold_groups().await?, tx.batches().await?);
    let deliveries = tx.deliveries().await?;
    let rollout = rollouts(&mut tx).await?;
    let departures = departures(&mut tx).await?;
    let pull_request = tx.pull_requests(None).await?.pop();
    let counts = tx.waiting_counts().await?;
    let faulty_watches = tx.faulty_watches().await?;
    let stopped_states = tx.stopped_states().await?;
    tx.commit().await?;

    let fleet = Fleet::new(&batches, settings.capacity, settings.files.layout);
    let mut findings: Vec<Finding> = queue.iter().flat_map(trouble).collect();
    findings.extend(queue.iter().filter_map(super::clusters::latest_build));
    findings.extend(hold_finding(&counts));
    findings.extend(pull_request.as_ref().map(review_finding));
    findings.extend(rollout.findings());
    findings.extend(departures.findings());
    findings.extend(faulty_watches.iter().map(super::triggers::finding));
    let states = stopped_states
        .iter()
        .map(|(state, tenants)| (state.as_str(), tenants.unsigned_abs()));
    findings.extend(super::states::mistaken(states, fleet.tenants));
    if let scheduled @ 1.. = queue.first().map_or(0, |slot| slot.scheduled) {
        let ease = if rollout.wants_attention() || pull_request.is_some() {
            ""
        } else {
            ", which needs no person"
        };
        let message = format!("{} scheduled{ease}", count(scheduled, "change"));
        findings
            .push(Finding::new("scheduled", Level::Info, message).fix("`fleetrender diff` says what each waits for"));
    }
    if fleet.overfull_batches > 0 {
        findings.push(Finding::new(
            "capacity",
            Level::Info,
            format!("batches over capacity: {}", fleet.overfull_batches),
        ));
    }
    if fleet.layout == Layout::Tenant {
        let crowded = fleet.clusters.iter().filter_map(|it| crowding(&it.name, it.tenants));
        findings.extend(crowded.map(|message| Finding::new("capacity", Level::Warning, message).fix(CROWDING_FIX)));
    }
    findings.extend(deliveries.iter().flat_map(Deliveries::findings));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.level));
    Ok(Status {
        level: findings.first().map_or(Level::Ok, |finding| finding.level),
        findings,
        queue,
        holds,
        hold_reasons: counts.reasons,
        deliveries,
        rollout,
        departures,
        pull_request,
        fleet,
    })
}

fn review_finding(request: &PullRequestRow) -> Finding {
    let level = if request.opened_at.age() > OLD_REVIEW {
        Level::Warning
    } else {
        Level::Info
    };
    let message = format!("{}; opened {}", request.summary(), request.opened_at.relative());
    Finding::new("review", level, message)
}

impl PullRequestRow {
    pub fn summary(&self) -> String {
        let Self { url, tenants, .. } = self;
        let words = self.message.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
        let tenants = count(*tenants, "tenant");
        match (self.status.as_str(), &self.commit) {
            ("open", _) => format!("{url} is open, for {tenants}{words}"),
            (_, Some(commit)) => format!("{url} was merged as {commit}, for {tenants}{words}"),
            (status, None) => format!("{url} was {status}{words}"),
        }
    }
}

fn hold_finding(counts: &WaitingCounts) -> Option<Finding> {
    let held = [(counts.held_tenants, "tenant"), (counts.held_files, "file")];
    let held = Vec::from_iter(held.into_iter().filter(|(n, _)| *n > 0).map(|(n, noun)| count(n, noun)));
    let fix = if counts.unapproved == 0 {
        "nothing to do: it is approved, and waits for a pass".to_owned()
    } else if counts.effect.is_empty() {
        "mend what each reason names".to_owned()
    } else {
        let effect = &counts.effect;
        format!("see `fleetrender diff`, then mend the rows or run `fleetrender approve`, which would {effect}")
    };
    let finding = Finding::new("guard", Level::Warning, format!("{} held", held.join(" and ")));
    (!held.is_empty()).then(|| finding.fix(fix))
}

/// What keeps a slot from serving its requests, the most decisive first.
pub(super) fn trouble(slot: &QueueRow) -> Vec<Finding> {
    let name = &slot.slot;
    let mut findings = Vec::new();
    if slot.status == "disabled" {
        let by = slot
            .paused
            .as_ref()
            .map(|pause| {
                let reason = pause.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
                format!(" by {}, {}{reason}", pause.who(), pause.acted_at.relative())
            })
            .unwrap_or_default();
        let which = if name == "helm_render" {
            Slot::HelmRender
        } else {
            Slot::ClusterManager
        };
        findings.push(
            Finding::new("paused", Level::Warning, format!("{name} was paused{by}"))
                .fix(format!("run {}", which.resume_command())),
        );
    }
    match &slot.last_error {
        Some(error) if slot.attempts > 0 => {
            findings.push(Finding::new(
                "failing",
                Level::Problem,
                format!("{name} is failing, after {}: {error}", count(slot.attempts, "attempt")),
            ));
        }
        Some(error) => findings.push(Finding::new("setup", Level::Warning, error)),
        None => {}
    }
    if slot.worker.is_none() && name == "helm_render" {
        findings
            .push(Finding::new("leader", Level::Warning, "no daemon holds the lease").fix("start `fleetrender run`"));
    }
    // The others explain a wait. A build of clusters takes long.
    let is_explained = slot.status == "disabled" || slot.attempts > 0 || slot.worker.is_none() || name != "helm_render";
    if let Some(since) = slot
        .pending_since
        .filter(|since| !is_explained && since.age() > OLD_REQUEST)
    {
        findings.push(
            Finding::new(
                "slow",
                Level::Warning,
                format!("a request made {} still waits", since.relative()),
            )
            .fix("look for slow passes in `fleetrender history`, and for a lock on a table that the source reads"),
        );
    }
    findings
}
