//! `groudon.allocate`: the lowest free place, and never a full batch.

use std::sync::Barrier;

use crate::support::{Database, World};

/// Two batches a cluster and two tenants a batch.
fn small_world() -> World {
    let mut world = World::unmigrated();
    world.set("fleet.batches_per_cluster", "2");
    world.set("fleet.tenants_per_batch", "2");
    world.run(&["migrate"]).success();
    world
}

/// Returns the place as `cluster/batch`, after checking that it was stored.
fn allocate(db: &Database, id: &str) -> String {
    let place = "select cluster_index || '/' || batch_index";
    let returned = db.value(&format!("{place} from groudon.allocate('{id}')"));
    let stored = db.value(&format!(
        "{place} from groudon.tenant_batch_allocations where tenant_id = '{id}' and is_allocated"
    ));
    assert_eq!(returned, stored);
    returned
}

fn sign_up(db: &Database, id: &str) -> String {
    db.sql(&Database::unplaced_tenant_sql(id));
    allocate(db, id)
}

fn batch_sizes(db: &Database) -> Vec<String> {
    db.column(
        "select count(*) from groudon.tenant_batch_allocations where is_allocated
         group by cluster_index, batch_index order by cluster_index, batch_index",
    )
}

#[test]
fn batches_fill_in_order_and_then_the_next_cluster() {
    let world = small_world();
    let places = ["a", "b", "c", "d", "e"].map(|id| sign_up(&world.db, id));
    assert_eq!(places, ["0/0", "0/0", "0/1", "0/1", "1/0"]);

    world.render();
    assert_eq!(world.remote.tenant("e").cluster, "cluster-1");
}

#[test]
fn allocating_again_does_not_move_a_tenant() {
    let world = small_world();
    for id in ["a", "b", "c"] {
        sign_up(&world.db, id);
    }
    world.db.delete_tenant("a");
    assert_eq!(allocate(&world.db, "c"), "0/1");
}

#[test]
fn a_deleted_or_unallocated_tenant_takes_no_place_but_a_stopped_one_does() {
    let world = small_world();
    for id in ["a", "b", "c", "d"] {
        sign_up(&world.db, id);
    }
    world.db.update_instance("a", "status = 'stopped'");
    world.db.update_instance("b", "status = 'deleted'");
    world
        .db
        .sql("update groudon.tenant_batch_allocations set is_allocated = false where tenant_id = 'c'");

    let places = ["e", "f", "g"].map(|id| sign_up(&world.db, id));
    assert_eq!(places, ["0/0", "0/1", "1/0"]);
    assert_eq!(allocate(&world.db, "c"), "1/0", "its old place was given away");
}

#[test]
fn a_gap_below_the_highest_batch_is_filled_first() {
    let world = small_world();
    world.db.add_tenant_at("far", 3, 1);
    assert_eq!(sign_up(&world.db, "near"), "0/0");
}

#[test]
fn the_capacity_is_the_one_that_migrate_last_stored() {
    let mut world = small_world();
    sign_up(&world.db, "a");
    sign_up(&world.db, "b");

    world.set("fleet.tenants_per_batch", "3");
    world.run(&["migrate"]).success();

    assert_eq!(["c", "d"].map(|id| sign_up(&world.db, id)), ["0/0", "0/1"]);
}

#[test]
fn an_unknown_tenant_is_named() {
    let error = small_world().db.psql("select groudon.allocate('nobody')");
    error.exits(1).says("nobody");
}

#[test]
fn concurrent_callers_never_overfill_a_batch() {
    const CALLERS: usize = 8;
    let world = small_world();
    let start = Barrier::new(CALLERS);
    std::thread::scope(|scope| {
        for caller in 0..CALLERS {
            let (mut session, start) = (world.db.session(), &start);
            scope.spawn(move || {
                start.wait();
                for turn in 0..5 {
                    let id = format!("t-{caller}-{turn}");
                    session.sql(&Database::unplaced_tenant_sql(&id));
                    session.sql(&format!("select groudon.allocate('{id}')"));
                }
            });
        }
    });
    assert_eq!(batch_sizes(&world.db), ["2"; 20]);
}

#[test]
fn a_caller_with_an_older_snapshot_cannot_take_a_place_that_has_gone() {
    for isolation in ["read committed", "repeatable read", "serializable"] {
        let world = small_world();
        sign_up(&world.db, "a");
        world.db.sql(&Database::unplaced_tenant_sql("late"));
        let mut late = world.db.session();
        late.sql(&format!("begin isolation level {isolation}; table groudon.tenants"));

        assert_eq!(sign_up(&world.db, "b"), "0/0");
        // Above read committed, being told to try again is as good as the next batch.
        let allocated = late.try_sql("select groudon.allocate('late'); commit").is_ok();

        assert!(allocated || isolation != "read committed");
        let expected: &[&str] = if allocated { &["2", "1"] } else { &["2"] };
        assert_eq!(batch_sizes(&world.db), expected, "{isolation}");
    }
}
