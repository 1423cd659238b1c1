//! Webhooks and tracking against a real Argo CD that polls as seldom as it does out of the box.

use std::cell::RefCell;
use std::path::Path;
use std::time::{Duration, Instant};

use super::cluster::REFUSAL;
use super::pipeline::{CONFIG, Pipeline};
use crate::support::{Browser, Lab, Output, assert_contains, eventually, write_file};

/// Three of these fit in Argo CD's shortest polling period.
const STAGGER: Duration = Duration::from_secs(40);
/// The inserts, then Argo CD's cached revision and its poll at up to 3 minutes each, and the sync.
const SLOWEST_POLL: Duration = Duration::from_secs(540);

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn webhooks_beat_the_poll_and_what_is_stuck_or_sick_is_named() {
    let Some(lab) = Lab::enter_with(&[("LAB_DEFAULT_POLLING", "1")]) else {
        return;
    };
    let (url, webhooks, secret) = (lab.argocd_url.clone(), lab.webhooks.clone(), lab.webhook_secret.clone());
    let settings = [
        ("argo.url", &*url),
        ("argo.webhooks", &webhooks),
        ("argo.webhook_secret", &secret),
        ("argo.stuck_after", "2s"),
        ("removal.grace", "0s"),
    ];
    let mut pipeline = Pipeline::start(lab, None, &[], &settings, &[("globex", 0)]);
    // The output of a test that passes in the lab is not shown.
    let record = |name: &str, times: &[Duration]| {
        let figures = format!(
            "INSERT to Namespace: median {:.1?} of {times:.1?}\n",
            times[times.len() / 2]
        );
        write_file(
            &Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("argo-cd-{name}.txt")),
            figures,
        );
    };

    let mut times = Vec::from_iter((0..5).flat_map(|n| times_to_namespace(&pipeline, &[&format!("told{n}")])));
    times.sort();
    record("with-webhooks", &times);
    // Five in a row, and each sooner than the poll could be.
    assert!(times[4] < Duration::from_secs(60), "{times:?}");

    doctor_checks_the_webhooks_secret_and_the_applications(&pipeline);
    wait_tells_a_good_tenant_from_its_sick_neighbour(&pipeline);
    a_removal_ends_when_the_tenant_has_left_the_cluster(&pipeline);
    a_refusal_behind_a_healthy_application_is_stuck_until_mended(&pipeline);

    pipeline.daemon.stop().success();
    pipeline.daemon = pipeline.run.clone().unset("argo.webhooks").daemon();
    record(
        "without-webhooks",
        &times_to_namespace(&pipeline, &["untold0", "untold1", "untold2"]),
    );
}

/// Inserts the tenants `STAGGER` apart. The shortest time comes first.
fn times_to_namespace(pipeline: &Pipeline, tenants: &[&str]) -> Vec<Duration> {
    let (start, runs) = (Instant::now(), RefCell::new(Vec::<(Instant, Option<Duration>)>::new()));
    pipeline.wait_within(SLOWEST_POLL, "the Namespaces", |objects| {
        let mut runs = runs.borrow_mut();
        for ((inserted, took), tenant) in runs.iter_mut().zip(tenants) {
            *took = took.or(objects.has_namespace(tenant).then(|| inserted.elapsed()));
        }
        if let Some(tenant) = tenants
            .get(runs.len())
            .filter(|_| start.elapsed() >= STAGGER * runs.len() as u32)
        {
            runs.push((Instant::now(), None));
            pipeline.world.db.add_tenant(tenant);
        }
        runs.iter().filter(|(_, took)| took.is_some()).count() == tenants.len()
    });
    let mut times = Vec::from_iter(runs.take().into_iter().filter_map(|(_, took)| took));
    times.sort();
    times
}

/// Plays the kubelet meanwhile.
fn wait(pipeline: &Pipeline, tenant: &str, timeout: &str) -> Output {
    let wait = pipeline
        .world
        .fleetrender(&["wait", tenant, "--timeout", timeout])
        .spawn();
    pipeline.wait_for("`wait` to end", |_| !wait.is_running());
    wait.wait()
}

fn wait_tells_a_good_tenant_from_its_sick_neighbour(pipeline: &Pipeline) {
    let db = &pipeline.world.db;
    // A new file, of which only the ApplicationSet controller's webhook can tell.
    db.add_tenant_at("first", 0, 1);
    assert_contains(&wait(pipeline, "first", "90s").success().stdout, "serving since");

    db.add_tenant_at("sick", 0, 1);
    pipeline.wait_for("sick to be applied and degraded", |_| {
        db.count("fleetrender.deliveries where tenant = 'sick' and status = 'applied' and message like 'Degraded%'")
            == 1
    });
    wait(pipeline, "sick", "2s")
        .exits(1)
        .says("ExternalSecret tenant-sick/")
        .says("secret not found");

    db.add_tenant_at("good", 0, 1);
    assert_contains(&wait(pipeline, "good", "90s").success().stdout, "serving since");
}

fn doctor_checks_the_webhooks_secret_and_the_applications(pipeline: &Pipeline) {
    let findings = |secret: &str| {
        pipeline
            .run
            .instead(&["doctor", CONFIG])
            .set("argo.webhook_secret", secret)
            .run()
            .stdout
    };
    let right = findings(&pipeline.lab.webhook_secret);
    assert_eq!(right.matches("accepts a ping").count(), 2, "{right}");
    assert_contains(&right, "which read 2 files of ours");
    let wrong = findings("another");
    assert_eq!(wrong.matches("cannot call the webhook").count(), 2, "{wrong}");
}

fn a_removal_ends_when_the_tenant_has_left_the_cluster(pipeline: &Pipeline) {
    let db = &pipeline.world.db;
    db.sql("delete from groudon.tenants where id = 'told0'");
    pipeline.wait_for("the row of told0 to go", |_| {
        db.count("fleetrender.deliveries where tenant = 'told0'") == 0
    });
    let objects = pipeline.wait_for("a new look", |_| true);
    assert!(!objects.has_namespace("told0"));
    assert_eq!(objects.route("told0"), None);
    let arrived = "fleetrender.changes where tenant = 'told0' and action = 'remove' and applied_at is not null";
    assert_eq!(db.count(arrived), 1);
}

fn a_refusal_behind_a_healthy_application_is_stuck_until_mended(pipeline: &Pipeline) {
    let world = &pipeline.world;
    pipeline.add_refused_object(-2);
    world.db.add_tenant("late");
    // The cluster is read before the database, and a new attempt starts with no result. So both must show the refusal.
    let objects = pipeline.wait_for("late to be stuck", |objects| {
        let operation = &objects.get("Application/argocd/cluster-0-networking")["status"]["operationState"];
        let stuck = "fleetrender.deliveries where tenant = 'late' and status = 'stuck' and object is not null";
        operation["syncResult"].to_string().contains(REFUSAL) && world.db.count(stuck) == 1
    });
    assert_eq!(
        objects.get("Application/argocd/cluster-0-networking")["status"]["health"]["status"],
        "Healthy"
    );
    assert_eq!(objects.route("late"), None);
    // Errors are redacted by this revision, which the recordings lack.
    let operation = &objects.get("Application/argocd/cluster-0-networking")["status"]["operationState"];
    assert_eq!(
        operation["syncResult"]["revisions"][1].as_str().map(str::len),
        Some(40),
        "{operation}"
    );
    let why = world.run(&["why", "late"]).stdout;
    assert_contains(
        &why,
        "stuck in cluster-0-networking: PodDisruptionBudget kube-system/kube-dns",
    );
    assert_contains(&why, REFUSAL);
    world.run(&["wait", "globex", "--timeout=1s"]).success();
    let mut browser = Browser::open(&format!("http://{}/?tenant=late", pipeline.daemon.address()));
    if let Some(browser) = &mut browser {
        browser.wait_for_text("#why", "stuck in cluster-0-networking: PodDisruptionBudget");
        browser.wait_for_text("#timeline", "not seen in Argo CD");
        browser.wait_for_text("#summary", "1 stuck");
    }

    pipeline
        .lab
        .kubectl(&["delete", "validatingadmissionpolicybinding", "autopilot"])
        .success();
    wait(pipeline, "late", "120s").success();
    let stuck = || pipeline.daemon.metric("fleetrender_stuck_tenants", &[]);
    eventually("nothing to be stuck", stuck, |stuck| *stuck == Some(0.0));
    if let Some(browser) = &mut browser {
        browser.wait_for_text("#why", "late: serving since");
        browser.wait_for_text("#timeline", "after the push");
        browser.wait_for_text("#summary", "0 stuck");
    }
}
