//! What tenants inherit. The commands are tested through the binary.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::TenantTree;
use crate::support::tree::Tree;

fn config_map(name: &str, annotations: &str) -> String {
    format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{{annotations}}}}}}}")
}

fn own(kind: &str, name: &str, spec: &str) -> String {
    format!("{{apiVersion: configmanagement.gke.io/v1, kind: {kind}, metadata: {{name: {name}}}, spec: {spec}}}")
}

fn policy(further: &[(&str, String)]) -> Result<TenantTree, String> {
    let selector = |name, labels| {
        own(
            "NamespaceSelector",
            name,
            &format!("{{selector: {{matchLabels: {{{labels}}}}}}}"),
        )
    };
    let selected = |name| config_map(name, &format!("configmanagement.gke.io/namespace-selector: {name}"));
    let on_cluster = |name| config_map(name, &format!("configsync.gke.io/cluster-name-selector: {name}"));
    let files = [
        ("system/repo.yaml", own("Repo", "repo", "{version: 1.0.0}")),
        ("namespaces/all.yaml", config_map("all, namespace: namespaces", "")),
        ("namespaces/default.yaml", on_cluster("defaultcluster")),
        ("namespaces/eu.yaml", on_cluster("eu")),
        ("namespaces/free/.gitkeep", String::new()),
        ("namespaces/paid/s1.yaml", selector("gold", "tier: gold")),
        (
            "namespaces/paid/s2.yaml",
            selector("deep", "paid.tree.hnc.x-k8s.io/depth: '2'"),
        ),
        ("namespaces/paid/gold.yaml", selected("gold")),
        ("namespaces/paid/deep.yaml", selected("deep")),
        ("namespaces/paid/large/gold.yaml", config_map("gold", "")),
        (
            "namespaces/ops/ns.yaml",
            "{apiVersion: v1, kind: Namespace, metadata: {name: ops}}".into(),
        ),
        ("namespaces/ops/docs/README.md", String::new()),
    ];
    let mut tree = Tree::default();
    for (path, text) in files.iter().chain(further) {
        tree.add_file(path, 0, || Ok(text.clone().into_bytes()))?;
    }
    TenantTree::new(&tree)
}

fn labels(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs
        .iter()
        .map(|&(key, value)| (key.to_owned(), value.to_owned()))
        .collect()
}

#[test]
fn a_tenant_inherits_by_its_cluster_group_and_labels() {
    let tree = policy(&[]).unwrap();
    let names = |cluster, group, pairs| {
        let inherited = tree.inherited(cluster, group, "acme", &labels(pairs)).unwrap();
        inherited
            .iter()
            .map(|it| it.object.text_at("metadata.name").unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names("us", "", &[("tier", "gold")]), "all");
    assert_eq!(names("eu", "free", &[]), "all eu");
    assert_eq!(names("us", "paid", &[("tier", "gold")]), "all gold");
    assert_eq!(names("us", "paid/large", &[]), "all deep gold");
    assert_eq!(names("us", "paid", &[("paid.tree.hnc.x-k8s.io/depth", "2")]), "all");
}

#[test]
fn every_tenant_shares_one_cleaned_copy() {
    let tree = Arc::new(policy(&[]).unwrap());
    let shared = Arc::clone(&tree);
    let first = std::thread::spawn(move || shared.inherited("eu", "", "a", &labels(&[])))
        .join()
        .unwrap()
        .unwrap();
    let second = tree.inherited("us", "paid", "b", &labels(&[])).unwrap();
    assert!(Arc::ptr_eq(&first[0], &second[0]));
    assert_eq!(first[0].source, "namespaces/all.yaml");
    assert_eq!(
        first[0].object.to_json()["metadata"],
        serde_json::json!({"name": "all"})
    );
    assert_eq!(first[1].object.to_json()["metadata"], serde_json::json!({"name": "eu"}));
}

#[test]
fn a_tenant_that_can_not_be_placed_is_told_why() {
    let tree = policy(&[]).unwrap();
    for (group, namespace, words) in [
        ("piad", "acme", "such as \"paid\""),
        ("paid/", "acme", "is unknown"),
        ("ops", "acme", "namespaces/ops/ is a namespace"),
        ("ops/docs", "acme", "namespaces/ops/ is a namespace"),
        ("", "ops", "namespaces/ops/ns.yaml declares"),
        ("", "resource-group-system", "Config Sync's own"),
        (
            "paid/large",
            "acme",
            "from both namespaces/paid/gold.yaml and namespaces/paid/large/gold.yaml",
        ),
    ] {
        let error = tree
            .inherited("eu", group, namespace, &labels(&[("tier", "gold")]))
            .unwrap_err();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_bad_tree_is_summed_up_on_one_line() {
    let paths = ["cluster/a.yaml", "cluster/b.yaml", "cluster/c.yaml", "cluster/d.yaml"];
    let error = policy(&paths.map(|path| (path, config_map("a", "")))).err().unwrap();
    assert!(
        error.starts_with("KNV1039: ") && error.contains("(cluster/c.yaml). And 1 more"),
        "{error}"
    );
}
