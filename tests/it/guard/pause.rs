//! `pause`, `resume` and `request`.

use super::fixture::*;
use crate::support::{GitShim, World};

#[test]
fn a_pause_keeps_changes_waiting_until_resume_even_across_a_restart() {
    let world = fleet(2);
    let first = world.daemon();
    world.run(&["pause"]).success();
    add(&world.db, 2..3);
    world.run(&["request"]).success();
    world.run(&["render"]).exits(1).says("paused").says("resume");
    first.stop().success();

    let second = world.fleetrender(&["run"]).daemon();
    second.wait_for_log("paused");
    let slot = world.db.slot();
    assert!(slot.status == "disabled" && slot.waiting > 0, "{slot:?}");
    assert_eq!(world.remote.tenant_ids(), ids(0..2));

    world.run(&["resume"]).success();
    world.wait_until_idle();
    assert_eq!(world.remote.tenant_ids(), ids(0..3));
}

#[test]
fn pause_returns_only_once_the_push_under_way_has_ended() {
    let world = fleet(2);
    let shim = GitShim::default();
    let push = shim.before("push");
    add(&world.db, 2..3);
    let _daemon = world.fleetrender(&["run"]).shim(&shim).daemon();
    push.wait_until_reached();

    let pause = world.fleetrender(&["pause"]).spawn();
    world.wait_for_slot("a paused slot", |slot| slot.status == "disabled");
    // A whole command begins and ends meanwhile, so a `pause` that did not wait would have ended too.
    world.run(&["diff"]).exits(3);
    assert!(pause.is_running(), "{:?}", pause.wait());

    push.open();
    pause.wait().success();
    assert_eq!(world.remote.tenant_ids(), ids(0..3));
}

#[test]
fn nothing_lands_after_pause_has_returned() {
    let world = fleet(2);
    let shim = GitShim::default();
    let tip = shim.before("ls-remote");
    add(&world.db, 2..3);
    let render = world.fleetrender(&["render"]).shim(&shim).spawn();
    tip.wait_until_reached();

    world.run(&["pause"]).success();
    tip.open();
    render.wait().exits(1).says("paused");
    assert_eq!(world.remote.tenant_ids(), ids(0..2));
    assert_eq!(world.db.slot().attempts, 0);
}

#[test]
fn request_makes_a_full_pass() {
    let world = fleet(2);
    let _daemon = world.daemon();
    world.db.sql_unannounced(
        "groudon.tenant_databases",
        "update groudon.tenant_databases set port = 6000",
    );
    world.run(&["request"]).success();
    world.wait_until_idle();
    assert_eq!(published_on_port(&world, 6000), ids(0..2));
}

#[test]
fn the_commands_record_who_and_when() {
    let world = World::migrated();
    let before = world.db.value("select now()");
    for (command, user) in [("pause", "first"), ("request", "second"), ("resume", "third")] {
        world.fleetrender(&[command]).env("USER", user).run().success();
    }
    let recorded = world.db.sql(&format!(
        "select action, split_part(actor, '@', 1) from fleetrender.actions
         where slot = 'helm_render' and role = current_user and acted_at between '{before}' and now() order by acted_at"
    ));
    assert_eq!(
        recorded,
        [["pause", "first"], ["request", "second"], ["resume", "third"]]
    );
}

#[test]
fn an_update_of_the_queue_records_the_operators_own_role() {
    let world = World::migrated();
    let role = world.db.create_role();
    world.db.sql(&format!(
        "grant usage on schema fleetrender to {role}; grant select, update on fleetrender.queue to {role}"
    ));
    world
        .db
        .session_as(&role)
        .sql("update fleetrender.queue set status = 'disabled' where slot = 'helm_render'");
    assert_eq!(
        world.db.sql("select action, role from fleetrender.actions"),
        [["pause", role.as_str()]]
    );
}

#[test]
fn pausing_the_other_slot_does_not_stop_publishing() {
    let world = fleet(1);
    world.run(&["pause", "--slot", "cluster_manager"]).success();
    world.run(&["pause", "--slot", "nonsense"]).exits(2).says("helm_render");
    add(&world.db, 1..2);
    world.render();
    assert_eq!(
        world
            .db
            .column("select slot from fleetrender.queue where status = 'disabled'"),
        ["cluster_manager"]
    );
    assert_eq!(world.remote.tenant_ids(), ids(0..2));
}

#[test]
fn a_change_that_is_rolled_back_while_paused_stays_rolled_back() {
    let world = fleet(5);
    let (files, good) = (world.remote.files(), world.remote.file(BATCH_0));
    let _daemon = world.daemon();
    set_port(&world.db, 0..5, 6000);
    world.wait_until_idle();

    world.run(&["pause"]).success();
    let revert = world.remote.push_files(&[(BATCH_0, &good)]);
    set_port(&world.db, 0..5, 5432);
    world.run(&["resume"]).success();
    world.wait_until_idle();
    assert_eq!((world.remote.tip(), world.remote.files()), (Some(revert), files));
}
