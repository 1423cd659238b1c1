//! After each step of a random history, the running daemon does what a process with no memory would.
//!
//! `HISTORY_SEED` plays one history again. `SLOW_TESTS` plays more and longer ones, with every type of key.

use std::collections::BTreeSet;
use std::process::Command;

use serde_json::Value;

use super::history::{History, QUERY};
use super::{KEY_TYPES, assert_no_pass_failed, last_scope, without_timers};
use crate::support::{Files, Process, Scratch, World, is_tenant_layout, read_folder, write_file};

/// Subject, whether it is a file, cause and reason.
type Holds = BTreeSet<(String, bool, String, String)>;

fn holds_in(list: &Value) -> Holds {
    let hold = |hold: &Value| {
        let text = |key: &str| hold[key].as_str().unwrap().to_owned();
        (
            text("subject"),
            hold["is_file"].as_bool().unwrap(),
            text("cause"),
            text("reason"),
        )
    };
    list.as_array().unwrap().iter().map(hold).collect()
}

fn stored_holds(world: &World) -> Holds {
    let list = world
        .db
        .value("select coalesce(json_agg(h), '[]') from fleetrender.holds h");
    holds_in(&list.parse().unwrap())
}

/// The tree and the holds that a full pass would leave, by a new process with an empty cache.
fn cold_full_pass(world: &World) -> (Files, Holds) {
    let cache = Scratch::default();
    let diff = world
        .fleetrender(&["diff", "--json"])
        .set("git.cache_dir", &*cache)
        .run();
    assert!(matches!(diff.code, 0 | 3), "{diff:?}");
    let report = diff.json();
    let parent = world.remote.files_at(report["tip"].as_str().unwrap());
    (
        patched(parent, report["patch"].as_str().unwrap()),
        holds_in(&report["holds"]),
    )
}

fn patched(files: Files, patch: &str) -> Files {
    if patch.is_empty() {
        return files;
    }
    let folder = Scratch::default();
    files
        .iter()
        .for_each(|(path, text)| write_file(&folder.join(path), text));
    let mut git = Command::new("git");
    git.arg("apply")
        .current_dir(&*folder)
        .env("GIT_DIR", "/dev/null")
        .env("GIT_CONFIG_GLOBAL", "/dev/null");
    Process::spawn_with_input(&mut git, patch).wait().success();
    read_folder(&folder)
}

/// Returns the reasons of the holds that incremental passes left.
fn play(seed: u64, steps: usize) -> BTreeSet<String> {
    let mut world = without_timers(World::migrated());
    world.set("source.query", QUERY);
    // A change of batch is no disruption of a tenant with its own file.
    let disruptions = if is_tenant_layout() { steps / 6 } else { steps / 3 };
    world.set("guard.max_disruptions", &disruptions.to_string());
    world.set("guard.max_stops", "3");
    // Some histories spend the whole budget, and others reach the fraction first.
    world.set("guard.max_fraction", if seed.is_multiple_of(2) { "1" } else { "0.9" });
    let mut history = History::begin(&world, KEY_TYPES[seed as usize % KEY_TYPES.len()], seed);
    let _daemon = world.daemon();
    let set_status = |status| {
        world.db.sql(&format!(
            "update fleetrender.queue set status = '{status}' where slot = 'helm_render'"
        ))
    };

    let (mut incremental, mut reasons) = (0, BTreeSet::new());
    for step in 0..steps {
        set_status("disabled");
        let events = history.step();
        let (files, holds) = cold_full_pass(&world);
        set_status("idle");
        world.wait_until_idle();

        let scope = last_scope(&world);
        let place = format!("HISTORY_SEED={seed}, step {step}, {events:?}, {scope} pass");
        println!("{place}: {} held", holds.len());
        assert_eq!(world.remote.files(), files, "{place}");
        assert_eq!(stored_holds(&world), holds, "{place}");
        if scope == "incremental" {
            incremental += 1;
            reasons.extend(holds.into_iter().map(|(.., reason)| reason));
        }
    }
    assert_no_pass_failed(&world);
    assert!(
        2 * incremental > steps,
        "HISTORY_SEED={seed}: only {incremental} of {steps} passes were incremental"
    );
    reasons
}

#[test]
fn an_incremental_pass_gives_the_tree_and_the_holds_of_a_cold_full_pass() {
    let (histories, steps) = if std::env::var_os("SLOW_TESTS").is_some() {
        (3, 100)
    } else {
        (1, 36)
    };
    if let Ok(seed) = std::env::var("HISTORY_SEED") {
        play(seed.parse().expect("HISTORY_SEED must be a whole number"), steps);
        return;
    }
    let reasons: BTreeSet<_> = (0..histories).flat_map(|seed| play(seed, steps)).collect();
    for words in ["belongs to", "is wanted by", "several rows", "guard.max_disruptions"] {
        assert!(
            reasons.iter().any(|reason| reason.contains(words)),
            "no history got to {words:?}: {reasons:#?}"
        );
    }
}
