//! The settings as the file has them. The larger sections have files of their own.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use serde::Deserialize;

use super::sources::{Sources, missing};
use super::{Audience, argo, fields, git, provision, pull_requests, rollout};
use crate::core::compose::{EntrySchema, LayerSettings};
use crate::core::layout::FilePath;
use crate::core::plan::{self, Budget};
use crate::core::tenant::{FileSettings, Layout, Redaction, Values};
use crate::outside::postgres::changes::Keep;
use crate::outside::postgres::{DbSettings, SourceQuery};
use crate::support::error::{Error, Result};
use crate::support::telemetry::LogFormat;
use crate::support::text::decode;
use crate::values::yaml::Map;

#[derive(Deserialize)]
pub struct Sections {
    pub database: Database,
    pub source: Source,
    pub files: Files,
    pub layers: Layers,
    #[serde(default)]
    pub hierarchy: Hierarchy,
    pub git: git::Section,
    pub pull_requests: pull_requests::Section,
    pub argo: argo::Section,
    pub render: Render,
    pub lease: Lease,
    pub guard: Guard,
    pub removal: Removal,
    pub moves: Moves,
    pub rollout: rollout::Section,
    pub history: History,
    #[serde(default, deserialize_with = "fields::redaction")]
    pub redact: Redaction,
    pub fleet: Fleet,
    pub provision: provision::Section,
    pub http: Http,
    pub log: Log,
}

#[derive(Deserialize)]
pub struct Database {
    #[serde(default, deserialize_with = "fields::text")]
    url: Option<String>,
    #[serde(default, deserialize_with = "fields::text")]
    url_file: Option<String>,
    #[serde(default, deserialize_with = "fields::text")]
    password: Option<String>,
    #[serde(default, deserialize_with = "fields::text")]
    password_file: Option<String>,
    #[serde(deserialize_with = "fields::boolean")]
    listen: bool,
    #[serde(deserialize_with = "fields::duration")]
    timeout: Duration,
}

impl Database {
    /// None without `database.url`.
    pub fn resolve(self, sources: &Sources, lease: &Lease) -> Result<Option<DbSettings>> {
        let Some(url) = sources.secret("database.url", self.url, self.url_file)? else {
            return Ok(None);
        };
        let mut settings = DbSettings {
            url,
            password: sources.secret("database.password", self.password, self.password_file)?,
            search_path: None,
            listen: self.listen,
            timeout: self.timeout,
            frozen_after: (lease.duration / 2).max(Duration::from_secs(1)),
        };
        let url = settings.url().map_err(|error| Error {
            hint: error.hint,
            ..sources.wrong("database.url", error.message)
        })?;
        settings.search_path = url.search_path;
        if let Some(password) = &settings.password {
            password
                .read()
                .map_err(|error| sources.wrong("database.password_file", error.message))?;
        }
        Ok(Some(settings))
    }
}

#[derive(Deserialize)]
pub struct Source {
    #[serde(deserialize_with = "fields::query")]
    pub query: SourceQuery,
    #[serde(default, deserialize_with = "fields::text")]
    schema: Option<String>,
}

impl Source {
    pub fn read_schema(&self, sources: &Sources, layout: Layout) -> Result<Option<EntrySchema>> {
        let Some(path) = sources.path("source.schema", self.schema.clone()) else {
            return Ok(None);
        };
        let wrong = |path: &Path, problem| sources.wrong("source.schema", format!("{}: {problem}", path.display()));
        let read = |path: &Path| decode(&std::fs::read(path).map_err(|cause| cause.to_string())?);
        let schema = read(&path).and_then(|text| EntrySchema::parse(&text));
        let schema = schema.map_err(|problem| wrong(&path, problem))?;

        let defaults = path.with_file_name("values.yaml");
        if layout == Layout::Batch || !path.ends_with("values.schema.json") || !defaults.exists() {
            return Ok(Some(schema));
        }
        let schema = read(&defaults).and_then(|text| schema.over_defaults(&text));
        schema.map(Some).map_err(|problem| wrong(&defaults, problem))
    }
}

#[derive(Deserialize)]
pub struct Files {
    #[serde(deserialize_with = "fields::layout")]
    layout: Layout,
    #[serde(default, deserialize_with = "fields::chart_values")]
    stopped: Map,
}

impl Files {
    pub fn resolve(self) -> FileSettings {
        FileSettings {
            layout: self.layout,
            stop_values: Values::overlay(self.stopped).filter(|_| self.layout == Layout::Tenant),
        }
    }
}

#[derive(Deserialize)]
pub struct Layers {
    #[serde(default, deserialize_with = "fields::folder")]
    dir: Option<String>,
    #[serde(deserialize_with = "fields::folder")]
    schema: String,
    #[serde(default, deserialize_with = "fields::pairs")]
    variables: BTreeMap<String, String>,
}

impl Layers {
    /// None without `layers.dir`.
    pub fn resolve(self, sources: &Sources, git_path: &str) -> Result<Option<LayerSettings>> {
        let Self { dir, schema, variables } = self;
        if let Some(name) = variables.keys().find(|name| LayerSettings::is_from_the_row(name)) {
            return Err(sources.wrong(
                "layers.variables",
                format!("{name} comes from each tenant's row; take it out"),
            ));
        }
        match input_folder(sources, "layers.dir", dir, git_path)? {
            None if !variables.is_empty() => Err(missing("layers.dir")),
            dir => Ok(dir.map(|dir| LayerSettings { dir, schema, variables })),
        }
    }
}

#[derive(Default, Deserialize)]
pub struct Hierarchy {
    #[serde(default, deserialize_with = "fields::folder")]
    dir: Option<String>,
}

impl Hierarchy {
    pub fn resolve(self, sources: &Sources, git_path: &str) -> Result<Option<String>> {
        input_folder(sources, "hierarchy.dir", self.dir, git_path)
    }
}

/// A folder that a pass reads must not hold the files that a pass writes.
fn input_folder(sources: &Sources, key: &str, folder: Option<String>, git_path: &str) -> Result<Option<String>> {
    let output = format!("/{git_path}/{}/", FilePath::ROOT).replace("//", "/");
    match folder {
        Some(folder) if folder.is_empty() || output.starts_with(&format!("/{folder}/")) => {
            Err(sources.wrong(key, "it holds the generated files; give it a folder of its own"))
        }
        folder => Ok(folder),
    }
}

#[derive(Deserialize)]
pub struct Render {
    #[serde(deserialize_with = "fields::duration")]
    pub poll_interval: Duration,
    #[serde(deserialize_with = "fields::duration")]
    pub stale_after: Duration,
}

#[derive(Deserialize)]
pub struct Lease {
    #[serde(deserialize_with = "fields::duration")]
    pub duration: Duration,
}

#[derive(Deserialize)]
pub struct Guard {
    #[serde(deserialize_with = "fields::budget")]
    max_disruptions: Budget,
    #[serde(deserialize_with = "fields::budget")]
    max_stops: Budget,
    #[serde(deserialize_with = "fields::budget_or_share")]
    max_changes: Budget,
    #[serde(deserialize_with = "fields::budget_or_share")]
    max_additions: Budget,
    #[serde(deserialize_with = "fields::duration")]
    window: Duration,
    #[serde(deserialize_with = "fields::fraction")]
    max_fraction: f64,
}

impl Guard {
    pub fn resolve(self) -> plan::Guard {
        plan::Guard {
            max_disruptions: self.max_disruptions,
            max_stops: self.max_stops,
            max_changes: self.max_changes,
            max_additions: self.max_additions,
            window: self.window,
            max_fraction: self.max_fraction,
            protects_namespaces: true,
        }
    }
}

#[derive(Deserialize)]
pub struct Removal {
    #[serde(deserialize_with = "fields::duration_or_zero")]
    pub grace: Duration,
}

#[derive(Deserialize)]
pub struct Moves {
    #[serde(deserialize_with = "fields::boolean")]
    pub overlap: bool,
}

impl Moves {
    pub fn check(&self, sources: &Sources, removal: &Removal, has_argo_url: bool) -> Result<()> {
        let wrong = |problem| Err(sources.wrong("moves.overlap", problem));
        if self.overlap && removal.grace.is_zero() {
            return wrong("the old place would be deleted as soon as the new one is ready; set removal.grace too");
        }
        if self.overlap && !has_argo_url {
            return wrong("only Argo CD can say when the new place is ready; set argo.url too");
        }
        Ok(())
    }
}

#[derive(Deserialize)]
pub struct History {
    #[serde(deserialize_with = "fields::keep")]
    pub keep: Keep,
}

#[derive(Deserialize)]
pub struct Fleet {
    #[serde(deserialize_with = "fields::positive")]
    pub batches_per_cluster: u32,
    #[serde(deserialize_with = "fields::positive")]
    pub tenants_per_batch: u32,
}

#[derive(Deserialize)]
pub struct Http {
    #[serde(deserialize_with = "fields::address")]
    pub listen: SocketAddr,
    #[serde(deserialize_with = "fields::audience")]
    pub page: Audience,
}

#[derive(Deserialize)]
pub struct Log {
    #[serde(deserialize_with = "fields::log_format")]
    pub format: LogFormat,
}
