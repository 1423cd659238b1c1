//! What the files say of a tenant while its keys wait.

use crate::support::batch;
use serde_json::json;

use super::Fleet;

#[test]
fn only_the_rollout_keys_wait() {
    let fleet = Fleet::rolling_out(&[]);
    let waiting = fleet.with("v1");
    let is = |index: usize| format!("id = '{}'", waiting[index]);
    fleet.update(
        &is(0),
        r#"size = 2, extra = '{"image": {"pullPolicy": "Always"}, "on": ["no", 1.50]}'"#,
    );
    fleet.update(&is(1), "state = 'stopped'");
    fleet.update(&is(2), "batch = 7");
    fleet
        .db
        .sql("insert into accounts (id, batch, image) values ('new', 0, 'v2')");
    fleet.update(&is(3), r#"extra = '{"on": ["no", 1.50], "empty": {}}'"#);
    fleet.render();

    let tenant = |index: usize| fleet.remote.tenant(&waiting[index]);
    assert_eq!(tenant(0).entry["size"], 2);
    assert_eq!(tenant(1).entry["state"], "stopped");
    assert_eq!(tenant(2).batch, batch(7));
    assert!((1..4).all(|index| tenant(index).entry["image"]["tag"] == "v1"));
    assert_eq!(fleet.remote.tenant("new").entry["image"]["tag"], "v2");

    // Its wave changes the tag and nothing else, so the mixed entry had the very bytes of a row's.
    fleet.steer(&["promote", "--tenant", &waiting[3]]).success();
    fleet.render();
    let changed = fleet.remote.git(&["show", "--format=", "--numstat", "main"]);
    assert!(
        changed.starts_with("1\t1\t") && changed.lines().count() == 1,
        "{changed}"
    );
}

#[test]
fn a_mix_that_fails_the_schema_waits_whole() {
    let mut fleet = Fleet::new(&[]);
    let is_v1 = json!({"properties": {"image": {"properties": {"tag": {"const": "v1"}}}}});
    let schema = json!({"if": is_v1, "then": {"properties": {"size": {"const": 1}}}});
    let path = fleet.write("schema.json", &schema.to_string());
    fleet.set("source.schema", &path);
    fleet.update("true", "image = 'v2', size = 2");
    fleet.render();

    let sizes = |size: u64| {
        fleet
            .remote
            .tenants()
            .values()
            .filter(|it| it.entry["size"] == size)
            .count()
    };
    assert_eq!((fleet.with("v2").len(), sizes(2)), (1, 1));
    fleet
        .run(&["why", &fleet.with("v1")[0]])
        .prints("Its other changes wait too");

    fleet.steer(&["revert"]).success();
    fleet.render();
    assert_eq!((fleet.with("v1").len(), sizes(1)), (20, 20));
}

#[test]
fn a_star_covers_the_route_and_keys_that_come_or_go_but_no_stop() {
    let query = r#"select id as tenant, 0 as cluster, batch, state, image as "image.tag", extra as values, extra as routing from accounts"#;
    let fleet = Fleet::new(&[("rollout.keys", "*"), ("source.query", query)]);
    fleet.update("true", r#"extra = '{"limits": {"rps": 5}}'"#);
    fleet.update("id < 't05'", "state = 'stopped'");
    fleet.render();

    let all = fleet.remote.files().into_values().collect::<String>();
    assert_eq!(
        (all.matches("rps: 5").count(), all.matches("\"stopped\"").count()),
        (2, 10)
    );
    fleet.steer(&["revert"]).success();
    fleet.render();
    assert!(fleet.remote.files().values().all(|text| !text.contains("limits")));
}

#[test]
fn a_ring_or_a_time_of_the_wrong_type_holds_its_own_row() {
    for (column, value) in [("fleetrender.ring", "'first'"), ("fleetrender.not_before", "7")] {
        let query = format!(
            r#"select id as tenant, 0 as cluster, batch, case id when 't00' then {value} end as "{column}" from accounts"#
        );
        let fleet = Fleet::new(&[]);
        let render = fleet.fleetrender(&["render"]).set("source.query", query).run();
        render.exits(3).says("held (1)").says(column);
    }
}

#[test]
fn a_redacted_value_is_in_the_files_and_nowhere_else() {
    let fleet = Fleet::new(&[("redact", "image.tag"), super::GATE]);
    let daemon = fleet.daemon();
    for image in ["hunter2", "hunter3"] {
        fleet.upgrade(image);
        fleet.wait_for_count(image, 1);
    }
    fleet.steer(&["revert"]).success();
    fleet.wait_for_count("hunter3", 0);
    fleet.wait_until_idle();

    let tables = fleet.db.column(
        "select oid::regclass from pg_class where relnamespace = 'fleetrender'::regnamespace and relkind = 'r'",
    );
    let mut shown = Vec::from_iter(
        tables
            .iter()
            .flat_map(|table| fleet.db.column(&format!("select t::text from {table} t"))),
    );
    shown.extend([
        daemon.get("/").body,
        daemon.log(),
        fleet.steer(&["status", "--json"]).stdout,
        fleet.run(&["diff"]).stdout,
    ]);
    shown.extend(fleet.remote.commits().into_iter().map(|commit| commit.message));
    assert!(shown.iter().any(|text| text.contains("image.tag: <redacted>")));
    assert_eq!(shown.iter().find(|text| text.contains("hunter")), None);
}

#[test]
fn a_tenant_with_a_bad_row_is_reverted_too_and_resume_starts_with_a_first_wave() {
    let fleet = Fleet::rolling_out(&[]);
    fleet.next_wave();
    fleet.update(&format!("id = '{}'", fleet.with("v2")[0]), "state = ''");
    fleet.steer(&["revert"]).success();
    fleet.run(&["render"]).exits(3).says("held (1)");
    assert_eq!(fleet.with("v1").len(), 20);
    fleet.steer(&["resume"]).success();
    fleet.run(&["render"]).exits(3);
    assert_eq!(fleet.counts("v2"), [0, 1, 4, 0, 1]);
}

#[test]
fn a_tenant_that_waits_for_a_namespace_loses_its_place_in_the_wave() {
    let query = format!(
        "select *, (select extra ->> 'home' from accounts where id = tenant) as namespace from ({}) usual",
        super::QUERY
    );
    let fleet = Fleet::new(&[("source.query", &query)]);
    fleet.db.sql("delete from accounts where id = 't00'");
    fleet.render();
    fleet.upgrade("v2");
    let first = fleet.run(&["diff", "--json"]).json()["changes"][0]["tenant"]
        .as_str()
        .unwrap()
        .to_owned();
    fleet.update(&format!("id = '{first}'"), r#"extra = '{"home": "tenant-t00"}'"#);
    fleet.render();
    assert_eq!(fleet.rollout(), "running 1/4 1/19 0");
    assert_ne!(fleet.with("v2"), [first]);
}
