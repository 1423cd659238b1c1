//! The scene that each release is stored in.

use std::process::Command;

use super::{SETTINGS, offers, releases_folder};
use crate::support::{Postgres, World, run, write_file};

/// Tenants `t0` to `t9`, of which:
///
/// - `t0` has a bad row;
/// - `t1` to `t3` are deleted and held, and the removal of `t1` is approved;
/// - `t4` is stopped, which took one from the budget of two;
/// - `t5` has a change whose request waits.
fn scene() -> World {
    let mut world = World::migrated();
    SETTINGS.iter().for_each(|(key, value)| world.set(key, value));
    for number in 0..10 {
        world.db.add_tenant_at(&format!("t{number}"), number / 6, number % 2);
    }
    world.render();
    world.remote.push_files(&[("README.md", "The fleet\n")]);
    world.render();

    world.db.update_instance("t4", "status = 'stopped'");
    world
        .db
        .sql("delete from groudon.tenant_databases where tenant_id = 't0'");
    world
        .db
        .sql("delete from groudon.tenants where id in ('t1', 't2', 't3')");
    world.run(&["render"]).exits(3);
    let approve = world.fleetrender(&["approve", "--yes", "--tenant", "t1"]);
    approve.env("USER", "operator").run().success();
    world.db.update_instance("t5", r#"overrides = '{"replicas": 3}'"#);
    world
}

/// With `PIN_RELEASE=N`, also stores the scene and the offers as those of release N.
#[test]
fn the_scene_has_holds_an_approval_and_a_waiting_request() {
    let world = scene();
    let held = world.db.column("select subject from fleetrender.holds order by 1");
    assert_eq!(held, ["t0", "t1", "t2", "t3"]);
    assert_eq!(world.db.count("fleetrender.approvals"), 1);
    assert_eq!(world.db.count("fleetrender.requests where tenant = 't5'"), 1);

    if let Some(release) = std::env::var_os("PIN_RELEASE") {
        let folder = releases_folder().join(release);
        write_file(&folder.join("database.sql"), dump(&world));
        let history = world.remote.try_git(&["fast-export", "main"]);
        write_file(&folder.join("repository.fast-export"), &history.success().stdout);
        let offers = offers::of(&world).expect("pinning needs every test program");
        write_file(
            &folder.join("offers.txt"),
            String::from_iter(offers.iter().map(|it| format!("{it}\n"))),
        );
    }
}

fn dump(world: &World) -> String {
    // The name of the machine is no part of the release.
    world.db.sql(
        "update fleetrender.renders set worker = 'host/1'; update fleetrender.actions set actor = 'operator@host'",
    );
    let mut pg_dump = Command::new(Postgres::program("pg_dump"));
    let dump = run(pg_dump.args(["--no-owner", &world.db.url()]));
    // Older servers and clients don't know these lines.
    let too_new = ["\\restrict", "\\unrestrict", "SET transaction_timeout"];
    let lines = dump.success().stdout.split_inclusive('\n');
    lines
        .filter(|line| !too_new.iter().any(|start| line.starts_with(start)))
        .collect()
}
