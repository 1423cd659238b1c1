//! The rules on small fleets, written as `id:cluster:batch:namespace`.

use std::time::Duration;

use super::*;
use crate::core::compose::{Composer, Recipe};
use crate::core::fleet::Redaction;

const GUARD: Guard = Guard {
    max_disruptions: Some(2),
    max_stops: Some(2),
    max_changes: None,
    window: Duration::from_secs(600),
    max_fraction: 1.0,
};

fn wanted(rows: &str) -> Wanted {
    let (recipe, published) = (Recipe::default(), Published::default());
    let mut composer = Composer::new(&recipe, &published);
    for row in rows.split_whitespace() {
        let parts: Vec<&str> = row.split(':').collect();
        let number = |index: usize| parts.get(index).map_or(0, |n| n.parse::<u64>().unwrap());
        let row = serde_json::json!({"tenant": parts[0], "cluster": number(1), "batch": number(2), "namespace": parts.get(3), "state": parts.get(4)});
        composer.add(&row.to_string()).unwrap();
    }
    composer.finish()
}

fn published(rows: &str) -> Published {
    let mut published = Published::default();
    plan(&published, wanted(rows), &Scope::Fleet, &Facts::default(), &GUARD).apply(&mut published);
    published
}

fn run(published: &Published, rows: &str, facts: &Facts) -> Plan {
    plan(published, wanted(rows), &Scope::Fleet, facts, &GUARD)
}

fn outcome(plan: &Plan) -> String {
    let changes = plan
        .changes
        .iter()
        .map(|change| format!("{} {}", change.action.as_str(), change.tenant));
    changes
        .chain(
            plan.holds
                .iter()
                .map(|hold| format!("{} {}", hold.cause.as_str(), hold.subject)),
        )
        .collect::<Vec<_>>()
        .join(", ")
}

fn after(plan: &Plan) -> Facts {
    Facts {
        holds: plan
            .holds
            .iter()
            .map(|hold| (hold.subject.clone(), hold.into()))
            .collect(),
        ..Facts::default()
    }
}

#[test]
fn a_hold_keeps_a_namespace_taken_all_down_a_chain() {
    let git = published("a:0:0:x b:0:0:y c:0:0:z");
    assert_eq!(
        outcome(&run(&git, "a:0:0:y b:0:0:x c:0:0:z", &Facts::default())),
        "move a, move b"
    );
    assert_eq!(
        outcome(&run(&git, "a:0:0:y b:0:0:z c:0:0:z d:0:0:x e:1:0:x", &Facts::default())),
        "add e, bad_row a, bad_row b, bad_row d"
    );
}

#[test]
fn neither_of_two_newcomers_gets_one_namespace() {
    assert_eq!(
        outcome(&run(&published(""), "a:0:0:x b:0:1:x c", &Facts::default())),
        "add c, bad_row a, bad_row b"
    );
}

#[test]
fn a_bad_row_does_not_wipe_out_a_latch() {
    let git = published("a b c d");
    let held = run(&git, "a:1 b:1 c:1 d", &Facts::default());
    let spoilt = run(&git, "a:1:0:default b c d", &after(&held));
    assert_eq!(outcome(&spoilt), "bad_row a");
    assert_eq!(outcome(&run(&git, "a:1 b c d", &after(&spoilt))), "disruptions a");
}

#[test]
fn a_rewritten_networking_file_keeps_a_held_tenants_namespace() {
    let mut git = published("a b");
    let networking = FilePath::networking("cluster-0");
    let whole = git.render(&networking);
    git.forget(&networking);
    run(&git, "a:0:0:default b", &Facts::default()).apply(&mut git);
    assert_eq!(git.render(&networking), whole);
}

#[test]
fn an_unreadable_file_that_nobody_is_wanted_in_is_not_deleted_unasked() {
    let mut git = published("a");
    git.load(FilePath::batch("cluster-0", 9), "blob".into(), b"{");
    let held = run(&git, "a b", &Facts::default());
    assert_eq!(
        outcome(&held),
        "add b, unreadable clusters/cluster-0/batch-9-values.yaml"
    );
    let approvals = held.holds.iter().filter_map(|hold| hold.fingerprint.clone()).collect();
    assert_eq!(
        run(
            &git,
            "a",
            &Facts {
                approvals,
                ..after(&held)
            }
        )
        .rewrites
        .len(),
        1
    );
}

#[test]
fn the_message_names_tenants_and_keys() {
    let plan = run(
        &published("globex:3:1"),
        "acme:3:7 globex:3:1:tenant-globex:stopped",
        &Facts::default(),
    );
    assert_eq!(
        message::message(&plan, &BTreeSet::new(), &Redaction::default()),
        "Add acme, stop globex (cluster-3)\n\nAdded (1):\n  acme (cluster-3 batch 7)\n\nStopped (1):\n  globex (cluster-3 batch 1): state\n"
    );
}

#[test]
fn the_fraction_rule_counts_a_tenant_once_however_often_it_is_hit() {
    let guard = Guard {
        max_fraction: 0.5,
        ..GUARD
    };
    let facts = Facts {
        spent: Spending {
            disrupted: vec![TenantId::new("a")],
            ..Spending::default()
        },
        ..Facts::default()
    };
    let run = |rows| outcome(&plan(&published("a b c"), wanted(rows), &Scope::Fleet, &facts, &guard));
    assert_eq!(run("b c"), "remove a");
    assert_eq!(run("a c"), "disruptions b");
}

fn botch(git: &mut Published, path: FilePath) {
    git.load(path, "blob".into(), b"{");
}

#[test]
fn a_latch_outlasts_a_time_when_no_file_shows_its_tenant() {
    let git = published("a b:1");
    let held = run(
        &git,
        "a",
        &Facts {
            is_stranger: true,
            ..Facts::default()
        },
    );
    let mut botched = git.clone();
    botch(&mut botched, FilePath::batch("cluster-1", 0));
    botch(&mut botched, FilePath::networking("cluster-1"));
    let hidden = run(&botched, "a", &after(&held));
    assert_eq!(outcome(&run(&git, "a", &after(&hidden))), "unknown_commit b");
}

#[test]
fn no_networking_file_is_made_beside_a_batch_that_hides_tenants() {
    let mut git = published("a:0:0 b:0:0 c:0:1");
    botch(&mut git, FilePath::batch("cluster-0", 0));
    git.forget(&FilePath::networking("cluster-0"));
    assert!(run(&git, "a:0:0 c:0:1 d:0:2", &Facts::default()).is_empty());
}

#[test]
fn leaving_an_unreadable_batch_is_a_move() {
    let mut git = published("a b c d");
    botch(&mut git, FilePath::batch("cluster-0", 0));
    assert!(
        outcome(&run(&git, "a:0:9 b:0:9 c:0:9 d", &Facts::default()))
            .starts_with("disruptions a, disruptions b, disruptions c")
    );
}

#[test]
fn a_bad_row_in_a_restored_database_stays_held_once_mended() {
    let git = published("a:0:0:new");
    let before_backup = run(&git, "a:0:0:default", &Facts::default());
    let restored = run(
        &git,
        "a:0:0:default",
        &Facts {
            is_stranger: true,
            ..after(&before_backup)
        },
    );
    assert_eq!(outcome(&run(&git, "a:0:0:old", &after(&restored))), "unknown_commit a");
}

#[test]
fn starting_from_nothing_may_not_drop_held_tenants_or_too_many() {
    let footprint = |(tenant, entry): (&TenantId, &Entry)| Footprint {
        tenant: tenant.clone(),
        fingerprint: entry.fingerprint(),
        cluster: "cluster-0".into(),
        batch: Some(0),
        namespace: format!("tenant-{tenant}"),
        is_live: true,
    };
    let before = Vec::from_iter(published("a b c d").tenants().iter().map(footprint));
    let harm =
        |rows| run(&published(""), rows, &Facts::default()).judge_from_scratch(&before, &Facts::default(), &GUARD);
    assert_eq!([harm("a b e"), harm("a"), harm("a b c d:0:0:default")], [0, 3, 1]);
    assert_eq!([harm("a:1 b:0:1 c d"), harm("a:1 b:0:1 c:0:0:other d")], [0, 3]);
    let stop = "a:0:0:tenant-a:stopped b:0:0:tenant-b:stopped c:0:0:tenant-c:stopped d";
    assert_eq!(harm(stop), 3);
}
