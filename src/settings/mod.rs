//! Gathers the settings of every room. Each is checked at start, whichever command will use it.

mod argo;
mod catalog;
mod fields;
mod file;
pub mod forms;
mod git;
mod provision;
mod pull_requests;
mod rollout;
mod sections;
mod sources;
#[cfg(test)]
mod tests;

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use crate::core::capacity::Capacity;
use crate::core::compose::{EntrySchema, LayerSettings};
use crate::core::ids::SetupId;
use crate::core::plan::rollout::RolloutSettings;
use crate::core::plan::{Guard, PlaceSettings};
use crate::core::tenant::{ClusterName, FileSettings, Layout, Redaction};
use crate::outside::argo::ArgoSettings;
use crate::outside::git::GitSettings;
use crate::outside::host::HostSettings;
use crate::outside::postgres::changes::Keep;
use crate::outside::postgres::{DbSettings, Slot, SourceQuery};
use crate::support::error::{Error, Result};
use crate::support::telemetry::LogFormat;
use crate::support::text::fingerprint;
pub use provision::{ProvisionSettings, Runner};
use sections::Sections;
use sources::{Environment, Sources, missing};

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
    pub pull_requests: Option<HostSettings>,
    pub argo: Option<ArgoSettings>,
    pub query: SourceQuery,
    pub schema: Option<Arc<EntrySchema>>,
    pub files: FileSettings,
    pub layers: Option<LayerSettings>,
    pub hierarchy_dir: Option<String>,
    pub guard: Guard,
    pub places: PlaceSettings,
    pub rollout: RolloutSettings,
    pub rollout_gate: Option<SourceQuery>,
    pub history_keep: Keep,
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
        Self::from_sources(file.or(found.first().copied()), &environment)
    }

    /// From a file alone, whatever the environment says.
    pub fn from_file(file: &Path) -> Result<Self> {
        Self::from_sources(Some(file), &Environment::new())
    }

    fn from_sources(file: Option<&Path>, environment: &Environment) -> Result<Self> {
        let sources = Sources::load(file, environment)?;
        let sections: Sections = sources.deserialize()?;
        let layers = sections.layers.resolve(&sources, &sections.git.path)?;
        let hierarchy_dir = sections.hierarchy.resolve(&sources, &sections.git.path)?;
        let mut git = sections.git.resolve(&sources, environment)?;
        let pull_requests = sections.pull_requests.resolve(&sources, git.as_mut())?;
        let (rollout, rollout_gate) = sections.rollout.resolve(&sources)?;
        sections
            .moves
            .check(&sources, &sections.removal, sections.argo.has_url())?;
        let files = sections.files.resolve();
        let schema = sections.source.read_schema(&sources, files.layout)?;
        // A tenant that is leaving has no row that could be held, and Helm would refuse its stop.
        if let (Some(schema), Some(stop_values)) = (&schema, &files.stop_values) {
            let judged = schema.check_overlay(&stop_values.to_map());
            judged.map_err(|problem| sources.wrong("files.stopped", problem))?;
        }
        Ok(Self {
            database: sections.database.resolve(&sources, &sections.lease)?,
            argo: sections.argo.resolve(&sources, git.as_ref())?,
            git,
            pull_requests,
            provision: sections.provision.resolve(),
            schema: schema.map(Arc::new),
            files,
            query: sections.source.query,
            layers,
            hierarchy_dir,
            guard: sections.guard.resolve(),
            places: PlaceSettings {
                tenants_per_batch: sections.fleet.tenants_per_batch,
                grace: sections.removal.grace,
                overlap: sections.moves.overlap,
            },
            rollout,
            rollout_gate,
            history_keep: sections.history.keep,
            redaction: sections.redact,
            capacity: Capacity {
                batches_per_cluster: sections.fleet.batches_per_cluster,
                tenants_per_batch: sections.fleet.tenants_per_batch,
            },
            poll_interval: sections.render.poll_interval,
            stale_after: sections.render.stale_after,
            lease_duration: sections.lease.duration,
            http_listen: sections.http.listen,
            page_audience: sections.http.page,
            log_format: sections.log.format,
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

    pub fn ignored_clusters(&self) -> &[ClusterName] {
        let followed = self.argo.as_ref().filter(|_| self.follows_argo());
        followed.map_or(&[], |argo| &argo.ignored_clusters)
    }

    pub fn provision(&self) -> Result<&ProvisionSettings> {
        self.provision.as_ref().ok_or_else(|| missing("provision.project"))
    }

    /// Names the source and the slot's target, so that a command can tell whether a daemon does the same job.
    pub fn setup(&self, slot: Slot) -> Result<SetupId> {
        let target = match slot {
            Slot::HelmRender => self.git()?.target().as_str().to_owned(),
            Slot::ClusterManager => self.provision()?.target(),
        };
        let parts = self.query.as_str().split_whitespace().chain([target.as_str()]);
        // The batch layout adds nothing, so that a daemon of an earlier release still agrees.
        let layout = (slot == Slot::HelmRender && self.files.layout == Layout::Tenant).then_some("tenant");
        Ok(SetupId::new(fingerprint(parts.chain(layout))))
    }
}
