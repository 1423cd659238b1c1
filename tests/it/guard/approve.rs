//! `approve` releases exactly what it showed, once.

use super::fixture::*;
use crate::support::{Process, World, assert_contains, assert_lacks, eventually};

/// Twenty tenants in two clusters, of which all but the last five have lost their rows.
fn with_held_removals() -> World {
    let world = fleet(20);
    delete(&world.db, 0..15);
    render_publishes_nothing(&world);
    world
}

/// Twenty tenants in two clusters, all with a held change to port 6000.
fn with_held_changes() -> World {
    let world = fleet_with(20, &[("guard.max_changes", "15")]);
    set_port(&world.db, 0..20, 6000);
    render_publishes_nothing(&world);
    world
}

#[test]
fn it_shows_what_is_held_and_releases_it_on_yes() {
    let world = with_held_removals();
    let output = world.fleetrender(&["approve"]).stdin("y\n").run();
    output.success().says("remove 15 tenants").says("[y/N]");
    ids(0..15)
        .iter()
        .for_each(|id| assert_contains(&output.stdout, &format!("remove {id}")));
    assert_lacks(&output.stdout, "t15");

    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(15..20));
}

#[test]
fn anything_but_yes_releases_nothing() {
    let world = with_held_removals();
    for answer in ["n\n", "\n", "", "yesterday\n"] {
        world
            .fleetrender(&["approve"])
            .stdin(answer)
            .run()
            .exits(1)
            .says("nothing was approved");
    }
    render_publishes_nothing(&world);
    assert_eq!(world.db.count("fleetrender.actions"), 0);
}

#[test]
fn what_is_held_while_the_question_is_open_is_not_released() {
    let world = with_held_removals();
    let answer_later = [
        "sh",
        "-c",
        r#"{ until [ -e answer ]; do sleep 0.02; done; cat answer; } | "$@""#,
        "sh",
    ];
    let prompt = Process::spawn(&mut world.fleetrender(&["approve"]).command(&answer_later));
    eventually("the question", || prompt.log(), |log| log.contains("[y/N]"));

    delete(&world.db, 15..16);
    render_publishes_nothing(&world);
    std::fs::rename(world.write("draft", "y\n"), world.home.join("answer")).unwrap();
    prompt.wait().success();

    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.tenant_ids(), ids(15..20));
    assert_eq!(held(&world), ["t15"]);
}

#[test]
fn an_entry_that_changed_after_its_approval_stays_held() {
    let world = with_held_changes();
    approve(&world, &[]);
    set_port(&world.db, 0..1, 7000);
    world.run(&["render"]).exits(3);
    assert_eq!(published_on_port(&world, 6000), ids(1..20));
    assert_eq!(published_on_port(&world, 5432), ["t00"]);
}

#[test]
fn an_approval_lapses_with_the_first_successful_pass_that_saw_it() {
    let world = with_held_removals();
    approve(&world, &[]);
    add(&world.db, 0..15);
    world.render();
    delete(&world.db, 0..15);
    render_publishes_nothing(&world);
}

#[test]
fn an_approval_is_not_used_twice() {
    let world = with_held_removals();
    approve(&world, &[]);
    world.render();
    add(&world.db, 0..15);
    world.render();
    delete(&world.db, 0..15);
    render_publishes_nothing(&world);
}

#[test]
fn an_approval_outlasts_a_failed_pass_and_a_diff() {
    let world = with_held_removals();
    approve(&world, &[]);
    world.run(&["diff"]).exits(3);
    world.remote.refuse_pushes("protected branch");
    world.run(&["render"]).exits(1);
    world.remote.accept_pushes();
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(15..20));
}

#[test]
fn approved_changes_spend_no_budget() {
    let world = with_held_removals();
    approve(&world, &[]);
    world.render();
    delete(&world.db, 15..17);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(17..20));
}

#[test]
fn tenant_narrows_the_set() {
    let world = with_held_removals();
    let output = world.run(&["approve", "--yes", "--tenant", "t00", "--tenant", "t01"]);
    assert_lacks(&output.success().stdout, "t02");
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.tenant_ids(), ids(2..20));
}

#[test]
fn a_tenant_that_is_not_held_is_an_error_that_releases_nobody() {
    let world = with_held_removals();
    world
        .run(&["approve", "--yes", "--tenant", "t00", "--tenant", "t19"])
        .exits(1)
        .says("t19 is not held");
    render_publishes_nothing(&world);
}

#[test]
fn a_cluster_at_a_time_makes_a_staged_rollout() {
    let world = with_held_changes();
    let _daemon = world.daemon();
    world
        .run(&["approve", "--yes", "--cluster", "0,clutser-1"])
        .exits(1)
        .says("clutser-1");
    approve(&world, &["--cluster", "cluster-1"]);
    world.wait_until_idle();
    assert_eq!(published_on_port(&world, 6000), ids(10..20));
    // The ten that are left would fit in the budget.
    render_publishes_nothing(&world);

    approve(&world, &["--cluster", "0"]);
    assert_eq!(world.wait_until_idle().held, 0);
    assert_eq!(published_on_port(&world, 6000), ids(0..20));
}

#[test]
fn keep_missing_releases_moves_and_leaves_removals_held() {
    let world = with_held_removals();
    update(&world.db, "tenant_batch_allocations", 15..17, "batch_index = 7");
    render_publishes_nothing(&world);
    approve(&world, &["--keep-missing"]);
    world.run(&["render"]).exits(3);

    assert_eq!(published_where(&world, |tenant| tenant.batch == 7), ids(15..17));
    assert_eq!(world.remote.tenant_ids(), ids(0..20));
    assert_eq!(held(&world), ids(0..15));
}

#[test]
fn with_nothing_held_it_approves_nothing_in_advance() {
    let world = fleet(10);
    delete(&world.db, 0..10);
    assert_contains(&world.run(&["approve", "--yes"]).success().stdout, "Nothing to approve");
    render_publishes_nothing(&world);
}

#[test]
fn it_records_who_approved_what_and_when() {
    let world = with_held_removals();
    let before = world.db.value("select now()");
    world
        .fleetrender(&["approve", "--yes", "--tenant", "t03"])
        .env("USER", "oncall")
        .run()
        .success();
    let recorded = world.db.sql(&format!(
        "select action, role = current_user, split_part(actor, '@', 1), acted_at between '{before}' and now(),
                detail like '%t03%'
         from fleetrender.actions"
    ));
    assert_eq!(recorded, [["approve", "t", "oncall", "t", "t"]]);
}

#[test]
fn a_limit_releases_only_that_many() {
    let world = fleet_with(6, &[("guard.max_disruptions", "1")]);
    delete(&world.db, 0..5);
    render_publishes_nothing(&world);

    world.run(&["approve", "--yes", "--limit", "2"]).success();
    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.tenant_ids(), ids(2..6));
    assert_eq!(held(&world), ids(2..5));
}
