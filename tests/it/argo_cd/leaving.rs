//! Graces and moves on a real Argo CD.

use super::cluster::{self, Objects};
use super::pipeline::{CONFIG, Pipeline};
use crate::support::{Lab, places_in};

fn start(lab: Lab, settings: &[(&str, &str)], tenants: &[(&str, u32)]) -> Pipeline {
    let (url, webhooks, secret) = (lab.argocd_url.clone(), lab.webhooks.clone(), lab.webhook_secret.clone());
    let usual = [
        ("argo.url", &*url),
        ("argo.webhooks", &webhooks),
        ("argo.webhook_secret", &secret),
        // The guard would hold so large a share of a small fleet.
        ("guard.max_fraction", "1"),
    ];
    Pipeline::start(lab, None, &[], &[&usual, settings].concat(), tenants)
}

fn is_stopped(objects: &Objects, tenant: &str) -> bool {
    objects.deployments(tenant, "/spec/replicas") == [0, 0] && objects.route(tenant) == Some("!stopped")
}

fn serves(objects: &Objects, tenant: &str) -> bool {
    objects.deployments(tenant, "/status/readyReplicas") == [1, 1]
        && objects.route(tenant) == Some(&format!("tenant-{tenant}"))
}

/// Returns the cluster as it is once `wait --gone` has returned.
fn wait_until_gone(pipeline: &Pipeline, tenant: &str) -> Objects {
    let wait = pipeline.run.instead(&["wait", tenant, "--gone", CONFIG]).spawn();
    pipeline.wait_for(&format!("{tenant} to be gone"), |_| !wait.is_running());
    wait.wait().success();
    cluster::observe(&pipeline.lab)
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_deleted_tenant_comes_back_whole_or_is_purged_or_goes_when_its_grace_ends() {
    let Some(lab) = Lab::enter() else { return };
    // The scaffold has given it a grace of days.
    let mut pipeline = start(lab, &[], &[("stays", 0), ("returns", 0), ("purged", 0), ("expires", 0)]);
    let world = &pipeline.world;
    let (files, uids) = (world.remote.files(), pipeline.settle().uids());

    world.db.delete_tenant("returns");
    assert!(is_stopped(&pipeline.settle(), "returns"));
    assert_eq!(pipeline.settle().uids(), uids);
    let stopped = "fleetrender.leaving where tenant = 'returns' and is_stopped";
    pipeline.wait_for("the stop to be seen", |_| world.db.count(stopped) == 1);
    world.db.add_tenant("returns");
    pipeline.wait_for("it to serve again", |objects| serves(objects, "returns"));
    assert_eq!((world.remote.files(), pipeline.settle().uids()), (files, uids));

    world.db.delete_tenant("purged");
    pipeline
        .run
        .instead(&["purge", "purged", "--yes", CONFIG])
        .run()
        .success();
    let objects = wait_until_gone(&pipeline, "purged");
    assert!(!objects.has_namespace("purged") && objects.route("purged").is_none());

    pipeline.daemon.stop().success();
    pipeline.run = pipeline.run.clone().set("removal.grace", "45s");
    pipeline.daemon = pipeline.run.daemon();
    pipeline.world.db.delete_tenant("expires");
    pipeline.wait_for("it to be stopped", |objects| is_stopped(objects, "expires"));
    pipeline.daemon.kill();
    std::fs::remove_dir_all(pipeline.world.cache_dir()).unwrap();
    pipeline.daemon = pipeline.run.daemon();
    let objects = wait_until_gone(&pipeline, "expires");
    assert!(!objects.has_namespace("expires") && serves(&objects, "stays"));
    let lasted = "select (max(published_at) - min(published_at) >= '45s')::text from fleetrender.changes
                  where tenant = 'expires' and action <> 'add'";
    assert_eq!(pipeline.world.db.value(lasted), "true");
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_tenant_that_moves_between_two_clusters_always_has_a_place_that_serves() {
    let Some(lab) = Lab::enter_with(&[("LAB_TWO_CLUSTERS", "1")]) else {
        return;
    };
    let second = lab.second_cluster();
    let settings = [("moves.overlap", "true"), ("argo.stuck_after", "5s")];
    let pipeline = start(lab, &settings, &[("stays", 0), ("acme", 0)]);
    let db = &pipeline.world.db;
    let move_to = |cluster: u32| {
        db.sql(&format!(
            "update groudon.tenant_batch_allocations set cluster_index = {cluster} where tenant_id = 'acme'"
        ));
    };
    let uids = pipeline
        .wait_for("acme to serve", |objects| serves(objects, "acme"))
        .uids();
    let wait_on_the_old = |what: &str, from: &str| {
        pipeline.wait_for(what, |old| {
            assert!(serves(old, "acme"), "{old:?}");
            db.count(from) == 1
        })
    };

    // Argo CD does not know cluster-1 yet, so the new place never gets ready.
    move_to(1);
    wait_on_the_old("the move to be stuck", "fleetrender.moves where is_stuck");
    pipeline
        .run
        .instead(&["status", CONFIG])
        .run()
        .exits(3)
        .prints("1 move stuck");
    move_to(0);
    let old = wait_on_the_old("the way back", "fleetrender.leaving where cluster = 'cluster-1'");
    assert_eq!(old.uids(), uids);

    cluster::declare(
        &pipeline.lab,
        "cluster",
        "cluster-1",
        cluster::prepare_as(&second, "cluster-1"),
    );
    move_to(1);
    // The old cluster is read first. So if it has stopped, the new one was serving before that.
    let old = pipeline.wait_for("the old place to stop", |old| {
        let new = cluster::observe(&second);
        assert!(serves(old, "acme") || serves(&new, "acme"), "{old:?}\n{new:?}");
        is_stopped(old, "acme")
    });
    assert_eq!(old.uids(), uids);
    pipeline.run.instead(&["wait", "acme", CONFIG]).run().success();
    pipeline
        .run
        .instead(&["purge", "acme", "--yes", CONFIG])
        .run()
        .success();
    pipeline.wait_for("the old Namespace to go", |old| !old.has_namespace("acme"));
    assert!(serves(&cluster::observe(&second), "acme"));

    assert_eq!(
        states_of_acme(&pipeline),
        [
            "",
            "0 live",
            "0 live, 1 live",
            "0 live, 1 leaving",
            "0 live, 1 live",
            "0 leaving, 1 live",
            "1 live"
        ]
    );
}

/// On each cluster, at each commit that changes that.
fn states_of_acme(pipeline: &Pipeline) -> Vec<String> {
    let remote = &pipeline.world.remote;
    let mut states = Vec::new();
    for commit in remote.commits() {
        let places = places_in(&pipeline.files_at(&commit.id))
            .remove("acme")
            .unwrap_or_default();
        let places = places
            .iter()
            .map(|it| format!("{} {}", it.cluster, it.entry["state"].as_str().unwrap()));
        states.push(Vec::from_iter(places).join(", ").replace("cluster-", ""));
    }
    states.dedup();
    states
}
