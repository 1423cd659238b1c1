//! `history.keep`, and a history of some size.

use super::{changes, set_port};
use crate::support::{World, eventually_eq};

/// `acme` was added 100 days ago, and changed 10 days ago.
fn aged() -> World {
    let world = World::published(&["acme"]);
    world.db.sql(&set_port("acme", 1));
    world.render();
    world.db.sql(
        "update fleetrender.change_commits set published_at = now() - case number when 1 then 100 else 10 end * interval '1 day'",
    );
    world
}

/// One commit for each of these many weeks back, of so many tenants.
fn add_weekly_upgrades(world: &World, weeks: &str, tenants: u32) {
    world.db.sql(&format!(
        "insert into fleetrender.change_commits (number, push, commit, tenants, published_at)
         select -week, week, md5(week::text), {tenants}, now() - week * interval '7 days' from generate_series({weeks}) week;
         insert into fleetrender.change_log (commit_number, tenant, action, place, keys, requested_by)
         select -week, 't' || n, 'update', 'cluster-0 batch 0', '[]', '{{app}}'
         from generate_series({weeks}) week, generate_series(1, {tenants}) n;
         analyze fleetrender.change_commits, fleetrender.change_log"
    ));
}

#[test]
fn changes_are_kept_for_90_days_or_as_the_setting_says() {
    let world = aged();
    for (keep, left) in [("forever", 2), ("7y", 2), ("6mo", 2), ("", 1), ("1w", 0)] {
        world.fleetrender(&["render"]).set("history.keep", keep).run().success();
        assert_eq!(changes(&world, "acme").len(), left, "history.keep: {keep}");
        assert_eq!(world.db.count("fleetrender.change_commits"), left);
    }
    world.db.sql(&set_port("acme", 2));
    world.render();
    assert_eq!(changes(&world, "acme").len(), 1);
}

#[test]
fn a_value_that_could_delete_more_than_was_meant_is_refused() {
    let world = aged();
    for (keep, words) in [
        ("90", "with its unit"),
        ("6m", "months or minutes"),
        ("0d", "with its unit"),
        ("-3d", "with its unit"),
        ("never", "forever"),
    ] {
        let render = world.fleetrender(&["render"]).set("history.keep", keep).run();
        render.exits(2).says(words);
    }
    assert_eq!(changes(&world, "acme").len(), 2);
}

#[test]
fn a_command_without_the_daemons_settings_prunes_no_more_than_the_daemon_would() {
    let world = aged();
    let daemon = world.daemon_with(&[("history.keep", "forever")]);
    let announced = "fleetrender.slots where history_keep is not null";
    eventually_eq("the daemon's setting", || world.db.count(announced), 1);
    daemon.stop().success();
    world.render();
    assert_eq!(changes(&world, "acme").len(), 2);

    let _daemon = world.daemon();
    eventually_eq("the changes left", || changes(&world, "acme").len(), 1);
}

#[test]
fn passes_go_on_while_pruning_is_stuck() {
    let world = World::published(&["acme"]);
    add_weekly_upgrades(&world, "13, 14", 5000);
    let mut blocker = world.db.session();
    blocker.sql("begin; select from fleetrender.change_commits where number < 0 for update");
    let _daemon = world.daemon();
    world.db.wait_for_blocked(1);

    world.db.add_tenant("bolt");
    world.wait_until_idle();
    assert_eq!(changes(&world, "bolt").len(), 1);
    world.db.wait_for_blocked(1);

    blocker.sql("rollback");
    eventually_eq("the commits left", || world.db.count("fleetrender.change_commits"), 2);
    assert_eq!(world.db.count("fleetrender.change_log"), 2);
}

#[test]
fn a_tenants_history_reads_only_its_own_rows() {
    let world = World::migrated();
    add_weekly_upgrades(&world, "0, 12", 3000);
    let rows_read = || {
        let read = "select seq_tup_read + idx_tup_fetch from pg_stat_user_tables where relname = 'change_log'";
        world.db.value(read)
    };
    assert_eq!(rows_read(), "0");
    assert_eq!(changes(&world, "t7").len(), 13);
    eventually_eq("the rows that were read", rows_read, "13");
}
