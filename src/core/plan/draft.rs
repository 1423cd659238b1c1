//! A plan while the rules work on it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use jiff::Timestamp;

use super::charge::Charge;
use super::departures::{self, Kept, Leavers};
use super::{
    Action, Awaited, Before, Cause, Change, Deferral, Facts, Guard, Hold, Ownership, Plan, StoredHold, Subject,
    gone_branch, placing, restore, unreadable,
};
use crate::core::compose::{Want, Wanted};
use crate::core::layout::{Condition, FilePath, Published};
use crate::core::tenant::{Entry, Namespace, Place, TenantId};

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

    pub fn finish(mut self) -> Plan {
        placing::place_newcomers(&mut self);
        // A tenant that waits whole has no other answer.
        let waits_whole = |tenant: &TenantId| {
            self.deferrals.contains_key(tenant) || self.holds.contains_key(&Subject::Tenant(tenant.clone()))
        };
        self.deferred_keys.retain(|it| !waits_whole(&it.change.tenant));
        let mut plan = Plan {
            ended_holds: self.ended_holds(),
            ended_deferrals: self.ended_deferrals(),
            rewrites: self.rewrites(),
            vacated: self.vacated(),
            fleet_before: self.fleet_size(),
            accepts_tip: self.accepts_tip(),
            ..Plan::default()
        };
        plan.restored = restore::waiting_tenants(&self, &plan.rewrites);
        plan.departures = departures::update(&self, &plan.restored);
        plan.held_tenants = self.held_tenants(&plan.ended_holds);
        if self.facts.ownership == Ownership::Unused {
            plan.harmed_by_refill = gone_branch::judge(&self, &mut plan.spending);
        }

        for Candidate { change, charge } in self.candidates.into_values() {
            for kind in charge.kinds.into_iter().filter(|_| !change.is_approved) {
                plan.spending.add(&change.tenant, kind, self.guard);
            }
            // There is no free way back from a way back, or a bad change could be made again and again.
            if let (Some(old), new) = &change.present()
                && !charge.is_way_back
                && self.guard.needs_before(Some(old), new.as_ref())
            {
                plan.befores.push((change.tenant.clone(), Before::of(old)));
            }
            plan.changes.push(change);
        }
        plan.holds = self.holds.into_values().collect();
        plan.deferrals = self.deferred_keys;
        plan.deferrals.extend(self.deferrals.into_values());
        plan
    }

    fn ended_holds(&self) -> Vec<Subject> {
        let stored = self.facts.waiting.holds();
        let mut judged: Vec<Subject> = match &self.looked_for {
            None => stored.keys().cloned().collect(),
            Some(tenants) => tenants.iter().cloned().map(Subject::Tenant).collect(),
        };
        judged.retain(|subject| stored.contains_key(subject) && !self.holds.contains_key(subject));
        judged.sort();
        judged
    }

    fn ended_deferrals(&self) -> Vec<TenantId> {
        let stored = self.facts.waiting.deferrals();
        let mut judged: Vec<TenantId> = match &self.looked_for {
            None => stored.keys().cloned().collect(),
            Some(tenants) => tenants.iter().cloned().collect(),
        };
        let has_deferred_keys = |tenant: &TenantId| {
            self.deferred_keys
                .binary_search_by(|it| it.change.tenant.cmp(tenant))
                .is_ok()
        };
        judged.retain(|tenant| stored.contains_key(tenant) && !self.deferrals.contains_key(tenant));
        judged.retain(|tenant| !has_deferred_keys(tenant));
        judged.sort();
        judged
    }

    fn held_tenants(&self, ended: &[Subject]) -> usize {
        let stored = &self.facts.waiting;
        let is_new = |subject: &&Subject| !subject.is_file() && !stored.holds().contains_key(subject);
        let ended = ended.iter().filter(|subject| !subject.is_file()).count();
        stored.held_tenants() + self.holds.keys().filter(is_new).count() - ended
    }

    fn rewrites(&self) -> BTreeSet<FilePath> {
        let mut rewrites = BTreeSet::new();
        let mut irregular = self.published.irregular_files().peekable();
        let is_trusted = irregular.peek().is_some() && self.holds.values().all(|it| it.cause != Cause::UnknownCommit);
        for (path, file) in irregular {
            let may_be_written = match file.condition {
                Condition::Unreadable(_) => !self.holds.contains_key(&Subject::File(path.clone())),
                Condition::Untidy | Condition::Tidy => is_trusted && !self.facts.corrections.fights_a_formatter(),
            };
            if may_be_written {
                rewrites.insert(path.clone());
            }
        }
        rewrites
    }

    /// A bad row hides what the database says of its tenant, so it counts as a difference unless it was known.
    fn accepts_tip(&self) -> bool {
        let was_vouched_for = |subject| {
            let stored = self.facts.waiting.holds().get(subject);
            stored.is_some_and(|hold| !hold.lasting.contains(&Cause::UnknownCommit))
        };
        self.holds.iter().all(|(subject, hold)| match hold.cause {
            Cause::UnknownCommit => false,
            Cause::BadRow if self.facts.ownership == Ownership::Unknown => was_vouched_for(subject),
            _ => true,
        })
    }

    /// The namespaces that are left, by these changes or by a hand edit, and that nobody has afterwards.
    fn vacated(&self) -> Vec<(TenantId, Place)> {
        let left = self
            .changes()
            .flat_map(|it| it.places_left().map(|place| (&it.tenant, place)));
        let lost = self
            .facts
            .lost
            .iter()
            .map(|(tenant, footprint)| (tenant, &footprint.place));
        let mut vacated: Vec<(&TenantId, &Place)> = left.chain(lost).collect();
        if !vacated.is_empty() {
            let taken: HashSet<&Namespace> = self.changes().filter_map(Change::namespace_claimed).collect();
            vacated.retain(|(_, place)| !taken.contains(&place.namespace));
            vacated.sort_by_key(|(tenant, place)| (*tenant, &place.namespace));
            vacated.dedup_by_key(|(tenant, place)| (*tenant, &place.namespace));
        }
        vacated
            .into_iter()
            .map(|(tenant, place)| (tenant.clone(), place.clone()))
            .collect()
    }
}
