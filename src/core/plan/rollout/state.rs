//! What is stored of rollouts.
//!
//! It says what is allowed, and git says what has happened. It is written before the push, so it stays right
//! whether or not that push lands. It holds hashes of values, and never the values.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::RolloutSettings;
use super::has_new_values;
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
    pub fn has_failed(self) -> bool {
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
    /// So that a tenant that gets them later can be told from a hotfix.
    pub new_values: Vec<NewValues>,
    /// The one that is going through the waves, or that has failed.
    pub cohort: u32,
    pub last_cohort: u32,
    /// Its tenants that have got other values.
    pub diverted: BTreeSet<TenantId>,
    pub tenants: u64,
    pub released: u64,
    /// How many passes have added tenants to it.
    pub turns: u64,
    /// How many tenants each wave had.
    pub past_waves: Vec<u64>,
    pub coming_waves: Vec<u64>,
    /// How many of `rollout.waves` the cohort has used up.
    pub step: usize,
    /// The last wave has passed, so the next pass that reads everyone releases another, or completes it.
    pub is_wave_due: bool,
    pub promotion: Option<Promotion>,
    pub message: String,
    pub ended_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NewValues {
    pub signature: Fingerprint,
    pub cohort: u32,
}

impl Rollout {
    pub(super) fn new(id: RolloutId, facts: &RolloutFacts) -> Self {
        Self {
            id,
            status: Status::Running,
            summary: String::new(),
            patterns: facts.patterns.clone(),
            main_keys: Vec::new(),
            new_values: Vec::new(),
            cohort: 0,
            last_cohort: 0,
            diverted: BTreeSet::new(),
            tenants: 0,
            released: 0,
            turns: 0,
            past_waves: Vec::new(),
            coming_waves: Vec::new(),
            step: 0,
            // The gate must first say who is unwell already, and no pass waits for the gate.
            is_wave_due: !facts.settings.has_gate,
            promotion: None,
            message: "waits for its first wave".into(),
            ended_at: None,
        }
    }

    pub(super) fn ended(self, status: Status, message: String, now: Timestamp) -> Self {
        Self {
            status,
            message,
            ended_at: Some(now),
            coming_waves: Vec::new(),
            is_wave_due: false,
            promotion: None,
            ..self
        }
    }

    pub fn wave(&self) -> usize {
        self.past_waves.len()
    }

    pub fn waves(&self) -> usize {
        self.past_waves.len() + self.coming_waves.len()
    }
}

/// One rollout key of one tenant, on its way to a new value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyMove {
    pub key: String,
    pub to: Fingerprint,
    /// Going back to any of these never waits. There are several after a rollout has superseded another.
    pub earlier: Vec<Fingerprint>,
}

impl KeyMove {
    /// So that a tenant that keeps changing has a row of bounded size.
    const MAX_WAYS_BACK: usize = 10;

    /// It takes the place of an unfinished move of the same key, and inherits its ways back.
    pub(super) fn after(mut self, unfinished: &[Self]) -> Self {
        for older in unfinished
            .iter()
            .filter(|it| it.key == self.key)
            .flat_map(|it| &it.earlier)
        {
            if !self.earlier.contains(older) {
                self.earlier.push(older.clone());
            }
        }
        // The oldest stays, since it is the last one that is known to be good.
        if self.earlier.len() > Self::MAX_WAYS_BACK {
            self.earlier.remove(Self::MAX_WAYS_BACK - 1);
        }
        self
    }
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
    pub keys: Arc<[KeyMove]>,
    pub cohort: u32,
    /// `Rollout::turns` when it joined. Earlier ones go first.
    pub turn: u64,
    pub past: Past,
    /// The wave that released it, from 1.
    pub wave: Option<usize>,
    /// Whether its health counts. It must have been live and well before.
    pub is_witness: bool,
    pub is_promoted: bool,
    /// Whether the push that released it is known to have landed.
    pub is_published: bool,
    pub is_pinned: bool,
    /// It is barred, and its rollout had been reverted. So it is to be without the new values.
    pub is_reverted: bool,
    pub recall: Option<Arc<Recall>>,
    /// The judge and `resume` set these two, so a pass never writes them.
    #[serde(skip_serializing)]
    pub has_failed: bool,
    #[serde(skip_serializing)]
    pub is_accepted: bool,
}

impl Member {
    /// As it is for a tenant that is leaving. It is remembered only if it takes the new values along.
    pub fn on_leaving(self) -> Option<Self> {
        let stage = Stage::Left;
        matches!(self.stage, Stage::Released | Stage::Left).then_some(Self { stage, ..self })
    }

    /// Whether the tenant is leaving, and has taken the new values along.
    pub fn has_left_with_new_values(&self, published: &Entry, facts: &RolloutFacts) -> bool {
        self.stage == Stage::Left && published.is_leaving() && has_new_values(self, published, facts)
    }

    /// Whether a revert wants it to have its earlier values.
    pub fn is_to_be_reverted(&self, open: Option<&Rollout>) -> bool {
        // An earlier cohort has passed all its waves, and another's failure says nothing of it.
        let reverted = open.filter(|open| open.status == Status::Reverted);
        let is_in_reverted = reverted.is_some_and(|open| self.is_in(open.id) && self.cohort >= open.cohort);
        is_in_reverted || self.stage == Stage::Barred && self.is_reverted
    }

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
    /// The members that it takes back. They count as released until the push has landed.
    pub reverted: Vec<TenantId>,
    /// Whether the commit gives a rollout key a new value. A freeze or a halt that came meanwhile must then stop it.
    pub changes_keys: bool,
    /// For the commit's message.
    pub note: Option<String>,
}

impl RolloutUpdate {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
