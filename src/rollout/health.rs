//! What the tracker and the gate say of one released tenant, as the judge takes it. Pure.

use crate::core::plan::rollout::{Health, Trial};
use crate::core::tenant::ClusterName;
use crate::outside::postgres::deliveries::{Progress, Step};
use crate::outside::postgres::rollouts::Sighting;

pub fn of(sighting: Sighting, follows_argo: bool, ignored: &[ClusterName]) -> (Trial, Health) {
    let health = if sighting.has_left {
        Health::Withdrawn
    } else if !sighting.is_live {
        Health::Stopped
    } else if sighting.is_named_by_gate {
        Health::Unwell("rollout.gate names it".into())
    } else if ignored.contains(&sighting.cluster) {
        // Like a stopped one, it proves nothing and holds nobody up.
        Health::Stopped
    } else if follows_argo {
        in_argo_cd(&sighting)
    } else {
        Health::Well
    };
    (sighting.trial, health)
}

fn in_argo_cd(sighting: &Sighting) -> Health {
    let message = sighting
        .message
        .clone()
        .unwrap_or_else(|| "Argo CD has not seen the commit yet".into());
    let steps = || sighting.steps.iter().filter(|step| !step.is_old_place);
    match sighting.progress {
        Some(Progress::Healthy) => Health::Well,
        Some(Progress::Unknown) => Health::Unknown(message),
        None | Some(Progress::OnItsWay) => Health::Settling(message),
        Some(Progress::Unhealthy | Progress::Troubled) if let Some(sick) = steps().find_map(sickness) => {
            Health::Unwell(sick)
        }
        Some(Progress::Unhealthy) => Health::Settling(message),
        // An entry that had arrived is troubled again only if it has lost an object.
        Some(Progress::Troubled) if sighting.trial.has_been_well && !sighting.has_changed_since => {
            Health::Unwell(message)
        }
        Some(Progress::Troubled) if steps().any(|step| blames_neighbour(step, &sighting.namespace)) => {
            Health::Blocked(message)
        }
        Some(Progress::Troubled) => Health::Settling(message),
    }
}

/// The message of an unhealthy step starts with Argo CD's word for its health.
fn sickness(step: &Step) -> Option<String> {
    let message = step.message.as_ref().filter(|_| step.progress == Progress::Unhealthy)?;
    let is_sick = message.starts_with("Degraded") || message.starts_with("Missing");
    is_sick.then(|| match &step.object {
        Some(object) => format!("{object} is {message}"),
        None => message.clone(),
    })
}

/// An object shows as `Kind namespace/name`. In the networking file's Applications it may be everybody's.
fn blames_neighbour(step: &Step, namespace: &str) -> bool {
    let named = step
        .object
        .as_ref()
        .and_then(|object| object.split_once(' ')?.1.split_once('/'));
    let is_elsewhere = named.is_some_and(|(theirs, _)| theirs != namespace);
    step.progress == Progress::Troubled && step.file.batch_number().is_some() && is_elsewhere
}
