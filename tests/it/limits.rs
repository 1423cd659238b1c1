//! Input that could cost far more than it is worth.

use crate::support::World;

fn with_fleet(rows: &str) -> World {
    let mut world = World::migrated();
    world.db.sql(&format!(
        "create table fleet as select 0 as cluster, * from ({rows}) rows"
    ));
    world.set("source.query", "select * from fleet");
    world.render();
    world
}

fn peak_mebibytes(pid: i32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<u64>().unwrap() / 1024
}

#[test]
#[cfg(target_os = "linux")]
fn a_huge_row_is_refused_without_being_read() {
    let world = with_fleet("select 'a' as tenant, 0 as batch, '' as note, '{}'::jsonb as extra");
    let daemon = world.daemon();
    let before = peak_mebibytes(daemon.pid());

    for huge in [
        "note = repeat('x', 50000000)",
        "note = '', extra = jsonb_build_object('a', repeat('x', 50000000))",
    ] {
        world.db.sql(&format!("update fleet set {huge}"));
        world.run(&["render"]).exits(3).says("KiB");
    }

    let growth = peak_mebibytes(daemon.pid()) - before;
    assert!(growth < 25, "it grew by {growth} MiB");
}

/// At one round for each link, this would outlast the tests' patience many times over.
#[test]
fn a_long_chain_of_tenants_that_want_each_others_namespaces_is_held() {
    let world = with_fleet(
        "select 't' || n as tenant, n / 100 as batch, n, 'ns-' || n as namespace from generate_series(1, 10000) n",
    );
    world
        .db
        .sql("update fleet set namespace = 'ns-' || n + 1 where n < 10000");

    world.run(&["render"]).exits(3);

    assert_eq!(world.db.count("fleetrender.holds where cause = 'bad_row'"), 9999);
    assert_eq!(world.remote.commits().len(), 1);
}
