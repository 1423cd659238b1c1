//! Random histories of a small, crowded fleet with a grace, under the guard. `rollout/model.rs` has them with waves.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::referee::Referee;
use super::tests::GRACE;
use crate::core::plan::simulation::{World, due_departures, outcome, seeds, waiting};
use crate::core::plan::{Budget, Plan};
use crate::core::tenant::Layout;

const TENANTS: [&str; 6] = ["a", "b", "c", "d", "e", "f"];

struct Model {
    random: Rng,
    world: World,
    referee: Referee,
    table: BTreeMap<&'static str, String>,
    batches: &'static [&'static str],
}

impl Model {
    fn new(seed: u64, layout: Layout) -> Self {
        let mut random = Rng::with_seed(seed);
        let batches: &[&str] = if random.bool() { &["-"] } else { &["0", "0", "1"] };
        let table = BTreeMap::from_iter(TENANTS[..4].iter().map(|tenant| (*tenant, format!(":{}", batches[0]))));
        let mut world = World::in_layout(layout, &rows(&table));
        world.guard.max_changes = Budget::Tenants(3);
        world.guard.max_additions = Budget::Tenants(2);
        world.facts.places.grace = GRACE;
        world.facts.places.tenants_per_batch = 2;
        world.facts.places.overlap = random.bool();
        world.facts.follows_argo = world.facts.places.overlap;
        let referee = Referee::new(&world);
        Self {
            random,
            world,
            referee,
            table,
            batches,
        }
    }

    fn row(&mut self) -> String {
        let mut pick = |options: &[&'static str]| *self.random.choice(options).unwrap();
        // No tenant may have the namespace `default`, so that is a bad row.
        let namespaces = ["", "", "", "", "", "", "", "u", "tenant-a", "tenant-b", "default"];
        let (cluster, batch) = (pick(&["0", "0", "1", "2"]), pick(self.batches));
        [
            cluster,
            batch,
            pick(&namespaces),
            pick(&["", "", "", "stopped"]),
            pick(&["v1", "v1", "v2"]),
        ]
        .join(":")
    }

    /// Returns the tenants that it asks a pass for. None is everyone.
    fn act(&mut self) -> Option<Vec<&'static str>> {
        let tenant = self.random.choice(TENANTS).unwrap();
        match self.random.u8(..20) {
            0..=8 => {
                let count = self.random.usize(1..4);
                let written = self.random.choose_multiple(TENANTS, count);
                for tenant in &written {
                    match self.random.u8(..3) {
                        0 => self.table.remove(tenant),
                        _ => {
                            let row = self.row();
                            self.table.insert(tenant, row)
                        }
                    };
                }
                return Some(written);
            }
            9..=11 => self.world.approve(&self.random.choose_multiple(TENANTS, 4).join(" ")),
            12 => self.world.let_the_window_pass(),
            13 | 14 => {
                self.world.facts.now += GRACE / 2;
                self.world.let_the_window_pass();
            }
            15 => {
                self.referee.purge(&mut self.world, tenant);
                return Some(vec![tenant]);
            }
            16 => self.world.facts.departures.clear(),
            _ => {
                let healthy = self.random.choose_multiple(TENANTS, 4);
                healthy
                    .iter()
                    .for_each(|tenant| self.referee.report_healthy(&mut self.world, tenant));
                return Some(healthy);
            }
        }
        None
    }

    fn step(&mut self) {
        let requested = self.act();
        let rows = rows(&self.table);
        let before = self.world.clone();
        let plan = before.plan(&rows);
        println!("{rows} -> {}", outcome(&plan));
        self.world.carry_out(&plan);
        self.referee.check(&before.git, &self.world, &plan);
        assert_eq!(self.world.read_back().tenants(), self.world.git.tenants());
        self.check_batches(&before, &plan);

        if let Some(mut requested) = requested {
            let mut due = due_departures(&before.facts);
            let deferrals = before.facts.waiting.deferrals().iter();
            let deferrals = deferrals.filter(|(_, it)| it.until.is_some_and(|until| until <= before.facts.now));
            due.extend(deferrals.map(|(tenant, _)| tenant.as_str().to_owned()));
            requested.extend(TENANTS.iter().filter(|it| due.contains(&it.to_string())));
            let partial = before.plan_for(&rows, &requested);
            assert_eq!(
                partial.changes,
                plan.changes,
                "a pass over {requested:?} gives {}",
                outcome(&partial)
            );
            let mut after_partial = before.clone();
            after_partial.carry_out(&partial);
            assert_eq!(
                waiting(&after_partial),
                waiting(&self.world),
                "after a pass over {requested:?}"
            );
        }

        let mut again = self.world.clone();
        let second = again.pass(&rows);
        assert_eq!(
            again.git.tenants(),
            self.world.git.tenants(),
            "a second pass gives {second}"
        );
        assert_eq!(waiting(&again), waiting(&self.world), "a second pass gives {second}");
        assert!(
            due_departures(&self.world.facts).is_empty(),
            "the daemon would never sleep"
        );
    }

    fn check_batches(&self, before: &World, plan: &Plan) {
        if self.batches != ["-"] || self.world.facts.files.layout == Layout::Tenant {
            return;
        }
        for (path, file) in self.world.git.files() {
            assert!(path.is_networking() || file.tenants.len() <= 2, "{path} is overfull");
        }
        for change in &plan.changes {
            for new in change.new.iter().flat_map(|it| it.placements()) {
                let old = before
                    .git
                    .entry(&change.tenant)
                    .and_then(|it| it.on(new.place.cluster()));
                assert!(new.place.batch.is_some());
                assert!(
                    old.is_none_or(|old| old.place.batch == new.place.batch),
                    "{} has moved",
                    change.tenant
                );
            }
        }
    }
}

fn rows(table: &BTreeMap<&str, String>) -> String {
    Vec::from_iter(table.iter().map(|(tenant, row)| format!("{tenant}:{row}"))).join(" ")
}

#[test]
fn no_history_ends_a_grace_early_or_leaves_a_gap_and_a_partial_pass_ends_as_a_full_one() {
    let (mut expired, mut switched) = (0, 0);
    for seed in 0..3 * seeds() {
        println!("seed {seed}");
        for layout in [Layout::Batch, Layout::Tenant] {
            let mut model = Model::new(seed, layout);
            (0..40).for_each(|_| model.step());
            expired += model.referee.expired;
            switched += model.referee.switched;
        }
    }
    assert!(
        expired > 2 * seeds() && switched > 2 * seeds(),
        "only {expired} graces and {switched} overlaps ended"
    );
}
