//! The commit message, written for the person on call. It names keys and never values.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::{Action, Change, Plan, Record};
use crate::core::layout::FilePath;
use crate::core::tenant::{ClusterName, TenantId};
use crate::support::text::{count, one_line};

const MAX_SUBJECT: usize = 72;
/// Past this many tenants a section is summed up.
const MAX_LISTED: usize = 50;

/// Subject and body. `drifted` are the files in which this commit undoes somebody's edit.
pub fn message(plan: &Plan, records: &[Record], drifted: &BTreeSet<FilePath>, prefix: &str) -> String {
    let mut groups: BTreeMap<Action, Vec<&Record>> = BTreeMap::new();
    // The rest are of restored tenants, which the section on drift stands for.
    for record in &records[..plan.changes.len()] {
        groups.entry(record.change.action).or_default().push(record);
    }

    let room = MAX_SUBJECT.saturating_sub(prefix.chars().count());
    let mut out = format!("{prefix}{}\n", subject(plan, &groups, drifted, room));
    for (action, changes) in &groups {
        let heading = match action {
            Action::Add => "Added",
            Action::Update => "Updated",
            Action::Stop => "Stopped",
            Action::Leave => "Stopped until the grace ends, and then removed",
            Action::Move => "Moved",
            Action::Remove => "Removed",
        };
        section(
            &mut out,
            &format!("{heading} ({})", changes.len()),
            changes.iter().map(|record| line(record)),
        );
        if changes.len() > MAX_LISTED {
            let mut keys: BTreeMap<&str, usize> = BTreeMap::new();
            for key in changes.iter().flat_map(|record| &record.details.keys) {
                *keys.entry(&key.key).or_default() += 1;
            }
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
    people(&mut out, records);
    if let Some(note) = &plan.rollouts.note {
        let _ = writeln!(out, "\n{note}");
    }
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

fn subject(plan: &Plan, groups: &BTreeMap<Action, Vec<&Record>>, drifted: &BTreeSet<FilePath>, room: usize) -> String {
    let changed = plan.changes.iter().flat_map(Change::clusters);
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
                    .map(|record| record.change.tenant.to_string())
                    .collect::<Vec<_>>()
                    .join(" and ")
            } else {
                count(changes.len(), "tenant")
            };
            let verb = if *action == Action::Leave {
                "start to remove"
            } else {
                action.as_str()
            };
            parts.push(format!("{verb} {who}"));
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

/// The writers and the approvers, each with their tenants.
fn people(out: &mut String, records: &[Record]) {
    let mut writers: BTreeMap<&str, Vec<&TenantId>> = BTreeMap::new();
    let mut approvers: BTreeMap<_, Vec<&TenantId>> = BTreeMap::new();
    for Record { change, details } in records {
        for name in &details.requested_by {
            writers.entry(name).or_default().push(&change.tenant);
        }
        if let Some(approver) = &details.approver {
            approvers.entry(approver).or_default().push(&change.tenant);
        }
    }
    let line = |name: &str, tenants: &[&TenantId]| format!("{}: {}", one_line(name, 300), listed(tenants));
    let lines = writers.iter().map(|(name, tenants)| line(name, tenants));
    section(out, "Requested by", lines);
    let lines = approvers.iter().map(|(approver, tenants)| {
        let line = line(&approver.approved_by, tenants);
        match &approver.reason {
            Some(reason) => format!("{line}\n    Reason: {}", one_line(reason, 1000)),
            None => line,
        }
    });
    section(out, "Approved by", lines);
}

fn listed(tenants: &[&TenantId]) -> String {
    const MAX_NAMED: usize = 10;
    if tenants.len() > MAX_NAMED {
        return count(tenants.len(), "tenant");
    }
    Vec::from_iter(tenants.iter().map(ToString::to_string)).join(", ")
}

fn line(Record { change, details }: &Record) -> String {
    const MAX_KEYS: usize = 12;
    let keys = Vec::from_iter(details.keys.iter().map(|key| key.key.as_str()));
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
