//! Gathers the settings of every room. Each is checked at start, whichever command will use it.

mod argo;
mod catalog;
pub mod parse;
mod provision;
#[cfg(test)]
mod tests;
mod values;

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use crate::core::compose::{EntrySchema, LayerSettings};
use crate::core::fleet::{Capacity, FilePath, Redaction};
use crate::core::plan::Guard;
use crate::outside::argo::ArgoSettings;
use crate::outside::git::{Credentials, GitSettings, GithubApp, RemoteUrl, Signing, Ssh};
use crate::outside::postgres::{DbSettings, Slot, SourceQuery};
use crate::support::error::{Error, Result};
use crate::support::telemetry::LogFormat;
use crate::support::text::{decode, fingerprint};
pub use provision::{ProvisionSettings, Runner};
use values::{Environment, Values, missing};

/// Who may see the status page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    Nobody,
    Loopback,
    Anyone,
}

pub struct Settings {
    database: Option<DbSettings>,
    git: Option<GitSettings>,
    provision: Option<ProvisionSettings>,
    pub argo: Option<ArgoSettings>,
    pub query: SourceQuery,
    pub schema: Option<Arc<EntrySchema>>,
    pub layers: Option<LayerSettings>,
    pub hierarchy_dir: Option<String>,
    pub guard: Guard,
    pub redaction: Redaction,
    pub capacity: Capacity,
    pub poll_interval: Duration,
    pub stale_after: Duration,
    pub lease_duration: Duration,
    pub http_listen: SocketAddr,
    pub page_audience: Audience,
    pub log_format: LogFormat,
}

impl Settings {
    /// Without a `file`, takes `fleetrender.yaml` or `fleetrender.yml` from the working folder if one is there.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let environment = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
            .collect();
        let found: Vec<&Path> = ["fleetrender.yaml", "fleetrender.yml"]
            .into_iter()
            .map(Path::new)
            .filter(|path| path.exists())
            .collect();
        if file.is_none() && found.len() > 1 {
            return Err(Error::usage("both fleetrender.yaml and fleetrender.yml are here")
                .hint("keep one, or choose with --config"));
        }
        Self::from_layers(file.or(found.first().copied()), &environment)
    }

    /// From a file alone, whatever the environment says.
    pub fn from_file(file: &Path) -> Result<Self> {
        Self::from_layers(Some(file), &Environment::new())
    }

    fn from_layers(file: Option<&Path>, environment: &Environment) -> Result<Self> {
        let values = Values::load(file, environment)?;
        let lease_duration = values.get("lease.duration", parse::duration)?;
        let (database, git) = (database(&values, lease_duration)?, git(&values, environment)?);
        Ok(Self {
            argo: argo::read(&values, git.as_ref())?,
            database,
            git,
            provision: provision::read(&values)?,
            query: values.get("source.query", SourceQuery::parse)?,
            schema: schema(&values)?.map(Into::into),
            layers: layers(&values)?,
            hierarchy_dir: input_folder(&values, "hierarchy.dir")?,
            guard: Guard {
                max_disruptions: values.get("guard.max_disruptions", parse::budget)?,
                max_stops: values.get("guard.max_stops", parse::budget)?,
                max_changes: values.get("guard.max_changes", parse::budget)?,
                window: values.get("guard.window", parse::duration)?,
                max_fraction: values.get("guard.max_fraction", parse::fraction)?,
            },
            redaction: Redaction::new(&values.list("redact")).map_err(|problem| values.wrong("redact", problem))?,
            capacity: Capacity {
                batches_per_cluster: values.get("fleet.batches_per_cluster", parse::positive)?,
                tenants_per_batch: values.get("fleet.tenants_per_batch", parse::positive)?,
            },
            poll_interval: values.get("render.poll_interval", parse::duration)?,
            stale_after: values.get("render.stale_after", parse::duration)?,
            lease_duration,
            http_listen: values.get("http.listen", parse::address)?,
            page_audience: values.get("http.page", parse::audience)?,
            log_format: values.get("log.format", str::parse)?,
        })
    }

    pub fn database(&self) -> Result<&DbSettings> {
        self.database.as_ref().ok_or_else(|| missing("database.url"))
    }

    pub fn git(&self) -> Result<&GitSettings> {
        self.git.as_ref().ok_or_else(|| missing("git.url"))
    }

    pub fn follows_argo(&self) -> bool {
        self.argo.as_ref().is_some_and(|argo| argo.url.is_some())
    }

    pub fn provision(&self) -> Result<&ProvisionSettings> {
        self.provision.as_ref().ok_or_else(|| missing("provision.project"))
    }

    /// Names the source and the slot's target, so that a command can tell whether a daemon does the same job.
    pub fn setup(&self, slot: Slot) -> Result<String> {
        let target = match slot {
            Slot::HelmRender => self.git()?.target(),
            Slot::ClusterManager => self.provision()?.target(),
        };
        Ok(fingerprint(
            self.query.as_str().split_whitespace().chain([target.as_str()]),
        ))
    }
}

fn database(values: &Values, lease_duration: Duration) -> Result<Option<DbSettings>> {
    let (listen, timeout) = (
        values.get("database.listen", parse::boolean)?,
        values.get("database.timeout", parse::duration)?,
    );
    let Some(url) = values.secret("database.url")? else {
        return Ok(None);
    };
    let frozen_after = (lease_duration / 2).max(Duration::from_secs(1));
    let settings = DbSettings {
        url,
        password: values.secret("database.password")?,
        listen,
        timeout,
        frozen_after,
    };
    match settings.options() {
        Ok(_) => Ok(Some(settings)),
        Err(error) => Err(Error {
            hint: error.hint,
            ..values.wrong("database.url", error.message)
        }),
    }
}

fn schema(values: &Values) -> Result<Option<EntrySchema>> {
    let read = |path: PathBuf| {
        let schema = std::fs::read(&path)
            .map_err(|cause| cause.to_string())
            .and_then(|bytes| EntrySchema::parse(&decode(&bytes)?));
        schema.map_err(|problem| values.wrong("source.schema", format!("{}: {problem}", path.display())))
    };
    values.path("source.schema")?.map(read).transpose()
}

fn layers(values: &Values) -> Result<Option<LayerSettings>> {
    let (schema, variables) = (
        values.get("layers.schema", parse::folder)?,
        values.pairs("layers.variables")?,
    );
    if let Some(name) = variables.keys().find(|name| LayerSettings::is_from_the_row(name)) {
        return Err(values.wrong(
            "layers.variables",
            format!("{name} comes from each tenant's row; take it out"),
        ));
    }
    match input_folder(values, "layers.dir")? {
        None if !variables.is_empty() => Err(missing("layers.dir")),
        dir => Ok(dir.map(|dir| LayerSettings { dir, schema, variables })),
    }
}

/// A folder that a pass reads must not hold the files that a pass writes.
fn input_folder(values: &Values, key: &str) -> Result<Option<String>> {
    let output = format!(
        "/{}/{}/",
        values.optional("git.path", parse::folder)?.unwrap_or_default(),
        FilePath::ROOT
    )
    .replace("//", "/");
    match values.optional(key, parse::folder)? {
        Some(folder) if folder.is_empty() || output.starts_with(&format!("/{folder}/")) => {
            Err(values.wrong(key, "it holds the generated files; give it a folder of its own"))
        }
        folder => Ok(folder),
    }
}

fn git(values: &Values, environment: &Environment) -> Result<Option<GitSettings>> {
    let folder = |name: &str| {
        environment
            .get(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let user_cache = folder("XDG_CACHE_HOME")
        .or_else(|| Some(folder("HOME")?.join(".cache")))
        .map(|cache| cache.join("fleetrender"));
    let homeless = || std::env::temp_dir().join(format!("fleetrender-cache-{}", rustix::process::geteuid().as_raw()));
    let cache_dir = values.path("git.cache_dir")?.or(user_cache).unwrap_or_else(homeless);
    let (branch, path) = (
        values.get("git.branch", parse::branch)?,
        values.optional("git.path", parse::folder)?.unwrap_or_default(),
    );
    let (author, timeout) = (
        values.get("git.author", parse::author)?,
        values.get("git.timeout", parse::duration)?,
    );
    let max_pushes_per_minute = values.get("git.max_pushes_per_minute", parse::whole)?;
    let (credentials, signing) = (credentials(values)?, signing(values)?);
    let url = values.optional("git.url", |text| RemoteUrl::parse(text, &values.base("git.url")))?;
    Ok(url.map(|url| GitSettings {
        url,
        branch,
        path,
        author,
        cache_dir,
        timeout,
        max_pushes_per_minute,
        credentials,
        signing,
    }))
}

fn credentials(values: &Values) -> Result<Credentials> {
    let api_url = values.get("git.github_app.api_url", parse::http_url)?;
    let app = (
        values.text("git.github_app.id")?,
        values.optional("git.github_app.installation_id", parse::whole)?,
        values.secret("git.github_app.private_key")?,
    );
    let github_app = match app {
        (None, None, None) => None,
        (Some(id), Some(installation_id), Some(private_key)) => Some(GithubApp {
            id,
            installation_id,
            private_key,
            api_url,
        }),
        (None, ..) => return Err(missing("git.github_app.id")),
        (_, None, _) => return Err(missing("git.github_app.installation_id")),
        (.., None) => return Err(missing("git.github_app.private_key_file")),
    };
    let token = values.secret("git.token")?;
    if token.is_some() && github_app.is_some() {
        return Err(values.wrong("git.github_app.id", "git.token is set too; keep one"));
    }
    let ssh = Ssh {
        key: values.secret("git.ssh.key")?,
        known_hosts: values.secret("git.ssh.known_hosts")?,
    };
    Ok(Credentials {
        username: values.text("git.username")?,
        token,
        github_app,
        ssh,
    })
}

fn signing(values: &Values) -> Result<Option<Signing>> {
    let ways = [
        values.secret("git.signing.ssh_key")?.map(Signing::SshKey),
        values.secret("git.signing.gpg_key")?.map(Signing::GpgKey),
        values.text("git.signing.gpg_key_id")?.map(Signing::GpgKeyId),
    ];
    let mut chosen = ways.into_iter().flatten();
    match (chosen.next(), chosen.next()) {
        (signing, None) => Ok(signing),
        _ => Err(Error::usage("git.signing has more than one key").hint("keep one of ssh_key, gpg_key and gpg_key_id")),
    }
}
