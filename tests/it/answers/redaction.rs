//! A redacted value shows in the files and nowhere else.

use crate::support::{World, assert_contains, assert_lacks};

const SECRET: &str = "hush";

#[test]
fn a_redacted_value_shows_only_in_the_files() {
    let mut world = World::migrated();
    world.set("redact", "database.host");
    world.set("guard.max_changes", "0");
    let schema = r#"{"properties": {"database": {"properties": {"host": {"maxLength": 20}}}}}"#;
    world.set("source.schema", &world.write("schema.json", schema));
    for tenant in ["acme", "bolt"] {
        world.db.add_tenant(tenant);
    }
    world.db.sql("update groudon.tenant_databases set host = 'hush-old'");
    let daemon = world.fleetrender(&["run"]).env("RUST_LOG", "debug").daemon();
    world.remote.wait_for_tenant("acme");
    world.db.sql(
        "update groudon.tenant_databases set host = repeat('hush-new', case tenant_id when 'acme' then 1 else 9 end)",
    );
    world.wait_for_slot("a held change and a bad row", |slot| slot.held == 2);

    for command in [
        &["status"][..],
        &["history"],
        &["why", "acme"],
        &["why", "bolt"],
        &["doctor"],
        &["diff"],
    ] {
        for flags in [&[][..], &["--json"]] {
            let output = world.run(&[command, flags].concat());
            assert!(matches!(output.code, 0 | 3), "{output:?}");
            assert_lacks(&format!("{output:?}"), SECRET);
        }
    }
    assert_eq!(
        world.run(&["why", "acme", "--json"]).json()["entry"]["database"]["host"],
        "<redacted>"
    );
    let page = daemon.get("/?tenant=acme").body;
    assert_contains(&page, "database.host");
    assert_lacks(&page, SECRET);
    assert_lacks(&world.run(&["approve", "--yes"]).stdout, SECRET);
    world.wait_for_slot("the approved change", |slot| slot.held == 1);
    assert_eq!(world.remote.tenant("acme").entry["database"]["host"], "hush-new");
    assert_lacks(&world.remote.git(&["log"]), SECRET);
    assert_lacks(&daemon.log(), SECRET);

    // Postgres quotes the value that it can't cast.
    world.set(
        "source.query",
        "select tenant, cluster, \"database.host\"::int as batch from groudon.fleet",
    );
    for command in [&["why", "acme"][..], &["doctor"]] {
        let said = world.run(command).stdout;
        assert_contains(&said, "invalid input syntax");
        assert_lacks(&said, SECRET);
    }
}
