//! A rollout goes on where it was, whatever happens to the daemon, its cache or the branch.

use std::fs;

use super::Fleet;
use crate::support::{GitShim, values_file};

#[test]
fn a_new_leader_with_an_empty_cache_goes_on_and_can_revert() {
    let fleet = Fleet::rolling_out(&[("lease.duration", "1s"), ("rollout.deadline", "2s")]);
    let first = fleet.replica("a").daemon();
    first.wait_for_log("leading");
    fleet.age("1 hour");
    fleet.wait_for_rollout("running 2/4 4/20 0");
    fleet.wait_until_idle();
    fleet.remote.push_files(&[("README.md", "A person was here.")]);
    let second = fleet.replica("b").daemon();
    first.kill();
    second.wait_for_passes(&[], 1);
    assert_eq!(fleet.rollout(), "running 2/4 4/20 0");

    fleet.steer(&["revert"]).success();
    fleet.wait_for_count("v1", 20);
    second.stop().success();
    fleet.render();
    assert_eq!(fleet.counts("v2"), [0, 1, 4, 0]);
}

#[test]
fn a_wave_is_released_once_whether_its_push_is_refused_or_lands_unseen() {
    let fleet = Fleet::new(&[("lease.duration", "1s")]);
    fleet.upgrade("v2");
    fleet.remote.refuse_pushes("not today");
    fleet.run(&["render"]).exits(1);
    fleet.age("1 hour");
    fleet.remote.accept_pushes();
    fleet.render();
    assert_eq!(fleet.counts("v2"), [0, 1]);

    fleet.age("1 hour");
    let shim = GitShim::default();
    let pushed = shim.after("push");
    let render = fleet.fleetrender(&["render"]).shim(&shim).spawn();
    pushed.wait_until_reached();
    render.kill();
    pushed.open();
    fleet.next_wave();
    assert_eq!(
        (fleet.counts("v2"), fleet.rollout()),
        (vec![0, 1, 4], "running 2/4 4/20 0".into())
    );
    assert_eq!(fleet.db.count("fleetrender.changes where rollout = 1"), 4);

    fleet.steer(&["revert"]).success();
    fleet.remote.refuse_pushes("not today");
    fleet.run(&["render"]).exits(1);
    assert_eq!(
        fleet.rollout(),
        "reverted 2/4 4/20 0",
        "they have it until the push lands"
    );
}

#[test]
fn a_hand_edit_neither_gets_around_the_waves_nor_waits_for_them() {
    let fleet = Fleet::rolling_out(&[]);
    let before = fleet.remote.files();
    let file = values_file(0, 0, &fleet.with("v1")[0]);
    let edited = before[&file].replace("\"v1\"", "\"by hand\"");
    fleet.remote.push_files(&[(&file, &edited)]);
    fleet.render();
    assert_eq!(fleet.remote.files(), before);

    fleet
        .remote
        .push_edit("Tidy up", |tree| fs::remove_dir_all(tree.join("clusters")).unwrap());
    fleet.render();
    assert_eq!(fleet.remote.files(), before);

    fleet
        .remote
        .push_files(&[(&file, &format!("{}<<<<<<< HEAD\n", before[&file]))]);
    fleet.render();
    assert_eq!(
        (fleet.remote.files(), fleet.rollout()),
        (before, "running 1/4 1/20 0".into())
    );
}

#[test]
fn a_squash_is_adopted_and_a_revert_that_it_made_impossible_says_so() {
    let fleet = Fleet::rolling_out(&[]);
    let squashed = fleet
        .remote
        .git(&["commit-tree", "main^{tree}", "-m", "Squash the history"]);
    fleet.remote.git(&["update-ref", "refs/heads/main", &squashed]);
    fleet.remote.git(&["gc", "--quiet", "--prune=now"]);
    fs::remove_dir_all(fleet.cache_dir()).unwrap();
    fleet.render();
    fleet.next_wave();
    assert_eq!(fleet.with("v2").len(), 4);

    fleet.steer(&["revert"]).success();
    fleet.render();
    assert_eq!(fleet.with("v2").len(), 1);
    fleet
        .steer(&["status"])
        .exits(3)
        .prints("if git has lost their earlier values");
    fleet.upgrade("v1");
    fleet.render();
    assert_eq!(fleet.with("v1").len(), 20);
}

#[test]
fn a_branch_that_is_gone_is_not_filled_with_what_waits() {
    let fleet = Fleet::rolling_out(&[]);
    fleet.remote.git(&["update-ref", "-d", "refs/heads/main"]);
    fleet.run(&["render"]).exits(1).says("is gone");
    assert_eq!(fleet.remote.tip(), None);
}

#[test]
fn a_copy_of_the_database_releases_nothing_unasked_and_an_approval_still_goes_in_waves() {
    let fleet = Fleet::new(&[]);
    let copy = fleet.db.copy();
    copy.sql("update accounts set image = 'v2'");
    let call = |arguments: &[&str]| fleet.fleetrender(arguments).set("database.url", copy.url()).run();
    call(&["render"]).exits(3).says("held (20)");
    call(&["approve", "--yes"]).success();
    call(&["render"]).success();
    assert_eq!(fleet.counts("v2"), [0, 1]);
}

#[test]
fn a_command_without_the_settings_lets_nothing_out() {
    let mut fleet = Fleet::rolling_out(&[]);
    fleet.set("rollout.keys", "none");
    fleet.next_wave();
    fleet.steer(&["status"]).success().prints("rollout.keys is not set");
    for verb in [&["promote", "--all"][..], &["promote"]] {
        fleet.steer(verb).success();
        fleet.render();
    }
    assert_eq!(fleet.rollout(), "complete 2/2 20/20 0");
    fleet.upgrade("v3");
    fleet.render();
    assert_eq!(fleet.counts("v3"), [0, 20]);
}

#[test]
fn a_freeze_that_comes_while_a_pass_plans_stops_that_pass() {
    let fleet = Fleet::rolling_out(&[]);
    fleet.update(&format!("id = '{}'", fleet.with("v1")[0]), "image = 'hotfix'");
    let mut operator = fleet.db.session();
    operator.sql("begin; select fleetrender.steer_rollout('pause')");
    let render = fleet.fleetrender(&["render"]).spawn();
    fleet.db.wait_for_blocked(1);
    operator.sql("commit");
    render.wait().success();
    assert_eq!(fleet.counts("hotfix"), [0]);
    assert_eq!(fleet.rollout(), "paused 1/4 1/20 0");
}
