//! A small fleet whose branch is protected, and what these tests do to it and wait for.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};

use super::hosts::{Gitea, Host, Kind, Pull, Rules, StandIn, State};
use crate::support::{Invocation, World, eventually, eventually_eq, quoted, tenants_in};

const TABLE: &str = "
    create table accounts (id text primary key, batch int not null default 0, version int not null default 1,
                           size int not null default 1, note text not null default 'none');
    insert into accounts (id, batch) values ('acme', 0), ('bolt', 0), ('cara', 1), ('dune', 1)";
const QUERY: &str = "select id as tenant, 0 as cluster, batch, version, size, note from accounts";

/// The file of `acme` and `bolt`.
pub const BATCH_0: &str = "clusters/cluster-0/batch-0-values.yaml";

/// A row of `fleetrender.pull_requests`.
#[derive(Debug, serde::Deserialize)]
pub struct Row {
    pub number: Option<u64>,
    pub url: Option<String>,
    pub branch: String,
    pub status: String,
    pub message: Option<String>,
    pub commit: Option<String>,
    pub reviewed_by: Option<Vec<String>>,
    pub merged_by: Option<String>,
}

/// The tenants `acme`, `bolt`, `cara` and `dune` at version 1, pushed before the mode was switched on.
/// Since then `main` has needed an approval.
pub struct Fleet {
    pub host: Box<dyn Host>,
    pub kind: Kind,
    world: World,
}

impl Deref for Fleet {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Fleet {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Fleet {
    /// Runs the scenario on the host with this name, unless the test must be skipped.
    pub fn play(name: &str, scenario: fn(Self)) {
        let kind = Kind::named(name);
        let mut world = World::unmigrated();
        let Some(host) = kind.start(&mut world) else { return };
        world.set("source.query", QUERY);
        world.db.sql(TABLE);
        world.run(&["migrate"]).success();
        world.run(&["watch", "accounts", "--tenant-column", "id"]).success();
        world.render();

        host.protect(Rules::APPROVAL);
        world.set("pull_requests.host", name);
        world.set("pull_requests.api_url", &host.api_url());
        // Each look costs Gitea several runs of git.
        world.set(
            "render.poll_interval",
            if kind == Kind::Gitea { "500ms" } else { "200ms" },
        );
        // A staleness pass would cover up a missed wake-up.
        world.set("render.stale_after", "1h");
        scenario(Self { host, kind, world });
    }

    pub fn stand_in(&self) -> &StandIn {
        (&*self.host as &dyn Any).downcast_ref().expect("a stand-in")
    }

    pub fn gitea(&self) -> &Gitea {
        (&*self.host as &dyn Any).downcast_ref().expect("Gitea")
    }

    /// A call that would push straight to the base.
    pub fn without_the_mode(&self, arguments: &[&str]) -> Invocation {
        let call = self.fleetrender(arguments);
        call.unset("pull_requests.host").unset("pull_requests.api_url")
    }

    /// `update("acme bolt", "size = 2")`
    #[track_caller]
    pub fn update(&self, tenants: &str, assignments: &str) {
        self.update_as("", tenants, assignments);
    }

    #[track_caller]
    pub fn update_as(&self, actor: &str, tenants: &str, assignments: &str) {
        self.db.sql(&format!(
            "begin; set local fleetrender.actor = {};
             update accounts set {assignments} where id = any (string_to_array('{tenants}', ' '));
             commit",
            quoted(actor)
        ));
    }

    /// The database's clock.
    pub fn now(&self) -> String {
        self.db.value("select clock_timestamp()")
    }

    /// Each tenant's version at a commit.
    pub fn versions_at(&self, revision: &str) -> BTreeMap<String, u64> {
        let tenants = tenants_in(&self.remote.files_at(revision)).into_iter();
        tenants
            .map(|(id, tenant)| (id, tenant.entry["version"].as_u64().unwrap()))
            .collect()
    }

    /// A tenant's version on the base.
    pub fn version(&self, tenant: &str) -> u64 {
        self.versions_at("main")[tenant]
    }

    #[track_caller]
    pub fn wait_for_version(&self, tenant: &str, version: u64) {
        eventually_eq(&format!("the version of {tenant}"), || self.version(tenant), version);
    }

    /// The tip of each branch whose name starts with `fleetrender/`.
    pub fn branches(&self) -> BTreeMap<String, String> {
        let mut branches = self.remote.branches();
        branches.retain(|name, _| name.starts_with("fleetrender/"));
        branches
    }

    /// The oldest first.
    pub fn rows(&self) -> Vec<Row> {
        let rows = self
            .db
            .column("select to_json(it) from fleetrender.pull_requests it order by opened_at");
        rows.iter().map(|row| serde_json::from_str(row).unwrap()).collect()
    }

    pub fn row(&self, pull: &Pull) -> Option<Row> {
        self.rows().into_iter().find(|row| row.number == Some(pull.number))
    }

    /// Waits until the daemon has a request open whose head has these versions. A tenant at version 0 is absent.
    #[track_caller]
    pub fn wait_for_request(&self, versions: &[(&str, u64)]) -> Pull {
        self.wait_for_request_after(0, versions)
    }

    /// The same, for one with a higher number.
    #[track_caller]
    pub fn wait_for_request_after(&self, number: u64, versions: &[(&str, u64)]) -> Pull {
        let look = || {
            let rows = self.rows();
            let open = rows
                .iter()
                .find(|row| row.status == "open" && row.number > Some(number));
            let open = open.ok_or_else(|| format!("none is open among {rows:#?}"))?;
            let head = self.branches().remove(&open.branch).ok_or("it has no branch")?;
            let has = self.versions_at(&head);
            if versions
                .iter()
                .any(|(id, version)| has.get(*id).unwrap_or(&0) != version)
            {
                return Err(format!("its head has {has:?}"));
            }
            let pull = self.host.pull(open.number.unwrap());
            if pull.state != State::Open || pull.head != head {
                return Err(format!("the host has {pull:?}"));
            }
            Ok(pull)
        };
        eventually(&format!("a request with {versions:?}"), look, Result::is_ok).unwrap()
    }

    /// Waits until the daemon has recorded its end, the host has ended it too, and its branch is gone.
    #[track_caller]
    pub fn wait_for_end(&self, pull: &Pull, status: &str) -> Row {
        let has_ended = |row: &Option<Row>| row.as_ref().is_some_and(|row| row.status != "open");
        let row = eventually(&format!("the end of {}", pull.url), || self.row(pull), has_ended).unwrap();
        assert_eq!(row.status, status, "{row:?}");
        let is_gone = |branches: &BTreeMap<_, _>| !branches.contains_key(&pull.branch);
        eventually("its branch to be deleted", || self.branches(), is_gone);
        let state = if status == "merged" {
            State::Merged
        } else {
            State::Closed
        };
        eventually_eq("its state on the host", || self.host.pull(pull.number).state, state);
        row
    }

    /// Waits until the daemon has read the request, has had time to act on what it read, and has come back.
    #[track_caller]
    pub fn wait_for_a_look(&self, pull: &Pull) {
        // The stand-ins don't know at the first read whether they can merge.
        let enough = self.host.reads(pull.number) + 3;
        let what = format!("the daemon to look at {}", pull.url);
        eventually(&what, || self.host.reads(pull.number), |reads| *reads >= enough);
    }

    /// Waits until what the request is said to wait for has this word.
    #[track_caller]
    pub fn wait_for_message(&self, pull: &Pull, word: &str) {
        let message = || self.row(pull).and_then(|row| row.message).unwrap_or_default();
        let what = format!("{word:?} in the request's message");
        eventually(&what, message, |message| message.to_lowercase().contains(word));
    }

    pub fn verdict(&self, tenant: &str) -> String {
        let answer = self.run(&["why", tenant, "--json"]).success().json();
        answer["verdict"].as_str().unwrap().to_owned()
    }

    pub fn delivery(&self, tenant: &str) -> String {
        let status = format!("select status from fleetrender.deliveries where tenant = '{tenant}'");
        self.db.column(&status).concat()
    }

    /// Each as `tenant cause`.
    pub fn holds(&self) -> Vec<String> {
        self.db
            .column("select subject || ' ' || cause from fleetrender.holds order by 1")
    }

    #[track_caller]
    pub fn wait_for_holds(&self, expected: &[&str]) {
        eventually_eq("the holds", || self.holds(), expected);
    }

    /// These columns of a tenant's changes that came through a request, the oldest first.
    pub fn changes(&self, tenant: &str, columns: &str) -> Vec<Vec<String>> {
        self.db.sql(&format!(
            "select {columns} from fleetrender.changes
             where tenant = '{tenant}' and pull_request is not null order by published_at"
        ))
    }

    /// What keeps the fleet from being settled, if anything.
    pub fn unsettled(&self) -> Option<String> {
        let rows = self
            .db
            .sql("select id, version, size from accounts order by id collate \"C\"");
        let published = self.remote.tenants().into_iter().map(|(id, tenant)| {
            let number = |key: &str| tenant.entry[key].as_u64().unwrap().to_string();
            vec![id, number("version"), number("size")]
        });
        let published: Vec<_> = published.collect();
        let (requests, branches, holds, slot) = (self.rows(), self.branches(), self.holds(), self.db.slot());
        let is_settled = published == rows
            && requests.iter().all(|row| row.status != "open")
            && branches.is_empty()
            && holds.is_empty()
            && slot.status == "idle"
            && !self
                .host
                .open_pulls()
                .iter()
                .any(|pull| pull.branch.starts_with("fleetrender/"));
        let latest = requests.last();
        (!is_settled)
            .then(|| format!("rows {rows:?}, base {published:?}, {latest:?}, {branches:?}, {holds:?}, {slot:?}"))
    }

    /// Waits until the base equals the rows, with nothing held, no request open and no branch left.
    #[track_caller]
    pub fn wait_until_settled(&self) {
        eventually("the fleet to settle", || self.unsettled(), Option::is_none);
    }

    /// Approves the request, and waits for the daemon to merge it.
    #[track_caller]
    pub fn see_through(&self, pull: &Pull) -> Row {
        self.host.approve(pull);
        self.wait_for_end(pull, "merged")
    }

    /// The state of every request that the host has seen, the oldest first.
    pub fn states(&self) -> Vec<State> {
        self.host.pulls().iter().map(|pull| pull.state).collect()
    }
}
