//! Installing and upgrading the schemas, and checking that they fit this binary.

use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{query, query_as};

use super::connection::within;
use super::error::explain;
use super::{Db, Tx};
use crate::core::fleet::Capacity;
use crate::support::error::{Error, Kind, Result};

/// Any number would do. It is held for one transaction, which a pooler keeps on one connection.
const MIGRATION_LOCK: i64 = 0x666c_6565_7472_6e64;

pub struct Migration<'a> {
    pub wants_reference: bool,
    /// None leaves it as it is, but turns it off where the server allows two-phase commit, which it would break.
    pub notify: Option<bool>,
    pub capacity: Capacity,
    pub grantees: &'a [String],
}

pub struct Migrated {
    pub applied: i64,
    pub has_reference: bool,
    pub did_notify: bool,
    pub notify: bool,
}

/// The bookkeeping is in our own schema, so the user's sqlx migrations can share the database.
fn ours(mut migrator: Migrator, table: &'static str) -> Migrator {
    migrator.create_schema("fleetrender");
    migrator.dangerous_set_table_name(table);
    migrator.set_locking(false);
    migrator
}

fn queue() -> Migrator {
    ours(sqlx::migrate!("migrations/queue"), "fleetrender.migrations")
}

fn reference() -> Migrator {
    ours(
        sqlx::migrate!("migrations/reference"),
        "fleetrender.reference_migrations",
    )
}

fn too_new(version: i64) -> Error {
    Error::new(
        Kind::Schema,
        format!("the database is newer than this binary: it has migration {version}"),
    )
    .hint("upgrade fleetrender to the version that migrated it")
}

impl Db {
    /// All or nothing, and one at a time.
    pub async fn migrate(&self, migration: &Migration<'_>) -> Result<Migrated> {
        let mut tx = self.alter().await?;
        tx.script(&format!(
            "set local lock_timeout = 0; select pg_advisory_xact_lock({MIGRATION_LOCK}); set local lock_timeout = '10s'"
        ))
        .await?;
        let has_reference = tx.has_reference().await?;
        let (has_groudon, version): (bool, i32) =
            tx.one(query_as("select exists (select from pg_namespace where nspname = 'groudon'), current_setting('server_version_num')::integer")).await?;
        if version < 140_000 {
            return Err(Error::failed(format!("this is Postgres {}", version / 10_000))
                .hint("fleetrender needs Postgres 14 or later"));
        }
        if migration.wants_reference && has_groudon && !has_reference {
            return Err(Error::failed("the schema groudon exists, and fleetrender did not make it").hint(
                "set source.query to a query over your own tables, migrate again, and run `fleetrender watch` on each of them",
            ));
        }

        // sqlx wraps each migration in a transaction, whose commit would end ours unless it knows that one is open.
        std::mem::forget(
            within(
                tx.timeout,
                sqlx::Connection::begin_with(&mut tx.connection, "savepoint migrating"),
            )
            .await?,
        );
        let mut applied = tx.apply(queue()).await?;
        let has_reference = has_reference || migration.wants_reference;
        if has_reference {
            applied += tx.apply(reference()).await?;
            let store = query(
                "insert into fleetrender.capacity values (true, $1, $2)
                 on conflict (only_row) do update set batches_per_cluster = $1, tenants_per_batch = $2",
            );
            let Capacity {
                batches_per_cluster,
                tenants_per_batch,
            } = migration.capacity;
            tx.run(
                store
                    .bind(i64::from(batches_per_cluster))
                    .bind(i64::from(tenants_per_batch)),
            )
            .await?;
        }
        let did_notify = tx.triggers_notify().await?;
        let notify = match migration.notify {
            Some(notify) => notify,
            None => did_notify && !tx.server().await?.allows_two_phase,
        };
        if did_notify != notify {
            tx.script(&format!("create or replace function fleetrender.sends_notify() returns boolean language sql immutable return {notify}")).await?;
        }
        for role in migration.grantees {
            tx.grant(role, has_reference).await?;
        }
        tx.commit().await?;
        Ok(Migrated {
            applied,
            has_reference,
            did_notify,
            notify,
        })
    }

    /// A transaction on a database whose schema is known to fit, for the first thing that a command does.
    pub async fn checked(&self) -> Result<Tx> {
        let mut tx = self.write().await?;
        tx.check_schema().await?;
        Ok(tx)
    }
}

impl Tx {
    /// Returns how many migrations were new.
    async fn apply(&mut self, migrator: Migrator) -> Result<i64> {
        let table = migrator.table_name.to_string();
        let before = if self.has_table(&table).await? {
            self.version(&table).await?
        } else {
            0
        };
        let running = async { Ok(migrator.run_direct(None, &mut self.connection, false).await) };
        within(self.timeout, running).await?.map_err(|error| match error {
            MigrateError::VersionMissing(version) => too_new(version),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                explain(error).during("cannot migrate")
            }
            other => Error::failed(format!("cannot migrate: {other}")),
        })?;
        Ok(self.version(&table).await? - before)
    }

    /// By the catalog, which any role may read.
    async fn has_table(&mut self, name: &str) -> Result<bool> {
        let (schema, table) = name.split_once('.').unwrap_or_default();
        let exists = query_as(
            "select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace where nspname = $1::name and relname = $2::name)",
        );
        Ok(self.one::<(bool,)>(exists.bind(schema).bind(table)).await?.0)
    }

    pub async fn has_reference(&mut self) -> Result<bool> {
        self.has_table("fleetrender.reference_migrations").await
    }

    async fn version(&mut self, table: &str) -> Result<i64> {
        Ok(self
            .one::<(i64,)>(query_as(sqlx::AssertSqlSafe(format!(
                "select coalesce(max(version), 0) from {table}"
            ))))
            .await?
            .0)
    }

    pub async fn check_schema(&mut self) -> Result<()> {
        let installed = if self.has_table("fleetrender.migrations").await? {
            self.version("fleetrender.migrations").await?
        } else {
            0
        };
        check_version(installed)
    }
}

pub(super) fn check_version(installed: i64) -> Result<()> {
    let known = queue().iter().map(|migration| migration.version).max().unwrap_or(0);
    let outdated = |problem: &str| Err(Error::new(Kind::Schema, problem).hint("run `fleetrender migrate`"));
    match installed {
        0 => outdated("the database is not migrated"),
        _ if installed < known => outdated("the database's schema is older than this binary"),
        _ if installed > known => Err(too_new(installed)),
        _ => Ok(()),
    }
}
