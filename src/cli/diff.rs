use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use jiff::Timestamp;
use serde::Serialize;

use super::attention;
use super::output::{self, STRONG, busy, say};
use crate::core::ids::RolloutId;
use crate::core::plan::rollout::Status;
use crate::core::plan::{Action, Cause, Change, Deferral, Effect, Hold, KeyChange, Plan, Start, Tally};
use crate::core::tenant::{ClusterName, Redaction, TenantId};
use crate::outside::git::unified_diff;
use crate::outside::postgres::{Db, Time};
use crate::pass::preview::{FileChange, Preview, preview};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::count;

/// For each reason. A rollout would otherwise bury the rest under the whole fleet.
const MAX_SCHEDULED: usize = 20;

/// Show what a pass would commit and what it would defer or hold. Changes nothing
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  fleetrender diff\n  fleetrender diff --json | jq '.changes[].tenant'\n\nExits with 3 if the rows and git differ."
)]
pub struct Args {
    /// Take the layers and the hierarchy from this checkout of the repository, pushed or not
    #[arg(long, value_name = "DIR")]
    checkout: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    tip: Option<&'a str>,
    counts: Tally,
    changes: Vec<ChangeReport<'a>>,
    scheduled: Vec<DeferralReport<'a>>,
    holds: Vec<HoldReport<'a>>,
    /// As they would be after the pass.
    leaving: Vec<DepartureReport<'a>>,
    moving: Vec<DepartureReport<'a>>,
    /// The one that would be open after the pass.
    rollout: Option<RolloutReport<'a>>,
    files: Vec<&'a str>,
    patch: &'a str,
}

#[derive(Serialize)]
struct RolloutReport<'a> {
    id: RolloutId,
    is_new: bool,
    status: Status,
    summary: &'a str,
    tenants: u64,
    released: u64,
    wave: usize,
    waves: usize,
    wave_sizes: Vec<u64>,
}

#[derive(Serialize)]
struct ChangeReport<'a> {
    tenant: &'a TenantId,
    action: Action,
    place: String,
    keys: Vec<KeyChange>,
}

#[derive(Serialize)]
struct DeferralReport<'a> {
    tenant: &'a TenantId,
    reason: &'a str,
    until: Option<Timestamp>,
    change: ChangeReport<'a>,
}

#[derive(Serialize)]
struct DepartureReport<'a> {
    tenant: &'a TenantId,
    cluster: &'a ClusterName,
    namespace: &'a str,
    /// None while it still serves there.
    until: Option<Timestamp>,
}

#[derive(Serialize)]
struct HoldReport<'a> {
    subject: String,
    is_file: bool,
    cause: Cause,
    reason: &'a str,
    change: Option<ChangeReport<'a>>,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let preview = busy("comparing", preview(settings, db, self.checkout.as_deref())).await?;
        let patch = preview.files.iter().map(patch).collect::<Result<String>>()?;
        if self.json {
            output::json(&report(&preview, &patch, &settings.redaction))?;
        } else {
            print(&preview, &patch, &settings.redaction);
        }
        preview.warnings.iter().for_each(|warning| output::warn(warning));

        let plan = &preview.plan;
        // An edit that would break tenants must fail the check of its pull request.
        let breaks_tenants = self.checkout.is_some() && (preview.new_holds > 0 || !preview.warnings.is_empty());
        let holds_a_difference = plan
            .holds
            .iter()
            .any(|hold| hold.change.is_some() || hold.subject.is_file());
        let waits_for_rollout = plan
            .deferrals
            .iter()
            .any(|deferral| deferral.awaits.namespace().is_none());
        let differs = !plan.has_nothing_to_commit() || holds_a_difference || waits_for_rollout;
        Ok(attention(breaks_tenants || differs))
    }
}

fn print(preview: &Preview, patch: &str, redaction: &Redaction) {
    let Preview { plan, files, .. } = preview;
    let line_as = |action: Action, change: &Change| {
        format!("{} {}: {}", action.as_str(), change.tenant, change.describe(redaction))
    };
    let line = |change: &Change| line_as(change.action, change);
    if let Some(rollout) = rollout_report(preview) {
        print_rollout(&rollout);
    }
    if plan.has_nothing_to_commit() {
        say!("A pass would commit nothing.");
    } else {
        say!(
            "{STRONG}A pass would commit {}: {}.{STRONG:#}",
            count(files.len(), "file"),
            Tally::of(&plan.changes)
        );
    }
    for change in &plan.changes {
        say!("  {}", line(change));
    }
    let mut waits: BTreeMap<_, Vec<&Change>> = BTreeMap::new();
    for Deferral {
        reason, until, change, ..
    } in &plan.deferrals
    {
        waits.entry((reason, until)).or_default().push(change);
    }
    for ((reason, until), changes) in waits {
        let due = until.map(|until| format!("; due {}", Time(until).relative()));
        say!("{STRONG}scheduled:{STRONG:#} {reason}{}", due.unwrap_or_default());
        for change in changes.iter().take(MAX_SCHEDULED) {
            say!("  {}", line(change));
        }
        if let more @ 1.. = changes.len().saturating_sub(MAX_SCHEDULED) {
            say!("  and {more} more, which --json lists");
        }
    }
    let (leaving, moving) = departure_reports(plan);
    print_departures("leaving:", "stopped, and kept until the grace ends", &leaving);
    print_departures("moving:", "live in the old place until the new one is ready", &moving);
    if !plan.holds.is_empty() {
        let held = |hold: &Hold| match &hold.change {
            Some(change) => line_as(change.action.eventual(), change),
            None => hold.subject.to_string(),
        };
        say!(
            "{}",
            output::holds(
                plan.holds.iter().map(|hold| (hold.reason.as_str(), held(hold))),
                usize::MAX
            )
        );
    }
    if let Some(advice) = Effect::of_holds(&plan.holds).advice() {
        say!("Once a pass has held them, {advice}.");
    }
    if !patch.is_empty() {
        say!(
            "\n{}",
            patch.lines().map(output::patch_line).collect::<Vec<_>>().join("\n")
        );
    }
}

fn report<'a>(preview: &'a Preview, patch: &'a str, redaction: &Redaction) -> Report<'a> {
    let plan = &preview.plan;
    let (leaving, moving) = departure_reports(plan);
    Report {
        leaving,
        moving,
        tip: preview.tip.as_deref(),
        counts: Tally::of(&plan.changes),
        changes: plan
            .changes
            .iter()
            .map(|change| change_report(change, redaction))
            .collect(),
        scheduled: plan
            .deferrals
            .iter()
            .map(|deferral| deferral_report(deferral, redaction))
            .collect(),
        holds: plan.holds.iter().map(|hold| hold_report(hold, redaction)).collect(),
        rollout: rollout_report(preview),
        files: preview.files.iter().map(|file| file.path.as_str()).collect(),
        patch,
    }
}

/// The places that are leaving, the first to go first; and those that still serve.
fn departure_reports(plan: &Plan) -> (Vec<DepartureReport<'_>>, Vec<DepartureReport<'_>>) {
    let mut reports = Vec::from_iter(
        plan.departures
            .kept
            .iter()
            .filter(|it| it.start != Start::Suspended)
            .map(|it| DepartureReport {
                tenant: &it.tenant,
                cluster: &it.namespace.cluster,
                namespace: &it.namespace.name,
                until: it.until,
            }),
    );
    reports.sort_by_key(|it| it.until);
    reports.into_iter().partition(|it| it.until.is_some())
}

fn print_departures(heading: &str, meaning: &str, departures: &[DepartureReport<'_>]) {
    if !departures.is_empty() {
        say!("{STRONG}{heading}{STRONG:#} {meaning}");
    }
    for departure in departures.iter().take(MAX_SCHEDULED) {
        let DepartureReport {
            tenant,
            cluster,
            namespace,
            until,
        } = departure;
        let end = until.map(|until| format!("; goes {}", Time(until).relative()));
        say!(
            "  {tenant}: namespace {namespace} on {cluster}{}",
            end.unwrap_or_default()
        );
    }
    if let more @ 1.. = departures.len().saturating_sub(MAX_SCHEDULED) {
        say!("  and {more} more, which --json lists");
    }
}

fn rollout_report(preview: &Preview) -> Option<RolloutReport<'_>> {
    let rollout = preview.rollout.as_ref()?;
    Some(RolloutReport {
        id: rollout.id,
        is_new: preview.starts_rollout,
        status: rollout.status,
        summary: &rollout.summary,
        tenants: rollout.tenants,
        released: rollout.released,
        wave: rollout.wave(),
        waves: rollout.waves(),
        wave_sizes: [&rollout.past_waves[..], &rollout.coming_waves].concat(),
    })
}

fn print_rollout(rollout: &RolloutReport<'_>) {
    let RolloutReport { id, summary, .. } = rollout;
    let opening = if rollout.is_new {
        format!("A pass would start rollout {id}")
    } else {
        format!("Rollout {id} is open")
    };
    say!(
        "{STRONG}{opening}, for {}:{STRONG:#} {summary}",
        count(rollout.tenants, "tenant")
    );
    for (wave, tenants) in (1..).zip(&rollout.wave_sizes) {
        let is_out = if wave <= rollout.wave {
            ", out after this pass"
        } else {
            ""
        };
        say!("  wave {wave}: {}{is_out}", count(*tenants, "tenant"));
    }
}

fn deferral_report<'a>(deferral: &'a Deferral, redaction: &Redaction) -> DeferralReport<'a> {
    DeferralReport {
        tenant: &deferral.change.tenant,
        reason: &deferral.reason,
        until: deferral.until,
        change: change_report(&deferral.change, redaction),
    }
}

fn change_report<'a>(change: &'a Change, redaction: &Redaction) -> ChangeReport<'a> {
    ChangeReport {
        tenant: &change.tenant,
        action: change.action,
        place: change.place(),
        keys: change.keys(redaction),
    }
}

fn hold_report<'a>(hold: &'a Hold, redaction: &Redaction) -> HoldReport<'a> {
    let change = hold.change.as_ref().map(|change| ChangeReport {
        action: change.action.eventual(),
        ..change_report(change, redaction)
    });
    HoldReport {
        subject: hold.subject.text(),
        is_file: hold.subject.is_file(),
        cause: hold.cause,
        reason: &hold.reason,
        change,
    }
}

fn patch(file: &FileChange) -> Result<String> {
    let hunks = unified_diff(
        file.old.as_deref().unwrap_or_default(),
        file.new.as_deref().unwrap_or_default(),
    )?;
    if hunks.is_empty() {
        return Ok(hunks);
    }
    let name = |side: &str, text: &Option<String>| match text {
        Some(_) => format!("{side}/{}", file.path),
        None => "/dev/null".into(),
    };
    Ok(format!(
        "--- {}\n+++ {}\n{hunks}",
        name("a", &file.old),
        name("b", &file.new)
    ))
}
