//! `rollout`: see the open rollout, wait for it, and steer it.

use std::process::ExitCode;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::actor::Actor;
use super::attention;
use super::output::{self, BAD, STRONG, busy, note, say};
use crate::inspect::rollout::{Rollouts, rollouts};
use crate::outside::postgres::rollouts::{RolloutRow, Verb};
use crate::outside::postgres::{Db, Slot};
use crate::settings::{Settings, forms};
use crate::support::error::{Error, Result};
use crate::support::text::{count, duration, one_line};

const POLL: Duration = Duration::from_millis(250);

/// See and steer the change that is going out in waves
#[derive(clap::Subcommand)]
#[command(
    after_help = "Examples:\n  fleetrender rollout status\n  fleetrender rollout wait --timeout 2h\n  fleetrender rollout pause --until 2027-01-04 --reason 'Holidays'"
)]
pub enum Command {
    /// Show the open or last rollout: its waves, who failed, and what it waits for
    #[command(after_help = "Example:\n  fleetrender rollout status\n\nExits with 3 if it is halted or reverted.")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Wait until no rollout is open
    #[command(
        after_help = "Example:\n  fleetrender rollout wait --timeout 2h && echo upgraded\n\nExits with 1 when the rollout halts, is reverted or runs out of time."
    )]
    Wait {
        /// When to give up [default: never]
        #[arg(long, value_parser = forms::duration)]
        timeout: Option<Duration>,
    },
    /// Freeze the rollout keys: no change of them goes out, but for going back
    #[command(after_help = "Example:\n  fleetrender rollout pause --until 2027-01-04T08:00:00Z --reason 'Holidays'")]
    Pause {
        /// When the freeze ends by itself: a time, or a duration from now such as 2h
        #[arg(long, value_name = "TIME", value_parser = forms::moment_ahead)]
        until: Option<Timestamp>,
        #[command(flatten)]
        actor: Actor,
    },
    /// End a freeze, and continue a halted or reverted rollout, accepting its failures
    #[command(after_help = "Example:\n  fleetrender rollout resume --reason 'acme was down for other reasons'")]
    Resume(Actor),
    /// Release the next wave now, even in a freeze
    #[command(after_help = "Examples:\n  fleetrender rollout promote\n  fleetrender rollout promote --tenant acme")]
    Promote {
        /// Release only this tenant
        #[arg(long, conflicts_with = "all")]
        tenant: Option<String>,
        /// Release every tenant that is not pinned
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        actor: Actor,
    },
    /// Give the released tenants their earlier values back, whatever the rows say
    #[command(after_help = "Example:\n  fleetrender rollout revert --reason 'Logins are slow'")]
    Revert(Actor),
}

impl Command {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let (verb, actor) = match &self {
            Self::Status { json } => return status(settings, db, *json).await,
            Self::Wait { timeout } => return wait(db, *timeout).await,
            Self::Pause { until, actor } => (Verb::Pause { until: *until }, actor),
            Self::Resume(actor) => (Verb::Resume, actor),
            Self::Promote {
                tenant: Some(tenant),
                actor,
                ..
            } => (Verb::PromoteTenant(tenant), actor),
            Self::Promote { all: true, actor, .. } => (Verb::PromoteAll, actor),
            Self::Promote { actor, .. } => (Verb::PromoteWave, actor),
            Self::Revert(actor) => (Verb::Revert, actor),
        };
        let mut tx = db.write().await?;
        tx.check_schema().await?;
        actor.sign(&mut tx).await?;
        let done = tx.steer_rollout(verb).await?;
        let slot = tx.slot_state(Slot::HelmRender).await?;
        tx.commit().await?;

        let Some(mut done) = done else {
            say!("Nothing to resume: no rollout is paused, halted or reverted.");
            return Ok(ExitCode::SUCCESS);
        };
        if matches!(verb, Verb::Pause { .. }) {
            busy("waiting for the pass under way", until_not_pushing(db)).await?;
        } else if slot.is_paused {
            output::warn("publishing is paused, so nothing goes out until `fleetrender resume`");
        } else if !slot.is_leased() {
            output::warn("no daemon is running, so nothing goes out until `fleetrender render`");
        }
        done[..1].make_ascii_uppercase();
        say!("{}.", one_line(&done, 400));
        Ok(ExitCode::SUCCESS)
    }
}

/// A push that was cleared before the freeze may still land.
async fn until_not_pushing(db: &Db) -> Result<()> {
    loop {
        let mut tx = db.read().await?;
        let state = tx.slot_state(Slot::HelmRender).await?;
        tx.commit().await?;
        if !state.is_pushing {
            return Ok(());
        }
        sleep(Duration::from_millis(50)).await;
    }
}

async fn status(settings: &Settings, db: &Db, json: bool) -> Result<ExitCode> {
    let mut tx = db.checked().await?;
    let rollouts = rollouts(&mut tx).await?;
    tx.commit().await?;
    if json {
        output::json(&rollouts)?;
        return Ok(attention(rollouts.wants_attention()));
    }
    match &rollouts.latest {
        Some(rollout) => print(rollout),
        None if settings.rollout.is_on() => say!("There has been no rollout."),
        None => say!("There has been no rollout. The setting rollout.keys switches them on."),
    }
    output::findings(&rollouts.other_findings());
    Ok(attention(rollouts.wants_attention()))
}

fn print(rollout: &RolloutRow) {
    let RolloutRow { id, status, .. } = rollout;
    say!(
        "{STRONG}Rollout {id} is {status}:{STRONG:#} {}",
        one_line(&rollout.message, 2000)
    );
    say!("  changes   {}", one_line(&rollout.summary, 2000));
    say!("  progress  {}", rollout.progress());
    say!("  started   {}", rollout.started_at.relative());
    if let Some(ended_at) = rollout.ended_at {
        say!("  ended     {}", ended_at.relative());
    }
    let rows = rollout
        .wave_rows()
        .map(|(wave, tenants, state)| vec![wave.to_string(), tenants.to_string(), state.into()]);
    if !rollout.wave_sizes.is_empty() {
        say!("\n{}", output::table(&["WAVE", "TENANTS", "STATE"], rows));
    }
    if !rollout.failures.is_empty() {
        say!("");
    }
    for failure in &rollout.failures {
        let label = if failure.is_accepted {
            "failed, accepted"
        } else {
            "failed"
        };
        say!(
            "{BAD}{label}:{BAD:#} {}: {}",
            failure.tenant,
            one_line(&failure.reason, 2000)
        );
    }
    if let more @ 1.. = rollout.failed.saturating_sub(rollout.failures.len() as u64)
        && !rollout.failures.is_empty()
    {
        say!("and {}", count(more, "more failure"));
    }
    if let Some(advice) = rollout.advice() {
        say!("\n{STRONG}fix:{STRONG:#} {advice}");
    }
}

async fn wait(db: &Db, timeout: Option<Duration>) -> Result<ExitCode> {
    let started = Instant::now();
    let mut tx = db.checked().await?;
    let called_at = tx.now().await?;
    tx.commit().await?;
    let mut last_line = String::new();
    loop {
        let line = match look(db, called_at).await {
            // A pipeline has just written its rows, and the pass that starts the rollout is still to come.
            Ok((true, rollouts)) if rollouts.open().is_none_or(RolloutRow::has_failed) => {
                "a pass has yet to serve the latest changes".to_owned()
            }
            Ok((_, rollouts)) => match rollouts.open() {
                None => return Ok(report_end(&rollouts)),
                Some(open) if open.has_failed() => return Err(stopped(open)),
                Some(open) => format!("rollout {}, {}: {}", open.id, open.progress(), open.message),
            },
            Err(error) => error.to_string(),
        };
        if line != last_line {
            note(one_line(&line, 2000));
            last_line = line;
        }
        if let Some(timeout) = timeout.filter(|timeout| started.elapsed() >= *timeout) {
            let message = format!("gave up after {}; {}", duration(timeout), one_line(&last_line, 2000));
            return Err(Error::failed(message).hint("`fleetrender status` says what is in the way"));
        }
        sleep(POLL).await;
    }
}

/// Returns first whether a request from before `called_at` still waits.
async fn look(db: &Db, called_at: Timestamp) -> Result<(bool, Rollouts)> {
    let mut tx = db.read().await?;
    // In this order, since a pass starts its rollout before it acknowledges the request.
    let has_requests = tx.has_requests_before(called_at).await?;
    let rollouts = rollouts(&mut tx).await?;
    tx.commit().await?;
    Ok((has_requests, rollouts))
}

fn report_end(rollouts: &Rollouts) -> ExitCode {
    match &rollouts.latest {
        Some(RolloutRow {
            id, status, message, ..
        }) => say!("No rollout is open. Rollout {id} is {status}: {message}."),
        None => say!("No rollout is open."),
    }
    output::findings(&rollouts.other_findings());
    ExitCode::SUCCESS
}

fn stopped(rollout: &RolloutRow) -> Error {
    let RolloutRow {
        id, status, message, ..
    } = rollout;
    let first = rollout.failures.iter().find(|failure| !failure.is_accepted);
    let example = first
        .map(|it| format!("; {}: {}", it.tenant, it.reason))
        .unwrap_or_default();
    let message = one_line(&format!("rollout {id} is {status}: {message}{example}"), 2000);
    Error::failed(message).hint(rollout.advice().unwrap_or_default())
}
