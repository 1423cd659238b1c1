//! People's files in the folder `tenants`.

use super::{NETWORKING, delete, file, holds, insert, update, values, world};
use crate::support::{assert_contains, assert_lacks, write_file};

const SAME: &str = "# Ask Dana before you change this.\nimage: {tag: v1}\n";
const OTHER: &str = "image:\n  tag: v1\nreplicaCount: 3\n";

#[test]
fn diff_shows_what_would_change_and_each_tenant_is_adopted_by_itself() {
    let world = world(&[("guard.max_additions", "1")]);
    let theirs = [
        ("same", SAME),
        ("other", OTHER),
        ("broken", "{{ .Values }}: ["),
        ("norow", OTHER),
    ];
    let paths = theirs.map(|(id, text)| (file(id), text));
    world
        .remote
        .push_files(&paths.each_ref().map(|(path, text)| (path.as_str(), *text)));
    insert(&world, "same other broken new");

    let diff = world.run(&["diff"]);
    diff.prints("add same: eu; takes over a file with the same values\n");
    diff.prints("add other: eu; takes over a file with other values; replicaCount: 3 -> unset\n");
    diff.prints("add broken: eu; takes over a file whose values can't be read\n");
    let _daemon = world.daemon();
    assert_eq!(world.remote.tenant_ids(), ["new"]);
    assert_lacks(&world.remote.file(NETWORKING), "same");

    world.run(&["approve", "--tenant", "same", "--yes"]).success();
    world.remote.wait_for_tenants(&["new", "same"]);
    world.wait_until_idle();
    assert_eq!(holds(&world), ["broken foreign_file add", "other foreign_file add"]);
    for (path, text) in &paths[1..] {
        assert_eq!(world.remote.file(path), *text);
    }

    // People's files make no full passes, and are no drift.
    for tag in ["v2", "v3"] {
        update(&world, "same", &format!("tag = '{tag}'"));
        world.wait_until_idle();
        assert_eq!(values(&world, "same")["image"]["tag"], tag);
    }
    let was_full = "select scope from fleetrender.renders order by id desc limit 1";
    assert_eq!(world.db.value(was_full), "incremental");
    assert!(world.remote.commits().iter().all(|it| !it.message.contains("rift")));
}

#[test]
fn an_approval_is_for_the_file_as_it_was_shown() {
    let world = world(&[]);
    insert(&world, "first");
    world.render();
    world.remote.push_files(&[(&file("a"), SAME)]);
    insert(&world, "a");
    world.run(&["render"]).exits(3);
    world.run(&["approve", "--yes"]).success();
    world.remote.push_files(&[(&file("a"), OTHER)]);
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.file(&file("a")), OTHER);

    world
        .run(&["approve", "--yes"])
        .success()
        .prints("replicaCount: 3 -> unset");
    world.render();
    let history = world.run(&["history", "--tenant", "a", "--json"]).json();
    assert_eq!(history["changes"][0]["keys"][0]["key"], "replicaCount");
    assert_lacks(&world.remote.last_commit().message, "rift");
}

#[test]
fn a_copy_of_our_file_a_link_and_other_names_are_left_alone() {
    let world = world(&[]);
    insert(&world, "a");
    world.render();
    let ours = world.remote.file(&file("a"));
    world.remote.push_edit("Add by hand", |clone| {
        for path in [
            &file("copy"),
            "clusters/us/tenants/tenant-a.yaml",
            "clusters/eu/tenants/README.md",
        ] {
            write_file(&clone.join(path), &ours);
        }
        std::os::unix::fs::symlink("tenant-copy.yaml", clone.join(file("link"))).unwrap();
    });
    let mut files = world.remote.files();
    insert(&world, "copy link");
    delete(&world, "a");
    world.run(&["render"]).exits(3);
    assert_eq!(holds(&world), ["copy foreign_file add", "link foreign_file add"]);
    files.remove(&file("a"));
    files.insert(NETWORKING.into(), world.remote.file(NETWORKING));
    assert_eq!(world.remote.files(), files);
}

#[test]
fn a_file_that_a_person_has_replaced_is_theirs_through_a_change_a_grace_and_a_purge() {
    let world = world(&[("removal.grace", "1h")]);
    insert(&world, "a leaving stays");
    world.render();
    delete(&world, "leaving");
    world.render();
    world
        .remote
        .push_files(&[(&file("a"), OTHER), (&file("leaving"), OTHER)]);
    let are_untouched = || ["a", "leaving"].iter().all(|id| world.remote.file(&file(id)) == OTHER);

    update(&world, "stays", "tag = 'v2'");
    world.run(&["render"]).exits(3);
    assert_eq!(holds(&world), ["a foreign_file update"]);
    assert!(are_untouched());
    assert_contains(&world.remote.file(NETWORKING), "tenant-a");
    assert_contains(&world.remote.file(NETWORKING), "tenant-leaving");

    delete(&world, "a");
    world.render();
    world.run(&["purge", "a", "--yes"]).success();
    world.render();
    assert!(are_untouched());
    assert_lacks(&world.remote.file(NETWORKING), "tenant-a");
}

#[test]
fn a_move_onto_a_persons_file_keeps_the_old_place_and_a_folder_is_as_safe_as_git() {
    let world = world(&[]);
    insert(&world, "a b");
    world.render();
    let ours = world.remote.file(&file("a"));
    world.remote.push_files(&[("clusters/us/tenants/tenant-a.yaml", OTHER)]);
    update(&world, "a", "cluster = 'us'");
    world.run(&["render"]).exits(3);
    assert_eq!(holds(&world), ["a foreign_file move"]);
    assert_eq!(world.remote.file(&file("a")), ours);

    let theirs = world.write(&format!("out/{}", file("b")), OTHER);
    world.run(&["render", "--out", "out"]).exits(3);
    assert_eq!(std::fs::read_to_string(theirs).unwrap(), OTHER);
}

#[test]
fn a_file_that_was_edited_to_name_another_tenant_never_gets_two() {
    let world = world(&[("removal.grace", "1h")]);
    insert(&world, "a b");
    world.render();
    let ours = world.remote.file(&file("a"));
    world
        .remote
        .push_files(&[(&file("a"), &ours.replace("tenant: \"a\"", "tenant: \"x\""))]);
    world.run(&["render"]).exits(3).says("is the file of x");
    assert_eq!(world.remote.tenant_ids(), ["b", "x"]);
    world.run(&["approve", "--yes"]).success();
    world.render();
    assert_eq!(world.remote.file(&file("a")), ours);
    world.run(&["diff"]).success();
}

#[test]
fn a_tenant_whose_file_is_a_persons_keeps_its_namespace_through_damage_to_other_files() {
    let world = world(&[]);
    insert(&world, "a b");
    world.render();
    world.remote.push_files(&[(&file("a"), SAME)]);
    update(&world, "a", r#"routing = '{"release": "other"}'"#);
    update(&world, "b", "tag = 'v2'");
    world.run(&["render"]).exits(3);
    world
        .run(&["diff"])
        .prints("with the same values; routing.release: unset -> \"other\"");
    let files = world.remote.files();

    world
        .remote
        .push_files(&[(&file("b"), &format!("{}{{{{", files[&file("b")]))]);
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.files(), files);
    world
        .remote
        .push_edit("Delete", |clone| std::fs::remove_file(clone.join(NETWORKING)).unwrap());
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.files(), files);
    let tip = world.remote.push_files(&[(NETWORKING, "<<<<<<< HEAD\n")]);
    for _ in 0..2 {
        world.run(&["render"]).exits(3).says("the file can't be read");
        assert_eq!(world.remote.tip().unwrap(), tip);
    }
}

#[test]
fn a_file_with_only_our_first_line_and_one_behind_a_link_are_not_overwritten() {
    let world = world(&[]);
    insert(&world, "a");
    world.render();
    let text = format!("{}\n{OTHER}", world.remote.file(&file("a")).lines().next().unwrap());
    world.remote.push_files(&[(&file("b"), &text)]);
    insert(&world, "b c");
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.file(&file("b")), text);
    assert_eq!(world.remote.tenant_ids(), ["a", "c"]);

    let theirs = world.write("elsewhere/tenant-a.yaml", OTHER);
    world.write("out/clusters/eu/README", "");
    std::os::unix::fs::symlink(world.home.join("elsewhere"), world.home.join("out/clusters/eu/tenants")).unwrap();
    world.run(&["render", "--out", "out"]).exits(3);
    assert_eq!(std::fs::read_to_string(theirs).unwrap(), OTHER);
}
