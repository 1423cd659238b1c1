//! Who changed each tenant, from what to what, who approved it and why, and when it arrived.

mod keep;
mod landing;
mod record;
mod roles;
mod writers;

use serde_json::Value;

use crate::support::{World, quoted};

/// A tenant's changes, the newest first.
#[track_caller]
pub fn changes(world: &World, tenant: &str) -> Vec<Value> {
    let mut answer = world.run(&["history", "--tenant", tenant, "--json"]).success().json();
    serde_json::from_value(answer["changes"].take()).unwrap()
}

/// Those of its newest change.
#[track_caller]
pub fn writers(world: &World, tenant: &str) -> Vec<String> {
    serde_json::from_value(changes(world, tenant)[0]["requested_by"].take()).unwrap()
}

/// Runs statements in one transaction, under this name.
#[track_caller]
pub fn write_as(world: &World, actor: &str, sql: &str) {
    let actor = quoted(actor);
    world
        .db
        .sql(&format!("begin; set local fleetrender.actor = {actor}; {sql}; commit"));
}

fn set_port(tenant: &str, port: u16) -> String {
    format!("update groudon.tenant_databases set port = {port} where tenant_id = '{tenant}'")
}

/// A table with no tenant column.
fn set_image(tag: &str) -> String {
    format!("update groudon.honcho_versions set image_tag = '{tag}'")
}
