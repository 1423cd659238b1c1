//! A person winds the branch back, rewrites it or deletes it.

use super::{QUICK, wait_for_error};
use crate::support::{GitShim, World, assert_contains};

fn commit_ids(world: &World) -> Vec<String> {
    world.remote.commits().into_iter().map(|commit| commit.id).collect()
}

#[test]
fn a_rewound_branch_gets_the_rows_again_in_a_new_commit() {
    let world = World::published(&["acme"]);
    let base = world.remote.tip().unwrap();
    world.remote.push_files(&[("mistake.txt", "To be removed")]);
    world.db.add_tenant("bolt");
    let _daemon = world.daemon_with(QUICK);
    assert_eq!(commit_ids(&world).len(), 3);

    world.remote.git(&["update-ref", "refs/heads/main", &base]);
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert_eq!(world.remote.last_commit().parents, [base]);
    assert!(!world.remote.files().contains_key("mistake.txt"));
}

#[test]
fn a_rewind_just_before_the_push_does_not_bring_the_removed_commit_back() {
    let (world, shim) = (World::published(&["acme"]), GitShim::default());
    let base = world.remote.tip().unwrap();
    world.remote.push_files(&[("mistake.txt", "To be removed")]);
    world.db.add_tenant("bolt");
    let push = shim.before("push");
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();

    push.wait_until_reached();
    world.remote.git(&["update-ref", "refs/heads/main", &base]);
    push.open();

    render.wait().success();
    assert_eq!(world.remote.last_commit().parents, [base]);
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt"]);
}

#[test]
fn a_rewritten_branch_is_built_on_and_its_old_history_stays_gone() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon_with(QUICK);
    let squashed = world.remote.git(&["commit-tree", "main^{tree}", "-m", "Squash"]);
    world.remote.git(&["update-ref", "refs/heads/main", &squashed]);
    world.remote.git(&["gc", "--quiet", "--prune=now"]);
    daemon.wait_for_passes(&[("reason", "tip"), ("outcome", "unchanged")], 1);

    world.db.add_tenant("bolt");
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert_eq!(commit_ids(&world), [squashed, world.remote.tip().unwrap()]);
}

#[test]
fn a_deleted_branch_is_made_again_with_the_whole_fleet() {
    let world = World::published(&["acme", "bolt"]);
    world.remote.push_files(&[("README.md", "Goes with the branch")]);
    let _daemon = world.daemon_with(QUICK);

    world.remote.git(&["update-ref", "-d", "refs/heads/main"]);
    world.remote.wait_for_tenants(&["acme", "bolt"]);
    assert_eq!(commit_ids(&world).len(), 1);
}

#[test]
fn a_deleted_branch_is_not_made_again_without_its_held_tenants() {
    let world = World::published(&["acme", "bolt"]);
    let tip = world.remote.tip().unwrap();
    world
        .db
        .sql("delete from groudon.tenant_databases where tenant_id = 'bolt'");
    let _daemon = world.daemon_with(QUICK);
    assert_eq!(world.db.slot().held, 1);

    world.remote.git(&["update-ref", "-d", "refs/heads/main"]);
    world.db.add_tenant("core");
    assert_contains(&wait_for_error(&world), "the branch main is gone");
    assert_eq!(world.remote.tip(), None);

    world.remote.git(&["update-ref", "refs/heads/main", &tip]);
    world.remote.wait_for_tenants(&["acme", "bolt", "core"]);
}
