//! The paths of our files.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::core::tenant::{ClusterName, Layout, Namespace, Place};
use crate::support::names::is_dns_label;
use crate::support::text::one_line;

const NETWORKING: &str = "networking-values.yaml";

/// A file that fleetrender owns or, in a folder `tenants`, may own. Its path is relative to `git.path`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FilePath {
    cluster: ClusterName,
    name: Name,
}

/// A cluster's networking file sorts after its other files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Name {
    Batch(u64),
    /// Argo CD takes it for a batch file, but we would not write it, such as `batch-07-values.yaml`.
    Stray(Arc<str>),
    /// With the tenant's namespace.
    Tenant(Arc<str>),
    Networking,
}

impl FilePath {
    pub const ROOT: &str = "clusters";
    /// In a cluster's folder.
    pub const TENANTS: &str = "tenants";

    pub fn batch(cluster: &ClusterName, batch: u64) -> Self {
        Self::new(cluster, Name::Batch(batch))
    }

    pub fn tenant(namespace: &Namespace) -> Self {
        Self::new(&namespace.cluster, Name::Tenant(namespace.name.clone()))
    }

    pub fn networking(cluster: &ClusterName) -> Self {
        Self::new(cluster, Name::Networking)
    }

    /// The file for the values of a tenant in this place. None while it has no batch.
    pub fn of_values(place: &Place) -> Option<Self> {
        match place.layout {
            Layout::Batch => Some(Self::batch(place.cluster(), place.batch?)),
            Layout::Tenant => Some(Self::tenant(&place.namespace)),
        }
    }

    /// The files of a tenant in this place. The one that people would look in comes first.
    pub fn of_place(place: &Place) -> Vec<Self> {
        let networking = Self::networking(place.cluster());
        Self::of_values(place).into_iter().chain([networking]).collect()
    }

    fn new(cluster: &ClusterName, name: Name) -> Self {
        let cluster = cluster.clone();
        Self { cluster, name }
    }

    /// `clusters/<cluster>/<name>`, if such a file is ours.
    pub fn owned(cluster: &str, name: &str) -> Option<Self> {
        let name = if name == NETWORKING {
            Name::Networking
        } else if let Some((Self::TENANTS, file)) = name.split_once('/') {
            let namespace = file.strip_suffix(".yaml")?;
            Name::Tenant(
                (is_dns_label(cluster) && is_dns_label(namespace))
                    .then_some(namespace)?
                    .into(),
            )
        } else {
            let name = Some(name).filter(|name| !name.contains('/'))?;
            let digits = name.strip_prefix("batch-")?.strip_suffix("-values.yaml")?;
            match digits.parse::<u64>() {
                Ok(batch) if batch.to_string() == digits => Name::Batch(batch),
                _ => Name::Stray(name.into()),
            }
        };
        Some(Self::new(&ClusterName::new(cluster), name))
    }

    /// None unless such a file is ours.
    pub fn parse(path: &str) -> Option<Self> {
        let (cluster, name) = path.strip_prefix(Self::ROOT)?.strip_prefix('/')?.split_once('/')?;
        Self::owned(cluster, name)
    }

    /// The exact path. `to_string` gives one that is safe to show.
    pub fn text(&self) -> String {
        let folder = format!("{}/{}", Self::ROOT, self.cluster.as_str());
        match &self.name {
            Name::Batch(batch) => format!("{folder}/batch-{batch}-values.yaml"),
            Name::Stray(name) => format!("{folder}/{name}"),
            Name::Tenant(namespace) => format!("{folder}/{}/{namespace}.yaml", Self::TENANTS),
            Name::Networking => format!("{folder}/{NETWORKING}"),
        }
    }

    pub fn cluster(&self) -> &ClusterName {
        &self.cluster
    }

    pub fn is_networking(&self) -> bool {
        self.name == Name::Networking
    }

    pub fn batch_number(&self) -> Option<u64> {
        match self.name {
            Name::Batch(batch) => Some(batch),
            Name::Stray(_) | Name::Tenant(_) | Name::Networking => None,
        }
    }

    /// Only a tenant's own file has one.
    pub fn namespace(&self) -> Option<&Arc<str>> {
        match &self.name {
            Name::Tenant(namespace) => Some(namespace),
            Name::Batch(_) | Name::Stray(_) | Name::Networking => None,
        }
    }

    /// None for a networking file, which both layouts have.
    pub fn layout(&self) -> Option<Layout> {
        match self.name {
            Name::Batch(_) | Name::Stray(_) => Some(Layout::Batch),
            Name::Tenant(_) => Some(Layout::Tenant),
            Name::Networking => None,
        }
    }

    /// Whether fleetrender could have written a file of this name.
    pub fn is_generated(&self) -> bool {
        is_dns_label(self.cluster.as_str()) && !matches!(self.name, Name::Stray(_))
    }
}

impl TryFrom<String> for FilePath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        Self::parse(&path).ok_or("not a file of fleetrender's")
    }
}

impl From<FilePath> for String {
    fn from(path: FilePath) -> Self {
        path.text()
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.text(), 200))
    }
}
