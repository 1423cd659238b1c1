use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use super::actor;
use super::output::{self, note, say};
use crate::core::fleet::TenantId;
use crate::core::plan::{Action, Cause};
use crate::outside::postgres::Db;
use crate::outside::postgres::holds::HoldRow;
use crate::support::error::{Context, Error, Result};
use crate::support::text::{count, one_line};

/// Show what the guard holds, ask, and release exactly that
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fleetrender approve
  fleetrender approve --cluster cluster-3 --yes    One step of a staged rollout
  fleetrender approve --keep-missing               After a restore: publish the rows, delete nobody")]
pub struct Args {
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Only this tenant. May be repeated
    #[arg(long, value_name = "T")]
    tenant: Vec<String>,
    /// Only this cluster, as `cluster-3` or `3`. May be repeated, or a list with commas
    #[arg(long, value_name = "C", value_delimiter = ',')]
    cluster: Vec<String>,
    /// Leave removals held, and unreadable files, which may hide some
    #[arg(long)]
    keep_missing: bool,
}

impl Args {
    pub async fn run(self, db: &Db) -> Result<ExitCode> {
        let mut tx = db.checked().await?;
        let holds = tx.holds(None, None).await?;
        let batches = if self.cluster.is_empty() {
            Vec::new()
        } else {
            tx.batches().await?
        };
        tx.commit().await?;
        if let Some(tenant) = self
            .tenant
            .iter()
            .find(|tenant| holds.iter().all(|hold| hold.subject != **tenant))
        {
            return Err(Error::failed(format!("{} is not held", TenantId::new(tenant)))
                .hint("`fleetrender status` lists what is"));
        }
        // A staged rollout must not take a misspelt cluster for one that is done.
        let known = || {
            batches
                .iter()
                .map(|batch| &batch.cluster)
                .chain(holds.iter().flat_map(|hold| &hold.cluster))
        };
        if let Some(given) = self
            .cluster
            .iter()
            .find(|given| !known().any(|cluster| names(given, cluster)))
        {
            return Err(Error::failed(format!(
                "nothing is published or held in the cluster {:?}",
                one_line(given, 80)
            ))
            .hint("`fleetrender status --json` lists the clusters"));
        }
        let (chosen, bad_rows): (Vec<&HoldRow>, Vec<&HoldRow>) = holds
            .iter()
            .filter(|hold| self.selects(hold))
            .partition(|hold| hold.fingerprint.is_some());
        if !bad_rows.is_empty() {
            note("These can't be approved, only mended:");
            note(output::holds(
                bad_rows
                    .iter()
                    .map(|hold| (hold.reason.as_str(), hold.subject().to_string())),
                20,
            ));
        }
        if chosen.is_empty() {
            let others = holds.len() - bad_rows.len();
            let left = if others > 0 {
                format!(" The flags leave {others} held.")
            } else {
                String::new()
            };
            say!("Nothing to approve.{left}");
            return Ok(super::attention(!bad_rows.is_empty()));
        }

        say!(
            "{}",
            output::holds(chosen.iter().map(|hold| (hold.reason.as_str(), line(hold))), usize::MAX)
        );
        let summary = summary(&chosen);
        if !self.yes && !confirm(&summary)? {
            return Err(Error::failed("nothing was approved").hint("answer y, or pass --yes"));
        }
        let subjects: Vec<String> = chosen.iter().take(20).map(|hold| hold.subject().to_string()).collect();
        let mut tx = db.write().await?;
        tx.act_as(&actor()).await?;
        let fingerprints: Vec<&str> = chosen.iter().filter_map(|hold| hold.fingerprint.as_deref()).collect();
        tx.approve(
            &fingerprints,
            &one_line(&format!("{summary}: {}", subjects.join(", ")), 400),
        )
        .await?;
        tx.commit().await?;
        say!("Approved: {summary}. The next pass publishes it; with no daemon running, run `fleetrender render`.");
        let is_blocked = |hold: &&HoldRow| hold.cause == Cause::Unreadable.as_str() && !hold.is_file;
        if chosen.iter().any(is_blocked) && chosen.iter().all(|hold| !hold.is_file) {
            note("A tenant behind an unreadable file may stay held until that file is approved too, with --cluster.");
        }
        Ok(ExitCode::SUCCESS)
    }

    fn selects(&self, hold: &HoldRow) -> bool {
        let is_in = |given: &String| hold.cluster.as_ref().is_some_and(|cluster| names(given, cluster));
        let may_remove = hold.is_file || hold.action.as_deref() == Some(Action::Remove.as_str());
        (self.tenant.is_empty() || !hold.is_file && self.tenant.contains(&hold.subject))
            && (self.cluster.is_empty() || self.cluster.iter().any(is_in))
            && !(self.keep_missing && may_remove)
    }
}

fn names(given: &str, cluster: &str) -> bool {
    cluster == given || cluster.strip_prefix("cluster-") == Some(given)
}

fn line(hold: &HoldRow) -> String {
    match (&hold.action, &hold.detail) {
        (Some(action), Some(detail)) => format!("{action} {}: {detail}", hold.subject()),
        _ => format!("replace or delete {}", hold.subject()),
    }
}

fn summary(holds: &[&HoldRow]) -> String {
    let tenants = [Action::Remove, Action::Move, Action::Stop, Action::Update, Action::Add].map(|action| {
        (
            action.as_str(),
            holds
                .iter()
                .filter(|hold| hold.action.as_deref() == Some(action.as_str()))
                .count(),
            "tenant",
        )
    });
    let files = (
        "replace",
        holds.iter().filter(|hold| hold.is_file).count(),
        "unreadable file",
    );
    let parts = tenants.into_iter().chain([files]).filter(|(_, n, _)| *n > 0);
    parts
        .map(|(verb, n, noun)| format!("{verb} {}", count(n, noun)))
        .collect::<Vec<_>>()
        .join(", ")
}

fn confirm(summary: &str) -> Result<bool> {
    let _ = write!(std::io::stderr(), "This will {summary}. Go ahead? [y/N] ");
    let mut answer = String::new();
    std::io::stdin()
        .read_line(&mut answer)
        .context("cannot read the answer")?;
    if !std::io::stdin().is_terminal() {
        note("");
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
