//! No command makes a writer wait for long, and no frozen daemon keeps its locks.

use super::{WATCH, sign_up, unwatched_on, watched};
use crate::support::{Postgres, Signal, World, eventually_eq};

/// Starts a command behind an open transaction. A writer that comes next must get through within a second.
fn lets_writers_pass(world: &World, command: &[&str], write: impl Fn(&str) -> String) {
    let mut open = world.db.session();
    open.sql(&format!("begin; {}", write("open")));
    let process = world.fleetrender(command).spawn();

    for slug in ["first", "second"] {
        world.db.wait_for_blocked(1);
        world.db.sql(&format!("set lock_timeout = '1s'; {}", write(slug)));
    }

    open.sql("commit");
    process.wait().success();
}

#[test]
fn watch_and_unwatch_wait_for_a_gap_between_writers() {
    let world = unwatched_on(&Postgres::shared());
    lets_writers_pass(&world, WATCH, sign_up);
    assert_eq!(world.db.count("fleetrender.watches"), 1);
    world.db.sql("truncate accounts");
    lets_writers_pass(&world, &["unwatch", "accounts"], sign_up);
    assert_eq!(world.db.count("fleetrender.watches"), 0);
}

#[test]
fn an_upgrade_waits_for_a_gap_between_writers() {
    let world = crate::released::restore(&crate::released::releases()[0]);
    lets_writers_pass(&world, &["migrate"], |id| {
        format!("insert into groudon.tenants values ('{id}')")
    });
}

#[test]
fn a_transaction_that_outlasts_watch_is_named() {
    let mut world = unwatched_on(&Postgres::shared());
    world.set("database.timeout", "1s");
    let mut open = world.db.session();
    let pid = open.value("select pg_backend_pid()");
    open.sql(&format!("begin; {}", sign_up("open")));

    world.run(WATCH).exits(1).says(&format!("pid {pid}")).says("try again");
    assert_eq!(world.db.count("fleetrender.watches"), 0);
}

#[test]
fn a_table_with_more_partitions_than_one_transaction_takes_is_watched_whole() {
    let world = watched();
    world.db.sql(
        "create table events (slug text, day int) partition by list (day);
         do $$ begin for n in 1..120 loop
             execute format('create table events_%1$s partition of events for values in (%1$s)', n);
         end loop; end $$",
    );
    world.run(&["watch", "events"]).success();
    assert_eq!(
        world
            .db
            .count("pg_trigger where tgname like 'fleetrender%' and tgenabled = 'A'"),
        2 * 122
    );
}

fn a_frozen_reader_lets_go(mut world: World) {
    // Far more than any buffer holds. The first hundred rows come at once, and the rest when the test says.
    world.db.sql(&sign_up("acme"));
    world.db.sql(
        "create table gate ();
         create function padding(n int) returns text language plpgsql as $$ begin
             while n = 100 and not exists (table gate) loop perform pg_sleep(0.01); end loop;
             return repeat('x', 1000);
         end $$",
    );
    world.set(
        "source.query",
        "select slug || n as tenant, 0 as cluster, 0 as batch, padding(n) from accounts, generate_series(1, 100000) n",
    );
    world.set("database.timeout", "1h");
    let daemon = world.fleetrender(&["run"]).daemon();
    let at_the_gate = "pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'";
    eventually_eq("the read to begin", || world.db.count(at_the_gate), 1);

    daemon.signal(Signal::STOP);
    world.db.sql("insert into gate default values");

    world.db.sql("alter table accounts add column added int");
}

#[test]
fn a_daemon_that_freezes_in_a_large_read_lets_go_of_the_tables() {
    a_frozen_reader_lets_go(watched());
}

#[test]
fn so_does_one_on_a_socket() {
    let mut world = super::watched_on(&Postgres::start_with("unix_socket_directories = '.'"));
    let server = &world.db.server;
    let url = format!(
        "postgres://postgres@/{}?host={}&port={}",
        world.db.name,
        server.data_dir().display(),
        server.port()
    );
    world.set("database.url", &url);
    world
        .db
        .sql("insert into accounts (slug) select n from generate_series(1, 5000) n");
    world.render();
    assert_eq!(world.remote.tenants().len(), 5000);
    world.db.sql("truncate accounts");

    a_frozen_reader_lets_go(world);
}
