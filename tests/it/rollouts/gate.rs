//! The user's own measure of health.

use super::{Fleet, GATE};

fn halted(settings: &[(&str, &str)]) -> (Fleet, Vec<String>) {
    let fleet = Fleet::rolling_out(&[&[GATE], settings].concat());
    let canary = fleet.with("v2");
    fleet.mark_unwell(&canary);
    fleet.render();
    assert_eq!(fleet.rollout(), "running 1/4 1/20 0", "it has until the deadline");
    fleet.next_wave();
    (fleet, canary)
}

#[test]
fn a_failure_in_the_first_wave_halts_and_a_fix_starts_with_it() {
    let (fleet, canary) = halted(&[]);
    assert_eq!(fleet.rollout(), "halted 1/4 1/20 1");
    let why = format!("{}: not healthy within 15m: rollout.gate names it", canary[0]);
    fleet.steer(&["status"]).exits(3).prints(&why);
    fleet.run(&["status"]).exits(3).prints("rollout 1");
    fleet.steer(&["wait"]).exits(1).says(&why);
    fleet.steer(&["promote"]).exits(1).says("rollout resume");
    fleet.next_wave();
    assert_eq!(fleet.with("v2"), canary);

    fleet.upgrade("v3");
    fleet.render();
    assert_eq!(fleet.with("v3"), canary);
    assert_eq!(
        fleet.db.column("select status from fleetrender.rollouts order by id"),
        ["superseded", "running"]
    );
}

#[test]
fn resume_accepts_the_failures() {
    let (fleet, _) = halted(&[]);
    fleet.steer(&["resume"]).success();
    fleet.render();
    fleet.next_wave();
    assert_eq!(fleet.rollout(), "running 2/4 4/20 1");
}

#[test]
fn a_revert_sticks_until_the_rows_go_back() {
    let (fleet, canary) = halted(&[("rollout.on_failure", "revert")]);
    assert_eq!(
        (fleet.rollout(), fleet.counts("v2")),
        ("reverted 1/4 0/20 1".into(), vec![0, 1, 0])
    );
    fleet.next_wave();
    fleet.run(&["why", &canary[0]]).prints("rollout 1");
    assert_eq!(fleet.counts("v2"), [0, 1, 0]);

    fleet.upgrade("v1");
    fleet.render();
    fleet
        .steer(&["status"])
        .success()
        .prints("no row asks for its values any more");
    assert_eq!(fleet.db.count("fleetrender.deferrals"), 0);
}

#[test]
fn a_tenant_that_the_gate_names_beforehand_is_not_in_the_first_wave_and_blocks_no_other() {
    let fleet = Fleet::new(&[GATE, ("rollout.soak", "0s")]);
    fleet
        .db
        .sql("insert into unwell select id from accounts where id <> 't07' union all values (null), ('stranger')");
    let _daemon = fleet.daemon();
    fleet.upgrade("v2");
    fleet.steer(&["wait", "--timeout=60s"]).success();
    assert_eq!(fleet.with_at(&fleet.remote.commits()[1].id, "v2"), ["t07"]);
    assert_eq!(fleet.rollout(), "complete 4/4 20/20 0");
}

#[test]
fn a_gate_that_fails_hangs_or_writes_pauses_the_rollout_and_nothing_else() {
    let settings = [
        ("rollout.gate", "select * from gate()"),
        ("rollout.deadline", "1s"),
        ("database.timeout", "2s"),
    ];
    let fleet = Fleet::new(&settings);
    let define = |body: &str| {
        let function = "create or replace function gate() returns table (tenant text) language plpgsql";
        fleet.db.sql(&format!("{function} as $$ begin {body}; end $$"));
    };
    define("return");
    let _daemon = fleet.daemon();
    fleet.upgrade("v2");
    fleet.wait_for_message("wave 1 soaks");

    for (index, (body, words)) in [
        ("raise 'no metrics today'", "no metrics today"),
        ("insert into unwell values ('written')", "read-only transaction"),
        ("perform pg_sleep(600)", "statement timeout"),
    ]
    .into_iter()
    .enumerate()
    {
        define(body);
        fleet.wait_for_message(words);
        fleet
            .db
            .sql(&format!("insert into accounts (id, batch) values ('new{index}', 9)"));
        fleet.remote.wait_for_tenant(&format!("new{index}"));
        assert_eq!(fleet.rollout(), "paused 1/4 1/20 0");
    }
    define("raise 'no metrics today'");
    fleet.run(&["doctor"]).prints("rollout.gate fails");
    assert_eq!(fleet.db.count("unwell"), 0);

    define("return");
    fleet.wait_for_message("wave 1 soaks");
    fleet.age("1 hour");
    fleet.wait_for_rollout("running 2/4 4/20 0");
}

#[test]
fn taking_back_a_tenant_that_is_unwell_halts() {
    let fleet = Fleet::rolling_out(&[GATE]);
    let canary = fleet.with("v2");
    fleet.mark_unwell(&canary);
    fleet.render();
    fleet.update(&format!("id = '{}'", canary[0]), "image = 'v1'");
    fleet.render();
    assert_eq!(
        (fleet.rollout(), fleet.counts("v2")),
        ("halted 1/5 0/19 1".into(), vec![0, 1, 0])
    );
}

#[test]
fn rows_that_a_fix_leaves_out_are_barred_until_a_resume_that_can_mean_nothing_else() {
    let (fleet, _) = halted(&[]);
    fleet.steer(&["pause"]).success();
    fleet.update("id < 't05'", "image = 'v3'");
    fleet.render();
    fleet.steer(&["resume"]).success().prints("Ended the freeze.");
    (0..5).for_each(|_| fleet.next_wave());
    assert_eq!((fleet.with("v3").len(), fleet.counts("v2")), (5, vec![0, 1]));
    fleet.run(&["status"]).exits(3).prints("still wanted for 14 tenants");

    fleet.steer(&["resume"]).success().prints("Accepted the values");
    fleet.render();
    assert_eq!(fleet.rollout(), "running 1/4 1/14 0");
}

#[test]
fn a_persons_revert_in_git_stays_while_the_rollout_is_halted() {
    let (fleet, _) = halted(&[]);
    let before = fleet.remote.files_at("main~1");
    fleet
        .remote
        .push_files(&Vec::from_iter(before.iter().map(|(path, text)| (&**path, &**text))));
    fleet.render();
    assert_eq!(
        (fleet.remote.files(), fleet.rollout()),
        (before, "halted 1/4 0/20 1".into())
    );
}
