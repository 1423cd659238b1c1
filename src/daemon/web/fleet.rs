//! The page's sections on the fleet: a grid of all batches, and the figures of one cluster's.

use maud::{Markup, html};

use super::parts::{address, table, tenant_link};
use crate::core::tenant::Layout;
use crate::inspect::status::{Cluster, Fleet, Status};
use crate::outside::postgres::reports::{BatchRow, BatchTenants};
use crate::support::text::count;

/// Empty batches are drawn up to here, so that a huge `fleet.batches_per_cluster` makes no huge page.
const MAX_EMPTY_BATCHES: u64 = 100;

pub fn grid(status: &Status) -> Markup {
    let fleet = &status.fleet;
    let unit = match fleet.layout {
        Layout::Batch => "batch",
        Layout::Tenant => "cluster",
    };
    html! {
        section #fleet {
            h2 { "Fleet" }
            p.dim { "One cell for each " (unit) ". Open a cluster for its figures and tenants." (doubt(status)) }
            p.legend.dim {
                span { i {} "empty" }
                span { i.f1 {} i.f2 {} i.f3 {} i.f4 {} "full" }
                span { i.over {} "over capacity" }
                span { i.held {} "has a held tenant" }
                @if status.deliveries.is_some() {
                    span { i.coming {} "on its way" }
                    span { i.stuck {} "stuck" }
                }
            }
            div.clusters { @for cluster in &fleet.clusters { (row(cluster, fleet)) } }
        }
    }
}

fn doubt(status: &Status) -> &'static str {
    match status
        .deliveries
        .as_ref()
        .and_then(|deliveries| deliveries.error.as_ref())
    {
        Some(_) => " Argo CD can't be seen, so what is applied or stuck now is not known.",
        None => "",
    }
}

fn row(cluster: &Cluster, fleet: &Fleet) -> Markup {
    let drawn = match fleet.layout {
        Layout::Batch => u64::from(fleet.capacity.batches_per_cluster).min(MAX_EMPTY_BATCHES),
        Layout::Tenant => 0,
    };
    let mut cells: Vec<Option<&BatchRow>> = vec![None; drawn as usize];
    for row in &cluster.batches {
        match row.batch {
            Some(batch) if batch < drawn => cells[batch as usize] = Some(row),
            _ => cells.push(Some(row)),
        }
    }
    html! {
        a.cluster href=(address("cluster", &cluster.name)) {
            span.name title=(cluster.name) { (cluster.name) }
            span.cells aria-hidden="true" {
                @for cell in cells { @if let Some(batch) = cell { (self::cell(batch, fleet)) } @else { i {} } }
            }
            span.dim { (cluster.tenants) }
        }
    }
}

fn cell(row: &BatchRow, fleet: &Fleet) -> Markup {
    let capacity = fleet.capacity;
    let room = match (row.batch, fleet.layout) {
        (None, Layout::Tenant) => capacity.tenants_per_cluster(),
        _ => capacity.tenants_per_batch.into(),
    };
    let class = match row.batch {
        _ if row.stuck > 0 => "stuck",
        _ if row.held > 0 => "held",
        _ if row.on_its_way > 0 => "coming",
        Some(batch) if capacity.is_exceeded_by(batch, row.tenants) => "over",
        _ => ["f1", "f2", "f3", "f4"][(3 * row.tenants / room).min(3) as usize],
    };
    html! { i class=(class) title={ (name(row, fleet.layout)) ": " (counts(row)) } {} }
}

fn name(row: &BatchRow, layout: Layout) -> String {
    match (row.batch, layout) {
        (Some(batch), _) => format!("batch {batch}"),
        (None, Layout::Batch) => "unknown batch".into(),
        (None, Layout::Tenant) => "a file each".into(),
    }
}

fn counts(row: &BatchRow) -> String {
    let some = [
        (row.held, "held"),
        (row.stopped, "stopped"),
        (row.applied, "applied"),
        (row.on_its_way, "on the way"),
        (row.stuck, "stuck"),
    ];
    let mut parts = vec![count(row.tenants, "tenant")];
    parts.extend(
        some.iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, what)| format!("{n} {what}")),
    );
    parts.join(", ")
}

pub fn cluster(status: &Status, wanted: &str, tenants: &[BatchTenants]) -> Markup {
    let row = |batch: &BatchRow| {
        let listed = tenants.iter().find(|it| it.batch == batch.batch);
        let ids = listed.map_or(&[][..], |it| &it.tenants);
        let unlisted = batch.tenants.saturating_sub(ids.len() as u64);
        let links = html! {
            span.names {
                @for id in ids { (tenant_link(id)) }
                @if unlisted > 0 { span.dim { "and " (unlisted) " more" } }
            }
        };
        let id = name(batch, status.fleet.layout).replace(' ', "-");
        let number = match (batch.batch, status.fleet.layout) {
            (Some(number), _) => number.to_string(),
            (None, Layout::Batch) => "unknown".into(),
            (None, Layout::Tenant) => "none".into(),
        };
        (id, [html! { (number) }, html! { (counts(batch)) }, links])
    };
    html! {
        section #cluster {
            h2.words { (wanted) }
            @match status.fleet.clusters.iter().find(|cluster| cluster.name == wanted) {
                Some(cluster) => {
                    p.dim { (count(cluster.tenants, "tenant")) ", " (cluster.held) " held." (doubt(status)) }
                    (table(["Batch", "Has", "Tenants"], cluster.batches.iter().map(row)))
                }
                None => p { "No tenant is published on such a cluster." },
            }
        }
    }
}
