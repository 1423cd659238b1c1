//! A chart's own schema as `source.schema`, beside the real Helm.

use std::process::Command;

use super::{create_chart, file, insert, update, world};
use crate::support::{read_folder, require_program, run};

#[test]
fn a_row_is_held_exactly_when_helm_would_refuse_its_file() {
    let Some(helm) = require_program("helm") else { return };
    let world = world(&[]);
    let chart = world.home.join("wiki");
    create_chart(&helm, &chart);
    let cases = [
        "{}",
        r#"{"replicaCount": 2.0}"#,
        r#"{"replicaCount": 2.5}"#,
        r#"{"replicaCount": "2"}"#,
        r#"{"replicaCount": null}"#,
        r#"{"image": {"tag": "2"}}"#,
        r#"{"image": {"tag": 2}}"#,
        r#"{"image": {}}"#,
        r#"{"image": null}"#,
        r#"{"image": {"pullPolicy": null}}"#,
        r#"{"image": {"repository": null}}"#,
        r#"{"image": {"tagg": "2"}}"#,
        r#"{"image": {"tagg": null}}"#,
        r#"{"unknown": null}"#,
        r#"{"state": "live"}"#,
        r#"{"nodeSelector": null}"#,
    ];
    for (id, values) in cases.iter().enumerate() {
        insert(&world, &id.to_string());
        update(&world, &id.to_string(), &format!("tag = null, extra = '{values}'"));
    }
    world.run(&["render", "--out", "all"]).success();
    let schema = chart.join("values.schema.json");
    let judged = world
        .fleetrender(&["render", "--out", "judged"])
        .set("source.schema", schema);
    judged.run().exits(3);

    let passed = read_folder(&world.home.join("judged"));
    for (id, values) in cases.iter().enumerate() {
        let path = file(&id.to_string());
        let mut template = Command::new(&helm);
        template.arg("template").arg(&chart).arg("--values");
        let by_helm = run(template.arg(world.home.join("all").join(&path)));
        assert_eq!(
            passed.contains_key(&path),
            by_helm.code == 0,
            "{values}: {}",
            by_helm.stderr
        );
    }
    assert!((5..cases.len() - 5).contains(&passed.len()));
}

#[test]
fn the_schema_judges_files_stopped_at_start_and_only_a_charts_own_has_defaults() {
    let mut world = world(&[]);
    let schema = r#"{"required": ["port", "image"], "properties": {"replicaCount": {"minimum": 1}}}"#;
    world.write("values.yaml", "port: 1\nport: 80\n");
    world.set("source.schema", &world.write("values.schema.json", schema));
    world
        .run(&["render"])
        .exits(2)
        .says("files.stopped")
        .says("`replicaCount` fails source.schema");
    world.set("files.stopped", "{paused: true}");
    insert(&world, "a");
    update(&world, "a", "state = 'stopped'");
    world.render();

    world.set("source.schema", &world.write("entry.schema.json", schema));
    world.run(&["render"]).exits(3).says("\"port\" is a required property");

    world.write("values.yaml", "[");
    world.set("source.schema", "values.schema.json");
    world.run(&["render"]).exits(2).says("values.yaml: ");
}
