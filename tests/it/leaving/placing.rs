//! A source with no column `batch`.

use super::{Fleet, QUERY};
use crate::support::{GitShim, read_folder};

#[test]
fn a_leaving_tenant_takes_room_until_it_is_gone_and_nobody_moves_up() {
    let fleet = Fleet::new(&[]);
    fleet.delete("a");
    fleet.insert("h g");
    fleet.render();
    assert_eq!(
        ["f", "g", "h"].map(|id| fleet.places(id)),
        ["0/1 live", "0/2 live", "0/2 live"]
    );

    fleet.age("1 hour");
    fleet.render();
    fleet.insert("j i");
    fleet.render();
    assert_eq!(
        ["d", "i", "j"].map(|id| fleet.places(id)),
        ["0/1 live", "0/0 live", "0/2 live"]
    );
    assert_eq!(fleet.run(&["why", "j", "--json"]).json()["verdict"], "published");
    fleet.run(&["diff"]).success();
}

#[test]
fn a_warm_daemon_and_cold_renders_give_the_same_bytes_beside_held_newcomers() {
    let steps = [
        "insert into accounts (id, namespace) values ('aa', 'tenant-a'), ('ab', 'twice'), ('ac', 'twice')",
        "insert into accounts (id) values ('z'), ('y')",
        "update accounts set cluster = 1 where id in ('b', 'z')",
        "select fleetrender.purge('b')",
        "insert into accounts (id) values ('x')",
        "update accounts set cluster = 0 where id in ('b', 'z')",
        "delete from accounts where id = 'ac'",
    ];
    let settings = [("guard.max_fraction", "1")];
    let (warm, cold) = (Fleet::new(&settings), Fleet::new(&settings));
    let _daemon = warm.daemon();
    for step in steps {
        warm.db.sql(step);
        cold.db.sql(step);
        std::fs::remove_dir_all(cold.cache_dir()).unwrap();
        cold.run(&["render"]).exits(3);
        warm.wait_until_idle();
        assert_eq!(warm.remote.files(), cold.remote.files(), "after {step}");
    }
    assert_eq!(warm.places("z"), "0/2 live, 1/0 leaving");
    assert_eq!(warm.places("ab"), "0/3 live");
    assert!(warm.db.count("fleetrender.renders where scope = 'incremental'") >= steps.len());
}

#[test]
fn dropping_the_column_moves_nobody_and_a_null_in_it_is_still_a_bad_row() {
    let with_batch = QUERY.replace(
        " from",
        ", case when id <> 'g' then ascii(id) % 2 * 7 end as batch from",
    );
    let mut fleet = Fleet::new(&[("source.query", &with_batch)]);
    let tip = fleet.remote.tip();
    fleet.insert("g");
    fleet.run(&["render"]).exits(3).says("`batch` is null");

    fleet.set("source.query", QUERY);
    fleet.delete("g");
    fleet.render();
    assert_eq!(fleet.remote.tip(), tip);
    fleet.insert("g");
    fleet.render();
    assert_eq!([fleet.places("a"), fleet.places("g")], ["0/7 live", "0/1 live"]);
}

#[test]
fn a_pass_that_loses_a_race_places_again_from_the_new_tip() {
    let fleet = Fleet::new(&[]);
    let shim = GitShim::default();
    let daemon = fleet.fleetrender(&["run"]).shim(&shim).daemon();
    daemon.wait_for_passes(&[], 1);
    let push = shim.before("push");
    fleet.insert("g");
    push.wait_until_reached();
    let batch = fleet.remote.file("clusters/cluster-0/batch-1-values.yaml");
    fleet.remote.push_edit("Renumber a batch", |root| {
        std::fs::remove_file(root.join("clusters/cluster-0/batch-1-values.yaml")).unwrap();
        std::fs::write(
            root.join("clusters/cluster-0/batch-2-values.yaml"),
            batch.replace("batch: 1", "batch: 2"),
        )
        .unwrap();
    });
    push.open();
    fleet.wait_for_places("g", "0/1 live");
    assert_eq!(fleet.places("d"), "0/2 live");
}

#[test]
fn a_folder_is_filled_as_a_branch_is_and_a_full_cluster_only_warns() {
    let fleet = Fleet::new(&[("fleet.batches_per_cluster", "1")]);
    fleet.run(&["render", "--out=folder"]).success();
    assert_eq!(read_folder(&fleet.home.join("folder")), fleet.remote.files());
    fleet.run(&["doctor"]).prints("batch-1-values.yaml with 3 tenants");
}
