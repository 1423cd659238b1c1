//! The verbs of `rollout`, and who may use them.

use super::Fleet;
use crate::support::assert_contains;

#[test]
fn a_freeze_stops_every_change_of_the_keys_until_it_ends_by_itself() {
    let fleet = Fleet::new(&[("rollout.soak", "0s")]);
    let _daemon = fleet.daemon();
    fleet.steer(&["pause", "--reason", "Holidays"]).success();
    fleet.update("id = 't00'", "image = 'hotfix', size = 2");
    fleet.wait_until_idle();
    assert_eq!(
        (fleet.with("hotfix").len(), &fleet.remote.tenant("t00").entry["size"]),
        (0, &2.into())
    );
    fleet
        .run(&["status"])
        .success()
        .prints("changes of rollout.keys are paused");
    fleet.run(&["history"]).prints("rollout pause").prints("Holidays");
    fleet.steer(&["pause", "--until", "1s"]).success();
    fleet.wait_for_count("hotfix", 1);

    fleet.steer(&["pause"]).success();
    fleet.upgrade("v2");
    fleet.wait_for_rollout("paused 0/4 0/20 0");
    fleet
        .steer(&["pause", "--until", "2020-01-01"])
        .exits(1)
        .says("has passed");
    fleet.steer(&["pause", "--until", "1s"]).success();
    fleet.steer(&["wait", "--timeout=60s"]).success();
    assert_eq!(fleet.counts("v2"), [0, 1, 4, 10, 20]);
}

#[test]
fn promote_passes_through_a_freeze() {
    let fleet = Fleet::rolling_out(&[]);
    fleet.steer(&["pause"]).success();
    let waiting = fleet.with("v1");
    fleet.update(&format!("id = '{}'", waiting[0]), "image = 'hotfix'");
    fleet.next_wave();
    for (flags, reached) in [(&[][..], 4), (&["--tenant", &waiting[18]], 5), (&["--all"], 19)] {
        fleet.steer(&[&["promote"], flags].concat()).success();
        fleet.render();
        assert_eq!(fleet.with("v2").len(), reached);
    }
    assert_eq!(fleet.with("hotfix").len(), 1);
}

#[test]
fn a_verb_with_nothing_to_act_on_says_so() {
    let fleet = Fleet::new(&[]);
    fleet.steer(&["status"]).success().prints("There has been no rollout.");
    fleet.steer(&["wait"]).success();
    fleet.steer(&["resume"]).success().prints("Nothing to resume");
    fleet.steer(&["promote"]).exits(1).says("no rollout is open");
    fleet
        .steer(&["revert"])
        .exits(1)
        .says("write the earlier values to the rows");
    fleet
        .steer(&["promote", "--tenant", "it's"])
        .exits(1)
        .says("has no change that waits");
    fleet.steer(&["promote", "--tenant=t00", "--all"]).exits(2);
    assert_eq!(fleet.db.count("fleetrender.actions"), 0);
}

#[test]
fn wait_does_not_end_before_the_pass_that_starts_the_rollout() {
    let fleet = Fleet::new(&[]);
    fleet.upgrade("v2");
    fleet
        .steer(&["wait", "--timeout=300ms"])
        .exits(1)
        .says("a pass has yet to serve");
}

#[test]
fn a_reader_looks_an_approver_steers_and_the_daemon_needs_only_its_grants() {
    let fleet = Fleet::new(&[]);
    let [daemon, reader, approver] = [(); 3].map(|()| fleet.db.create_role());
    fleet
        .run(&[
            "migrate",
            "--grant",
            &daemon,
            "--grant-reader",
            &reader,
            "--grant-approver",
            &approver,
        ])
        .success();
    fleet.db.sql(&format!("grant select on accounts to {daemon}, {reader}"));
    let run_as = |role: &str, arguments: &[&str]| {
        fleet
            .fleetrender(arguments)
            .set("database.url", fleet.db.url_as(role))
            .run()
    };
    fleet.upgrade("v2");
    run_as(&daemon, &["render"]).success();

    run_as(&reader, &["rollout", "status"]).success();
    run_as(&reader, &["diff"]).exits(3).prints("Rollout 1 is open");
    run_as(&reader, &["rollout", "promote"])
        .exits(1)
        .says("--grant-approver");
    run_as(&approver, &["rollout", "promote", "--reason", "It looks fine"]).success();
    run_as(&daemon, &["render"]).success();
    assert_eq!(fleet.with("v2").len(), 4);
    let record = fleet
        .db
        .value("select concat_ws(' ', role, reason) from fleetrender.actions where action = 'rollout promote'");
    assert_eq!(record, format!("{approver} It looks fine"));
    let approved = format!("fleetrender.changes where approved_by like '{approver} (%)' and reason = 'It looks fine'");
    assert_eq!(fleet.db.count(&approved), 3);
    let edit = fleet
        .db
        .session_as(&approver)
        .try_sql("update fleetrender.rollout_states set status = 'complete'");
    assert_contains(&edit.unwrap_err(), "permission denied");
}
