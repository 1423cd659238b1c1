//! Rollouts under the faults. A cohort that no other writer touches gets one `build` after another.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use super::writer::assert_is_an_outage;
use crate::support::{Commit, Database, World, eventually_eq, tenants_in};

const COHORT: usize = 12;
const WAVES: [usize; 4] = [1, 3, 6, COHORT];

/// Every third build is bad: the gate names whoever has been given it.
pub const SETTINGS: [(&str, &str); 7] = [
    ("rollout.keys", "build"),
    ("rollout.threshold", "0"),
    ("rollout.waves", "1, 3, 6, 100%"),
    ("rollout.soak", "300ms"),
    ("rollout.deadline", "500ms"),
    ("rollout.on_failure", "revert"),
    (
        "rollout.gate",
        "select tenant from (select distinct on (tenant) tenant, key ->> 'to' as build
                             from fleetrender.changes, jsonb_array_elements(keys) key
                             where tenant like 'cohort-%' and key ->> 'key' = 'build' order by tenant, commit_number desc) latest
         where build::int % 3 = 0",
    ),
];

fn is_bad(build: u64) -> bool {
    build.is_multiple_of(3)
}

pub fn add_cohort(db: &Database) {
    for number in 0..COHORT as u32 {
        db.add_tenant_at(&format!("cohort-{number}"), number % 2, number % 3);
    }
    db.sql(&next_build("true"));
}

fn next_build(condition: &str) -> String {
    format!(
        "update groudon.honcho_instances
         set overrides = jsonb_build_object('build', coalesce((overrides ->> 'build')::int, 0) + 1)
         where tenant_id like 'cohort-%' and {condition}"
    )
}

/// The last build has been served, and its rollout is complete or has been reverted.
const HAS_ENDED: &str = "
    not exists (select from fleetrender.rollouts where ended_at is null and (status <> 'reverted' or released > 0))
    and (select count(*) from fleetrender.rollouts) + 1
        = (select (overrides ->> 'build')::int from groudon.honcho_instances where tenant_id = 'cohort-0')";

pub fn upgrade_until(stop: &AtomicBool, db: &Database) {
    while !stop.load(Ordering::Relaxed) {
        _ = db
            .try_sql(&next_build(HAS_ENDED))
            .inspect_err(|error| assert_is_an_outage(error));
        sleep(Duration::from_millis(100));
    }
}

/// Once the faults are over. So that git can equal the rows, the last build is a good one, after a bad one.
pub fn finish(world: &World) {
    let wait = || {
        eventually_eq(
            "the rollout to end",
            || world.db.value(&format!("select ({HAS_ENDED})::text")),
            "true",
        )
    };
    wait();
    let is_reverted = || world.db.count("fleetrender.rollouts where status = 'reverted'") > 0;
    while is_reverted() || world.db.count("fleetrender.rollouts") < 2 {
        world.db.sql(&next_build("true"));
        wait();
    }
}

/// In each commit a build stays where it was or gains exactly one wave. A bad one never gets past the first.
/// Returns how many builds reached everyone, and how many were stopped.
pub fn no_commit_outruns_the_waves(world: &World, history: &[Commit]) -> (usize, usize) {
    let mut furthest: BTreeMap<u64, usize> = BTreeMap::from([(1, COHORT)]);
    for Commit { id, .. } in history {
        let mut holders: BTreeMap<u64, usize> = BTreeMap::new();
        for tenant in tenants_in(&world.remote.files_at(id)).values() {
            if let Some(build) = tenant.entry["build"].as_u64() {
                *holders.entry(build).or_default() += 1;
            }
        }
        for (build, tenants) in holders {
            let before = furthest.entry(build).or_default();
            let next_wave = WAVES.into_iter().find(|wave| wave > before).unwrap_or(COHORT);
            let allowed = if is_bad(build) { WAVES[0] } else { next_wave };
            assert!(
                tenants <= allowed,
                "{id} takes build {build} from {before} to {tenants} tenants"
            );
            *before = tenants.max(*before);
        }
    }
    let (bad, good): (Vec<_>, Vec<_>) = furthest.into_iter().skip(1).partition(|(build, _)| is_bad(*build));
    assert!(
        good.iter().all(|(_, tenants)| *tenants == COHORT),
        "a good build was stopped: {good:?}"
    );
    assert!(
        !good.is_empty() && !bad.is_empty(),
        "too few rollouts: {good:?} and {bad:?}"
    );
    (good.len(), bad.len())
}
