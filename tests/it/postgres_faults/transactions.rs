//! Transactions that a careless reader would get wrong.

use super::QUICK;
use crate::support::{Database, Postgres, World};

#[test]
fn a_table_that_is_truncated_and_reloaded_is_never_seen_as_empty() {
    let world = World::published(&["acme", "bolt", "core"]);
    // Under this default, a reader that waited for the lock would see no rows.
    world.db.sql(&format!(
        "alter database {} set default_transaction_isolation = 'repeatable read'",
        world.db.name
    ));
    let mut loader = world.db.session();
    loader.sql(
        "begin; create temp table saved as table groudon.tenant_batch_allocations;
         truncate groudon.tenant_batch_allocations",
    );

    let render = world.fleetrender(&["render"]).spawn();
    world.db.wait_for_blocked(1);
    loader.sql("insert into groudon.tenant_batch_allocations table saved; commit");

    // Exit code 3 would mean that only the guard saved the fleet.
    render.wait().success();
    assert_eq!(world.db.count("fleetrender.renders where held > 0 or removed > 0"), 0);
    assert_eq!(world.remote.commits().len(), 1);
}

#[test]
fn a_prepared_transaction_is_published_when_it_commits_and_not_before() {
    let world = World::migrated_on(&Postgres::start_with("max_prepared_transactions = 5"));
    world.db.add_tenant("acme");
    let _daemon = world.daemon_with(QUICK);
    for tenant in ["kept", "undone"] {
        world.db.sql(&format!(
            "begin; {} prepare transaction '{tenant}'",
            Database::tenant_sql(tenant, 0, 0)
        ));
    }

    // Its requests have higher ids than the prepared ones, and are acknowledged first.
    world.db.add_tenant("later");
    world.wait_until_idle();
    assert_eq!(world.remote.tenant_ids(), ["acme", "later"]);

    world.db.sql("rollback prepared 'undone'");
    world.db.sql("commit prepared 'kept'");
    world.remote.wait_for_tenants(&["acme", "kept", "later"]);
}
