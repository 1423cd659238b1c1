//! Patterns that name keys inside a tenant's entry, as `redact` and `rollout.keys` have them.

use crate::values::yaml;

/// Each is a dotted path, where `*` is any one key.
#[derive(Clone, Debug, Default)]
pub struct KeyPaths(Vec<Vec<String>>);

impl KeyPaths {
    /// Goes before the keys of a tenant's route, wherever they are shown.
    pub const ROUTING: &str = "routing.";

    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let split = |pattern: &str| match pattern {
            "routing" => Err("name the keys inside `routing`, such as routing.token".into()),
            _ if pattern.split('.').any(str::is_empty) => {
                Err(format!("`{pattern}` is not a path such as database.host"))
            }
            // Paths are compared as they are written, so a key outside ASCII is escaped here too.
            _ => Ok(steps(&quoted(pattern)).into_iter().map(str::to_owned).collect()),
        };
        Self::with_unprefixed(patterns)
            .map(split)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// `namespace` or `state`, if a pattern names one. Those are not values of the user's.
    pub fn own_key_in(patterns: &[String]) -> Option<&str> {
        Self::with_unprefixed(patterns).find(|pattern| matches!(*pattern, "namespace" | "state"))
    }

    /// `diff` shows the networking file's keys under `routing.`, so people write them that way too.
    fn with_unprefixed(patterns: &[String]) -> impl Iterator<Item = &str> {
        let unprefixed = patterns.iter().filter_map(|it| it.strip_prefix(Self::ROUTING));
        patterns.iter().map(String::as_str).chain(unprefixed)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a pattern may cover something under this top-level key, as it is written.
    pub fn may_lead_into(&self, key: &str) -> bool {
        let first_step = key.split('.').next().unwrap_or(key).trim_matches('"');
        self.0
            .iter()
            .any(|pattern| pattern[0] == "*" || pattern[0] == first_step)
    }

    /// If a pattern covers the value at `path`, the part of the path that it names.
    /// A list is covered whole when a pattern leads into it.
    pub fn covering(&self, path: &str, is_list: bool) -> Option<String> {
        let steps = if self.is_empty() { return None } else { steps(path) };
        let matches = |pattern: &&Vec<String>| {
            (is_list || pattern.len() <= steps.len())
                && pattern
                    .iter()
                    .zip(&steps)
                    .all(|(wanted, step)| wanted == "*" || wanted == step)
        };
        let named = self.0.iter().filter(matches).map(Vec::len).min()?;
        Some(steps[..named.min(steps.len())].join("."))
    }

    /// The same, for keys as they are and not as they are written.
    pub fn covering_keys(&self, keys: &[String], is_list: bool) -> Option<String> {
        self.covering(&Vec::from_iter(keys.iter().map(|key| quoted(key))).join("."), is_list)
    }
}

pub(super) fn quoted(key: &str) -> String {
    let mut out = String::new();
    yaml::write::quoted(&mut out, key);
    out
}

/// A key with dots in it counts as several steps, so that a pattern can name it.
fn steps(path: &str) -> Vec<&str> {
    path.split('.').map(|step| step.trim_matches('"')).collect()
}
