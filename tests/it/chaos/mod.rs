//! Writers against two replicas, under faults.
//!
//! `CHAOS_SEED` fixes the faults and the writes, though not how they interleave. `CHAOS_FAULTS` says how
//! many faults there are: by default a few, and hundreds under `SLOW_TESTS`. `--nocapture` shows the counts.

mod checks;
mod faults;
mod leaving;
mod person;
mod rollouts;
mod stage;
mod writer;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Instant;

use fastrand::Rng;

use crate::support::{Postgres, World};
use faults::Round;
use stage::Stage;

const WRITERS: u64 = 3;

const SETTINGS: [(&str, &str); 5] = [
    ("lease.duration", "1s"),
    ("render.poll_interval", "200ms"),
    // A staleness pass would cover up a lost change.
    ("render.stale_after", "1h"),
    // The writers move and delete tenants all the time, and nothing is to be held.
    ("guard.max_disruptions", "1000000"),
    ("guard.max_fraction", "1"),
];

pub fn number_from(variable: &str, default: u64) -> u64 {
    let parse = |text: String| {
        text.parse()
            .unwrap_or_else(|_| panic!("{variable} must be a whole number, not {text:?}"))
    };
    std::env::var(variable).map_or(default, parse)
}

/// Ends the other threads, also when a check has panicked.
pub struct StopOnDrop<'a>(pub &'a AtomicBool);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// There are `usual` faults, or `slow` under `SLOW_TESTS`.
fn plan_faults(usual: u64, slow: u64) -> (Rng, Vec<Round>) {
    let seed = number_from("CHAOS_SEED", 1);
    let is_slow = std::env::var_os("SLOW_TESTS").is_some();
    let count = number_from("CHAOS_FAULTS", if is_slow { slow } else { usual });
    println!("CHAOS_SEED={seed} CHAOS_FAULTS={count}");
    let mut random = Rng::with_seed(seed);
    let rounds = faults::schedule(&mut random, count as usize);
    (random, rounds)
}

#[test]
fn under_faults_no_commit_goes_back_none_is_lost_and_git_ends_equal_to_the_database() {
    let (mut random, rounds) = plan_faults(27, 1000);

    let mut world = World::migrated_on(&Postgres::start_with(""));
    SETTINGS
        .iter()
        .chain(&rollouts::SETTINGS)
        .for_each(|(key, value)| world.set(key, value));
    stage::detach_the_remote(&mut world);
    (0..WRITERS).for_each(|writer| writer::add_twins(&world.db, writer));
    rollouts::add_cohort(&world.db);
    world.render();

    let (world, stop, started) = (&world, &AtomicBool::new(false), Instant::now());
    let mut stage = Stage::new(world);
    let (writes, audits) = thread::scope(|scope| {
        let stopper = StopOnDrop(stop);
        let start_writer = |writer| {
            let random = random.fork();
            scope.spawn(move || writer::write_until(stop, &world.db, writer, random))
        };
        let writers: Vec<_> = (0..WRITERS).map(start_writer).collect();
        let auditor = scope.spawn(|| checks::audit_the_queue_until(stop, world));
        let upgrader = scope.spawn(|| rollouts::upgrade_until(stop, &world.db));
        for round in &rounds {
            // A thread ends early only by a panic, which joining it passes on.
            if auditor.is_finished() || upgrader.is_finished() || writers.iter().any(|writer| writer.is_finished()) {
                break;
            }
            stage.play(round);
        }
        drop(stopper);
        upgrader.join().unwrap();
        (
            writers.into_iter().map(|writer| writer.join().unwrap()).sum::<u64>(),
            auditor.join().unwrap(),
        )
    });

    rollouts::finish(world);
    checks::git_comes_to_equal_the_database(world);
    let commits = world.remote.commits();
    checks::no_commit_holds_older_rows_than_its_parent(world, &commits);
    checks::replaying_the_history_gives_each_commit(world, &commits);
    let (completed, reverted) = rollouts::no_commit_outruns_the_waves(world, &commits);
    stage.person.assert_nothing_is_lost(&commits);
    stage.stop_replicas();
    assert!(audits > 0, "the queue was never compared with the remote");

    let mut kinds = BTreeMap::new();
    rounds
        .iter()
        .flat_map(|round| &round.steps)
        .for_each(|step| *kinds.entry(step.fault).or_insert(0) += 1);
    let ours = commits
        .iter()
        .filter(|commit| commit.trailer("Fleet-Pass").is_some())
        .count();
    println!(
        "{} rounds of faults in {:.0?}: {kinds:?}",
        rounds.len(),
        started.elapsed()
    );
    println!(
        "{writes} writes; {ours} commits by the replicas, {} by a person; {audits} audits",
        commits.len() - ours
    );
    println!("{completed} rollouts were completed, and {reverted} reverted");
}
