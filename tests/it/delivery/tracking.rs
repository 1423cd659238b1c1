use serde_json::json;

use super::argo::{Argo, REPOSITORY, application, recorded};
use super::{BATCH, NETWORKING};
use crate::support::{Authority, World, assert_contains, assert_lacks, eventually, eventually_eq};

/// With an Argo CD behind a private authority, and no patience with trouble.
pub(super) fn tracked_world() -> Option<(World, Argo, Authority)> {
    let (authority, mut world) = (Authority::create()?, World::migrated());
    let argo = Argo::serve(&authority, "first-token");
    world.set("argo.url", &argo.url());
    world.set("argo.ca_file", authority.certificate().to_str().unwrap());
    world.set("argo.token_file", &world.write("token", "first-token"));
    world.set("argo.repo_url", REPOSITORY);
    world.set("argo.stuck_after", "1ms");
    world.set("redact", "image");
    Some((world, argo, authority))
}

/// Waits for the view to give the tenant's status, whether it is ready, the object and the message, starting so.
#[track_caller]
pub fn expect(world: &World, tenant: &str, start: &str) {
    let select = format!(
        "select concat_ws(' | ', status, ready::text, object, message) from fleetrender.deliveries where tenant = '{tenant}'"
    );
    let what = format!("{tenant} to be {start}");
    eventually(
        &what,
        || world.db.column(&select),
        |rows| rows.len() == 1 && rows[0].starts_with(start),
    );
}

pub(super) fn add(world: &World, tenant: &str) -> String {
    world.db.add_tenant(tenant);
    world.wait_until_idle();
    world.remote.tip().unwrap()
}

#[test]
fn a_tenant_is_ready_only_once_its_present_row_is_applied_and_healthy() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let [synced, refused, uncomparable, sick] = ["synced", "refused", "uncomparable", "sick"].map(recorded);
    let daemon = world.daemon();
    let first = add(&world, "acme");
    expect(
        &world,
        "acme",
        "stuck | false | no batch Application reads clusters/cluster-0/batch-0",
    );

    // A later commit by somebody else does as well as ours.
    let later = world.remote.push_files(&[("README.md", "later")]);
    argo.put(application(&synced, BATCH, &later));
    argo.put(application(&synced, NETWORKING, &first));
    assert_contains(
        &world.run(&["wait", "acme", "--timeout=60s"]).success().stdout,
        "acme: serving since",
    );
    daemon.wait_for_metric("fleetrender_request_to_applied_seconds_count", &[], 1.0);

    let second = add(&world, "sick");
    expect(&world, "sick", "on_its_way | false | Argo CD has not seen the commit");
    assert_eq!(uncomparable["status"]["health"]["status"], "Healthy");
    argo.put(application(&uncomparable, BATCH, ""));
    expect(&world, "sick", "stuck | false | Failed to load target state");
    let mut idle = application(&synced, BATCH, &second);
    idle["status"]["sync"]["status"] = "OutOfSync".into();
    argo.put(idle);
    expect(&world, "sick", "stuck | false | out of sync, and no sync is running");
    let mut quoting = application(&uncomparable, BATCH, "");
    quoting["status"]["conditions"][0]["message"] = "cannot pull ghcr.io/plastic-labs/honcho".into();
    argo.put(quoting);
    expect(&world, "sick", "stuck | false | cannot pull ");
    assert_eq!(
        world
            .db
            .count("fleetrender.tracked t where t::text like '%plastic-labs%'"),
        0
    );
    argo.put(application(&sick, BATCH, &second));
    assert_eq!(refused["status"]["health"]["status"], "Healthy");
    argo.put(application(&refused, NETWORKING, &second));
    expect(
        &world,
        "sick",
        "stuck | false | PodDisruptionBudget kube-system/kube-dns",
    );
    let status = world.run(&["status"]).exits(3).stdout.clone();
    assert_contains(&status, "1 tenant stuck in cluster-0-networking");
    assert_contains(&status, "kube-system is managed");
    assert_contains(
        &daemon.get("/").body,
        r#"class="stuck" title="batch 0: 2 tenants, 1 applied, 1 stuck""#,
    );
    daemon.wait_for_metric("fleetrender_stuck_tenants", &[], 1.0);
    expect(&world, "acme", "applied | true");

    // What has arrived is not forgotten by the next leader, though its Application is out of sync.
    daemon.stop().success();
    let daemon = world.daemon();
    daemon.wait_for_metric("fleetrender_stuck_tenants", &[], 1.0);
    expect(&world, "acme", "applied | true");

    argo.put(application(&synced, NETWORKING, &second));
    expect(
        &world,
        "sick",
        "applied | false | Deployment tenant-sick/api | Progressing",
    );
    world
        .run(&["wait", "sick", "--timeout=1ms"])
        .exits(1)
        .says("not healthy in cluster-0-batch-0: Deployment");
    argo.state()
        .applications
        .insert("cluster-0-batch-0".into(), application(&synced, BATCH, &second));
    expect(&world, "sick", "applied | true");

    world.run(&["pause"]).success();
    world.db.update_instance("acme", "status = 'stopped'");
    assert_eq!(
        world
            .db
            .value("select status || ready from fleetrender.deliveries where tenant = 'acme'"),
        "waitingfalse"
    );
    world.run(&["wait", "acme", "--timeout=1ms"]).exits(1).says("paused");
    world.run(&["resume"]).success();
    expect(&world, "acme", "on_its_way | false");
    for file in [BATCH, NETWORKING] {
        argo.put(application(&synced, file, &world.remote.tip().unwrap()));
    }
    assert_contains(
        &world.run(&["wait", "acme", "--timeout=60s"]).success().stdout,
        "stopped since",
    );
    expect(&world, "acme", "applied | false");

    daemon.stop().success();
    let _untracked = world.fleetrender(&["run"]).unset("argo.url").daemon();
    expect(&world, "sick", "unknown | false | argo.url is not set");
}

#[test]
fn what_cannot_be_seen_is_unknown_until_the_authority_and_the_token_are_right() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let synced = recorded("synced");
    let daemon = world.fleetrender(&["run"]).unset("argo.ca_file").daemon();
    let first = add(&world, "acme");
    assert_contains(&daemon.wait_for_log("deliveries are unknown"), "certificate");
    expect(&world, "acme", "unknown | false | cannot follow Argo CD");
    daemon.stop().success();

    [BATCH, NETWORKING]
        .into_iter()
        .for_each(|file| argo.put(application(&synced, file, &first)));
    let daemon = world.daemon();
    expect(&world, "acme", "applied | true");

    argo.state().token = "second-token".into();
    argo.state().streams.clear();
    daemon.wait_for_metric("fleetrender_argo_unreachable", &[], 1.0);
    let second = add(&world, "globex");
    expect(
        &world,
        "globex",
        "unknown | false | cannot follow Argo CD: it answered 401",
    );
    expect(&world, "acme", "applied | true");
    assert_contains(&world.run(&["status"]).success().stdout, "renew argo.token");
    assert_contains(
        &world.run(&["why", "acme"]).stdout,
        "that is what was last seen: cannot follow Argo CD",
    );

    // Both happen while no stream is open.
    argo.put(application(&synced, BATCH, &second));
    argo.state().applications.remove("cluster-0-networking");
    world.write("token", "second-token");
    expect(&world, "globex", "stuck | false | no networking Application");
    assert_lacks(&daemon.log(), "-token");
}

#[test]
fn a_whole_fleet_takes_two_requests_and_one_reason_is_one_problem() {
    let Some((world, argo, _authority)) = tracked_world() else {
        return;
    };
    let [synced, refused] = ["synced", "refused"].map(recorded);
    world.db.populate(2400);
    world.db.sql(
        "update groudon.tenant_batch_allocations a set batch_index = n
         from (select tenant_id, row_number() over () % 500 as n from groudon.tenant_batch_allocations) numbered
         where numbered.tenant_id = a.tenant_id",
    );
    world.render();
    let tip = world.remote.tip().unwrap();
    for file in world.remote.paths() {
        argo.put(application(
            if file.contains("networking") { &refused } else { &synced },
            &file,
            &tip,
        ));
    }
    assert!(argo.state().applications.len() >= 2400);

    let _daemon = world.daemon();
    eventually_eq(
        "stuck tenants",
        || world.db.count("fleetrender.deliveries where status = 'stuck'"),
        2400,
    );
    let problems = world.run(&["status", "--json"]).exits(3).json()["deliveries"]["problems"].take();
    assert_eq!(
        (&problems[0]["tenants"], &problems[0]["applications"]),
        (&json!(2400), &json!(5)),
        "{problems}"
    );

    for file in world.remote.paths().iter().filter(|file| file.contains("networking")) {
        argo.put(application(&synced, file, &tip));
    }
    eventually_eq(
        "applied tenants",
        || world.db.count("fleetrender.deliveries where status = 'applied'"),
        2400,
    );
    assert_eq!(argo.state().requests, 2);
}
