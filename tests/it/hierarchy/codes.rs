//! Each KNV code, with the files that it names. One tree for each stage, since a stage reports all that it finds.

use super::*;

#[test]
fn reading_reports_every_bad_file_and_no_missing_repo() {
    let repo = Repo::new()
        .with("cluster/a.yaml", "a: [")
        .with("cluster/b.yml", "- a list")
        .with("cluster/c.json", r#"{"apiVersion": "v1"}"#)
        .with("cluster/d.json", "{} {}")
        .with("cluster/e.yaml", &object("v1", "' ConfigMap '", "a"))
        .with("cluster/f.yaml", &object("a/b/c", "Node", "a"))
        .with("cluster/g.yaml", &config_map("''"))
        .with("cluster/h.yaml", &config_map("a, labels: [a]"))
        .with("cluster/i.yaml", &(config_map("a") + "status: {phase: Active}"))
        .with(
            "cluster/j.yaml",
            &config_map("a, labels: {a: 1}, annotations: {b: yes}"),
        );
    #[rustfmt::skip]
    repo.failure(&[
        "1045 cluster/i.yaml", "1054 cluster/j.yaml", "1054 cluster/j.yaml",
        "2001 cluster/a.yaml", "2001 cluster/b.yml", "2001 cluster/c.json", "2001 cluster/d.json", "2001 cluster/e.yaml",
        "2010 cluster/f.yaml", "2010 cluster/g.yaml", "2010 cluster/h.yaml",
    ]).says("has a number for a in metadata.labels; quote it");
}

#[test]
fn objects_are_checked_whatever_their_cluster() {
    let nowhere = on_clusters("elsewhere");
    let repo = Repo::new()
        .with("clusterregistry/a.yaml", &cluster(&format!("a, {nowhere}")))
        .with("clusterregistry/b.yaml", &selector("ClusterSelector", "twice"))
        .with("clusterregistry/c.yaml", &selector("ClusterSelector", "twice"))
        .with("cluster/a.yaml", &cluster_role(&marked("a", "managed: enabled")))
        .with("cluster/b.yaml", &cluster_role(&marked("b", "source-path: x")))
        .with(
            "cluster/c.yaml",
            &cluster_role("c, labels: {configsync.gke.io/x: a, a.tree.hnc.x-k8s.io/depth: '1'}"),
        )
        .with(
            "cluster/d.yaml",
            &(cluster_role("a%b") + &cluster_role("'system:Fine'")),
        )
        .with("cluster/e.yaml", &cluster("e"))
        .with("cluster/f.yaml", &own("Sync", "f", "{}"))
        .with(
            "cluster/g.yaml",
            &definition("anvils.configsync.gke.io", "configsync.gke.io", ""),
        )
        .with(
            "cluster/h.yaml",
            &(cluster_role("h, uid: x") + &cluster_role("i, uid: '', creationTimestamp: null")),
        )
        .with("cluster/i.yaml", &definition("anvil", "acme.com", ""))
        .with(
            "cluster/j.yaml",
            &definition("anvils.acme.com", "acme.com", "versions: v1"),
        )
        .with(
            "namespaces/a/a.yaml",
            &config_map(&format!("a, namespace: b, {nowhere}")),
        )
        .with("namespaces/a/b.yaml", &object("v1", "Namespace", "b"))
        .with("namespaces/a/c.yaml", &config_map("Upper"))
        .with("namespaces/a/d.yaml", &object("extensions/v1beta1", "Ingress", "d"))
        .with("namespaces/ns.yaml", &object("v1", "Namespace", "top"))
        .with("namespaces/b.c/a.yaml", &config_map("a, namespace: b.c"))
        .namespace("b.c", "")
        .namespace("resource-group-system", "")
        .namespace("config-management-system/below", "");
    #[rustfmt::skip]
    repo.fails(&[
        "1004 clusterregistry/a.yaml", "1005 cluster/a.yaml", "1009 namespaces/a/a.yaml", "1010 cluster/b.yaml",
        "1011 cluster/c.yaml", "1019 namespaces/ns.yaml", "1020 namespaces/a/b.yaml",
        "1029 clusterregistry/b.yaml clusterregistry/c.yaml",
        "1034 namespaces/config-management-system/", "1034 namespaces/resource-group-system/ns.yaml",
        "1036 cluster/d.yaml", "1036 namespaces/a/c.yaml", "1039 cluster/e.yaml", "1043 cluster/f.yaml",
        "1043 cluster/g.yaml", "1045 cluster/h.yaml", "1048 cluster/i.yaml", "1050 namespaces/a/d.yaml",
        "1055 namespaces/b.c/a.yaml", "1055 namespaces/b.c/ns.yaml", "1057 cluster/c.yaml", "1065 cluster/j.yaml",
    ]);
}

#[test]
fn there_is_exactly_one_repo_of_a_known_version() {
    let with_version = |version| own("Repo", "repo", &format!("{{version: {version}}}"));
    Repo::new().without("system").fails(&["1017 system/"]);
    Repo::new()
        .with("system/b.yaml", &with_version("1.0.0"))
        .fails(&["2012 system/b.yaml system/repo.yaml"]);
    Repo::new()
        .with("system/repo.yaml", &with_version("2.0.0"))
        .fails(&["1027 system/repo.yaml"]);
    Repo::new()
        .with("system/repo.yaml", &with_version("1.0"))
        .fails(&["1006 system/repo.yaml"]);
    Repo::new()
        .with("system/repo.yaml", &(with_version("0.1.0") + "status: {a: b}"))
        .run("vet")
        .success();
}

#[test]
fn a_bad_cluster_selector_hides_the_objects_that_name_one() {
    let both = format!("b, annotations: {{{CM}/cluster-selector: s, {ON_CLUSTERS}: defaultcluster}}");
    let mut repo = Repo::new()
        .with(
            "cluster/a.yaml",
            &cluster_role(&marked("a", "cluster-selector: missing")),
        )
        .with("cluster/b.yaml", &cluster_role(&both));
    repo.fails(&["1013 cluster/a.yaml", "1066 cluster/b.yaml"]);
    for (code, invalid) in [
        (1014, "{}"),
        (1014, "{matchLabels: {'a b': c}}"),
        (1014, "{matchLabels: {a: 'b c'}}"),
        (1014, "{matchExpressions: [{key: a, operator: In}]}"),
        (1014, "{matchExpressions: [{key: a, operator: Exists, values: [b]}]}"),
        (1014, "{matchExpressions: [{key: a, operator: Gt, values: ['1']}]}"),
        (1006, "{matchLabels: {a: true}}"),
    ] {
        repo = repo.with(
            "clusterregistry/s.yaml",
            &own("ClusterSelector", "s", &format!("{{selector: {invalid}}}")),
        );
        repo.fails(&[&format!("{code} clusterregistry/s.yaml")]);
    }
    let repo = Repo::new().with("clusterregistry/c.yaml", &(cluster("c") + "spec: []"));
    repo.failure(&["1006 clusterregistry/c.yaml"])
        .says("errors for cluster \"c\":");
}

#[test]
fn scopes_are_checked_unless_the_listing_is_bad() {
    let selected = marked("a", "namespace-selector: s");
    let repo = Repo::new()
        .namespace("a", "namespace: a")
        .with("cluster/a.yaml", &cluster_role(&selected))
        .with("namespaces/a/a.yaml", &config_map(&selected))
        .with("namespaces/b/a.yaml", &config_map(&format!("{selected}, namespace: b")))
        .with("namespaces/b/s.yaml", &selector("NamespaceSelector", "s"))
        .with("namespaces/s.yaml", &selector("NamespaceSelector", "s"));
    repo.fails(&[
        "1004 cluster/a.yaml",
        "1029 namespaces/b/s.yaml namespaces/s.yaml",
        "1052 namespaces/a/ns.yaml",
        "1053 namespaces/a/a.yaml",
        "1053 namespaces/b/a.yaml",
    ]);
    let repo = repo.with("api-resources.txt", "NAME APIGROUP NAMESPACED KIND\n");
    repo.failure(&["1064 api-resources.txt"]).says("no APIVERSION column");
    let repo = repo.with(
        "api-resources.txt",
        "NAME APIVERSION NAMESPACED KIND\npods v1 yes Pod\n",
    );
    repo.failure(&["1064 api-resources.txt"]).says("line 2");
}

#[test]
fn each_kind_has_its_top_directory() {
    let unknown = object("acme.com/v1", "Anvil", "a");
    let repo = Repo::new()
        .with("cluster/a.yaml", &config_map("a"))
        .with("cluster/b.yaml", &selector("NamespaceSelector", "b"))
        .with("cluster/fine.yaml", &unknown)
        .with("clusterregistry/a.yaml", &unknown)
        .with("namespaces/a.yaml", &cluster_role("a"))
        .with("namespaces/b.yaml", &own("HierarchyConfig", "b", "{}"))
        .with("system/a.yaml", &unknown);
    #[rustfmt::skip]
    repo.fails(&[
        "1039 cluster/a.yaml", "1039 cluster/b.yaml", "1039 clusterregistry/a.yaml", "1039 namespaces/a.yaml",
        "1039 namespaces/b.yaml", "1039 system/a.yaml",
    ]);
}

fn config(entries: &str) -> String {
    own("HierarchyConfig", "config", &format!("{{resources: [{entries}]}}"))
}

#[test]
fn the_directories_and_their_configuration_are_checked() {
    let repo = Repo::new()
        .with("system/a.yaml", &config("{kinds: [Namespace]}, {group: apps}"))
        .with("system/b.yaml", &config("{kinds: [Secret], hierarchyMode: merge}"))
        .with(
            "system/c.yaml",
            &config("{group: rbac.authorization.k8s.io, kinds: [ClusterRole, ClusterRoleBinding]}"),
        )
        .with("system/d.yaml", &config("{kinds: Secret}"))
        .with("cluster/a.yaml", &cluster_role("a"))
        .with("namespaces/lonely/a.yaml", &config_map("a"))
        .namespace("a", "")
        .with("namespaces/a/again.yaml", &object("v1", "Namespace", "a"))
        .with("namespaces/a/s.yaml", &selector("NamespaceSelector", "inside"))
        .with("namespaces/eng/s.yaml", &selector("NamespaceSelector", "s"))
        .with(
            "namespaces/eng2/a.yaml",
            &config_map(&marked("a", "namespace-selector: s")),
        )
        .with(
            "namespaces/eng2/b.yaml",
            &config_map(&marked("b", "namespace-selector: missing")),
        )
        .namespace("eng2/b", "");
    #[rustfmt::skip]
    repo.fails(&[
        "1006 system/d.yaml", "1013 namespaces/eng/s.yaml namespaces/eng2/a.yaml", "1013 namespaces/eng2/b.yaml",
        "1038 namespaces/a/s.yaml", "1041 system/a.yaml", "1041 system/a.yaml", "1042 system/b.yaml",
        "1044 namespaces/lonely/a.yaml", "1046 system/c.yaml", "2012 namespaces/a/again.yaml namespaces/a/ns.yaml",
    ]);
}

#[test]
fn inheritance_is_checked_and_the_last_mode_wins() {
    let dynamic = own(
        "NamespaceSelector",
        "b",
        "{mode: dynamic, selector: {matchLabels: {a: b}}}",
    );
    let repo = Repo::new()
        .with(
            "system/a.yaml",
            &config("{kinds: [ConfigMap, Secret], hierarchyMode: none}, {kinds: [Secret]}"),
        )
        .with("namespaces/a.yaml", &config_map("a"))
        .with("namespaces/b.yaml", &object("v1", "Secret", "b"))
        .with("namespaces/s1.yaml", &own("NamespaceSelector", "a", "{}"))
        .with("namespaces/unused/s2.yaml", &dynamic)
        .with("namespaces/a/own.yaml", &config_map("own"))
        .with("namespaces/a/docs/README.md", "")
        .namespace("a", "")
        .namespace("a/b", "")
        .namespace("a/c/d", "");
    #[rustfmt::skip]
    repo.fails(&[
        "1003 namespaces/a/b/", "1003 namespaces/a/c/", "1007 namespaces/a.yaml", "1014 namespaces/s1.yaml",
        "1014 namespaces/unused/s2.yaml",
    ]);
}

#[test]
fn results_never_collide_and_an_unmanaged_namespace_holds_nothing_managed() {
    let repo = Repo::new()
        .with(
            "namespaces/a.yaml",
            &object("autoscaling/v1", "HorizontalPodAutoscaler", "a"),
        )
        .with(
            "namespaces/a/a.yaml",
            &object("autoscaling/v2", "HorizontalPodAutoscaler", "a"),
        )
        .namespace("a", "")
        .namespace("b", &format!("annotations: {{{CM}/managed: disabled}}"))
        .namespace("x/same", "")
        .namespace("z/same", "");
    repo.fails(&[
        "1029 namespaces/a.yaml namespaces/a/a.yaml",
        "1029 namespaces/x/same/ns.yaml namespaces/z/same/ns.yaml",
        "1056 namespaces/a.yaml",
    ]);
}

#[test]
fn the_threshold_is_off_until_asked_for() {
    let roles: String = (0..1001).map(|n| cluster_role(&format!("r{n}"))).collect();
    let repo = Repo::new().with("cluster/roles.yaml", &roles);
    assert_eq!(errors(repo.run("vet --threshold").exits(1)), ["1070"]);
    for arguments in ["vet", "vet --threshold=1001", "vet --threshold=0"] {
        repo.run(arguments).success();
    }
    assert!(!repo.0.join("compiled").exists());
}
