//! What the real Helm makes of the files, with the charts that `init` writes.

use std::path::Path;
use std::process::Command;

use super::moves::Followed;
use crate::support::{assert_contains, require_program, run, write_file};

#[test]
fn a_leaving_tenant_keeps_its_namespace_with_no_pod_or_route_and_a_moving_one_has_both_hosts() {
    let Some(helm) = require_program("helm") else { return };
    let Some(followed) = Followed::start() else { return };
    let fleet = &followed.fleet;
    fleet.db.sql("delete from accounts where id in ('b', 'c')");
    followed.start_a_bad_move();
    fleet.run(&["init", "new"]).success();
    let root = fleet.home.join("new");
    for (path, text) in fleet.remote.files() {
        write_file(&root.join("argo-production").join(path), text);
    }
    let template = |chart: &str, file: &str| {
        let mut command = Command::new(&helm);
        command.current_dir(&root).env_clear().env("HOME", &*fleet.home);
        command.arg("template").arg(Path::new("argo-source").join(chart));
        command.args(["--values", &format!("argo-production/clusters/{file}-values.yaml")]);
        for tenant in ["a", "b", "c"].iter().filter(|_| chart == "base") {
            command.arg(format!("--set=tenants.{tenant}.database.host=db"));
        }
        run(&mut command).success().stdout.clone()
    };

    let workloads = template("base", "cluster-0/batch-0");
    assert_eq!(
        [1, 0].map(|n| workloads.matches(&format!("replicas: {n}")).count()),
        [2, 4]
    );
    assert_contains(&template("namespaces", "cluster-0/networking"), "name: \"tenant-b\"");
    let old_map = template("base_networking", "cluster-0/networking");
    assert_contains(&old_map, "b.cluster-0.api.example.com !stopped;");
    assert_contains(&old_map, "a.cluster-0.api.example.com tenant-a;");
    assert_contains(
        &template("base_networking", "cluster-1/networking"),
        "a.cluster-1.api.example.com tenant-a;",
    );

    let check = fleet
        .fleetrender(&["check", "new", "--json"])
        .path(helm.parent().unwrap())
        .run();
    assert!(
        !check.stdout.contains("files-disagree") && check.json().is_object(),
        "{check:?}"
    );
}
