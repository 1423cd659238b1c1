//! What a reader and an approver can do, and what they can't.

use super::{changes, set_port};
use crate::guard::fixture::{delete, fleet_with, held};
use crate::support::{Database, Output, World, assert_contains, assert_lacks};

/// Twelve tenants on two clusters, whose removal is held, and a role that `migrate` was given with this flag.
fn with_role(flag: &str) -> (World, String) {
    let world = fleet_with(12, &[("guard.max_disruptions", "0")]);
    let role = world.db.create_role();
    world.run(&["migrate", flag, &role]).success();
    delete(&world.db, 0..12);
    world.run(&["render"]).exits(3);
    (world, role)
}

fn run_as(world: &World, role: &str, command: &[&str]) -> Output {
    let call = world.fleetrender(command).unset("git.url");
    call.set("database.url", world.db.url_as(role)).run()
}

#[track_caller]
fn assert_denied(world: &World, role: &str, sql: &str) {
    let answer = world.db.session_as(role).try_sql(sql);
    assert_contains(&answer.expect_err(sql), "permission denied");
}

#[test]
fn a_reader_and_an_approver_get_the_answers_that_the_owner_gets() {
    for flag in ["--grant-reader", "--grant-approver"] {
        let (world, role) = with_role(flag);
        world.db.add_tenant("newcomer");
        for command in [
            &["status", "--json"][..],
            &["history", "--json"],
            &["history", "--tenant=t00", "--json"],
            &["history", "--tenant=nobody", "--json"],
        ] {
            assert_eq!(run_as(&world, &role, command).json(), world.run(command).json());
        }
        for (tenant, verdict) in [("t00", "held"), ("newcomer", "waiting"), ("nobody", "not_in_source")] {
            let why = run_as(&world, &role, &["why", tenant, "--json"]).success().json();
            assert_eq!(why["verdict"], verdict);
        }
        let diff = world.fleetrender(&["diff", "--json"]);
        let diff = diff.set("database.url", world.db.url_as(&role)).run();
        assert_eq!(diff.json(), world.run(&["diff", "--json"]).json());
        let mut session = world.db.session_as(&role);
        for view in ["changes", "holds", "deliveries", "queue"] {
            assert_ne!(session.value(&format!("select count(*) from fleetrender.{view}")), "0");
        }
    }
}

#[test]
fn a_reader_who_may_not_read_the_source_is_not_kept_waiting() {
    let (world, role) = with_role("--grant-reader");
    world.db.sql(&format!("revoke select on groudon.fleet from {role}"));
    let wait = run_as(&world, &role, &["wait", "t00", "--timeout=10s"]);
    assert_lacks(&wait.exits(1).says("permission denied").stderr, "gave up");
}

#[test]
fn approve_in_sql_warns_of_a_cluster_that_is_not_there() {
    let (world, _) = with_role("--grant-approver");
    let approve = |cluster| {
        world
            .db
            .psql(&format!("select fleetrender.approve(cluster => '{cluster}')"))
    };
    approve("nope").says("nothing is published or held in the cluster 'nope'");
    // The second time, it has nothing left to release.
    for _ in 0..2 {
        assert_lacks(&approve("1").stderr, "WARNING");
    }
}

#[test]
fn the_roles_work_where_functions_are_not_granted_to_public() {
    let mut world = World::unmigrated();
    world.set("guard.max_changes", "0");
    world
        .db
        .sql("alter default privileges revoke execute on functions from public");
    let [daemon, approver] = [(); 2].map(|()| world.db.create_role());
    world
        .run(&["migrate", "--grant", &daemon, "--grant-approver", &approver])
        .success();
    world.set("database.url", &world.db.url_as(&daemon));
    world.db.add_tenant("acme");
    world.render();
    world.db.sql(&set_port("acme", 1));
    world.run(&["render"]).exits(3);

    run_as(&world, &approver, &["status"]).exits(3);
    run_as(&world, &approver, &["approve", "--yes"]).success();
    world.render();
    assert_eq!(changes(&world, "acme").len(), 2);
}

#[test]
fn neither_can_write_to_any_table_or_view_but_for_an_approvers_status_of_the_queue() {
    for (flag, expected) in [("--grant-reader", &[][..]), ("--grant-approver", &["queue.status"])] {
        let (world, role) = with_role(flag);
        let writable = format!(
            "select relname || '.' || attname from pg_class c join pg_attribute on attrelid = c.oid
             where relnamespace = 'fleetrender'::regnamespace and relkind in ('r', 'v', 'S') and attnum > 0
               and (has_column_privilege('{role}', c.oid, attnum, 'insert, update')
                    or has_table_privilege('{role}', c.oid, 'delete, truncate, trigger'))"
        );
        assert_eq!(world.db.column(&writable), expected);
        for sql in [
            "update fleetrender.change_log set requested_by = '{}'",
            "delete from fleetrender.change_commits",
            "delete from fleetrender.actions",
            "insert into fleetrender.approvals (fingerprint, role) select fingerprint, 'boss' from fleetrender.holds",
            "select fleetrender.merge_requests(null)",
            "create temp view mine as table fleetrender.queue;
             create trigger mine instead of update on mine for each row execute function fleetrender.update_queue()",
        ] {
            assert_denied(&world, &role, sql);
        }
        world.db.session_as(&role).sql(
            "create temp table mine (id text);
             create trigger mine after insert on mine for each row execute function fleetrender.request_render('id');
             set fleetrender.actor = 'somebody else'; insert into mine values ('t00')",
        );
        assert_eq!(world.db.count("fleetrender.requests"), 0);
    }
}

#[test]
fn only_a_role_that_was_granted_it_can_approve_or_pause() {
    let (world, reader) = with_role("--grant-reader");
    let stranger = world.db.create_role();
    world
        .db
        .sql(&format!("grant usage on schema fleetrender to {stranger}"));
    for role in [&reader, &stranger] {
        for sql in [
            "select fleetrender.approve()",
            "select fleetrender.approve_exactly('{}', null)",
            "select fleetrender.request()",
            "update fleetrender.queue set status = 'disabled'",
        ] {
            assert_denied(&world, role, sql);
        }
    }
    assert_denied(&world, &stranger, "table fleetrender.changes");
    for command in [&["approve", "--yes"][..], &["pause"], &["resume"], &["request"]] {
        run_as(&world, &reader, command).exits(1).says("--grant-approver");
    }
    world.run(&["render"]).exits(3);
    assert_eq!(held(&world).len(), 12);
    world
        .run(&["migrate", "--grant-reader=nobody"])
        .exits(2)
        .says("no role");
}

#[test]
fn an_approver_approves_pauses_and_resumes_under_its_own_role() {
    let (world, role) = with_role("--grant-approver");
    for command in [
        &["pause"][..],
        &["request"],
        &["resume"],
        &["approve", "-y", "--tenant=t00"],
    ] {
        run_as(&world, &role, command).success();
    }
    // Neither a name that looks like a role, nor a setting of that name, changes the role that is recorded.
    world.db.session_as(&role).sql(
        "set fleetrender.actor = 'postgres'; set fleetrender.role = 'postgres'; select fleetrender.approve(tenant => 't01')",
    );
    world
        .db
        .session_as(&role)
        .sql("select fleetrender.approve(tenant => 't02')");
    world.run(&["render"]).exits(3);

    let approver = |tenant| changes(&world, tenant)[0]["approved_by"].as_str().unwrap().to_owned();
    assert!(approver("t00").starts_with(&format!("{role} (")));
    assert_eq!(approver("t01"), format!("{role} (postgres)"));
    assert_eq!(approver("t02"), role);
    assert_eq!(world.db.column("select distinct role from fleetrender.actions"), [role]);
}

#[test]
fn approve_in_sql_is_narrowed_by_its_arguments_and_counts_what_it_releases() {
    let (world, role) = with_role("--grant-approver");
    world.db.add_tenant("Not Valid");
    world.run(&["render"]).exits(3);
    let _daemon = world.daemon_with(&[("render.poll_interval", "1h")]);
    world.run(&["pause"]).success();
    let mut session = world.db.session_as(&role);
    for (arguments, released) in [
        ("tenant => 'nobody'", "0"),
        ("tenant => 'Not Valid'", "0"),
        ("tenant => 't00', cluster => 'cluster-1'", "0"),
        ("tenant => 't00'", "1"),
        ("tenant => 't00'", "0"),
        ("cluster => '1'", "2"),
    ] {
        let approve = format!("select fleetrender.approve({arguments})");
        assert_eq!(session.value(&approve), released, "{arguments}");
    }
    session.sql("begin; select fleetrender.approve(); rollback");
    world.run(&["resume"]).success();
    world.wait_for_slot("three to go", |slot| slot.held == 10 && slot.status == "idle");
    assert_eq!(world.remote.tenant_ids().len(), 9);
    let details = world
        .db
        .column("select detail from fleetrender.actions where action = 'approve' order by id");
    assert_eq!(details, ["remove 1 tenant: t00", "remove 2 tenants: t10, t11"]);

    // With no poll, only the function itself can wake the daemon.
    assert_eq!(session.value("select fleetrender.approve()"), "9");
    world.remote.wait_for_tenants(&[]);
}

#[test]
fn approve_in_sql_takes_a_handover_whole_or_not_at_all() {
    let world = World::published(&["acme", "bolt", "cara"]);
    world.db.sql(&format!(
        "delete from groudon.tenants where id = 'acme'; {}
         update groudon.honcho_instances set namespace = 'tenant-acme' where tenant_id = 'heir'",
        Database::tenant_sql("heir", 0, 0)
    ));
    world.run(&["render"]).exits(3);

    let half = world.db.psql("select fleetrender.approve(tenant => 'acme')");
    assert_eq!(half.says("all its tenants at once").stdout.trim(), "0");
    let whole = world.db.psql("select fleetrender.approve(cluster => 'cluster-0')");
    assert_lacks(&whole.stderr, "WARNING");
    assert_eq!(whole.stdout.trim(), "2");
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["bolt", "cara", "heir"]);
}
