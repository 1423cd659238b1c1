//! A change names all who wrote its rows, however long it waited.

use super::{changes, set_image, set_port, write_as, writers};
use crate::guard::fixture::{add_sql, delete, fleet};
use crate::support::{Database, World, assert_contains};

#[test]
fn a_writer_is_its_actor_or_else_its_role() {
    let world = World::published(&["acme", "bolt", "cara"]);
    let role = world.db.create_role();
    world.db.sql(&format!(
        "grant usage on schema groudon to {role}; grant select, update on groudon.tenant_databases to {role}"
    ));
    let mut session = world.db.session_as(&role);
    session.sql(&format!(
        "begin; set local fleetrender.actor = 'dana'; {}; commit",
        set_port("acme", 1)
    ));
    // The same connection, as a pool hands it to the next user.
    session.sql(&set_port("bolt", 1));
    world.db.sql(&format!("set role {role}; {}", set_port("cara", 1)));
    world.run(&["request"]).success();
    world.render();

    assert_eq!(writers(&world, "acme"), ["dana"]);
    assert_eq!(writers(&world, "bolt"), [role.as_str()]);
    assert_eq!(writers(&world, "cara"), [role.as_str()]);
}

#[test]
fn the_writer_of_a_shared_table_is_named_for_every_tenant_beside_the_others() {
    let world = World::published(&["acme", "bolt"]);
    write_as(&world, "release-bot", &set_image("3.0"));
    write_as(&world, "lee", &set_port("acme", 1));
    write_as(&world, "dana", &set_port("acme", 2));
    write_as(&world, "dana", &set_port("acme", 3));
    world.render();
    assert_eq!(writers(&world, "acme"), ["dana", "lee", "release-bot"]);
    assert_eq!(writers(&world, "bolt"), ["release-bot"]);

    write_as(&world, "sam", &set_port("bolt", 1));
    world.render();
    assert_eq!(writers(&world, "bolt"), ["sam"]);
}

#[test]
fn one_transaction_can_have_several_writers_however_much_each_writes() {
    let world = fleet(120);
    world.db.sql(&format!(
        "begin; set local fleetrender.actor = 'first'; {};
         set local fleetrender.actor = 'bulk'; update groudon.tenant_databases set name = 'renamed';
         set local fleetrender.actor = 'last'; {}; commit",
        set_port("t00", 1),
        set_port("t01", 1)
    ));
    world.render();
    assert_eq!(writers(&world, "t00"), ["bulk", "first"]);
    assert_eq!(writers(&world, "t01"), ["bulk", "last"]);
    assert_eq!(writers(&world, "t119"), ["bulk"]);
}

#[test]
fn a_held_change_keeps_its_writers_and_gains_none_from_writes_that_leave_it_alone() {
    let mut world = World::published(&["acme", "bolt"]);
    world.set("guard.max_changes", "0");
    let daemon = world.daemon();
    write_as(&world, "dana", &set_image("3.0"));
    world.wait_for_slot("the hold", |slot| slot.held == 2);
    write_as(&world, "lee", &set_port("acme", 1));
    world.wait_until_idle();
    let unrelated = "insert into groudon.honcho_versions values ('unused', 'image', 'tag')";
    write_as(&world, "bystander", unrelated);
    world.wait_until_idle();
    daemon.stop().success();

    world.run(&["approve", "--yes"]).success();
    write_as(
        &world,
        "bystander",
        "delete from groudon.honcho_versions where id = 'unused'",
    );
    world.render();
    assert_eq!(writers(&world, "acme"), ["dana", "lee"]);
    assert_eq!(writers(&world, "bolt"), ["dana"]);
    assert_eq!(world.db.count("fleetrender.waiting_writers"), 0);
}

#[test]
fn the_writer_of_a_held_change_that_was_undone_is_forgotten() {
    let world = World::published(&["acme"]);
    let _daemon = world.daemon();
    let set_namespace = |name| format!("update groudon.honcho_instances set namespace = {name}");
    write_as(&world, "mistaken", &set_namespace("'Not Valid'"));
    world.wait_for_slot("the hold", |slot| slot.held == 1);
    write_as(&world, "mender", &set_namespace("null"));
    world.wait_for_slot("its end", |slot| slot.held == 0);
    write_as(&world, "dana", &set_port("acme", 1));
    world.wait_until_idle();
    assert_eq!(writers(&world, "acme"), ["dana"]);
}

#[test]
fn a_bad_row_and_a_scheduled_newcomer_keep_their_writers() {
    let mut world = fleet(3);
    delete(&world.db, 0..1);
    world.render();
    let heir = Database::tenant_sql("heir", 0, 0);
    let namespace = |name| format!("update groudon.honcho_instances set namespace = '{name}' where tenant_id = 'heir'");
    write_as(&world, "dana", &format!("{heir} {}", namespace("Not Valid")));
    world.run(&["render"]).exits(3);
    write_as(&world, "lee", &namespace("tenant-t00"));
    world.render();
    assert_eq!(world.db.count("fleetrender.deferrals"), 1);

    world.set("guard.window", "1ms");
    world.render();
    assert_eq!(writers(&world, "heir"), ["dana", "lee"]);
}

#[test]
fn a_bad_row_gains_only_the_writers_that_change_it() {
    let world = World::published(&["acme"]);
    let set_namespace = |name| format!("update groudon.honcho_instances set namespace = {name}");
    for (actor, write) in [
        ("breaker", set_namespace("'Not Valid'")),
        (
            "bystander",
            "insert into groudon.honcho_versions values ('unused', 'image', 'tag')".into(),
        ),
        ("release-bot", set_image("3.0")),
        ("cron", "select fleetrender.request()".into()),
    ] {
        write_as(&world, actor, &write);
        world.run(&["render"]).exits(3);
    }
    write_as(&world, "mender", &set_namespace("null"));
    world.render();
    assert_eq!(writers(&world, "acme"), ["breaker", "mender", "release-bot"]);
}

#[test]
fn a_crowd_that_was_stored_leaves_room_for_the_tenants_own_writer() {
    let mut world = World::published(&["acme"]);
    world.set("guard.max_changes", "0");
    let mut session = world.db.session();
    for n in 0..100 {
        let write = set_image(&format!("v{n}"));
        session.sql(&format!("set local fleetrender.actor = 'user{n}'; {write}"));
    }
    world.run(&["render"]).exits(3);
    write_as(&world, "zoe", &set_port("acme", 1));
    world.run(&["render"]).exits(3);
    world.run(&["approve", "--yes"]).success();
    world.render();
    let names = writers(&world, "acme");
    assert_eq!((names.len(), names.last().unwrap().as_str()), (100, "zoe"));
}

#[test]
fn whoever_signs_a_tenant_up_is_named_when_it_is_allocated_within_a_week() {
    let world = World::published(&["first"]);
    let _daemon = world.daemon();
    let write = |actor, sql: &str| {
        write_as(&world, actor, sql);
        world.wait_until_idle();
    };
    for tenant in ["acme", "late", "again"] {
        write("dana", &Database::unplaced_tenant_sql(tenant));
    }
    write("lee", &set_port("acme", 1));
    write("cleaner", "delete from groudon.tenants where id = 'again'");
    write("sam", &Database::unplaced_tenant_sql("again"));
    write(
        "cron",
        "update fleetrender.waiting_writers set early_since = now() - interval '8 days' where tenant = 'late';
         select fleetrender.request()",
    );

    write(
        "allocator",
        "select groudon.allocate(id) from unnest('{acme,late,again}'::text[]) id",
    );
    assert_eq!(writers(&world, "acme"), ["allocator", "dana", "lee"]);
    assert_eq!(writers(&world, "late"), ["allocator"]);
    assert_eq!(writers(&world, "again"), ["allocator", "sam"]);
    assert_eq!(world.db.count("fleetrender.waiting_writers"), 0);
}

#[test]
fn whoever_is_asked_to_approve_is_told_who_wrote_it() {
    let mut world = World::published(&["acme", "bolt"]);
    world.set("guard.max_changes", "0");
    write_as(&world, "oops", &set_image("3.0"));
    write_as(&world, "lee", &set_port("acme", 1));
    world.run(&["render"]).exits(3);

    let status = world.run(&["status", "--json"]).json();
    assert_eq!(status["holds"][0]["requested_by"], serde_json::json!(["lee", "oops"]));
    assert_contains(&world.run(&["status"]).stdout, "requested by lee, oops");
    assert_contains(&world.run(&["why", "bolt"]).stdout, "requested by oops");
    assert_contains(&world.daemon().get("/").body, "requested by lee, oops");
    let approve = world.run(&["approve", "--tenant=bolt", "--yes"]);
    assert_contains(&approve.success().stdout, "requested by oops.");
}

#[test]
fn requests_that_are_merged_keep_who_wrote_which_tenant() {
    let world = World::published(&["acme", "bolt", "cara"]);
    world.run(&["pause"]).success();
    write_as(&world, "dana", &set_port("acme", 1));
    // With no daemon the writers merge, and then the paused leader does.
    let flood = |actor: &str, tenant: &str| {
        world.db.sql(&format!(
            "do $$ begin for n in 1..3000 loop
                 perform set_config('fleetrender.actor', '{actor}', true), set_config('synchronous_commit', 'off', true);
                 update groudon.tenant_databases set port = n where tenant_id = '{tenant}'; commit;
             end loop; end $$"
        ));
    };
    flood("busy", "bolt");
    assert!(world.db.count("fleetrender.requests") < 3000);
    let _daemon = world.fleetrender(&["run"]).set("render.poll_interval", "50ms").daemon();
    world.wait_for_slot("a leader", |slot| slot.worker.is_some());
    flood("busier", "cara");
    world.wait_for_slot("a merge", |slot| slot.waiting <= 500);

    world.run(&["resume"]).success();
    world.wait_until_idle();
    assert_eq!(writers(&world, "acme"), ["dana"]);
    assert_eq!(writers(&world, "bolt"), ["busy"]);
    assert_eq!(writers(&world, "cara"), ["busier"]);
    assert_eq!(world.db.count("fleetrender.merged_writers"), 0);
}

#[test]
fn whoever_calls_request_after_an_unwatched_write_is_its_writer() {
    let world = World::published(&["acme"]);
    world
        .db
        .sql_unannounced("groudon.tenant_databases", &set_port("acme", 1));
    write_as(&world, "refresher", "select fleetrender.request()");
    world.render();
    assert_eq!(writers(&world, "acme"), ["refresher"]);
}

#[test]
fn a_long_name_is_cut_and_a_crowd_is_capped() {
    let world = World::migrated();
    write_as(&world, &"é".repeat(100_000), &add_sql(0..1));
    world.render();
    assert_eq!(writers(&world, "t00"), ["é".repeat(200)]);

    let mut session = world.db.session();
    for n in 0..150 {
        session.sql(&format!(
            "set local fleetrender.actor = 'user{n}'; {}",
            set_image(&format!("v{n}"))
        ));
    }
    write_as(&world, "zoe", &set_port("t00", 1));
    world.render();
    let names = writers(&world, "t00");
    assert_eq!((names.len(), names.last().unwrap().as_str()), (100, "zoe"));
}

#[test]
fn an_edit_of_the_layers_names_its_authors_and_nobody_who_only_merged_or_pushed_beside_it() {
    let mut world = World::migrated();
    let schema = "layers: [{id: base, path: {directory: base}, templates: {configMap: {name: entry.yaml}}}]\n";
    let layers = [("layers/schema.yaml", schema), ("layers/base/entry.yaml", "size: 1\n")];
    world.remote.push_files(&layers);
    world.set("layers.dir", "layers");
    world.set("guard.max_changes", "0");
    world.db.add_tenant("acme");
    world.render();

    let clone = world.home.join("clone");
    let git = |author: &str, arguments: &[&str]| {
        let mut git = std::process::Command::new("git");
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(&clone);
        git.args(["-c", &format!("user.name={author}"), "-c", "user.email=a@example.com"]);
        crate::support::run(git.args(arguments)).success();
    };
    std::fs::create_dir(&clone).unwrap();
    git("nobody", &["clone", &world.remote.url(), "."]);
    git("nobody", &["switch", "--create", "bigger"]);
    for (author, text) in [("Dana", "size: 2\n"), ("Lee", "size: 3\n")] {
        world.write("clone/layers/base/entry.yaml", text);
        git(author, &["commit", "--all", "--message", "Bigger"]);
    }
    git("nobody", &["switch", "main"]);
    git("Merger", &["merge", "--no-ff", "--no-edit", "bigger"]);
    git("Bystander", &["commit", "--allow-empty", "--message", "Later"]);
    git("nobody", &["push"]);

    // Held first, and with a cold cache.
    std::fs::remove_dir_all(world.cache_dir()).unwrap();
    world.run(&["render"]).exits(3);
    world.run(&["approve", "--yes"]).success();
    world.render();
    assert_eq!(writers(&world, "acme"), ["Dana <a@example.com>", "Lee <a@example.com>"]);
    assert_eq!(changes(&world, "acme")[0]["keys"][0]["to"], "3");
    assert_contains(&world.remote.last_commit().message, "Dana <a@example.com>: acme");

    world.set("guard.max_changes", "none");
    write_as(&world, "sam", &set_port("acme", 1));
    world.render();
    assert_eq!(writers(&world, "acme"), ["sam"]);
}
