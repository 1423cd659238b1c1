//! PgBouncer in transaction mode, where each transaction may get another server connection.

use std::thread;

use crate::support::{World, assert_lacks, read_folder, start_pooler, tenants_in};

#[test]
fn everything_works_through_a_transaction_pooler() {
    let mut world = World::unmigrated();
    let Some(_pooler) = start_pooler(&mut world) else {
        return;
    };
    world.set("render.poll_interval", "100ms");
    for migration in [(); 2].map(|()| world.fleetrender(&["migrate"]).spawn()) {
        migration.wait().success();
    }
    let daemons = [world.daemon(), world.replica("second").daemon()];
    let tenants: Vec<_> = (0..8).map(|number| format!("tenant{number}")).collect();

    // Different statements at once: a client that relied on its session would get another's answer.
    thread::scope(|scope| {
        for command in [&["request"][..], &["render"], &["render", "--out", "files"]] {
            let call = world.fleetrender(command);
            scope.spawn(move || (0..4).for_each(|_| _ = call.run().success()));
        }
        tenants.iter().for_each(|tenant| world.db.add_tenant(tenant));
    });

    assert_eq!(world.wait_until_idle().held, 0);
    assert_eq!(world.remote.tenant_ids(), tenants);
    let direct = world
        .fleetrender(&["render", "--out", "direct"])
        .set("database.url", world.db.url());
    direct.run().success();
    assert_eq!(
        world.remote.tenants(),
        tenants_in(&read_folder(&world.home.join("direct")))
    );
    for daemon in &daemons {
        assert_lacks(&daemon.log(), "WARN");
        assert_lacks(&daemon.log(), "ERROR");
    }
}
