//! Nothing that a writer's session can see changes because its table is watched.

use super::{sign_up, watched};
use crate::support::World;

#[test]
fn lastval_and_a_seeded_random_are_the_writers_own() {
    let world = watched();
    let role = world.db.create_role();
    world.db.sql(&format!(
        "alter sequence accounts_id_seq restart 502; grant all on accounts, accounts_id_seq to {role}"
    ));
    let mut writer = world.db.session_as(&role);
    let first_random = writer.sql("select setseed(0.5); select random()");

    writer.sql(&format!("select setseed(0.5); {}", sign_up("acme")));

    assert_eq!(writer.value("select lastval()"), "502");
    assert_eq!(writer.sql("select random()"), first_random[1..]);
    assert_eq!(world.db.slot().waiting, 1);
}

#[test]
fn serializable_transactions_can_each_ask_for_a_pass() {
    let world = watched();
    let mut writers = [world.db.session(), world.db.session()];
    for (writer, slug) in writers.iter_mut().zip(["acme", "bolt"]) {
        writer.sql("begin isolation level serializable");
        writer.sql(&sign_up(slug));
        writer.sql("select fleetrender.request() from generate_series(1, 2000)");
        writer.sql("select lastval()");
    }
    for writer in &mut writers {
        writer.sql("commit");
    }
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt"]);
    assert_eq!(world.db.slot().waiting, 0);
}

#[test]
fn a_reader_at_read_committed_fails_no_serializable_writer() {
    let world = watched();
    let mut sessions = [(); 3].map(|()| world.db.session());
    let [first, second, reader] = &mut sessions;
    first.sql(&format!("begin isolation level serializable; {}", sign_up("acme")));
    reader.sql("begin isolation level read committed; table fleetrender.deliveries");
    second.sql(&format!("begin isolation level serializable; {}", sign_up("bolt")));
    reader.sql("table fleetrender.deliveries");
    for session in &mut sessions {
        session.sql("commit");
    }
    assert_eq!(world.db.count("fleetrender.deliveries where status = 'waiting'"), 2);
}

#[test]
fn only_a_role_that_was_granted_it_can_ask_for_a_pass() {
    let world = watched();
    let role = world.db.create_role();
    world.db.sql(&format!("grant usage on schema fleetrender to {role}"));
    let ask = || world.db.session_as(&role).try_sql("select fleetrender.request()");
    assert!(ask().unwrap_err().contains("permission denied"));
    world
        .db
        .sql(&format!("grant execute on function fleetrender.request to {role}"));
    ask().unwrap();
    assert_eq!(world.db.column("select role from fleetrender.requests"), [role]);
}

fn write_many_times(world: &World, isolation: &str) {
    let mut writer = world.db.session();
    writer.sql(&format!("set default_transaction_isolation = '{isolation}'"));
    writer.sql(
        "do $$ begin
             for n in 1..8000 loop update accounts set plan = n where slug = 'acme'; commit; end loop;
         end $$",
    );
}

#[test]
fn requests_stay_few_while_no_daemon_runs_and_none_is_lost() {
    for isolation in ["read committed", "repeatable read"] {
        let world = watched();
        world.db.sql(&format!("{}; {}", sign_up("acme"), sign_up("bolt")));
        let since = world.db.slot().pending_since;

        write_many_times(&world, isolation);

        let slot = world.db.slot();
        assert!(slot.waiting < 4000, "{slot:?}");
        assert_eq!(slot.pending_since, since);
        assert_eq!(world.db.count("fleetrender.requests where tenant is null"), 1);
    }
}

#[test]
fn a_writer_that_merges_requests_and_stays_open_holds_up_no_pass() {
    let world = watched();
    world.db.sql(&sign_up("acme"));
    let mut merger = world.db.session();
    merger.sql("begin; select fleetrender.merge_requests(5000)");

    let _daemon = world.daemon_with(super::NO_TIMERS);
    world.db.sql(&sign_up("bolt"));
    world.remote.wait_for_tenants(&["acme", "bolt"]);

    merger.sql("commit");
    world.db.sql(&sign_up("core"));
    world.wait_until_idle();
    assert_eq!(world.db.count("fleetrender.renders where outcome = 'failed'"), 0);
    assert!(world.db.count("fleetrender.renders") < 10);
}

#[test]
fn old_commits_leave_the_journal_and_the_newest_stay() {
    let world = World::published(&["acme"]);
    world.db.sql(
        "update fleetrender.pushes set created_at = now() - interval '2 years';
         insert into fleetrender.pushes (id, place, lineage, has_landed, changes, fleet_before, counts, created_at)
         select n, 'another', 'another', true, 0, 0, false, now() - interval '1 year' - n * interval '1s'
         from generate_series(1, 5000) n",
    );

    world.render();

    assert_eq!(world.db.count("fleetrender.pushes"), 1001);
    // Its own last commit is the oldest row, and is still known.
    world.db.add_tenant("bolt");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt"]);
}
