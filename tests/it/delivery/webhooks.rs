use std::sync::{Arc, Mutex};

use ring::hmac;
use serde_json::{Value, json};

use super::{BATCH, NETWORKING};
use crate::support::http::{Reply, serve};
use crate::support::{GitShim, Signal, World, eventually, hex};

#[test]
fn each_push_is_told_signed_and_tried_again_while_a_silent_webhook_delays_nothing() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&calls);
    let server = serve(None, move |request| {
        if request.target == "/silent" {
            return Reply::Silence;
        }
        let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, b"hush"), &request.body);
        assert_eq!(
            request.header("x-hub-signature-256"),
            format!("sha256={}", hex(tag.as_ref()))
        );
        assert_eq!(request.header("x-github-event"), "push");
        let mut heard = heard.lock().unwrap();
        heard.push(serde_json::from_slice::<Value>(&request.body).unwrap());
        Reply::Send(
            if heard.len() == 1 {
                "503 Service Unavailable"
            } else {
                "200 OK"
            },
            b"Server: x\r\n\r\n".into(),
        )
    });
    let address = format!("http://127.0.0.1:{}", server.port());
    let mut world = World::migrated();
    world.set("argo.webhooks", &format!("{address}/api/webhook"));
    world.set("argo.webhook_secret", "hush");
    world.run(&["render"]).exits(2).says("set argo.repo_url");
    world.set("argo.repo_url", "git@example.com:org/fleet.git");

    let before = world.remote.push_files(&[("README.md", "fleet")]);
    world.db.add_tenant("acme");
    world.render();
    let expected = json!({
        "ref": "refs/heads/main", "before": before, "after": world.remote.tip(),
        "repository": {"html_url": "https://example.com/org/fleet", "default_branch": "main"},
        "commits": [{"modified": [BATCH, NETWORKING]}],
    });
    assert_eq!(*calls.lock().unwrap(), [expected.clone(), expected]);

    let daemon = world.daemon_with(&[("argo.webhooks", &format!("{address}/silent,{address}/api/webhook"))]);
    for tenant in ["globex", "initech"] {
        world.db.add_tenant(tenant);
        world.remote.wait_for_tenant(tenant);
    }
    let tip = world.remote.tip().unwrap();
    eventually(
        "the last push to be told",
        || calls.lock().unwrap().last().unwrap()["after"].clone(),
        |id| *id == tip,
    );
    assert_eq!(
        daemon.metric("fleetrender_webhook_failures_total", &[]),
        Some(0.0),
        "the silent one is still tried"
    );
    world.run(&["wait", "acme"]).exits(2).says("set argo.url");
}

#[test]
fn a_stop_just_after_a_push_still_tells_argo_cd() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&calls);
    // Only a second try gets through, so the stop is sure to come first.
    let server = serve(None, move |request| {
        let mut heard = heard.lock().unwrap();
        heard.push(serde_json::from_slice::<Value>(&request.body).unwrap()["after"].clone());
        let status = if heard.len() == 1 {
            "503 Service Unavailable"
        } else {
            "200 OK"
        };
        Reply::Send(status, b"Server: x\r\n\r\n".into())
    });
    let mut world = World::migrated();
    world.set(
        "argo.webhooks",
        &format!("http://127.0.0.1:{}/api/webhook", server.port()),
    );
    world.set("argo.repo_url", "git@example.com:org/fleet.git");
    world.db.add_tenant("acme");
    let shim = GitShim::default();
    let push = shim.after("push");
    let daemon = world.fleetrender(&["run"]).shim(&shim).daemon();
    push.wait_until_reached();

    daemon.signal(Signal::TERM);
    push.open();

    daemon.wait().success();
    let tip = json!(world.remote.tip());
    assert_eq!(*calls.lock().unwrap(), [tip.clone(), tip]);
}
