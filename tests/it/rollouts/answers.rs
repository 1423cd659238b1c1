//! What a person sees of a rollout.

use serde_json::json;

use super::Fleet;
use crate::support::{assert_contains, assert_lacks};

#[test]
fn diff_previews_the_waves_and_changes_nothing() {
    let fleet = Fleet::new(&[]);
    fleet.upgrade("v2");
    let diff = fleet.run(&["diff"]);
    diff.exits(3)
        .prints(r#"A pass would start rollout 1, for 20 tenants: image.tag: "v1" -> "v2""#);
    diff.prints("wave 2: 3 tenants")
        .prints("scheduled: it waits for rollout 1");
    let report = fleet.run(&["diff", "--json"]).json();
    assert_eq!(report["rollout"]["wave_sizes"], json!([1, 3, 6, 10]));
    assert_eq!((fleet.rollout(), fleet.remote.commits().len()), ("none".into(), 1));

    fleet.render();
    assert_eq!(json!(fleet.with("v2")[0]), report["changes"][0]["tenant"]);
}

#[test]
fn a_waiting_tenant_is_scheduled_everywhere() {
    let fleet = Fleet::rolling_out(&[]);
    let waiting = &fleet.with("v1")[0];
    assert_eq!(fleet.run(&["why", waiting, "--json"]).json()["verdict"], "scheduled");
    assert_eq!(fleet.db.count("fleetrender.deliveries where status = 'scheduled'"), 19);
    assert_eq!(
        fleet
            .db
            .value("select scheduled from fleetrender.queue where slot = 'helm_render'"),
        "19"
    );
    let status = fleet.steer(&["status", "--json"]).success().json();
    assert_eq!(
        [&status["status"], &status["wave_sizes"]],
        [&json!("running"), &json!([1, 3, 6, 10])]
    );
    assert_eq!(fleet.run(&["status", "--json"]).success().json()["rollout"], status);
    fleet
        .run(&["history", "--tenant", &fleet.with("v2")[0]])
        .prints("rollout       1");
}

#[test]
fn the_page_draws_the_waves_and_the_versions_as_text() {
    let fleet = Fleet::new(&[]);
    let daemon = fleet.daemon();
    fleet.upgrade("<script>v2");
    fleet.wait_until_idle();
    let page = daemon.get("/").body;
    assert_contains(&page, r#"<li class="current"><b>Wave 1</b><span>1 tenant</span>"#);
    assert_contains(&page, r#"<li class="waiting"><b>Wave 4</b><span>10 tenants</span>"#);
    assert_contains(
        &page,
        r#"<span>19</span><code class="words">image.tag: &quot;v1&quot;</code>"#,
    );
    assert_contains(
        &page,
        r#"<span>1</span><code class="words">image.tag: &quot;&lt;script&gt;v2&quot;</code>"#,
    );
    assert_lacks(&page, "<script>v2");
}
