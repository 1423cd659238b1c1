//! The page's sections on the queue: what needs attention, what waits, what is held, and the last passes.

use std::time::Duration;

use maud::{Markup, html};

use super::parts::{findings, table, tenant_link, when};
use crate::inspect::history::requesters;
use crate::inspect::status::Status;
use crate::outside::postgres::Slot;
use crate::outside::postgres::reports::{FoldedPass, HoldGroup, QueueRow};
use crate::support::text::{count, duration, fingerprint, short};

pub fn summary(status: &Status) -> Markup {
    html! {
        section #summary {
            p.dim { (status.fleet.summary()) }
            @if let Some(deliveries) = &status.deliveries { p.dim { (deliveries.summary()) } }
            @if !status.findings.is_empty() { (findings(&status.findings)) }
        }
    }
}

pub fn slots(queue: &[QueueRow]) -> Markup {
    let labels = [
        "Slot",
        "Status",
        "Waiting",
        "Held",
        "Last success",
        "Last commit",
        "Retry",
        "Worker",
    ];
    let row = |slot: &QueueRow| {
        let cells = [
            html! { (slot.slot) },
            html! { (slot.status) },
            html! { (slot.waiting) @if slot.waiting > 0 { ", oldest " (when(slot.pending_since)) } },
            html! { (slot.held) },
            when(slot.last_success_at),
            html! { code { (slot.last_commit.as_deref().map_or("–", short)) } },
            when(slot.next_attempt_at),
            html! { (slot.worker.as_deref().unwrap_or("–")) },
        ];
        (slot.slot.clone(), cells)
    };
    let logs = queue.iter().filter_map(|slot| slot.build_log.as_ref());
    html! {
        section #queue {
            h2 { "Queue" }
            (table(labels, queue.iter().map(row)))
            @for log in logs.filter(|log| log.starts_with("https://")) {
                p { a href=(log) { "Log of the latest build of clusters" } }
            }
        }
    }
}

pub fn holds(status: &Status) -> Markup {
    html! {
        section #holds {
            h2 { "Held" }
            @for group in &status.holds { (hold_group(group)) }
            @if let Some(words) = status.unlisted_holds() { p.hold.dim #unlisted { (words) } }
        }
    }
}

fn hold_group(group: &HoldGroup) -> Markup {
    let kind = if group.is_file { "file" } else { "tenant" };
    let id = fingerprint([kind, &group.cause, &group.reason]);
    html! {
        div.hold id={ "hold-" (id) } {
            p.tags {
                @for words in group.effect.forecast() { span.tag.warning { (words) } " " }
                @if group.effect.is_empty() { span.tag.warning { (count(group.count, kind)) " to mend" } }
            }
            p.words { (group.reason) }
            p.names {
                @for name in &group.examples { @if group.is_file { code { (name) } } @else { (tenant_link(name)) } }
                @if group.count > group.examples.len() { span.dim { "and " (group.count - group.examples.len()) " more" } }
                span.dim { "first held " (when(Some(group.since))) }
                @if let Some(words) = requesters(&group.requested_by) { span.dim { (words) } }
            }
        }
    }
}

pub fn passes(passes: &[FoldedPass]) -> Markup {
    let row = |FoldedPass { pass, repeats, first }: &FoldedPass| {
        let cells = [
            when(Some(pass.started_at)),
            html! {
                span.tag.problem[pass.error.is_some()].ok[pass.commit.is_some()] { (pass.outcome) }
                @if *repeats > 1 { " " (repeats) " times, first " (when(Some(first.started_at))) }
            },
            html! { (pass.reason) @if pass.slot != Slot::HelmRender.as_str() { span.dim { " (" (pass.slot) ")" } } },
            html! { (duration(Duration::from_millis(pass.duration_ms))) },
            html! { code title=[&pass.commit] { (pass.commit.as_deref().map_or("–", short)) } },
            html! {
                @if let Some(words) = pass.error.as_ref().or(pass.summary.as_ref()) { (words) }
                @else if pass.held > 0 { (count(pass.held, "tenant")) " held" }
            },
        ];
        (format!("pass-{}", first.id), cells)
    };
    html! {
        section #passes {
            h2 { "Recent passes" }
            (table(["When", "Outcome", "Reason", "Took", "Commit", "What"], passes.iter().map(row)))
        }
    }
}
