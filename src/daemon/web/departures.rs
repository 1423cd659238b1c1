//! The page's section on the tenants that are moving or leaving.

use maud::{Markup, html};

use super::parts::{table, tenant_link, when};
use crate::inspect::departures::Departures;
use crate::outside::postgres::departures::{LeavingRow, MoveRow};

pub fn section(departures: &Departures) -> Markup {
    let Departures {
        counts,
        next_to_go,
        oldest_moves,
    } = departures;
    let is_cut =
        counts.leaving + counts.left_behind > next_to_go.len() as u64 || counts.moving > oldest_moves.len() as u64;
    html! {
        section #departures {
            h2 { "Leaving and moving" }
            @if !oldest_moves.is_empty() {
                (table(["Moving", "Still live on", "To", "Since", "Waits for"], oldest_moves.iter().enumerate().map(moving)))
            }
            @if !next_to_go.is_empty() {
                (table(["Leaving", "Namespace", "Cluster", "Why", "Goes"], next_to_go.iter().enumerate().map(leaving)))
            }
            @if is_cut {
                p.dim { code { "fleetrender.leaving" } " and " code { "fleetrender.moves" } " have them all." }
            }
        }
    }
}

fn moving((index, row): (usize, &MoveRow)) -> (String, [Markup; 5]) {
    let cells = [
        tenant_link(row.tenant.as_str()),
        html! { (row.from_cluster) },
        html! { (row.to_cluster) },
        when(Some(row.since)),
        html! {
            @if row.is_stuck { span.tag.problem { "stuck" } " " }
            span.words { (row.message.as_deref().unwrap_or("Argo CD")) }
        },
    ];
    (format!("move-{index}"), cells)
}

fn leaving((index, row): (usize, &LeavingRow)) -> (String, [Markup; 5]) {
    let cells = [
        tenant_link(row.tenant.as_str()),
        html! { span.words { (row.namespace) } },
        html! { (row.cluster) },
        html! { @if let Some(cluster) = &row.moved_to { "moved to " (cluster) } @else { "its row is gone" } },
        when(Some(row.until)),
    ];
    (format!("leaving-{index}"), cells)
}
