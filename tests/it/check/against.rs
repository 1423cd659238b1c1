//! `check --against`, with an old set-up in another style.

use std::fs;

use serde_json::{Value, json};

use super::{Site, assert_findings, assert_prints, write_cluster};
use crate::support::write_file;

const BATCHES: &str = r#"
{{- range .Values.tenants }}
---
apiVersion: v1
kind: Namespace
metadata: {name: {{ .namespace }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: {{ .namespace }} }
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: {{ .namespace }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: worker, namespace: {{ .namespace }} }
{{- end }}
"#;

/// Three checkouts side by side, generators in the older syntax, and batches that own their Namespaces.
fn write_old(site: &Site) {
    let old = site.home.join("old");
    for (chart, file, name, template) in [
        ("tenants", "batch-*", "tenants-{{path.basename}}-{{batch}}", BATCHES),
        (
            "edge",
            "networking",
            "{{path[2]}}-networking",
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: tenant-map}",
        ),
    ] {
        let set = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": chart},
            "spec": {
                "generators": [{"git": {"files": [{"path": format!("gke-clusters/clusters/*/{file}-values.yaml")}]}}],
                "template": {"metadata": {"name": name}, "spec": {
                    "destination": {"server": "https://{{path.basename}}.example.com", "namespace": "edge"},
                    "sources": [{"path": chart, "helm": {"valueFiles": ["$state/{{path}}/{{ path.filename }}"]}}, {"ref": "state"}],
                }},
            },
        });
        write_file(
            &old.join(format!("control/sets/{chart}.yml")),
            serde_yaml::to_string(&set).unwrap(),
        );
        write_file(
            &old.join(format!("helm/{chart}/Chart.yaml")),
            format!("apiVersion: v2\nname: {chart}\nversion: 1.0.0"),
        );
        write_file(&old.join(format!("helm/{chart}/templates/all.yaml")), template);
    }
    write_cluster(&old.join("state/gke-clusters/clusters/cluster-0"));
}

fn touched(differences: &Value) -> Vec<Value> {
    let touched = differences
        .as_array()
        .unwrap()
        .iter()
        .filter(|difference| difference["effect"] != "added");
    touched
        .map(|difference| json!([difference["effect"], difference["name"], difference["to"]]))
        .collect()
}

#[test]
fn what_a_replacement_would_rename_delete_move_and_change_is_listed() {
    let Some(site) = Site::small() else { return };
    // The old set-up's fleet stands in.
    fs::remove_dir_all(site.path("argo-production/clusters")).unwrap();
    write_old(&site);

    let report = site.check(&["--against=old", "--json"]).exits(3).json();

    assert_findings(&report, &[]);
    assert_eq!(report["used_sample"], false);
    assert_eq!(
        touched(&report["against"]["applications"]),
        [
            json!(["renamed", "tenants-cluster-0-0", "cluster-0-batch-0"]),
            json!(["changed", "cluster-0-networking", null])
        ]
    );
    assert_eq!(
        touched(&report["against"]["objects"]),
        [
            json!(["deleted", "Deployment tenant-acme/worker on cluster-0", null]),
            json!(["moved", "Namespace tenant-acme on cluster-0", "cluster-0-namespaces"]),
            json!(["moved", "Service tenant-acme/api on cluster-0", "cluster-0-batch-0"]),
            json!(["moved", "Deployment tenant-acme/api on cluster-0", "cluster-0-batch-0"]),
            json!(["changed", "ConfigMap edge/tenant-map on cluster-0", null]),
        ]
    );

    // What does not render must not pass for what does not exist.
    write_file(
        &site.home.join("old/helm/edge/templates/all.yaml"),
        "{{ fail \"broken\" }}",
    );
    let output = site.check(&["--against=old"]);
    assert_prints(
        output.exits(3),
        &[
            "tenants-cluster-0-0 -> cluster-0-batch-0",
            "the comparison is incomplete",
        ],
    );
}

#[test]
fn a_set_up_does_not_differ_from_itself() {
    let Some(site) = Site::small() else { return };
    assert_prints(
        site.check(&["--against=new"]).success(),
        &["Applications: no difference", "Objects: no difference"],
    );
}
