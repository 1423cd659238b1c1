use std::process::ExitCode;
use std::time::Duration;

use super::output::{self, say};
use crate::inspect::history;
use crate::outside::postgres::Db;
use crate::support::error::Result;
use crate::support::text::{duration, short};

/// List recent passes, and who paused, resumed, requested or approved
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fleetrender history\n  fleetrender history --all --limit 200 --json")]
pub struct Args {
    /// How many to show
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: u32,
    /// Include the passes that found nothing to commit
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, db: &Db) -> Result<ExitCode> {
        let history = history(db, self.limit, self.all).await?;
        if self.json {
            return output::json(&history).map(|()| ExitCode::SUCCESS);
        }
        // They come newest first, and stay so even if the database's clock was set back.
        let mut next_started_at = None;
        let passes = history.passes.into_iter().map(|pass| {
            let order = next_started_at.map_or(pass.started_at, |next| pass.started_at.min(next));
            next_started_at = Some(order);
            let commit = pass.commit.as_deref().map_or("-", short).to_owned();
            let what = pass.error.or(pass.summary).unwrap_or_default();
            (
                order,
                pass.started_at,
                [
                    pass.outcome,
                    pass.reason,
                    duration(Duration::from_millis(pass.duration_ms)),
                    pass.held.to_string(),
                    commit,
                    what,
                ],
            )
        });
        let actions = history.actions.into_iter().map(|action| {
            let what = format!(
                "{} by {}{}",
                action.slot,
                action.who(),
                action
                    .detail
                    .as_ref()
                    .map(|detail| format!(": {detail}"))
                    .unwrap_or_default()
            );
            (
                action.acted_at,
                action.acted_at,
                [action.action, "-".into(), "-".into(), "-".into(), "-".into(), what],
            )
        });
        let mut events: Vec<_> = passes.chain(actions).collect();
        events.sort_by_key(|(order, _, _)| std::cmp::Reverse(*order));
        let rows = events
            .into_iter()
            .take(self.limit as usize)
            .map(|(_, at, cells)| [vec![at.0.strftime("%F %T").to_string()], cells.into()].concat());
        say!(
            "{}",
            output::table(
                &["TIME (UTC)", "EVENT", "REASON", "TOOK", "HELD", "COMMIT", "WHAT"],
                rows
            )
        );
        Ok(ExitCode::SUCCESS)
    }
}
