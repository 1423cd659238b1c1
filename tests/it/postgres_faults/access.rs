//! Rights, policies, passwords and TLS.

use std::fs;

use super::QUICK;
use crate::support::{Authority, Postgres, World, assert_lacks};

/// From now on every call runs as a new role, with only what `migrate --grant` gives.
fn use_least_rights(world: &mut World) -> String {
    let role = world.db.create_role();
    world.run(&["migrate", "--grant", &role]).success();
    world.set("database.url", &world.db.url_as(&role));
    role
}

#[test]
fn the_granted_rights_are_enough_for_the_daemon_and_the_commands() {
    let mut world = World::migrated();
    world.db.populate(4);
    use_least_rights(&mut world);
    let _daemon = world.daemon_with(&[("render.poll_interval", "200ms"), ("guard.max_disruptions", "0")]);
    world.db.add_tenant("acme");
    world.remote.wait_for_tenant("acme");

    world.db.delete_tenant("acme");
    world.wait_for_slot("a hold", |slot| slot.held == 1);
    world.run(&["approve", "--yes"]).success();
    world.wait_for_slot("the hold's end", |slot| slot.held == 0);
    world.remote.push_files(&[("README.md", "To be adopted")]);
    for command in ["pause", "request", "resume", "render", "diff"] {
        world.run(&[command]).success();
    }

    assert_eq!(world.remote.tenant_ids().len(), 4);
    assert_eq!(
        world
            .db
            .column("select error from fleetrender.renders where outcome = 'failed'"),
        [""; 0]
    );
}

#[test]
fn the_granted_rights_cannot_change_the_fleet_or_the_schema() {
    let mut world = World::migrated();
    let role = use_least_rights(&mut world);
    for statement in [
        "delete from groudon.tenants",
        "table groudon.tenant_databases",
        "create table fleetrender.other ()",
        "create or replace function fleetrender.sends_notify() returns boolean language sql return false",
        "update fleetrender.actions set actor = null",
    ] {
        let error = world.db.session_as(&role).try_sql(statement).unwrap_err();
        assert!(error.contains("permission denied"), "{statement}: {error}");
    }
}

#[test]
fn a_role_without_rights_is_told_how_to_get_them() {
    let world = World::migrated();
    let url = world.db.url_as(&world.db.create_role());
    world
        .fleetrender(&["render"])
        .set("database.url", url)
        .run()
        .exits(1)
        .says("permission denied")
        .says("grant");
    world
        .run(&["migrate", "--grant", "misspelt"])
        .exits(2)
        .says("no role \"misspelt\"");
}

#[test]
fn row_level_security_is_an_error_and_not_a_smaller_fleet() {
    let mut world = World::unmigrated();
    world.set("source.query", "select * from sites");
    world.db.sql(
        "create table sites as select tenant, 0 as cluster, 0 as batch from unnest('{acme,bolt,core}'::text[]) tenant",
    );
    let role = use_least_rights(&mut world);
    world.db.sql(&format!("grant select on sites to {role}"));
    world.render();

    // One tenant of three, which the guard would let go.
    world.db.sql(
        "alter table sites enable row level security; create policy most on sites using (tenant <> 'bolt');
         insert into sites values ('dune', 0, 0)",
    );
    world
        .run(&["render"])
        .exits(1)
        .says("row-level security")
        .says("BYPASSRLS");
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt", "core"]);

    world.db.sql(&format!("alter role {role} bypassrls"));
    world.render();
    assert_eq!(world.remote.tenant_ids(), ["acme", "bolt", "core", "dune"]);
}

/// The daemon reads the setting `key` from a file, whose text is `content(url without a password, password)`.
fn follows_a_rotated_password(key: &str, content: impl Fn(&str, &str) -> String) {
    let mut world = World::migrated_on(&Postgres::start_with(""));
    let role = use_least_rights(&mut world);
    let rules = "host all postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n";
    world.db.server.write_data_file("pg_hba.conf", rules);
    world.db.server.restart();
    let [old, new] = [(); 2].map(|()| format!("password{:x}", fastrand::u64(..)));
    let store = |password| world.write("secret", &(content(&world.db.url_as(&role), password) + "\n"));
    world.db.sql(&format!("alter role {role} password '{old}'"));
    let mut call = world
        .fleetrender(&["run"])
        .set_all(QUICK)
        .set(key, store(&old))
        .env("RUST_LOG", "debug");
    if key == "database.url_file" {
        call = call.unset("database.url");
    }
    let daemon = call.daemon();
    world.db.add_tenant("acme");
    world.remote.wait_for_tenant("acme");

    world.db.sql(&format!("alter role {role} password '{new}'"));
    world.db.server.restart();
    world.db.add_tenant("bolt");
    daemon.wait_for_log("password authentication failed");
    store(&new);
    world.remote.wait_for_tenant("bolt");
    assert_lacks(&daemon.log(), &old);
    assert_lacks(&daemon.log(), &new);
}

#[test]
fn a_rotated_password_file_is_read_again() {
    follows_a_rotated_password("database.password_file", |_, password| password.to_owned());
}

#[test]
fn a_rotated_url_file_is_read_again() {
    follows_a_rotated_password("database.url_file", |url, password| {
        url.replace('@', &format!(":{password}@"))
    });
}

#[test]
fn tls_works_with_a_private_authority_and_refuses_any_other() {
    let (Some(ours), Some(other)) = (Authority::create(), Authority::create()) else {
        return;
    };
    let server = Postgres::start_with("");
    let mut world = World::migrated_on(&server);
    world.db.add_tenant("acme");
    server.write_data_file("server.crt", fs::read(ours.server_certificate()).unwrap());
    server.write_data_file("server.key", fs::read(ours.server_key()).unwrap());
    server.write_data_file("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n");
    server.configure("ssl = on");
    server.restart();
    let plain = world.db.url();
    let trusting = |authority: &Authority| {
        format!(
            "{plain}?sslmode=verify-full&sslrootcert={}",
            authority.certificate().display()
        )
    };

    world.set("database.url", &format!("{plain}?sslmode=disable"));
    world.run(&["render"]).exits(1).says("no encryption");
    world.set("database.url", &trusting(&other));
    world.run(&["render"]).exits(1).says("certificate").says("sslrootcert");
    assert_eq!(world.remote.tip(), None);

    // With no poll to speak of, the second tenant shows that the listener has connected too.
    world.set("database.url", &trusting(&ours));
    let _daemon = world.daemon_with(&[("render.poll_interval", "3600s")]);
    world.db.add_tenant("bolt");
    world.remote.wait_for_tenants(&["acme", "bolt"]);
}
