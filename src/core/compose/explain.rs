//! Where each part of one tenant's entry came from.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Recipe;
use super::row::Row;
use crate::core::tenant::{Layout, Redaction};
use crate::support::text::one_line;
use crate::values::yaml::{self, Map, Value};

#[derive(Debug, Default, Serialize)]
pub struct Explanation {
    /// By key. Empty with layers off, when everything is from the row.
    pub origins: BTreeMap<String, String>,
    /// Each inherited object as `Kind/name`, with its file in the hierarchy.
    pub inherits: BTreeMap<String, String>,
}

impl Recipe {
    /// Takes a row as JSON. What does not compose has no explanation: its problem says why.
    pub fn explain(&self, json: &str, redaction: &Redaction) -> Explanation {
        let mut explanation = Explanation::default();
        let Ok((tenant, Ok(row))) = Row::parse(json, self.files.layout) else {
            return explanation;
        };
        for inherited in self
            .inheritance
            .iter()
            .flat_map(|inheritance| inheritance.objects(&row))
            .flatten()
        {
            let name = ["kind", "metadata.name"]
                .map(|path| inherited.object.text_at(path).unwrap_or_default())
                .join("/");
            explanation
                .inherits
                .insert(one_line(&name, 300), one_line(&inherited.source, 300));
        }
        if let Some(layering) = &self.layering
            && let (Ok(under), Ok(origins)) = (layering.values(&tenant, &row), layering.origins(&tenant, &row))
        {
            let (own, mut merged) = (row.entry_values(), Map::clone(&under));
            yaml::merge(&mut merged, own.clone());
            if self.files.layout == Layout::Batch {
                merged.retain(|key, _| key != "namespace" && key != "state");
            }
            let (own, origins) = (Value::Map(own), BTreeMap::from_iter(origins));
            for (keys, leaf) in &yaml::leaves(&merged, &[]) {
                let is_own = keys.iter().try_fold(&own, |value, key| value.get(key)).is_some();
                let origin = origins.get(keys).filter(|_| !is_own).map_or("the row", String::as_str);
                let key = redaction
                    .hides_keys(keys, matches!(leaf, Value::List(_)))
                    .unwrap_or_else(|| keys.join("."));
                explanation.origins.insert(one_line(&key, 200), one_line(origin, 300));
            }
        }
        explanation
    }
}
