//! `database.url` as people have it. The unit tests have more spellings.

use super::{ACCOUNTS, NO_TIMERS, WATCH, sign_up, unwatched_on, watched_on};
use crate::support::{Postgres, assert_lacks, free_port};

#[test]
fn the_schema_in_a_prisma_url_is_the_one_that_is_read_and_watched() {
    let mut world = unwatched_on(&Postgres::shared());
    world.db.sql(&sign_up("of-public"));
    world.db.sql(&format!(
        "create schema \"App\"; set local search_path = \"App\"; {ACCOUNTS}; {}",
        sign_up("of-app")
    ));
    world.set(
        "database.url",
        &format!("{}?schema=App&connection_limit=5", world.db.url()),
    );

    world.run(WATCH).success();
    world.render();

    assert_eq!(world.remote.tenant_ids(), ["of-app"]);
    assert_eq!(
        world.db.column("select table_name from fleetrender.watches"),
        ["\"App\".accounts"]
    );
}

#[test]
fn of_several_hosts_the_primary_is_used() {
    let primary = Postgres::start_with("");
    let mut world = watched_on(&primary);
    let standby = primary.start_standby();
    let down = free_port();
    let url = |ports: &[u16]| {
        let hosts = Vec::from_iter(ports.iter().map(|port| format!("127.0.0.1:{port}")));
        format!(
            "postgres://postgres@{}/{}?target_session_attrs=read-write",
            hosts.join(","),
            world.db.name
        )
    };
    let without_primary = world
        .fleetrender(&["render"])
        .set("database.url", url(&[down, standby.port()]));
    without_primary
        .run()
        .exits(1)
        .says(&format!("127.0.0.1:{down}"))
        .says("standby");

    world.set("database.url", &url(&[down, standby.port(), primary.port()]));
    let _daemon = world.daemon_with(NO_TIMERS);
    for slug in ["acme", "bolt"] {
        world.db.sql(&sign_up(slug));
        world.remote.wait_for_tenant(slug);
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let world = unwatched_on(&Postgres::shared());
    let with_password = world.db.url().replace('@', ":hunter2@");
    for (url, words) in [
        (format!("{with_password}?channel_binding=require"), "channel_binding"),
        (format!("{with_password}?sslmod=require"), "did you mean sslmode?"),
        ("host=127.0.0.1 password=hunter2".to_owned(), "key=value"),
    ] {
        let output = world.fleetrender(&["status"]).set("database.url", url).run();
        assert_lacks(&output.exits(2).says(words).stderr, "hunter2");
    }
}

#[test]
fn an_extension_in_public_still_works_beside_another_schema() {
    let mut world = unwatched_on(&Postgres::shared());
    world
        .db
        .sql("create extension citext; create schema app; create table app.sites as select 'acme'::citext as slug");
    world.set(
        "source.query",
        "select slug::text as tenant, 0 as cluster, 0 as batch from sites where slug = 'ACME'",
    );
    world.set("database.url", &format!("{}?schema=app", world.db.url()));
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme"]);
}

#[test]
fn a_schema_that_lacks_the_table_does_not_fall_back_on_public() {
    let mut world = unwatched_on(&Postgres::shared());
    world.db.sql(&sign_up("of-public"));
    world.db.sql("create extension citext; create schema empty");
    for schema in ["empty", "mistyped"] {
        world.set("database.url", &format!("{}?schema={schema}", world.db.url()));
        world.run(WATCH).exits(2).says("there is no table");
        world.run(&["render"]).exits(1).says("does not exist in").says(schema);
    }
    assert_eq!(world.remote.tip(), None);
}
