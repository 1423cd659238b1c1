//! States that stop tenants although they were meant to run. Pure.

use super::{Finding, Level};
use crate::support::text::count;

const MEANT_AS_LIVE: [&str; 8] = ["live", "active", "running", "enabled", "ready", "on", "true", "online"];

/// `stopped` has each state other than `live`, with its number of tenants.
pub(super) fn mistaken<'a>(stopped: impl Iterator<Item = (&'a str, u64)>, fleet: u64) -> Option<Finding> {
    let stopped = Vec::from_iter(stopped);
    let is_nobody_live = stopped.iter().map(|(_, tenants)| tenants).sum::<u64>() == fleet;
    let sounds_live = |state: &str| MEANT_AS_LIVE.contains(&state.trim().to_lowercase().as_str());
    let is_suspect = |(state, _): &(&str, u64)| sounds_live(state) || is_nobody_live && *state != "stopped";
    let (state, tenants) = stopped
        .into_iter()
        .filter(is_suspect)
        .max_by_key(|(state, tenants)| (sounds_live(state), *tenants))?;
    let message = format!(
        "the state {state:?} stops {} of {fleet}, as does any state but \"live\"",
        count(tenants, "tenant")
    );
    let fix = "if they should run, select `case when ... then 'live' else 'stopped' end as state`";
    Some(Finding::new("state", Level::Warning, message).fix(fix))
}
