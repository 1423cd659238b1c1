use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;

use super::output::{self, note, say};
use crate::core::tenant::TenantId;
use crate::inspect::history::{History, Timeline, history, timeline};
use crate::outside::postgres::reports::{ActionRow, PassRow};
use crate::outside::postgres::{Db, Time};
use crate::settings::forms;
use crate::support::error::Result;
use crate::support::text::{duration, one_line, short};

const DEFAULT_LIMIT: u32 = 20;

/// List recent passes and who paused, resumed, requested or approved; or every change of one tenant
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fleetrender history
  fleetrender history --all --limit 200 --json
  fleetrender history --tenant acme --since 7d    Who changed it, how, who approved, and when it arrived")]
pub struct Args {
    /// List this tenant's changes instead
    #[arg(long, value_name = "T")]
    tenant: Option<String>,
    /// Only since so long ago, such as 7d, or since a time, such as 2026-03-01 or 2026-03-01T14:00:00Z
    #[arg(long, value_name = "DURATION|TIME", value_parser = forms::moment)]
    since: Option<Timestamp>,
    /// How many to show [default: 20, or all of a tenant's]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<u32>,
    /// Include the passes that found nothing to commit
    #[arg(long, conflicts_with = "tenant")]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, db: &Db) -> Result<ExitCode> {
        if let Some(id) = &self.tenant {
            let tenant = TenantId::bounded(id);
            let timeline = timeline(db, &tenant, self.since, self.limit).await?;
            if self.json {
                output::json(&timeline)?;
            } else {
                print_timeline(&tenant, self.since, &timeline);
            }
        } else {
            let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
            let history = history(db, self.since, limit, self.all).await?;
            if self.json {
                output::json(&history)?;
            } else {
                print_events(history, limit);
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn print_timeline(tenant: &TenantId, since: Option<Timestamp>, timeline: &Timeline) {
    if !timeline.changes.is_empty() {
        return say!("{}", output::changes(&timeline.changes, timeline.follows_argo));
    }
    let since = since.map(|since| format!(" since {}", Time(since).utc()));
    say!("No change of {tenant} is recorded{}.", since.unwrap_or_default());
    for namesake in timeline.namesakes.iter().take(5) {
        note(format_args!("Did you mean the tenant {}?", namesake.tenant));
    }
}

/// A line of the table.
struct Event {
    /// What it is sorted by.
    order: Time,
    at: Time,
    cells: [String; 6],
}

fn print_events(history: History, limit: u32) {
    let mut events: Vec<Event> = Vec::new();
    for pass in history.passes {
        // They come newest first, and stay so even if the database's clock was set back.
        let order = events
            .last()
            .map_or(pass.started_at, |next| pass.started_at.min(next.order));
        events.push(Event {
            order,
            at: pass.started_at,
            cells: pass_cells(pass),
        });
    }
    events.extend(history.actions.into_iter().map(|action| Event {
        order: action.acted_at,
        at: action.acted_at,
        cells: action_cells(action),
    }));
    events.sort_by_key(|event| std::cmp::Reverse(event.order));
    events.truncate(limit as usize);

    let row = |event: Event| [vec![event.at.0.strftime("%F %T").to_string()], event.cells.into()].concat();
    let header = ["TIME (UTC)", "EVENT", "REASON", "TOOK", "HELD", "COMMIT", "WHAT"];
    say!("{}", output::table(&header, events.into_iter().map(row)));
}

fn pass_cells(pass: PassRow) -> [String; 6] {
    [
        pass.outcome,
        pass.reason,
        duration(Duration::from_millis(pass.duration_ms)),
        pass.held.to_string(),
        pass.commit.as_deref().map_or("-", short).to_owned(),
        one_line(&pass.error.or(pass.summary).unwrap_or_default(), 200),
    ]
}

fn action_cells(action: ActionRow) -> [String; 6] {
    let mut what = format!("{} by {}", action.slot, action.who());
    if let Some(reason) = &action.reason {
        what += &format!(", reason \"{reason}\"");
    }
    if let Some(detail) = &action.detail {
        what += &format!(": {detail}");
    }
    [action.action, "-".into(), "-".into(), "-".into(), "-".into(), what]
}
