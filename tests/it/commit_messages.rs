//! Commit messages are for the person on call.

use crate::support::{World, assert_contains, assert_lacks};

#[test]
fn the_subject_says_who_what_and_where() {
    let world = World::migrated();
    world.db.add_tenant_at("globex", 3, 0);
    world.db.add_tenant_at("initech", 3, 0);
    world.render();

    world.db.add_tenant_at("acme", 3, 1);
    world.db.update_instance("globex", "status = 'stopped'");
    world.render();

    let commit = world.remote.last_commit();
    assert_eq!(commit.subject(), "Add acme, stop globex (cluster-3)");
    assert_lacks(&commit.message, "initech");
}

#[test]
fn the_body_lists_tenants_by_what_happened_and_which_keys_changed() {
    let world = World::published(&["changer", "leaver", "mover", "stopper", "w", "x", "y", "z"]);
    world.db.add_tenant("newcomer");
    world
        .db
        .update_instance("changer", r#"overrides = '{"image": {"tag": "3.0"}}'"#);
    world.db.update_instance("stopper", "status = 'stopped'");
    world.db.delete_tenant("leaver");
    world
        .db
        .sql("update groudon.tenant_batch_allocations set cluster_index = 7 where tenant_id = 'mover'");
    world.render();

    let commit = world.remote.last_commit();
    let (_, body) = commit.message.split_once("\n\n").unwrap();
    for (what, details) in [
        ("Added", &["newcomer"][..]),
        ("Updated", &["changer", "image.tag"]),
        ("Stopped", &["stopper"]),
        ("Moved", &["mover", "cluster-7"]),
        ("Removed", &["leaver"]),
    ] {
        let section = body.split("\n\n").find(|section| section.starts_with(what));
        let section = section.unwrap_or_else(|| panic!("no section {what} in:\n{body}"));
        for detail in details {
            assert_contains(section, detail);
        }
    }
    assert_lacks(body, "database.host");
}

#[test]
fn thousands_of_tenants_are_summed_up() {
    let world = World::migrated();
    world.db.populate(3_000);
    world.render();
    world.db.sql("update groudon.tenant_databases set port = 6432");
    world.render();

    let commits = world.remote.commits();
    assert_eq!(commits.len(), 2);
    for commit in &commits {
        assert_contains(&commit.subject().replace(',', ""), "3000");
        assert!(commit.subject().len() <= 72, "{}", commit.subject());
        assert!(commit.message.lines().count() < 200, "{}", commit.message);
    }
    assert_contains(&commits[1].message, "database.port");
}

#[test]
fn git_reads_a_trailer_that_differs_for_each_pass() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("globex");
    world.render();

    let ids = world
        .remote
        .git(&["log", "--format=%(trailers:key=Fleet-Pass,valueonly)"]);
    let ids: Vec<_> = ids.split_whitespace().collect();
    assert!(ids.len() == 2 && ids[0] != ids[1], "{ids:?}");
}

#[test]
fn text_from_a_row_cannot_forge_a_trailer() {
    let world = World::published(&["acme"]);
    let overrides = r#"overrides = '{"a\n\nFleet-Pass: forged": "b\nFleet-Pass: forged"}'"#;
    world.db.update_instance("acme", overrides);
    world.render();

    let message = world.remote.last_commit().message;
    let trailers = message.lines().filter(|line| line.starts_with("Fleet-Pass:"));
    assert_eq!(trailers.count(), 1, "{message}");
}
