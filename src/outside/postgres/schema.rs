//! The migrations, and whether a database's schema fits this binary.
//!
//! The schema says which binaries can work with it by where it records each migration. A binary refuses a schema
//! whose table `migrations` has one that it does not know. It ignores those in `additive_migrations`.

use ring::digest::{SHA384, digest};
use sqlx::{AssertSqlSafe, query};

use super::{Db, ReadTx};
use crate::support::error::{Error, Kind, Result};
use crate::support::text::hex;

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
    pub name: &'static str,
    pub sql: &'static str,
    /// A relation that it makes in our schema. It shows the step in a dump that has no rows.
    pub makes: &'static str,
}

macro_rules! steps {
    ($($record:ident $version:literal $name:literal $file:literal makes $makes:literal;)*) => {
        &[$(Step {
            record: Record::$record,
            version: $version,
            name: $name,
            sql: include_str!(concat!("../../../migrations/", $file)),
            makes: $makes,
        }),*]
    };
}

/// In the order in which they are applied.
pub(super) const STEPS: &[Step] = steps! {
    Breaking 1 "state" "queue/0001_state.sql" makes "slots";
    Breaking 2 "triggers" "queue/0002_triggers.sql" makes "watches";
    Breaking 3 "provisioning" "queue/0003_provisioning.sql" makes "provisioning";
    Breaking 4 "queue" "queue/0004_queue.sql" makes "queue";
    Breaking 5 "deliveries" "queue/0005_deliveries.sql" makes "deliveries";
    Additive 6 "journal" "queue/0006_journal.sql" makes "deferrals";
    Additive 7 "guest" "queue/0007_guest.sql" makes "watched_tables";
    Additive 8 "history" "queue/0008_history.sql" makes "changes";
    Additive 9 "rollouts" "queue/0009_rollouts.sql" makes "rollouts";
    Additive 10 "departures" "queue/0010_departures.sql" makes "leaving";
    Additive 11 "pull requests" "queue/0011_pull_requests.sql" makes "pull_requests";
    Reference 1 "fleet" "reference/0001_fleet.sql" makes "capacity";
};

impl Step {
    pub fn checksum(&self) -> String {
        hex(digest(&SHA384, self.sql.as_bytes()).as_ref())
    }
}

impl Record {
    pub const ALL: [Self; 3] = [Self::Breaking, Self::Additive, Self::Reference];

    /// In our own schema, so that the user's sqlx migrations can share the database.
    pub fn table(self) -> &'static str {
        match self {
            Self::Breaking => "fleetrender.migrations",
            Self::Additive => "fleetrender.additive_migrations",
            Self::Reference => "fleetrender.reference_migrations",
        }
    }

    pub fn steps(self) -> impl Iterator<Item = &'static Step> {
        STEPS.iter().filter(move |step| step.record == self)
    }

    fn newest(self) -> i64 {
        self.steps().map(|step| step.version).max().unwrap_or(0)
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
        if !self.has_table(record).await? {
            return Ok(0);
        }
        let select = format!("select coalesce(max(version), 0) from {}", record.table());
        let (version,) = self.one(query(AssertSqlSafe(select))).await?;
        Ok(version)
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
