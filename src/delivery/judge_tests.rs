use serde_json::{Value, json};

use super::judge::{Compared, Expected, judge};
use crate::core::layout::{FilePath, format};
use crate::core::tenant::ClusterName;
use crate::outside::postgres::deliveries::{Progress, Step};

fn expected(image: &str) -> Expected {
    let file = FilePath::batch(&ClusterName::new("east"), 0);
    let text =
        format!("{{cluster: east, batch: 0, tenants: {{acme: {{namespace: acme, state: live, image: {image}}}}}}}");
    let (_, listing) = format::parse(&file, text.as_bytes()).unwrap().remove(0);
    Expected {
        is_old_place: false,
        file,
        listing: Some(listing),
    }
}

fn step(image: &str, status: Value, compared: Compared, earlier: &[Step]) -> Step {
    let application = serde_json::from_value(json!({"metadata": {"name": "east-0"}, "status": status})).unwrap();
    judge(&expected(image), "batch", &application, compared, earlier, |words| {
        words.replace("secret", "<redacted>")
    })
}

fn healthy() -> Value {
    json!({"sync": {"status": "Synced"}, "health": {"status": "Healthy"}})
}

fn refused_in(namespace: &str) -> Value {
    let object = json!({"kind": "Service", "namespace": namespace, "name": "api", "status": "SyncFailed", "message": "no secret"});
    let operation = json!({"phase": "Failed", "syncResult": {"resources": [object]}});
    json!({"sync": {"status": "OutOfSync"}, "health": {"status": "Healthy"}, "operationState": operation})
}

#[test]
fn synced_counts_only_at_a_revision_that_has_the_tenants_lines() {
    assert_eq!(step("a", healthy(), Compared::Has, &[]).progress, Progress::Healthy);
    assert_eq!(step("a", healthy(), Compared::Lacks, &[]).progress, Progress::OnItsWay);
    assert_eq!(
        step("a", healthy(), Compared::Unreadable("gone"), &[]).progress,
        Progress::Unknown
    );
}

#[test]
fn a_refused_sync_is_trouble_although_healthy_and_its_message_is_redacted() {
    let step = step("a", refused_in("globex"), Compared::Has, &[]);
    assert_eq!(
        (step.progress, step.message.as_deref()),
        (Progress::Troubled, Some("no <redacted>"))
    );
}

#[test]
fn a_neighbours_trouble_takes_nothing_from_a_tenant_that_has_arrived_with_these_values() {
    let arrived = [step("a", healthy(), Compared::Has, &[])];
    assert_eq!(
        step("a", refused_in("globex"), Compared::Has, &arrived).progress,
        Progress::Healthy
    );
    assert_eq!(
        step("a", refused_in("acme"), Compared::Has, &arrived).progress,
        Progress::Troubled
    );
    assert_eq!(
        step("b", refused_in("globex"), Compared::Has, &arrived).progress,
        Progress::Troubled
    );
}

#[test]
fn only_the_objects_in_its_own_namespace_make_a_tenant_sick() {
    let progress = |sick: &str| {
        let object = |namespace: &str| {
            let health = if namespace == sick { "Degraded" } else { "Healthy" };
            json!({"kind": "Deployment", "namespace": namespace, "name": "api", "health": {"status": health}})
        };
        let resources = [object("acme"), object("globex")];
        let status = json!({"sync": {"status": "Synced"}, "health": {"status": "Degraded"}, "resources": resources});
        step("a", status, Compared::Has, &[]).progress
    };
    assert_eq!(
        [progress("acme"), progress("globex")],
        [Progress::Unhealthy, Progress::Healthy]
    );
}
