//! What a commit does to each tenant, and who is behind it. The commit's message and the history are both made of this.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;

use super::{Change, KeyChange, Name, Plan, Waiting, Writers};
use crate::core::ids::{Fingerprint, RolloutId};
use crate::core::layout::Published;
use crate::core::tenant::{Redaction, TenantId};

/// Who released a hold, and why.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub struct Approver {
    /// The database role and, in brackets, the name that it gave.
    pub approved_by: String,
    pub reason: Option<String>,
}

/// Everybody whom a pass knows to be behind its differences.
#[derive(Clone, Debug, Default)]
pub struct People {
    pub writers: Writers,
    /// By the change that each has released.
    pub approvers: HashMap<Fingerprint, Approver>,
    /// Who last promoted or reverted a rollout.
    pub steerer: Option<Approver>,
    /// Who has ended a tenant's grace.
    pub purgers: HashMap<TenantId, Approver>,
}

/// The part of a record that is the same for most tenants of a large change.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Details {
    pub keys: Vec<KeyChange>,
    pub requested_by: Vec<Name>,
    pub approver: Option<Approver>,
    pub rollout: Option<RolloutId>,
}

#[derive(Debug)]
pub struct Record {
    pub change: Change,
    pub details: Arc<Details>,
}

impl Plan {
    /// One for each of `changes`, and then one for each of `restored`.
    pub fn records(
        &self,
        published: &Published,
        waiting: &Waiting,
        people: &People,
        redaction: &Redaction,
    ) -> Vec<Record> {
        let mut records = Vec::with_capacity(self.changes.len());
        let mut known: HashSet<Arc<Details>> = HashSet::new();
        let mut add = |change: Change, requested_by, approver| {
            let details = Details {
                keys: change.keys(redaction),
                requested_by,
                approver,
                rollout: change.rollout,
            };
            let details = known.get(&details).cloned().unwrap_or_else(|| {
                let details = Arc::new(details);
                known.insert(details.clone());
                details
            });
            records.push(Record { change, details });
        };
        for change in &self.changes {
            let approved = change.is_approved.then(|| change.fingerprint());
            let approver = approved.and_then(|fingerprint| people.approvers.get(&fingerprint));
            let approver = approver.or(people.steerer.as_ref().filter(|_| change.is_steered));
            let purger = people.purgers.get(&change.tenant);
            let approver = approver.or(purger.filter(|_| change.places_left().next().is_some()));
            // The history gives a sequel the writers of the change that it follows.
            let requested_by = if change.is_sequel {
                Vec::new()
            } else {
                people.writers.of(change, waiting)
            };
            add(change.clone(), requested_by, approver.cloned());
        }
        // These only undo a hand edit. Their writers' changes still wait.
        for (tenant, entry) in &self.restored {
            let change = Change::new(tenant.clone(), published, Some(entry.clone()));
            add(change, Vec::new(), None);
        }
        records
    }
}
