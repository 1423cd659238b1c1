//! What is read, selected and inherited, with the oddities of nomos that are copied or refused.

use std::os::unix::fs::symlink;

use super::*;
use crate::support::{assert_contains, assert_lacks};

#[test]
fn only_manifests_below_the_four_directories_are_read() {
    let local = |value| format!("---\nmetadata: {{annotations: {{config.kubernetes.io/local-config: {value}}}}}\n");
    let kept = cluster_role("kept, annotations: {config.kubernetes.io/local-config: 'false'}");
    let item = "{apiVersion: v1, kind: Node, metadata: {name: listed}}";
    let mut repo = Repo::new()
        .with(
            "cluster/deep/a.yml",
            &format!("# none\n---\n{}{}{kept}---\n", local("'true'"), local("later")),
        )
        .with(
            "cluster/list.yaml",
            &format!("kind: List\nitems: [{{items: [{item}]}}]"),
        )
        .with(
            "cluster/dashes.yaml",
            &(cluster_role("dashes") + "note: \"a\n ---b\"\n---key: c\n"),
        )
        .with("cluster/empty.json", "");
    for path in [
        "other/a.yaml",
        "a.yaml",
        "cluster/a.YAML",
        "cluster/.github/a.yaml",
        "cluster/.gitlab-ci.yml",
    ] {
        repo = repo.with(path, "[");
    }
    symlink("../a.yaml", repo.0.join("cluster/link.yaml")).unwrap();
    assert_eq!(
        repo.paths(""),
        ["clusterrole_dashes.yaml", "clusterrole_kept.yaml", "node_listed.yaml"]
    );

    let repo = repo.with(
        ".github/tree/system/repo.yaml",
        &own("Repo", "repo", "{version: 1.0.0}"),
    );
    symlink(".github/tree", repo.0.join("linked")).unwrap();
    repo.run("vet --path .github/tree").success();
    repo.run("vet --path linked").success();
    repo.run("vet --path missing").exits(1).says("no such folder");
    repo.with("Kustomization", "")
        .failure(&[])
        .says("can't be a kustomization");
}

#[test]
fn scopes_come_from_the_listing_and_then_from_served_definitions() {
    let listing = "NAME    SHORTNAMES  APIVERSION   NAMESPACED  KIND   VERBS\n\
                   nodes   no          v1           false       Node   [get list]\n\
                   anvils              acme.com/v1  true        Anvil  [get]\n";
    let crd = |served| {
        definition(
            "anvils.acme.com",
            "acme.com",
            &format!("scope: Cluster, versions: [{{name: v1, served: {served}}}]"),
        )
    };
    let repo = Repo::new().with("cluster/a.yaml", &object("acme.com/v1", "Anvil", "a"));
    repo.run("vet").success();
    let repo = repo
        .with("api-resources.txt", listing)
        .with("cluster/crd.yaml", &crd(false));
    repo.fails(&["1039 cluster/a.yaml"]);
    repo.with("cluster/crd.yaml", &crd(true)).run("vet").success();
}

#[test]
fn each_cluster_gets_what_is_selected_for_it() {
    let not_prod = "{selector: {matchExpressions: [{key: env, operator: NotIn, values: [prod]}]}}";
    let repo = Repo::new()
        .with("clusterregistry/a.yaml", &cluster("live, labels: {env: prod}"))
        .with("clusterregistry/s.yaml", &own("ClusterSelector", "not-prod", not_prod))
        .with(
            "cluster/a.yaml",
            &cluster_role(&marked("debug", "cluster-selector: not-prod")),
        )
        .namespace("a", &on_clusters("live , Lab"))
        .with("namespaces/a/a.yaml", &config_map("a"));
    #[rustfmt::skip]
    assert_eq!(repo.paths(""), [
        "defaultcluster/clusterrole_debug.yaml", "lab/a/configmap_a.yaml", "lab/clusterrole_debug.yaml",
        "lab/namespace_a.yaml", "live/a/configmap_a.yaml", "live/namespace_a.yaml",
    ]);
    let repo = repo.without("compiled");
    assert_eq!(
        repo.paths("--clusters live"),
        ["a/configmap_a.yaml", "namespace_a.yaml"]
    );
    repo.run("vet --clusters live,liev")
        .exits(1)
        .says("no cluster \"liev\"")
        .says("it has defaultcluster, Lab, live");

    let repo = repo.with("namespaces/shared.yaml", &config_map("shared"));
    let output = repo.failure(&["1044 namespaces/shared.yaml"]);
    assert_lacks(&output.says("errors for cluster \"defaultcluster\":").stderr, "live");
    repo.run("vet --clusters live,Lab").success();
    repo.run("vet --tenants").success();
}

#[test]
fn cluster_names_that_would_make_bad_directories_are_refused() {
    for (list, words) in [
        ("a,", "cluster \"\""),
        ("../a", "cluster \"../a\""),
        ("a, A", "differ only in case"),
    ] {
        Repo::new()
            .namespace("a", &on_clusters(list))
            .failure(&[])
            .says(words)
            .says("namespaces/a/ns.yaml");
    }
}

#[test]
fn selectors_see_labels_and_depths() {
    let depth = "{mode: static, selector: {matchLabels: {eng.tree.hnc.x-k8s.io/depth: '1'}}}";
    let exists =
        "{selector: {matchExpressions: [{key: env, operator: Exists}, {key: off-duty, operator: DoesNotExist}]}}";
    let repo = Repo::new()
        .with(
            "namespaces/s.yaml",
            &(own("NamespaceSelector", "near", depth) + &own("NamespaceSelector", "env", exists)),
        )
        .with(
            "namespaces/near.yaml",
            &config_map(&marked("near", "namespace-selector: near")),
        )
        .with(
            "namespaces/eng/env.yaml",
            &config_map(&marked("env", "namespace-selector: env")),
        )
        .namespace("eng/a", "labels: {env: x, off-duty: x}")
        .namespace("eng/x/b", "labels: {env: ''}")
        .namespace("eng/x/eng/c", "")
        .namespace("d", "labels: {env: x}");
    let objects: Vec<_> = repo.paths("").into_iter().filter(|path| path.contains('/')).collect();
    assert_eq!(
        objects,
        ["a/configmap_near.yaml", "b/configmap_env.yaml", "c/configmap_near.yaml"]
    );
}

#[test]
fn an_abstract_directory_is_not_the_namespace_of_the_same_name() {
    let repo = Repo::new()
        .namespace("x/eng", &on_clusters("live"))
        .namespace("eng/a", "labels: {env: prod}")
        .with("namespaces/s.yaml", &selector("NamespaceSelector", "s"))
        .with(
            "namespaces/eng/a.yaml",
            &config_map(&marked("selected", "namespace-selector: s")),
        )
        .with("namespaces/eng/b.yaml", &config_map("named, namespace: eng"));
    let files = repo.hydrated("");
    for cluster in ["defaultcluster", "live"] {
        assert_contains(
            &files[&format!("{cluster}/a/configmap_selected.yaml")],
            "  namespace: a\n",
        );
        assert_contains(&files[&format!("{cluster}/a/configmap_named.yaml")], "  namespace: a\n");
    }
}
