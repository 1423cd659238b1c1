//! Our tables stay small, however long nothing is served.

use crate::support::{World, eventually};

#[test]
fn a_week_of_writes_while_paused_stays_small_and_loses_nothing() {
    let world = World::published(&["acme", "bolt"]);
    let _daemon = world.daemon_with(&[("render.poll_interval", "200ms")]);
    world.run(&["pause"]).success();
    world.db.update_instance("bolt", "overrides = '{\"first\": true}'");
    world
        .db
        .sql("update fleetrender.requests set requested_at = now() - interval '7 days'");
    let pending_since = world.db.slot().pending_since;

    world.db.sql(
        "do $$ begin for n in 1..2000 loop
             update groudon.honcho_instances set overrides = jsonb_build_object('n', n) where tenant_id = 'acme';
             update fleetrender.queue set status = 'pending' where slot = 'helm_render';
             commit;
         end loop; end $$",
    );

    let sizes = || ["requests", "actions"].map(|table| world.db.count(&format!("fleetrender.{table}")));
    eventually("small tables", sizes, |[requests, actions]| {
        *requests <= 500 && *actions <= 1500
    });
    assert_eq!(world.db.slot().pending_since, pending_since);
    assert_eq!(world.db.count("fleetrender.actions where action = 'pause'"), 1);
    assert_eq!(world.remote.commits().len(), 1);

    world.run(&["resume"]).success();
    world.wait_until_idle();
    assert_eq!(world.remote.tenant("acme").entry["n"], 2000);
    assert_eq!(world.remote.tenant("bolt").entry["first"], true);
    assert_eq!(world.db.count("fleetrender.requests"), 0);
}

#[test]
fn only_the_latest_passes_are_listed_and_no_commit_is_forgotten() {
    let world = World::published(&["acme"]);
    world.db.sql(
        "update fleetrender.pushes set created_at = now() - interval '1 year';
         insert into fleetrender.renders (slot, reason, scope, outcome, started_at, duration, worker)
         select 'helm_render', 'stale', 'full', 'unchanged', now(), '1s', 'old' from generate_series(1, 6000)",
    );
    world.db.add_tenant("bolt");
    world.render();

    assert_eq!(world.db.count("fleetrender.renders"), 5000);
    assert_eq!(world.db.count("fleetrender.renders where outcome = 'pushed'"), 1);
    assert_eq!(world.db.count("fleetrender.pushes"), 2);
}
