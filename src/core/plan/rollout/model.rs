//! Random writes, health, restarts and commands. The bounds are worked out here from the clock and the commands
//! alone, and not from anything that the rules store.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use jiff::Timestamp;

use super::simulation::{DEADLINE, Fleet, Push, Row, SOAK, name};
use super::{Amount, Health, OnFailure, Promotion};
use crate::core::plan::departures::referee::Referee;
use crate::core::plan::simulation::seeds;

const SIZE: usize = 24;
const GRACE: Duration = Duration::from_secs(900);
const LIMITS: [usize; 3] = [1, 4, 12];

/// One upgrade of the whole fleet, and what has happened since that lets it go further.
struct Upgrade {
    image: String,
    started: Timestamp,
    /// Rows that a loop has yet to update.
    left_to_write: Vec<String>,
    /// A loop's first rows pass for hotfixes, in each window.
    is_loop: bool,
    promotions: usize,
    was_resumed: bool,
    /// Tenants that got it outside the waves, or that another took the place of as a witness.
    extra: usize,
    newcomers: BTreeSet<String>,
}

impl Upgrade {
    fn allowed(&self, fleet: &Fleet) -> usize {
        let soaks = (fleet.now().duration_since(self.started).as_secs() as u64 / SOAK.as_secs()) as usize;
        let is_stopped = self.image.starts_with("bad") && !self.was_resumed && self.promotions == 0 && self.extra == 0;
        let waves_passed = if is_stopped { 0 } else { self.promotions + soaks };
        let hotfixes = if self.is_loop { 2 * fleet.settings.threshold } else { 0 };
        // A wave that would add nobody is skipped, so each tenant outside the waves can bring the next one forward.
        let limit = LIMITS
            .into_iter()
            .skip(waves_passed.min(1))
            .filter(|limit| *limit > self.extra);
        let limit = if waves_passed == 0 {
            Some(1)
        } else {
            limit.clone().nth(waves_passed - 1)
        };
        limit.map_or(usize::MAX, |limit| limit + hotfixes + self.extra)
    }
}

struct Model {
    random: Rng,
    fleet: Fleet,
    upgrade: Upgrade,
    names: usize,
    is_frozen: bool,
    /// The rows of tenants that may still be leaving.
    deleted: BTreeMap<String, Row>,
    /// How often the bound was tight, to show that it can fail.
    at_the_bound: usize,
}

impl Model {
    fn new(seed: u64) -> Self {
        let waves = Vec::from_iter(
            LIMITS
                .map(|it| Amount::Tenants(it as u64))
                .into_iter()
                .chain([Amount::Percent(100.0)]),
        );
        let (mut random, mut fleet) = (Rng::with_seed(seed), Fleet::new(SIZE, &waves));
        fleet.settings.on_failure = if random.bool() {
            OnFailure::Halt
        } else {
            OnFailure::Revert
        };
        fleet.settings.has_gate = random.bool();
        for number in (0..SIZE).filter(|_| seed.is_multiple_of(3)) {
            fleet.write(&name(number), |row| {
                row.ring = Some(random.i64(0..3)).filter(|ring| *ring < 2)
            });
        }
        let upgrade = Self::upgrade(&mut fleet, &mut random, 0);
        Self {
            random,
            fleet,
            upgrade,
            names: SIZE,
            is_frozen: false,
            deleted: BTreeMap::new(),
            at_the_bound: 0,
        }
    }

    fn with_graces(mut self) -> Self {
        let places = &mut self.fleet.world.facts.places;
        (places.grace, places.overlap) = (GRACE, self.random.bool());
        self.fleet.referee = Some(Referee::new(&self.fleet.world));
        self
    }

    /// Three upgrades, with all that happens meanwhile.
    fn play(&mut self) {
        for number in 1..=3 {
            (0..50).for_each(|_| self.step());
            if number < 3 {
                self.fleet.work();
                self.upgrade = Self::upgrade(&mut self.fleet, &mut self.random, number);
            }
        }
        self.finish();
    }

    fn upgrade(fleet: &mut Fleet, random: &mut Rng, number: usize) -> Upgrade {
        let image = format!("{}{number}", if random.bool() { "bad" } else { "good" });
        let is_loop = random.u8(..3) == 0;
        if !is_loop {
            fleet.upgrade(&image);
        }
        Upgrade {
            image,
            started: fleet.now(),
            left_to_write: fleet.rows.keys().filter(|_| is_loop).cloned().collect(),
            is_loop,
            promotions: 0,
            was_resumed: false,
            extra: 0,
            newcomers: BTreeSet::new(),
        }
    }

    fn some_tenant(&mut self) -> String {
        self.random.choice(self.fleet.rows.keys()).unwrap().clone()
    }

    fn step(&mut self) {
        if let Some(tenant) = self.upgrade.left_to_write.pop() {
            // The loop's row that starts the rollout is all of its first wave, even if it can't be a witness.
            let is_first_wave = self.fleet.open().is_none_or(|open| open.status.has_failed());
            let proves_nothing = self.fleet.health.contains_key(&tenant) || !self.fleet.rows[&tenant].is_live;
            self.upgrade.extra += usize::from(is_first_wave && proves_nothing);
            self.fleet.set_image(&tenant, &self.upgrade.image);
        } else if self.fleet.referee.is_some() && self.random.u8(..4) == 0 {
            self.leave_or_move();
        } else {
            self.act();
        }
        let push = [Push::IsRefused, Push::LandsUnseen]
            .get(self.random.usize(..10))
            .copied();
        let images_before = self.images();
        let has_passed = self.fleet.pass(push.unwrap_or(Push::Lands));
        self.check(push.is_none() && has_passed, &images_before);
        if self.random.u8(..4) > 0 {
            self.fleet.sync();
        }
        self.fleet.look();
    }

    fn act(&mut self) {
        let tenant = self.some_tenant();
        let has_it = usize::from(self.fleet.with(&self.upgrade.image).contains(&tenant));
        self.names += 1;
        let Self {
            fleet, upgrade, random, ..
        } = self;
        let action = random.u8(..40);
        println!("action {action} on {tenant}");
        match action {
            0..=2 => {
                fleet.sign_up(&name(self.names), &upgrade.image);
                upgrade.newcomers.insert(name(self.names));
            }
            3..=5 => fleet.write(&tenant, |row| row.size += 1),
            6 | 7 => {
                fleet.write(&tenant, |row| row.is_live = !row.is_live);
                upgrade.extra += has_it;
            }
            8 if upgrade.newcomers.remove(&tenant) => fleet.delete(&tenant),
            9 => _ = fleet.health.insert(tenant, Health::Unwell("Degraded".into())),
            10 => _ = fleet.health.insert(tenant, Health::Settling("Progressing".into())),
            11 | 12 => fleet.health.clear(),
            13 | 14 => fleet.is_blind = random.u8(..3) == 0,
            15 | 16 => fleet.restart(),
            17 => {
                fleet.pause();
                self.is_frozen = true;
            }
            18 | 19 => {
                fleet.resume();
                (self.is_frozen, upgrade.was_resumed) = (false, true);
            }
            20 if !self.is_frozen => {
                fleet.promote(Promotion::Wave);
                upgrade.promotions += 1;
            }
            21 if !self.is_frozen => {
                fleet.promote_tenant(&tenant);
                upgrade.extra += 1;
            }
            22 => fleet.revert(),
            23 if fleet.open().is_some_and(|open| open.diverted.is_empty()) => {
                fleet.set_image(&tenant, &format!("hotfix{}", self.names));
                upgrade.extra += has_it;
            }
            24..=33 => fleet.world.facts.now += Duration::from_secs(random.u64(..DEADLINE.as_secs())),
            _ => {}
        }
    }

    fn leave_or_move(&mut self) {
        let tenant = self.some_tenant();
        let has_it = usize::from(self.fleet.with(&self.upgrade.image).contains(&tenant));
        let Self {
            fleet,
            upgrade,
            random,
            deleted,
            ..
        } = self;
        let action = random.u8(..8);
        println!("leaving or moving {action} on {tenant}");
        match action {
            0 | 1 if fleet.rows.len() > SIZE - 4 => {
                deleted.insert(tenant.clone(), fleet.rows[&tenant].clone());
                fleet.delete(&tenant);
                upgrade.extra += has_it;
            }
            2 | 3 if let Some((tenant, row)) = deleted.pop_first() => {
                fleet.sign_up(&tenant, &row.image);
                fleet.rows.insert(tenant.clone(), row);
                upgrade.newcomers.insert(tenant);
            }
            4 => {
                let tenant = random.choice(deleted.keys()).unwrap_or(&tenant);
                fleet.referee.as_mut().unwrap().purge(&mut fleet.world, tenant);
            }
            _ => fleet.write(&tenant, |row| row.cluster = random.u64(..3)),
        }
    }

    fn images(&self) -> Vec<(String, Option<String>)> {
        let image = |tenant: &String| (tenant.clone(), self.fleet.published(tenant, "image"));
        self.fleet.rows.keys().map(image).collect()
    }

    fn check(&mut self, has_landed: bool, images_before: &[(String, Option<String>)]) {
        let (fleet, upgrade) = (&self.fleet, &self.upgrade);
        let mut reached = fleet.with(&upgrade.image);
        reached.retain(|tenant| !upgrade.newcomers.contains(tenant));
        let allowed = upgrade.allowed(fleet);
        assert!(
            reached.len() <= allowed,
            "{reached:?} have {}, and {allowed} may: {:?}",
            upgrade.image,
            fleet.rollouts.last()
        );
        self.at_the_bound += usize::from(reached.len() == allowed);

        for (tenant, before) in images_before.iter().filter(|_| self.is_frozen) {
            let is_new = before.is_some() && *before != fleet.published(tenant, "image");
            assert!(!(is_new && reached.contains(tenant)), "{tenant} got through a freeze");
        }
        for (tenant, row) in fleet.rows.iter().filter(|_| has_landed) {
            let state = if row.is_live { "live" } else { "stopped" };
            assert_eq!(
                fleet.published(tenant, "state").as_deref(),
                Some(state),
                "the state of {tenant} waits"
            );
            assert_eq!(
                fleet.published(tenant, "size"),
                Some(row.size.to_string()),
                "the size of {tenant} waits"
            );
        }
    }

    /// With a good image, a healthy cluster and no freeze, and no more help than that.
    fn finish(&mut self) {
        let fleet = &mut self.fleet;
        fleet.health.clear();
        fleet.is_blind = false;
        fleet.resume();
        fleet.upgrade("last");
        fleet.work();
        for _ in 0..12 {
            fleet.wait(SOAK);
        }
        assert!(fleet.open().is_none(), "it has not ended: {:?}", fleet.rollouts.last());
        assert_eq!(fleet.with("last").len(), fleet.rows.len());
        assert!(fleet.world.facts.waiting.deferrals().is_empty());
    }
}

#[test]
fn no_history_outruns_the_waves_or_delays_another_change_and_a_healthy_rollout_ends() {
    let seeds = seeds();
    let mut at_the_bound = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let mut model = Model::new(seed);
        model.play();
        at_the_bound += model.at_the_bound;
    }
    assert!(
        at_the_bound as u64 > seeds,
        "the bound was tight only {at_the_bound} times"
    );
}

/// The referee checks each commit for a Namespace that leaves the files early, and for a move with a gap.
#[test]
fn graces_and_moves_keep_their_promises_beside_rollouts_and_all_end() {
    let (mut expired, mut switched) = (0, 0);
    for seed in 0..seeds() {
        println!("seed {seed}");
        let mut model = Model::new(seed).with_graces();
        model.play();
        let fleet = &model.fleet;
        assert!(fleet.world.facts.departures.is_empty());
        assert_eq!(fleet.world.git.tenants().len(), fleet.rows.len());
        for (tenant, row) in &fleet.rows {
            assert!(
                fleet
                    .world
                    .places(tenant)
                    .starts_with(&format!("cluster-{}/", row.cluster))
            );
            assert!(!fleet.world.places(tenant).contains(','));
        }
        expired += fleet.referee.as_ref().unwrap().expired;
        switched += fleet.referee.as_ref().unwrap().switched;
    }
    assert!(
        expired > seeds() && switched > seeds(),
        "only {expired} graces and {switched} overlaps ended"
    );
}

/// Overlapping changes of parts of the fleet, which join, supersede and abandon each other. Nobody promotes or resumes.
#[test]
fn no_mix_of_changes_gives_a_bad_version_more_than_a_first_wave() {
    let mut halts = 0;
    for seed in 0..seeds() {
        println!("seed {seed}");
        let mut random = Rng::with_seed(seed);
        let mut fleet = Fleet::new(SIZE, &[Amount::Tenants(1), Amount::Tenants(8), Amount::Percent(100.0)]);
        fleet.settings.threshold = 1;
        fleet.settings.on_failure = if random.bool() {
            OnFailure::Halt
        } else {
            OnFailure::Revert
        };
        let mut images = vec!["v1".to_owned()];
        for number in 0..40 {
            let before = Vec::from_iter((0..SIZE).map(|it| fleet.published(&name(it), "image").unwrap()));
            // Past this, changes share a cohort and so its first wave.
            let has_room = fleet.open().is_none_or(|open| open.last_cohort - open.cohort < 2);
            let first = random.usize(..SIZE);
            let some = (first..SIZE.min(first + random.usize(1..SIZE))).map(name);
            let action = random.u8(..13);
            println!(
                "action {action} on {:?} in {:?}",
                some.clone().collect::<Vec<_>>(),
                fleet.open()
            );
            match action {
                0..=2 if has_room => {
                    images.push(format!("{}{number}", if random.bool() { "bad" } else { "good" }));
                    some.for_each(|tenant| fleet.set_image(&tenant, &images[images.len() - 1]));
                }
                3 if has_room => {
                    let good = images.iter().filter(|image| !image.starts_with("bad"));
                    let image = random.choice(Vec::from_iter(good)).unwrap();
                    some.for_each(|tenant| fleet.set_image(&tenant, image));
                }
                4 => fleet.write(&name(first), |row| row.not_before = Some(Timestamp::MAX)),
                5 => fleet.restart(),
                6 if has_room => {
                    some.for_each(|tenant| fleet.write(&tenant, |row| row.not_before = Some(Timestamp::MAX)))
                }
                // Different values that come due together would share a first wave, so only one is let go.
                7 if has_room => {
                    let image = fleet.rows[&name(first)].image.clone();
                    let same = Vec::from_iter((0..SIZE).map(name).filter(|it| fleet.rows[it].image == image));
                    same.iter()
                        .for_each(|tenant| fleet.write(tenant, |row| row.not_before = None));
                }
                _ => fleet.world.facts.now += DEADLINE,
            }
            fleet.work();

            let image = |it: usize| fleet.published(&name(it), "image").unwrap();
            let harmed = (0..SIZE).filter(|it| !before[*it].starts_with("bad") && image(*it).starts_with("bad"));
            let harmed = Vec::from_iter(harmed.map(|it| (it, image(it))));
            // A first wave, a hotfix within the window, and one of a member.
            assert!(harmed.len() <= 3, "{harmed:?} after {:?}", fleet.rollouts.last());
            halts += u64::from(fleet.open().is_some_and(|open| open.status.has_failed()));
        }
    }
    assert!(halts > seeds(), "only {halts} steps were in a halt");
}
