//! The worked example, as the manual gives it.

use super::{blocks, follow};
use crate::support::{World, assert_contains, repository_root};

const BOLT: &str = "0b000000-0000-4000-8000-000000000002";

#[test]
fn the_worked_example_runs_as_written() {
    let mut world = World::unmigrated();
    for name in ["fleetrender.yaml", "schema.sql", "entry.schema.json"] {
        std::fs::copy(
            repository_root().join("examples/own-schema").join(name),
            world.home.join(name),
        )
        .unwrap();
    }
    // The example's file names the remote, and the link lets the test read it.
    world.set("git.url", "");
    std::os::unix::fs::symlink(world.remote.path(), world.home.join("fleet.git")).unwrap();
    follow(&world, "fleetrender migrate");

    let [settings, batch_file] = blocks("yaml")[..] else {
        panic!("the manual has other YAML blocks")
    };
    assert_contains(
        &std::fs::read_to_string(world.home.join("fleetrender.yaml")).unwrap(),
        settings,
    );
    assert_eq!(world.remote.file("clusters/eu-west/batch-0-values.yaml"), batch_file);
    assert_contains(
        &world.remote.file("clusters/eu-west/networking-values.yaml"),
        "- \"wiki.acme.example\"",
    );
    assert_contains(
        &follow(&world, "is_suspended = true"),
        "published as stopped in clusters/eu-west/batch-1-values.yaml",
    );

    let _daemon = world.daemon();
    let write = |sql: &str| {
        world.db.sql(sql);
        world.wait_until_idle();
        world.remote.tenant(BOLT).entry
    };
    assert_eq!(
        write(&format!("insert into wiki.addons_other values ('{BOLT}', 'sso')"))["addons"][0],
        "sso"
    );
    assert_eq!(
        write("truncate wiki.addons_other")["addons"]
            .as_sequence()
            .unwrap()
            .len(),
        0
    );
    assert_eq!(write("update wiki.plans set replicas = 3")["replicas"], 3);
    write(&format!(
        "insert into wiki.\"CustomDomains\" values ('bolt.example', '{BOLT}')"
    ));
    assert_contains(
        &world.remote.file("clusters/eu-west/networking-values.yaml"),
        "bolt.example",
    );
    assert_eq!(
        write("update wiki.plans set memory = 'lots' where name = 'free'")["resources"]["memory"],
        "256Mi"
    );
    assert_eq!(world.db.slot().held, 2);
}
