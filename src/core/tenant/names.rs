//! The names of tenants, clusters and namespaces.

use std::borrow::Borrow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::support::text::{fingerprint, one_line};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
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

    /// Whether it looks like what `bounded` makes of an overlong id.
    pub fn is_cut(id: &str) -> bool {
        let rest = String::from_iter(id.chars().skip(Self::MAX_CHARS));
        rest.strip_prefix("...").is_some_and(|hash| hash.len() == 8)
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

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClusterName(Arc<str>);

impl ClusterName {
    pub fn new(name: &str) -> Self {
        Self(name.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A folder that a person made can have any name.
impl fmt::Display for ClusterName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&one_line(&self.0, 200))
    }
}

/// One Namespace in one cluster.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Namespace {
    pub cluster: ClusterName,
    #[serde(rename = "namespace")]
    pub name: Arc<str>,
}

impl fmt::Display for Namespace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "namespace {} on {}", one_line(&self.name, 80), self.cluster)
    }
}
