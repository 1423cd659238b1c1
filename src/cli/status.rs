use std::process::ExitCode;

use super::attention;
use super::output::{self, GOOD, WARNING, say};
use crate::core::plan::Subject;
use crate::inspect::Level;
use crate::inspect::history::requesters;
use crate::inspect::status::status;
use crate::outside::postgres::{Db, Time};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::short;

/// Say whether all is well: the queue, what is held, and the fleet
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  fleetrender status\n  fleetrender status --json | jq -r .level\n\nExits with 3 if anything is held or stuck, a rollout has failed, a slot is failing, or a trigger is lost."
)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let status = status(settings, db).await?;
        if self.json {
            output::json(&status)?;
            return Ok(attention(status.wants_attention()));
        }
        if status.level <= Level::Info {
            say!("{GOOD}All is well.{GOOD:#}");
        }
        output::findings(&status.findings);
        let when = |time: Option<Time>| time.map_or_else(|| "-".into(), Time::relative);
        let rows = status.queue.iter().map(|slot| {
            let waiting = slot.pending_since.map_or_else(
                || "0".into(),
                |since| format!("{}, oldest {}", slot.waiting, since.relative()),
            );
            let (commit, worker) = (
                slot.last_commit.as_deref().map_or("-", short),
                slot.worker.as_deref().unwrap_or("-"),
            );
            vec![
                slot.slot.clone(),
                slot.status.clone(),
                waiting,
                slot.held.to_string(),
                when(slot.last_success_at),
                commit.into(),
                when(slot.next_attempt_at),
                worker.into(),
            ]
        });
        say!(
            "\n{}",
            output::table(
                &[
                    "SLOT",
                    "STATUS",
                    "WAITING",
                    "HELD",
                    "LAST SUCCESS",
                    "LAST COMMIT",
                    "RETRY",
                    "WORKER"
                ],
                rows
            )
        );
        say!("\nPublished: {}.", status.fleet.summary());
        if let Some(deliveries) = &status.deliveries {
            say!("{}.", deliveries.summary());
        }
        for group in &status.holds {
            say!(
                "\n{WARNING}held ({}) since {}:{WARNING:#} {}",
                group.count,
                group.since.relative(),
                group.reason
            );
            let names: Vec<String> = group
                .examples
                .iter()
                .map(|name| Subject::parse(name, group.is_file).to_string())
                .collect();
            let more = group.count - names.len();
            say!(
                "  {}{}",
                names.join(", "),
                if more > 0 {
                    format!(" and {more} more")
                } else {
                    String::new()
                }
            );
            if let Some(words) = requesters(&group.requested_by) {
                say!("  It was {words}.");
            }
            if !group.effect.is_empty() {
                say!("  If released: {}.", group.effect.forecast().join(", "));
            }
        }
        if let Some(words) = status.unlisted_holds() {
            say!("\n{words}");
        }
        Ok(attention(status.wants_attention()))
    }
}
