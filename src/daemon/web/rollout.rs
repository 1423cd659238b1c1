//! The page's section on the latest rollout: its waves, its failures and the fleet's versions.

use maud::{Markup, html};

use super::parts::{table, tenant_link, when};
use crate::core::plan::rollout::Version;
use crate::outside::postgres::rollouts::{Failure, RolloutRow};
use crate::support::text::count;

pub fn section(rollout: &RolloutRow) -> Markup {
    html! {
        section #rollout {
            h2 { "Rollout " (rollout.id) " " span.tag.(rollout.level().as_str()) { (rollout.status) } }
            p { code.words { (rollout.summary) } }
            p.words { (rollout.message) }
            p.dim { (rollout.progress()) ", started " (when(Some(rollout.started_at))) }
            ol.waves {
                @for (wave, tenants, state) in rollout.wave_rows() {
                    li class=(state) { b { "Wave " (wave) } span { (count(tenants, "tenant")) } span.dim { (state) } }
                }
            }
            @if !rollout.versions.is_empty() { (versions(&rollout.versions)) }
            @if !rollout.failures.is_empty() { (table(["Failed", "Wave", "Why"], rollout.failures.iter().enumerate().map(failure))) }
        }
    }
}

fn failure((index, failure): (usize, &Failure)) -> (String, [Markup; 3]) {
    let wave = html! { @if let Some(wave) = failure.wave { (wave) } };
    let why = html! { span.words { (failure.reason) } @if failure.is_accepted { span.dim { " (accepted)" } } };
    (
        format!("failure-{index}"),
        [tenant_link(failure.tenant.as_str()), wave, why],
    )
}

fn versions(versions: &[Version]) -> Markup {
    let fleet: u64 = versions.iter().map(|version| version.tenants).sum();
    html! {
        h3 { "Versions in the fleet" }
        div.versions {
            @for version in versions {
                meter max=(fleet) value=(version.tenants) aria-hidden="true" {}
                span { (version.tenants) }
                code.words { (version.values.as_deref().unwrap_or("others")) }
            }
        }
    }
}
