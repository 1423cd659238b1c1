//! A change of `files.layout` on a branch that has tenants.

use super::{NETWORKING, file, holds, insert, update, world};

const BATCH: &str = "clusters/eu/batch-0-values.yaml";

#[test]
fn either_way_nothing_is_published_unasked_and_each_step_keeps_every_namespace() {
    let mut world = world(&[("files.layout", "batch"), ("rollout.keys", "*")]);
    insert(&world, "a b");
    update(&world, "b", "state = 'stopped'");
    world.render();
    let (batches, tip) = (world.remote.files(), world.remote.tip());

    world.set("files.layout", "tenant");
    insert(&world, "new");
    world.run(&["render"]).exits(3).says("the branch has the layout batch");
    assert_eq!(holds(&world), ["a layout move", "b layout move", "new layout add"]);
    assert_eq!(world.remote.tip(), tip);

    world.run(&["approve", "--tenant", "a", "--yes"]).success();
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.paths(), [BATCH, NETWORKING, &file("a")]);
    assert_eq!(world.remote.file(NETWORKING), batches[NETWORKING]);
    insert(&world, "later");
    world.run(&["render"]).exits(3);
    assert_eq!(holds(&world), ["b layout move", "new layout add"]);
    world.db.sql("delete from accounts where id in ('new', 'later')");
    world.run(&["render"]).exits(3);
    world.run(&["approve", "--yes"]).success();
    world.render();
    assert_eq!(world.remote.paths(), [NETWORKING, &file("a"), &file("b")]);

    world.set("files.layout", "batch");
    let tip = world.remote.tip();
    world.run(&["render"]).exits(3).says("the branch has the layout tenant");
    assert_eq!(world.remote.tip(), tip);
    world.run(&["approve", "--yes"]).success();
    world.render();
    assert_eq!(world.remote.files(), batches);
}

#[test]
fn setting_it_back_ends_the_holds_and_a_branch_that_is_gone_is_not_filled_in_the_other() {
    let mut world = world(&[]);
    insert(&world, "a");
    world.render();
    let files = world.remote.files();
    world.set("files.layout", "batch");
    world.run(&["render"]).exits(3);
    world.set("files.layout", "tenant");
    world.render();

    world.remote.git(&["update-ref", "-d", "refs/heads/main"]);
    world
        .fleetrender(&["render"])
        .set("files.layout", "batch")
        .run()
        .exits(1)
        .says("is gone");
    world.render();
    assert_eq!(world.remote.files(), files);
}

#[test]
fn with_batches_a_folder_of_peoples_files_changes_nothing() {
    let world = world(&[("files.layout", "batch")]);
    world.remote.push_files(&[(&file("a"), "theirs: true\n")]);
    insert(&world, "a");
    world.render();
    assert_eq!(world.remote.paths(), [BATCH, NETWORKING, &file("a")]);
    assert_eq!(world.remote.file(&file("a")), "theirs: true\n");
}
