//! Changes that meet each other, a pin or a hold. None may let untried values past a first wave, or block a way back.

use super::*;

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
        (1, r#"image: "v1" -> "v2"; then image: "v1" -> "v9""#)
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

fn set_images(fleet: &mut Fleet, numbers: std::ops::Range<usize>, image: &str) {
    numbers.for_each(|number| fleet.set_image(&name(number), image));
    fleet.work();
}

fn pin(fleet: &mut Fleet, numbers: std::ops::Range<usize>, is_pinned: bool) {
    let not_before = is_pinned.then_some(jiff::Timestamp::MAX);
    numbers.for_each(|number| fleet.write(&name(number), |row| row.not_before = not_before));
    fleet.work();
}

/// `v2` is through for the first ten tenants, and the first of the other ten has `second`.
fn in_second_cohort(second: &str) -> Fleet {
    let mut fleet = fleet();
    set_images(&mut fleet, 0..10, "v2");
    set_images(&mut fleet, 10..20, second);
    (0..4).for_each(|_| fleet.wait(SOAK));
    assert_eq!((fleet.with("v2").len(), fleet.with(second).len()), (10, 1));
    fleet
}

#[test]
fn values_that_only_pinned_tenants_asked_for_are_not_taken_for_proved() {
    for is_a_cohort in [false, true] {
        let mut fleet = fleet();
        if is_a_cohort {
            set_images(&mut fleet, 0..4, "v2");
            set_images(&mut fleet, 8..20, "v9");
            set_images(&mut fleet, 4..8, "v3");
        }
        pin(&mut fleet, 8..20, true);
        set_images(&mut fleet, 8..20, "v9");
        set_images(&mut fleet, 0..4, "v2");
        waves_of(&mut fleet, "v2");
        pin(&mut fleet, 8..20, false);
        assert_eq!(waves_of(&mut fleet, "v9"), [1, 4, 6, 12]);
    }
}

#[test]
fn a_cohort_that_was_withdrawn_and_comes_again_has_a_first_wave() {
    let mut fleet = fleet();
    set_images(&mut fleet, 0..4, "v2");
    set_images(&mut fleet, 8..20, "v9");
    set_images(&mut fleet, 4..8, "v3");
    set_images(&mut fleet, 8..20, "v1");
    (0..2).for_each(|_| fleet.wait(SOAK));
    set_images(&mut fleet, 8..20, "v9");
    assert_eq!(waves_of(&mut fleet, "v9"), [0, 0, 1, 4, 6, 12]);
}

#[test]
fn a_revert_spares_an_earlier_cohort_unless_that_is_what_failed() {
    let mut fleet = in_second_cohort("bad");
    fleet.settings.on_failure = OnFailure::Revert;
    fleet.wait(DEADLINE);
    assert_eq!((fleet.with("v2").len(), fleet.with("bad").len()), (10, 0));
    set_images(&mut fleet, 10..20, "v1");
    assert_eq!((fleet.open(), fleet.world.facts.waiting.deferrals().len()), (None, 0));
    set_images(&mut fleet, 0..10, "v1");
    assert_eq!(fleet.with("v1").len(), 20, "going back must not wait");

    let mut fleet = in_second_cohort("w2");
    fleet.settings.on_failure = OnFailure::Revert;
    fleet.health.insert(name(3), degraded());
    fleet.work();
    assert_eq!(fleet.with("v1").len(), 20);
}

#[test]
fn a_fix_for_an_earlier_cohort_supersedes_the_halt() {
    let mut fleet = in_second_cohort("w2");
    fleet.health.insert(name(3), degraded());
    fleet.work();
    assert_eq!(fleet.latest().status, Status::Halted);
    set_images(&mut fleet, 0..10, "v3");
    assert_eq!(fleet.with("v3"), [name(3)]);
}

#[test]
fn going_back_does_not_wait_after_the_rollout_was_superseded() {
    let mut fleet = rolling_out("v2");
    (0..2).for_each(|_| fleet.wait(SOAK));
    fleet
        .with("v1")
        .iter()
        .take(3)
        .for_each(|tenant| fleet.set_image(tenant, "v3"));
    fleet.work();
    set_images(&mut fleet, 0..20, "v1");
    assert_eq!((fleet.with("v1").len(), fleet.open()), (20, None));
}

#[test]
fn a_window_that_closes_on_everyone_ends_no_revert() {
    let mut fleet = halted();
    fleet.revert();
    pin(&mut fleet, 0..20, true);
    fleet.restart();
    fleet.work();
    assert_eq!((fleet.latest().status, fleet.with("v1").len()), (Status::Reverted, 20));
}

#[test]
fn a_rollout_stays_open_for_the_tenants_that_the_guard_holds() {
    let mut fleet = rolling_out("v2");
    fleet.world.guard.max_changes = Budget::Tenants(3);
    (0..20).for_each(|number| fleet.write(&name(number), |row| row.size = 2));
    (0..3).for_each(|_| fleet.wait(SOAK));
    assert!(
        fleet.latest().message.contains("held or pinned"),
        "{}",
        fleet.latest().message
    );
    (0..20).for_each(|number| fleet.write(&name(number), |row| row.size = 1));
    fleet.work();
    assert_eq!((waves_of(&mut fleet, "v2"), fleet.rollouts.len()), (vec![4, 10, 20], 1));
}
