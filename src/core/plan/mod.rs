//! Published + wanted → what changes and what is held. Pure: no I/O and no clock.
//!
//! Every difference starts as a candidate, and the rules can only turn candidates into holds.
//! Holding a tenant keeps its old entry in force, which may stand in another's way, so the rules
//! about namespaces and unreadable files run until nothing more is held.

mod budgets;
mod change;
mod from_scratch;
mod hold;
pub mod message;
mod namespaces;
#[cfg(test)]
mod tests;
mod unreadable;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

pub use budgets::{Guard, Spending};
pub use change::{Action, Change, KeyChange, Tally};
pub use from_scratch::Footprint;
pub use hold::{Cause, Hold, PriorHold, Subject};

use crate::core::compose::Wanted;
use crate::core::fleet::{Condition, Entry, FilePath, Published, TenantId};

/// The tenants that `wanted` speaks for. A partial scope must include every held tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    Fleet,
    Tenants(BTreeSet<TenantId>),
}

/// What the database remembers of earlier passes.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The database does not know the last commit, so it is the wrong one or a restored one.
    pub is_stranger: bool,
    pub holds: HashMap<Subject, PriorHold>,
    /// Fingerprints of the holds that a person released.
    pub approvals: HashSet<String>,
    /// Unapproved changes that were published within the guard's window.
    pub spent: Spending,
    pub fleet_at_window_start: u64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In the order of their tenants.
    pub changes: Vec<Change>,
    /// Files to write again, or delete, although none of their tenants may have changed.
    pub rewrites: BTreeSet<FilePath>,
    pub holds: Vec<Hold>,
    /// What these changes take from the guard's budgets.
    pub spending: Spending,
}

pub fn plan(published: &Published, wanted: Wanted, scope: &Scope, facts: &Facts, guard: &Guard) -> Plan {
    let mut draft = Draft {
        published,
        facts,
        candidates: BTreeMap::new(),
        holds: BTreeMap::new(),
    };
    draft.compare(wanted, scope);
    draft.hold_unknown();
    while namespaces::hold_clashes(&mut draft) {}
    budgets::hold_excess(&mut draft, guard);
    while unreadable::hold_blocked(&mut draft) | namespaces::hold_clashes(&mut draft) {}
    unreadable::keep_hidden_latches(&mut draft);
    draft.finish(guard)
}

impl Plan {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.rewrites.is_empty()
    }

    pub fn held_tenants(&self) -> usize {
        self.holds
            .iter()
            .filter(|hold| matches!(hold.subject, Subject::Tenant(_)))
            .count()
    }

    /// Whether the database may take the tip for its own.
    pub fn accepts_tip(&self) -> bool {
        self.holds.iter().all(|hold| hold.cause != Cause::UnknownCommit)
    }

    /// Makes `published` what the commit will hold. Returns the files to write or delete.
    pub fn apply(&self, published: &mut Published) -> BTreeSet<FilePath> {
        let mut touched = self.rewrites.clone();
        for change in &self.changes {
            published.set(&change.tenant, change.new.clone(), &mut touched);
        }
        // A networking file that is written without a held tenant would delete its Namespace.
        for hold in &self.holds {
            let Subject::Tenant(tenant) = &hold.subject else {
                continue;
            };
            let Some(entry) = published.tenants().get(tenant) else {
                continue;
            };
            let route = FilePath::networking(entry.main().file.cluster());
            if touched.contains(&route) && entry.listing(&route).is_none() {
                let lost = published
                    .route(tenant, route.cluster())
                    .cloned()
                    .unwrap_or_else(|| entry.main().bare_route(tenant));
                let listings = [entry.listings(), &[lost]].concat();
                published.set(tenant, Entry::from_listings(listings), &mut touched);
            }
        }
        touched.iter().for_each(|path| published.rewrite(path));
        touched
    }
}

struct Draft<'a> {
    published: &'a Published,
    facts: &'a Facts,
    candidates: BTreeMap<TenantId, Change>,
    holds: BTreeMap<Subject, Hold>,
}

impl Draft<'_> {
    fn compare(&mut self, wanted: Wanted, scope: &Scope) {
        let published = self.published.tenants();
        let (mut missing, mut found) = (Vec::new(), 0);
        let mut differing = Vec::new();
        for (tenant, entry) in &wanted {
            let old = published.get(tenant);
            found += usize::from(old.is_some());
            let in_scope = match scope {
                Scope::Fleet => true,
                Scope::Tenants(tenants) => tenants.contains(tenant),
            };
            if in_scope && (entry.is_err() || entry.as_ref().ok() != old) {
                differing.push((tenant.clone(), entry.clone()));
            }
        }
        match scope {
            Scope::Fleet if found == published.len() => {}
            Scope::Fleet => missing.extend(published.keys()),
            Scope::Tenants(tenants) => missing.extend(tenants.iter().filter(|tenant| published.contains_key(*tenant))),
        }
        for tenant in missing.into_iter().filter(|tenant| !wanted.contains_key(*tenant)) {
            self.propose(tenant.clone(), None);
        }
        drop(wanted);
        for (tenant, entry) in differing {
            match entry {
                Ok(entry) => self.propose(tenant, Some(entry)),
                Err(problem) => self.hold(Subject::Tenant(tenant), Cause::BadRow, problem),
            }
        }
    }

    fn propose(&mut self, tenant: TenantId, new: Option<Entry>) {
        let mut change = Change::new(tenant.clone(), self.published, new);
        change.is_approved = !self.facts.approvals.is_empty() && self.facts.approvals.contains(&change.fingerprint());
        self.candidates.insert(tenant, change);
    }

    fn prior(&self, tenant: &TenantId) -> Option<&PriorHold> {
        self.facts.holds.get(&Subject::Tenant(tenant.clone()))
    }

    fn unapproved(&self) -> impl Iterator<Item = &Change> {
        self.candidates.values().filter(|change| !change.is_approved)
    }

    fn hold_unknown(&mut self) {
        // With no files there is no entry to keep, and a hold would drop the tenant. `judge_from_scratch` heeds the latch.
        let has_files = !self.published.files().is_empty();
        let is_latched = |tenant| {
            has_files
                && self
                    .prior(tenant)
                    .is_some_and(|hold| hold.latch == Some(Cause::UnknownCommit))
        };
        let tenants = self.unapproved().map(|change| &change.tenant);
        let held: Vec<_> = tenants
            .filter(|tenant| self.facts.is_stranger || is_latched(tenant))
            .cloned()
            .collect();
        for tenant in held {
            self.hold(
                Subject::Tenant(tenant),
                Cause::UnknownCommit,
                hold::UNKNOWN_COMMIT.into(),
            );
        }
    }

    fn hold(&mut self, subject: Subject, cause: Cause, reason: String) {
        let prior = self.facts.holds.get(&subject);
        // A hold for a passing cause must not wipe out one that only a person can release.
        let latch = match cause {
            Cause::BadRow | Cause::Unreadable if self.facts.is_stranger => Some(Cause::UnknownCommit),
            Cause::BadRow | Cause::Unreadable => prior.and_then(|prior| prior.latch),
            _ => Some(cause),
        };
        let hold = match &subject {
            Subject::Tenant(tenant) => {
                let change = self.candidates.remove(tenant);
                let entry = self
                    .published
                    .tenants()
                    .get(tenant)
                    .or(change.as_ref().and_then(|change| change.new.as_ref()));
                let cluster = entry.map(|entry| entry.main().file.cluster().to_owned());
                let fingerprint = change
                    .as_ref()
                    .filter(|_| cause != Cause::BadRow)
                    .map(Change::fingerprint);
                Hold {
                    subject: subject.clone(),
                    cause,
                    latch,
                    reason,
                    cluster,
                    fingerprint,
                    change,
                }
            }
            Subject::File(path) => {
                let (cluster, fingerprint) = (
                    Some(path.cluster().to_owned()),
                    Some(unreadable::fingerprint(self.published, path)),
                );
                Hold {
                    subject: subject.clone(),
                    cause,
                    latch,
                    reason,
                    cluster,
                    fingerprint,
                    change: None,
                }
            }
        };
        self.holds.insert(subject, hold);
    }

    fn finish(self, guard: &Guard) -> Plan {
        let spending = guard.spending(self.unapproved());
        let mut plan = Plan {
            spending,
            ..Plan::default()
        };
        let is_trusted = self.holds.values().all(|hold| hold.cause != Cause::UnknownCommit);
        let is_held = |path: &FilePath| self.holds.contains_key(&Subject::File(path.clone()));
        for (path, file) in self.published.irregular_files() {
            if if file.condition == Condition::Untidy {
                is_trusted
            } else {
                !is_held(path)
            } {
                plan.rewrites.insert(path.clone());
            }
        }
        Plan {
            changes: self.candidates.into_values().collect(),
            holds: self.holds.into_values().collect(),
            ..plan
        }
    }
}
