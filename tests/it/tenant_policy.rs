//! Policy that tenants inherit from a hierarchy on the branch.

use std::process::Command;

use crate::support::{Scratch, World, assert_contains, assert_lacks, place, require_program, run, write_file};

const NETWORKING: &str = "clusters/cluster-0/networking-values.yaml";
const SELECTED: &str = "
apiVersion: configmanagement.gke.io/v1
kind: NamespaceSelector
metadata: {name: audited}
spec: {selector: {matchLabels: {audited: 'true'}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: audit, annotations: {configmanagement.gke.io/namespace-selector: audited}}
data: {level: 'on'}
";

/// The scaffold's example, with each tenant's `name` as its group. acme has the label `audited`.
fn inheriting(groups: &[(&str, &str)]) -> World {
    let mut world = World::migrated();
    world.remote.push_edit("Scaffold", |root| {
        world.run(&["init", root.to_str().unwrap(), "--hierarchy"]).success();
        write_file(&root.join("hierarchy/namespaces/audit.yaml"), SELECTED);
    });
    let query = r#"select f.*, nullif(t.name, '') as group, jsonb_build_object('audited', t.id = 'acme') as labels
                   from groudon.fleet f join groudon.tenants t on t.id = f.tenant"#;
    world.set("source.query", query);
    world.set("hierarchy.dir", "hierarchy");
    groups.iter().for_each(|(tenant, group)| join(&world, tenant, group));
    world.render();
    world
}

fn join(world: &World, tenant: &str, group: &str) {
    world.db.add_tenant(tenant);
    regroup(world, tenant, group);
}

fn regroup(world: &World, tenant: &str, group: &str) {
    world.db.sql(&format!(
        "update groudon.tenants set name = '{group}' where id = '{tenant}'"
    ));
}

fn inherited(world: &World, tenant: &str) -> Vec<String> {
    let section = &world.remote.yaml(NETWORKING)["fleetrender"];
    let names = section["policies"][section["inherits"][tenant].as_str().unwrap()]
        .as_sequence()
        .unwrap();
    names
        .iter()
        .map(|name| name.as_str().unwrap().rsplit_once('/').unwrap().0.to_owned())
        .collect()
}

#[test]
fn tenants_inherit_by_group_and_label_and_each_object_is_written_once() {
    let world = inheriting(&[
        ("acme", "paid/enterprise"),
        ("bolt", "free"),
        ("core", "free"),
        ("dune", ""),
    ]);
    assert_eq!(
        inherited(&world, "acme"),
        [
            "ConfigMap/audit",
            "LimitRange/limits",
            "ResourceQuota/paid",
            "RoleBinding/support"
        ]
    );
    assert_eq!(inherited(&world, "bolt"), ["LimitRange/limits", "ResourceQuota/free"]);
    assert_eq!(inherited(&world, "dune"), ["LimitRange/limits"]);
    assert_eq!(world.remote.file(NETWORKING).matches("kind: \"LimitRange\"").count(), 1);
    assert_contains(&world.run(&["render"]).success().stdout, "Nothing to commit");
    let why = world.run(&["why", "acme", "--json"]).success().json();
    assert_eq!(
        (&why["verdict"], &why["inherits"]["ResourceQuota/paid"]),
        (&"published".into(), &"namespaces/paid/quota.yaml".into())
    );

    regroup(&world, "bolt", "paid");
    world.render();
    assert_eq!(inherited(&world, "bolt"), ["LimitRange/limits", "ResourceQuota/paid"]);
    assert_contains(
        &world.remote.last_commit().message,
        &format!(
            "bolt ({}): policy.ResourceQuota/free, policy.ResourceQuota/paid",
            place(0, 0)
        ),
    );

    let tidy = world.remote.file(NETWORKING);
    world.remote.push_files(&[(NETWORKING, &tidy.replace("64Gi", "640Gi"))]);
    world.render();
    assert_eq!(world.remote.file(NETWORKING), tidy);
}

#[test]
fn an_unknown_group_holds_its_tenant_with_its_old_objects() {
    let world = inheriting(&[("acme", "free"), ("bolt", "free")]);
    regroup(&world, "acme", "fre");
    let quota = world
        .remote
        .file("hierarchy/namespaces/free/quota.yaml")
        .replace("4Gi", "5Gi");
    world
        .remote
        .push_files(&[("hierarchy/namespaces/free/quota.yaml", &quota)]);
    world.run(&["render"]).exits(3).says("acme").says("fre");
    let file = world.remote.file(NETWORKING);
    assert!(file.contains("\"4Gi\"") && file.contains("\"5Gi\""), "{file}");
}

#[test]
fn a_tree_that_fails_vet_keeps_the_published_policy() {
    let mut world = inheriting(&[("acme", "free"), ("bolt", "paid"), ("core", "paid")]);
    let policy = |world: &World| world.remote.yaml(NETWORKING)["fleetrender"].clone();
    let before = policy(&world);
    world
        .remote
        .push_files(&[("hierarchy/namespaces/paid/quota.yaml", "kind: [")]);
    world.db.update_instance("bolt", "status = 'stopped'");
    world.run(&["render"]).exits(3).says("KNV2001");
    assert_contains(&world.db.slot().last_error.unwrap(), "namespaces/paid/quota.yaml");
    join(&world, "dune", "free");
    world.run(&["render"]).exits(3).says("dune");
    assert_eq!(policy(&world), before);
    assert_eq!(world.remote.yaml(NETWORKING)["tenants"]["bolt"]["state"], "stopped");

    world.set("hierarchy.dir", "");
    world.render();
    assert_lacks(&world.remote.file(NETWORKING), "fleetrender:");
    assert_eq!(world.db.slot().last_error, None);
}

#[test]
fn the_scaffolds_chart_puts_a_copy_in_each_heirs_namespace() {
    let Some(helm) = require_program("helm") else { return };
    let (world, checkout) = (inheriting(&[("acme", "paid"), ("bolt", "free")]), Scratch::default());
    world
        .remote
        .files()
        .iter()
        .for_each(|(path, bytes)| write_file(&checkout.join(path), bytes));
    let output = run(Command::new(helm).current_dir(&*checkout).args([
        "template",
        "argo-source/namespaces",
        "--values",
        NETWORKING,
    ]));
    let objects = output
        .success()
        .stdout
        .split("\n---")
        .filter_map(|text| serde_yaml::from_str::<serde_json::Value>(text).ok());
    let mut quotas: Vec<_> = objects
        .filter(|object| object["kind"] == "ResourceQuota")
        .map(|quota| {
            format!(
                "{} {}",
                quota["metadata"]["namespace"], quota["spec"]["hard"]["requests.cpu"]
            )
        })
        .collect();
    quotas.sort();
    assert_eq!(quotas, [r#""tenant-acme" "16""#, r#""tenant-bolt" "2""#]);
}

#[test]
fn a_lost_networking_file_is_rebuilt_with_the_policy_that_it_had() {
    let world = inheriting(&[("acme", "paid"), ("bolt", "free")]);
    let whole = world.remote.file(NETWORKING);
    regroup(&world, "acme", "unknown");
    world
        .remote
        .push_edit("Delete", |root| std::fs::remove_file(root.join(NETWORKING)).unwrap());
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.file(NETWORKING), whole);

    world.remote.push_files(&[
        (NETWORKING, "<<<<<<< ours"),
        ("hierarchy/namespaces/limits.yaml", "kind: ["),
    ]);
    world.run(&["render"]).exits(3);
    assert_eq!(world.remote.file(NETWORKING), whole);
}

#[test]
fn a_renamed_folder_or_a_link_prunes_nothing() {
    let world = inheriting(&[("acme", ""), ("bolt", "")]);
    let whole = world.remote.file(NETWORKING);
    world.remote.push_edit("Rename", |root| {
        std::fs::rename(root.join("hierarchy/namespaces"), root.join("moved")).unwrap()
    });
    world.run(&["render"]).exits(3).says("has no file");
    world.remote.push_edit("Link", |root| {
        std::os::unix::fs::symlink("../moved", root.join("hierarchy/namespaces")).unwrap()
    });
    world.run(&["render"]).exits(3).says("is a link");
    assert_eq!(world.remote.file(NETWORKING), whole);
}
