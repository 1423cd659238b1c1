//! Everything that one test needs: a database, a remote, a home and settings that point at them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::{Daemon, Database, Invocation, Output, Postgres, Remote, Scratch, Slot, eventually, write_file};

/// Whether this run is the one that `tenant_layout::shared` makes of the tests for both layouts.
pub fn is_tenant_layout() -> bool {
    std::env::var("TEST_LAYOUT").is_ok_and(|layout| layout == "tenant")
}

/// The file that has a tenant's values, in the layout of this run.
pub fn values_file(cluster: u32, batch: u32, tenant: &str) -> String {
    if is_tenant_layout() {
        format!("clusters/cluster-{cluster}/tenants/tenant-{tenant}.yaml")
    } else {
        format!("clusters/cluster-{cluster}/batch-{batch}-values.yaml")
    }
}

/// Settings keep their defaults, except that pushes have no rate limit and HTTP takes any port.
pub struct World {
    pub db: Database,
    pub remote: Remote,
    /// The working directory and home of every call.
    pub home: Scratch,
    settings: BTreeMap<String, String>,
}

impl World {
    /// A migrated database on the shared server, and an empty remote.
    pub fn migrated() -> Self {
        Self::migrated_on(&Postgres::shared())
    }

    pub fn migrated_on(server: &Arc<Postgres>) -> Self {
        let world = Self::unmigrated_on(server);
        world.run(&["migrate"]).success();
        world
    }

    pub fn unmigrated() -> Self {
        Self::unmigrated_on(&Postgres::shared())
    }

    pub fn unmigrated_on(server: &Arc<Postgres>) -> Self {
        let mut world = Self {
            db: Database::create(server),
            remote: Remote::default(),
            home: Scratch::default(),
            settings: BTreeMap::new(),
        };
        world.set("database.url", &world.db.url());
        world.set("git.url", &world.remote.url());
        world.set("git.cache_dir", &world.cache_dir().display().to_string());
        world.set("git.max_pushes_per_minute", "0");
        world.set("http.listen", "127.0.0.1:0");
        if is_tenant_layout() {
            world.set("files.layout", "tenant");
        }
        world
    }

    /// These tenants are in batch 0 of cluster 0, and published in one commit.
    pub fn published(tenants: &[&str]) -> Self {
        let world = Self::migrated();
        for tenant in tenants {
            world.db.add_tenant(tenant);
        }
        world.render();
        world
    }

    /// A setting for every later call.
    pub fn set(&mut self, key: &str, value: &str) {
        self.settings.insert(key.to_owned(), value.to_owned());
    }

    pub fn cache_dir(&self) -> PathBuf {
        self.home.join("cache")
    }

    /// Writes a file in the home folder, and returns its full path.
    pub fn write(&self, name: &str, content: &str) -> String {
        let path = self.home.join(name);
        write_file(&path, content);
        path.display().to_string()
    }

    /// A call that can be adjusted before it runs.
    pub fn fleetrender(&self, arguments: &[&str]) -> Invocation {
        let call = Invocation::new(&self.home, arguments);
        self.settings
            .iter()
            .fold(call, |call, (key, value)| call.set(key, value))
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Output {
        self.fleetrender(arguments).run()
    }

    /// One pass, which must succeed and hold nothing.
    #[track_caller]
    pub fn render(&self) {
        self.run(&["render"]).success();
    }

    /// A call of `run` with a cache of its own, as a second replica has.
    pub fn replica(&self, name: &str) -> Invocation {
        let cache = self.home.join(format!("cache-{name}"));
        self.fleetrender(&["run"]).set("git.cache_dir", cache)
    }

    /// Starts the daemon and waits for the end of its first pass, whatever the outcome.
    ///
    /// For one that will make no pass, use `fleetrender(&["run"]).daemon()`.
    #[track_caller]
    pub fn daemon(&self) -> Daemon {
        self.daemon_with(&[])
    }

    #[track_caller]
    pub fn daemon_with(&self, settings: &[(&str, &str)]) -> Daemon {
        let daemon = self.fleetrender(&["run"]).set_all(settings).daemon();
        daemon.wait_for_passes(&[], 1);
        daemon
    }

    /// Waits until every request has been served.
    #[track_caller]
    pub fn wait_until_idle(&self) -> Slot {
        self.wait_for_slot("an idle slot", |slot| slot.status == "idle")
    }

    #[track_caller]
    pub fn wait_for_slot(&self, what: &str, accept: impl Fn(&Slot) -> bool) -> Slot {
        eventually(what, || self.db.slot(), accept)
    }
}

/// The batch that `Tenant` has for a tenant that would be in this one.
pub fn batch(number: u64) -> u64 {
    if is_tenant_layout() { 0 } else { number }
}

/// How the product names a place in this batch, such as `cluster-0 batch 7`.
pub fn place(cluster: u32, batch: u32) -> String {
    if is_tenant_layout() {
        format!("cluster-{cluster}")
    } else {
        format!("cluster-{cluster} batch {batch}")
    }
}
