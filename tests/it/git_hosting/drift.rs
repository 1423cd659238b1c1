//! Hand edits of our files are put right, and called what they are.

use super::QUICK;
use super::acmes_file;
use crate::support::{World, assert_contains, assert_lacks};

const DRIFTED: &str = "fleetrender_drifted_files_total";

#[test]
fn each_kind_of_hand_edit_is_put_right_and_counted() {
    let world = World::published(&["acme", "bolt"]);
    let (daemon, files) = (world.daemon_with(QUICK), world.remote.files());
    let edits = [
        Some(files[&acmes_file()].replace("2.10", "9.99")),
        Some(format!("{}# A note\n", files[&acmes_file()])),
        None,
    ];

    for (count, text) in (1..).zip(edits) {
        let edit = world.remote.push_edit("Edit by hand", |clone| match text {
            Some(text) => std::fs::write(clone.join(acmes_file()), text).unwrap(),
            None => std::fs::remove_file(clone.join(acmes_file())).unwrap(),
        });
        daemon.wait_for_metric(DRIFTED, &[], f64::from(count));

        let commit = world.remote.last_commit();
        assert_eq!(world.remote.files(), files);
        assert_eq!(commit.parents, [edit]);
        assert_contains(commit.subject(), "Correct drift");
        assert_contains(&commit.message, &acmes_file());
    }
}

#[test]
fn a_pass_for_another_tenant_puts_the_edit_right_too() {
    let world = World::published(&["acme"]);
    let (daemon, before) = (
        world.daemon_with(&[("render.poll_interval", "3600s")]),
        world.remote.file(&acmes_file()),
    );
    world
        .remote
        .push_files(&[(&acmes_file(), &before.replace("2.10", "9.99"))]);

    world.db.add_tenant_at("bolt", 1, 0);
    daemon.wait_for_metric(DRIFTED, &[], 1.0);
    assert_eq!(world.remote.file(&acmes_file()), before);
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt"]);
}

#[test]
fn an_edit_beside_our_files_is_not_drift() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon_with(QUICK);
    world
        .remote
        .push_files(&[("clusters/cluster-0/README.md", "Ours to keep")]);
    world.db.add_tenant("bolt");
    world.wait_until_idle();

    assert_lacks(&world.remote.last_commit().message.to_lowercase(), "drift");
    assert_eq!(daemon.metric(DRIFTED, &[]), Some(0.0));
    assert_eq!(world.remote.file("clusters/cluster-0/README.md"), "Ours to keep");
}
