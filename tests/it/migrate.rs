//! `migrate`, and what other commands say about a database that needs it.

use crate::support::{Database, Postgres, World, assert_contains, assert_lacks};

const NEWER_MIGRATION: &str = "
    insert into fleetrender.migrations (version, description, success, checksum, execution_time)
    values (99991231, 'from a later release', true, '', 0)";

#[test]
fn migrating_again_keeps_rows_and_requests() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    let requests = "select * from fleetrender.requests order by id";
    let before = world.db.sql(requests);

    world.run(&["migrate"]).success();

    assert_eq!(world.db.column("select tenant from groudon.fleet"), ["acme"]);
    assert!(!before.is_empty());
    assert_eq!(world.db.sql(requests), before);
}

#[test]
fn migrations_that_run_at_once_all_succeed() {
    let world = World::unmigrated();
    let migrate = world.fleetrender(&["migrate"]);
    for process in [migrate.spawn(), migrate.spawn(), migrate.spawn()] {
        process.wait().success();
    }

    world.db.add_tenant("acme");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

#[test]
fn a_groudon_schema_of_someone_elses_is_refused_and_left_alone() {
    let world = World::unmigrated();
    world
        .db
        .sql("create schema groudon; create table groudon.theirs as select 1");

    for _ in 0..2 {
        world.run(&["migrate"]).exits(1).says("groudon").says("source.query");
    }

    let tables = "select tablename from pg_tables where schemaname = 'groudon'";
    assert_eq!(world.db.column(tables), ["theirs"]);
}

#[test]
fn a_source_of_ones_own_gets_the_queue_and_no_reference_tables() {
    let mut world = World::unmigrated();
    world.set("source.query", "select 'acme' as tenant, 0 as cluster, 0 as batch");

    world.run(&["migrate"]).success();
    world.render();

    assert_eq!(world.db.count("pg_namespace where nspname = 'groudon'"), 0);
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

#[test]
fn the_users_own_sqlx_migrations_can_share_the_database() {
    let world = World::unmigrated();
    world
        .db
        .sql("create table public._sqlx_migrations as select 1::bigint as version");

    world.run(&["migrate"]).success();

    let tables = "select tablename from pg_tables where schemaname = 'public'";
    assert_eq!(world.db.column(tables), ["_sqlx_migrations"]);
    assert_eq!(world.db.column("table public._sqlx_migrations"), ["1"]);
}

#[test]
fn migrate_needs_no_git_settings() {
    let world = World::unmigrated();
    world.fleetrender(&["migrate"]).unset("git.url").run().success();
    assert_eq!(world.db.count("fleetrender.queue"), 2);
}

#[test]
fn an_unmigrated_database_is_named_with_its_fix() {
    let world = World::unmigrated();
    for command in ["run", "render"] {
        world.run(&[command]).exits(1).says("fleetrender migrate");
    }
}

#[test]
fn a_database_newer_than_the_binary_is_refused() {
    let world = World::migrated();
    world.db.add_tenant("acme");
    world.db.sql(NEWER_MIGRATION);

    for command in ["run", "render", "migrate"] {
        let output = world.run(&[command]);
        output.exits(1).says("newer");
        assert_contains(&output.stderr.to_lowercase(), "upgrade");
    }
    assert_eq!(world.remote.tip(), None);
}

#[test]
fn no_notify_lasts_until_it_is_turned_on_again() {
    let world = World::unmigrated();
    world.run(&["migrate", "--no-notify"]).success();
    assert_contains(&world.run(&["migrate"]).success().stdout, "as before");
    assert_lacks(&world.run(&["migrate", "--notify"]).success().stdout, "NOTIFY");
}

#[test]
fn where_two_phase_commit_is_allowed_writers_can_use_it() {
    let world = World::migrated_on(&Postgres::start_with("max_prepared_transactions = 2"));
    let mut writer = world.db.session();
    writer.sql("begin");
    writer.sql(&Database::tenant_sql("acme", 0, 0));
    writer.sql("prepare transaction 'signup'");
    writer.sql("commit prepared 'signup'");

    assert_eq!(world.db.slot().status, "pending");
}

#[test]
fn the_views_and_columns_that_operators_meet_have_comments() {
    let world = World::migrated();
    let bare = world.db.column(
        "with met (relation) as (values
             ('fleetrender.queue'::regclass), ('fleetrender.requests'), ('fleetrender.renders'),
             ('groudon.argo_webhook_queue'), ('groudon.fleet'))
         select relation::text from met where obj_description(relation, 'pg_class') is null
         union all
         select attname::text from pg_attribute
         where attrelid = 'fleetrender.queue'::regclass and col_description(attrelid, attnum) is null",
    );
    assert_eq!(bare, [""; 0]);
}
