//! `status` and `history`.

use serde_json::json;

use crate::support::{World, assert_contains, assert_lacks};

#[test]
fn status_wants_attention_for_a_hold_or_a_failure_and_history_tells_the_story() {
    let world = World::published(&["acme", "bolt"]);
    let commit = world.remote.tip().unwrap();
    assert_contains(&world.run(&["status"]).success().stdout, "no daemon holds the lease");
    let daemon = world.daemon();
    assert_contains(&world.run(&["status"]).success().stdout, "All is well");
    let status = world.run(&["status", "--json"]).success().json();
    assert_eq!(
        (&status["level"], &status["queue"][0]["last_commit"]),
        (&json!("ok"), &json!(commit))
    );
    assert_eq!(
        status["fleet"]["clusters"],
        json!([{"name": "cluster-0", "tenants": 2, "held": 0}])
    );
    daemon.stop().success();

    world.db.update_instance("bolt", "namespace = 'default'");
    world.run(&["render"]).exits(3);
    let status = world.run(&["status", "--json"]).exits(3).json();
    assert_eq!(
        (&status["holds"][0]["cause"], &status["holds"][0]["examples"]),
        (&json!("bad_row"), &json!(["bolt"]))
    );
    let text = world.run(&["status"]).stdout;
    assert_contains(&text, "the namespace default is the system's");
    assert_lacks(&text, "approve");

    world.db.update_instance("bolt", "namespace = 'other'");
    world.remote.refuse_pushes("the branch is frozen");
    world.run(&["render"]).exits(1);
    world.fleetrender(&["pause"]).env("USER", "oncall").run().success();
    let status = world.run(&["status"]);
    for words in ["the branch is frozen", "paused by oncall@", "fleetrender resume"] {
        assert_contains(&status.exits(3).stdout, words);
    }

    let outcomes = |flags: &[&str]| {
        let history = world.run(&[&["history", "--json"], flags].concat()).success().json();
        history["passes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|pass| pass["outcome"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        outcomes(&[]),
        ["failed", "unchanged", "pushed"],
        "the pass that began the hold is there"
    );
    assert_eq!(outcomes(&["--all", "--limit", "2"]), ["failed", "unchanged"]);
    let text = world.run(&["history"]).stdout;
    let lines: Vec<&str> = text.lines().skip(1).collect();
    assert_eq!(lines.len(), 4, "{text}");
    for (line, words) in lines
        .iter()
        .zip(["by oncall@", "the branch is frozen", "unchanged", &commit[..10]])
    {
        assert_contains(line, words);
    }
}

#[test]
fn a_request_that_waits_long_for_no_known_reason_is_not_all_well() {
    let world = World::published(&["acme"]);
    let _daemon = world.daemon_with(&[("database.listen", "false"), ("render.poll_interval", "1h")]);
    world.db.add_tenant("bolt");
    assert_contains(&world.run(&["status"]).success().stdout, "All is well");

    world
        .db
        .sql("update fleetrender.requests set requested_at = now() - interval '6 minutes'");

    let status = world.run(&["status", "--json"]).success().json();
    assert_eq!(
        (&status["level"], &status["findings"][0]["topic"]),
        (&json!("warning"), &json!("slow"))
    );
}
