//! A plan while the rules work on it.

mod finish;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::charge::Charge;
use super::departures::{self, Kept, Leavers};
use super::{
    Action, Awaited, Cause, Change, Deferral, Facts, Guard, Hold, Ownership, StoredHold, Subject, placing, unreadable,
};
use crate::core::compose::{Want, Wanted};
use crate::core::layout::{FilePath, Published};
use crate::core::tenant::{Entry, Namespace, TenantId};

/// A change that no rule has stopped yet.
pub struct Candidate {
    pub change: Change,
    pub charge: Charge,
}

pub struct Draft<'a> {
    pub published: &'a Published,
    pub facts: &'a Facts,
    pub guard: &'a Guard,
    /// `Facts::lost`, by namespace.
    pub lost_namespaces: HashMap<&'a Namespace, &'a TenantId>,
    /// None if everyone was looked for.
    looked_for: Option<HashSet<TenantId>>,
    pub leavers: Leavers,
    /// Those that tenants have left, and that git still has.
    pub kept_namespaces: HashMap<Namespace, Kept>,
    pub candidates: BTreeMap<TenantId, Candidate>,
    pub holds: BTreeMap<Subject, Hold>,
    pub deferrals: BTreeMap<TenantId, Deferral>,
    /// The rollout keys that wait, in the order of their tenants.
    /// A list, since it may have the whole fleet.
    pub deferred_keys: Vec<Deferral>,
}

impl<'a> Draft<'a> {
    /// Makes a candidate of each difference, and holds each bad row.
    pub fn compare(published: &'a Published, wanted: &Wanted, facts: &'a Facts, guard: &'a Guard) -> Self {
        let mut draft = Self {
            published,
            facts,
            guard,
            lost_namespaces: facts
                .lost
                .iter()
                .map(|(tenant, it)| (&it.place.namespace, tenant))
                .collect(),
            looked_for: (!wanted.is_everyone()).then(|| wanted.tenants().keys().cloned().collect()),
            leavers: Leavers::find(published, wanted, facts),
            kept_namespaces: HashMap::new(),
            candidates: BTreeMap::new(),
            holds: BTreeMap::new(),
            deferrals: BTreeMap::new(),
            deferred_keys: Vec::new(),
        };
        let mut candidates = Vec::new();
        for (tenant, want) in wanted.tenants() {
            let new = match want {
                Want::Entry(entry) => Some(entry),
                Want::Absent => None,
                Want::BadRow(row) => {
                    let has_it = |namespace: &&_| published.entry(tenant).is_some_and(|it| it.has_namespace(namespace));
                    let hold = draft.hold(tenant.clone(), Cause::BadRow, row.problem.clone());
                    hold.namespace_claimed = row.namespace.as_ref().filter(|it| !has_it(it)).cloned();
                    continue;
                }
            };
            candidates.extend(draft.candidate_for(tenant, new));
        }
        for tenant in departures::cut_by_hand(wanted, facts) {
            candidates.extend(draft.candidate_for(tenant, published.entry(tenant)));
        }
        draft.candidates = candidates.into_iter().collect();
        departures::hold_moves_of_leaving_rows(&mut draft);
        draft.kept_namespaces = departures::kept_namespaces(&draft);
        draft
    }

    fn candidate_for(&self, tenant: &TenantId, row: Option<&Entry>) -> Option<(TenantId, Candidate)> {
        let placed = row.map(|row| placing::in_earlier_batch(self, tenant, row));
        let mut change = self.change_to(tenant, placed.as_ref())?;
        change.row = row.cloned();
        change.is_approved = self.facts.has_approved(&change);
        let charge = Charge::of(&change, self.facts);
        Some((tenant.clone(), Candidate { change, charge }))
    }

    /// What must happen for the tenant to be as `wanted`, or for none to go. None if git has that already.
    pub fn change_to(&self, tenant: &TenantId, wanted: Option<&Entry>) -> Option<Change> {
        let old = self.published.entry(tenant);
        let new = departures::with_places_left(self, tenant, wanted);
        if new.as_ref() == old {
            return None;
        }
        let mut change = Change::new(tenant.clone(), self.published, new);
        let Some(old) = old else { return Some(change) };
        if wanted.is_none() && change.new.is_some() && !old.is_leaving() {
            change.action = Action::Leave;
        }
        let was_stored = self.facts.departures.contains_key(tenant);
        change.is_sequel =
            was_stored && wanted.map_or(old.is_leaving(), |wanted| old.present(wanted.cluster()) == *wanted);
        // Not a move, although another of its places may now stand for it.
        if change.is_sequel && change.new.is_some() {
            change.action = Action::Update;
        }
        Some(change)
    }

    /// The tenants in git, but for those that only wait for their grace to end.
    pub fn fleet_size(&self) -> usize {
        let leaving = if self.facts.places.has_grace() {
            self.published.leaving_tenants()
        } else {
            0
        };
        self.published.tenants().len() - leaving
    }

    pub fn is_for_everyone(&self) -> bool {
        self.looked_for.is_none()
    }

    pub fn was_looked_for(&self, tenant: &TenantId) -> bool {
        self.looked_for.as_ref().is_none_or(|tenants| tenants.contains(tenant))
    }

    /// False for a pass that did not look for everyone.
    pub fn is_nobody_waiting(&self) -> bool {
        self.is_for_everyone() && self.holds.is_empty() && self.deferrals.is_empty()
    }

    /// Whether this plan holds the tenant, or defers all of its change.
    pub fn is_waiting(&self, tenant: &TenantId) -> bool {
        self.deferrals.contains_key(tenant) || self.holds.contains_key(&Subject::Tenant(tenant.clone()))
    }

    pub fn stored_hold(&self, tenant: &TenantId) -> Option<&'a StoredHold> {
        self.facts.waiting.holds().get(&Subject::Tenant(tenant.clone()))
    }

    pub fn candidate(&self, tenant: &TenantId) -> Option<&Change> {
        self.candidates.get(tenant).map(|candidate| &candidate.change)
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.candidates.values().map(|candidate| &candidate.change)
    }

    pub fn unapproved(&self) -> impl Iterator<Item = (&TenantId, &Charge)> {
        let unapproved = self.candidates.iter().filter(|(_, it)| !it.change.is_approved);
        unapproved.map(|(tenant, candidate)| (tenant, &candidate.charge))
    }

    pub fn defer(&mut self, tenant: TenantId, namespace: Namespace, until: Option<Timestamp>, reason: String) {
        if let Some(Candidate { change, .. }) = self.candidates.remove(&tenant) {
            self.deferrals.insert(
                tenant,
                Deferral {
                    change,
                    reason: reason.into(),
                    awaits: Awaited::Namespace(namespace),
                    until,
                },
            );
        }
    }

    /// Holds a tenant, in place of whatever answer it had.
    pub fn hold(&mut self, tenant: TenantId, cause: Cause, reason: String) -> &mut Hold {
        let subject = Subject::Tenant(tenant.clone());
        let (change, mut lasting) = match self.holds.remove(&subject) {
            Some(earlier) => (earlier.change, earlier.lasting),
            None => {
                let candidate = self.candidates.remove(&tenant).map(|candidate| candidate.change);
                let deferred = self.deferrals.remove(&tenant).map(|deferral| deferral.change);
                (candidate.or(deferred), self.stored_lasting_causes(&subject))
            }
        };
        if cause == Cause::UnknownCommit || self.facts.ownership == Ownership::Unknown {
            lasting.insert(Cause::UnknownCommit);
        }
        let wanted = change.as_ref().and_then(|change| change.new.as_ref());
        let entry = self.published.entry(&tenant).or(wanted);
        let hold = Hold {
            subject: subject.clone(),
            cause,
            lasting,
            reason,
            cluster: entry.map(|entry| entry.main().place.cluster().clone()),
            fingerprint: change
                .as_ref()
                .filter(|_| cause != Cause::BadRow)
                .map(Change::fingerprint),
            namespace_claimed: change.as_ref().and_then(Change::namespace_claimed).cloned(),
            change,
        };
        self.holds.entry(subject).or_insert(hold)
    }

    pub fn hold_for_budgets(&mut self, tenant: TenantId, cause: Cause, reason: String, kinds: BTreeSet<Cause>) {
        let hold = self.hold(tenant, cause, reason);
        // A removal says nothing of the values that the row may come back with.
        let is_removal = hold.change.as_ref().is_some_and(Change::is_removal);
        hold.lasting.retain(|cause| is_removal && cause.is_budget());
        hold.lasting.extend(kinds);
    }

    pub fn hold_file(&mut self, path: &FilePath, cause: Cause, reason: String) {
        let subject = Subject::File(path.clone());
        let mut lasting = self.stored_lasting_causes(&subject);
        if cause == Cause::UnknownCommit {
            lasting.insert(cause);
        }
        let hold = Hold {
            subject: subject.clone(),
            cause,
            lasting,
            reason,
            cluster: Some(path.cluster().clone()),
            fingerprint: Some(unreadable::fingerprint(self.published, path)),
            change: None,
            namespace_claimed: None,
        };
        self.holds.insert(subject, hold);
    }

    /// A hold for a passing cause, such as a bad row, must not wipe out one that only a person can release.
    fn stored_lasting_causes(&self, subject: &Subject) -> BTreeSet<Cause> {
        let stored = self.facts.waiting.holds().get(subject);
        stored.map(|hold| hold.lasting.clone()).unwrap_or_default()
    }
}
