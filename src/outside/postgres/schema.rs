//! The migrations, and whether a database's schema fits this binary.
//!
//! The schema says which binaries can work with it by where it records each migration. A binary refuses a schema
//! whose table `migrations` has one that it does not know. It ignores those in `additive_migrations`.

use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AssertSqlSafe, SqlSafeStr, query};

use super::{Db, ReadTx};
use crate::support::error::{Error, Kind, Result};

/// The table that records a migration.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Record {
    /// Older binaries stop when they see it.
    Breaking,
    /// The release before it goes on working. It may add things and fill them, but not change what they mean.
    Additive,
    /// Of the reference tables.
    Reference,
}

pub(super) struct Step {
    pub record: Record,
    pub version: i64,
    name: &'static str,
    sql: &'static str,
}

macro_rules! steps {
    ($($record:ident $version:literal $name:literal $file:literal;)*) => {
        &[$(Step {
            record: Record::$record,
            version: $version,
            name: $name,
            sql: include_str!(concat!("../../../migrations/", $file)),
        }),*]
    };
}

/// In the order in which they are applied.
pub(super) const STEPS: &[Step] = steps! {
    Breaking 1 "state" "queue/0001_state.sql";
    Breaking 2 "triggers" "queue/0002_triggers.sql";
    Breaking 3 "provisioning" "queue/0003_provisioning.sql";
    Breaking 4 "queue" "queue/0004_queue.sql";
    Breaking 5 "deliveries" "queue/0005_deliveries.sql";
    Additive 6 "journal" "queue/0006_journal.sql";
    Reference 1 "fleet" "reference/0001_fleet.sql";
};

impl Record {
    /// In our own schema, so that the user's sqlx migrations can share the database.
    pub fn table(self) -> &'static str {
        match self {
            Self::Breaking => "fleetrender.migrations",
            Self::Additive => "fleetrender.additive_migrations",
            Self::Reference => "fleetrender.reference_migrations",
        }
    }

    fn steps(self) -> impl Iterator<Item = &'static Step> {
        STEPS.iter().filter(move |step| step.record == self)
    }

    fn newest(self) -> i64 {
        self.steps().map(|step| step.version).max().unwrap_or(0)
    }

    pub fn migrator(self) -> Migrator {
        let migration = |step: &Step| {
            let sql = step.sql.into_sql_str();
            Migration::new(step.version, step.name.into(), MigrationType::Simple, sql, false)
        };
        let mut migrator = Migrator::with_migrations(self.steps().map(migration).collect());
        migrator.create_schema("fleetrender");
        migrator.dangerous_set_table_name(self.table());
        migrator.set_locking(false);
        migrator.set_ignore_missing(self == Self::Additive);
        migrator
    }
}

impl Db {
    /// A transaction on a database whose schema is known to fit, for the first thing that a command does.
    pub async fn checked(&self) -> Result<ReadTx> {
        let mut tx = self.read().await?;
        tx.check_schema().await?;
        Ok(tx)
    }
}

impl ReadTx {
    pub async fn check_schema(&mut self) -> Result<()> {
        check_version(self.version(Record::Breaking).await?)?;
        if self.version(Record::Additive).await? < Record::Additive.newest() {
            return Err(too_old());
        }
        Ok(())
    }

    pub async fn has_reference(&mut self) -> Result<bool> {
        self.has_table(Record::Reference).await
    }

    /// The newest migration in that table, or 0.
    async fn version(&mut self, record: Record) -> Result<i64> {
        self.aggregate(record, "coalesce(max(version), 0)").await
    }

    pub(super) async fn count_applied(&mut self, record: Record) -> Result<i64> {
        self.aggregate(record, "count(*)").await
    }

    async fn aggregate(&mut self, record: Record, expression: &str) -> Result<i64> {
        if !self.has_table(record).await? {
            return Ok(0);
        }
        let (number,) = self
            .one(query(AssertSqlSafe(format!(
                "select {expression} from {}",
                record.table()
            ))))
            .await?;
        Ok(number)
    }

    /// By the catalog, which any role may read.
    async fn has_table(&mut self, record: Record) -> Result<bool> {
        let (schema, table) = record.table().split_once('.').unwrap_or_default();
        let select = query(
            "select exists (select from pg_class c join pg_namespace n on n.oid = c.relnamespace
                            where nspname = $1::name and relname = $2::name)",
        );
        let (exists,) = self.one(select.bind(schema).bind(table)).await?;
        Ok(exists)
    }
}

/// `installed` is the newest migration in `fleetrender.migrations`.
pub(super) fn check_version(installed: i64) -> Result<()> {
    let known = Record::Breaking.newest();
    match installed {
        0 => Err(Error::new(Kind::Schema, "the database is not migrated").hint("run `fleetrender migrate`")),
        _ if installed < known => Err(too_old()),
        _ if installed > known => Err(too_new(installed)),
        _ => Ok(()),
    }
}

fn too_old() -> Error {
    Error::new(Kind::Schema, "the database's schema is older than this binary").hint("run `fleetrender migrate`")
}

pub(super) fn too_new(version: i64) -> Error {
    let message = format!("the database is newer than this binary: it has migration {version}");
    Error::new(Kind::Schema, message).hint("upgrade fleetrender to the version that migrated it")
}
