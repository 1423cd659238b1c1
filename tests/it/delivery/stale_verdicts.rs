//! What was once true of a tenant must not be said of it when it no longer is.

use serde_json::json;

use super::argo::{application, recorded};
use super::tracking::{add, expect, tracked_world};
use super::{BATCH, NETWORKING};

#[test]
fn a_lost_object_or_a_round_trip_in_the_dark_ends_ready() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let (synced, daemon) = (recorded("synced"), world.daemon());
    let first = add(&world, "acme");
    [BATCH, NETWORKING]
        .into_iter()
        .for_each(|file| argo.put(application(&synced, file, &first)));
    expect(&world, "acme", "applied | true");

    let mut lost = application(&recorded("refused"), BATCH, &first);
    lost["status"]["operationState"]["syncResult"]["resources"] = json!([{"kind": "Deployment", "namespace": "tenant-acme", "name": "api", "status": "SyncFailed", "message": "denied"}]);
    argo.put(lost);
    expect(&world, "acme", "stuck | false | Deployment tenant-acme/api | denied");
    argo.put(application(&synced, BATCH, &first));
    expect(&world, "acme", "applied | true");

    argo.state().token = "another".into();
    argo.state().streams.clear();
    daemon.wait_for_metric("fleetrender_argo_unreachable", &[], 1.0);
    for status in ["stopped", "live"] {
        world.db.update_instance("acme", &format!("status = '{status}'"));
        world.wait_until_idle();
    }
    expect(&world, "acme", "unknown | false");

    // Meanwhile the stop was applied, and the way back is refused.
    let tip = world.remote.tip().unwrap();
    [BATCH, NETWORKING]
        .into_iter()
        .for_each(|file| argo.put(application(&recorded("refused"), file, &tip)));
    world.write("token", "another");
    expect(&world, "acme", "stuck | false");
}

#[test]
fn a_change_of_policy_alone_is_not_applied_until_it_is_synced() {
    let Some((mut world, argo, _authority)) = tracked_world() else {
        return;
    };
    world.remote.push_edit("Scaffold", |root| {
        _ = world.run(&["init", root.to_str().unwrap(), "--hierarchy"]).success()
    });
    world.set("hierarchy.dir", "hierarchy");
    let (synced, daemon) = (recorded("synced"), world.daemon());
    let first = add(&world, "acme");
    [BATCH, NETWORKING]
        .into_iter()
        .for_each(|file| argo.put(application(&synced, file, &first)));
    expect(&world, "acme", "applied | true");

    // With no daemon, so that Argo CD has compared the commit before the tracker sees it.
    daemon.stop().success();
    let limits = "hierarchy/namespaces/limits.yaml";
    world
        .remote
        .push_files(&[(limits, &world.remote.file(limits).replace("16Gi", "8Gi"))]);
    world.render();
    argo.put(application(
        &recorded("refused"),
        NETWORKING,
        &world.remote.tip().unwrap(),
    ));
    let _daemon = world.daemon();
    expect(&world, "acme", "stuck | false");
}
