//! The source's rows, the triggers behind it, and capacity.

use std::collections::BTreeMap;

use super::Report;
use crate::core::compose::{Composer, Want, Wanted};
use crate::core::layout::{self, FilePath, Published};
use crate::core::tenant::TenantId;
use crate::inspect::Level;
use crate::outside::postgres::checks::SourceTable;
use crate::outside::postgres::source::Scope;
use crate::outside::postgres::{Db, ReadTx};
use crate::pass::inputs::current_recipe;
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::{count, duration};

pub(super) async fn check(settings: &Settings, db: &Db, report: &mut Report) -> Result<()> {
    let mut composer = Composer::new(current_recipe(settings, None).await?);
    let (mut tx, snapshot) = db.open_snapshot(&settings.query, Scope::RowsOnly, &composer).await?;
    let tables = tx.tables_read().await?;
    tx.commit().await?;
    let wanted = composer.compose(snapshot.rows, &snapshot.looked_for, &Published::default())?;

    let mut bad = BTreeMap::new();
    for (tenant, want) in wanted.tenants() {
        if let Want::BadRow(row) = want {
            let problem = &row.problem;
            bad.insert(tenant, problem);
        }
    }
    match bad.first_key_value() {
        None => report.ok(
            "source",
            format!("the query returns {}", count(wanted.tenants().len(), "tenant")),
        ),
        Some((tenant, problem)) => {
            let message = format!(
                "{} of {} would be held for a bad row, such as {tenant}: {problem}",
                bad.len(),
                count(wanted.tenants().len(), "tenant")
            );
            report.found(
                "source",
                Level::Warning,
                message,
                "mend the rows; `fleetrender diff` lists them",
            );
        }
    }
    let mut tx = db.read().await?;
    let tenants: Vec<&str> = wanted.tenants().keys().map(TenantId::as_str).collect();
    for table in &tables {
        check_triggers(settings, &mut tx, table, &tenants, report).await?;
    }
    check_capacity(settings, &mut tx, &wanted, report).await?;
    tx.commit().await
}

async fn check_triggers(
    settings: &Settings,
    tx: &mut ReadTx,
    table: &SourceTable,
    tenants: &[&str],
    report: &mut Report,
) -> Result<()> {
    let (name, late) = (&table.name, duration(settings.stale_after));
    let watch = format!("fleetrender watch {}", shell_word(name));
    let mut found = |level, message: String, fix: String| report.found("triggers", level, message, fix);
    let choose = format!("run `{watch}`, with `--tenant-column C` if a column of it holds the source's `tenant`");
    if !table.can_be_watched {
        let message =
            format!("{name} is a materialized view or a foreign table, so its changes show up to {late} late");
        found(
            Level::Warning,
            message,
            "run `fleetrender request` after it changes, or read the tables behind it".into(),
        );
    } else if let Some(problem) = &table.problem {
        found(Level::Problem, problem.clone(), choose);
    } else if !table.is_watched && !table.deaf.is_empty() {
        found(
            Level::Problem,
            format!("{name} has no trigger, so its changes show up to {late} late"),
            choose,
        );
    } else if !table.deaf.is_empty() {
        let tenant = table
            .tenant_column
            .as_ref()
            .map(|column| format!(" --tenant-column {}", shell_word(column)))
            .unwrap_or_default();
        let columns = table
            .columns
            .as_ref()
            .map(|columns| format!(" --columns {}", shell_word(&columns.join(","))))
            .unwrap_or_default();
        found(
            Level::Problem,
            format!("a trigger is missing or disabled on {}", table.deaf.join(", ")),
            format!("run `{watch}{tenant}{columns}`"),
        );
    } else if tx.names_none_of(table, tenants).await? {
        let message = format!(
            "no value of {name}.{} is a tenant of the source, so its changes may show up to {late} late",
            table.tenant_column.as_deref().unwrap_or_default()
        );
        found(Level::Warning, message, choose);
    } else {
        report.ok("triggers", format!("{name} is watched"));
    }
    Ok(())
}

async fn check_capacity(settings: &Settings, tx: &mut ReadTx, wanted: &Wanted, report: &mut Report) -> Result<()> {
    let capacity = settings.capacity;
    let mut batches: BTreeMap<FilePath, u64> = BTreeMap::new();
    let files = wanted
        .tenants()
        .values()
        .filter_map(Want::entry)
        .flat_map(layout::files_of);
    for file in files.filter(|file| !file.is_networking()) {
        *batches.entry(file).or_default() += 1;
    }
    batches.retain(|path, tenants| capacity.is_exceeded_by(path.batch_number().unwrap_or_default(), *tenants));
    let limits = format!(
        "{} batches of {} in a cluster",
        capacity.batches_per_cluster, capacity.tenants_per_batch
    );
    match batches.first_key_value() {
        None => report.ok("capacity", format!("within {limits}")),
        Some((path, tenants)) => {
            let message = format!(
                "{} over the capacity of {limits}, such as {path} with {}",
                count(batches.len(), "batch file"),
                count(*tenants, "tenant")
            );
            report.found(
                "capacity",
                Level::Warning,
                message,
                "move tenants, or raise fleet.tenants_per_batch and fleet.batches_per_cluster",
            );
        }
    }
    if tx.has_reference().await? {
        let (batches, tenants) = tx.stored_capacity().await?;
        if (batches.unsigned_abs(), tenants.unsigned_abs())
            != (capacity.batches_per_cluster, capacity.tenants_per_batch)
        {
            let message =
                format!("groudon.allocate goes by {batches} batches of {tenants}, but the settings say {limits}");
            report.found(
                "capacity",
                Level::Warning,
                message,
                "run `fleetrender migrate` with these settings",
            );
        }
    }
    Ok(())
}

/// So that a fix can be pasted into a shell.
fn shell_word(word: &str) -> String {
    if word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | ','))
    {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', "'\\''"))
    }
}
