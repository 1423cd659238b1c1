//! The files: their bytes, their names, their order, and what a run leaves alone.

use std::fs;

use super::*;

#[test]
fn objects_are_cleaned_and_encoded_as_by_nomos() {
    let metadata = format!("a, creationTimestamp: null, labels: {{}}, annotations: {{{CM}/managed: disabled}}");
    let repo = Repo::new()
        .namespace(
            "default",
            "annotations: {configsync.gke.io/deletion-propagation-policy: Orphan}",
        )
        .with(
            "namespaces/a.yaml",
            &(config_map(&metadata) + "status: {}\nextra: [a<b, 3.0, 'no']"),
        );
    let files = repo.hydrated("--no-api-server-check --source-format=hierarchy --api-server-timeout 5s");
    assert_eq!(
        files["namespace_default.yaml"],
        "---\napiVersion: v1\nkind: Namespace\nmetadata:\n  annotations:\n    \
         client.lifecycle.config.k8s.io/deletion: detach\n  name: default\n"
    );
    assert_eq!(
        files["default/configmap_a.yaml"],
        "---\napiVersion: v1\nextra:\n- a<b\n- 3\n- \"no\"\nkind: ConfigMap\nmetadata:\n  annotations:\n    \
         configmanagement.gke.io/managed: disabled\n  name: a\n  namespace: default\n"
    );
    let json = &repo.hydrated("--format json")["default/configmap_a.json"];
    assert!(
        json.contains("[\n\t\t\t\t\"a\\u003cb\",\n\t\t\t\t3,\n") && json.ends_with("\"List\"\n}"),
        "{json}"
    );
    repo.run("vet --source-format=unstructured").exits(1).says("hierarchy");
    repo.run("hydrate --format xml").exits(1).says("yaml, json");
}

#[test]
fn objects_that_would_share_a_path_get_their_group_and_then_share_a_file() {
    let repo = Repo::new()
        .with(
            "cluster/a.yaml",
            &(object("v1", "Node", "a") + &object("acme.com/v1", "Node", "a")),
        )
        .with("cluster/b.yaml", &(cluster_role("view") + &cluster_role("View")));
    let (files, shared) = (repo.hydrated(""), "clusterrole.rbac.authorization.k8s.io_view.yaml");
    assert_eq!(
        Vec::from_iter(files.keys()),
        [shared, "node._a.yaml", "node.acme.com_a.yaml"]
    );
    assert_eq!(files[shared].matches("---\n").count(), 2);
    assert_eq!(repo.without("cluster").paths(""), [""; 0]);
}

#[test]
fn flat_output_is_one_cluster_in_depth_first_order() {
    let repo = Repo::new()
        .with("cluster/b.yaml", &cluster_role("first-by-name"))
        .with("cluster/a.yaml", &cluster_role("second-by-name"))
        .with("namespaces/a.yaml", &config_map("top"))
        .with("namespaces/a/a.yaml", &config_map("middle"))
        .with(
            "namespaces/a/z/a.yaml",
            &(object("v1", "Secret", "secret") + &config_map("own")),
        )
        .namespace("a-b", "")
        .namespace("a/z", "");
    repo.run("hydrate --flat --output out/all.yaml").success();
    let text = fs::read_to_string(repo.0.join("out/all.yaml")).unwrap();
    let names: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("  name: ")).collect();
    assert_eq!(
        names,
        [
            "second-by-name",
            "first-by-name",
            "own",
            "z",
            "secret",
            "top",
            "middle",
            "a-b",
            "top"
        ]
    );
    assert_eq!(
        repo.run("hydrate --flat --format json --output /dev/stdout").json()["items"][8]["kind"],
        "ConfigMap"
    );
    repo.run("hydrate --flat --output out").exits(1).says("is not a file");
    repo.with("clusterregistry/a.yaml", &cluster("a"))
        .run("hydrate --flat")
        .exits(1)
        .says("defaultcluster, a");
}

#[test]
fn only_our_own_stale_files_are_removed() {
    let repo = Repo::new()
        .with("namespaces/a.yaml", &config_map("a"))
        .namespace("a", "")
        .namespace("b", "");
    let repo = repo.namespace("c", "");
    let first = repo.hydrated("");
    let repo = repo
        .with("compiled/README.md", "mine")
        .with("compiled/copy.yaml", &first["namespace_b.yaml"])
        .with("compiled/b/configmap_mine.yaml", &config_map("mine, namespace: b"))
        .without("namespaces/b")
        .without("namespaces/c");
    repo.run("vet --keep-output").success().says("removed 4 stale files");
    assert!(!repo.0.join("compiled/c").exists());
    let expected = [
        "README.md",
        "a/configmap_a.json",
        "b/configmap_mine.yaml",
        "copy.yaml",
        "namespace_a.json",
    ];
    assert_eq!(repo.paths("--format json"), expected);
}

#[test]
fn a_failed_run_leaves_the_output_as_it_was() {
    let repo = Repo::new()
        .with("clusterregistry/a.yaml", &cluster("live"))
        .namespace("old", "");
    repo.run("hydrate").success();
    let mut repo = repo.without("namespaces").namespace("new", "");
    for (path, text, words) in [
        (
            "cluster/a.yaml",
            cluster_role(&format!("a, {}", on_clusters("live"))).repeat(2),
            "KNV1029",
        ),
        ("cluster/a.yaml", cluster_role(&"z".repeat(300)), "too long"),
        ("compiled/live/namespace_new.yaml/mine", String::new(), "is not a file"),
    ] {
        repo = repo.with(path, &text);
        let before = read_folder(&repo.0);
        repo.run("hydrate").exits(1).says(words);
        assert_eq!(read_folder(&repo.0), before);
    }
    repo.run("hydrate --output fresh/out").exits(1);
    assert!(!repo.0.join("fresh").exists());
    for output in [".", "..", "namespaces/out", "missing/../cluster"] {
        repo.run(&format!("hydrate --output {output}"))
            .exits(1)
            .says("overlaps");
    }
}

#[test]
fn a_run_for_some_clusters_keeps_the_files_of_the_others() {
    let repo = Repo::new()
        .with("clusterregistry/a.yaml", &(cluster("live") + &cluster("test")))
        .namespace("old", "");
    let all = repo.paths("");
    assert_eq!(
        repo.paths("--clusters live"),
        [&all[..2], &["namespace_old.yaml".to_owned()], &all[2..]].concat()
    );

    let repo = repo.without("namespaces").namespace("new", "");
    let some = [
        "defaultcluster/namespace_old.yaml",
        "live/namespace_new.yaml",
        "namespace_old.yaml",
        "test/namespace_new.yaml",
    ];
    assert_eq!(repo.paths("--clusters live,test"), some);
}

#[test]
fn standard_output_is_appended_to() {
    let repo = Repo::new().namespace("a", "").with("all.txt", "first\n");
    let hydrate = Invocation::new(&repo.0, &["hierarchy", "hydrate", "--flat", "--output", "/dev/stdout"]);
    crate::support::run(&mut hydrate.command(&["sh", "-c", r#""$0" "$@" >> all.txt"#])).success();
    assert!(
        fs::read_to_string(repo.0.join("all.txt"))
            .unwrap()
            .starts_with("first\n---\n")
    );
    crate::support::run(&mut hydrate.command(&["sh", "-c", r#""$0" "$@" > all.txt 2>&1"#])).success();
    assert!(
        fs::read_to_string(repo.0.join("all.txt"))
            .unwrap()
            .starts_with("---\napiVersion")
    );
}
