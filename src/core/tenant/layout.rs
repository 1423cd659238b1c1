//! The two ways in which tenants reach their chart.

use std::fmt;

use super::Values;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Layout {
    /// One release deploys a batch of tenants.
    #[default]
    Batch,
    /// Each tenant has a release, and a values file, of its own.
    Tenant,
}

impl Layout {
    pub fn other(self) -> Self {
        match self {
            Self::Batch => Self::Tenant,
            Self::Tenant => Self::Batch,
        }
    }
}

/// As `files.layout` has it.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Batch => "batch",
            Self::Tenant => "tenant",
        })
    }
}

#[derive(Clone, Debug, Default)]
pub struct FileSettings {
    pub layout: Layout,
    /// `files.stopped`. None in the batch layout, whose chart reads each tenant's state.
    pub stop_values: Option<Values>,
}
