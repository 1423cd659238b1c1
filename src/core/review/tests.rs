use std::collections::{BTreeMap, BTreeSet};

use super::description::{Contents, Description, code};
use super::*;
use crate::core::ids::PassId;
use crate::core::plan::simulation::{World, outcome};
use crate::core::plan::{Declined, Guard, People, Plan};
use crate::core::tenant::Redaction;

fn describe(world: &World, plan: &Plan, subject: &str) -> Description {
    let records = plan.records(
        &world.git,
        &world.facts.waiting,
        &People::default(),
        &Redaction::default(),
    );
    Description::of(&Contents {
        plan,
        records: &records,
        drifted: &BTreeSet::new(),
        subject,
        prefix: "",
        method: MergeMethod::Squash,
    })
}

fn head(world: &World, rows: &str) -> Head {
    let plan = world.plan(rows);
    let made = Made {
        pass: PassId::new("1"),
        commit: "b".into(),
        parent: "a".into(),
        message: String::new(),
        description: describe(world, &plan, ""),
        files: BTreeMap::new(),
    };
    Head::new(made, &world.git, &plan)
}

/// Makes a pass whose commit does not land.
fn pass_in_review(world: &mut World, rows: &str) -> String {
    let mut plan = world.plan(rows);
    let answers = outcome(&plan);
    plan.set_changes_aside(&world.facts);
    world.facts.waiting.update(&plan);
    world.facts.approvals = plan.unmerged.approvals;
    answers
}

#[test]
fn a_newer_value_waits_and_only_a_way_back_takes_a_change_back() {
    let world = World::new("a b");
    for (proposed, now, is_taken_back) in [
        ("a:::::v2 b", "a:::::v3 b", false),
        ("a:::::v2 b", "a::::stopped:v2 b c", false),
        ("a:::::v2 b", "a b", true),
        ("a:::::v2 b", "b", true),
        ("a::::stopped:v2 b", "a:::::v2 b", true),
        ("a::::stopped:v2 b", "a::::stopped b", true),
        ("b", "a:::::v2 b", true),
        ("a b c", "a b c:::::v2", false),
        ("a b c", "a b c:1", true),
        ("a b c", "a b", true),
        ("a:1 b", "a:1::::v2 b", false),
        ("a:1 b", "a:2 b", true),
        ("a::1 b", "a:::::v2 b", true),
    ] {
        let head = head(&world, proposed);
        let taken_back = head.taken_back(&world.plan(now));
        assert_eq!(!taken_back.is_empty(), is_taken_back, "{proposed} -> {now}");
    }
}

#[test]
fn changes_behind_a_request_do_not_get_it_held() {
    let mut world = World::new("a b c d e f");
    let head = head(&world, "b c d e f");
    assert_eq!(head.taken_back(&world.plan("e f")).len(), 1);
    world.facts.passed_guard_earlier = head.fingerprints().into_values().collect();
    assert_eq!(
        outcome(&world.plan("e f")),
        "remove a, disruptions b, disruptions c, disruptions d"
    );
}

#[test]
fn an_approval_lasts_until_the_merge() {
    let mut world = World::new("a b c d");
    world.pass("d");
    world.approve("a b");
    for _ in 0..3 {
        assert_eq!(pass_in_review(&mut world, "d"), "remove a, remove b, disruptions c");
    }
}

#[test]
fn a_declined_change_is_held_until_its_row_changes_or_it_is_approved() {
    let mut world = World::new("a b c");
    let rows = "a:::::v2 b:::::v2 c:::::v2 d::-";
    world.facts.declined = Declined {
        changes: head(&world, rows).fingerprints(),
        address: "there".into(),
    };
    world.pass(rows);
    world.facts.declined = Declined::default();
    assert_eq!(world.pass(rows), "declined a, declined b, declined c, declined d");
    world.approve("b");
    assert_eq!(world.pass("a:::::v3 b:::::v2 c d::-"), "update a, update b, declined d");
    assert_eq!(world.pass("a:::::v3 b:::::v2 c:::::v2 d::-"), "update c, declined d");
}

#[test]
fn a_head_stays_still_for_an_approval_and_for_checks_that_the_daemon_merges_on() {
    use MergeMethod::{Never, Squash};
    let approval = || Rules::Await("an approval".into());
    let failed = || Checks::Failed("lint".into());
    // The approvers, the checks, the rules and the method; then whether it stays still, and whether it is merged.
    for (approvers, checks, rules, method, expected) in [
        (0, Checks::None, approval(), Squash, (false, false)),
        (0, Checks::Running, approval(), Squash, (true, false)),
        (0, Checks::Running, Rules::Allow, Never, (false, false)),
        (0, Checks::Running, Rules::Allow, Squash, (true, false)),
        (0, Checks::None, Rules::AwaitChecks, Squash, (true, false)),
        (0, failed(), Rules::Allow, Squash, (false, false)),
        (0, Checks::None, Rules::Allow, Squash, (true, true)),
        (1, failed(), Rules::Allow, Squash, (true, false)),
        (1, Checks::Passed, Rules::Allow, Never, (true, false)),
        (1, Checks::Passed, Rules::Allow, Squash, (true, true)),
    ] {
        let mut standing = Standing {
            number: 1,
            url: String::new(),
            state: State::Open,
            head: String::new(),
            base: String::new(),
            approvers: vec!["ann".into(); approvers],
            has_older_approval: false,
            checks,
            rules,
        };
        let answers = (standing.stays_still(method), standing.awaits(method).is_none());
        assert_eq!(answers, expected, "{standing:?}, {method:?}");
        standing.approvers.clear();
        standing.has_older_approval = true;
        assert!(standing.awaits(method).is_some(), "{standing:?}");
    }
}

#[test]
fn a_whole_fleet_fits_in_a_description_and_its_removals_come_first() {
    let rows = |image: fn(usize) -> String| {
        let rows = (0..23_000).map(|n| format!("t{n}:{}:{}:::{}", n / 500, n % 500 / 10, image(n)));
        Vec::from_iter(rows).join(" ")
    };
    let mut world = World::new(&(rows(|_| "v1".into()) + " zz:50"));
    world.guard = Guard::OFF;
    let plan = world.plan(&rows(|n| format!("{n}{}", "語".repeat(100))));
    let body = describe(&world, &plan, "").body;
    assert!(body.len() < 60_000, "{}", body.len());
    assert!(body.starts_with("**23001 tenants on 47 clusters:** 23000 updated, 1 removed."));
    assert!(body.contains("### Changes\n\n- **1 tenant removed:** `zz`"), "{body}");
    assert!(body.contains("more, for which there is no room"));
}

#[test]
fn text_from_rows_stays_in_its_code_span_and_out_of_the_title() {
    assert_eq!(code("@all"), "`@all`");
    assert_eq!(code("a`` @all `"), "``` a`` @all ` ```");
    assert_eq!(code("a\n/merge"), "`a\\n/merge`");
    let world = World::new("a");
    let title = |id: &str| describe(&world, &world.plan(&format!("a {id}:::new")), &format!("Add \"{id}\"")).title;
    assert_eq!(title("@all"), "Change 1 tenant");
    assert_eq!(title("#12"), "Change 1 tenant");
    assert_eq!(title("acme"), "Add \"acme\"");
}
