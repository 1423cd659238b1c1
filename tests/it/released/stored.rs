//! Each release's database and repository, opened with today's code. `pin.rs` describes the scene.

use super::{releases, restore};
use crate::support::World;

fn upgraded() -> impl Iterator<Item = World> {
    releases().into_iter().map(|release| {
        let world = restore(&release);
        world.run(&["migrate"]).success();
        world
    })
}

fn holds(world: &World) -> Vec<String> {
    world
        .db
        .column("select subject || ' ' || cause from fleetrender.holds order by 1")
}

#[test]
fn migrating_loses_no_row() {
    for release in releases() {
        let world = restore(&release);
        let relations = ["requests", "holds", "published", "actions", "watches"];
        // A migration may add columns.
        let selects = relations.map(|name| {
            world.db.value(&format!(
                "select format('select %s from fleetrender.{name} order by 1', string_agg(quote_ident(attname), ', ' order by attnum))
                 from pg_attribute where attrelid = 'fleetrender.{name}'::regclass and attnum > 0 and not attisdropped"
            ))
        });
        let rows = || selects.each_ref().map(|select| world.db.sql(select));
        let passes = || {
            world
                .db
                .sql("select id, commit, summary from fleetrender.renders order by id")
        };
        let before = (rows(), passes());

        world.run(&["migrate"]).success();

        assert_eq!((rows(), passes()), before);
    }
}

#[test]
fn the_first_pass_serves_the_approval_and_the_request_and_keeps_every_other_hold_and_byte() {
    for world in upgraded() {
        let (tip, mut expected) = (world.remote.tip().unwrap(), world.remote.files());

        world.run(&["render"]).exits(3);

        // Two removals fit the budget, so only the stored hold keeps them.
        assert_eq!(holds(&world), ["t0 bad_row", "t2 disruptions", "t3 disruptions"]);
        assert_eq!(world.remote.last_commit().parents, std::slice::from_ref(&tip));
        assert!(!world.remote.tenants().contains_key("t1"));
        assert_eq!(world.remote.tenant("t5").entry["replicas"], 3);
        assert_eq!(world.db.slot().waiting, 0);

        let touched = ["batch-1", "networking"].map(|name| format!("clusters/cluster-0/{name}-values.yaml"));
        let mut files = world.remote.files();
        for path in &touched {
            files.remove(path).unwrap();
            expected.remove(path).unwrap();
        }
        assert_eq!(files, expected);
        let counts = world.remote.git(&["diff", "--shortstat", &tip, "main"]);
        assert_eq!(counts, "2 files changed, 1 insertion(+), 14 deletions(-)");
    }
}

#[test]
fn an_upgrade_alone_changes_no_byte() {
    for world in upgraded() {
        let tip = world.remote.tip();
        let published = || world.db.sql("select * from fleetrender.published order by 1");
        let before = published();
        world.db.update_instance("t5", "overrides = '{}'");
        world.db.sql("delete from fleetrender.approvals");

        world.run(&["render"]).exits(3);

        assert_eq!(world.remote.tip(), tip);
        assert_eq!(published(), before);
    }
}

#[test]
fn what_the_release_spent_still_counts() {
    for world in upgraded() {
        world.db.sql("update fleetrender.pushes set created_at = now()");
        world
            .db
            .sql("update groudon.honcho_instances set status = 'stopped' where tenant_id in ('t6', 't7')");

        world.run(&["render"]).exits(3).says("3 stops within 10m");

        assert_eq!(world.remote.tenant("t6").entry["state"], "live");
    }
}

/// A release goes by this table alone, so it keeps running for as long as the table stays the same.
#[test]
fn migrating_the_newest_release_adds_nothing_that_would_stop_it() {
    let world = restore(&releases().into_iter().max().unwrap());
    let breaking = || world.db.column("select version from fleetrender.migrations order by 1");
    let before = breaking();
    world.run(&["migrate"]).success();
    assert_eq!(breaking(), before);
}

#[test]
fn a_role_that_could_run_a_release_needs_no_new_grant() {
    for release in releases() {
        let mut world = restore(&release);
        let role = world.db.create_role();
        world.db.sql(&format!(
            "grant usage on schema fleetrender, groudon to {role};
             grant all on all tables in schema fleetrender, groudon to {role}"
        ));
        world.run(&["migrate"]).success();

        world.set("database.url", &world.db.url_as(&role));
        let tip = world.remote.tip();
        world.run(&["render"]).exits(3);
        assert_ne!(world.remote.tip(), tip);
    }
}
