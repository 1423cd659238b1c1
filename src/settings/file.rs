//! The settings file. It is read with our own YAML reader, so that `1.10` and `no` stay the text that they are.

use std::path::Path;

use config::{ConfigError, Source, ValueKind};

use super::catalog::{self, CHART_VALUES, MAPS};
use crate::support::error::{Error, Result};
use crate::support::text::{decode, nearest, one_line};
use crate::values::yaml::{self, Map, Scalars, Value};

/// What `config` says that each of its values comes from.
pub const ORIGIN: &str = "the settings file";

/// Its values, by their dotted keys.
#[derive(Clone, Debug, Default)]
pub struct File(config::Map<String, config::Value>);

impl Source for File {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<config::Map<String, config::Value>, ConfigError> {
        Ok(self.0.clone())
    }
}

pub fn read(path: &Path) -> Result<File> {
    let name = path.display().to_string();
    let unreadable = |problem: String| Error::usage(format!("cannot read the settings in {name}: {problem}"));
    let bytes = std::fs::read(path).map_err(|cause| unreadable(cause.to_string()))?;
    let text = decode(&bytes).map_err(unreadable)?;
    let mut file = File::default();
    match yaml::read(&text, Scalars::Text).map_err(|error| unreadable(error.to_string()))? {
        Value::Null => {}
        Value::Map(mut top) => {
            if let Some(values) = chart_values(&mut top).filter(|it| matches!(it, Value::Map(_))) {
                let typed = yaml::read(&text, Scalars::Typed).map_err(|error| unreadable(error.to_string()))?;
                let mut typed = typed.into_map().unwrap_or_default();
                // As text, which is how the environment gives it.
                *values = Value::String(yaml::write::document(chart_values(&mut typed).unwrap_or(values)));
            }
            top.iter().try_for_each(|(key, value)| file.add(&name, key, value))?;
        }
        other => {
            return Err(unreadable(format!(
                "it is {}, not a map such as `git: {{url: ...}}`",
                other.kind()
            )));
        }
    }
    Ok(file)
}

/// Under its dotted key, or in its section.
fn chart_values(top: &mut Map) -> Option<&mut Value> {
    if top.contains_key(CHART_VALUES) {
        return top.get_mut(CHART_VALUES);
    }
    let (section, key) = CHART_VALUES.split_once('.')?;
    match top.get_mut(section)? {
        Value::Map(section) => section.get_mut(key),
        _ => None,
    }
}

impl File {
    fn add(&mut self, file: &str, key: &str, value: &Value) -> Result<()> {
        let wrong = |problem: &str| Error::usage(format!("the setting {key} (from {file}) is wrong: {problem}"));
        if catalog::keys().any(|known| known == key) {
            if self.0.contains_key(key) {
                return Err(wrong("it is set twice; keep one"));
            }
            if let Some(value) = convert(key, value).map_err(wrong)? {
                self.0
                    .insert(key.to_owned(), config::Value::new(Some(&ORIGIN.to_owned()), value));
            }
            return Ok(());
        }

        let first_inside = catalog::keys().find(|known| known.starts_with(&format!("{key}.")));
        match (value, first_inside) {
            (Value::Null, Some(_)) => Ok(()),
            // A misspelt section goes on too, since it is best matched by the keys inside it.
            (Value::Map(section), _) if first_inside.is_some() || !section.is_empty() => section
                .iter()
                .try_for_each(|(name, value)| self.add(file, &format!("{key}.{name}"), value)),
            (_, Some(first)) => Err(wrong(&format!("it is a section, with keys such as {first}"))),
            (_, None) => {
                let nearest = nearest(key, catalog::keys()).unwrap_or_default();
                // What follows a colon is a value, and may be a secret.
                let (name, hint) = match key.split_once(':') {
                    Some((name, _)) => (name, "put a space after its colon".to_owned()),
                    None => (key, format!("did you mean {nearest}?")),
                };
                Err(Error::usage(format!("unknown setting {} in {file}", one_line(name, 80))).hint(hint))
            }
        }
    }
}

/// To text or a list of texts, as the environment gives them. None for a value that is left empty.
fn convert(key: &str, value: &Value) -> Result<Option<ValueKind>, &'static str> {
    let items: Option<Vec<String>> = match value {
        Value::Null => return Ok(None),
        Value::String(text) if text.trim().is_empty() => return Ok(None),
        Value::String(text) => return Ok(Some(text.as_str().into())),
        Value::Bool(_) | Value::Number(_) => return Ok(Some(value.to_json().to_string().into())),
        Value::List(items) if key == "git.commit_trailers" => items.iter().map(trailer).collect(),
        Value::List(items) => items.iter().map(|item| item.as_str().map(str::to_owned)).collect(),
        Value::Map(map) if MAPS.contains(&key) => map
            .iter()
            .map(|(name, value)| Some(format!("{name}={}", value.as_str()?)))
            .collect(),
        Value::Map(_) => return Err("expected a value, not a map"),
    };
    match (items, value) {
        (Some(items), _) => Ok(Some(items.into())),
        (None, Value::Map(_)) => Err("expected a map of plain values"),
        (None, _) => Err("expected a list of plain values"),
    }
}

/// With no quotes around it, `Signed-off-by: Bot` is a map to YAML.
fn trailer(item: &Value) -> Option<String> {
    match item {
        Value::Map(map) if map.len() == 1 => map
            .iter()
            .find_map(|(name, text)| Some(format!("{name}: {}", text.as_str()?))),
        other => other.as_str().map(str::to_owned),
    }
}
