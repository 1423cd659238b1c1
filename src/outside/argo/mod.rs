//! The one door to Argo CD: its webhooks and its API. Nothing here is ever waited for by a pass.

mod api;
mod application;
mod origin;
mod webhooks;

use std::path::PathBuf;
use std::time::Duration;

pub use api::{Api, Event};
pub use application::{Application, Name, Resource};
pub use origin::Origin;
pub use webhooks::{Pushed, Webhooks, ping};

use crate::core::tenant::ClusterName;
use crate::support::secret::Secret;

#[derive(Clone, Debug)]
pub struct ArgoSettings {
    pub webhooks: Vec<String>,
    pub webhook_secret: Option<Secret>,
    pub url: Option<String>,
    pub token: Option<Secret>,
    pub ca_file: Option<PathBuf>,
    pub stuck_after: Duration,
    pub origin: Origin,
    /// Argo CD does not serve these.
    pub ignored_clusters: Vec<ClusterName>,
}
