//! Triggers that no longer fire, in words.

use super::{Finding, Level};
use crate::outside::postgres::watched::{Fault, FaultyWatch};

pub(super) fn finding(watch: &FaultyWatch) -> Finding {
    let table = &watch.table_name;
    let command = watch_command(table, watch.tenant_column.as_deref(), watch.columns.as_deref());
    let (level, message) = match watch.fault {
        Fault::Replaced => (
            Level::Problem,
            format!("{table} has been replaced by a table that has no triggers; a view may still read the old one"),
        ),
        Fault::Disabled => (
            Level::Problem,
            format!("a trigger is disabled on {table}, so its changes show late"),
        ),
        Fault::NotOnReplicas => (
            Level::Warning,
            format!(
                "the triggers on {table} have lost ENABLE ALWAYS, as after ENABLE TRIGGER ALL, \
                 so writes by logical replication or under session_replication_role = replica show late"
            ),
        ),
    };
    Finding::new("triggers", level, message).fix(format!("run `{command}`"))
}

/// Fit to be pasted into a shell.
pub(super) fn watch_command(table: &str, tenant_column: Option<&str>, columns: Option<&[String]>) -> String {
    let mut command = format!("fleetrender watch {}", shell_word(table));
    if let Some(column) = tenant_column {
        command += &format!(" --tenant-column {}", shell_word(column));
    }
    if let Some(columns) = columns {
        command += &format!(" --columns {}", shell_word(&columns.join(",")));
    }
    command
}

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
