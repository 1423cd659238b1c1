//! Writers against two replicas that are killed and frozen, with a reviewer who approves, merges and closes at random.
//!
//! `CHAOS_SEED` fixes the choices, though not how they interleave. `CHAOS_FAULTS` says how many faults there are.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;

use super::hosts::{CI, Check, Method};
use super::{Fleet, audit, on_hosts};
use crate::chaos::{StopOnDrop, number_from};
use crate::support::{Daemon, PATIENCE, Signal, eventually, eventually_within};

const SETTINGS: [(&str, &str); 3] = [
    ("lease.duration", "1s"),
    // Guests leave all the time, and only what is declined is to be held.
    ("guard.max_disruptions", "none"),
    ("guard.max_fraction", "1"),
];

on_hosts!(no_version_goes_back_and_the_base_ends_equal_to_the_rows, quick: [gitlab], slow: [gitea]);
fn no_version_goes_back_and_the_base_ends_equal_to_the_rows(mut fleet: Fleet) {
    let seed = number_from("CHAOS_SEED", 1);
    let is_slow = std::env::var_os("SLOW_TESTS").is_some();
    let faults = number_from("CHAOS_FAULTS", if is_slow { 12 } else { 5 });
    println!("CHAOS_SEED={seed} CHAOS_FAULTS={faults}");
    let mut random = Rng::with_seed(seed);
    for (key, value) in SETTINGS {
        fleet.set(key, value);
    }

    let (fleet, stop) = (&fleet, &AtomicBool::new(false));
    let mut replicas = [0, 1].map(|replica| start(fleet, replica));
    thread::scope(|scope| {
        let _stopper = StopOnDrop(stop);
        for (writer, tenants) in [["acme", "cara"], ["bolt", "dune"]].into_iter().enumerate() {
            let random = random.fork();
            scope.spawn(move || write_until(stop, fleet, writer, tenants, random));
        }
        let reviewers_random = random.fork();
        scope.spawn(move || review_until(stop, fleet, reviewers_random));
        for _ in 0..faults {
            harm_the_leader(fleet, &mut replicas, &mut random);
        }
    });

    see_everything_through(fleet);
    for replica in &replicas {
        replica.stop().success();
    }
    let mut ends = BTreeMap::new();
    for row in fleet.rows() {
        *ends.entry(row.status).or_insert(0) += 1;
    }
    println!("requests: {ends:?}");
    audit::no_commit_goes_back(fleet);
    audit::the_record_agrees_with_the_host(fleet);
}

fn start(fleet: &Fleet, replica: usize) -> Daemon {
    let daemon = fleet.replica(&replica.to_string()).daemon();
    daemon.address();
    daemon
}

/// Returns once a request has ended since, so that the next fault finds the replicas at work.
fn harm_the_leader(fleet: &Fleet, replicas: &mut [Daemon; 2], random: &mut Rng) {
    sleep(Duration::from_millis(random.u64(..500)));
    let worker = fleet.db.slot().worker.unwrap_or_default();
    let leader = usize::from(worker.ends_with(&format!("/{}", replicas[1].pid())));
    let ended = || fleet.db.count("fleetrender.pull_requests where status <> 'open'");
    let before = ended();
    if random.bool() {
        replicas[leader].kill();
        // The test runner shows this only if the test fails.
        eprintln!("--- stderr of a killed replica\n{}", replicas[leader].log());
        replicas[leader] = start(fleet, leader);
    } else {
        replicas[leader].signal(Signal::STOP);
    }
    eventually("a request to end", ended, |ended| *ended > before);
    replicas[leader].signal(Signal::CONT);
}

/// Versions only grow, and a guest's id is never used again.
fn write_until(stop: &AtomicBool, fleet: &Fleet, writer: usize, tenants: [&str; 2], mut random: Rng) {
    let mut session = fleet.db.session();
    for turn in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
        let tenant = tenants[random.usize(..2)];
        session.sql(&match random.u8(..20) {
            0 => format!("delete from accounts where id like 'guest-{writer}-%'"),
            1..3 => format!("insert into accounts (id, batch) values ('guest-{writer}-{turn}', 2)"),
            // It goes back and forth, so that some changes are taken back.
            3 => format!("update accounts set size = 3 - size where id = '{tenant}'"),
            _ => format!("update accounts set version = version + 1 where id = '{tenant}'"),
        });
        sleep(Duration::from_millis(random.u64(50..500)));
    }
}

/// The host may refuse any of this, since the request may have moved on.
fn review_until(stop: &AtomicBool, fleet: &Fleet, mut random: Rng) {
    let host = &fleet.host;
    while !stop.load(Ordering::Relaxed) {
        sleep(Duration::from_millis(random.u64(50..400)));
        let Some(pull) = random.choice(host.open_pulls()) else {
            continue;
        };
        let _ = match random.u8(..10) {
            0..2 => host.try_close(pull.number),
            2..5 => host.try_approve(&pull),
            5 => {
                host.set_check(&pull.head, CI, Check::Running);
                sleep(Duration::from_millis(random.u64(..300)));
                host.set_check(&pull.head, CI, Check::Passed);
                Ok(())
            }
            _ => {
                let method = Method::ALL[random.usize(..3)];
                let message = random.bool().then_some("Ship it");
                host.try_approve(&pull)
                    .and_then(|()| host.try_merge(&pull, method, message))
            }
        };
    }
}

fn see_everything_through(fleet: &Fleet) {
    let help_and_look = || {
        let holds = fleet.holds();
        assert!(holds.iter().all(|hold| hold.ends_with(" declined")), "{holds:?}");
        if !holds.is_empty() {
            fleet.db.sql("select fleetrender.approve()");
        }
        for pull in fleet.host.open_pulls() {
            let _ = fleet.host.try_approve(&pull);
        }
        sleep(Duration::from_millis(200));
        fleet.unsettled()
    };
    eventually_within(2 * PATIENCE, "the fleet to settle", help_and_look, Option::is_none);
}
