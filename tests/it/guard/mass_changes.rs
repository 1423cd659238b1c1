//! A careless statement that reaches the whole fleet, and the side doors by which it could get out.

use super::fixture::*;
use crate::support::{World, assert_contains, batch, is_tenant_layout, values_file};

/// 400 accounts, published with the settings that the README's `init` writes.
fn readme_world() -> World {
    let mut world = World::unmigrated();
    world.write("wiki/Chart.yaml", "name: wiki\n");
    let query = r#"select slug as tenant, region as cluster, version as "image.tag" from accounts"#;
    world.run(&["init", ".", "--chart", "wiki", "--query", query]).success();
    let settings = std::fs::read_to_string(world.home.join("argo-production/fleetrender.yaml")).unwrap();
    world.write("fleetrender.yaml", &settings.replace("path: argo-production", ""));
    world.set("files.layout", if is_tenant_layout() { "tenant" } else { "batch" });
    world.db.sql(
        "create table accounts as
         select 'a' || n as slug, 'east' as region, n / 10 as shard, 'v1' as version from generate_series(1, 400) n",
    );
    world.run(&["migrate"]).success();
    world.render();
    world
}

#[test]
fn the_readmes_settings_give_a_new_version_to_one_percent_first() {
    let world = readme_world();
    world.db.sql("update accounts set version = 'bad'");
    world.render();
    let reached = published_where(&world, |tenant| tenant.entry["image"]["tag"] == "bad");
    assert_eq!(reached.len(), 4);
}

#[test]
fn the_readmes_guard_holds_an_update_without_where_of_any_other_key() {
    let mut world = readme_world();
    world.set("rollout.keys", "sidecar");
    world.db.sql("update accounts set version = 'bad'");
    render_publishes_nothing(&world);
    assert_contains(&world.run(&["status"]).stdout, "25% of 400 tenants");

    world.db.sql("update accounts set version = 'v1'");
    world.render();
    world.db.sql("update accounts set version = 'v2' where shard < 10");
    world.render();
    assert_eq!(
        published_where(&world, |tenant| tenant.entry["image"]["tag"] == "v2").len(),
        99
    );
}

#[test]
fn the_readmes_settings_hold_a_flood_of_rows_and_let_a_sign_up_through() {
    let world = readme_world();
    world
        .db
        .sql("insert into accounts select 'junk' || n, 'east', n / 10, 'v1' from generate_series(1, 1000) n");
    render_publishes_nothing(&world);
    assert_eq!(world.db.count("fleetrender.holds where cause = 'additions'"), 1000);

    world
        .db
        .sql("delete from accounts where slug like 'junk%'; insert into accounts values ('real', 'east', 0, 'v1')");
    world.render();
    assert_eq!(world.remote.tenant_ids().len(), 401);
}

#[test]
fn a_held_change_does_not_get_out_with_a_move_or_a_stop() {
    let world = fleet_with(10, &[("guard.max_changes", "3")]);
    set_port(&world.db, 0..10, 6000);
    render_publishes_nothing(&world);

    update(&world.db, "tenant_batch_allocations", 0..1, "batch_index = 7");
    update(&world.db, "honcho_instances", 1..2, "namespace = 'elsewhere'");
    set_status(&world.db, 2..3, "stopped");
    render_publishes_nothing(&world);

    set_port(&world.db, 0..10, 5432);
    world.render();
    assert_eq!(world.remote.tenant("t00").batch, batch(7));
    assert_eq!(published_stopped(&world), ["t02"]);
}

#[test]
fn changes_that_come_with_moves_count_as_changes() {
    let world = fleet_with(10, &[("guard.max_changes", "3")]);
    update(&world.db, "tenant_batch_allocations", 0..4, "batch_index = 7");
    set_port(&world.db, 0..4, 6000);
    render_publishes_nothing(&world);
}

#[test]
fn a_held_stop_does_not_get_out_with_a_move() {
    let world = fleet_with(10, &[("guard.max_stops", "2")]);
    set_status(&world.db, 0..3, "stopped");
    render_publishes_nothing(&world);
    update(&world.db, "tenant_batch_allocations", 0..1, "batch_index = 7");
    render_publishes_nothing(&world);
}

#[test]
fn a_tenant_that_a_person_deletes_comes_back_without_its_held_change() {
    for path in ["clusters", &values_file(0, 0, "t00")] {
        let world = fleet_with(10, &[("guard.max_changes", "3")]);
        let files = world.remote.files();
        set_port(&world.db, 0..10, 6000);
        render_publishes_nothing(&world);
        delete_by_hand(&world, path);

        world.run(&["render"]).exits(3);

        assert_eq!(world.remote.files(), files, "{path}");
        render_publishes_nothing(&world);
        assert_eq!(held(&world), ids(0..10));
    }
}
