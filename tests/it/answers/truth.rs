//! Mistakes that are easy to make and hard to see.

use super::doctor::expect;
use crate::support::{World, assert_contains, assert_lacks};

const QUERY: &str = "select a.id as tenant, a.region as cluster, 0 as batch, p.size, h.host,
                            array(select kind from addons x where x.account_id = a.id) as addons
                     from accounts a join plans p on p.id = a.plan_id left join hosts h on h.account_id = a.id
                     where a.deleted_at is null";

/// All its ids are small numbers, so a wrong column holds real tenants too.
fn watched() -> World {
    let mut world = World::unmigrated();
    world.set("source.query", QUERY);
    world.db.sql(
        "create table plans (id int primary key, size int, note text);
         create table accounts (id int primary key, region text, plan_id int, status text, deleted_at date, seen_at date);
         create index on accounts (id) where deleted_at is null;
         create table hosts (id int, account_id int, host text, checked_at date) partition by hash (id);
         create table hosts_0 partition of hosts for values with (modulus 2, remainder 0);
         create table hosts_1 partition of hosts for values with (modulus 2, remainder 1);
         create table addons (id int, account_id int, kind text, note text);
         insert into plans values (1, 1); insert into accounts values (1, 'eu', 1, 'ACTIVE'), (2, 'eu', 1, 'CLOSED');
         insert into hosts values (1, 2, 'b'); insert into addons values (2, 1, 'search')",
    );
    world.run(&["migrate"]).success();
    watch(
        &world,
        "accounts --tenant-column id --columns region,plan_id,deleted_at",
    );
    watch(&world, "plans --columns id,size");
    watch(&world, "hosts --tenant-column account_id --columns host");
    watch(&world, "addons --tenant-column account_id --columns kind");
    world
}

fn watch(world: &World, words: &str) {
    world
        .run(&Vec::from_iter(["watch"].into_iter().chain(words.split(' '))))
        .success();
}

#[test]
fn a_wrong_tenant_column_is_found_although_it_holds_tenants() {
    let world = watched();
    expect(&world, &[]);
    watch(&world, "hosts --tenant-column id");
    watch(&world, "addons --tenant-column id");
    expect(
        &world,
        &[
            "watch public.addons --tenant-column account_id`",
            "watch public.hosts --tenant-column account_id`",
        ],
    );

    watch(&world, "hosts");
    watch(&world, "addons");
    watch(&world, "plans --tenant-column id");
    expect(&world, &["does not tie public.plans.id to `tenant`"]);
}

#[test]
fn columns_that_leave_out_one_that_is_read_are_found() {
    let world = watched();
    watch(&world, "accounts --tenant-column id --columns region");
    watch(&world, "addons --tenant-column account_id --columns note");
    watch(&world, "hosts --tenant-column account_id --columns id");
    expect(
        &world,
        &[
            "--columns region,plan_id,deleted_at`",
            "reads kind of public.addons",
            "reads host of public.hosts",
        ],
    );
}

#[test]
fn a_table_that_was_swapped_by_rename_is_found_even_behind_a_view() {
    for is_behind_a_view in [false, true] {
        let mut world = watched();
        if is_behind_a_view {
            world.db.sql(&format!("create view fleet as {QUERY}"));
            world.set("source.query", "table fleet");
        }
        world.db.sql(
            "create table fresh as table addons; alter table addons rename to addons_old; alter table fresh rename to addons",
        );
        world.render();

        let fix = "`fleetrender watch public.addons --tenant-column account_id --columns kind`";
        expect(&world, &[fix]);
        assert_contains(&world.run(&["status"]).exits(3).stdout, fix);
        watch(&world, "addons");
        world.run(&["status"]).success();
    }
}

#[test]
fn triggers_that_were_switched_off_and_on_are_found_and_ones_that_were_dropped_are_not() {
    let world = watched();
    world.db.sql("alter table accounts disable trigger all");
    assert_contains(&world.run(&["status"]).exits(3).stdout, "disabled on public.accounts");

    world.db.sql("alter table accounts enable trigger all");
    expect(&world, &["logical replication"]);
    assert_contains(&world.run(&["status"]).stdout, "logical replication");

    world
        .db
        .sql(&world.run(&["unwatch", "accounts", "--sql"]).success().stdout);
    assert_lacks(&world.run(&["status"]).success().stdout, "public.accounts");
}

#[test]
fn a_long_cluster_name_the_clock_and_mistaken_states_are_found() {
    let mut world = watched();
    watch(&world, "accounts --tenant-column id");
    world.db.sql("update accounts set region = repeat('a', 46)");
    expect(&world, &["Helm refuses"]);
    world.db.sql("update accounts set region = repeat('a', 42)");

    world
        .db
        .sql("create view dated as select id as tenant, 0 as cluster, 0 as batch, current_date as day from accounts");
    let select = "select id as tenant, 0 as cluster, 0 as batch";
    for (query, expected) in [
        (format!("{select}, now() from accounts"), &["uses now()"][..]),
        ("table dated".to_owned(), &["uses CURRENT_DATE"]),
        (format!("{select}, 'now()' as words from accounts"), &[]),
        (
            format!("{select}, status as state from accounts"),
            &["the state \"ACTIVE\" stops 1 tenant of 2"],
        ),
    ] {
        world.set("source.query", &query);
        expect(&world, expected);
    }
    world.render();
    assert_contains(&world.run(&["status"]).stdout, "the state \"ACTIVE\" stops");
    assert_contains(&world.run(&["why", "1"]).stdout, "ACTIVE (which counts as stopped)");
}

fn with_a_held_change() -> World {
    let mut world = World::migrated();
    world.db.populate(300);
    world.set("guard.max_changes", "3");
    world.render();
    world.db.sql("update groudon.honcho_versions set image_tag = 'next'");
    world.run(&["render"]).exits(3);
    world
}

#[test]
fn approve_sums_up_and_status_then_stops_asking_for_it() {
    let world = with_a_held_change();
    let approved = world.run(&["approve", "--yes"]).success().stdout.clone();
    assert!(approved.lines().count() < 50, "{approved}");
    assert_contains(&approved, "In all: update 300 tenants");
    assert_contains(&approved, "No daemon is running");

    let status = world.run(&["status"]).stdout;
    assert_contains(&status, "approved");
    assert_lacks(&status, "fleetrender approve");
}

#[test]
fn approve_knows_that_a_daemon_runs() {
    let world = with_a_held_change();
    let _daemon = world.daemon();
    assert_contains(
        &world.run(&["approve", "--yes"]).success().stdout,
        "The daemon's next pass",
    );
}

#[test]
fn a_budget_that_was_removed_is_no_longer_cited_and_releases_nothing() {
    let mut world = with_a_held_change();
    world.set("guard.max_changes", "none");
    world.run(&["render"]).exits(3);
    let status = world.run(&["status"]).stdout;
    assert_contains(&status, "300 tenants held");
    assert_lacks(&status, "max_changes");
}

#[test]
fn status_counts_every_unreadable_file() {
    let world = World::migrated();
    world.db.populate(400);
    world.render();
    let paths = Vec::from_iter((0..40).map(|batch| format!("clusters/cluster-0/batch-{batch}-values.yaml")));
    let texts = Vec::from_iter((0..40).map(|lines| "\n".repeat(lines) + "{"));
    world.db.sql("delete from groudon.tenant_databases");
    world.remote.push_files(&Vec::from_iter(
        paths.iter().zip(&texts).map(|(path, text)| (&**path, &**text)),
    ));
    world.run(&["render"]).exits(3);
    assert_contains(&world.run(&["status"]).stdout, "40 files held");
}
