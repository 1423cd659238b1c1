//! The rules, with no clock. The tests named `trap_` are of mistakes that other rollout systems have made.

use std::time::Duration;

use super::Amount::{Percent, Tenants};
use super::simulation::{DEADLINE, Fleet, Push, SOAK, name};
use super::{Amount, Health, OnFailure, Promotion, Status, Waves};
use crate::core::plan::Budget;

const DEFAULT_WAVES: [Amount; 5] = [
    Percent(1.0),
    Percent(10.0),
    Percent(30.0),
    Percent(60.0),
    Percent(100.0),
];
const SECOND: Duration = Duration::from_secs(1);

/// Twenty tenants, whose waves bring them to 1, 4, 10 and 20.
fn fleet() -> Fleet {
    Fleet::new(20, &[Tenants(1), Tenants(4), Percent(50.0), Percent(100.0)])
}

fn rolling_out(image: &str) -> Fleet {
    let mut fleet = fleet();
    fleet.upgrade(image);
    fleet.work();
    fleet
}

fn halted() -> Fleet {
    let mut fleet = rolling_out("bad");
    fleet.wait(DEADLINE);
    assert_eq!(fleet.latest().status, Status::Halted);
    fleet
}

/// How many have the image now, and after each soak until the rollout ends.
fn waves_of(fleet: &mut Fleet, image: &str) -> Vec<usize> {
    let mut counts = Vec::new();
    while fleet.open().is_some() {
        counts.push(fleet.with(image).len());
        assert!(counts.len() < 20, "{:?}", fleet.latest());
        fleet.wait(SOAK);
    }
    counts
}

fn a_waiting_tenant(fleet: &Fleet) -> String {
    fleet.with("v1").swap_remove(0)
}

fn degraded() -> Health {
    Health::Unwell("Degraded".into())
}

#[test]
fn shares_are_rounded_up_and_a_wave_that_adds_nobody_is_skipped() {
    for (size, expected) in [
        (200, vec![2, 20, 60, 120, 200]),
        (101, vec![2, 11, 31, 61, 101]),
        (6, vec![1, 2, 4, 6]),
    ] {
        let mut fleet = Fleet::new(size, &DEFAULT_WAVES);
        fleet.upgrade("v2");
        fleet.work();
        assert_eq!(fleet.latest().waves(), expected.len());
        assert_eq!(waves_of(&mut fleet, "v2"), expected);
        assert_eq!(fleet.latest().status, Status::Complete);
    }
}

#[test]
fn the_last_wave_takes_the_rest() {
    let mut fleet = Fleet::new(20, &[Tenants(1), Tenants(5)]);
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 20]);
}

#[test]
fn waves_that_do_not_rise_are_refused() {
    let falling = [
        vec![],
        vec![Tenants(0), Tenants(5)],
        vec![Percent(0.0)],
        vec![Percent(50.0), Percent(10.0)],
        vec![Tenants(5), Percent(10.0), Tenants(5)],
        vec![Percent(100.0), Tenants(7)],
    ];
    for waves in falling {
        assert!(Waves::new(waves.clone()).is_err(), "{waves:?}");
    }
}

#[test]
fn up_to_the_threshold_changes_go_at_once_in_each_window() {
    let mut fleet = fleet();
    for round in 0..2 {
        fleet.set_image(&name(2 * round), "v2");
        fleet.set_image(&name(2 * round + 1), "v2");
        fleet.work();
        fleet.wait(fleet.world.guard.window);
    }
    assert_eq!((fleet.with("v2").len(), fleet.rollouts.len()), (4, 0));
}

#[test]
fn a_loop_over_the_rows_makes_one_rollout() {
    let mut fleet = fleet();
    for number in 0..20 {
        fleet.set_image(&name(number), "v2");
        fleet.work();
    }
    assert_eq!(
        (fleet.rollouts.len(), fleet.latest().tenants, fleet.latest().waves()),
        (1, 18, 4)
    );
    assert_eq!(waves_of(&mut fleet, "v2"), [3, 6, 11, 20]);
}

#[test]
fn a_wave_ends_with_its_ring_and_no_ring_goes_last() {
    let mut fleet = fleet();
    for (numbers, ring) in [(17..20, -1), (3..16, 7)] {
        numbers.for_each(|number| fleet.write(&name(number), |row| row.ring = Some(ring)));
    }
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!(fleet.latest().coming_waves, [2, 7, 6, 4]);
    fleet.wait(SOAK);
    assert_eq!(fleet.with("v2"), ["t017", "t018", "t019"]);
    (0..2).for_each(|_| fleet.wait(SOAK));
    assert_eq!(fleet.with("v1"), ["t000", "t001", "t002", "t016"]);
}

#[test]
fn a_pinned_tenant_holds_nothing_up_and_gets_the_values_in_its_time() {
    let mut fleet = fleet();
    let time = fleet.now() + 100 * SOAK;
    (0..5).for_each(|number| fleet.write(&name(number), |row| row.not_before = Some(time)));
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 15]);
    fleet.restart();
    fleet.wait(90 * SOAK);
    assert_eq!(fleet.with("v2").len(), 15);
    fleet.wait(10 * SOAK);
    assert_eq!((fleet.with("v2").len(), fleet.rollouts.len()), (20, 1));
}

#[test]
fn tenants_that_share_a_window_still_go_in_waves() {
    let mut fleet = fleet();
    let time = fleet.now() + SOAK;
    (0..20).for_each(|number| fleet.write(&name(number), |row| row.not_before = Some(time)));
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!((fleet.with("v2").len(), fleet.rollouts.len()), (0, 0));
    fleet.wait(SOAK);
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 20]);
}

#[test]
fn going_back_passes_a_halt_a_freeze_a_pin_and_the_guard() {
    let mut fleet = rolling_out("v2");
    (0..2).for_each(|_| fleet.wait(SOAK));
    fleet.pause();
    fleet.world.guard.max_changes = Budget::Tenants(0);
    (0..20).for_each(|number| fleet.write(&name(number), |row| row.not_before = Some(jiff::Timestamp::MAX)));
    fleet.upgrade("v1");
    fleet.work();
    assert_eq!(
        (fleet.with("v1").len(), fleet.latest().status),
        (20, Status::Superseded)
    );

    let mut fleet = halted();
    fleet.upgrade("v1");
    fleet.work();
    assert_eq!((fleet.with("v1").len(), fleet.open()), (20, None));
}

#[test]
fn going_back_from_a_completed_rollout_is_free_for_one_window() {
    for (delay, reached) in [(SECOND, 20), (SOAK, 1)] {
        let mut fleet = rolling_out("v2");
        waves_of(&mut fleet, "v2");
        fleet.wait(delay);
        fleet.upgrade("v1");
        fleet.work();
        assert_eq!(fleet.with("v1").len(), reached);
    }
}

#[test]
fn a_rollout_takes_nothing_from_the_guard_and_hides_nothing_from_it() {
    let mut fleet = fleet();
    fleet.world.guard.max_changes = Budget::Tenants(3);
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 20]);

    fleet.upgrade("v3");
    (0..20).for_each(|number| fleet.write(&name(number), |row| row.size = 2));
    fleet.wait(SOAK);
    fleet.wait(SOAK);
    assert_eq!(
        (fleet.with("v3").len(), fleet.world.facts.waiting.held_tenants()),
        (0, 20)
    );

    fleet.world.approve(&Vec::from_iter((0..20).map(name)).join(" "));
    fleet.restart();
    fleet.work();
    assert!((0..20).all(|number| fleet.published(&name(number), "size").unwrap() == "2"));
    assert_eq!(waves_of(&mut fleet, "v3"), [1, 4, 10, 20]);
}

#[test]
fn a_freeze_stops_small_changes_too_and_promote_passes_it() {
    let mut fleet = fleet();
    fleet.pause();
    fleet.set_image("t000", "hotfix");
    fleet.work();
    assert!(fleet.with("hotfix").is_empty());
    fleet.promote_tenant("t000");
    fleet.work();
    assert_eq!(fleet.with("hotfix"), ["t000"]);

    fleet.upgrade("v2");
    fleet.wait(SOAK);
    assert!(fleet.with("v2").is_empty());
    for (promotion, reached) in [(Promotion::Wave, 1), (Promotion::Wave, 4), (Promotion::All, 20)] {
        fleet.promote(promotion);
        fleet.work();
        assert_eq!(fleet.with("v2").len(), reached);
        fleet.wait(SOAK);
        assert_eq!(fleet.with("v2").len(), reached);
    }
    assert_eq!(fleet.latest().status, Status::Complete);
}

#[test]
fn a_hotfix_goes_at_once_and_the_same_values_join_the_end() {
    let mut fleet = halted();
    let waiting = a_waiting_tenant(&fleet);
    fleet.set_image(&waiting, "hotfix");
    fleet.sign_up("late", "v1");
    fleet.work();
    fleet.set_image("late", "bad");
    fleet.work();
    assert_eq!((fleet.with("hotfix"), fleet.with("bad").len()), (vec![waiting], 1));
    assert_eq!((fleet.latest().status, fleet.latest().tenants), (Status::Halted, 20));
}

#[test]
fn under_a_star_a_hotfix_of_another_key_does_not_take_the_rollouts_values_along() {
    let mut fleet = fleet();
    fleet.settings.keys = vec!["*".into()];
    fleet.settings.on_failure = OnFailure::Revert;
    fleet.upgrade("bad");
    fleet.work();
    let (canary, waiting) = (fleet.with("bad").remove(0), a_waiting_tenant(&fleet));
    for tenant in [&canary, &waiting] {
        fleet.write(tenant, |row| row.size = 2);
    }
    fleet.work();
    assert_eq!(fleet.with("bad").len(), 1);
    fleet.wait(DEADLINE);
    assert_eq!(fleet.with("v1").len(), 20);
    assert!(
        [&canary, &waiting]
            .iter()
            .all(|it| fleet.published(it, "size").unwrap() == "2")
    );
}

#[test]
fn a_fix_written_one_row_at_a_time_lets_no_more_of_the_bad_version_out() {
    let mut fleet = halted();
    for number in 0..20 {
        fleet.set_image(&name(number), "v3");
        fleet.work();
        assert!(fleet.with("bad").len() <= 1);
    }
    assert_eq!(fleet.rollouts.len(), 2);
    waves_of(&mut fleet, "v3");
    assert_eq!(fleet.with("v3").len(), 20);
}

#[test]
fn rows_that_keep_a_failed_rollouts_values_wait_for_a_person() {
    let mut fleet = halted();
    for tenant in fleet.with("v1").iter().take(5) {
        fleet.set_image(tenant, "v3");
    }
    fleet.work();
    waves_of(&mut fleet, "v3");
    fleet.restart();
    fleet.wait(100 * SOAK);
    assert_eq!((fleet.with("v3").len(), fleet.with("bad").len()), (5, 1));
    fleet.resume();
    fleet.work();
    assert_eq!((fleet.with("bad").len(), fleet.latest().tenants), (2, 14));
}

#[test]
fn a_push_that_fails_is_made_again_and_no_soak_runs_meanwhile() {
    for push in [Push::IsRefused, Push::LandsUnseen] {
        let mut fleet = fleet();
        fleet.upgrade("v2");
        fleet.pass(push);
        for _ in 0..2 {
            fleet.sync();
            fleet.look();
            fleet.world.facts.now += DEADLINE;
        }
        fleet.work();
        assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 10, 20]);
    }
}

#[test]
fn a_rollout_that_waits_makes_no_pass() {
    let mut fleet = rolling_out("v2");
    let passes = fleet.passes;
    (0..9).for_each(|_| fleet.wait(SOAK / 10));
    fleet.pause();
    (0..9).for_each(|_| fleet.wait(SOAK));
    assert_eq!(fleet.passes, passes + 1, "only the command asks for one");
}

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

#[test]
fn a_first_wave_that_has_lost_its_witness_gets_another() {
    let mut fleet = rolling_out("bad");
    fleet.write(&fleet.with("bad")[0], |row| row.is_live = false);
    fleet.work();
    fleet.wait(SOAK);
    fleet.wait(DEADLINE);
    assert_eq!((fleet.latest().status, fleet.with("bad").len()), (Status::Halted, 2));
}

#[test]
fn a_tenant_that_a_neighbour_keeps_from_syncing_neither_fails_nor_passes_the_wave() {
    let mut fleet = fleet();
    fleet.upgrade("v2");
    fleet.pass(Push::Lands);
    fleet
        .health
        .insert(fleet.with("v2").remove(0), Health::Blocked("denied".into()));
    fleet.wait(DEADLINE);
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 2, 4, 10, 20]);
}

#[test]
fn taking_back_tenants_that_are_unwell_counts_as_their_failure() {
    let mut fleet = rolling_out("v2");
    fleet.wait(SOAK);
    let released = fleet.with("v2");
    fleet
        .health
        .extend(released.iter().skip(1).map(|tenant| (tenant.clone(), degraded())));
    fleet.settings.max_failures = Tenants(2);
    fleet.work();
    released.iter().for_each(|tenant| fleet.set_image(tenant, "v1"));
    fleet.work();
    assert_eq!((fleet.latest().status, fleet.with("v2").len()), (Status::Halted, 0));
}

#[test]
fn a_rollout_that_nobody_has_any_more_starts_again_with_a_first_wave() {
    let mut fleet = rolling_out("v2");
    fleet.wait(SOAK);
    fleet.with("v2").iter().for_each(|tenant| fleet.set_image(tenant, "v1"));
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 4, 8, 16]);
}

#[test]
fn a_later_wave_that_has_lost_its_witnesses_gets_another_too() {
    let mut fleet = rolling_out("v2");
    let first = fleet.with("v2");
    fleet.wait(SOAK);
    for tenant in fleet.with("v2").iter().filter(|it| !first.contains(it)) {
        fleet.write(tenant, |row| row.is_live = false);
    }
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [4, 5, 10, 20]);
}

#[test]
fn other_values_that_join_the_end_get_waves_of_their_own() {
    let mut fleet = fleet();
    (0..4).for_each(|number| fleet.set_image(&name(number), "v2"));
    fleet.work();
    fleet.wait(SOAK);
    (4..20).for_each(|number| fleet.set_image(&name(number), "v9"));
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v9"), [0, 1, 4, 8, 16]);
    assert_eq!(
        (fleet.rollouts.len(), &*fleet.latest().summary),
        (1, r#"image: "v1" -> "v9""#)
    );
}

#[test]
fn the_leftovers_of_a_superseded_rollout_get_waves_of_their_own() {
    let mut fleet = rolling_out("bad");
    fleet
        .with("v1")
        .iter()
        .take(10)
        .for_each(|tenant| fleet.set_image(tenant, "v3"));
    fleet.work();
    (0..10).for_each(|_| fleet.wait(SOAK));
    assert_eq!(
        (fleet.with("v3").len(), fleet.with("bad").len(), fleet.latest().status),
        (10, 2, Status::Halted)
    );
}

#[test]
fn a_pin_keeps_no_rollout_open_that_all_others_have_left() {
    for image in ["v2", "bad"] {
        let mut fleet = fleet();
        fleet.write("t000", |row| row.not_before = Some(jiff::Timestamp::MAX));
        fleet.upgrade(image);
        fleet.work();
        fleet.wait(DEADLINE);
        (1..20).for_each(|number| fleet.set_image(&name(number), "v1"));
        fleet.work();
        assert_eq!(fleet.open(), None);
        (1..20).for_each(|number| fleet.set_image(&name(number), "v3"));
        fleet.work();
        assert_eq!(waves_of(&mut fleet, "v3"), [1, 4, 10, 19]);

        fleet.write("t000", |row| row.not_before = None);
        fleet.work();
        assert_eq!(
            fleet.with(image).len(),
            usize::from(image == "v2"),
            "only values that failed stay barred"
        );
    }
}

#[test]
fn what_waited_behind_a_halt_goes_on_once_the_failed_rows_are_back() {
    let mut fleet = fleet();
    (0..10).for_each(|number| fleet.set_image(&name(number), "bad"));
    fleet.work();
    fleet.wait(DEADLINE);
    (10..20).for_each(|number| fleet.set_image(&name(number), "v9"));
    fleet.work();
    (0..10).for_each(|number| fleet.set_image(&name(number), "v1"));
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v9"), [1, 4, 5, 10]);
}

#[test]
fn barred_values_that_come_back_with_another_key_are_tried_on_a_first_wave() {
    let mut fleet = fleet();
    fleet.settings.keys = vec!["image".into(), "size".into()];
    fleet.upgrade("bad");
    fleet.work();
    fleet.wait(DEADLINE);
    for tenant in fleet.with("v1").iter().take(5) {
        fleet.write(tenant, |row| (row.image, row.size) = ("v1".into(), 2));
    }
    fleet
        .with("v1")
        .iter()
        .take(5)
        .for_each(|tenant| fleet.set_image(tenant, "v3"));
    fleet.work();
    fleet.wait(SOAK);
    (0..20).for_each(|number| fleet.write(&name(number), |row| row.size = 2));
    (0..10).for_each(|_| fleet.wait(SOAK));
    assert!(fleet.with("bad").len() <= 2, "{:?}", fleet.with("bad"));
    assert_eq!(fleet.latest().status, Status::Halted);
}

#[test]
fn a_hold_on_another_key_stops_neither_a_revert_nor_the_way_back() {
    for is_revert in [true, false] {
        let mut fleet = rolling_out("v2");
        fleet.wait(SOAK);
        fleet.world.guard.max_changes = Budget::Tenants(3);
        (0..20).for_each(|number| fleet.write(&name(number), |row| row.size = 2));
        fleet.work();
        if is_revert {
            fleet.revert()
        } else {
            fleet.upgrade("v1")
        }
        fleet.work();
        let resized = |fleet: &Fleet| {
            (0..20)
                .filter(|it| fleet.published(&name(*it), "size").unwrap() == "2")
                .count()
        };
        assert_eq!((fleet.with("v1").len(), resized(&fleet)), (20, 0));

        fleet.world.approve(&Vec::from_iter((0..20).map(name)).join(" "));
        fleet.restart();
        fleet.work();
        assert_eq!((fleet.with("v1").len(), resized(&fleet)), (20, 20));
    }
}

#[test]
fn a_revert_is_carried_out_even_if_a_fix_for_others_comes_first() {
    let mut fleet = rolling_out("v2");
    fleet.wait(SOAK);
    fleet.revert();
    fleet
        .with("v1")
        .iter()
        .take(5)
        .for_each(|tenant| fleet.set_image(tenant, "v3"));
    fleet.pass(Push::IsRefused);
    fleet.work();
    assert_eq!((fleet.with("v2").len(), fleet.with("v3").len()), (0, 1));
}

#[test]
fn ending_a_freeze_lets_no_barred_row_go() {
    let mut fleet = halted();
    fleet.pause();
    fleet
        .with("v1")
        .iter()
        .take(5)
        .for_each(|tenant| fleet.set_image(tenant, "v3"));
    fleet.work();
    fleet.resume();
    fleet.work();
    waves_of(&mut fleet, "v3");
    assert_eq!(fleet.with("bad").len(), 1);
}

#[test]
fn tiny_rings_do_not_use_up_the_waves() {
    let mut fleet = Fleet::new(200, &DEFAULT_WAVES);
    (0..4).for_each(|number| fleet.write(&name(number), |row| row.ring = Some(number as i64)));
    fleet.upgrade("v2");
    fleet.work();
    assert_eq!(waves_of(&mut fleet, "v2"), [1, 2, 3, 4, 60, 120, 200]);
}
