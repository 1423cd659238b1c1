use std::path::PathBuf;
use std::process::ExitCode;

use serde::Serialize;
use similar::TextDiff;

use super::attention;
use super::output::{self, STRONG, busy, say};
use crate::core::fleet::{Redaction, TenantId};
use crate::core::plan::{Action, Cause, Change, Hold, KeyChange, Tally};
use crate::outside::postgres::Db;
use crate::pass::preview::{FileChange, preview};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::count;

/// Show what a pass would commit and what it would hold. Changes nothing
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
    holds: Vec<HoldReport<'a>>,
    files: Vec<&'a str>,
    patch: &'a str,
}

#[derive(Serialize)]
struct ChangeReport<'a> {
    tenant: &'a TenantId,
    action: Action,
    place: String,
    keys: Vec<KeyChange>,
}

#[derive(Serialize)]
struct HoldReport<'a> {
    subject: &'a str,
    is_file: bool,
    cause: Cause,
    reason: &'a str,
    change: Option<ChangeReport<'a>>,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let preview = busy("comparing", preview(settings, db, self.checkout.as_deref())).await?;
        let (plan, redaction) = (&preview.plan, &settings.redaction);
        let patch: String = preview.files.iter().map(patch).collect();
        if self.json {
            output::json(&Report {
                tip: preview.tip.as_deref(),
                counts: Tally::of(&plan.changes),
                changes: plan
                    .changes
                    .iter()
                    .map(|change| change_report(change, redaction))
                    .collect(),
                holds: plan.holds.iter().map(|hold| hold_report(hold, redaction)).collect(),
                files: preview.files.iter().map(|file| file.path.as_str()).collect(),
                patch: &patch,
            })?;
        } else {
            let line = |change: &Change| {
                format!(
                    "{} {}: {}",
                    change.action.as_str(),
                    change.tenant,
                    change.describe(redaction)
                )
            };
            if plan.is_empty() {
                say!("A pass would commit nothing.");
            } else {
                say!(
                    "{STRONG}A pass would commit {}: {}.{STRONG:#}",
                    count(preview.files.len(), "file"),
                    Tally::of(&plan.changes)
                );
            }
            plan.changes.iter().for_each(|change| say!("  {}", line(change)));
            if !plan.holds.is_empty() {
                let held = plan.holds.iter().map(|hold| {
                    (
                        hold.reason.as_str(),
                        hold.change.as_ref().map_or_else(|| hold.subject.to_string(), line),
                    )
                });
                say!("{}", output::holds(held, usize::MAX));
            }
            if !patch.is_empty() {
                say!(
                    "\n{}",
                    patch.lines().map(output::patch_line).collect::<Vec<_>>().join("\n")
                );
            }
        }
        // An edit that would break tenants must fail the check of its pull request.
        let breaks_tenants = self.checkout.is_some() && (preview.new_holds > 0 || preview.warning.is_some());
        preview.warning.iter().for_each(|warning| output::warn(warning));
        Ok(attention(
            breaks_tenants
                || !plan.is_empty()
                || plan
                    .holds
                    .iter()
                    .any(|hold| hold.change.is_some() || hold.subject.is_file()),
        ))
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
    let change = hold.change.as_ref().map(|change| change_report(change, redaction));
    HoldReport {
        subject: hold.subject.as_str(),
        is_file: hold.subject.is_file(),
        cause: hold.cause,
        reason: &hold.reason,
        change,
    }
}

fn patch(file: &FileChange) -> String {
    let name = |side: &str, text: &Option<String>| {
        if text.is_some() {
            format!("{side}/{}", file.path)
        } else {
            "/dev/null".into()
        }
    };
    let diff = TextDiff::from_lines(
        file.old.as_deref().unwrap_or_default(),
        file.new.as_deref().unwrap_or_default(),
    );
    diff.unified_diff()
        .header(&name("a", &file.old), &name("b", &file.new))
        .to_string()
}
