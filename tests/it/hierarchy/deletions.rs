//! `hierarchy diff`.

use std::process::Command;

use super::*;
use crate::support::{assert_contains, run};

const DETACHED: &str = "annotations: {client.lifecycle.config.k8s.io/deletion: detach}";

fn diff(old: &Repo, new: &Repo, flags: &[&str]) -> Output {
    hierarchy(&new.0, &[&["diff", old.0.to_str().unwrap(), "."], flags].concat())
}

fn listed(output: &Output, cluster: usize, list: &str) -> Vec<String> {
    let describe = |gone: &serde_json::Value| {
        let [kind, namespace, name] = ["kind", "namespace", "name"].map(|key| gone[key].as_str().unwrap_or_default());
        format!("{kind} {namespace}/{name}")
    };
    output.json()["clusters"][cluster][list]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

#[test]
fn deletions_are_listed_with_namespaces_first() {
    let old = Repo::new()
        .with(
            "cluster/a.yaml",
            &(cluster_role("a") + &cluster_role(&marked("unmanaged", "managed: disabled"))),
        )
        .with("namespaces/eng/a.yaml", &config_map("inherited"))
        .with(
            "namespaces/renamed/a.yaml",
            &config_map(&format!("detached, {DETACHED}")),
        )
        .with(
            "namespaces/default/a.yaml",
            &(config_map("a") + &config_map(&format!("detached, {DETACHED}"))),
        )
        .namespace("eng/moved", "")
        .namespace("renamed", "")
        .namespace("default", "");
    let new = Repo::new().namespace("ops/moved", "").namespace("new-name", "");
    let output = diff(&old, &new, &["--json"]);
    #[rustfmt::skip]
    assert_eq!(listed(output.exits(3), 0, "deleted"), [
        "Namespace /renamed", "ClusterRole /a", "ConfigMap default/a", "ConfigMap moved/inherited",
        "ConfigMap renamed/detached",
    ]);
    assert_eq!(
        listed(&output, 0, "left_in_place"),
        [
            "Namespace /default",
            "ClusterRole /unmanaged",
            "ConfigMap default/detached"
        ]
    );
    assert_contains(
        &diff(&old, &new, &[]).exits(3).stdout,
        "defaultcluster: 1 Namespace and 4 other objects would be deleted\n  \
         delete  Namespace renamed, and everything in it (namespaces/renamed/ns.yaml)\n",
    );
    assert_contains(&diff(&new, &Repo::new(), &[]).exits(1).stdout, "KNV2006");
    diff(&old, &new.without("system"), &[])
        .exits(1)
        .says("at \".\" is not valid")
        .says("KNV1017");
}

#[test]
fn a_cluster_that_is_no_longer_declared_loses_only_what_its_labels_selected() {
    let base = || {
        Repo::new()
            .with("clusterregistry/s.yaml", &selector("ClusterSelector", "s"))
            .namespace("prod", &format!("annotations: {{{CM}/cluster-selector: s}}"))
            .namespace("everywhere", "")
    };
    let old = base().with("clusterregistry/a.yaml", &cluster("live, labels: {env: prod}"));
    assert_eq!(
        listed(diff(&old, &base(), &["--json"]).exits(3), 1, "deleted"),
        ["Namespace /prod"]
    );
    diff(&old, &base(), &["--clusters", "defaultcluster"]).success();
}

#[test]
fn either_side_may_be_a_revision_of_the_path() {
    let repo = Repo::new()
        .with("config/system/repo.yaml", &own("Repo", "repo", "{version: 1.0.0}"))
        .with("config/namespaces/eng/a/ns.yaml", &object("v1", "Namespace", "a"));
    let git = |arguments: &str| {
        let mut command = Command::new("git");
        command.args([
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@localhost",
            "-c",
            "commit.gpgsign=false",
        ]);
        run(command.args(arguments.split(' ')).current_dir(&*repo.0)).success();
    };
    [
        "init",
        "add .",
        "commit -m first",
        "mv config/namespaces/eng config/namespaces/ops",
        "commit -m second",
    ]
    .into_iter()
    .for_each(git);
    assert_eq!(
        repo.run("diff --path config HEAD~ HEAD").success().stdout,
        "Nothing would be deleted.\n"
    );
    let repo = repo.without("config/namespaces");
    assert_contains(
        &repo.run("diff --path config HEAD").exits(3).stdout,
        "(namespaces/ops/a/ns.yaml)",
    );
    repo.run("diff HEAD").success();
    repo.run("diff --path config nowhere")
        .exits(1)
        .says("\"nowhere\" is no folder");
}
