//! Following tenants that each have an Application, against recorded replies.

use serde_json::Value;

use super::{NETWORKING, delete, file, insert, update, world};
use crate::delivery::argo::{Argo, REPOSITORY, application, recorded};
use crate::delivery::tracking::expect;
use crate::support::{Authority, World, eventually_eq};

fn tracked(settings: &[(&str, &str)]) -> Option<(World, Argo, Authority)> {
    let (authority, mut world) = (Authority::create()?, world(settings));
    let argo = Argo::serve(&authority, "token");
    world.set("argo.url", &argo.url());
    world.set("argo.ca_file", authority.certificate().to_str().unwrap());
    world.set("argo.token", "token");
    world.set("argo.repo_url", REPOSITORY);
    world.set("argo.stuck_after", "1ms");
    Some((world, argo, authority))
}

/// Once the queue is empty, an Application of this file that is Synced and Healthy at the tip.
fn synced(world: &World, file: &str) -> Value {
    world.wait_until_idle();
    let mut application = application(&recorded("synced"), file, &world.remote.tip().unwrap());
    application["status"]["sync"]["comparedTo"]["sources"] = application["spec"]["sources"].clone();
    application
}

fn with_role(mut application: Value, role: &str) -> Value {
    application["metadata"]["name"] = role.into();
    application["metadata"]["labels"] = serde_json::json!({"fleetrender.io/role": role});
    application
}

fn wait_for_count(world: &World, from: &str, rows: usize) {
    eventually_eq(from, || world.db.count(from), rows);
}

#[test]
fn a_set_up_that_reads_no_networking_file_is_followed_from_the_insert_to_the_removal() {
    let Some((world, argo, _authority)) = tracked(&[]) else {
        return;
    };
    insert(&world, "a b");
    let _daemon = world.daemon();
    expect(
        &world,
        "a",
        &format!("stuck | false | no tenant Application reads {}", file("a")),
    );
    let of_a = synced(&world, &file("a"));
    argo.put(of_a.clone());
    argo.put(synced(&world, &file("b")));
    expect(&world, "a", "applied | true");

    update(&world, "a", "state = 'stopped'");
    expect(&world, "a", "on_its_way | false");
    expect(&world, "b", "applied | true");
    argo.put(synced(&world, &file("a")));
    expect(&world, "a", "applied | false");

    delete(&world, "a");
    expect(&world, "a", "on_its_way | false");
    argo.delete(of_a["metadata"]["name"].as_str().unwrap());
    world.run(&["wait", "a", "--gone", "--timeout=60s"]).success();
    wait_for_count(&world, "fleetrender.vacancies", 0);
}

#[test]
fn another_chart_version_has_arrived_only_once_the_tenants_application_has_it() {
    let Some((world, argo, _authority)) = tracked(&[]) else {
        return;
    };
    insert(&world, "a");
    let _daemon = world.daemon();
    let sync_the_cluster = || {
        argo.put(with_role(synced(&world, NETWORKING), "namespaces"));
        // Some installations give it the health of the Applications that it makes.
        let mut parent = with_role(synced(&world, NETWORKING), "applications");
        parent["status"]["health"]["status"] = "Degraded".into();
        argo.put(parent);
    };
    sync_the_cluster();
    argo.put(synced(&world, &file("a")));
    expect(&world, "a", "applied | true");

    update(&world, "a", r#"routing = '{"chartVersion": "2.0.0"}'"#);
    let mut own = synced(&world, &file("a"));
    own["spec"]["sources"][0]["targetRevision"] = "2.0.0".into();
    argo.put(own.clone());
    sync_the_cluster();
    let only_its_own_waits = "fleetrender.tracked where jsonb_path_query_array(steps, '$[*].progress')
                              = '[\"on_its_way\", \"healthy\", \"healthy\"]'";
    wait_for_count(&world, only_its_own_waits, 1);
    own["status"]["sync"]["comparedTo"]["sources"] = own["spec"]["sources"].clone();
    own["status"]["sync"]["status"] = "OutOfSync".into();
    argo.put(own.clone());
    expect(&world, "a", "stuck | false | out of sync");
    own["status"]["sync"]["status"] = "Synced".into();
    argo.put(own);
    expect(&world, "a", "applied | true");
}

#[test]
fn tenants_of_an_ignored_cluster_are_unknown_and_hold_up_no_rollout_and_no_namespace() {
    for layout in ["tenant", "batch"] {
        let Some((world, argo, _authority)) = tracked(&[
            ("files.layout", layout),
            ("argo.ignore_clusters", "lab, 7"),
            ("guard.window", "1s"),
            ("rollout.keys", "image"),
            ("rollout.threshold", "1"),
            ("rollout.waves", "1, 100%"),
            ("rollout.soak", "0s"),
        ]) else {
            return;
        };
        insert(&world, "a b c seen");
        world
            .db
            .sql("update accounts set cluster = case id when 'a' then 'cluster-7' else 'lab' end where id <> 'seen'");
        let _daemon = world.daemon();
        let own = if layout == "tenant" {
            file("seen")
        } else {
            "clusters/eu/batch-0-values.yaml".into()
        };
        let sync = || [&own, NETWORKING].map(|file| argo.put(synced(&world, file)));
        sync();
        expect(&world, "seen", "applied | true");
        expect(&world, "a", "unknown | false | cluster-7 is in argo.ignore_clusters");
        world.run(&["status"]).success().prints("0 stuck, 3 unknown");

        world.db.sql("update accounts set tag = 'v2'");
        wait_for_count(&world, "fleetrender.deferrals where tenant <> 'seen'", 3);
        sync();
        world.run(&["rollout", "wait", "--timeout=60s"]).success();

        delete(&world, "b");
        world.wait_until_idle();
        world
            .db
            .sql("insert into accounts (id, cluster, namespace) values ('heir', 'lab', 'tenant-b')");
        world.remote.wait_for_tenant("heir");
        expect(&world, "b", "unknown | false");
    }
}

#[test]
fn what_argo_cd_was_not_seen_to_do_is_not_taken_for_done() {
    let Some((world, argo, _authority)) = tracked(&[]) else {
        return;
    };
    insert(&world, "a kept unseen");
    update(&world, "unseen", "cluster = 'us'");
    let _daemon = world.daemon();
    argo.put(with_role(synced(&world, &file("a")), "tenant"));
    argo.put(synced(&world, &file("kept")));
    argo.put(with_role(synced(&world, NETWORKING), "namespaces"));
    expect(&world, "a", "stuck | false | no applications Application reads");
    expect(&world, "kept", "applied | true");

    delete(&world, "unseen");
    expect(&world, "unseen", "stuck | false | no networking Application reads");
    world.remote.push_files(&[(&file("kept"), "mine: true\n")]);
    delete(&world, "kept");
    argo.put(with_role(synced(&world, NETWORKING), "namespaces"));
    expect(
        &world,
        "kept",
        &format!("stuck | false | {} is a person's now", file("kept")),
    );
    assert_eq!(world.db.count("fleetrender.vacancies"), 2);
}

#[test]
fn a_move_to_an_ignored_cluster_has_no_overlap_to_get_stuck_in() {
    let settings = [("argo.ignore_clusters", "lab"), ("removal.grace", "1h")];
    let Some((mut world, _argo, _authority)) = tracked(&settings) else {
        return;
    };
    world.set("moves.overlap", "true");
    insert(&world, "a");
    world.render();
    update(&world, "a", "cluster = 'lab'");
    world.render();
    assert_eq!(world.db.count("fleetrender.moves"), 0);
    assert_eq!(world.db.column("select cluster from fleetrender.leaving"), ["eu"]);
}
