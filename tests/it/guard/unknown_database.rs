//! A database that does not know the branch's last commit: empty, restored, or another environment's.

use super::fixture::*;
use crate::support::{Session, World, tenants_in};

/// A fleet whose database went back to a backup. Since then `t00` and `t01` had moved to port 6000,
/// `t09` had been removed and `t10` added: too little for any budget to notice.
fn restored() -> World {
    let mut world = fleet(10);
    let backup = world.db.copy();
    set_port(&world.db, 0..2, 6000);
    delete(&world.db, 9..10);
    add(&world.db, 10..11);
    world.render();
    world.set("database.url", &backup.url());
    world.db = backup;
    world
}

#[test]
fn every_commit_has_a_pass_id_of_its_own() {
    let world = fleet(2);
    add(&world.db, 2..3);
    world.render();
    let commits = world.remote.commits();
    assert_ne!(
        commits[0].trailer("Fleet-Pass").unwrap(),
        commits[1].trailer("Fleet-Pass").unwrap()
    );
}

#[test]
fn an_empty_database_publishes_nothing() {
    // No budget would hold the removal of one tenant.
    let world = fleet(1);
    let (empty, tip) = (neighbour_of(&world), world.remote.tip());
    let _daemon = empty.daemon();
    empty.db.add_tenant("newcomer");
    empty.wait_until_idle();

    empty.run(&["render"]).exits(3).says("does not know");
    assert_eq!(held(&empty), ["newcomer", "t00"]);
    assert_eq!(world.remote.tip(), tip);
}

#[test]
fn a_restored_database_publishes_nothing() {
    let world = restored();
    render_publishes_nothing(&world);
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["t00", "t01", "t09", "t10"]);
}

#[test]
fn a_database_that_is_restored_under_a_running_daemon_publishes_nothing() {
    let world = fleet(5);
    let backup = world.db.copy();
    let _daemon = world.daemon_with(&[("lease.duration", "5s")]);
    add(&world.db, 5..6);
    world.wait_until_idle();
    let tip = world.remote.tip();

    let mut server = Session::connect(&world.db.server.url("postgres"));
    server.sql(&format!("drop database {} with (force)", world.db.name));
    server.sql(&format!("alter database {} rename to {}", backup.name, world.db.name));

    world.wait_for_slot("a hold", |slot| slot.held > 0);
    assert_eq!(held(&world), ["t05"]);
    assert_eq!(world.remote.tip(), tip);
}

#[test]
fn approving_one_tenant_after_a_restore_releases_no_other() {
    let world = restored();
    render_publishes_nothing(&world);
    approve(&world, &["--tenant", "t00"]);
    world.run(&["render"]).exits(3);
    assert_eq!(published_on_port(&world, 6000), ["t01"]);

    // The database now knows the last commit, which must not vouch for the other differences.
    render_publishes_nothing(&world);
    assert_eq!(held(&world), ["t01", "t09", "t10"]);
    set_port(&world.db, 1..2, 7000);
    render_publishes_nothing(&world);
}

#[test]
fn a_row_that_was_bad_in_the_backup_is_still_held_once_it_is_mended() {
    let mut world = fleet(5);
    world.db.update_instance("t00", "namespace = 'Not a label'");
    render_publishes_nothing(&world);
    let backup = world.db.copy();
    world.db.update_instance("t00", "namespace = null");
    set_port(&world.db, 0..2, 6000);
    world.render();
    world.set("database.url", &backup.url());
    world.db = backup;

    render_publishes_nothing(&world);
    approve(&world, &["--tenant", "t01"]);
    world.run(&["render"]).exits(3);
    world.db.update_instance("t00", "namespace = null");
    render_publishes_nothing(&world);
    assert_eq!(published_on_port(&world, 6000), ["t00"]);
}

#[test]
fn keep_missing_after_a_restore_publishes_the_rows_and_removes_nobody() {
    let world = restored();
    render_publishes_nothing(&world);
    approve(&world, &["--keep-missing"]);
    world.run(&["render"]).exits(3);
    render_publishes_nothing(&world);

    assert_eq!(published_on_port(&world, 5432), ids(0..11));
    assert_eq!(held(&world), ["t10"]);
}

#[test]
fn bringing_a_restored_database_up_to_date_ends_the_holds_and_adopts_the_tip() {
    let world = restored();
    let tip = world.remote.tip();
    render_publishes_nothing(&world);
    set_port(&world.db, 0..2, 6000);
    delete(&world.db, 9..10);
    add(&world.db, 10..11);
    world.render();
    assert_eq!(world.remote.tip(), tip);

    add(&world.db, 11..12);
    world.render();
    assert!(world.remote.tenants().contains_key("t11"));
}

#[test]
fn the_wrong_database_after_a_squash_publishes_nothing() {
    let world = fleet(10);
    squash(&world);
    let tip = world.remote.tip();
    let wrong = neighbour_of(&world);
    add(&wrong.db, 1..11);

    wrong.run(&["render"]).exits(3);
    assert_eq!(held(&wrong), ["t00", "t10"]);
    assert_eq!(world.remote.tip(), tip);
}

#[test]
fn the_right_database_adopts_a_squash_that_it_agrees_with() {
    let world = fleet(10);
    squash(&world);
    let tip = world.remote.tip();
    world.render();
    assert_eq!(world.remote.tip(), tip);

    world.remote.push_files(&[("README.md", "The fleet")]);
    delete(&world.db, 0..1);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(1..10));
}

#[test]
fn a_squash_holds_a_difference_even_for_the_right_database() {
    let world = fleet(10);
    squash(&world);
    set_port(&world.db, 0..1, 6000);
    render_publishes_nothing(&world);
    approve(&world, &[]);
    world.render();
    assert_eq!(published_on_port(&world, 6000), ["t00"]);
}

#[test]
fn another_renderers_files_are_replaced_only_with_approval() {
    let world = World::migrated();
    world.remote.push_files(&[(BATCH_0, "instances:\n- name: t00\n")]);
    add(&world.db, 0..2);
    render_publishes_nothing(&world);
    approve(&world, &[]);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(0..2));
}

#[test]
fn a_repository_without_files_of_ours_needs_no_approval() {
    let world = World::migrated();
    world
        .remote
        .push_files(&[("clusters/cluster-0/README.md", "The first cluster")]);
    add(&world.db, 0..2);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(0..2));
}

#[test]
fn the_last_pass_is_found_behind_many_commits_by_people() {
    let world = fleet(5);
    let mut tip = world.remote.tip().unwrap();
    for _ in 0..40 {
        tip = world
            .remote
            .git(&["commit-tree", "main^{tree}", "-p", &tip, "-m", "Edit by hand"]);
    }
    world.remote.git(&["update-ref", "refs/heads/main", &tip]);
    std::fs::remove_dir_all(world.cache_dir()).unwrap();

    add(&world.db, 5..6);
    world.render();
    assert_eq!(world.remote.tenant_ids(), ids(0..6));
}

#[test]
fn two_environments_share_one_branch_by_git_path() {
    let mut production = World::migrated();
    let mut staging = neighbour_of(&production);
    production.set("git.path", "production");
    staging.set("git.path", "staging");
    for round in 0..3 {
        add(&production.db, round..round + 1);
        production.render();
        add(&staging.db, round + 5..round + 6);
        staging.render();
    }
    let tenants = |path| Vec::from_iter(tenants_in(&production.remote.files_at(&format!("main:{path}"))).into_keys());
    assert_eq!([tenants("production"), tenants("staging")], [ids(0..3), ids(5..8)]);

    // Staging made the branch's last commit, but not the last one for this path.
    let tip = production.remote.tip();
    staging.set("git.path", "production");
    staging.run(&["render"]).exits(3);
    assert_eq!(held(&staging), [ids(0..3), ids(5..8)].concat());
    assert_eq!(production.remote.tip(), tip);
}

#[test]
fn holds_outlast_other_spellings_of_the_remotes_address() {
    let mut world = restored();
    render_publishes_nothing(&world);
    approve(&world, &["--keep-missing"]);
    world.run(&["render"]).exits(3);
    let production = Production::of(&world);

    for (n, name) in [(20, "renamed.git"), (21, "renamed-again.git")] {
        world.set("git.url", &alias(&world, name));
        render_publishes_nothing(&world);
        render_publishes_nothing(&world);
        add(&world.db, n..n + 1);
        world.run(&["render"]).exits(3);
        assert_eq!(held(&world), ["t10"]);
    }
    production.assert_untouched(&world);

    approve(&world, &[]);
    world.render();
    assert_eq!(world.remote.tenant_ids(), [ids(0..10), ids(20..22)].concat());
}

#[test]
fn a_hold_made_under_another_address_outlasts_going_back() {
    let mut world = established_fleet(12);
    world.set("guard.max_disruptions", "3");
    delete(&world.db, 0..2);
    world.render();
    delete(&world.db, 2..4);
    world
        .fleetrender(&["render"])
        .set("git.url", alias(&world, "renamed.git"))
        .run()
        .exits(3);

    world.set("guard.window", "1ms");
    render_publishes_nothing(&world);
}

#[test]
fn a_branch_made_from_ours_starts_with_our_holds_and_cannot_end_them() {
    let world = fleet(7);
    world.remote.git(&["branch", "older", "main"]);
    add(&world.db, 7..10);
    world.render();
    world.remote.git(&["branch", "renamed", "main"]);
    delete(&world.db, 7..10);
    world
        .fleetrender(&["render"])
        .set("guard.max_disruptions", "2")
        .run()
        .exits(3);
    let render = |branch: &str| world.fleetrender(&["render"]).set("git.branch", branch).run();

    render("older").success();
    render_publishes_nothing(&world);

    add(&world.db, 10..11);
    for _ in 0..2 {
        render("renamed").exits(3);
        assert_eq!(held(&world), ids(7..10));
    }
}

#[test]
fn deleting_every_file_by_hand_releases_nothing() {
    let world = restored();
    render_publishes_nothing(&world);
    approve(&world, &["--tenant", "t09"]);
    world.run(&["render"]).exits(3);
    delete_by_hand(&world, "clusters");

    world.run(&["render"]).exits(3);

    assert_eq!(published_on_port(&world, 6000), ["t00", "t01"]);
}
