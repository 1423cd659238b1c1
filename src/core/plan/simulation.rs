//! Git and the database in memory, for tests that make several passes.
//!
//! Rows are written as `id:cluster:batch:namespace:state:image`. All but the id may be empty or left out.
//! The batch `-` stands for a source with no such column.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use serde_json::json;

use super::{Approver, Budget, DepartureUpdate, Facts, Guard, Ownership, Plan, Start, StoredDeparture, Vacancy, plan};
use crate::core::compose::{Composer, LookedFor, Recipe, Wanted};
use crate::core::layout::{self, Edits, Published};
use crate::core::tenant::{Entry, FileSettings, Layout, Namespace, Placement, TenantId, Values};
use crate::values::yaml::Map;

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
        Self::in_layout(Layout::Batch, rows)
    }

    pub fn in_layout(layout: Layout, rows: &str) -> Self {
        let mut world = Self {
            git: Published::default(),
            facts: Facts::default(),
            guard: Guard::OFF,
        };
        world.set_layout(layout);
        world.pass(rows);
        world.facts = Facts {
            files: world.facts.files,
            ownership: Ownership::Ours,
            ..Facts::default()
        };
        world.guard = GUARD;
        world
    }

    /// A tenant's own file is stopped by another image, so that a stop touches what rows and rollouts change.
    pub fn set_layout(&mut self, layout: Layout) {
        let stop_values = Values::overlay(Map::from([("image".into(), "none".into())]));
        self.facts.files = FileSettings {
            layout,
            stop_values: stop_values.filter(|_| layout == Layout::Tenant),
        };
    }

    fn read(&self, rows: &str, looked_for: &LookedFor) -> Wanted {
        let is_looked_for = |row: &&str| match looked_for {
            LookedFor::Everyone => true,
            LookedFor::Tenants(tenants) => tenants.iter().any(|it| row.split(':').next() == Some(it.as_str())),
        };
        let rows = Vec::from_iter(rows.split_whitespace().filter(is_looked_for).map(row_json));
        let recipe = Recipe {
            files: self.facts.files.clone(),
            ..Recipe::default()
        };
        let mut wanted = Composer::new(recipe).compose_all(&rows, looked_for, &self.git).unwrap();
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
        facts.window.fleet_at_start = facts.window.fleet_at_start.max(plan.fleet_before as u64);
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
        store_departures(facts, &plan.departures, true);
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

    /// As `fleetrender.purge` does. Returns the namespaces.
    pub fn purge(&mut self, tenant: &str) -> Vec<Namespace> {
        let stored = self.facts.departures.get_mut(tenant).into_iter().flatten();
        let purge = |stored: &mut StoredDeparture| {
            stored.purged_by = Some(Approver {
                approved_by: "dana".into(),
                reason: None,
            });
            stored.namespace.clone()
        };
        stored
            .filter(|it| it.since.is_some() && !it.is_moving)
            .map(purge)
            .collect()
    }

    /// Argo CD says that what git has now for the tenant is healthy.
    pub fn report_healthy(&mut self, tenant: &str) {
        for stored in self.facts.departures.get_mut(tenant).into_iter().flatten() {
            stored.healthy_entry = self.git.tenants().get(tenant).map(layout::fingerprint);
        }
    }

    /// Such as "cluster-1/0 live, cluster-0/0 leaving".
    pub fn places(&self, tenant: &str) -> String {
        let show = |it: &Placement| format!("{}/{} {}", it.place.cluster(), it.place.batch.unwrap(), it.state);
        let placements = self.git.tenants().get(tenant).into_iter().flat_map(Entry::placements);
        Vec::from_iter(placements.map(show)).join(", ")
    }

    /// What a new leader would read from the files.
    pub fn read_back(&self) -> Published {
        let edits = Edits::new(&self.git, HashMap::new(), self.git.files().keys().cloned());
        let mut read = Published::default();
        for file in edits.files() {
            read.load(file.clone(), None, edits.render(&self.git, file).unwrap().as_bytes());
        }
        read
    }

    pub fn let_the_window_pass(&mut self) {
        self.facts.now += self.guard.window;
        self.facts.window = Default::default();
        self.facts.befores.clear();
    }
}

/// As the database does with a proposal or, if `is_settled`, once the remote has the commit.
pub fn store_departures(facts: &mut Facts, update: &DepartureUpdate, is_settled: bool) {
    for departure in &update.kept {
        let all = facts.departures.entry(departure.tenant.clone()).or_default();
        let is_overlapping = all.iter().any(|it| it.namespace == departure.namespace && it.is_moving);
        if departure.start == Start::Now && (is_settled || !is_overlapping) {
            all.retain(|it| it.namespace != departure.namespace);
            all.push(StoredDeparture {
                namespace: departure.namespace.clone(),
                is_moving: departure.until.is_none(),
                grace: departure.grace,
                was_counted: departure.was_counted,
                since: is_settled.then_some(facts.now),
                is_overdue: false,
                purged_by: None,
                healthy_entry: None,
            });
        } else if departure.start == Start::Suspended && is_settled {
            for stored in all.iter_mut().filter(|it| it.namespace == departure.namespace) {
                (stored.since, stored.purged_by, stored.is_moving) = (None, None, false);
            }
        } else if departure.start == Start::EarlierWithChanges && is_settled {
            let stored = all.iter_mut().find(|it| it.namespace == departure.namespace).unwrap();
            (stored.grace, stored.is_overdue) = (departure.grace, departure.is_overdue);
        }
    }
    for (tenant, namespace) in update.ended.iter().filter(|_| is_settled) {
        let all = facts.departures.get_mut(tenant).unwrap();
        all.retain(|it| it.namespace != *namespace);
    }
    facts.departures.retain(|_, all| !all.is_empty());
}

/// The tenants for which a timer or a purge asks for a pass.
pub fn due_departures(facts: &Facts) -> Vec<String> {
    let is_due = |it: &StoredDeparture| {
        let has_ended = !it.is_moving && it.since.is_some_and(|since| since + it.grace <= facts.now);
        !it.is_overdue && (has_ended || it.purged_by.is_some())
    };
    let due = facts.departures.iter().filter(|(_, stored)| stored.iter().any(is_due));
    due.map(|(tenant, _)| tenant.as_str().to_owned()).collect()
}

fn row_json(row: &str) -> String {
    let parts = Vec::from_iter(row.split(':'));
    let part = |index: usize| parts.get(index).filter(|part| !part.is_empty());
    let number = |index: usize| part(index).and_then(|number| number.parse::<u64>().ok()).unwrap_or(0);
    let mut row = json!({
        "tenant": parts[0],
        "cluster": number(1),
        "batch": number(2),
        "namespace": part(3),
        "state": part(4),
        "values": {"image": part(5).unwrap_or(&"v1")},
    });
    if part(2) == Some(&"-") {
        row.as_object_mut().unwrap().remove("batch");
    }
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

pub fn waiting(world: &World) -> BTreeSet<String> {
    let waiting = &world.facts.waiting;
    let held = waiting.holds().keys().map(|subject| format!("held {subject}"));
    held.chain(waiting.deferrals().keys().map(|tenant| format!("deferred {tenant}")))
        .collect()
}

pub fn seeds() -> u64 {
    option_env!("MODEL_SEEDS").map_or(30, |seeds| seeds.parse().unwrap())
}
