//! The paths of our files.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::core::tenant::{ClusterName, Place};
use crate::support::names::is_dns_label;
use crate::support::text::one_line;

const NETWORKING: &str = "networking-values.yaml";

/// A file that fleetrender owns. Its path is relative to `git.path`.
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
    Networking,
}

impl FilePath {
    pub const ROOT: &str = "clusters";

    pub fn batch(cluster: &ClusterName, batch: u64) -> Self {
        Self::new(cluster, Name::Batch(batch))
    }

    pub fn networking(cluster: &ClusterName) -> Self {
        Self::new(cluster, Name::Networking)
    }

    /// The files of a tenant in this place. The one that people would look in comes first.
    pub fn of_place(place: &Place) -> Vec<Self> {
        Self::of_batch(place.cluster(), place.batch)
    }

    pub fn of_batch(cluster: &ClusterName, batch: Option<u64>) -> Vec<Self> {
        let batch = batch.map(|batch| Self::batch(cluster, batch));
        batch.into_iter().chain([Self::networking(cluster)]).collect()
    }

    fn new(cluster: &ClusterName, name: Name) -> Self {
        let cluster = cluster.clone();
        Self { cluster, name }
    }

    /// `clusters/<cluster>/<name>`, if such a file is ours.
    pub fn owned(cluster: &str, name: &str) -> Option<Self> {
        let name = if name == NETWORKING {
            Name::Networking
        } else {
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
            Name::Stray(_) | Name::Networking => None,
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
