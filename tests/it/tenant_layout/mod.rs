//! A file for each tenant. `argo_cd::own_chart` has the real Argo CD.

mod check;
mod files;
mod init;
mod schema;
mod shared;
mod switching;
mod takeover;
mod tracking;

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{World, run, write_file};
pub use init::serve_charts;

const TABLE: &str = "create table accounts (id text primary key, cluster text not null default 'eu', namespace text,
                                            state text not null default 'live', tag text default 'v1', extra jsonb, routing jsonb)";
const QUERY: &str =
    r#"select id as tenant, cluster, namespace, state, tag as "image.tag", extra as values, routing from accounts"#;
const NETWORKING: &str = "clusters/eu/networking-values.yaml";

/// Has the table `accounts`, which is empty. A stop sets `replicaCount` to 0.
fn world(settings: &[(&str, &str)]) -> World {
    let mut world = World::unmigrated();
    let usual = [
        ("source.query", QUERY),
        ("files.layout", "tenant"),
        ("files.stopped", "{replicaCount: 0}"),
        ("guard.max_fraction", "1"),
    ];
    usual
        .iter()
        .chain(settings)
        .for_each(|(key, value)| world.set(key, value));
    world.db.sql(TABLE);
    world.run(&["migrate"]).success();
    world.run(&["watch", "accounts", "--tenant-column", "id"]).success();
    world
}

fn insert(world: &World, ids: &str) {
    let insert = format!("insert into accounts (id) select string_to_table('{ids}', ' ')");
    world.db.sql(&insert);
}

fn update(world: &World, id: &str, assignments: &str) {
    world
        .db
        .sql(&format!("update accounts set {assignments} where id = '{id}'"));
}

fn delete(world: &World, id: &str) {
    world.db.sql(&format!("delete from accounts where id = '{id}'"));
}

fn file(id: &str) -> String {
    format!("clusters/eu/tenants/tenant-{id}.yaml")
}

/// What Helm would read of the tenant's file.
fn values(world: &World, id: &str) -> serde_json::Value {
    serde_yaml::from_str(&world.remote.file(&file(id))).unwrap()
}

fn holds(world: &World) -> Vec<String> {
    let select = "select concat_ws(' ', subject, cause, action) from fleetrender.holds order by 1";
    world.db.column(select)
}

/// The output of `helm create`, with a schema that takes no key but the chart's own.
pub fn create_chart(helm: &Path, folder: &Path) {
    fs::create_dir_all(folder.parent().unwrap()).unwrap();
    run(Command::new(helm).arg("create").arg(folder)).success();
    let defaults = fs::read_to_string(folder.join("values.yaml")).unwrap();
    let defaults: serde_json::Map<_, _> = serde_yaml::from_str(&defaults).unwrap();
    let mut properties = serde_json::Map::from_iter(defaults.into_iter().map(|(key, _)| (key, serde_json::json!({}))));
    properties["replicaCount"] = serde_json::json!({"type": "integer", "minimum": 0});
    properties["image"] = serde_json::json!({
        "type": "object",
        "additionalProperties": false,
        "required": ["repository", "tag"],
        "properties": {"repository": {"type": "string"}, "pullPolicy": {"type": "string"}, "tag": {"type": "string"}},
    });
    let schema = serde_json::json!({
        "$schema": "http://json-schema.org/schema#",
        "type": "object",
        "additionalProperties": false,
        "required": ["image", "replicaCount"],
        "properties": properties,
    });
    write_file(&folder.join("values.schema.json"), schema.to_string());
}
