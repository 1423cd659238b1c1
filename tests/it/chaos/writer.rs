//! Writes whose order shows in the files.
//!
//! Twins, `<pair>-a` and `<pair>-b`, have a revision that only grows, for both in one transaction.
//! Guests come and go, and an id is never used again.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;

use crate::support::{Database, Session};

const PAIRS: u32 = 3;

pub fn add_twins(db: &Database, writer: u64) {
    for pair in 0..PAIRS {
        db.add_tenant_at(&format!("twin-{writer}-{pair}-a"), 0, pair);
        db.add_tenant_at(&format!("twin-{writer}-{pair}-b"), 1, pair);
    }
}

pub fn twin_of(tenant: &str) -> Option<String> {
    tenant.strip_suffix("-a").map(|pair| format!("{pair}-b"))
}

/// Returns how many transactions are known to have committed.
pub fn write_until(stop: &AtomicBool, db: &Database, writer: u64, mut random: Rng) -> u64 {
    let (mut session, mut commits) = (None, 0);
    for turn in (0..).take_while(|_| !stop.load(Ordering::Relaxed)) {
        // Staying open takes a request's id early and commits it late.
        let (write, open_seconds) = (next_write(&mut random, writer, turn), random.f64() * 0.08);
        let sql = format!("begin; {write}; select pg_sleep({open_seconds}); commit");
        let connected = session.take().map_or_else(|| Session::try_connect(&db.url()), Ok);
        match connected.and_then(|mut connected| connected.try_sql(&sql).map(|_| connected)) {
            Ok(connected) => (session, commits) = (Some(connected), commits + 1),
            Err(error) => assert_is_an_outage(&error),
        }
        sleep(Duration::from_millis(random.u64(..60)));
    }
    commits
}

/// Nothing that the replicas do may fail a writer.
pub fn assert_is_an_outage(error: &str) {
    let outages = [
        "error communicating with database",
        "terminating connection",
        "the database system is",
        "SSLRequest",
    ];
    assert!(
        outages.iter().any(|words| error.contains(words)),
        "a client of the database failed: {error}"
    );
}

fn next_write(random: &mut Rng, writer: u64, turn: u64) -> String {
    let (pair, cluster, batch) = (random.u32(..PAIRS), random.u32(..3), random.u32(..3));
    let pair = format!("twin-{writer}-{pair}");
    match random.u8(..50) {
        // A shared table, which asks for a full pass.
        0 => format!("insert into groudon.honcho_versions values ('{writer}-{turn}', 'unused', 'unused')"),
        1..5 => format!(
            "delete from groudon.tenants where id like 'guest-{writer}-%'; {}",
            Database::tenant_sql(&format!("guest-{writer}-{turn}"), cluster, batch)
        ),
        5..9 => format!(
            "{}; update groudon.tenant_batch_allocations set cluster_index = {cluster}, batch_index = {batch}
                 where tenant_id = '{pair}-b'",
            next_revision(&pair)
        ),
        _ => next_revision(&pair),
    }
}

fn next_revision(pair: &str) -> String {
    format!(
        "update groudon.honcho_instances
         set overrides = jsonb_build_object('revision', coalesce((overrides->>'revision')::bigint, 0) + 1)
         where tenant_id in ('{pair}-a', '{pair}-b')"
    )
}
