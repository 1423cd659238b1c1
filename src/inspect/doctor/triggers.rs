//! Whether each table that the source reads announces its changes, and names the right tenant.

use super::Report;
use super::query_plan::QueryPlan;
use crate::inspect::triggers::{finding, watch_command};
use crate::inspect::{Finding, Level};
use crate::outside::postgres::ReadTx;
use crate::outside::postgres::checks::SourceTable;
use crate::outside::postgres::watched::Fault;
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::duration;

pub(super) struct Source<'a> {
    pub tenants: Vec<&'a str>,
    pub whole_plan: QueryPlan,
    /// None if `tenant` has a type that no pass filters by.
    pub one_tenant_plan: Option<QueryPlan>,
}

pub(super) async fn check(
    settings: &Settings,
    tx: &mut ReadTx,
    tables: &[SourceTable],
    source: &Source<'_>,
    report: &mut Report,
) -> Result<()> {
    let late = format!("up to {} late", duration(settings.stale_after));
    let faults = tx.faulty_watches().await?;
    for table in tables {
        let fault = faults.iter().find(|watch| watch.table_name == table.name);
        let mut findings = Vec::new();
        if let Some(replaced) = fault.filter(|watch| watch.fault == Fault::Replaced) {
            findings.push(finding(replaced));
        } else if let Some(missing) = missing_triggers(table, &late) {
            findings.push(missing);
        } else {
            findings.extend(fault.map(finding));
            findings.extend(wrong_tenant_column(tx, table, source, &late).await?);
            findings.extend(missing_columns(table, &source.whole_plan, &late));
        }
        if findings.is_empty() {
            report.ok("triggers", format!("{} is watched", table.name));
        }
        report.0.extend(findings);
    }
    // A view goes on reading the old table under its new name.
    let is_read = |name: &String| tables.iter().any(|table| table.name == *name);
    let replaced = faults
        .iter()
        .filter(|watch| watch.fault == Fault::Replaced && !is_read(&watch.table_name));
    report.0.extend(replaced.map(finding));
    Ok(())
}

fn choose_column(table: &SourceTable) -> String {
    let watch = watch_command(&table.name, None, None);
    format!("run `{watch}`, with `--tenant-column C` if a column of it holds the source's `tenant`")
}

fn missing_triggers(table: &SourceTable, late: &str) -> Option<Finding> {
    let name = &table.name;
    let found = |level, message: String, fix: String| Some(Finding::new("triggers", level, message).fix(fix));
    if !table.can_be_watched {
        let message = format!("{name} is a materialized view or a foreign table, so its changes show {late}");
        let fix = "run `fleetrender request` after it changes, or read the tables behind it";
        found(Level::Warning, message, fix.into())
    } else if let Some(problem) = &table.problem {
        found(Level::Problem, problem.clone(), choose_column(table))
    } else if table.deaf.is_empty() {
        None
    } else if table.is_watched {
        let watch = watch_command(name, table.tenant_column.as_deref(), table.columns.as_deref());
        let message = format!("a trigger is missing or disabled on {}", table.deaf.join(", "));
        found(Level::Problem, message, format!("run `{watch}`"))
    } else {
        let message = format!("{name} has no trigger, so its changes show {late}");
        found(Level::Problem, message, choose_column(table))
    }
}

async fn wrong_tenant_column(
    tx: &mut ReadTx,
    table: &SourceTable,
    source: &Source<'_>,
    late: &str,
) -> Result<Option<Finding>> {
    let Some(column) = &table.tenant_column else {
        return Ok(None);
    };
    let name = &table.name;
    let plan = source.one_tenant_plan.as_ref();
    let right_columns = plan.and_then(|plan| plan.columns_equal_to_tenant(&table.members));
    let right_column = right_columns.as_ref().and_then(|columns| columns.first());
    // Numbers that count something else are often some tenant's number too, so the rows prove nothing.
    let are_tenants_numbers = source.tenants.iter().all(|tenant| tenant.parse::<i64>().is_ok());
    let is_wrong_by_plan = right_columns
        .as_ref()
        .is_some_and(|columns| !columns.contains(column) && (right_column.is_some() || are_tenants_numbers));

    // A table that is joined through another may still carry a true copy of the tenant's id.
    let is_used = source
        .whole_plan
        .columns_read(&table.members)
        .is_some_and(|read| read.contains(column));
    let may_be_a_copy = right_column.is_none() && !is_used && column != "id";

    let message = if tx.names_none_of(table, &source.tenants).await? {
        format!("no value of {name}.{column} is a tenant of the source, so its changes may show {late}")
    } else if is_wrong_by_plan && may_be_a_copy {
        let message = format!("the query does not use {name}.{column}, so it can't be checked as the tenant column");
        return Ok(Some(
            Finding::new("triggers", Level::Info, message).fix("make sure that it holds the source's `tenant`"),
        ));
    } else if is_wrong_by_plan {
        format!(
            "the query does not tie {name}.{column} to `tenant`, so a change names the wrong tenant and may show {late}"
        )
    } else {
        return Ok(None);
    };
    let fix = match right_column {
        Some(right) => format!("run `{}`", watch_command(name, Some(right), table.columns.as_deref())),
        None => choose_column(table),
    };
    Ok(Some(Finding::new("triggers", Level::Warning, message).fix(fix)))
}

fn missing_columns(table: &SourceTable, plan: &QueryPlan, late: &str) -> Option<Finding> {
    let listed = table.columns.as_ref()?;
    let name = &table.name;
    let Some(read) = plan.columns_read(&table.members) else {
        let message = format!("a function reads {name}, so its --columns can't be checked");
        let fix = "make sure that they name every column that the function reads";
        return Some(Finding::new("triggers", Level::Info, message).fix(fix));
    };
    let is_read = |column: &&String| read.contains(*column) || read.contains("*");
    let is_watched = |column: &&String| listed.contains(column) || table.tenant_column.as_ref() == Some(column);
    let missing = Vec::from_iter(
        table
            .all_columns
            .iter()
            .filter(|it| is_read(it) && !is_watched(it))
            .cloned(),
    );
    if missing.is_empty() {
        return None;
    }
    let message = format!(
        "the query reads {} of {name}, which --columns leaves out, so those changes show {late}",
        missing.join(", ")
    );
    let watch = watch_command(
        name,
        table.tenant_column.as_deref(),
        Some(&[&listed[..], &missing].concat()),
    );
    if plan.has_with_queries {
        let fix = format!("a WITH query may read more than is used; if these are used, run `{watch}`");
        return Some(Finding::new("triggers", Level::Info, message).fix(fix));
    }
    Some(Finding::new("triggers", Level::Problem, message).fix(format!("run `{watch}`")))
}
