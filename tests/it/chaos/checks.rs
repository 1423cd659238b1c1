//! The promises, judged by what the remote holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use super::writer::{assert_is_an_outage, twin_of};
use crate::support::{Commit, Files, Tenant, World, eventually_eq, is_tenant_layout, read_folder, tenants_in};

const REVISION: &str = r#"coalesce("values"->>'revision', '0')"#;

fn revision(tenant: &Tenant) -> u64 {
    tenant.entry["revision"].as_u64().unwrap_or(0)
}

fn revisions(files: &Files) -> BTreeMap<String, u64> {
    tenants_in(files)
        .into_iter()
        .map(|(id, tenant)| (id, revision(&tenant)))
        .collect()
}

/// A row for which no request waits must be on the remote. This is checked all along, since the next write
/// or full pass would cover up a lost change. Returns how often there was such a row to check.
pub fn audit_the_queue_until(stop: &AtomicBool, world: &World) -> u64 {
    let served = format!(
        "select tenant, {REVISION} from groudon.fleet f
         where tenant like 'twin-%'
           and not exists (select from fleetrender.requests r where r.tenant is null or r.tenant = f.tenant)"
    );
    let mut audits = 0;
    while !stop.load(Ordering::Relaxed) {
        let rows = world
            .db
            .try_sql(&served)
            .inspect_err(|error| assert_is_an_outage(error))
            .unwrap_or_default();
        if !rows.is_empty() {
            let published = revisions(&world.remote.files());
            for row in rows {
                let (tenant, wanted) = (&row[0], row[1].parse().ok());
                let has = published.get(tenant).copied();
                assert!(
                    has >= wanted,
                    "no request waits for {tenant} at {wanted:?}, but the remote has {has:?}"
                );
            }
            audits += 1;
        }
        sleep(Duration::from_millis(100));
    }
    audits
}

pub fn git_comes_to_equal_the_database(world: &World) {
    let slot = world.wait_until_idle();
    assert_eq!(
        slot.held,
        0,
        "{:?}",
        world.db.sql("select subject, reason from fleetrender.holds")
    );
    let batch = if is_tenant_layout() { "0" } else { "batch" };
    let rows = format!("select tenant, 'cluster-' || cluster, {batch}, {REVISION} from groudon.fleet order by 1");
    let as_row = |(id, tenant): (String, Tenant)| {
        vec![
            id,
            tenant.cluster.clone(),
            tenant.batch.to_string(),
            revision(&tenant).to_string(),
        ]
    };
    assert_eq!(
        world.remote.tenants().into_iter().map(as_row).collect::<Vec<_>>(),
        world.db.sql(&rows)
    );

    // Byte for byte too, so the edits by hand are gone. Only git remembers a cluster that has been emptied.
    world.run(&["render", "--out", "expected"]).success();
    let generated = || {
        let mut files = world.remote.files();
        files.retain(|path, text| path.ends_with(".yaml") && !text.ends_with("tenants: {}\n"));
        files
    };
    eventually_eq(
        "the generated files",
        generated,
        read_folder(&world.home.join("expected")),
    );
}

pub fn no_commit_holds_older_rows_than_its_parent(world: &World, history: &[Commit]) {
    let (mut parent, mut gone) = (BTreeMap::new(), BTreeSet::new());
    for Commit { id, parents, .. } in history {
        assert!(parents.len() <= 1, "{id} is a merge");
        let now = revisions(&world.remote.files_at(id));
        for (tenant, revision) in &now {
            assert!(!gone.contains(tenant), "{id} brings back {tenant}");
            let before = parent.get(tenant).unwrap_or(&0);
            assert!(
                revision >= before,
                "{id} takes {tenant} back from revision {before} to {revision}"
            );
            if let Some(twin) = twin_of(tenant) {
                assert_eq!(
                    now.get(&twin),
                    Some(revision),
                    "{id} has half of a transaction on {tenant} and {twin}"
                );
            }
        }
        gone.extend(parent.into_keys().filter(|tenant| !now.contains_key(tenant)));
        parent = now;
    }
}

/// Starts from nothing, and knows only what `fleetrender.changes` says.
pub fn replaying_the_history_gives_each_commit(world: &World, history: &[Commit]) {
    let select = "select commit, tenant, action, place, jsonb_path_query_first(keys, '$[*] ? (@.key == \"revision\").to') #>> '{}',
                         -- No write is behind a revert, which takes a build back.
                         cardinality(requested_by) + (rollout is not null and (keys #>> '{0,to}')::int < (keys #>> '{0,from}')::int)::int
                  from fleetrender.changes order by commit_number";
    let mut rows = world.db.sql(select).into_iter().peekable();
    // Each tenant's cluster and batch, and its revision once a change has given that.
    let mut replayed: BTreeMap<String, (String, Option<u64>)> = BTreeMap::new();
    let mut parent = BTreeMap::new();
    for Commit { id, .. } in history {
        let mut recorded = BTreeSet::new();
        while let Some(row) = rows.next_if(|row| row[0] == *id) {
            let [_, tenant, action, place, revision, writers] = <[String; 6]>::try_from(row).unwrap();
            assert_ne!(writers, "0", "{id} names no writer of {tenant}");
            assert!(recorded.insert(tenant.clone()), "{id} has {tenant} twice");
            let before = replayed.remove(&tenant);
            assert_eq!(before.is_none(), action == "add", "{id}: {action} {tenant}");
            if action != "remove" {
                let place = place.rsplit(" -> ").next().unwrap().split(" namespace").next().unwrap();
                let revision = revision.parse().ok().or(before.and_then(|(_, revision)| revision));
                replayed.insert(tenant, (place.to_owned(), revision));
            }
        }

        let now = tenants_in(&world.remote.files_at(id));
        let everyone = now.keys().chain(parent.keys());
        let changed = BTreeSet::from_iter(everyone.filter(|it| now.get(*it) != parent.get(*it)).cloned());
        assert_eq!(recorded, changed, "the tenants that {id} changes");
        assert!(
            replayed.keys().eq(now.keys()),
            "{id} has other tenants than {replayed:?}"
        );
        for (tenant, (place, known)) in &replayed {
            let actual = &now[tenant];
            let mut expected = actual.cluster.clone();
            if !is_tenant_layout() {
                expected += &format!(" batch {}", actual.batch);
            }
            assert_eq!(*place, expected, "{id}: {tenant}");
            assert!(
                known.is_none_or(|it| it == revision(actual)),
                "{id}: {tenant} is not at {known:?}"
            );
        }
        parent = now;
    }
    assert_eq!(rows.next(), None, "a change whose commit is not on the branch");
}
