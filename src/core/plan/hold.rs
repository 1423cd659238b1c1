//! What is kept as git has it, and why.

use std::fmt;

use serde::Serialize;

use super::Change;
use crate::core::fleet::{FilePath, TenantId};

pub(super) const UNKNOWN_COMMIT: &str = "this database does not know the branch's last commit, so it may be the wrong \
    database or a restored one; check `fleetrender diff`, then mend the rows or run `fleetrender approve`";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Tenant(TenantId),
    File(FilePath),
}

impl Subject {
    pub fn parse(name: &str, is_file: bool) -> Self {
        let mut steps = name.splitn(3, '/').skip(1);
        match steps
            .next()
            .zip(steps.next())
            .and_then(|(cluster, name)| FilePath::owned(cluster, name))
        {
            Some(path) if is_file => Self::File(path),
            _ => Self::Tenant(TenantId::new(name)),
        }
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Tenant(tenant) => tenant.as_str(),
            Self::File(path) => path.as_str(),
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tenant(tenant) => tenant.fmt(f),
            Self::File(path) => path.fmt(f),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    BadRow,
    Disruptions,
    Stops,
    Changes,
    Unreadable,
    UnknownCommit,
}

impl Cause {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadRow => "bad_row",
            Self::Disruptions => "disruptions",
            Self::Stops => "stops",
            Self::Changes => "changes",
            Self::Unreadable => "unreadable",
            Self::UnknownCommit => "unknown_commit",
        }
    }

    pub fn parse(name: &str) -> Option<Self> {
        let all = [
            Self::BadRow,
            Self::Disruptions,
            Self::Stops,
            Self::Changes,
            Self::Unreadable,
            Self::UnknownCommit,
        ];
        all.into_iter().find(|cause| cause.as_str() == name)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub subject: Subject,
    pub cause: Cause,
    /// The cause that lasts until the difference is approved or undone, whatever else holds it meanwhile.
    pub latch: Option<Cause>,
    pub reason: String,
    /// Where git has it or, for a newcomer, where it would go.
    pub cluster: Option<String>,
    /// What an approval must name. A bad row has none: it can only be mended.
    pub fingerprint: Option<String>,
    pub change: Option<Change>,
}

/// A hold as the last pass stored it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PriorHold {
    pub cause: Cause,
    pub latch: Option<Cause>,
    pub reason: String,
    pub cluster: Option<String>,
    pub fingerprint: Option<String>,
}

impl From<&Hold> for PriorHold {
    fn from(hold: &Hold) -> Self {
        let Hold {
            cause,
            latch,
            reason,
            cluster,
            fingerprint,
            ..
        } = hold;
        Self {
            cause: *cause,
            latch: *latch,
            reason: reason.clone(),
            cluster: cluster.clone(),
            fingerprint: fingerprint.clone(),
        }
    }
}
