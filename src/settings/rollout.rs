//! The section `rollout`.

use std::time::Duration;

use serde::Deserialize;

use super::fields;
use super::sources::Sources;
use crate::core::plan::rollout::{Amount, OnFailure, RolloutSettings, Waves};
use crate::core::tenant::KeyPaths;
use crate::outside::postgres::SourceQuery;
use crate::support::error::Result;

#[derive(Deserialize)]
pub struct Section {
    #[serde(default, deserialize_with = "fields::lines")]
    keys: Vec<String>,
    #[serde(deserialize_with = "fields::small_whole")]
    threshold: u32,
    #[serde(deserialize_with = "fields::waves")]
    waves: Waves,
    #[serde(deserialize_with = "fields::duration_or_zero")]
    soak: Duration,
    #[serde(deserialize_with = "fields::duration")]
    deadline: Duration,
    #[serde(deserialize_with = "fields::amount")]
    max_failures: Amount,
    #[serde(deserialize_with = "fields::on_failure")]
    on_failure: OnFailure,
    #[serde(default, deserialize_with = "fields::gate")]
    gate: Option<SourceQuery>,
}

impl Section {
    /// Returns the gate too.
    pub fn resolve(mut self, sources: &Sources) -> Result<(RolloutSettings, Option<SourceQuery>)> {
        // As for the guard's budgets. It lets the environment switch off what the file has switched on.
        if self.keys == ["none"] {
            self.keys.clear();
        }
        if let Some(key) = KeyPaths::own_key_in(&self.keys) {
            let problem = format!("a move or a stop never waits for a wave, so take `{key}` out");
            return Err(sources.wrong("rollout.keys", problem));
        }
        KeyPaths::new(&self.keys).map_err(|problem| sources.wrong("rollout.keys", problem))?;
        let settings = RolloutSettings {
            keys: self.keys,
            threshold: self.threshold as usize,
            waves: self.waves,
            soak: self.soak,
            deadline: self.deadline,
            max_failures: self.max_failures,
            on_failure: self.on_failure,
            has_gate: self.gate.is_some(),
        };
        Ok((settings, self.gate))
    }
}
