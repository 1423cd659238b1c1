//! A table that is rewritten or refilled while a pass waits for it is never seen as empty.

use crate::support::World;

const REWRITES: [&str; 4] = [
    "alter table accounts alter column batch type bigint",
    "create temp table saved as table accounts; truncate accounts; insert into accounts table saved",
    "alter table accounts add column noise float8 default random()",
    "lock accounts; create table fresh as table accounts; drop table accounts; alter table fresh rename to accounts",
];
const RETURNS: &str = "returns table (tenant text, cluster int, batch bigint)";
const SELECT: &str = "select a.tenant, a.cluster, a.batch::bigint from accounts a";

fn is_never_seen_as_empty(setup: &str, query: &str) {
    for rewrite in REWRITES {
        let mut world = World::migrated();
        world.db.sql(&format!(
            "create table accounts as select 'a' || n as tenant, 0 as cluster, 0 as batch from generate_series(1, 20) n;
             {setup}"
        ));
        world.set("source.query", query);
        // So that the pass waits in one statement, and does not let go and start again.
        world.db.sql(&format!(
            "alter database {} set deadlock_timeout = '1min'",
            world.db.name
        ));
        world.render();
        let mut owner = world.db.session();
        owner.sql(&format!("begin; {rewrite}"));

        let render = world.fleetrender(&["render"]).spawn();
        world.db.wait_for_blocked(1);
        owner.sql("commit");

        // Exit code 3 would mean that only the guard saved the fleet.
        render.wait().success();
        assert_eq!(world.remote.commits().len(), 1, "{rewrite}");
    }
}

#[test]
fn behind_a_plpgsql_function() {
    let body = format!("begin return query {SELECT}; end");
    let function = format!("create function all_tenants() {RETURNS} stable language plpgsql as '{body}'");
    is_never_seen_as_empty(&function, "select * from all_tenants()");
}

#[test]
fn behind_an_sql_function() {
    let function =
        format!("create function all_tenants() {RETURNS} stable security definer language sql as '{SELECT}'");
    is_never_seen_as_empty(&function, "select * from all_tenants()");
}

#[test]
fn behind_dynamic_sql_in_a_filter_of_a_view() {
    let view = "
        create function is_active(id text) returns boolean stable language plpgsql as $$
        declare is_there boolean;
        begin
            execute 'select exists (select from accounts where tenant = $1)' into is_there using id;
            return is_there;
        end $$;
        create view fleet as
        select 'a' || n as tenant, 0 as cluster, 0 as batch from generate_series(1, 20) n where is_active('a' || n)";
    is_never_seen_as_empty(view, "select * from fleet");
}

#[test]
fn named_in_the_query() {
    is_never_seen_as_empty("", SELECT);
}
