//! Git and the database in memory, for tests that make several passes.
//!
//! Rows are written as `id:cluster:batch:namespace:state:image`. All but the id may be empty or left out.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;

use super::{Budget, Facts, Guard, Ownership, Plan, Vacancy, plan};
use crate::core::compose::{Composer, LookedFor, Wanted};
use crate::core::layout::Published;
use crate::core::tenant::TenantId;

pub const GUARD: Guard = Guard {
    max_disruptions: Budget::Tenants(2),
    max_stops: Budget::Tenants(2),
    max_changes: Budget::Unlimited,
    max_additions: Budget::Unlimited,
    window: Duration::from_secs(600),
    max_fraction: 1.0,
    protects_namespaces: true,
};

#[derive(Clone)]
pub struct World {
    pub git: Published,
    pub facts: Facts,
    pub guard: Guard,
}

impl World {
    /// With these rows published long ago.
    pub fn new(rows: &str) -> Self {
        let mut world = Self {
            git: Published::default(),
            facts: Facts::default(),
            guard: Guard::OFF,
        };
        world.pass(rows);
        world.facts = Facts {
            ownership: Ownership::Ours,
            ..Facts::default()
        };
        world.guard = GUARD;
        world
    }

    fn read(&self, rows: &str, looked_for: &LookedFor) -> Wanted {
        let is_looked_for = |row: &&str| match looked_for {
            LookedFor::Everyone => true,
            LookedFor::Tenants(tenants) => tenants.iter().any(|it| row.split(':').next() == Some(it.as_str())),
        };
        let rows = Vec::from_iter(rows.split_whitespace().filter(is_looked_for).map(row_json));
        let mut wanted = Composer::default().compose_all(&rows, looked_for, &self.git).unwrap();
        wanted.drop_unchanged(&self.git);
        wanted
    }

    /// The plan of a full pass, not carried out.
    pub fn plan(&self, rows: &str) -> Plan {
        plan(
            &self.git,
            self.read(rows, &LookedFor::Everyone),
            &self.facts,
            &self.guard,
        )
    }

    /// The plan of a pass that reads only these tenants, and the waiting ones that are linked to them.
    pub fn plan_for(&self, rows: &str, tenants: &[&str]) -> Plan {
        let mut tenants = Vec::from_iter(tenants.iter().map(|tenant| TenantId::new(tenant)));
        loop {
            let wanted = self.read(rows, &LookedFor::Tenants(tenants.clone()));
            let linked = self.facts.waiting.linked_to(&wanted, &self.git);
            if linked.is_empty() {
                return plan(&self.git, wanted, &self.facts, &self.guard);
            }
            tenants.extend(linked);
        }
    }

    /// Makes a full pass, and returns its `outcome`.
    pub fn pass(&mut self, rows: &str) -> String {
        let plan = self.plan(rows);
        self.carry_out(&plan);
        outcome(&plan)
    }

    pub fn carry_out(&mut self, plan: &Plan) {
        let facts = &mut self.facts;
        let spent = &mut facts.window.spent;
        spent.disrupted.extend(plan.spending.disrupted.clone());
        spent.stopped.extend(plan.spending.stopped.clone());
        spent.changes += plan.spending.changes;
        spent.additions += plan.spending.additions;
        facts.window.fleet_at_start = facts.window.fleet_at_start.max(self.git.tenants().len() as u64);
        for (tenant, before) in &plan.befores {
            facts.befores.entry(tenant.clone()).or_default().push(before.clone());
        }
        for (tenant, place) in &plan.vacated {
            let vacancy = Vacancy {
                tenant: tenant.clone(),
                since: facts.now,
            };
            facts
                .vacancies
                .entry(place.namespace.clone())
                .or_default()
                .push(vacancy);
        }
        facts.waiting.update(plan);
        facts.approvals.clear();
        facts.ownership = Ownership::Ours;
        facts.now += Duration::from_millis(1);
        self.git.apply(plan.edits(&self.git), HashMap::new());
    }

    /// Approves the holds of these tenants or files.
    pub fn approve(&mut self, subjects: &str) {
        for (subject, hold) in self.facts.waiting.holds() {
            if subjects.split_whitespace().any(|name| name == subject.text()) {
                self.facts.approvals.extend(hold.fingerprint.clone());
            }
        }
    }

    pub fn let_the_window_pass(&mut self) {
        self.facts.now += self.guard.window;
        self.facts.window = Default::default();
        self.facts.befores.clear();
    }
}

fn row_json(row: &str) -> String {
    let parts = Vec::from_iter(row.split(':'));
    let part = |index: usize| parts.get(index).filter(|part| !part.is_empty());
    let number = |index: usize| part(index).map_or(0, |number| number.parse::<u64>().unwrap());
    let row = json!({
        "tenant": parts[0],
        "cluster": number(1),
        "batch": number(2),
        "namespace": part(3),
        "state": part(4),
        "values": {"image": part(5).unwrap_or(&"v1")},
    });
    row.to_string()
}

/// Such as "add a, defer b, bad_row c".
pub fn outcome(plan: &Plan) -> String {
    let changes = plan
        .changes
        .iter()
        .map(|it| format!("{} {}", it.action.as_str(), it.tenant));
    let deferrals = plan.deferrals.iter().map(|it| format!("defer {}", it.change.tenant));
    let holds = plan
        .holds
        .iter()
        .map(|it| format!("{} {}", it.cause.as_str(), it.subject));
    Vec::from_iter(changes.chain(deferrals).chain(holds)).join(", ")
}
