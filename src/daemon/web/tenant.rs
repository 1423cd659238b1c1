//! The page's sections on one tenant: where it stands, and its timeline.

use maud::{Markup, html};

use super::parts::{address, findings, tenant_link, when};
use crate::inspect::history::{Timeline, story};
use crate::inspect::why::Why;
use crate::outside::postgres::reports::Namesake;
use crate::support::text::short;

/// `history --tenant` has the rest.
pub const MAX_CHANGES: u32 = 50;

/// `searched` is what was typed, if that is not the tenant's id.
pub fn standing(why: &Why, searched: Option<&str>) -> Markup {
    html! {
        section #why .banner.(why.level.as_str()) {
            @if let Some(searched) = searched {
                p.dim.words { "“" (searched) "” leads to the tenant " (tenant_link(why.tenant.as_str())) }
            }
            h3.words { (why.summary) }
            @if let Some(place) = &why.published {
                p.dim {
                    "Namespace " (place.namespace) " on "
                    a href=(address("cluster", place.cluster.as_str())) { (place.cluster) }
                    @if let Some(batch) = place.batch { ", batch " (batch) }
                }
            }
            (findings(&why.steps))
        }
    }
}

pub fn timeline(timeline: &Timeline) -> Markup {
    html! {
        section #timeline {
            h2 { "Changes" }
            @for change in &timeline.changes {
                div.change id={ "change-" (change.commit) } {
                    p {
                        span.tag.info { (change.action) } " " (change.published_at.utc())
                        span.dim { " · " (when(Some(change.published_at))) " · commit " }
                        code title=(change.commit) { (short(&change.commit)) }
                    }
                    dl { @for (label, text) in story(change, timeline.follows_argo) { dt { (label) } dd.words { (text) } } }
                }
            }
            @if timeline.changes.is_empty() { p.dim { "None is recorded." } }
            @if timeline.changes.len() == MAX_CHANGES as usize {
                p.change.dim { "These are the last " (MAX_CHANGES) ". " code { "fleetrender history --tenant" } " has them all." }
            }
        }
    }
}

pub fn choice(searched: &str, namesakes: &[Namesake]) -> Markup {
    html! {
        section #choice {
            h2.words { "“" (searched) "” could mean several tenants" }
            @for namesake in namesakes {
                p { (tenant_link(namesake.tenant.as_str())) @if let Some(place) = &namesake.place { span.dim { " " (place) } } }
            }
        }
    }
}
