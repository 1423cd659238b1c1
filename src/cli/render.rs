use std::path::{Path, PathBuf};
use std::process::ExitCode;

use super::attention;
use super::output::{self, busy, note, say};
use crate::daemon::with_stop_signal;
use crate::outside::postgres::holds::HoldRow;
use crate::outside::postgres::{Db, Time};
use crate::pass::{self, export};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::{count, one_line};

/// Make one full pass now. Beside a running daemon, ask it for the pass
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fleetrender render\n  fleetrender render --out /tmp/fleet")]
pub struct Args {
    /// Write the files under DIR instead. Needs no git settings, and writes nothing to the database
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Take the layers and the hierarchy from this checkout of the repository, and not from the remote
    #[arg(long, value_name = "DIR", requires = "out")]
    checkout: Option<PathBuf>,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        match self.out {
            Some(folder) => to_folder(settings, db, &folder, self.checkout.as_deref()).await,
            None => to_git(settings, db).await,
        }
    }
}

async fn to_folder(settings: &Settings, db: &Db, folder: &Path, checkout: Option<&Path>) -> Result<ExitCode> {
    let exported = busy("rendering", export::export(settings, db, folder, checkout)).await?;
    say!(
        "{} holds {} in {}.",
        folder.display(),
        count(exported.tenants, "tenant"),
        count(exported.files, "file")
    );
    let holds = exported
        .holds
        .iter()
        .map(|hold| (hold.reason.as_str(), hold.subject.to_string()));
    Ok(report(holds.collect(), exported.warning.as_deref()))
}

async fn to_git(settings: &Settings, db: &Db) -> Result<ExitCode> {
    settings.git()?;
    let mut tx = db.checked().await?;
    let started_at = Time(tx.now().await?);
    tx.commit().await?;
    let rendering = with_stop_signal(async |stop| pass::render(settings, db, stop).await);
    let answer = busy("rendering", rendering).await?;
    let mut tx = db.read().await?;
    let requests = tx.pull_requests(Some(started_at)).await?;
    for request in &requests {
        say!("{}.", one_line(&request.summary(), 2000));
    }
    match answer.commit {
        Some(commit) => say!("Pushed {commit}: {}", answer.summary.unwrap_or_default()),
        None if requests.is_empty() => say!("Nothing to commit."),
        None => {}
    }
    let holds = tx.holds(None).await?;
    let slot = tx.queue().await?.swap_remove(0);
    tx.commit().await?;
    if slot.scheduled > 0 {
        say!(
            "{} scheduled; `fleetrender diff` says what for.",
            count(slot.scheduled, "change")
        );
    }
    let lines = holds
        .iter()
        .map(|hold| (hold.reason.as_str(), hold.subject().to_string()));
    let code = report(lines.collect(), slot.last_error.as_deref());
    if let Some(advice) = HoldRow::effect_of(&holds).advice() {
        note(format_args!("{advice}."));
    }
    Ok(code)
}

/// Takes each hold as its reason and its subject.
fn report(holds: Vec<(&str, String)>, warning: Option<&str>) -> ExitCode {
    let wants_attention = !holds.is_empty() || warning.is_some();
    if !holds.is_empty() {
        note(output::holds(holds, 20));
    }
    if let Some(warning) = warning {
        output::warn(warning);
    }
    attention(wants_attention)
}
