//! `source.schema`: the JSON Schema that the values of every tenant must meet.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;

use super::Problem;
use crate::support::text::one_line;
use crate::values::yaml::{self, Map, Scalars, Value};

pub struct EntrySchema {
    validator: jsonschema::Validator,
    /// If it is a chart's schema, that chart's `values.yaml`.
    defaults: Option<Map>,
}

impl EntrySchema {
    /// Takes the schema as JSON or YAML. It can refer only to itself.
    pub fn parse(text: &str) -> Result<Self, String> {
        let schema = match serde_json::from_str(text) {
            Ok(json) => json,
            Err(not_json) => match yaml::read(text, Scalars::Typed) {
                Ok(Value::Null) => return Err("it is empty".into()),
                Ok(yaml) if !has_comment(&yaml) => yaml.to_json(),
                Err(not_yaml) if !text.trim_start().starts_with(['{', '/']) => return Err(not_yaml.to_string()),
                _ => return Err(format!("it is not JSON, which takes no comments either: {not_json}")),
            },
        };
        let validator = jsonschema::validator_for(&schema).map_err(|error| {
            let place = error.instance_path().as_str();
            format!(
                "it is not a valid JSON Schema at {}: {error}",
                if place.is_empty() { "the top" } else { place }
            )
        })?;
        Ok(Self {
            validator,
            defaults: None,
        })
    }

    /// Takes a chart's `values.yaml`. Helm judges values once it has merged them over that.
    pub fn over_defaults(self, text: &str) -> Result<Self, String> {
        let defaults = Some(chart_defaults(text)?);
        Ok(Self { defaults, ..self })
    }

    pub fn check(&self, entry: &Value) -> Result<(), Problem> {
        let entry = self.as_judged(entry);
        let refusal = |error| format!("{}; correct the row or the schema", describe(&error));
        self.validator
            .validate(&entry)
            .map_err(|error| one_line(&refusal(error), 500))
    }

    /// For values that are merged over any tenant's. Only a fault that they bring with them counts.
    pub fn check_overlay(&self, overlay: &Map) -> Result<(), String> {
        let faults = |values: &Map| {
            let values = self.as_judged(&Value::Map(values.clone()));
            let errors = self.validator.iter_errors(&values);
            // The tenant's own values may have what is missing.
            let errors = errors.filter(|it| !matches!(it.kind(), ValidationErrorKind::Required { .. }));
            Vec::from_iter(errors.map(|error| describe(&error)))
        };
        let without_it = faults(&Map::new());
        let fault = faults(overlay).into_iter().find(|it| !without_it.contains(it));
        fault.map_or(Ok(()), |fault| Err(one_line(&fault, 500)))
    }

    fn as_judged(&self, entry: &Value) -> serde_json::Value {
        match (&self.defaults, entry) {
            (Some(defaults), Value::Map(values)) => Value::Map(coalesce(defaults, values)).to_json(),
            _ => entry.to_json(),
        }
    }
}

fn describe(error: &ValidationError<'_>) -> String {
    let path = error.instance_path().as_str().trim_start_matches('/').replace('/', ".");
    let place = if path.is_empty() {
        "its entry".to_owned()
    } else {
        format!("`{path}`")
    };
    // Masked, because the value may be one that `redact` hides.
    format!("{place} fails source.schema: {}", error.masked_with("the value"))
}

/// Reads a chart's `values.yaml`.
pub fn chart_defaults(text: &str) -> Result<Map, String> {
    let (defaults, _) = yaml::read_leniently(text).map_err(|error| error.to_string())?;
    match defaults {
        Value::Null => Ok(Map::new()),
        other => other.into_map().ok_or_else(|| "it is not a YAML map".into()),
    }
}

/// As Helm merges: a null takes a default away, and stays where there is none.
fn coalesce(defaults: &Map, values: &Map) -> Map {
    let mut merged = defaults.clone();
    for (key, value) in values {
        let value = match (merged.remove(key), value) {
            (Some(_), Value::Null) => continue,
            (Some(Value::Map(defaults)), Value::Map(values)) => Value::Map(coalesce(&defaults, values)),
            _ => value.clone(),
        };
        merged.insert(key.clone(), value);
    }
    merged
}

/// YAML takes a JavaScript comment for the start of the next key, which would switch that rule off unseen.
fn has_comment(value: &Value) -> bool {
    match value {
        Value::Map(map) => map
            .iter()
            .any(|(key, value)| key.starts_with("//") || key.starts_with("/*") || has_comment(value)),
        Value::List(items) => items.iter().any(has_comment),
        _ => false,
    }
}

#[cfg(test)]
#[test]
fn a_schema_that_would_be_misread_is_refused_with_the_place() {
    for (text, words) in [
        (r#"{"allOf": [{ /* needed */ "required": ["a"] }]}"#, "line 1 column 14"),
        ("{\n // needed\n \"required\": [\"a\"]\n}", "takes no comments"),
        (r#"{"properties": {"a": {"minimum": "1"}}}"#, "at /properties/a/minimum"),
        ("", "it is empty"),
    ] {
        let error = EntrySchema::parse(text).err().unwrap();
        assert!(error.contains(words), "{error}");
    }
    assert!(
        EntrySchema::parse("{\"required\": [\"a\",],}")
            .unwrap()
            .check(&Value::Map(yaml::Map::new()))
            .is_err()
    );
}
