//! Graces and overlapping moves under the faults, while the same tenants get one rollout after another.
//!
//! `mover-*` change clusters and are never deleted. `leaver-*` and `purged-*` also lose their rows and get them back,
//! and only the latter are ever purged. Nothing gets ready on cluster-2, where `mover-stuck` heads for all of the run.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, sleep};
use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use super::stage::{self, Stage};
use super::writer::assert_is_an_outage;
use super::{SETTINGS, StopOnDrop, checks, plan_faults};
use crate::delivery::argo::{Argo, REPOSITORY, application, name_for, recorded};
use crate::support::{
    Authority, Commit, Postgres, Tenant, World, eventually, eventually_eq, is_tenant_layout, places_in,
};

const GRACE: Duration = Duration::from_millis(1500);
const SICK_CLUSTER: &str = "cluster-2";
const KINDS: [&str; 3] = ["mover", "leaver", "purged"];
const OF_EACH_KIND: u32 = 4;

const OWN_SETTINGS: [(&str, &str); 9] = [
    ("removal.grace", "1500ms"),
    ("moves.overlap", "true"),
    ("guard.max_stops", "none"),
    ("argo.token", "token"),
    ("argo.repo_url", REPOSITORY),
    ("rollout.keys", "build"),
    ("rollout.threshold", "0"),
    ("rollout.waves", "1, 4, 100%"),
    ("rollout.soak", "300ms"),
];

#[test]
fn under_faults_no_namespace_goes_before_its_grace_ends_and_no_move_leaves_a_gap() {
    let Some(authority) = Authority::create() else { return };
    let (random, rounds) = plan_faults(12, 200);
    let argo = &Argo::serve(&authority, "token");
    let mut world = World::migrated_on(&Postgres::start_with(""));
    SETTINGS
        .iter()
        .chain(&OWN_SETTINGS)
        .for_each(|(key, value)| world.set(key, value));
    world.set("argo.url", &argo.url());
    world.set("argo.ca_file", authority.certificate().to_str().unwrap());
    stage::detach_the_remote(&mut world);
    let clock = world.home.join("pushes");
    world
        .remote
        .hook("update", &format!("echo \"$3 $(date +%s%N)\" >> '{}'", clock.display()));
    for (kind, number) in KINDS
        .iter()
        .flat_map(|kind| (0..OF_EACH_KIND).map(move |number| (kind, number)))
    {
        world.db.add_tenant_at(&format!("{kind}-{number}"), number % 2, 0);
    }
    world.db.add_tenant("busy");
    world.db.add_tenant("mover-stuck");
    world.render();
    world
        .db
        .sql("update groudon.tenant_batch_allocations set cluster_index = 2 where tenant_id = 'mover-stuck'");

    let (world, stop_writing, stop_syncing) = (&world, &AtomicBool::new(false), &AtomicBool::new(false));
    let mut stage = Stage::new(world);
    thread::scope(|scope| {
        let stoppers = [stop_writing, stop_syncing].map(StopOnDrop);
        scope.spawn(|| sync_until(stop_syncing, world, argo));
        let writer = scope.spawn(|| write_until(stop_writing, world, random));
        for round in rounds.iter().take_while(|_| !writer.is_finished()) {
            stage.play(round);
        }
        // A short run goes on until each thing has happened, so that the checks have something to judge.
        eventually(
            "each kind of event",
            || world.db.column(EVENTS),
            |events| events.len() == 4,
        );
        stop_writing.store(true, Ordering::Relaxed);
        writer.join().unwrap();
        finish(world);
        drop(stoppers);
    });
    checks::git_comes_to_equal_the_database(world);
    stage.stop_replicas();

    let commits = world.remote.commits();
    stage.person.assert_nothing_is_lost(&commits);
    let times = std::fs::read_to_string(clock).unwrap();
    let mut referee = Referee::default();
    let times = HashMap::<_, _>::from_iter(times.lines().filter_map(|line| line.split_once(' ')));
    for Commit { id, .. } in &commits {
        let pushed_at = Duration::from_nanos(times[id.as_str()].parse().unwrap());
        referee.check(id, pushed_at, places_in(&world.remote.files_at(id)));
    }
    println!(
        "{} commits: {} graces ran out, {} overlaps ended",
        commits.len(),
        referee.expired,
        referee.switched
    );
    assert!(referee.expired > 0 && referee.switched > 0 && !referee.builds.is_empty());
}

const EVENTS: &str = "
    select distinct case when action = 'remove' and approved_by is not null then 'purge'
                         when action = 'remove' and tenant like 'leaver-%' then 'expiry'
                         when rollout is not null then 'wave' else 'switch' end
    from fleetrender.changes
    where action = 'remove' and (approved_by is not null or tenant like 'leaver-%') or rollout is not null
       or tenant like 'mover-%' and keys @> '[{\"to\": \"leaving\"}]'";

/// Stands for Argo CD.
fn sync_until(stop: &AtomicBool, world: &World, argo: &Argo) {
    let mut recording = recorded("synced");
    recording["status"]["resources"] = json!([]);
    let mut made: BTreeSet<String> = BTreeSet::new();
    while !stop.load(Ordering::Relaxed) {
        let tip = world.remote.tip().unwrap();
        let in_git = BTreeSet::from_iter(world.remote.files_at(&tip).into_keys());
        for cluster in ["cluster-0", "cluster-1", SICK_CLUSTER] {
            let health = if cluster == SICK_CLUSTER {
                "Progressing"
            } else {
                "Healthy"
            };
            recording["status"]["health"]["status"] = health.into();
            let folder = format!("clusters/{cluster}/");
            let mut files = BTreeSet::from([format!("{folder}networking-values.yaml")]);
            if is_tenant_layout() {
                files.extend(
                    in_git
                        .iter()
                        .filter(|path| path.starts_with(&format!("{folder}tenants/")))
                        .cloned(),
                );
            } else {
                files.insert(format!("{folder}batch-0-values.yaml"));
            }
            for file in files {
                argo.put(application(&recording, &file, &tip));
                made.insert(file);
            }
        }
        // A tenant's Application goes with its file.
        for file in made.extract_if(.., |file| file.contains("/tenants/") && !in_git.contains(file)) {
            argo.delete(&name_for(&file));
        }
        sleep(Duration::from_millis(100));
    }
}

fn write_until(stop: &AtomicBool, world: &World, mut random: Rng) {
    while !stop.load(Ordering::Relaxed) {
        let kind = random.choice(KINDS).unwrap();
        let tenant = format!("{kind}-{}", random.u32(..OF_EACH_KIND));
        let allocate = |assignment: &str| {
            format!("update groudon.tenant_batch_allocations set {assignment} where tenant_id = '{tenant}'")
        };
        let write = match random.u8(..12) {
            0..4 => allocate(&format!("cluster_index = {}", random.u8(..3))),
            4..7 if kind != "mover" => allocate("is_allocated = not is_allocated"),
            7 | 8 => PURGE.to_owned(),
            _ => NEXT_BUILD.to_owned(),
        };
        // Each round waits for a commit.
        let busy = "update groudon.tenant_databases set port = port % 9000 + 1 where tenant_id = 'busy'";
        for sql in [&write, busy] {
            match world.db.try_sql(sql) {
                // A pass got there first, or has yet to.
                Err(error) if ["is not leaving", "still waits"].iter().any(|it| error.contains(it)) => {}
                Err(error) => assert_is_an_outage(&error),
                Ok(_) => {}
            }
        }
        sleep(Duration::from_millis(random.u64(..100)));
    }
}

const PURGE: &str =
    "select fleetrender.purge(min(tenant)) from fleetrender.leaving where tenant like 'purged-%' having count(*) > 0";
const NEXT_BUILD: &str = "
    update groudon.honcho_instances set overrides = jsonb_build_object('build', coalesce((overrides ->> 'build')::int, 0) + 1)
    where tenant_id <> 'busy' and not exists (select from fleetrender.rollouts where ended_at is null)
      and not exists (select from fleetrender.requests where table_name = 'groudon.honcho_instances')";

/// Everyone leaves the sick cluster, and then every rollout, overlap and grace must end with no more help.
fn finish(world: &World) {
    world
        .db
        .sql("update groudon.tenant_batch_allocations set cluster_index = 0 where cluster_index = 2");
    let unfinished = "select 'request' from fleetrender.requests union all select tenant from fleetrender.departures
                      union all select tenant from fleetrender.deferrals";
    eventually_eq("all to end", || world.db.column(unfinished), [""; 0]);
}

/// Goes by the commits and the remote's own clock.
#[derive(Default)]
struct Referee {
    parent: BTreeMap<String, Vec<Tenant>>,
    /// By tenant and cluster.
    leaving_since: HashMap<(String, String), Duration>,
    /// Those that some tenant has been upgraded to.
    builds: BTreeSet<u64>,
    expired: usize,
    switched: usize,
}

fn is_live(place: &&Tenant) -> bool {
    place.entry["state"] == "live"
}

impl Referee {
    fn check(&mut self, commit: &str, pushed_at: Duration, fleet: BTreeMap<String, Vec<Tenant>>) {
        let mut upgraded: BTreeMap<u64, usize> = BTreeMap::new();
        for (tenant, before) in std::mem::take(&mut self.parent) {
            let now = fleet.get(&tenant).map_or(&[][..], Vec::as_slice);
            for old in &before {
                let place = (tenant.clone(), old.cluster.clone());
                match now.iter().find(|it| it.cluster == old.cluster) {
                    Some(new) if new.entry["state"] == "leaving" => {
                        self.switched += usize::from(is_live(&old) && tenant.starts_with("mover"));
                        self.leaving_since.entry(place).or_insert(pushed_at);
                    }
                    Some(_) => _ = self.leaving_since.remove(&place),
                    None => {
                        let since = self.leaving_since.remove(&place);
                        let lasted =
                            pushed_at - since.unwrap_or_else(|| panic!("{commit} deletes {place:?} with no grace"));
                        assert!(
                            lasted >= GRACE || tenant.starts_with("purged"),
                            "{commit} deletes {place:?} after {lasted:?}"
                        );
                        self.expired += usize::from(lasted >= GRACE);
                    }
                }
            }
            let serves = now.iter().filter(is_live).any(|it| it.cluster != SICK_CLUSTER);
            assert!(
                serves || !tenant.starts_with("mover"),
                "{commit} leaves {tenant} no live place: {now:?}"
            );

            let build = |places: &[Tenant]| places.iter().filter_map(|it| it.entry["build"].as_u64()).max();
            if let Some(new) = build(now).filter(|new| Some(*new) > build(&before)) {
                *upgraded.entry(new).or_default() += 1;
            }
        }
        for (build, tenants) in upgraded {
            let is_first_wave = self.builds.insert(build);
            assert!(
                !is_first_wave || tenants == 1,
                "{commit} starts build {build} with {tenants} tenants"
            );
        }
        self.parent = fleet;
    }
}
