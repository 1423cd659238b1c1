//! The database's clock is set back.

use crate::support::{World, eventually};

/// To the product, a clock that goes back a day looks like every stored time going forward a day.
fn set_the_clock_back(world: &World) {
    let shifts = world.db.column(
        "select format('update fleetrender.%I set %s', table_name,
                       string_agg(format('%1$I = %1$I + make_interval(days => 1)', column_name), ', '))
         from information_schema.columns join information_schema.tables using (table_schema, table_name)
         where table_schema = 'fleetrender' and table_type = 'BASE TABLE' and data_type = 'timestamp with time zone'
         group by table_name",
    );
    // A pass takes its locks in another order, and one of the two may have to give way.
    eventually("the shift", || world.db.try_sql(&shifts.join(";")), Result::is_ok).unwrap();
}

#[test]
fn a_dead_leaders_lease_still_runs_out() {
    let mut world = World::published(&["acme"]);
    world.set("lease.duration", "2s");
    world.daemon().kill();
    set_the_clock_back(&world);
    world.db.add_tenant("globex");

    let _daemon = world.fleetrender(&["run"]).daemon();

    world.remote.wait_for_tenant("globex");
}

#[test]
fn the_staleness_timer_still_finds_a_change_that_nothing_announced() {
    let world = World::published(&["acme"]);
    let daemon = world.daemon_with(&[("render.stale_after", "2s"), ("render.poll_interval", "200ms")]);
    set_the_clock_back(&world);

    let stop = "update groudon.honcho_instances set status = 'stopped'";
    world.db.sql_unannounced("groudon.honcho_instances", stop);

    eventually(
        "the stop",
        || world.remote.tenant("acme"),
        |acme| acme.entry["state"] == "stopped",
    );
    daemon.wait_for_log("clock has gone back");
}

#[test]
fn the_guards_window_neither_forgets_early_nor_lasts_a_day() {
    let mut world = World::published(&["a", "b", "c", "d", "e", "f"]);
    world.set("guard.max_disruptions", "1");
    world.db.delete_tenant("a");
    world.render();
    set_the_clock_back(&world);

    world.db.delete_tenant("b");
    world.run(&["render"]).exits(3);

    world.db.add_tenant("b");
    world.render();
    world.set("guard.window", "1ms");
    world.db.delete_tenant("c");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["b", "d", "e", "f"]);
}
