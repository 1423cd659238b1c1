//! What a pass tells Argo CD, the metrics and the log.

use std::collections::HashSet;

use metrics::{counter, histogram};
use tracing::{info, warn};

use super::attempt::Attempt;
use super::commit::Commit;
use super::record::Planned;
use crate::core::plan::rollout::Rollout;
use crate::core::plan::{Awaited, Change, Correction, Departure, Start};
use crate::core::tenant::TenantId;
use crate::outside::argo::Pushed;
use crate::support::error::Result;
use crate::support::telemetry::metrics::{DRIFTED, REQUEST_TO_PUSH, UNANNOUNCED};
use crate::worker::Reason;

/// How many tenants get a line of their own in the log.
const MAX_LOGGED: usize = 10;

impl Attempt<'_> {
    pub(super) fn report_push(&self, planned: &Planned, commit: &Commit) -> Result<()> {
        let git = self.settings.git()?;
        self.webhooks.announce(|| Pushed {
            before: planned.branch.tip.map(|parent| parent.to_string()),
            after: commit.id.to_string(),
            paths: commit.edits.files().map(|file| git.path_of(file)).collect(),
        });
        for request in &planned.served.requests {
            histogram!(REQUEST_TO_PUSH).record(request.age());
        }
        counter!(DRIFTED).increment(commit.drifted.len() as u64);
        if !commit.drifted.is_empty() {
            warn!(
                files = commit.drifted.len(),
                "put right files that were edited outside fleetrender"
            );
        }
        let tenants = if self.reason == Reason::Stale {
            unannounced(planned, commit)
        } else {
            0
        };
        counter!(UNANNOUNCED).increment(tenants as u64);
        if tenants > 0 {
            warn!(
                tenants,
                "found changes that no trigger announced; `fleetrender doctor` checks the triggers"
            );
        }
        Ok(())
    }

    /// `render` prints these itself.
    pub(super) fn report_newly_waiting(&self, Planned { plan, facts, .. }: &Planned) {
        if self.reason == Reason::Manual {
            return;
        }
        for rollout in &plan.rollouts.rollouts {
            let known = facts.rollouts.as_ref().and_then(|it| it.latest.as_ref());
            let stand = |it: &Rollout| (it.id, it.status, it.wave());
            if known.map(stand) != Some(stand(rollout)) {
                let Rollout {
                    status,
                    tenants,
                    released,
                    ..
                } = rollout;
                info!(
                    rollout = rollout.id.0,
                    ?status,
                    wave = rollout.wave(),
                    tenants,
                    released,
                    "the rollout moves on"
                );
            }
        }
        let mut holds = plan
            .holds
            .iter()
            .filter(|hold| !facts.waiting.holds().contains_key(&hold.subject));
        for hold in holds.by_ref().take(MAX_LOGGED) {
            warn!(subject = %hold.subject, reason = hold.reason, "held");
        }
        if let more @ 1.. = holds.count() {
            warn!(more, "more are held; `fleetrender status` lists them");
        }
        for departure in plan.departures.starting(Start::Now).into_iter().take(MAX_LOGGED) {
            let Departure { tenant, namespace, .. } = departure;
            match departure.until {
                Some(until) => info!(%tenant, place = %namespace, %until, "leaving"),
                None => info!(%tenant, place = %namespace, "moving; the old place stays live"),
            }
        }
        let deferrals = plan
            .deferrals
            .iter()
            .filter(|it| it.awaits != Awaited::Wave && !facts.waiting.deferrals().contains_key(&it.change.tenant));
        for deferral in deferrals.take(MAX_LOGGED) {
            info!(tenant = %deferral.change.tenant, reason = &*deferral.reason, "scheduled");
        }
    }
}

/// For the queue's row, if something keeps editing our files.
pub(super) fn bot_warning(planned: &Planned, commit: Option<&Commit>) -> Option<&'static str> {
    const FORMATTER: &str = "something keeps reformatting fleetrender's files, so their format is now left as it is; \
                             have that formatter or bot ignore clusters/, then run `fleetrender request`";
    const EDITOR: &str = "something keeps changing values in fleetrender's files, and each change is put right again; \
                          find it with `git log -- clusters`, have it ignore clusters/, and change the rows instead";
    let corrections = planned.facts.corrections;
    let corrects_values = commit.is_some_and(|commit| commit.correction == Some(Correction::Values));
    if corrections.fights_a_formatter() {
        Some(FORMATTER)
    } else {
        (corrections.fights_over_values() && corrects_values).then_some(EDITOR)
    }
}

/// How many changes neither a request, nor an earlier wait, nor a hand edit explains.
fn unannounced(
    Planned {
        plan, facts, served, ..
    }: &Planned,
    commit: &Commit,
) -> usize {
    let requested: Option<HashSet<&TenantId>> = served.requests.iter().map(|request| request.tenant.as_ref()).collect();
    // A request for "anything" explains them all.
    let Some(requested) = requested else { return 0 };
    let is_explained = |change: &Change| {
        requested.contains(&change.tenant)
            || change.is_sequel
            || facts.waiting.has(&change.tenant)
            || change.files().any(|file| commit.drifted.contains(&file))
    };
    plan.changes.iter().filter(|change| !is_explained(change)).count()
}
