//! What approving some holds would do.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Hold;
use crate::support::text::count;

/// The verb for a file, which has no action.
const REPLACE: &str = "replace";

/// The gravest first: the verb, its participle, and what it befalls.
const VERBS: [(&str, &str, &str); 6] = [
    ("remove", "removed", "tenant"),
    ("move", "moved", "tenant"),
    ("stop", "stopped", "tenant"),
    ("update", "updated", "tenant"),
    ("add", "added", "tenant"),
    (REPLACE, "replaced", "unreadable file"),
];

/// How many of each verb. It shows as `remove 3 tenants, stop 1 tenant`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Effect(BTreeMap<String, usize>);

impl Effect {
    /// Takes the action of each hold that can be approved. A file has none.
    pub fn of<'a>(actions: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let mut effect = Self::default();
        for action in actions {
            *effect.0.entry(action.unwrap_or(REPLACE).to_owned()).or_default() += 1;
        }
        effect
    }

    pub fn of_holds(holds: &[Hold]) -> Self {
        let approvable = holds.iter().filter(|hold| hold.fingerprint.is_some());
        Self::of(approvable.map(|hold| hold.change.as_ref().map(|change| change.action.eventual().as_str())))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `3 tenants would be removed`, and so on for each verb.
    pub fn forecast(&self) -> Vec<String> {
        let parts = self.parts();
        Vec::from_iter(parts.map(|(_, participle, whom)| format!("{whom} would be {participle}")))
    }

    /// For the end of a list of holds. None if none of them can be approved.
    pub fn advice(&self) -> Option<String> {
        (!self.is_empty()).then(|| format!("`fleetrender approve` would {self}"))
    }

    fn parts(&self) -> impl Iterator<Item = (&str, &str, String)> {
        let part = |(verb, participle, noun)| Some((verb, participle, count(*self.0.get::<str>(verb)?, noun)));
        VERBS.into_iter().filter_map(part)
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = Vec::from_iter(self.parts().map(|(verb, _, whom)| format!("{verb} {whom}")));
        f.write_str(&parts.join(", "))
    }
}
