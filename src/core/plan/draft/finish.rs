//! Once the rules have spoken: the draft as a plan, with all that follows from its answers.

use std::collections::{BTreeSet, HashSet};

use super::{Candidate, Draft};
use crate::core::layout::{Condition, FilePath};
use crate::core::plan::{Before, Cause, Change, Ownership, Plan, Subject, departures, gone_branch, placing, restore};
use crate::core::tenant::{Namespace, Place, TenantId};

impl Draft<'_> {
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
