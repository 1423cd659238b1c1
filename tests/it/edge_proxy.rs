//! The scaffold's edge proxy: real nginx, run by the chart's own script on the map that Helm renders.

// Only Linux has all of 127.0.0.0/8 for the back ends.
#![cfg(target_os = "linux")]

mod cluster;
mod edge;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};

use self::cluster::back_end;
use self::edge::Edge;
use crate::support::{Signal, assert_contains, assert_lacks, eventually, eventually_eq};

const TENANTS: usize = 500;

fn row(tenant: &str, number: usize) -> Value {
    json!({ "tenant": tenant, "namespace": format!("ns-{number}"), "state": "live" })
}

fn with(mut row: Value, column: &str, value: Value) -> Value {
    row[column] = value;
    row
}

fn full_cluster() -> Vec<Value> {
    (0..TENANTS).map(|number| row(&format!("t{number}"), number)).collect()
}

#[track_caller]
fn assert_routed(edge: &Edge, name: &str, path: &str, number: usize) {
    let echo =
        json!({ "address": back_end(number), "namespace": format!("ns-{number}"), "uri": path, "body": "hello" });
    assert_eq!(edge.ask(name, path), (200, echo), "{name}");
}

#[track_caller]
fn assert_refused(edge: &Edge, name: &str, status: u16, error: &str) {
    let (seen, body) = edge.ask(name, "/");
    assert_eq!((seen, &body["error"]), (status, &json!(error)), "{name}");
}

#[test]
fn each_of_500_tenants_reaches_its_own_api_whatever_its_neighbours_are_called() {
    #[rustfmt::skip]
    let odd_ids = [
        "a b", "a;", "}", "{", "\"", "'", "\\", "#", "$host", "~.*", "*.x", "T1", "a.b", "-a", "日本語", "\u{2028}",
        "{{ fail 1 }}", "x; include missing;", &"x".repeat(128),
    ];
    let keywords = [
        "default",
        "include",
        "hostnames",
        "volatile",
        "no",
        "0123",
        &"x".repeat(63),
    ];
    let odd_subdomains = [
        json!("a\n}"),
        json!("ok\n"),
        json!("$host"),
        json!(""),
        json!(7),
        json!({ "a": [] }),
    ];
    let subdomain =
        |tenant: &str, number, name: Value| with(row(tenant, number), "routing", json!({ "subdomain": name }));
    let Some(mut edge) = Edge::new() else {
        return;
    };
    let mut rows = full_cluster();
    rows.extend(odd_ids.iter().zip(600..).map(|(id, number)| row(id, number)));
    rows.extend(keywords.iter().zip(700..).map(|(id, number)| row(id, number)));
    rows.extend(
        odd_subdomains
            .into_iter()
            .zip(800..806)
            .map(|(name, n)| subdomain(&format!("t{n}"), n, name)),
    );
    rows.extend([
        subdomain("shopkeeper", 900, json!("shop")),
        subdomain("a-latecomer", 901, json!("t1")),
        subdomain("twin-a", 902, json!("twins")),
        subdomain("twin-b", 903, json!("twins")),
        with(row("resting", 904), "state", json!("stopped")),
        with(row("odd-state", 905), "state", json!("live\"; }")),
        with(row("starting", 906), "namespace", json!("no-service-yet")),
    ]);

    let manifests = edge.render(&rows);
    let proxy = edge.start(&manifests);

    for number in (0..TENANTS).chain(800..806) {
        assert_routed(&edge, &format!("t{number}"), "/v3/a%2Fb?token=hush", number);
    }
    for number in 600..600 + odd_ids.len() {
        assert_routed(&edge, &format!("ns-{number}"), "/", number);
    }
    for (name, number) in keywords
        .into_iter()
        .zip(700..)
        .chain([("shop", 900), ("shopkeeper", 900), ("T2", 2)])
    {
        assert_routed(&edge, name, "/healthz", number);
    }
    for name in ["nobody", "twins", "ok", "x.t1", "ns-1"] {
        assert_refused(&edge, name, 404, "unknown_tenant");
    }
    assert_refused(&edge, "resting", 503, "tenant_stopped");
    assert_refused(&edge, "odd-state", 503, "tenant_stopped");
    assert_refused(&edge, "starting", 502, "tenant_unavailable");

    let ignored = manifests.tenant_map("ignored.txt");
    let ids = Vec::from_iter(ignored.lines().map(|line| line.split('"').nth(1).unwrap()));
    assert_eq!(
        ids,
        [
            "a-latecomer",
            "t800",
            "t801",
            "t802",
            "t803",
            "t804",
            "t805",
            "twin-a",
            "twin-b"
        ]
    );
    assert_contains(ignored, "another tenant claims the name t1");
    assert_eq!(edge.admin("/healthz").unwrap(), "ok\n");
    proxy.stop().success();
    assert_contains(&edge.access_log(), r#""namespace":"ns-499""#);
    assert_lacks(&edge.access_log(), "hush");
}

#[test]
fn no_request_fails_while_the_map_changes_or_the_proxy_stops() {
    let Some(mut edge) = Edge::new() else {
        return;
    };
    let mut rows = full_cluster();
    let before = edge.render(&rows);
    rows[0] = row("newcomer", 1000);
    rows[1] = row("t1", 1001);
    rows[2]["state"] = json!("stopped");
    let after = edge.render(&rows);
    assert_eq!(before.deployment(), after.deployment(), "a new map replaces no Pod");
    let proxy = edge.start(&before);
    let (edge, answered) = (&edge, &AtomicUsize::new(0));
    let let_requests_pass = || {
        let goal = answered.load(Ordering::SeqCst) + 50;
        eventually(
            "more answers",
            || answered.load(Ordering::SeqCst),
            |count| *count >= goal,
        );
    };

    thread::scope(|scope| {
        let slow = scope.spawn(|| assert_routed(edge, "t0", "/slow", 0));
        eventually_eq(
            "the slow requests",
            || edge.cluster.slow_arrivals.available_permits(),
            1,
        );

        thread::scope(|scope| {
            // The clients go on for as long as this is held, so a panic ends them too.
            let load = Arc::new(());
            for _ in 0..4 {
                let load = Arc::downgrade(&load);
                scope.spawn(move || {
                    for number in (3..TENANTS).cycle().take_while(|_| load.strong_count() > 0) {
                        assert_routed(edge, &format!("t{number}"), "/", number);
                        answered.fetch_add(1, Ordering::SeqCst);
                    }
                });
            }
            for manifests in [&after, &before, &after, &before, &after] {
                let_requests_pass();
                edge.change_map(&proxy, manifests);
            }
            let_requests_pass();
            assert_routed(edge, "newcomer", "/", 1000);
            assert_routed(edge, "t1", "/", 1001);
            assert_refused(edge, "t0", 404, "unknown_tenant");
            assert_refused(edge, "t2", 503, "tenant_stopped");

            edge.mount_map("map $host $tenant_namespace {");
            proxy.wait_for_log("refused the new tenant map");
            let_requests_pass();
            assert_routed(edge, "newcomer", "/", 1000);
            edge.change_map(&proxy, &before);
        });

        proxy.signal(Signal::TERM);
        eventually_eq("the health check", || edge.admin("/healthz"), None);
        assert!(proxy.is_running() && !slow.is_finished());
        edge.cluster.slow_release.add_permits(1);
    });

    proxy.wait().success();
}
