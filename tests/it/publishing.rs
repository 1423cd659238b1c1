//! What a pass does to the remote, and what it leaves alone.

use std::fs;

use crate::support::{GitShim, World, write_script};

const BATCH: &str = "clusters/cluster-0/batch-0-values.yaml";
const NETWORKING: &str = "clusters/cluster-0/networking-values.yaml";

#[test]
fn an_empty_remote_gets_one_root_commit_and_a_second_pass_adds_none() {
    let world = World::published(&["acme"]);
    world.render();

    let commits = world.remote.commits();
    assert_eq!(commits.len(), 1);
    assert_eq!(commits[0].author, "fleetrender <fleetrender@localhost>");
    assert_eq!(world.remote.paths(), [BATCH, NETWORKING]);
}

#[test]
fn an_empty_fleet_makes_no_commit() {
    let world = World::published(&[]);
    assert_eq!(world.remote.tip(), None);
    assert_eq!(world.db.slot().status, "idle");
}

#[test]
fn a_change_that_does_not_show_in_the_files_makes_no_commit() {
    let world = World::published(&["acme"]);
    world.db.update_instance("acme", "status = 'updating'");
    world.render();
    assert_eq!(world.remote.commits().len(), 1);
    assert_eq!(world.db.slot().status, "idle");
}

#[test]
fn files_that_are_not_ours_are_never_touched() {
    let world = World::migrated();
    let theirs = [
        ("README.md", "top"),
        ("clusters/README.md", "beside the clusters"),
        ("clusters/batch-0-values.yaml", "too shallow"),
        ("clusters/cluster-0/README.md", "beside our files"),
        ("clusters/cluster-0/values.yaml", "another name"),
        ("clusters/cluster-0/batch-0-values.yaml.bak", "another ending"),
        ("clusters/cluster-0/old/batch-0-values.yaml", "too deep"),
        ("staging/clusters/cluster-0/batch-0-values.yaml", "another root"),
    ];
    world.remote.push_files(&theirs);
    world
        .remote
        .push_edit("Add a script", |clone| write_script(&clone.join("deploy"), "true"));
    let before = world.remote.tip().unwrap();

    world.db.add_tenant("acme");
    world.render();
    world.db.delete_tenant("acme");
    world.render();

    let touched = world
        .remote
        .git(&["log", "--format=", "--name-status", &format!("{before}..main")]);
    assert_eq!(
        touched,
        format!("D\t{BATCH}\nM\t{NETWORKING}\nA\t{BATCH}\nA\t{NETWORKING}")
    );
}

#[test]
fn a_persons_first_push_to_an_empty_remote_is_kept() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let shim = GitShim::default();
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();

    push.wait_until_reached();
    let theirs = world.remote.push_files(&[("README.md", "First")]);
    push.open();

    render.wait().success();
    assert_eq!(world.remote.last_commit().parents, [theirs]);
    assert_eq!(world.remote.paths(), ["README.md", BATCH, NETWORKING]);
}

#[test]
fn the_slot_is_pending_until_the_remote_has_confirmed_the_push() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let shim = GitShim::default();
    let reply = shim.after("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();

    reply.wait_until_reached();
    assert_eq!(world.db.slot().status, "pending");
    reply.open();

    render.wait().success();
    assert_eq!(world.db.slot().status, "idle");
}

#[test]
fn the_cache_is_disposable() {
    let world = World::published(&["acme"]);
    fs::remove_dir_all(world.cache_dir()).unwrap();
    world.db.add_tenant("globex");

    world.render();

    assert_eq!(world.remote.commits().len(), 2);
    assert_eq!(world.remote.tenant_ids(), ["acme", "globex"]);
}

#[test]
fn branch_folder_and_author_are_the_users_to_choose() {
    let mut world = World::migrated();
    let main = world.remote.push_files(&[("README.md", "On main")]);
    world.set("git.url", &format!("file://{}", world.remote.url()));
    world.set("git.branch", "fleet/live");
    world.set("git.path", "environments/staging");
    world.set("git.author", "Fleet Bot <bot@example.com>");
    world.db.add_tenant("acme");

    world.render();

    assert_eq!(world.remote.tip(), Some(main));
    let files = world.remote.files_at("fleet/live:environments/staging");
    assert_eq!(Vec::from_iter(files.keys()), [BATCH, NETWORKING]);
    let author = world.remote.git(&["log", "-1", "--format=%an <%ae>", "fleet/live"]);
    assert_eq!(author, "Fleet Bot <bot@example.com>");
}

#[test]
fn a_relative_path_is_a_remote_too() {
    let world = World::migrated();
    std::os::unix::fs::symlink(world.remote.path(), world.home.join("fleet.git")).unwrap();
    world.db.add_tenant("acme");
    world
        .fleetrender(&["render"])
        .set("git.url", "fleet.git")
        .run()
        .success();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}
