//! One commit that was made for a request's branch: what it changes, and what it was built on.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::description::Description;
use crate::core::ids::{BlobId, Fingerprint, PassId, RolloutId};
use crate::core::layout::{FilePath, Published};
use crate::core::plan::{Action, Change, Plan};
use crate::core::tenant::{Namespace, Place, Redaction, TenantId};
use crate::support::text::count;

/// It is stored as JSON, and a later release must be able to read it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Head {
    pub pass: PassId,
    pub commit: String,
    pub parent: String,
    pub message: String,
    pub description: Description,
    /// None for a file that it deletes.
    pub files: BTreeMap<FilePath, Option<BlobId>>,
    /// Of our files in `parent`.
    base: Fingerprint,
    changes: BTreeMap<TenantId, Proposed>,
    vacated: Vec<(TenantId, Namespace, Option<u64>)>,
    /// How many tenants the guard's budgets held.
    held: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Proposed {
    fingerprint: Fingerprint,
    deeds: BTreeSet<String>,
    /// Of each key with its new value.
    values: BTreeSet<String>,
    rollout: Option<RolloutId>,
}

/// What a head is made of, besides its plan.
pub struct Made {
    pub pass: PassId,
    pub commit: String,
    pub parent: String,
    pub message: String,
    pub description: Description,
    pub files: BTreeMap<FilePath, Option<BlobId>>,
}

impl Head {
    pub fn new(made: Made, published: &Published, plan: &Plan) -> Self {
        let proposed = |change: &Change| Proposed {
            fingerprint: change.fingerprint(),
            deeds: deeds(change),
            values: values(change),
            rollout: change.rollout,
        };
        let vacated = plan.vacated.iter();
        Self {
            base: base(published, &made.files),
            changes: plan
                .changes
                .iter()
                .map(|it| (it.tenant.clone(), proposed(it)))
                .collect(),
            vacated: vacated
                .map(|(tenant, place)| (tenant.clone(), place.namespace.clone(), place.batch))
                .collect(),
            held: held_by_budgets(plan),
            pass: made.pass,
            commit: made.commit,
            parent: made.parent,
            message: made.message,
            description: made.description,
            files: made.files,
        }
    }

    /// The same for two heads that write the same files.
    pub fn content(&self) -> Fingerprint {
        of_files(self.files.iter().map(|(path, blob)| (path, blob.as_ref())))
    }

    pub fn tenants(&self) -> usize {
        self.changes.len()
    }

    pub fn has(&self, tenant: &TenantId) -> bool {
        self.changes.contains_key(tenant)
    }

    pub fn has_exactly(&self, change: &Change) -> bool {
        self.changes
            .get(&change.tenant)
            .is_some_and(|it| it.fingerprint == change.fingerprint())
    }

    /// Whether this newer change has none of the values that the head gives its tenant.
    pub fn is_corrected_by(&self, change: &Change) -> bool {
        let proposed = self.changes.get(&change.tenant).filter(|_| !self.has_exactly(change));
        proposed.is_some_and(|it| !it.values.is_empty() && it.values.is_disjoint(&values(change)))
    }

    /// For when the guard has tripped since it was made. A reviewer must not take the start of a wipe for all of it.
    pub fn warning(&self, plan: &Plan) -> Option<String> {
        let more = held_by_budgets(plan).checked_sub(self.held).filter(|more| *more > 0)?;
        Some(format!(
            "**Since this was written, the guard has held the changes of {}.** See `fleetrender status` before you merge.",
            count(more, "more tenant")
        ))
    }

    pub fn fingerprints(&self) -> HashMap<TenantId, Fingerprint> {
        let changes = self.changes.iter();
        changes
            .map(|(tenant, it)| (tenant.clone(), it.fingerprint.clone()))
            .collect()
    }

    /// The one that it has a wave of, or reverts.
    pub fn rollout(&self) -> Option<RolloutId> {
        self.changes.values().filter_map(|it| it.rollout).max_by_key(|id| id.0)
    }

    pub fn vacated(&self) -> Vec<(TenantId, Place)> {
        let vacated = self.vacated.iter().cloned();
        vacated
            .map(|(tenant, namespace, batch)| (tenant, Place::stored(namespace, batch)))
            .collect()
    }

    /// Whether our files on the branch are no longer those that it was built on.
    pub fn is_overtaken_by(&self, published: &Published) -> bool {
        base(published, &self.files) != self.base
    }

    /// The tenants to which it does something that this plan, made from the same files, does not.
    pub fn taken_back(&self, plan: &Plan) -> Vec<&TenantId> {
        let is_still_wanted = |tenant: &TenantId, proposed: &Proposed| {
            let covers =
                |it: &Change| it.fingerprint() == proposed.fingerprint || deeds(it).is_superset(&proposed.deeds);
            Change::find(&plan.changes, tenant).is_some_and(covers)
        };
        let changes = self.changes.iter().filter(|(tenant, it)| !is_still_wanted(tenant, it));
        changes.map(|(tenant, _)| tenant).collect()
    }

    /// Whether the plan has a newer change for one of its tenants.
    pub fn is_revised_by(&self, plan: &Plan) -> bool {
        let mut changes = self.changes.iter();
        changes.any(|(tenant, it)| {
            Change::find(&plan.changes, tenant).is_some_and(|new| new.fingerprint() != it.fingerprint)
        })
    }
}

fn held_by_budgets(plan: &Plan) -> usize {
    plan.holds.iter().filter(|hold| hold.cause.is_budget()).count()
}

/// A person's file counts only if the head takes it over.
fn base(published: &Published, written: &BTreeMap<FilePath, Option<BlobId>>) -> Fingerprint {
    let paths = BTreeSet::from_iter(published.files().keys().chain(written.keys()));
    of_files(paths.into_iter().map(|path| (path, published.blob(path))))
}

fn of_files<'a>(files: impl Iterator<Item = (&'a FilePath, Option<&'a BlobId>)>) -> Fingerprint {
    let line =
        |(path, blob): (&FilePath, Option<&BlobId>)| format!("{} {}", path.text(), blob.map_or("", BlobId::as_str));
    Fingerprint::of(Vec::from_iter(files.map(line)).iter().map(String::as_str))
}

/// Each thing that a change does. Setting a key to a third value is the same deed, and setting it back is none.
fn deeds(change: &Change) -> BTreeSet<String> {
    let keys = change.keys(&Redaction::default()).into_iter();
    let mut deeds = Vec::from_iter(keys.map(|it| match it.to {
        Some(_) => format!("set {}", it.key),
        None => format!("unset {}", it.key),
    }));
    deeds.extend(change.namespace_claimed().map(|namespace| format!("claim {namespace}")));
    deeds.extend(change.places_left().map(|place| format!("leave {}", place.namespace)));
    if change.action != Action::Update {
        deeds.push(change.action.eventual().as_str().into());
    }
    deeds.iter().map(|deed| short_hash(deed)).collect()
}

fn values(change: &Change) -> BTreeSet<String> {
    let keys = change.keys(&Redaction::default());
    keys.iter().map(|key| short_hash(&key.to_string())).collect()
}

/// What is stored must not show what `redact` hides.
fn short_hash(text: &str) -> String {
    Fingerprint::of([text]).as_str()[..12].to_owned()
}
