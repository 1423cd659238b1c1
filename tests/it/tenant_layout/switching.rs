//! A change of `files.layout` on a branch that has tenants.

use super::{NETWORKING, delete, file, holds, insert, update, world};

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
    assert_eq!(world.remote.paths(), [BATCH, NETWORKING, &file("a"), &file("new")]);
    assert_eq!(holds(&world), ["b layout move"]);
    delete(&world, "new");
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.file(NETWORKING), batches[NETWORKING]);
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

#[test]
fn a_hand_edit_that_hides_the_old_layout_does_not_let_the_new_one_through() {
    for (old, new, path, text) in [
        ("batch", "tenant", BATCH, Some("{{")),
        ("batch", "tenant", BATCH, None),
        ("tenant", "batch", &file("a"), Some("image: {tag: v1}")),
    ] {
        let mut world = world(&[("files.layout", old)]);
        insert(&world, "a");
        world.render();
        let paths = world.remote.paths();
        world.remote.push_edit("Edit", |clone| match text {
            Some(text) => std::fs::write(clone.join(path), text).unwrap(),
            None => std::fs::remove_file(clone.join(path)).unwrap(),
        });
        world.set("files.layout", new);
        for _ in 0..2 {
            world.run(&["render"]).exits(3).says("the branch has the layout");
            assert_eq!(world.remote.paths(), paths);
        }
    }
}
