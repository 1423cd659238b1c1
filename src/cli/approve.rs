use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use super::actor::Actor;
use super::output::{self, note, say};
use crate::core::plan::{Action, Cause};
use crate::core::tenant::TenantId;
use crate::inspect::history::requesters;
use crate::outside::postgres::holds::HoldRow;
use crate::outside::postgres::{Db, Slot};
use crate::support::error::{Error, Result};
use crate::support::text::{count, one_line};

/// Under each reason. More are summed up.
const MAX_LISTED: usize = 20;

/// Show what the guard holds, ask, and release exactly that
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fleetrender approve --reason 'ticket 4711'
  fleetrender approve --cluster cluster-3 --yes    One step of a staged rollout
  fleetrender approve --limit 50 --yes             One step of a drain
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
    /// Release only this many, in the order shown
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroUsize>,
    #[command(flatten)]
    actor: Actor,
}

impl Args {
    pub async fn run(self, db: &Db) -> Result<ExitCode> {
        let mut tx = db.checked().await?;
        let holds = tx.holds(None).await?;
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
        let (mut chosen, bad_rows): (Vec<&HoldRow>, Vec<&HoldRow>) = holds
            .iter()
            .filter(|hold| self.selects(hold))
            .partition(|hold| hold.fingerprint.is_some());
        if !bad_rows.is_empty() {
            note("These can't be approved, only mended:");
            note(output::holds(
                bad_rows
                    .iter()
                    .map(|hold| (hold.reason.as_str(), hold.subject().to_string())),
                MAX_LISTED,
            ));
        }
        if drop_partial_handovers(&mut chosen, &holds) {
            note(
                "Left out: a namespace is handed over for both its tenants, or not at all. \
                 To delete its data instead, give the newcomer another namespace first.",
            );
        }
        let left_by_limit = match self.limit {
            Some(limit) => keep_first(&mut chosen, limit.get()),
            None => 0,
        };
        if chosen.is_empty() && left_by_limit > 0 {
            return Err(Error::usage(
                "a namespace can only be handed over for all its tenants at once, and they are more than --limit",
            )
            .hint("raise --limit, or leave it out"));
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

        list(&chosen);
        let writers = BTreeSet::from_iter(chosen.iter().flat_map(|hold| &hold.requested_by));
        if let Some(words) = requesters(&Vec::from_iter(writers.into_iter().cloned())) {
            say!("It was {words}.");
        }
        let summary = summary(&chosen);
        if !self.yes && !output::confirm(&summary)? {
            return Err(Error::failed("nothing was approved").hint("answer y, or pass --yes"));
        }
        let mut tx = db.write().await?;
        self.actor.sign(&mut tx).await?;
        let fingerprints = Vec::from_iter(chosen.iter().filter_map(|hold| hold.fingerprint.as_ref()));
        let released = tx.approve(&fingerprints).await?;
        let slot = tx.slot_state(Slot::HelmRender).await?;
        tx.commit().await?;
        say!("Approved: {summary}. {}", output::who_publishes(&slot));
        if released < chosen.len() {
            let changed = chosen.len() - released;
            say!("Not released, since they have changed meanwhile: {changed} of them.");
        }
        if left_by_limit > 0 {
            say!("{left_by_limit} more stay held.");
        }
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

/// Returns how many were dropped. A handover is kept whole or not at all, since half of one releases nothing.
fn keep_first(holds: &mut Vec<&HoldRow>, limit: usize) -> usize {
    let before = holds.len();
    let mut kept = Vec::new();
    for group in groups(holds) {
        if kept.len() + group.len() <= limit {
            kept.extend(group);
        }
    }
    *holds = kept;
    before - holds.len()
}

/// Each hold alone, and then the handovers. The two tenants of a plain one have the same reason.
/// Those of chains and swaps don't, so they all make one group.
fn groups<'a>(holds: &[&'a HoldRow]) -> Vec<Vec<&'a HoldRow>> {
    let mut groups = Vec::new();
    let mut handovers: BTreeMap<&str, Vec<&HoldRow>> = BTreeMap::new();
    for &hold in holds {
        if is_handover(hold) {
            handovers.entry(&hold.reason).or_default().push(hold);
        } else {
            groups.push(vec![hold]);
        }
    }
    // A tenant that moves may be in a second handover too.
    let is_move = |hold: &&HoldRow| hold.action.as_deref() == Some(Action::Move.as_str());
    let is_plain = |pair: &Vec<&HoldRow>| pair.len() == 2 && !pair.iter().any(is_move);
    let (plain, chained): (Vec<_>, Vec<_>) = handovers.into_values().partition(is_plain);
    groups.extend(plain);
    groups.push(chained.concat());
    groups
}

/// Returns whether it dropped any.
fn drop_partial_handovers(chosen: &mut Vec<&HoldRow>, all: &[HoldRow]) -> bool {
    let subjects: HashSet<&String> = chosen.iter().map(|hold| &hold.subject).collect();
    let handovers = Vec::from_iter(
        all.iter()
            .filter(|hold| is_handover(hold) && hold.fingerprint.is_some()),
    );
    let mut partial: HashSet<&String> = HashSet::new();
    for group in groups(&handovers) {
        if group.iter().any(|hold| !subjects.contains(&hold.subject)) {
            partial.extend(group.iter().map(|hold| &hold.subject));
        }
    }
    let before = chosen.len();
    chosen.retain(|hold| !partial.contains(&hold.subject));
    chosen.len() < before
}

fn is_handover(hold: &HoldRow) -> bool {
    hold.cause == Cause::NamespaceReuse.as_str()
}

fn names(given: &str, cluster: &str) -> bool {
    cluster == given || cluster.strip_prefix("cluster-") == Some(given)
}

fn list(holds: &[&HoldRow]) {
    let lines = holds.iter().map(|hold| (hold.reason.as_str(), line(hold)));
    say!("{}", output::holds(lines, MAX_LISTED));
    if holds.len() <= MAX_LISTED {
        return;
    }
    // What changes follows the place, and is mostly the same for many tenants.
    let mut kinds: BTreeMap<String, usize> = BTreeMap::new();
    for hold in holds {
        let keys = hold.detail.as_deref().and_then(|detail| detail.split_once("; "));
        let action = hold.action.as_deref().unwrap_or("replace");
        *kinds
            .entry(keys.map_or(action.into(), |(_, keys)| format!("{action}: {keys}")))
            .or_default() += 1;
    }
    let mut kinds = Vec::from_iter(kinds);
    kinds.sort_by_key(|(_, tenants)| std::cmp::Reverse(*tenants));
    let clusters: HashSet<&String> = holds.iter().flat_map(|hold| &hold.cluster).collect();
    say!("In all: {}, on {}.", summary(holds), count(clusters.len(), "cluster"));
    for (kind, tenants) in kinds.iter().take(MAX_LISTED) {
        say!("  {tenants:>6}  {kind}");
    }
    if kinds.len() > MAX_LISTED {
        say!("  and {} more kinds of change", kinds.len() - MAX_LISTED);
    }
    say!("Each one is in fleetrender.holds, and in `fleetrender diff --json`.");
}

fn line(hold: &HoldRow) -> String {
    match (&hold.action, &hold.detail) {
        (Some(action), Some(detail)) => format!("{action} {}: {detail}", hold.subject()),
        _ => format!("replace or delete {}", hold.subject()),
    }
}

fn summary(holds: &[&HoldRow]) -> String {
    HoldRow::effect_of(holds.iter().copied()).to_string()
}
