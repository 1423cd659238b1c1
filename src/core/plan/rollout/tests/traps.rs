//! Ten mistakes that other rollout systems have made.

use super::*;

#[test]
fn trap_1_health_from_before_the_new_values_passes_nothing() {
    let mut fleet = fleet();
    fleet.upgrade("v2");
    for _ in 0..2 {
        fleet.pass(Push::Lands);
        fleet.look();
        fleet.world.facts.now += SOAK + SECOND;
    }
    assert!(!fleet.pass(Push::Lands));
    assert!(
        fleet.latest().message.contains("not applied"),
        "{}",
        fleet.latest().message
    );
}

#[test]
fn trap_2_the_soak_runs_from_when_this_wave_was_well() {
    let mut fleet = fleet();
    fleet.wait(100 * SOAK);
    fleet.upgrade("v2");
    fleet.work();
    fleet.wait(SOAK / 3);
    fleet.health.insert(fleet.with("v2").remove(0), degraded());
    fleet.work();
    fleet.health.clear();
    fleet.work();
    for reached in [1, 4] {
        fleet.wait(SOAK - SECOND);
        assert_eq!(fleet.with("v2").len(), reached);
        fleet.wait(SECOND);
    }
    assert_eq!(fleet.with("v2").len(), 10);
}

#[test]
fn trap_3_tenants_that_were_sick_or_stopped_block_nothing_and_prove_nothing() {
    let mut fleet = fleet();
    (0..9).for_each(|number| _ = fleet.health.insert(name(number), degraded()));
    (9..19).for_each(|number| fleet.write(&name(number), |row| row.is_live = false));
    fleet.write("t000", |row| row.ring = Some(0));
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!(fleet.with("v2"), ["t019"]);
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 20]);
}

#[test]
fn trap_4_a_generous_budget_loosens_neither_the_pace_nor_the_first_wave() {
    for (image, status, reached) in [("v2", Status::Running, 4), ("bad", Status::Halted, 1)] {
        let mut fleet = fleet();
        fleet.settings.max_failures = Percent(100.0);
        fleet.upgrade(image);
        fleet.work();
        fleet.wait(DEADLINE);
        assert_eq!((fleet.latest().status, fleet.with(image).len()), (status, reached));
    }
}

#[test]
fn trap_5_scaling_neither_blocks_nor_fails_a_tenant_that_was_healthy() {
    let mut fleet = rolling_out("v2");
    fleet
        .health
        .insert(fleet.with("v2").remove(0), Health::Settling("Progressing".into()));
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 20]);
}

#[test]
fn trap_6_a_fix_replaces_a_halted_rollout_and_starts_with_those_that_failed() {
    let mut fleet = halted();
    let failed = fleet.with("bad");
    fleet.write(&a_waiting_tenant(&fleet), |row| row.ring = Some(0));
    fleet.upgrade("bad2");
    fleet.work();
    assert_eq!(fleet.with("bad2"), failed);
    fleet.wait(DEADLINE);
    assert_eq!(
        fleet.latest().status,
        Status::Halted,
        "a fix that mends nothing must fail too"
    );
    fleet.revert();
    fleet.work();
    assert_eq!(fleet.with("v1").len(), 20, "a revert skips the version that failed");

    fleet.upgrade("v3");
    fleet.work();
    assert_eq!(
        (fleet.rollouts[1].status, fleet.with("v3")),
        (Status::Superseded, failed)
    );
    assert_eq!(waves_of(&mut fleet, "v3").last(), Some(&20));
}

#[test]
fn trap_7_a_revert_sticks_until_a_person_resumes() {
    let mut fleet = rolling_out("v2");
    fleet.wait(SOAK);
    let released = fleet.with("v2");
    fleet.revert();
    fleet.work();
    fleet.write(&released[0], |row| row.size = 2);
    fleet.work();
    fleet.restart();
    fleet.wait(100 * SOAK);
    assert_eq!((fleet.with("v1").len(), fleet.latest().status), (20, Status::Reverted));
    fleet.resume();
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 20]);
}

#[test]
fn trap_8_a_halt_stops_no_sign_up_stop_or_other_key() {
    let mut fleet = halted();
    let waiting = a_waiting_tenant(&fleet);
    fleet.write(&waiting, |row| (row.size, row.is_live) = (2, false));
    fleet.sign_up("new", "bad");
    fleet.work();
    let published = ["image", "size", "state"].map(|key| fleet.published(&waiting, key).unwrap());
    assert_eq!(published, ["v1", "2", "stopped"]);
    assert_eq!(fleet.published("new", "image").unwrap(), "bad");
}

#[test]
fn trap_9_failures_in_earlier_waves_go_on_counting() {
    let mut fleet = rolling_out("v2");
    fleet.settings.max_failures = Percent(19.0);
    fleet.wait(SOAK);
    let earlier = fleet.with("v2");
    fleet.wait(SOAK);
    for (tenant, status) in earlier.into_iter().zip([Status::Running, Status::Halted]) {
        fleet.health.insert(tenant, degraded());
        fleet.work();
        assert_eq!(fleet.latest().status, status);
    }
    fleet.resume();
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [10, 20]);
}

#[test]
fn trap_10_no_wait_is_endless_and_no_wave_passes_unseen() {
    let mut fleet = fleet();
    fleet.upgrade("v2");
    fleet.pass(Push::Lands);
    let canary = fleet.with("v2").remove(0);
    fleet
        .health
        .insert(canary.clone(), Health::Settling("Progressing".into()));
    fleet.is_blind = true;
    (0..3).for_each(|_| fleet.wait(DEADLINE));
    fleet.is_blind = false;
    fleet.work();
    fleet.wait(DEADLINE - SECOND);
    assert_eq!((fleet.latest().status, fleet.with("v2").len()), (Status::Running, 1));
    fleet.wait(SECOND);
    assert_eq!(fleet.latest().status, Status::Halted);

    let mut fleet = rolling_out("v2");
    fleet.is_blind = true;
    fleet.wait(SOAK / 2);
    fleet.wait(10 * SOAK);
    fleet.is_blind = false;
    fleet.work();
    assert_eq!(fleet.with("v2").len(), 1, "time in the dark is no soak");
    fleet.wait(SOAK / 2);
    assert_eq!(fleet.with("v2").len(), 4);
}
