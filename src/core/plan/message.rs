//! The commit message, written for the person on call. It names keys and never values.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::{Action, Change, Plan};
use crate::core::layout::FilePath;
use crate::core::tenant::{ClusterName, Entry, Redaction};
use crate::support::text::count;

const MAX_SUBJECT: usize = 72;
/// Past this many tenants a section is summed up.
const MAX_LISTED: usize = 50;

/// Subject and body. `drifted` are the files in which this commit undoes somebody's edit.
pub fn message(plan: &Plan, drifted: &BTreeSet<FilePath>, prefix: &str, redaction: &Redaction) -> String {
    let mut groups: BTreeMap<Action, Vec<&Change>> = BTreeMap::new();
    plan.changes
        .iter()
        .for_each(|change| groups.entry(change.action).or_default().push(change));

    let room = MAX_SUBJECT.saturating_sub(prefix.chars().count());
    let mut out = format!("{prefix}{}\n", subject(plan, &groups, drifted, room));
    for (action, changes) in &groups {
        let heading = match action {
            Action::Add => "Added",
            Action::Update => "Updated",
            Action::Stop => "Stopped",
            Action::Move => "Moved",
            Action::Remove => "Removed",
        };
        section(
            &mut out,
            &format!("{heading} ({})", changes.len()),
            changes.iter().map(|change| line(change, redaction)),
        );
        if changes.len() > MAX_LISTED {
            let mut keys: BTreeMap<String, usize> = BTreeMap::new();
            changes
                .iter()
                .flat_map(|change| change.keys(redaction))
                .for_each(|key| *keys.entry(key.key).or_default() += 1);
            section(
                &mut out,
                &format!("{heading}, by key"),
                keys.iter().map(|(key, n)| format!("{key}: {}", count(*n, "tenant"))),
            );
        }
    }
    section(
        &mut out,
        "Drift, edited outside fleetrender and put right",
        drifted.iter().map(ToString::to_string),
    );
    section(
        &mut out,
        "Rewritten in fleetrender's format",
        plan.rewrites
            .difference(drifted)
            .collect::<Vec<_>>()
            .iter()
            .map(ToString::to_string),
    );
    let approved = plan.changes.iter().filter(|change| change.is_approved).count();
    if approved > 0 {
        let _ = writeln!(out, "\nReleased by approval: {}.", count(approved, "tenant"));
    }
    if plan.held_tenants > 0 {
        let _ = writeln!(
            out,
            "\nHeld, and left as they were: {}.",
            count(plan.held_tenants, "tenant")
        );
    }
    out
}

fn subject(plan: &Plan, groups: &BTreeMap<Action, Vec<&Change>>, drifted: &BTreeSet<FilePath>, room: usize) -> String {
    let entries = plan
        .changes
        .iter()
        .flat_map(|change| change.old.iter().chain(&change.new));
    let changed = entries.flat_map(Entry::namespaces).map(|namespace| &namespace.cluster);
    let rewritten = plan.rewrites.iter().map(FilePath::cluster);
    let clusters: BTreeSet<&ClusterName> = changed.chain(rewritten).collect();
    let attempt = |max_names: usize, max_clusters: usize| {
        let mut parts: Vec<String> = Vec::new();
        if !drifted.is_empty() {
            parts.push("correct drift".into());
        } else if groups.is_empty() {
            parts.push(format!("rewrite {}", count(plan.rewrites.len(), "file")));
        }
        for (action, changes) in groups {
            let who = if changes.len() <= max_names {
                changes
                    .iter()
                    .map(|change| change.tenant.to_string())
                    .collect::<Vec<_>>()
                    .join(" and ")
            } else {
                count(changes.len(), "tenant")
            };
            parts.push(format!("{} {who}", action.as_str()));
        }
        let place = if clusters.len() <= max_clusters {
            Vec::from_iter(clusters.iter().map(ToString::to_string)).join(", ")
        } else {
            count(clusters.len(), "cluster")
        };
        let mut subject = format!("{} ({place})", parts.join(", "));
        subject[..1].make_ascii_uppercase();
        subject
    };
    let fits = [(2, 2), (2, 1), (1, 1), (0, 1), (0, 0)]
        .into_iter()
        .map(|(names, clusters)| attempt(names, clusters));
    let fallback = || {
        format!(
            "Change {} ({})",
            count(plan.changes.len(), "tenant"),
            count(clusters.len(), "cluster")
        )
    };
    fits.into_iter()
        .find(|subject| subject.chars().count() <= room)
        .unwrap_or_else(fallback)
}

fn line(change: &Change, redaction: &Redaction) -> String {
    const MAX_KEYS: usize = 12;
    let keys: Vec<String> = change.keys(redaction).into_iter().map(|key| key.key).collect();
    let mut line = format!("{} ({})", change.tenant, change.place());
    if !keys.is_empty() {
        let _ = write!(line, ": {}", keys[..keys.len().min(MAX_KEYS)].join(", "));
    }
    if keys.len() > MAX_KEYS {
        let _ = write!(line, " and {} more", keys.len() - MAX_KEYS);
    }
    line
}

/// Lines are indented, so that no text from a row can pass for a trailer.
fn section(out: &mut String, heading: &str, lines: impl ExactSizeIterator<Item = String>) {
    let total = lines.len();
    if total == 0 {
        return;
    }
    let shown = if total > MAX_LISTED { 10 } else { total };
    let _ = writeln!(out, "\n{heading}:");
    lines.take(shown).for_each(|line| out.extend(["  ", &line, "\n"]));
    if total > shown {
        let _ = writeln!(out, "  and {} more", total - shown);
    }
}
