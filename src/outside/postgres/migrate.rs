//! Installing and upgrading the schemas. `migrate` runs the very statements that `migrate --sql` prints.

use sqlx::query;

use super::rights::Job;
use super::schema::{Record, STEPS, Step, too_new};
use super::{Db, WriteTx, rights};
use crate::core::capacity::Capacity;
use crate::support::error::{Error, Result};

/// Any number would do. It is held for one transaction, which a pooler keeps on one connection.
const MIGRATION_LOCK: i64 = 0x666c_6565_7472_6e64;

/// The rows that the first migrations insert, and that a dump of the schema alone lacks.
const FIRST_ROWS: &str = "\
insert into fleetrender.slots (slot) select unnest('{helm_render,cluster_manager}'::text[]) except select slot from fleetrender.slots;
insert into fleetrender.provisioning (only_row) select true where not exists (table fleetrender.provisioning);";

pub struct Migration<'a> {
    pub wants_reference: bool,
    /// None leaves it as it is.
    pub notify: Option<bool>,
    pub capacity: Capacity,
    pub grantees: Vec<(&'a str, Job)>,
}

pub struct Migrated {
    pub applied: usize,
    /// Migrations whose objects were there with no record, as after a load of `pg_dump --schema-only`.
    pub found: usize,
    pub has_reference: bool,
    pub notify: bool,
}

/// What a database has of ours.
#[derive(Default)]
struct Installed {
    /// The names in the schema `fleetrender`.
    relations: Vec<String>,
    recorded: Vec<(Record, i64)>,
}

impl Installed {
    fn has(&self, relation: &str) -> bool {
        let name = relation.trim_start_matches("fleetrender.");
        self.relations.iter().any(|known| known == name)
    }
}

impl Migration<'_> {
    /// For an empty database.
    pub fn script(&self) -> String {
        self.statements(&Installed::default()).join("\n\n")
    }

    fn has_reference(&self, installed: &Installed) -> bool {
        self.wants_reference || installed.has(Record::Reference.table())
    }

    fn unrecorded_steps(&self, installed: &Installed) -> Vec<&'static Step> {
        let is_wanted = |step: &&Step| step.record != Record::Reference || self.has_reference(installed);
        let is_recorded = |step: &&Step| installed.recorded.contains(&(step.record, step.version));
        STEPS
            .iter()
            .filter(|step| is_wanted(step) && !is_recorded(step))
            .collect()
    }

    fn statements(&self, installed: &Installed) -> Vec<String> {
        let steps = self.unrecorded_steps(installed);
        let mut statements = Vec::new();
        if installed.relations.is_empty() {
            statements.push("create schema if not exists fleetrender;".to_owned());
        }
        for record in Record::ALL {
            if !installed.has(record.table()) && steps.iter().any(|step| step.record == record) {
                statements.push(record_table(record));
            }
        }
        for step in steps {
            if !installed.has(step.makes) {
                statements.push(step.sql.trim_end().to_owned());
            }
            statements.push(record_row(step));
        }
        statements.push(FIRST_ROWS.to_owned());
        if self.has_reference(installed) {
            let batches = self.capacity.batches_per_cluster;
            let tenants = self.capacity.tenants_per_batch;
            // Untouched if it is right, since each caller of `groudon.allocate` locks the row.
            statements.push(format!(
                "insert into fleetrender.capacity select true, {batches}, {tenants} except table fleetrender.capacity\n\
                 on conflict (only_row) do update set batches_per_cluster = {batches}, tenants_per_batch = {tenants};"
            ));
        }
        statements.extend(self.notify.map(|notify| {
            format!("create or replace function fleetrender.sends_notify() returns boolean language sql immutable return {notify};")
        }));
        let grants = |(role, job): &(&str, Job)| rights::grants(role, *job, self.has_reference(installed));
        statements.extend(self.grantees.iter().map(grants));
        statements
    }
}

/// As sqlx makes it, which is how the first release reads it.
fn record_table(record: Record) -> String {
    format!(
        "create table {} (
    version        bigint primary key,
    description    text not null,
    installed_on   timestamptz not null default now(),
    success        boolean not null,
    checksum       bytea not null,
    execution_time bigint not null
);",
        record.table()
    )
}

fn record_row(step: &Step) -> String {
    format!(
        "insert into {} (version, description, success, checksum, execution_time)\n\
         values ({}, '{}', true, decode('{}', 'hex'), 0);",
        step.record.table(),
        step.version,
        step.name,
        step.checksum()
    )
}

impl Db {
    /// All or nothing, and one at a time.
    pub async fn migrate(&self, migration: &Migration<'_>) -> Result<Migrated> {
        self.between_writers("fleetrender.requests", async || {
            Box::pin(self.try_migrate(migration)).await
        })
        .await
        .map_err(|error| error.during("cannot migrate"))
    }

    async fn try_migrate(&self, migration: &Migration<'_>) -> Result<Migrated> {
        let mut tx = self
            .alter(&format!("select pg_advisory_xact_lock({MIGRATION_LOCK})"))
            .await?;
        let (has_groudon, version): (bool, i32) = tx
            .one(query(
                "select exists (select from pg_namespace where nspname = 'groudon'), current_setting('server_version_num')::integer",
            ))
            .await?;
        if version < 140_000 {
            return Err(Error::failed(format!("this is Postgres {}", version / 10_000))
                .hint("fleetrender needs Postgres 14 or later"));
        }
        let installed = tx.installed().await?;
        if migration.wants_reference && has_groudon && !installed.has(Record::Reference.table()) {
            return Err(Error::failed("the schema groudon exists, and fleetrender did not make it").hint(
                "set source.query to a query over your own tables, migrate again, and run `fleetrender watch` on each of them",
            ));
        }
        for (role, _) in &migration.grantees {
            tx.check_role(role).await?;
        }

        for statement in migration.statements(&installed) {
            tx.script(&statement).await?;
        }
        let notify = tx.triggers_notify().await?;
        tx.commit().await?;

        let steps = migration.unrecorded_steps(&installed);
        let found = steps.iter().filter(|step| installed.has(step.makes)).count();
        Ok(Migrated {
            applied: steps.len() - found,
            found,
            has_reference: migration.has_reference(&installed),
            notify,
        })
    }
}

impl WriteTx {
    /// Fails if the record has a migration that this binary can't work with.
    async fn installed(&mut self) -> Result<Installed> {
        let select = "select array(select relname::text from pg_class c join pg_namespace n on n.oid = relnamespace
                                   where nspname = 'fleetrender')";
        let (relations,) = self.one(query(select)).await?;
        let mut installed = Installed {
            relations,
            recorded: Vec::new(),
        };
        for record in Record::ALL {
            if !installed.has(record.table()) {
                continue;
            }
            let select = format!("select version, encode(checksum, 'hex') from {}", record.table());
            for (version, checksum) in self.all::<(i64, String)>(query(sqlx::AssertSqlSafe(select))).await? {
                match record.steps().find(|step| step.version == version) {
                    Some(step) if step.checksum() == checksum => installed.recorded.push((record, version)),
                    Some(_) => {
                        return Err(
                            Error::failed(format!("the migration {version} was applied with another text"))
                                .hint("use a release of fleetrender, or the build that applied it"),
                        );
                    }
                    None if record == Record::Additive => {}
                    None => return Err(too_new(version)),
                }
            }
        }
        Ok(installed)
    }
}
