//! Which files there are, and their exact bytes.

use std::fs;

use crate::support::{World, read_folder, repository_root, tenants_in, write_file};

/// After `tests/golden/NAME.sql`, the remote holds byte for byte what `tests/golden/NAME/` does.
///
/// After a deliberate change of format, run with `UPDATE_GOLDEN=1` and read the diff.
fn assert_golden(name: &str, world: &World) {
    let folder = repository_root().join("tests/golden").join(name);
    world.db.sql(&fs::read_to_string(folder.with_extension("sql")).unwrap());
    world.render();
    let files = world.remote.files();
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        let _ = fs::remove_dir_all(&folder);
        for (path, text) in &files {
            write_file(&folder.join(path), text);
        }
    }
    let golden = read_folder(&folder);
    assert_eq!(Vec::from_iter(files.keys()), Vec::from_iter(golden.keys()));
    for (path, text) in &files {
        assert!(
            *text == golden[path],
            "{path} is now:\n{text}\nand was:\n{}",
            golden[path]
        );
    }
}

#[test]
fn the_reference_fleet_renders_to_its_golden_files() {
    assert_golden("reference", &World::migrated());
}

#[test]
fn awkward_values_render_to_their_golden_files() {
    let mut world = World::migrated();
    world.set("source.query", "select * from awkward");
    assert_golden("awkward", &world);
}

#[test]
fn pending_and_updating_are_live_and_deleted_and_unallocated_are_left_out() {
    let world = World::migrated();
    for status in ["pending", "updating", "live", "stopped", "deleted"] {
        world.db.add_tenant(status);
        world.db.update_instance(status, &format!("status = '{status}'"));
    }
    world.db.add_tenant("unallocated");
    world
        .db
        .sql("update groudon.tenant_batch_allocations set is_allocated = false where tenant_id = 'unallocated'");

    world.render();

    assert_eq!(world.remote.tenant_ids(), ["live", "pending", "stopped", "updating"]);
    let networking = world.remote.yaml("clusters/cluster-0/networking-values.yaml");
    for (id, tenant) in world.remote.tenants() {
        let state = if id == "stopped" { "stopped" } else { "live" };
        assert_eq!(tenant.entry["state"], state);
        assert_eq!(networking["tenants"][&id]["state"], state);
    }
    assert_eq!(networking["tenants"].as_mapping().unwrap().len(), 4);
}

#[test]
fn an_emptied_batch_has_no_file_and_an_emptied_cluster_keeps_its_networking_file() {
    const NETWORKING: &str = "clusters/cluster-1/networking-values.yaml";
    let world = World::published(&["acme", "globex"]);
    let first_cluster = world.remote.paths();
    world.db.add_tenant_at("initech", 1, 0);
    world.render();

    world.db.delete_tenant("initech");
    world.render();

    assert_eq!(
        world.remote.paths(),
        [&first_cluster[..], &[NETWORKING.to_owned()]].concat()
    );
    assert!(world.remote.file(NETWORKING).ends_with("\ntenants: {}\n"));

    world.remote.push_edit("Retire cluster-1", |clone| {
        fs::remove_file(clone.join(NETWORKING)).unwrap()
    });
    world.render();
    assert_eq!(world.remote.paths(), first_cluster);
}

#[test]
fn a_batch_over_capacity_warns_and_is_published() {
    let mut world = World::migrated();
    world.set("fleet.tenants_per_batch", "1");
    world.db.add_tenant("acme");
    world.db.add_tenant("globex");

    let daemon = world.daemon();

    assert_eq!(world.remote.tenant_ids(), ["acme", "globex"]);
    daemon.wait_for_log("capacity");
    daemon.wait_for_metric("fleetrender_overfull_batches", &[], 1.0);
}

#[test]
fn render_out_writes_the_same_bytes_without_git_settings_or_a_write_to_the_database() {
    let world = World::migrated();
    world.db.populate(30);
    let name = &world.db.name;
    world
        .db
        .sql(&format!("alter database {name} set default_transaction_read_only = on"));

    world
        .fleetrender(&["render", "--out", "new/folder"])
        .unset("git.url")
        .run()
        .success();

    world
        .db
        .sql(&format!("begin read write; alter database {name} reset all; commit"));
    assert_eq!(world.db.slot().status, "pending");
    assert_eq!(world.db.count("fleetrender.renders"), 0);
    assert_eq!(world.remote.tip(), None);
    world.render();
    assert_eq!(world.remote.tenants().len(), 30);
    assert_eq!(read_folder(&world.home.join("new/folder")), world.remote.files());
}

#[test]
fn render_out_again_removes_our_stale_files_and_no_others() {
    let world = World::migrated();
    world.db.add_tenant_at("acme", 0, 0);
    world.write("out/clusters/cluster-0/README.md", "Theirs");
    world.run(&["render", "--out", "out"]).success();
    world
        .db
        .sql("update groudon.tenant_batch_allocations set batch_index = 1");

    world.run(&["render", "--out", "out"]).success();

    let files = read_folder(&world.home.join("out"));
    assert_eq!(tenants_in(&files)["acme"].batch, 1);
    assert_eq!(files["clusters/cluster-0/README.md"], "Theirs");
    assert_eq!(files.len(), 3);
}

#[test]
fn the_full_fleet_is_2346_files_in_one_commit_whatever_the_order_of_its_rows() {
    let mut world = World::migrated();
    world.db.populate(23_000);

    world.render();

    let files = world.remote.files();
    assert_eq!(files.len(), 2_346);
    let places = tenants_in(&files).into_iter();
    let places = places.map(|(id, tenant)| format!("{id} {} {}", tenant.cluster, tenant.batch));
    let rows = world.db.column(
        r#"select format('%s cluster-%s %s', tenant, cluster, batch)
           from groudon.fleet order by tenant collate "C""#,
    );
    assert_eq!(rows.len(), 23_000);
    assert!(places.eq(rows), "the files and the rows disagree");

    world.render();
    world.set(
        "source.query",
        "select * from groudon.fleet order by reverse(tenant) desc",
    );
    world.render();
    assert_eq!(world.remote.commits().len(), 1);
}
