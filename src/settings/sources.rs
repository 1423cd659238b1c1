//! Where settings come from: the defaults, then the file, then the environment. `config` merges them.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use config::{Config, ConfigError, ValueKind};
use serde::de::DeserializeOwned;

use super::catalog::{self, FALLBACKS, SETTINGS};
use super::file;
use crate::support::error::{Error, Result};
use crate::support::secret::Secret;
use crate::support::text::nearest;

pub type Environment = BTreeMap<String, String>;

/// A later one overrides an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin<'a> {
    Default,
    /// A variable without our prefix, such as `DATABASE_URL`.
    Fallback(&'a str),
    File(&'a Path),
    Environment,
}

pub struct Sources {
    config: Config,
    file: Option<PathBuf>,
}

impl Sources {
    pub fn load(file: Option<&Path>, environment: &Environment) -> Result<Self> {
        let failed = |error: ConfigError| Error::usage(error.to_string());
        let mut builder = Config::builder();
        for setting in SETTINGS.iter().filter(|setting| !setting.default.is_empty()) {
            builder = builder.set_default(setting.key, setting.default).map_err(failed)?;
        }
        for (key, name) in FALLBACKS {
            if let Some(value) = environment.get(*name).filter(|value| !value.is_empty()) {
                builder = builder.set_default(*key, value.as_str()).map_err(failed)?;
            }
        }
        if let Some(path) = file {
            builder = builder.add_source(file::read(path)?);
        }
        let variables = config::Environment::with_prefix("FLEETRENDER")
            .prefix_separator("_")
            .separator("__")
            .source(Some(own_variables(environment)?));
        Ok(Self {
            config: builder.add_source(variables).build().map_err(failed)?,
            file: file.map(Path::to_owned),
        })
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T> {
        self.config.clone().try_deserialize().map_err(|error| match error {
            ConfigError::At {
                error, key: Some(key), ..
            } => self.wrong(&key, error),
            other => Error::usage(other.to_string()),
        })
    }

    fn origin(&self, key: &str) -> Origin<'_> {
        let value = key
            .split('.')
            .try_fold(&self.config.cache, |value, name| match &value.kind {
                ValueKind::Table(table) => table.get(name),
                _ => None,
            });
        match (value.and_then(config::Value::origin), &self.file) {
            (Some(file::ORIGIN), Some(path)) => Origin::File(path),
            (Some(_), _) => Origin::Environment,
            // Only a fallback can make a default wrong, or give one to a secret.
            (None, _) => catalog::fallback(key).map_or(Origin::Default, Origin::Fallback),
        }
    }

    pub fn is_default(&self, key: &str) -> bool {
        self.origin(key) == Origin::Default
    }

    /// Never shows the value, which may be a secret that was put under the wrong key.
    pub fn wrong(&self, key: &str, problem: impl Display) -> Error {
        let origin = match self.origin(key) {
            Origin::Default => "the default".to_owned(),
            Origin::Fallback(name) => name.to_owned(),
            Origin::File(path) => path.display().to_string(),
            Origin::Environment => catalog::variable(key),
        };
        Error::usage(format!("the setting {key} (from {origin}) is wrong: {problem}"))
    }

    /// What a relative path in this setting starts from: the file's folder if the file set it.
    pub fn base(&self, key: &str) -> PathBuf {
        let folder = match self.origin(key) {
            Origin::File(path) => path.parent().filter(|folder| !folder.as_os_str().is_empty()),
            _ => None,
        };
        folder
            .map_or_else(std::env::current_dir, std::path::absolute)
            .unwrap_or_default()
    }

    pub fn path(&self, key: &str, path: Option<String>) -> Option<PathBuf> {
        let path = path?;
        match (path.strip_prefix("~/"), std::env::home_dir()) {
            (Some(rest), Some(home)) => Some(home.join(rest)),
            _ => Some(self.base(key).join(path)),
        }
    }

    /// From `key` or from `key_file`, whichever a later source sets.
    pub fn secret(&self, key: &str, value: Option<String>, file: Option<String>) -> Result<Option<Secret>> {
        let file_key = format!("{key}_file");
        let Some(path) = self.path(&file_key, file) else {
            return Ok(value.map(|value| Secret::Value(value.into())));
        };
        if let Some(value) = value {
            if self.origin(key) == self.origin(&file_key) {
                return Err(self.wrong(key, format!("{file_key} is set too; keep one")));
            }
            if self.origin(key) > self.origin(&file_key) {
                return Ok(Some(Secret::Value(value.into())));
            }
        }
        if !path.is_file() {
            return Err(self.wrong(&file_key, "there is no such file"));
        }
        Ok(Some(Secret::File { key: file_key, path }))
    }
}

pub fn missing(key: &str) -> Error {
    let fallback = catalog::fallback(key)
        .map(|name| format!(" or {name}"))
        .unwrap_or_default();
    Error::usage(format!("the setting {key} is required")).hint(format!(
        "put it in fleetrender.yaml, or set {}{fallback}",
        catalog::variable(key)
    ))
}

/// The variables that name a setting. An empty one counts as unset.
fn own_variables(environment: &Environment) -> Result<config::Map<String, String>> {
    let known: Vec<String> = catalog::keys().map(catalog::variable).collect();
    let mut own = config::Map::new();
    for (name, value) in environment {
        if !name.starts_with("FLEETRENDER_") || value.is_empty() {
            continue;
        }
        if known.contains(name) {
            own.insert(name.clone(), value.clone());
            continue;
        }
        // What Kubernetes injects for a Service has our prefix too, but no double underscore.
        if name.contains("__") || known.iter().any(|known| known.replace("__", "_") == *name) {
            let nearest = nearest(name, known.iter().map(String::as_str)).unwrap_or_default();
            let error = Error::usage(format!("unknown setting {name} in the environment"));
            return Err(error.hint(format!("did you mean {nearest}?")));
        }
    }
    Ok(own)
}
