//! What is stored of rollouts.
//!
//! It says what is allowed, and git says what has happened. It is written before the push, so it stays right
//! whether or not that push lands. It holds hashes of values, and never the values.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RolloutSettings;
use crate::core::compose::EntrySchema;
use crate::core::ids::{Fingerprint, RolloutId};
use crate::core::layout::FilePath;
use crate::core::plan::Approver;
use crate::core::tenant::{Entry, KeyPaths, Redaction, TenantId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Halted,
    Reverted,
    Superseded,
    Complete,
}

impl Status {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Running | Self::Halted | Self::Reverted)
    }

    /// Whether its values were found to be bad.
    pub fn is_stopped(self) -> bool {
        matches!(self, Self::Halted | Self::Reverted)
    }
}

/// A person's order to release without waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promotion {
    Wave,
    All,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rollout {
    pub id: RolloutId,
    pub status: Status,
    pub summary: String,
    /// `rollout.keys` as it was at the start.
    pub patterns: Vec<String>,
    /// The keys that most of its tenants change.
    pub main_keys: Vec<String>,
    /// Name its new values, so that a tenant that gets them later can be told from a hotfix.
    pub signatures: Vec<Fingerprint>,
    /// Its tenants that have got other values.
    pub diverted: BTreeSet<TenantId>,
    pub tenants: u64,
    pub released: u64,
    /// How many passes have added tenants to it.
    pub turns: u64,
    /// How many tenants each wave had.
    pub past_waves: Vec<u64>,
    pub coming_waves: Vec<u64>,
    /// How many of `rollout.waves` have begun. A first wave that proved nothing is made again, and counts once.
    pub step: usize,
    /// The last wave has passed, so the next pass that reads everyone releases another, or completes it.
    pub is_wave_due: bool,
    pub promotion: Option<Promotion>,
    pub message: String,
    pub ended_at: Option<Timestamp>,
}

impl Rollout {
    pub fn wave(&self) -> usize {
        self.past_waves.len()
    }

    pub fn waves(&self) -> usize {
        self.past_waves.len() + self.coming_waves.len()
    }
}

/// One rollout key of one tenant, on its way to a new value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyMove {
    pub key: String,
    pub to: Fingerprint,
    /// Going back to any of these never waits. There are several after a rollout has superseded another.
    pub earlier: Vec<Fingerprint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Waiting,
    Released,
    /// It was released, and its row has changed since. Its failure and its way back still count.
    Left,
    /// Its row still asks for the values of a rollout that failed, and has been superseded.
    Barred,
}

/// What the superseded rollout, which failed, did to a tenant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Past {
    #[default]
    Untouched,
    /// If it is unwell, that is probably why. So it is judged all the same.
    Exposed,
    /// It goes first too.
    Failed,
}

/// Where git has a tenant's values from before the rollout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Recall {
    pub commit: Arc<str>,
    pub files: Vec<FilePath>,
}

/// One tenant of a rollout.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    pub rollout: RolloutId,
    pub stage: Stage,
    pub keys: Vec<KeyMove>,
    /// Earlier turns go first. None for a leftover of a superseded rollout, which goes last.
    pub turn: Option<u64>,
    pub past: Past,
    /// The wave that released it, from 1.
    pub wave: Option<usize>,
    /// Whether its health counts. It must have been live and well before.
    pub is_witness: bool,
    pub is_promoted: bool,
    /// Whether the push that released it is known to have landed.
    pub is_published: bool,
    pub is_pinned: bool,
    pub recall: Option<Recall>,
    /// A pass only reads these two.
    #[serde(skip_serializing)]
    pub has_failed: bool,
    #[serde(skip_serializing)]
    pub is_accepted: bool,
}

impl Member {
    /// Whether it is one of the tenants that the rollout counts.
    pub fn is_in(&self, rollout: RolloutId) -> bool {
        self.rollout == rollout && matches!(self.stage, Stage::Waiting | Stage::Released)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Freeze {
    pub until: Option<Timestamp>,
}

/// All that a plan needs for its rollouts.
#[derive(Clone)]
pub struct RolloutFacts {
    pub settings: RolloutSettings,
    /// Those of `settings`, unless an open rollout began with others.
    pub patterns: Vec<String>,
    pub keys: KeyPaths,
    pub schema: Option<Arc<EntrySchema>>,
    pub redaction: Redaction,

    pub latest: Option<Rollout>,
    /// Of the tenants that were looked for.
    pub members: HashMap<TenantId, Member>,
    /// The changes of rollout keys that went at once, within `guard.window`.
    pub hotfixes: HashMap<TenantId, Vec<KeyMove>>,
    pub freeze: Option<Freeze>,
    /// The tenants that a person has released by name.
    pub promoted: HashSet<TenantId>,
    /// Who last promoted or reverted. It is only for the record.
    pub steered_by: Option<Approver>,
    /// As last seen, by Argo CD or the gate. Read only with everyone.
    pub unwell: HashSet<TenantId>,
    /// For a reverted rollout: each member that has its values, as its `recall` gives it.
    pub recalled: HashMap<TenantId, Entry>,
    /// Our last commit on the branch.
    pub last_commit: Option<Arc<str>>,
}

impl RolloutFacts {
    pub fn open(&self) -> Option<&Rollout> {
        self.latest.as_ref().filter(|rollout| rollout.status.is_open())
    }
}

/// What a plan changes of what is stored.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RolloutUpdate {
    /// One that has ended comes before one that has begun.
    pub rollouts: Vec<Rollout>,
    pub members: Vec<(TenantId, Member)>,
    pub dropped: Vec<TenantId>,
    pub hotfixes: Vec<(TenantId, Vec<KeyMove>)>,
    /// Whether the commit changes a rollout key. A freeze or a halt that came meanwhile must then stop it.
    pub changes_keys: bool,
    /// For the commit's message.
    pub note: Option<String>,
}

impl RolloutUpdate {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
