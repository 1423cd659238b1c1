//! A numbered fleet, and the few things that these tests do to it.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_yaml::Value;

use crate::support::{Database, Files, Tenant, World, tenants_in};

pub const BATCH_0: &str = "clusters/cluster-0/batch-0-values.yaml";
pub const BATCH_1: &str = "clusters/cluster-0/batch-1-values.yaml";
pub const NETWORKING: &str = "clusters/cluster-0/networking-values.yaml";
pub const NOBODY: [&str; 0] = [];

/// Tenants `t00`, `t01`, ... in one commit: five a batch and ten a cluster.
pub fn fleet(size: u32) -> World {
    let world = World::migrated();
    add(&world.db, 0..size);
    world.render();
    world
}

/// The same, but as if published long ago: the guard's window starts with the whole fleet, and not with nobody.
pub fn established_fleet(size: u32) -> World {
    let world = World::migrated();
    for database in [&neighbour_of(&world), &world] {
        add(&database.db, 0..size);
        database.render();
    }
    world
}

pub fn fleet_with(size: u32, settings: &[(&str, &str)]) -> World {
    let mut world = fleet(size);
    settings.iter().for_each(|(key, value)| world.set(key, value));
    world
}

/// Another database with the same remote.
pub fn neighbour_of(world: &World) -> World {
    let mut neighbour = World::migrated();
    neighbour.set("git.url", &world.remote.url());
    neighbour
}

pub fn ids(numbers: Range<u32>) -> Vec<String> {
    numbers.map(|number| format!("t{number:02}")).collect()
}

pub fn add_sql(numbers: Range<u32>) -> String {
    numbers
        .clone()
        .zip(ids(numbers))
        .map(|(n, id)| Database::tenant_sql(&id, n / 10, n % 10 / 5))
        .collect()
}

pub fn add(db: &Database, numbers: Range<u32>) {
    db.sql(&add_sql(numbers));
}

pub fn delete(db: &Database, numbers: Range<u32>) {
    db.sql(&format!(
        "delete from groudon.tenants where id = any ({})",
        array(numbers)
    ));
}

pub fn update(db: &Database, table: &str, numbers: Range<u32>, assignments: &str) {
    db.sql(&format!(
        "update groudon.{table} set {assignments} where tenant_id = any ({})",
        array(numbers)
    ));
}

pub fn set_status(db: &Database, numbers: Range<u32>, status: &str) {
    update(db, "honcho_instances", numbers, &format!("status = '{status}'"));
}

/// A change that is neither a stop nor a disruption.
pub fn set_port(db: &Database, numbers: Range<u32>, port: u16) {
    update(db, "tenant_databases", numbers, &format!("port = {port}"));
}

fn array(numbers: Range<u32>) -> String {
    format!("'{{{}}}'", ids(numbers).join(","))
}

pub fn published_on_port(world: &World, port: u16) -> Vec<String> {
    published_where(world, |tenant| tenant.entry["database"]["port"] == port)
}

pub fn published_stopped(world: &World) -> Vec<String> {
    published_where(world, |tenant| tenant.entry["state"] == "stopped")
}

pub fn published_where(world: &World, accept: impl Fn(&Tenant) -> bool) -> Vec<String> {
    world
        .remote
        .tenants()
        .into_iter()
        .filter(|(_, tenant)| accept(tenant))
        .map(|(id, _)| id)
        .collect()
}

pub fn held(world: &World) -> Vec<String> {
    world
        .db
        .column("select subject from fleetrender.holds where not is_file order by subject collate \"C\"")
}

pub fn held_files(world: &World) -> Vec<String> {
    world
        .db
        .column("select subject from fleetrender.holds where is_file order by subject collate \"C\"")
}

/// One pass, which must want attention and push nothing.
#[track_caller]
pub fn render_publishes_nothing(world: &World) {
    let tip = world.remote.tip();
    world.run(&["render"]).exits(3);
    assert_eq!(
        world.remote.tip(),
        tip,
        "it pushed: {}",
        world.remote.last_commit().message
    );
}

#[track_caller]
pub fn approve(world: &World, flags: &[&str]) {
    world.run(&[&["approve", "--yes"], flags].concat()).success();
}

/// A person replaces the branch by one commit with the same files and no trailer.
pub fn squash(world: &World) {
    let commit = world
        .remote
        .git(&["commit-tree", "main^{tree}", "-m", "Squash the history"]);
    world.remote.git(&["update-ref", "refs/heads/main", &commit]);
}

pub fn delete_by_hand(world: &World, file_or_folder: &str) {
    world.remote.push_edit("Tidy up", |tree| {
        let path = tree.join(file_or_folder);
        let deleted = if path.is_dir() {
            std::fs::remove_dir_all(path)
        } else {
            std::fs::remove_file(path)
        };
        deleted.unwrap();
    });
}

/// What the remote has now, to be compared with every later commit: Argo CD may sync any of them.
pub struct Production {
    commits: usize,
    tenants: BTreeMap<String, (Tenant, Value)>,
}

impl Production {
    pub fn of(world: &World) -> Self {
        let tenants = with_routes(&world.remote.files());
        assert!(!tenants.is_empty(), "nothing is published yet");
        Self {
            commits: world.remote.commits().len(),
            tenants,
        }
    }

    /// No tenant's place, entry or route has differed in any commit since.
    #[track_caller]
    pub fn assert_untouched(&self, world: &World) {
        for commit in &world.remote.commits()[self.commits - 1..] {
            let tenants = with_routes(&world.remote.files_at(&commit.id));
            for (id, before) in &self.tenants {
                assert_eq!(tenants.get(id), Some(before), "{id} in the commit: {}", commit.message);
            }
        }
    }
}

fn with_routes(files: &Files) -> BTreeMap<String, (Tenant, Value)> {
    let with_route = |(id, tenant): (String, Tenant)| {
        let networking = &files[&format!("clusters/{}/networking-values.yaml", tenant.cluster)];
        let route = serde_yaml::from_str::<Value>(networking).unwrap()["tenants"][&id].clone();
        (id, (tenant, route))
    };
    tenants_in(files).into_iter().map(with_route).collect()
}

/// Another `git.url` for the same remote.
pub fn alias(world: &World, name: &str) -> String {
    let link = world.home.join(name);
    std::os::unix::fs::symlink(world.remote.path(), &link).unwrap();
    link.to_str().unwrap().to_owned()
}
