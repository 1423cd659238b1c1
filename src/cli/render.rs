use std::path::PathBuf;
use std::process::ExitCode;

use super::attention;
use super::output::{self, busy, note, say};
use crate::daemon::stop_signal;
use crate::outside::postgres::Db;
use crate::pass::{self, export};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::count;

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
        let (holds, warning): (Vec<(String, String)>, _) = if let Some(folder) = self.out {
            let exported = busy(
                "rendering",
                export::export(settings, db, &folder, self.checkout.as_deref()),
            )
            .await?;
            say!(
                "{} holds {} in {}.",
                folder.display(),
                count(exported.tenants, "tenant"),
                count(exported.files, "file")
            );
            (
                exported
                    .holds
                    .into_iter()
                    .map(|hold| (hold.reason, hold.subject.to_string()))
                    .collect(),
                exported.warning,
            )
        } else {
            settings.git()?;
            let answer = busy("rendering", pass::render(settings, db, &stop_signal()?)).await?;
            match answer.commit {
                Some(commit) => say!("Pushed {commit}: {}", answer.summary.unwrap_or_default()),
                None => say!("Nothing to commit."),
            }
            let mut tx = db.read().await?;
            let (holds, slot) = (tx.holds(None, None).await?, tx.queue().await?.swap_remove(0));
            tx.commit().await?;
            (
                holds
                    .into_iter()
                    .map(|hold| (hold.reason.clone(), hold.subject().to_string()))
                    .collect(),
                slot.last_error,
            )
        };
        if !holds.is_empty() {
            note(output::holds(
                holds.iter().map(|(reason, subject)| (reason.as_str(), subject.clone())),
                20,
            ));
        }
        warning.iter().for_each(|warning| output::warn(warning));
        Ok(attention(!holds.is_empty() || warning.is_some()))
    }
}
