//! Defaults, then the file, then the environment. Each value remembers where it came from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use config::{Config, ConfigError, Source, ValueKind};

use super::catalog::{self, FALLBACKS, MAPS, SETTINGS};
use crate::support::error::{Error, Result};
use crate::support::secret::Secret;
use crate::support::text::{decode, nearest, one_line};
use crate::values::yaml::{self, Scalars, Value};

pub type Environment = BTreeMap<String, String>;

const DEFAULT: &str = "the default";

/// Keyed by the names of the variables, which `config` does not take for paths.
#[derive(Clone, Debug, Default)]
struct Layer(config::Map<String, config::Value>);

impl Layer {
    fn set(&mut self, key: &str, origin: &str, value: impl Into<ValueKind>) {
        self.0.insert(
            catalog::variable(key),
            config::Value::new(Some(&origin.to_owned()), value),
        );
    }
}

impl Source for Layer {
    fn clone_into_box(&self) -> Box<dyn Source + Send + Sync> {
        Box::new(self.clone())
    }

    fn collect(&self) -> Result<config::Map<String, config::Value>, ConfigError> {
        Ok(self.0.clone())
    }
}

pub struct Values {
    merged: config::Map<String, config::Value>,
    file: Option<PathBuf>,
}

impl Values {
    pub fn load(file: Option<&Path>, environment: &Environment) -> Result<Self> {
        let mut defaults = Layer::default();
        SETTINGS
            .iter()
            .filter(|setting| !setting.default.is_empty())
            .for_each(|setting| defaults.set(setting.key, DEFAULT, setting.default));
        for (key, name) in FALLBACKS {
            if let Some(value) = environment.get(*name).filter(|value| !value.is_empty()) {
                defaults.set(key, name, value.as_str());
            }
        }
        let layers = [
            defaults,
            file.map(from_file).transpose()?.unwrap_or_default(),
            from_environment(environment)?,
        ];
        let merged = layers
            .into_iter()
            .fold(Config::builder(), |builder, layer| builder.add_source(layer))
            .build()
            .and_then(|config| config.collect());
        Ok(Self {
            merged: merged.map_err(|error| Error::usage(error.to_string()))?,
            file: file.map(Path::to_owned),
        })
    }

    fn raw(&self, key: &str) -> Option<&config::Value> {
        debug_assert!(catalog::keys().any(|known| known == key), "{key} is not in the catalog");
        self.merged.get(&catalog::variable(key))
    }

    fn origin(&self, key: &str) -> &str {
        self.raw(key).and_then(config::Value::origin).unwrap_or(DEFAULT)
    }

    /// Never shows the value, which may be a secret that was put under the wrong key.
    pub fn wrong(&self, key: &str, problem: impl std::fmt::Display) -> Error {
        Error::usage(format!(
            "the setting {key} (from {}) is wrong: {problem}",
            self.origin(key)
        ))
    }

    pub fn optional<T, E: std::fmt::Display>(
        &self,
        key: &str,
        parse: impl FnOnce(&str) -> Result<T, E>,
    ) -> Result<Option<T>> {
        match self.raw(key).map(|value| &value.kind) {
            None => Ok(None),
            Some(ValueKind::String(text)) => parse(text.trim()).map(Some).map_err(|problem| self.wrong(key, problem)),
            Some(_) => Err(self.wrong(key, "expected one value, not a list")),
        }
    }

    pub fn get<T, E: std::fmt::Display>(&self, key: &str, parse: impl FnOnce(&str) -> Result<T, E>) -> Result<T> {
        self.optional(key, parse)?.ok_or_else(|| missing(key))
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.optional(key, |text| Ok::<_, &str>(text.to_owned()))
    }

    /// A YAML list, or text with commas between the items.
    pub fn list(&self, key: &str) -> Vec<String> {
        let items = match self.raw(key).map(|value| &value.kind) {
            Some(ValueKind::Array(items)) => items.iter().map(ToString::to_string).collect(),
            Some(ValueKind::String(text)) => {
                let text = text.trim().trim_start_matches('[').trim_end_matches(']');
                text.split(',')
                    .map(|item| item.trim().trim_matches(['"', '\'']).to_owned())
                    .collect()
            }
            _ => Vec::new(),
        };
        items.into_iter().filter(|item: &String| !item.is_empty()).collect()
    }

    /// A YAML map, or a list of `name=value`.
    pub fn pairs(&self, key: &str) -> Result<BTreeMap<String, String>> {
        let pair = |item: &String| {
            item.split_once('=')
                .map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned()))
        };
        self.list(key)
            .iter()
            .map(pair)
            .collect::<Option<_>>()
            .ok_or_else(|| self.wrong(key, "expected a map, or name=value"))
    }

    /// What a relative path in this setting starts from: the file's folder if the file set it.
    pub fn base(&self, key: &str) -> PathBuf {
        let file = self
            .file
            .as_deref()
            .filter(|file| file.display().to_string() == self.origin(key));
        let folder = file
            .and_then(Path::parent)
            .filter(|folder| !folder.as_os_str().is_empty());
        folder
            .map_or_else(std::env::current_dir, std::path::absolute)
            .unwrap_or_default()
    }

    pub fn path(&self, key: &str) -> Result<Option<PathBuf>> {
        Ok(self
            .text(key)?
            .map(|path| match (path.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => home.join(rest),
                _ => self.base(key).join(path),
            }))
    }

    /// From `key` or from `key_file`, whichever a later layer sets.
    pub fn secret(&self, key: &str) -> Result<Option<Secret>> {
        let file_key = format!("{key}_file");
        let rank = |key: &str| match self.origin(key) {
            origin if origin.starts_with("FLEETRENDER_") => 2,
            origin => u8::from(FALLBACKS.iter().all(|(_, name)| *name != origin)),
        };
        match (self.text(key)?, self.path(&file_key)?) {
            (Some(_), Some(_)) if rank(key) == rank(&file_key) => {
                Err(self.wrong(key, format!("{file_key} is set too; keep one")))
            }
            (Some(value), path) if path.is_none() || rank(key) > rank(&file_key) => {
                Ok(Some(Secret::Value(value.into())))
            }
            (_, Some(path)) if !path.is_file() => Err(self.wrong(&file_key, "there is no such file")),
            (_, path) => Ok(path.map(|path| Secret::File { key: file_key, path })),
        }
    }
}

pub fn missing(key: &str) -> Error {
    let fallback = FALLBACKS
        .iter()
        .find(|(known, _)| *known == key)
        .map(|(_, name)| format!(" or {name}"))
        .unwrap_or_default();
    Error::usage(format!("the setting {key} is required")).hint(format!(
        "put it in fleetrender.yaml, or set {}{fallback}",
        catalog::variable(key)
    ))
}

fn from_file(path: &Path) -> Result<Layer> {
    let origin = path.display().to_string();
    let unreadable = |problem: String| Error::usage(format!("cannot read the settings in {origin}: {problem}"));
    let text = std::fs::read(path)
        .map_err(|cause| cause.to_string())
        .and_then(|bytes| decode(&bytes))
        .map_err(unreadable)?;
    let mut layer = Layer::default();
    match yaml::read(&text, Scalars::Text).map_err(|error| unreadable(error.to_string()))? {
        Value::Null => {}
        Value::Map(top) => top
            .iter()
            .try_for_each(|(key, value)| flatten(&mut layer, &origin, key, value))?,
        other => {
            return Err(unreadable(format!(
                "it is {}, not a map such as `git: {{url: ...}}`",
                other.kind()
            )));
        }
    }
    Ok(layer)
}

fn flatten(layer: &mut Layer, origin: &str, key: &str, value: &Value) -> Result<()> {
    let wrong = |problem: &str| {
        Err(Error::usage(format!(
            "the setting {key} (from {origin}) is wrong: {problem}"
        )))
    };
    if let Some(first) = catalog::keys().find(|known| known.strip_prefix(key).is_some_and(|rest| rest.starts_with('.')))
    {
        return match value {
            Value::Null => Ok(()),
            Value::Map(section) => section
                .iter()
                .try_for_each(|(name, value)| flatten(layer, origin, &format!("{key}.{name}"), value)),
            _ => wrong(&format!("it is a section, with keys such as {first}")),
        };
    }
    if catalog::keys().all(|known| known != key) {
        // A misspelt section is best matched by the keys inside it.
        if let Value::Map(section) = value
            && let Some((name, value)) = section.first_key_value()
        {
            return flatten(layer, origin, &format!("{key}.{name}"), value);
        }
        let nearest = nearest(key, catalog::keys()).unwrap_or_default();
        return Err(
            Error::usage(format!("unknown setting {} in {origin}", one_line(key, 80)))
                .hint(format!("did you mean {nearest}?")),
        );
    }
    if layer.0.contains_key(&catalog::variable(key)) {
        return wrong("it is set twice; keep one");
    }
    match value {
        Value::Null => {}
        Value::String(text) if text.trim().is_empty() => {}
        Value::String(text) => layer.set(key, origin, text.as_str()),
        Value::Bool(_) | Value::Number(_) => layer.set(key, origin, value.to_json().to_string()),
        Value::List(items) => match items.iter().map(Value::as_str).collect::<Option<Vec<_>>>() {
            Some(items) => layer.set(key, origin, items),
            None => return wrong("expected a list of plain values"),
        },
        Value::Map(map) if MAPS.contains(&key) => {
            match map
                .iter()
                .map(|(name, value)| Some(format!("{name}={}", value.as_str()?)))
                .collect::<Option<Vec<_>>>()
            {
                Some(pairs) => layer.set(key, origin, pairs),
                None => return wrong("expected a map of plain values"),
            }
        }
        Value::Map(_) => return wrong("expected a value, not a map"),
    }
    Ok(())
}

fn from_environment(environment: &Environment) -> Result<Layer> {
    let mut layer = Layer::default();
    for (name, value) in environment
        .iter()
        .filter(|(name, value)| name.starts_with("FLEETRENDER_") && !value.is_empty())
    {
        let is_misspelt = || catalog::keys().any(|key| catalog::variable(key).replace("__", "_") == *name);
        match catalog::keys().find(|key| catalog::variable(key) == *name) {
            Some(key) => layer.set(key, name, value.as_str()),
            // What Kubernetes injects for a Service has our prefix too, but no double underscore.
            None if name.contains("__") || is_misspelt() => {
                let known: Vec<String> = catalog::keys().map(catalog::variable).collect();
                let nearest = nearest(name, known.iter().map(String::as_str)).unwrap_or_default();
                return Err(Error::usage(format!("unknown setting {name} in the environment"))
                    .hint(format!("did you mean {nearest}?")));
            }
            None => {}
        }
    }
    Ok(layer)
}
