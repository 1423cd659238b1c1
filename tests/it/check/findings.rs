//! A failing example of each finding.

use std::fs;

use super::{CLUSTER, Site, assert_findings, assert_prints, batch_file};

const SETS: &str = "argo-production/app/Applicationset.yaml";
const MAP: &str = "argo-source/base_networking/templates/tenant-map.yaml";
const THE_MAP: &str = "ConfigMap edge/tenant-map on cluster-0";

#[test]
fn the_budget_that_stopped_every_tenant_map_is_found_with_its_file_object_and_fix() {
    const FILE: &str = "argo-source/base_networking/templates/dns.yaml";
    const BUDGET: &str = "PodDisruptionBudget kube-system/kube-dns on cluster-0";
    let Some(site) = Site::small() else { return };
    site.write(
        FILE,
        "apiVersion: policy/v1\nkind: PodDisruptionBudget\nmetadata: {name: kube-dns, namespace: kube-system}",
    );
    site.replace(MAP, r#"sync-wave: "-1""#, r#"sync-wave: "0""#);

    let report = site.check(&["--json"]).exits(3).json();

    assert_findings(
        &report,
        &[
            ["no-wave", FILE, BUDGET, "wave 0", "argocd.argoproj.io/sync-wave"],
            [
                "autopilot-namespace",
                FILE,
                BUDGET,
                "kube-system",
                "a namespace of yours",
            ],
            ["ahead-of-map", MAP, THE_MAP, "still shows Healthy", "wave -1"],
        ],
    );
    assert_eq!(report["findings"][0]["application"], "cluster-0-networking");
    assert_prints(
        site.check(&[]).exits(3),
        &[&format!("no-wave {FILE}\n  {BUDGET}"), "fix: add the", "3 findings"],
    );
}

#[test]
fn mistakes_in_charts_are_each_found_once() {
    const FILE: &str = "argo-source/base_networking/templates/extras.yaml";
    const TENANTS: &str = "argo-source/base/templates/tenants.yaml";
    const NAMESPACES: &str = "argo-source/namespaces/templates/namespaces.yaml";
    let Some(site) = Site::small() else { return };
    let requests = "{resources: {requests: {cpu: 63m, memory: 500Mi}}}";
    site.write(
        "argo-production/values/base.yaml",
        &format!("ownNamespace: true\napi: {requests}\nderiver: {requests}"),
    );
    site.replace(MAP, "\ndata:\n", "\ndata:\n  padding: {{ repeat 900000 \"x\" }}\n");
    let long = "x".repeat(64);
    let extras = [
        ("Role", "early", "-2", "", ""),
        ("RoleBinding", "beside", "-1", "", ""),
        ("ServiceAccount", "hook", "5", ", argocd.argoproj.io/hook: PreSync", ""),
        ("Service", &long, "0", "", ""),
        ("Secret", "random", "0", "", "stringData: {key: x{{ randAlphaNum 20 }}}"),
        ("Pod", "vague", "0", "", "spec: {containers: [{name: main}]}"),
    ];
    let extras = extras.map(|(kind, name, wave, more, rest)| {
        let annotations = format!("{{argocd.argoproj.io/sync-wave: '{wave}'{more}}}");
        format!("apiVersion: v1\nkind: {kind}\nmetadata: {{name: {name}, annotations: {annotations} }}\n{rest}\n")
    });
    site.write(FILE, &extras.join("---\n"));

    let report = site.check(&["--json"]).exits(3).json();

    let drift = "from 63m and 500Mi to 76m and 500Mi";
    assert_findings(
        &report,
        &[
            [
                "autopilot-requests",
                TENANTS,
                "Deployment tenant-acme/api on cluster-0",
                drift,
                "request 76m",
            ],
            [
                "autopilot-requests",
                FILE,
                "Pod edge/vague on cluster-0",
                "container main",
                "both cpu and memory",
            ],
            [
                "ahead-of-map",
                FILE,
                "Role edge/early on cluster-0",
                "wave -2",
                "after -1",
            ],
            [
                "ahead-of-map",
                FILE,
                "RoleBinding edge/beside on cluster-0",
                "wave -1",
                "after -1",
            ],
            [
                "ahead-of-map",
                FILE,
                "ServiceAccount edge/hook on cluster-0",
                "PreSync",
                "PostSync",
            ],
            [
                "name-too-long",
                FILE,
                &format!("Service edge/{long} on cluster-0"),
                "64 characters",
                "shorten",
            ],
            [
                "unstable-output",
                FILE,
                "Secret edge/random on cluster-0",
                "two runs",
                "random",
            ],
            ["map-size", MAP, THE_MAP, "85% of the 1048576", "fewer tenants"],
            [
                "two-owners",
                NAMESPACES,
                "Namespace tenant-acme on cluster-0",
                "cluster-0-batch-0",
                "one place",
            ],
        ],
    );
    assert_eq!(report["findings"][0]["count"], 2, "the API stands for the deriver too");
}

#[test]
fn mistakes_in_values_files_and_applications_are_each_found_once() {
    let Some(site) = Site::small() else { return };
    let [copy, nested, networking] = [
        "batch-0-copy-values.yaml",
        "old/batch-0-values.yaml",
        "networking-values.yaml",
    ]
    .map(|name| format!("{CLUSTER}/{name}"));
    let backup = format!("{CLUSTER}.bak/batch-0-values.yaml");
    for stray in [&copy, &nested, &backup] {
        site.write(stray, &batch_file("cluster-0", 0, "acme"));
    }
    site.write(
        &format!("{CLUSTER}/batch-1-values.yaml"),
        &batch_file("cluster-0", 1, "globex"),
    );
    let broken = "argo-production/clusters/cluster-1/batch-0-values.yaml";
    fs::copy(
        site.path("argo-production/optional/loki.yaml"),
        site.path("argo-production/app/loki.yaml"),
    )
    .unwrap();
    site.write(broken, "tenants: [");
    site.replace(SETS, "}}-namespaces\"", &format!("}}}}-{}\"", "n".repeat(44)));
    site.replace(SETS, "ServerSideApply=true, ", "");
    site.replace(MAP, "argocd.argoproj.io/sync-options: ServerSideApply=true", "");
    site.replace(MAP, "\ndata:\n", "\ndata:\n  padding: {{ repeat 220000 \"x\" }}\n");

    assert_findings(
        &site.check(&["--json"]).exits(3).json(),
        &[
            ["stray-file", &copy, "", "would become an Application", "delete it"],
            ["stray-file", &nested, "", "would become an Application", "delete it"],
            ["stray-file", &backup, "", "would become an Application", "delete it"],
            [
                "two-owners",
                "argo-production/optional/loki.yaml",
                "",
                "two Applications have this name",
                "own name",
            ],
            [
                "values-file",
                broken,
                "",
                "stops its whole ApplicationSet",
                "restore it",
            ],
            [
                "files-disagree",
                &networking,
                "tenant globex",
                "deletes its Namespace tenant-globex",
                "revert",
            ],
            ["name-too-long", SETS, "", "54 characters", "shorten"],
            ["map-size", MAP, THE_MAP, "of the 262144", "ServerSideApply=true"],
        ],
    );
}

#[test]
fn values_that_no_generator_reads_and_charts_that_fail_are_found() {
    let Some(site) = Site::small() else { return };
    // Where a daemon without git.path writes.
    fs::rename(site.path("argo-production/clusters"), site.path("clusters")).unwrap();
    fs::remove_file(site.path("argo-production/values/base.yaml")).unwrap();
    site.write("argo-production/values/base_networking.yaml", "domain: Not A Domain");

    assert_findings(
        &site.check(&["--json"]).exits(3).json(),
        &[
            [
                "unused-values",
                "clusters",
                "",
                "clusters/cluster-0/batch-0-values.yaml",
                "git.path",
            ],
            ["render", SETS, "", "values/base.yaml is not here", "add the file"],
            [
                "render",
                "argo-source/base_networking",
                "",
                "not a lowercase DNS name",
                "correct the chart",
            ],
        ],
    );
}
