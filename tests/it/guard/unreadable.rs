//! A file of ours that can't be read hides its tenants.

use super::fixture::*;
use crate::support::World;

const BOTCHED: &str = "tenants: [\n<<<<<<< HEAD\n";

fn botch(world: &World, paths: &[&str]) {
    world
        .remote
        .push_files(&paths.iter().map(|path| (*path, BOTCHED)).collect::<Vec<_>>());
}

#[test]
fn a_file_is_rewritten_unasked_when_all_its_tenants_are_wanted() {
    let world = fleet(10);
    let files = world.remote.files();
    for (path, text) in [
        (BATCH_0, BOTCHED),
        (BATCH_1, "instances:\n- name: t05\n"),
        (BATCH_0, ""),
        (NETWORKING, BOTCHED),
    ] {
        world.remote.push_files(&[(path, text)]);
        world.render();
        assert_eq!(world.remote.files(), files, "{path} was {text:?}");
    }
}

#[test]
fn deleting_tenants_whose_files_are_unreadable_takes_none_down() {
    let world = fleet(30);
    botch(&world, &[BATCH_0, BATCH_1]);
    delete(&world.db, 0..10);
    render_publishes_nothing(&world);
    assert_eq!(held_files(&world), [BATCH_0, BATCH_1]);

    let networking = world.remote.file(NETWORKING);
    world.db.add_tenant_at("unrelated", 1, 0);
    world.run(&["render"]).exits(3);
    assert!(world.remote.yaml("clusters/cluster-1/batch-0-values.yaml")["tenants"]["unrelated"].is_mapping());
    assert_eq!(
        [BATCH_0, BATCH_1, NETWORKING].map(|path| world.remote.file(path)),
        [BOTCHED, BOTCHED, &networking]
    );

    approve(&world, &[]);
    world.render();
    assert_eq!(
        world.remote.tenant_ids(),
        [ids(10..30), vec!["unrelated".into()]].concat()
    );
}

#[test]
fn moving_tenants_whose_file_is_unreadable_counts_as_a_disruption() {
    let world = fleet_with(20, &[("guard.max_disruptions", "2")]);
    botch(&world, &[BATCH_0]);
    update(&world.db, "tenant_batch_allocations", 0..4, "batch_index = 7");
    render_publishes_nothing(&world);
}

#[test]
fn one_unwanted_tenant_keeps_its_file_as_it_is_while_other_batches_move_on() {
    let world = fleet(10);
    botch(&world, &[BATCH_0]);
    delete(&world.db, 0..1);
    set_port(&world.db, 5..6, 6000);
    world.db.add_tenant_at("newcomer", 0, 1);
    world.run(&["render"]).exits(3).says(BATCH_0);

    assert_eq!(world.remote.file(BATCH_0), BOTCHED);
    assert_eq!(world.remote.yaml(BATCH_1)["tenants"]["t05"]["database"]["port"], 6000);
    let routes = &world.remote.yaml(NETWORKING)["tenants"];
    assert!(
        routes["t00"].is_mapping() && routes["newcomer"].is_mapping(),
        "{routes:?}"
    );
}

#[test]
fn a_held_tenant_keeps_its_file_as_it_is_until_its_row_is_mended() {
    let world = fleet(10);
    let files = world.remote.files();
    botch(&world, &[BATCH_0]);
    world.db.update_instance("t00", "namespace = 'Not a label'");
    render_publishes_nothing(&world);
    assert_eq!(held_files(&world), [BATCH_0]);

    world.db.update_instance("t00", "namespace = null");
    world.render();
    assert_eq!(world.remote.files(), files);
}

#[test]
fn with_the_networking_file_unreadable_too_only_approve_rewrites_them() {
    let world = fleet(10);
    let files = world.remote.files();
    botch(&world, &[BATCH_0, NETWORKING]);
    render_publishes_nothing(&world);

    approve(&world, &[]);
    world.render();
    assert_eq!(world.remote.files(), files);
}

#[test]
fn restoring_the_file_in_git_ends_the_hold() {
    let world = fleet(10);
    let original = world.remote.file(BATCH_0);
    botch(&world, &[BATCH_0]);
    delete(&world.db, 0..1);
    render_publishes_nothing(&world);

    world.remote.push_files(&[(BATCH_0, &original)]);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(1..10));
}

#[test]
fn a_file_in_a_cluster_without_rows_is_deleted_only_with_approval() {
    let world = fleet(5);
    let stray = "clusters/legacy/batch-0-values.yaml";
    botch(&world, &[stray]);
    let daemon = world.daemon();
    daemon.wait_for_metric("fleetrender_held_files", &[], 1.0);
    approve(&world, &["--keep-missing"]);
    render_publishes_nothing(&world);

    approve(&world, &[]);
    world.wait_until_idle();
    assert_eq!(world.remote.paths(), [BATCH_0, NETWORKING]);
}

#[test]
fn an_approval_is_for_the_bytes_that_were_held() {
    let world = fleet(10);
    botch(&world, &[BATCH_0, NETWORKING]);
    render_publishes_nothing(&world);
    approve(&world, &[]);
    world.remote.push_files(&[(BATCH_0, "tenants: {t00: [\n")]);

    // The networking file has not changed, but writing it would drop the routes of the tenants that are still hidden.
    render_publishes_nothing(&world);
    assert_eq!(held_files(&world), [BATCH_0, NETWORKING]);
}

#[test]
fn approving_one_tenant_does_not_release_the_file_that_hides_others() {
    let world = fleet(10);
    botch(&world, &[BATCH_0]);
    delete(&world.db, 0..2);
    render_publishes_nothing(&world);
    approve(&world, &["--tenant", "t00"]);
    render_publishes_nothing(&world);
}

#[test]
fn an_unreadable_file_does_not_keep_another_clusters_held_tenant_from_being_put_back() {
    let world = fleet(11);
    world.db.update_instance("t10", "namespace = 'Not a label'");
    render_publishes_nothing(&world);
    let batch = "clusters/cluster-1/batch-0-values.yaml";
    let before = world.remote.file(batch);
    world
        .remote
        .push_files(&[("clusters/cluster-0/batch-9-values.yaml", "{")]);
    delete_by_hand(&world, batch);

    world.run(&["render"]).exits(3);

    assert_eq!(world.remote.file(batch), before);
}
