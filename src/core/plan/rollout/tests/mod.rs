//! The rules, with no clock.

mod overlaps;
mod traps;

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
