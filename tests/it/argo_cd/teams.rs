//! The output of `init --teams` and of `apps`, on a real Argo CD.

use std::collections::BTreeMap;
use std::fs;
use std::time::Duration;

use serde_json::{Value, json};

use super::cluster::{self, Objects, owner};
use crate::support::{Invocation, Lab, Remote, eventually_within, write_file};

const AGENT: &str = "Application/argocd/observability-agent";
const HANDOVER: &str = "parameters:
  syn:
    teams:
      observability: {instances: [~observability-agent]}
      sre: {instances: [observability-agent]}
";

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn a_new_team_appears_by_itself_and_is_handed_an_instance_with_the_same_objects() {
    let Some(lab) = Lab::enter() else { return };
    let remote = Remote::default();
    std::os::unix::fs::symlink(remote.path(), lab.git_root.join("fleet.git")).unwrap();
    let url = format!("{}/fleet.git", lab.git_url);
    cluster::declare(&lab, "repository", "fleet", json!({"type": "git", "url": url}));

    let tip = remote.push_edit("Add the set-up", |root| {
        Invocation::new(root, &["init", ".", "--teams", "--repo-url", &url])
            .run()
            .success();
        // The harder case: with the finalizer, losing the Application would lose its objects too.
        let components = root.join("argo-production/inventory/components.yaml");
        write_file(
            &components,
            fs::read_to_string(&components)
                .unwrap()
                .replace("finalizers: null", "labels: null"),
        );
        apps(root, &url, &[]);
    });
    lab.apply(&remote.file("argo-production/app-of-apps.yaml"));
    let before = settle(&lab, &tip, "observability");
    assert_eq!(
        before.get(AGENT)["metadata"]["finalizers"],
        json!(["resources-finalizer.argocd.argoproj.io"])
    );
    assert!(
        uids(&before).keys().any(|key| key.starts_with("DaemonSet/")),
        "{:?}",
        uids(&before)
    );
    assert_eq!(before.get("Application/argocd/fleetrender")["spec"]["project"], "syn");

    let tip = remote.push_edit("Hand the agent over", |root| {
        write_file(&root.join("handover.yaml"), HANDOVER);
        apps(root, &url, &["handover.yaml"]);
    });
    let after = settle(&lab, &tip, "sre");
    assert_eq!(uids(&after), uids(&before));

    // Two Applications that fought over the team's project and root would have synced again by now.
    let later = settle(&lab, &remote.push_files(&[("README.md", "later")]), "sre");
    for name in ["teams", "root", "team-roots", "root-sre"] {
        let history = |objects: &Objects| objects.get(&format!("Application/argocd/{name}"))["status"].clone();
        let [after, later] = [&after, &later].map(|objects| history(objects)["operationState"]["startedAt"].clone());
        assert!(
            after.is_string() && after == later,
            "{name} synced at {after}, and at {later}"
        );
    }
    for leftover in [
        "Application/argocd/root-observability",
        "AppProject/argocd/observability",
    ] {
        assert_eq!(
            later.get(leftover)["metadata"]["uid"],
            before.get(leftover)["metadata"]["uid"]
        );
    }
}

fn apps(root: &std::path::Path, url: &str, more_inventory: &[&str]) {
    let files = [
        "argo-production/inventory/components.yaml",
        "argo-production/inventory/teams.yaml",
    ];
    let command = ["apps", "--repo-url", url, "--out=argo-production/teams", "--inventory"];
    Invocation::new(root, &[&command, &files[..], more_inventory].concat())
        .run()
        .success();
}

/// Of the agent's Application and its objects, unless they are being deleted.
fn uids(objects: &Objects) -> BTreeMap<&String, &Value> {
    let own = objects
        .0
        .iter()
        .filter(|(key, object)| *key == AGENT || owner(object) == "observability-agent");
    let living = own.filter(|(_, object)| object["metadata"]["deletionTimestamp"].is_null());
    living.map(|(key, object)| (key, &object["metadata"]["uid"])).collect()
}

/// Waits until `team` has the agent, and every Application that leads to it is at rest at `tip`.
#[track_caller]
fn settle(lab: &Lab, tip: &str, team: &str) -> Objects {
    let root = format!("root-{team}");
    let look = || {
        std::thread::sleep(Duration::from_millis(500));
        let all = lab.get(&[
            "applications,appprojects,daemonsets,configmaps,serviceaccounts,clusterroles",
            "-A",
        ]);
        Objects(
            all["items"]
                .as_array()
                .unwrap()
                .iter()
                .map(|object| (cluster::key(object), object.clone()))
                .collect(),
        )
    };
    eventually_within(
        Duration::from_secs(240),
        &format!("{team} to have the agent at {tip}"),
        look,
        |objects| {
            let is_synced = |name| super::pipeline::is_synced(objects.get(&format!("Application/argocd/{name}")), tip);
            ["teams", "root", "team-roots", &root, "observability-agent"]
                .into_iter()
                .all(is_synced)
                && objects.get(AGENT)["spec"]["project"] == team
                && owner(objects.get(AGENT)) == root
                && owner(objects.get(&format!("AppProject/argocd/{team}"))) == root
        },
    )
}
