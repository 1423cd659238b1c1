//! Installing and upgrading the schemas.

use sqlx::migrate::MigrateError;
use sqlx::query;

use super::error::explain;
use super::schema::{Record, STEPS, too_new};
use super::transaction::within;
use super::{Db, WriteTx};
use crate::core::capacity::Capacity;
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

impl Db {
    /// All or nothing, and one at a time.
    pub async fn migrate(&self, migration: &Migration<'_>) -> Result<Migrated> {
        // A daemon may be running. If it and we wait for each other, Postgres ends one of the two.
        for _ in 0..2 {
            match Box::pin(self.try_migrate(migration)).await {
                Err(error) if error.kind == Kind::Deadlock => {}
                result => return result,
            }
        }
        Box::pin(self.try_migrate(migration)).await
    }

    async fn try_migrate(&self, migration: &Migration<'_>) -> Result<Migrated> {
        let mut tx = self.alter().await?;
        tx.script(&format!(
            "set local lock_timeout = 0; select pg_advisory_xact_lock({MIGRATION_LOCK}); set local lock_timeout = '10s'"
        ))
        .await?;
        let has_reference = tx.has_reference().await?;
        let (has_groudon, version): (bool, i32) =
            tx.one(query("select exists (select from pg_namespace where nspname = 'groudon'), current_setting('server_version_num')::integer")).await?;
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
        let has_reference = has_reference || migration.wants_reference;
        let mut applied = 0_i64;
        for steps in STEPS.chunk_by(|a, b| a.record == b.record) {
            let last = &steps[steps.len() - 1];
            if has_reference || last.record != Record::Reference {
                applied += tx.apply(last.record, last.version).await?;
            }
        }
        if has_reference {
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
}

impl WriteTx {
    /// Applies the migrations of one table up to `version`. Returns how many were new.
    async fn apply(&mut self, record: Record, version: i64) -> Result<i64> {
        let before = self.count_applied(record).await?;
        let migrator = record.migrator();
        let timeout = self.timeout;
        let running = async { Ok(migrator.run_direct(Some(version), &mut self.connection, false).await) };
        within(timeout, running).await?.map_err(|error| match error {
            MigrateError::VersionMissing(version) => too_new(version),
            MigrateError::Execute(error) | MigrateError::ExecuteMigration(error, _) => {
                explain(error).during("cannot migrate")
            }
            other => Error::failed(format!("cannot migrate: {other}")),
        })?;
        Ok(self.count_applied(record).await? - before)
    }
}
