//! Rollouts that a real Argo CD judges.

use super::cluster::BAD_TAG;
use super::pipeline::{CONFIG, Pipeline};
use crate::support::{Lab, Output, tenants_in};

const TENANTS: [(&str, u32); 6] = [("a", 0), ("b", 0), ("c", 0), ("d", 1), ("e", 1), ("f", 1)];

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_good_version_goes_through_and_a_bad_one_is_reverted_until_a_fix_supersedes_it() {
    let Some(lab) = Lab::enter() else { return };
    let (url, webhooks, secret) = (lab.argocd_url.clone(), lab.webhooks.clone(), lab.webhook_secret.clone());
    // The scaffold has switched rollouts on.
    let settings = [
        ("argo.url", &*url),
        ("argo.webhooks", &webhooks),
        ("argo.webhook_secret", &secret),
        ("rollout.waves", "1, 3, 100%"),
        ("rollout.soak", "2s"),
        ("rollout.deadline", "45s"),
        ("rollout.on_failure", "revert"),
    ];
    let mut pipeline = Pipeline::start(lab, None, &[], &settings, &TENANTS);

    roll_out(&pipeline, "3.0").success();
    assert_eq!(counts(&pipeline, "3.0"), [0, 1, 3, 6]);
    assert_all_run(&pipeline, "3.0");

    roll_out(&pipeline, BAD_TAG)
        .exits(1)
        .says("is reverted")
        .says("Degraded");
    let failed = pipeline
        .world
        .db
        .value("select distinct tenant from fleetrender.changes where rollout = 2");
    assert_all_run(&pipeline, "3.0");

    pipeline.daemon.kill();
    std::fs::remove_dir_all(pipeline.world.cache_dir()).unwrap();
    pipeline.daemon = pipeline.run.daemon();
    pipeline.daemon.wait_for_passes(&[], 1);
    assert_all_run(&pipeline, "3.0");
    assert_eq!(counts(&pipeline, BAD_TAG), [0, 1, 0]);

    roll_out(&pipeline, "3.1").success();
    assert_eq!(counts(&pipeline, "3.1"), [0, 1, 3, 6]);
    assert_all_run(&pipeline, "3.1");
    let db = &pipeline.world.db;
    assert_eq!(
        db.value("select tenant from fleetrender.changes where rollout = 3 order by commit_number limit 1"),
        failed
    );
    assert_eq!(
        db.column("select status from fleetrender.rollouts order by id"),
        ["complete", "superseded", "complete"]
    );
}

/// Returns what `rollout wait` says, and plays the kubelet meanwhile.
fn roll_out(pipeline: &Pipeline, tag: &str) -> Output {
    let db = &pipeline.world.db;
    let ready = "fleetrender.deliveries where ready";
    pipeline.wait_for("every tenant to be ready", |_| db.count(ready) == TENANTS.len());
    db.sql(&TENANTS.map(|(tenant, _)| super::upgrade(tenant, tag)).concat());
    let wait = pipeline.run.instead(&["rollout", "wait", CONFIG]).spawn();
    pipeline.wait_for("the rollout to end", |_| !wait.is_running());
    wait.wait()
}

#[track_caller]
fn assert_all_run(pipeline: &Pipeline, tag: &str) {
    let objects = pipeline.settle();
    assert!(
        TENANTS.iter().all(|(tenant, _)| objects.runs(tenant, tag)),
        "{objects:?}"
    );
}

/// How many have the tag, at each commit that changes that.
fn counts(pipeline: &Pipeline, tag: &str) -> Vec<usize> {
    let remote = &pipeline.world.remote;
    let count = |commit: &str| {
        tenants_in(&pipeline.files_at(commit))
            .values()
            .filter(|it| it.entry["image"]["tag"] == tag)
            .count()
    };
    let mut counts = Vec::from_iter(remote.commits().iter().map(|commit| count(&commit.id)));
    counts.dedup();
    counts
}
