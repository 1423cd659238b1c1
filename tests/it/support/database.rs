//! One test's database, and SQL with every value as text.

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};

use sqlx::postgres::PgRow;
use sqlx::{AssertSqlSafe, Connection, PgConnection, Row};
use tokio::runtime::Runtime;

use super::{Output, PATIENCE, Postgres, eventually_eq, run};

/// A string as an SQL literal.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// A connection that stays open, for transactions and locks.
///
/// Values come back as psql prints them: `t` for true, and an empty string for null.
pub struct Session(PgConnection);

impl Session {
    #[track_caller]
    pub fn connect(url: &str) -> Self {
        Self::try_connect(url).unwrap()
    }

    pub fn try_connect(url: &str) -> Result<Self, String> {
        within_patience(PgConnection::connect(url)).map(Self)
    }

    /// Runs one or more statements. Several are one transaction unless they say otherwise.
    pub fn try_sql(&mut self, sql: &str) -> Result<Vec<Vec<String>>, String> {
        let rows = within_patience(sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.0))?;
        Ok(rows.iter().map(as_text).collect())
    }

    #[track_caller]
    pub fn sql(&mut self, sql: &str) -> Vec<Vec<String>> {
        match self.try_sql(sql) {
            Ok(rows) => rows,
            Err(error) => panic!("{error}\nin: {sql}"),
        }
    }

    /// The only value of the only row.
    #[track_caller]
    pub fn value(&mut self, sql: &str) -> String {
        let values = self.sql(sql).concat();
        assert!(values.len() == 1, "expected one value of {sql}, got {values:?}");
        values.concat()
    }
}

fn within_patience<T>(work: impl Future<Output = sqlx::Result<T>>) -> Result<T, String> {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    match RUNTIME.block_on(async { tokio::time::timeout(PATIENCE, work).await }) {
        Ok(result) => result.map_err(|error| error.to_string()),
        Err(_) => Err(format!("Postgres did not answer in {PATIENCE:?}")),
    }
}

fn as_text(row: &PgRow) -> Vec<String> {
    (0..row.len())
        .map(|column| row.try_get_unchecked::<Option<String>, _>(column).unwrap())
        .map(Option::unwrap_or_default)
        .collect()
}

/// A row of `fleetrender.queue`.
#[derive(Debug, serde::Deserialize)]
pub struct Slot {
    pub status: String,
    pub waiting: i64,
    pub pending_since: Option<String>,
    pub attempts: i64,
    pub last_error: Option<String>,
    pub next_attempt_at: Option<String>,
    pub last_success_at: Option<String>,
    pub last_commit: Option<String>,
    pub held: i64,
    pub worker: Option<String>,
}

/// Each call makes its own connection, so it works across a restart and from any thread.
pub struct Database {
    pub server: Arc<Postgres>,
    pub name: String,
}

impl Database {
    pub fn create(server: &Arc<Postgres>) -> Self {
        Self::create_from(server, "template1")
    }

    /// The database as a backup would have it now. Nothing may be connected to it.
    pub fn copy(&self) -> Self {
        Self::create_from(&self.server, &self.name)
    }

    fn create_from(server: &Arc<Postgres>, template: &str) -> Self {
        let name = unique_name("test");
        Session::connect(&server.url("postgres")).sql(&format!("create database {name} template {template}"));
        Self {
            server: Arc::clone(server),
            name,
        }
    }

    pub fn url(&self) -> String {
        self.server.url(&self.name)
    }

    pub fn url_as(&self, role: &str) -> String {
        self.server.url_as(role, &self.name)
    }

    #[track_caller]
    pub fn session(&self) -> Session {
        Session::connect(&self.url())
    }

    #[track_caller]
    pub fn session_as(&self, role: &str) -> Session {
        Session::connect(&self.url_as(role))
    }

    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<Vec<String>> {
        self.session().sql(sql)
    }

    /// Changes a table with its triggers off, so that no request announces the change.
    #[track_caller]
    pub fn sql_unannounced(&self, table: &str, sql: &str) {
        self.sql(&format!(
            "alter table {table} disable trigger user; {sql}; alter table {table} enable trigger user"
        ));
    }

    pub fn try_sql(&self, sql: &str) -> Result<Vec<Vec<String>>, String> {
        Session::try_connect(&self.url())?.try_sql(sql)
    }

    #[track_caller]
    pub fn value(&self, sql: &str) -> String {
        self.session().value(sql)
    }

    /// The values of a query with one column.
    #[track_caller]
    pub fn column(&self, sql: &str) -> Vec<String> {
        self.sql(sql).concat()
    }

    /// `count("fleetrender.renders where outcome = 'failed'")`
    #[track_caller]
    pub fn count(&self, from: &str) -> usize {
        self.value(&format!("select count(*) from {from}")).parse().unwrap()
    }

    /// Runs SQL in psql, which shows notices on stderr.
    pub fn psql(&self, sql: &str) -> Output {
        let mut psql = Command::new(Postgres::program("psql"));
        run(psql.env_clear().args(["-XAt", &self.url(), "-c", sql]))
    }

    /// A new role that may log in and nothing else. Returns its name.
    pub fn create_role(&self) -> String {
        let role = unique_name("role");
        self.sql(&format!("create role {role} login"));
        role
    }

    /// Waits until this many sessions of this database wait for a lock.
    #[track_caller]
    pub fn wait_for_blocked(&self, sessions: usize) {
        let blocked = "pg_stat_activity where datname = current_database() and wait_event_type = 'Lock'";
        eventually_eq("blocked sessions", || self.count(blocked), sessions);
    }

    /// The queue's row for `helm_render`.
    #[track_caller]
    pub fn slot(&self) -> Slot {
        let row = "select to_json(q) from fleetrender.queue q where slot = 'helm_render'";
        serde_json::from_str(&self.value(row)).unwrap()
    }

    /// Loads `assets/fleet/populate.sql`: ten tenants a batch and fifty batches a cluster.
    pub fn populate(&self, tenants: usize) {
        let script = include_str!("../../../assets/fleet/populate.sql");
        self.sql(&script.replace(":tenants", &tenants.to_string()));
    }

    /// Adds a live tenant to batch 0 of cluster 0.
    #[track_caller]
    pub fn add_tenant(&self, id: &str) {
        self.add_tenant_at(id, 0, 0);
    }

    #[track_caller]
    pub fn add_tenant_at(&self, id: &str, cluster: u32, batch: u32) {
        self.sql(&Self::tenant_sql(id, cluster, batch));
    }

    /// The statements that add a live tenant, for use in a transaction of the caller's.
    pub fn tenant_sql(id: &str, cluster: u32, batch: u32) -> String {
        format!(
            "{}
             insert into groudon.tenant_batch_allocations (tenant_id, cluster_index, batch_index)
             values ({}, {cluster}, {batch});",
            Self::unplaced_tenant_sql(id),
            quoted(id),
        )
    }

    /// The same without a place: the tenant runs version `2.10`, and is not yet in the fleet.
    pub fn unplaced_tenant_sql(id: &str) -> String {
        let id = quoted(id);
        format!(
            "insert into groudon.honcho_versions (id, image_repository, image_tag)
             select '2.10', 'ghcr.io/plastic-labs/honcho', '2.10'
             where not exists (select from groudon.honcho_versions where id = '2.10')
             on conflict do nothing;
             insert into groudon.tenants (id) values ({id});
             insert into groudon.tenant_databases (tenant_id, host, name, secret_ref)
             values ({id}, 'db-0.prod.internal', 'honcho_' || {id}, 'tenants/' || {id});
             insert into groudon.honcho_instances (tenant_id, version_id, status)
             values ({id}, '2.10', 'live');"
        )
    }

    /// `update_instance("acme", "status = 'stopped'")`
    #[track_caller]
    pub fn update_instance(&self, id: &str, assignments: &str) {
        self.value(&format!(
            "update groudon.honcho_instances set {assignments} where tenant_id = {} returning 1",
            quoted(id)
        ));
    }

    #[track_caller]
    pub fn delete_tenant(&self, id: &str) {
        let id = quoted(id);
        self.value(&format!("delete from groudon.tenants where id = {id} returning 1"));
    }
}

fn unique_name(prefix: &str) -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("{prefix}_{}", NEXT.fetch_add(1, Ordering::Relaxed))
}
