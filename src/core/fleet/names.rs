//! The names of tenants, namespaces and files.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::support::names::is_dns_label;
use crate::support::text::{fingerprint, one_line};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct TenantId(Arc<str>);

impl TenantId {
    pub const MAX_CHARS: usize = 128;

    pub fn new(id: &str) -> Self {
        Self(id.into())
    }

    /// Like `new`, but an overlong id is cut to a size that can be stored and shown. It stays invalid.
    pub fn bounded(id: &str) -> Self {
        match id.char_indices().nth(Self::MAX_CHARS) {
            Some((cut, _)) => Self::new(&format!("{}...{}", &id[..cut], &fingerprint([id])[..8])),
            None => Self::new(id),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_valid(&self) -> bool {
        (1..=Self::MAX_CHARS).contains(&self.0.chars().count()) && !self.0.contains(char::is_control)
    }
}

impl Borrow<str> for TenantId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

/// An id that could be mistaken for the words around it is shown in quotes.
impl fmt::Display for TenantId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = !self.0.is_empty()
            && self
                .0
                .chars()
                .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
        if is_plain {
            f.write_str(&self.0)
        } else {
            write!(f, "{:?}", self.0)
        }
    }
}

/// The path of a file that fleetrender owns, relative to `git.path`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FilePath(Arc<str>);

impl FilePath {
    pub const ROOT: &str = "clusters";
    const NETWORKING: &str = "networking-values.yaml";

    pub fn batch(cluster: &str, batch: u64) -> Self {
        Self(format!("{}/{cluster}/batch-{batch}-values.yaml", Self::ROOT).into())
    }

    pub fn networking(cluster: &str) -> Self {
        Self(format!("{}/{cluster}/{}", Self::ROOT, Self::NETWORKING).into())
    }

    /// The path of `clusters/<cluster>/<name>`, if such a file is ours.
    pub fn owned(cluster: &str, name: &str) -> Option<Self> {
        let is_ours = name == Self::NETWORKING || batch_part(name).is_some();
        is_ours.then(|| Self(format!("{}/{cluster}/{name}", Self::ROOT).into()))
    }

    /// None unless such a file is ours.
    pub fn parse(path: &str) -> Option<Self> {
        let (cluster, name) = path.strip_prefix(Self::ROOT)?.strip_prefix('/')?.split_once('/')?;
        Self::owned(cluster, name)
    }

    /// Sorts before every file of the cluster.
    pub(super) fn start_of(cluster: &str) -> Self {
        Self(format!("{}/{cluster}/", Self::ROOT).into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn parts(&self) -> (&str, &str) {
        self.0[Self::ROOT.len() + 1..].split_once('/').unwrap_or_default()
    }

    pub fn cluster(&self) -> &str {
        self.parts().0
    }

    pub fn is_networking(&self) -> bool {
        self.parts().1 == Self::NETWORKING
    }

    /// None for a networking file, and for a name that we would not write, such as `batch-07-values.yaml`.
    pub fn batch_number(&self) -> Option<u64> {
        let digits = batch_part(self.parts().1)?;
        digits.parse().ok().filter(|number: &u64| number.to_string() == digits)
    }

    /// False for a name that only matches the glob, such as `batch-0-copy-values.yaml`.
    pub fn is_generated(&self) -> bool {
        is_dns_label(self.cluster()) && (self.is_networking() || self.batch_number().is_some())
    }
}

fn batch_part(name: &str) -> Option<&str> {
    name.strip_prefix("batch-")?.strip_suffix("-values.yaml")
}

impl TryFrom<String> for FilePath {
    type Error = &'static str;

    fn try_from(path: String) -> Result<Self, Self::Error> {
        Self::parse(&path).ok_or("not a file of fleetrender's")
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.0, 200))
    }
}
