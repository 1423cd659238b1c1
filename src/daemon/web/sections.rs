//! The parts of the status page.

use std::time::Duration;

use maud::{Markup, html};

use crate::core::capacity::Capacity;
use crate::core::tenant::TenantId;
use crate::inspect::status::{Cluster, Fleet, Status};
use crate::inspect::why::Why;
use crate::inspect::{Finding, Level};
use crate::outside::postgres::reports::{BatchRow, HoldGroup, PassRow, QueueRow};
use crate::outside::postgres::{Slot, Time};
use crate::support::error::Error;
use crate::support::text::{count, duration, short};

/// Empty batches are drawn up to here, so that a huge `fleet.batches_per_cluster` makes no huge page.
const MAX_EMPTY_BATCHES: u64 = 100;

pub fn headline(level: Level) -> &'static str {
    match level {
        Level::Ok | Level::Info => "All is well",
        Level::Warning => "Needs attention",
        Level::Problem => "Failing",
    }
}

/// Shows what stands between backticks as code, if they come in pairs.
fn prose(text: &str) -> Markup {
    if text.matches('`').count() % 2 == 1 {
        return html! { (text) };
    }
    html! { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn when(time: Option<Time>) -> Markup {
    html! { @if let Some(time) = time { time datetime=(time.0) title=(time.0.strftime("%F %T UTC")) { (time.relative()) } } @else { "–" } }
}

fn findings(findings: &[Finding]) -> Markup {
    html! {
        ul.findings {
            @for finding in findings {
                li {
                    span.tag.(finding.level.as_str()) title=(finding.level.as_str()) { (finding.topic) }
                    span { (prose(&finding.message)) @if let Some(fix) = &finding.fix { span.dim { " – " (prose(fix)) } } }
                }
            }
        }
    }
}

pub fn unavailable(error: &Error) -> Markup {
    html! { section.banner.problem { h2 { "The database can't be read" } p { (prose(&error.to_string())) } } }
}

pub fn banner(status: &Status) -> Markup {
    let level = if status.level == Level::Info {
        Level::Ok
    } else {
        status.level
    };
    html! {
        section.banner.(level.as_str()) {
            h2 { (headline(level)) }
            p.dim { (status.fleet.summary()) }
            @if let Some(deliveries) = &status.deliveries { p.dim { "In Argo CD: " (deliveries.summary()) } }
            @if !status.findings.is_empty() { (findings(&status.findings)) }
        }
    }
}

pub fn why(why: &Why) -> Markup {
    html! { section #why .banner.(why.level.as_str()) { h3 { (prose(&why.summary)) } (findings(&why.steps)) } }
}

pub fn queue(queue: &[QueueRow]) -> Markup {
    html! {
        section #queue {
            h2 { "Queue" }
            table {
                tr { th { "Slot" } th { "Status" } th { "Waiting" } th { "Held" } th { "Last success" } th { "Last commit" } th { "Retry" } th { "Worker" } }
                @for slot in queue {
                    tr {
                        td { (slot.slot) }
                        td { (slot.status) }
                        td { (slot.waiting) @if slot.waiting > 0 { ", oldest " (when(slot.pending_since)) } }
                        td { (slot.held) }
                        td { (when(slot.last_success_at)) }
                        td { code { (slot.last_commit.as_deref().map_or("–", short)) } }
                        td { (when(slot.next_attempt_at)) }
                        td { (slot.worker.as_deref().unwrap_or("–")) }
                    }
                }
            }
            @for log in queue.iter().filter_map(|slot| slot.build_log.as_ref()).filter(|log| log.starts_with("https://")) {
                p { a href=(log) { "Log of the latest build of clusters" } }
            }
        }
    }
}

pub fn holds(groups: &[HoldGroup]) -> Markup {
    let link = |tenant: &str| {
        url::form_urlencoded::Serializer::for_suffix("?".to_owned(), 1)
            .append_pair("tenant", tenant)
            .finish()
    };
    html! {
        section #holds {
            h2 { "Held" }
            @for group in groups {
                div.hold {
                    p { span.tag.warning { (count(group.count, if group.is_file { "file" } else { "tenant" })) } " " (prose(&group.reason)) }
                    p.names {
                        @for name in &group.examples {
                            @if group.is_file { code { (name) } } @else { a href=(link(name)) { (TenantId::new(name)) } }
                        }
                        @if group.count > group.examples.len() { span.dim { "and " (group.count - group.examples.len()) " more" } }
                        span.dim { "first held " (when(Some(group.since))) }
                    }
                }
            }
        }
    }
}

pub fn passes(passes: &[PassRow]) -> Markup {
    html! {
        section #passes {
            h2 { "Recent passes" }
            table {
                tr { th { "When" } th { "Outcome" } th { "Reason" } th { "Took" } th { "Commit" } th { "What" } }
                @for pass in passes {
                    tr {
                        td { (when(Some(pass.started_at))) }
                        td { span.tag.problem[pass.error.is_some()].ok[pass.commit.is_some()] { (pass.outcome) } }
                        td { (pass.reason) @if pass.slot != Slot::HelmRender.as_str() { span.dim { " (" (pass.slot) ")" } } }
                        td { (duration(Duration::from_millis(pass.duration_ms))) }
                        td { code title=[&pass.commit] { (pass.commit.as_deref().map_or("–", short)) } }
                        td.wide {
                            @if let Some(words) = pass.error.as_ref().or(pass.summary.as_ref()) { (words) }
                            @else if pass.held > 0 { (count(pass.held, "tenant")) " held" }
                        }
                    }
                }
            }
        }
    }
}

pub fn grid(fleet: &Fleet, has_deliveries: bool) -> Markup {
    html! {
        section #fleet {
            h2 { "Fleet" }
            p.legend.dim {
                "One cell for each batch:" i {} "empty" i.f1 {} i.f2 {} i.f3 {} i.f4 {} "full" i.over {} "over capacity" i.held {} "has a held tenant"
                @if has_deliveries { i.coming {} "on its way" i.stuck {} "stuck" }
            }
            div.clusters { @for cluster in &fleet.clusters { (row(cluster, fleet.capacity)) } }
        }
    }
}

fn row(cluster: &Cluster, capacity: Capacity) -> Markup {
    let drawn = u64::from(capacity.batches_per_cluster).min(MAX_EMPTY_BATCHES);
    let mut cells: Vec<Option<&BatchRow>> = vec![None; drawn as usize];
    for row in &cluster.batches {
        match row.batch {
            Some(batch) if batch < drawn => cells[batch as usize] = Some(row),
            _ => cells.push(Some(row)),
        }
    }
    html! {
        div.cluster {
            span.name title=(cluster.name) { (cluster.name) }
            span.cells { @for cell in cells { @if let Some(batch) = cell { (self::cell(batch, capacity)) } @else { i {} } } }
            span.dim { (cluster.tenants) }
        }
    }
}

fn cell(row: &BatchRow, capacity: Capacity) -> Markup {
    let class = match row.batch {
        _ if row.stuck > 0 => "stuck",
        _ if row.held > 0 => "held",
        _ if row.on_its_way > 0 => "coming",
        Some(batch) if capacity.is_exceeded_by(batch, row.tenants) => "over",
        _ => ["f1", "f2", "f3", "f4"][(3 * row.tenants / u64::from(capacity.tenants_per_batch)).min(3) as usize],
    };
    let name = row
        .batch
        .map_or_else(|| "unknown batch".into(), |batch| format!("batch {batch}"));
    let counts = [
        (row.held, "held"),
        (row.applied, "applied"),
        (row.on_its_way, "on the way"),
        (row.stuck, "stuck"),
    ];
    let counts: String = counts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, what)| format!(", {n} {what}"))
        .collect();
    html! { i class=(class) title={ (name) ": " (count(row.tenants, "tenant")) (counts) } {} }
}
