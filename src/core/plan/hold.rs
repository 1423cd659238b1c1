//! The two ways to wait. A hold needs a person, and a deferral ends by itself.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Change;
use crate::core::ids::Fingerprint;
use crate::core::layout::FilePath;
use crate::core::tenant::{ClusterName, Namespace, TenantId};

/// What is held.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    Tenant(TenantId),
    File(FilePath),
}

impl Subject {
    pub fn parse(name: &str, is_file: bool) -> Self {
        match FilePath::parse(name) {
            Some(path) if is_file => Self::File(path),
            _ => Self::Tenant(TenantId::new(name)),
        }
    }

    /// The exact id or path. `to_string` gives one that is safe to show.
    pub fn text(&self) -> String {
        match self {
            Self::Tenant(tenant) => tenant.as_str().to_owned(),
            Self::File(path) => path.text(),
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
    Additions,
    NamespaceReuse,
    NamespaceChange,
    ForeignFile,
    Layout,
    Declined,
    Unreadable,
    UnknownCommit,
}

impl Cause {
    const ALL: [Self; 12] = [
        Self::BadRow,
        Self::Disruptions,
        Self::Stops,
        Self::Changes,
        Self::Additions,
        Self::NamespaceReuse,
        Self::NamespaceChange,
        Self::ForeignFile,
        Self::Layout,
        Self::Declined,
        Self::Unreadable,
        Self::UnknownCommit,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::BadRow => "bad_row",
            Self::Disruptions => "disruptions",
            Self::Stops => "stops",
            Self::Changes => "changes",
            Self::Additions => "additions",
            Self::NamespaceReuse => "namespace_reuse",
            Self::NamespaceChange => "namespace_change",
            Self::ForeignFile => "foreign_file",
            Self::Layout => "layout",
            Self::Declined => "declined",
            Self::Unreadable => "unreadable",
            Self::UnknownCommit => "unknown_commit",
        }
    }

    /// A cause that only a later release knows is taken for the strictest one.
    pub fn parse(name: &str) -> Self {
        let known = Self::ALL.into_iter().find(|cause| cause.as_str() == name);
        known.unwrap_or(Self::UnknownCommit)
    }

    pub fn is_budget(self) -> bool {
        matches!(self, Self::Disruptions | Self::Stops | Self::Changes | Self::Additions)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub subject: Subject,
    pub cause: Cause,
    /// The causes that last until the difference is approved or undone, whatever else holds it meanwhile.
    pub lasting: BTreeSet<Cause>,
    pub reason: String,
    /// Where git has it or, for a newcomer, where it would go.
    pub cluster: Option<ClusterName>,
    /// What an approval must name. A bad row has none: it can only be mended.
    pub fingerprint: Option<Fingerprint>,
    pub change: Option<Change>,
    /// The namespace that it wants and does not have. A bad row may want one too.
    pub namespace_claimed: Option<Namespace>,
}

/// What is remembered of a hold from one pass to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredHold {
    pub cause: Cause,
    pub lasting: BTreeSet<Cause>,
    pub reason: String,
    pub cluster: Option<ClusterName>,
    pub fingerprint: Option<Fingerprint>,
}

impl From<&Hold> for StoredHold {
    fn from(hold: &Hold) -> Self {
        Self {
            cause: hold.cause,
            lasting: hold.lasting.clone(),
            reason: hold.reason.clone(),
            cluster: hold.cluster.clone(),
            fingerprint: hold.fingerprint.clone(),
        }
    }
}

/// What a deferred change waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaited {
    Namespace(Namespace),
    Wave,
    /// Its time, `fleetrender.not_before`.
    Pin,
    /// The end of a freeze.
    Thaw,
    /// Other values, or `rollout resume`.
    Resume,
}

impl Awaited {
    pub fn as_str(&self) -> &'static str {
        match self {
            Self::Namespace(_) => "namespace",
            Self::Wave => "wave",
            Self::Pin => "pin",
            Self::Thaw => "thaw",
            Self::Resume => "resume",
        }
    }

    /// None if a rule of rollouts has deferred it.
    pub fn namespace(&self) -> Option<&Namespace> {
        match self {
            Self::Namespace(namespace) => Some(namespace),
            Self::Wave | Self::Pin | Self::Thaw | Self::Resume => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deferral {
    pub change: Change,
    /// Shared, since a rollout gives the whole fleet the same one.
    pub reason: Arc<str>,
    pub awaits: Awaited,
    /// When to plan it again. None if no time ends the wait.
    pub until: Option<Timestamp>,
}

/// What is remembered of a deferral from one pass to the next.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct StoredDeferral {
    pub reason: Arc<str>,
    pub until: Option<Timestamp>,
    pub fingerprint: Fingerprint,
    pub is_for_rollout: bool,
}

impl From<&Deferral> for StoredDeferral {
    fn from(deferral: &Deferral) -> Self {
        Self {
            reason: deferral.reason.clone(),
            until: deferral.until,
            fingerprint: deferral.change.fingerprint(),
            is_for_rollout: deferral.awaits.namespace().is_none(),
        }
    }
}
