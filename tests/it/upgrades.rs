//! A schema says which binaries can work with it.

use crate::support::World;

fn record_a_later_migration(world: &World, table: &str) {
    world.db.sql(&format!(
        "insert into fleetrender.{table} (version, description, success, checksum, execution_time)
         values (999, 'from a later release', true, '', 0)"
    ));
}

#[test]
fn an_additive_migration_of_a_later_release_stops_nothing() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon();
    record_a_later_migration(&world, "additive_migrations");
    world.db.sql("alter table fleetrender.pushes add column later text");
    world.db.sql("alter table fleetrender.slots add column later text");

    world.db.add_tenant("globex");
    world.remote.wait_for_tenant("globex");

    // A rollback runs the older release's migration job, and then starts it.
    daemon.stop().success();
    world.run(&["migrate"]).success();
    let _daemon = world.daemon();
    world.db.add_tenant("initech");
    world.remote.wait_for_tenant("initech");
}

#[test]
fn a_breaking_migration_of_a_later_release_is_refused() {
    let world = World::published(&["acme"]);
    record_a_later_migration(&world, "migrations");
    world.run(&["render"]).exits(1).says("newer than this binary");
}
