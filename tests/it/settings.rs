//! Where settings come from, and what a wrong one says.

use crate::support::{World, assert_lacks};

fn branches(world: &World) -> String {
    world.remote.git(&["for-each-ref", "--format=%(refname:short)"])
}

fn world_with_a_tenant() -> World {
    let world = World::migrated();
    world.db.add_tenant("acme");
    world
}

#[test]
fn the_file_is_found_by_name_flag_or_variable_and_the_environment_wins() {
    let world = world_with_a_tenant();
    world.write("fleetrender.yaml", "git:\n  branch: a-default-file\n");
    world.write("flag.yaml", "git:\n  branch: b-flag\n");
    world.write("variable.yaml", "git:\n  branch: c-variable\n");
    let render = world.fleetrender(&["render"]);

    render.run().success();
    world.run(&["--config", "flag.yaml", "render"]).success();
    render
        .clone()
        .env("FLEETRENDER_CONFIG", "variable.yaml")
        .run()
        .success();
    render.set("git.branch", "d-environment").run().success();

    assert_eq!(branches(&world), "a-default-file\nb-flag\nc-variable\nd-environment");
}

#[test]
fn a_value_that_looks_like_a_number_stays_text() {
    let world = world_with_a_tenant();
    world.fleetrender(&["render"]).set("git.branch", "1.10").run().success();
    assert_eq!(branches(&world), "1.10");
}

#[test]
fn database_url_is_the_fallback() {
    let world = world_with_a_tenant();
    let render = world.fleetrender(&["render"]);
    render
        .clone()
        .env("DATABASE_URL", world.db.server.url("absent"))
        .run()
        .success();
    render
        .unset("database.url")
        .env("DATABASE_URL", world.db.url())
        .run()
        .success();
    assert_eq!(world.db.count("fleetrender.renders"), 2);
}

#[test]
fn render_stale_after_seconds_is_the_fallback() {
    let world = world_with_a_tenant();
    let daemon = world
        .fleetrender(&["run"])
        .env("RENDER_STALE_AFTER_SECONDS", "1")
        .daemon();
    daemon.wait_for_passes(&[("reason", "stale")], 1);
}

#[test]
fn variables_that_kubernetes_injects_are_ignored() {
    let output = world_with_a_tenant()
        .fleetrender(&["render"])
        .env("FLEETRENDER_PORT", "tcp://127.0.0.1:9464")
        .env("FLEETRENDER_PORT_9464_TCP_PROTO", "tcp")
        .env("FLEETRENDER_SERVICE_HOST", "127.0.0.1")
        .env("FLEETRENDER_SERVICE_PORT_HTTP", "9464")
        .run();
    assert_lacks(&output.success().stderr, "FLEETRENDER_");
}

#[test]
fn durations_have_a_unit_or_are_seconds() {
    let world = world_with_a_tenant();
    for duration in ["15s", "10m", "500ms", "15"] {
        world.write("fleetrender.yaml", &format!("render:\n  stale_after: {duration}\n"));
        world
            .fleetrender(&["render"])
            .set("render.poll_interval", duration)
            .run()
            .success();
    }
}

#[test]
fn an_unknown_key_in_the_file_suggests_the_nearest() {
    let world = World::unmigrated();
    world.write("fleetrender.yaml", "render:\n  pol_interval: 5s\n");
    let output = world.run(&["run"]);
    output
        .exits(2)
        .says("render.pol_interval")
        .says("poll_interval")
        .says("fleetrender.yaml");
}

#[test]
fn a_wrong_value_names_the_key_and_where_it_came_from() {
    let world = World::unmigrated();
    for (section, name, value) in [
        ("render", "poll_interval", "soon"),
        ("render", "poll_interval", "0s"),
        ("database", "listen", "perhaps"),
        ("fleet", "tenants_per_batch", "-1"),
        ("fleet", "tenants_per_batch", "0"),
        ("git", "author", "no address"),
        ("git", "branch", "two words"),
        ("git", "path", "../outside"),
        ("log", "format", "xml"),
    ] {
        let key = format!("{section}.{name}");
        let variable = format!("FLEETRENDER_{section}__{name}").to_uppercase();
        let output = world.fleetrender(&["render"]).set(&key, value).run();
        output.exits(2).says(&key).says(&variable);

        world.write("wrong.yaml", &format!("{section}:\n  {name}: {value}\n"));
        world
            .run(&["--config", "wrong.yaml", "render"])
            .exits(2)
            .says(&key)
            .says("wrong.yaml");
    }
}

#[test]
fn a_missing_setting_is_named() {
    let world = World::migrated();
    for key in ["git.url", "database.url"] {
        for command in ["run", "render"] {
            world.fleetrender(&[command]).unset(key).run().exits(2).says(key);
        }
    }
}

#[test]
fn a_file_that_is_missing_or_not_yaml_is_named() {
    let world = World::unmigrated();
    world.write("broken.yaml", "git: [unclosed\n");
    for file in ["absent.yaml", "broken.yaml"] {
        world.run(&["--config", file, "render"]).exits(2).says(file);
    }
}

#[test]
fn wrong_usage_exits_with_2() {
    let world = World::unmigrated();
    world.run(&["rendr"]).exits(2).says("render");
    world.run(&["render", "--out"]).exits(2).says("--out");
}

#[test]
fn a_secret_with_no_space_after_its_colon_is_not_shown() {
    let world = World::unmigrated();
    world.write("fleetrender.yaml", "git: {token:hunter2}");
    let output = world.run(&["status"]);
    output.exits(2).says("git.token").says("put a space after its colon");
    assert!(!output.stderr.contains("hunter2"));
}
