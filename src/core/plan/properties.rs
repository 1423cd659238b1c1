//! What holds of every plan, over random histories of a small, crowded fleet.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::simulation::{World, outcome, waiting};
use super::{Action, Budget, Plan, Subject};
use crate::core::tenant::{Layout, Namespace, TenantId};

const TENANTS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

#[derive(Clone, Debug)]
enum Step {
    /// One transaction. Each tenant gets the rest of a row, or loses its row.
    Write(Vec<(&'static str, Option<String>)>),
    Approve(Vec<&'static str>),
    LetTheWindowPass,
}

fn step() -> impl Strategy<Value = Step> {
    let pick = |options: &'static [&'static str]| prop::sample::select(options);
    // No tenant may have the namespace `default`, so that is a bad row.
    let namespace = pick(&["", "", "", "u", "v", "w", "tenant-a", "tenant-b", "default"]);
    let row = (
        pick(&["0", "0", "0", "1"]),
        pick(&["0", "0", "1"]),
        namespace,
        pick(&["", "", "stopped"]),
        pick(&["v1", "v2"]),
    );
    let row =
        row.prop_map(|(cluster, batch, namespace, state, image)| [cluster, batch, namespace, state, image].join(":"));
    prop_oneof![
        6 => prop::collection::vec((pick(&TENANTS), prop::option::weighted(0.75, row)), 1..5).prop_map(Step::Write),
        2 => prop::sample::subsequence(&TENANTS[..], 1..=6).prop_map(Step::Approve),
        1 => Just(Step::LetTheWindowPass),
    ]
}

/// One pass of a history.
struct Pass<'a> {
    before: &'a World,
    after: &'a World,
    rows: &'a str,
    /// The tenants whose rows were written, if nothing else has happened.
    written: Option<Vec<&'static str>>,
    plan: &'a Plan,
}

fn check_each_pass(steps: Vec<Step>, check: impl Fn(Pass<'_>)) {
    for layout in [Layout::Batch, Layout::Tenant] {
        check_each_pass_in(layout, steps.clone(), &check);
    }
}

fn check_each_pass_in(layout: Layout, steps: Vec<Step>, check: impl Fn(Pass<'_>)) {
    let mut table: BTreeMap<&str, String> = TENANTS[..4].iter().map(|tenant| (*tenant, String::new())).collect();
    let mut world = World::in_layout(layout, &TENANTS[..4].join(" "));
    world.guard.max_changes = Budget::Tenants(3);
    world.guard.max_additions = Budget::Tenants(2);
    for step in steps {
        let mut written = None;
        match step {
            Step::Write(writes) => {
                written = Some(writes.iter().map(|(tenant, _)| *tenant).collect());
                for (tenant, row) in writes {
                    match row {
                        Some(row) => table.insert(tenant, row),
                        None => table.remove(tenant),
                    };
                }
            }
            Step::Approve(tenants) => world.approve(&tenants.join(" ")),
            Step::LetTheWindowPass => world.let_the_window_pass(),
        }
        let rows = Vec::from_iter(table.iter().map(|(tenant, row)| format!("{tenant}:{row}"))).join(" ");
        let before = world.clone();
        let plan = before.plan(&rows);
        world.carry_out(&plan);
        check(Pass {
            before: &before,
            after: &world,
            rows: &rows,
            written,
            plan: &plan,
        });
    }
}

fn owners(world: &World) -> BTreeMap<&Namespace, &TenantId> {
    let mut owners = BTreeMap::new();
    for (tenant, entry) in world.git.tenants() {
        for namespace in entry.namespaces() {
            assert_eq!(owners.insert(namespace, tenant), None, "{tenant} shares {namespace}");
        }
    }
    owners
}

fn has_row(rows: &str, tenant: &TenantId) -> bool {
    rows.split(' ')
        .any(|row| row.split(':').next() == Some(tenant.as_str()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn only_a_tenant_that_was_looked_for_and_has_no_row_is_removed(
        steps in prop::collection::vec(step(), 1..12),
        scope in prop::sample::subsequence(&TENANTS[..], 0..=6),
    ) {
        check_each_pass(steps, |Pass { before, after, rows, .. }| {
            for tenant in before.git.tenants().keys().filter(|tenant| has_row(rows, tenant)) {
                assert!(after.git.entry(tenant).is_some(), "{tenant} has a row");
            }
            for change in before.plan_for(rows, &scope).changes.iter().filter(|it| it.action == Action::Remove) {
                let was_waiting = before.facts.waiting.holds().contains_key(&Subject::Tenant(change.tenant.clone()));
                assert!(scope.contains(&change.tenant.as_str()) || was_waiting);
                assert!(!has_row(rows, &change.tenant));
            }
        });
    }

    #[test]
    fn a_pass_over_the_written_tenants_ends_as_a_full_one_does(steps in prop::collection::vec(step(), 1..12)) {
        check_each_pass(steps, |Pass { before, after, rows, written, plan }| {
            let Some(written) = written else { return };
            let partial = before.plan_for(rows, &written);
            let mut after_partial = before.clone();
            after_partial.carry_out(&partial);
            let outcomes = format!("{} against {}", outcome(&partial), outcome(plan));
            assert_eq!(partial.changes, plan.changes, "{outcomes}");
            assert_eq!(waiting(&after_partial), waiting(after), "{outcomes}");
            assert_eq!(partial.held_tenants, plan.held_tenants, "{outcomes}");
        });
    }

    #[test]
    fn a_namespace_has_one_tenant_and_passes_on_only_by_approval(steps in prop::collection::vec(step(), 1..12)) {
        check_each_pass(steps, |Pass { before, after, plan, .. }| {
            let is_approved = |tenant: &TenantId| plan.changes.iter().any(|it| it.tenant == *tenant && it.is_approved);
            let earlier = owners(before);
            for (namespace, tenant) in owners(after) {
                if let Some(&old) = earlier.get(namespace) {
                    assert!(old == tenant || is_approved(old) && is_approved(tenant), "{namespace}: {}", outcome(plan));
                } else if let Some(last) = before.facts.vacancies.get(namespace).and_then(|it| it.last()) {
                    let is_free = last.since + before.guard.window <= before.facts.now;
                    assert!(last.tenant == *tenant || is_free, "{namespace}: {}", outcome(plan));
                }
            }
        });
    }

    #[test]
    fn a_namespace_that_a_row_wants_is_never_deleted(steps in prop::collection::vec(step(), 1..12)) {
        check_each_pass(steps, |Pass { before, after, rows, plan, .. }| {
            for row in rows.split(' ').filter(|row| !row.contains("default")) {
                let alone = World::new(row);
                for namespace in owners(&alone).keys().filter(|it| owners(before).contains_key(*it)) {
                    assert!(owners(after).contains_key(namespace), "{namespace}: {}", outcome(plan));
                }
            }
        });
    }

    #[test]
    fn no_budget_is_ever_overspent(steps in prop::collection::vec(step(), 1..12)) {
        check_each_pass(steps, |Pass { before, after, plan, .. }| {
            let is_disruption = |action| matches!(action, Action::Move | Action::Remove);
            let disruptions = plan.changes.iter().filter(|it| is_disruption(it.action) && !it.is_approved).count();
            assert!(before.facts.window.spent.disrupted.len() + disruptions <= 2);
            let spent = &after.facts.window.spent;
            assert!(spent.stopped.len() <= 2 && spent.changes <= 3 && spent.additions <= 2, "{spent:?}");
        });
    }

    #[test]
    fn a_second_pass_has_nothing_to_do(steps in prop::collection::vec(step(), 1..12)) {
        check_each_pass(steps, |Pass { after, rows, plan, .. }| {
            let mut again = after.clone();
            let outcomes = format!("{}, then {}", outcome(plan), again.pass(rows));
            assert_eq!(again.git.tenants(), after.git.tenants(), "{outcomes}");
            assert_eq!(waiting(&again), waiting(after), "{outcomes}");
        });
    }

    #[test]
    fn every_difference_is_published_deferred_or_held(steps in prop::collection::vec(step(), 1..12)) {
        check_each_pass(steps, |Pass { after, rows, .. }| {
            let waiting = waiting(after);
            for tenant in TENANTS.map(TenantId::new) {
                let row = rows.split(' ').find(|row| has_row(row, &tenant)).unwrap_or_default();
                let is_bad = row.contains("default");
                let differs = is_bad || World::in_layout(after.facts.files.layout, row).git.entry(&tenant) != after.git.entry(&tenant);
                let answers = ["held", "deferred"].iter().filter(|how| waiting.contains(&format!("{how} {tenant}")));
                assert_eq!(answers.count(), usize::from(differs), "{tenant}");
            }
        });
    }
}
