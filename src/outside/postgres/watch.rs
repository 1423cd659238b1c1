//! Triggers on the user's own tables.

use sqlx::{AssertSqlSafe, query};

use super::{Db, ReadTx, quote};
use crate::support::error::{Error, Result};
use crate::support::text::nearest;

/// To one transaction, so that a table with many partitions is not locked for long.
const MAX_STATEMENTS: usize = 100;
/// `fleetrender.watch_statements` gives this many for the table itself, and then those for its partitions.
const ROOT_STATEMENTS: usize = 4;

/// The statements that put our triggers on a table and its partitions, or take them off.
pub struct TriggerChange {
    /// Quoted by Postgres, with its schema.
    table: String,
    statements: Vec<String>,
    /// The call of `fleetrender.watch_statements` that gave them. None for `unwatch`.
    call: Option<String>,
}

impl TriggerChange {
    /// For the user's own migrations. Those also run in an ORM's shadow database, which lacks our schema, and the
    /// partitions that were made since.
    pub fn script(&self) -> String {
        let mut lines = vec![
            "declare".to_owned(),
            "    usual_lock_timeout text := current_setting('lock_timeout');".into(),
            "    statement text;".into(),
            "begin".into(),
            "    if to_regprocedure('fleetrender.request_render()') is null then".into(),
            "        raise warning 'fleetrender is not installed in this database, so its triggers are left out';"
                .into(),
            "        return;".into(),
            "    end if;".into(),
            "    set local lock_timeout = '500ms';".into(),
        ];
        let spelt_out = if self.call.is_some() {
            ROOT_STATEMENTS
        } else {
            usize::MAX
        };
        lines.extend(self.statements.iter().take(spelt_out).map(|it| format!("    {it};")));
        if let Some(call) = self.call.as_ref().filter(|_| self.statements.len() > ROOT_STATEMENTS) {
            lines.push(format!(
                "    for statement in select * from {call} offset {ROOT_STATEMENTS} loop"
            ));
            lines.extend(["        execute statement;".into(), "    end loop;".into()]);
        }
        lines.push("    perform set_config('lock_timeout', usual_lock_timeout, true);".into());
        lines.push("end".into());
        quote::do_block(&lines.join("\n")) + ";"
    }
}

pub struct Watch<'a> {
    pub table: &'a str,
    pub tenant_column: Option<&'a str>,
    pub columns: &'a [String],
}

/// Name, kind, whether it is ours, columns, and the watched table that it is a partition of.
type Relation = (String, String, bool, Vec<String>, Option<String>);

struct Table {
    /// Quoted by Postgres, with its schema.
    name: String,
    columns: Vec<String>,
}

impl Table {
    /// Takes a name as SQL does, quoted or folded to lower case, but prefers an exact match.
    fn column(&self, name: &str) -> Result<String> {
        let folded = match name.trim().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
            Some(quoted) => quoted.replace("\"\"", "\""),
            None => name.trim().to_lowercase(),
        };
        let found = [name, name.trim(), &folded]
            .into_iter()
            .find(|name| self.columns.iter().any(|column| column == name));
        found.map(str::to_owned).ok_or_else(|| {
            let nearest = nearest(name, self.columns.iter().map(String::as_str)).unwrap_or_default();
            Error::usage(format!("{} has no column {name:?}", self.name)).hint(format!("did you mean {nearest}?"))
        })
    }
}

impl Db {
    /// It replaces the triggers that are there.
    pub async fn plan_watch(&self, watch: &Watch<'_>) -> Result<TriggerChange> {
        let mut tx = self.checked().await?;
        let table = tx.table(watch.table).await?;
        let tenant_column = watch.tenant_column.map(|name| table.column(name)).transpose()?;
        let columns: Vec<String> = watch
            .columns
            .iter()
            .map(|name| table.column(name))
            .collect::<Result<_>>()?;
        let call = format!(
            "fleetrender.watch_statements({}::regclass, {}, array[{}]::text[])",
            quote::literal(&table.name),
            tenant_column.map_or("null".into(), |name| quote::literal(&name)),
            Vec::from_iter(columns.iter().map(|name| quote::literal(name))).join(", "),
        );
        let statements: Vec<(String,)> = tx.all(query(AssertSqlSafe(format!("select * from {call}")))).await?;
        tx.commit().await?;
        Ok(TriggerChange {
            table: table.name,
            statements: statements.into_iter().map(|(statement,)| statement).collect(),
            call: Some(call),
        })
    }

    pub async fn plan_unwatch(&self, table: &str) -> Result<TriggerChange> {
        let mut tx = self.checked().await?;
        let table = tx.table(table).await?;
        let select = query(
            "select format('drop trigger if exists %I on %I.%I', tgname, nspname, relname)
             from fleetrender.table_family($1::regclass)
             join pg_trigger on tgrelid = member join pg_class c on c.oid = member join pg_namespace n on n.oid = relnamespace
             where tgname in ('fleetrender_rows', 'fleetrender_truncate') and tgparentid = 0 order by 1",
        );
        let statements: Vec<(String,)> = tx.all(select.bind(&table.name)).await?;
        tx.commit().await?;
        Ok(TriggerChange {
            table: table.name,
            statements: statements.into_iter().map(|(statement,)| statement).collect(),
            call: None,
        })
    }

    pub async fn change_triggers(&self, change: &TriggerChange) -> Result<()> {
        // Waiting for this lock stops no writer, and ends an autovacuum, which a short wait would not.
        let lock = format!("lock table {} in share update exclusive mode", change.table);
        for statements in change.statements.chunks(MAX_STATEMENTS) {
            // One statement, so that its deadline bounds the waits for all the partitions together.
            let block = quote::do_block(&format!("begin\n{};\nend", statements.join(";\n")));
            let attempt = async || {
                let mut tx = self.alter(&lock).await?;
                tx.script(&format!("set local statement_timeout = '700ms'; {block}"))
                    .await?;
                tx.commit().await
            };
            self.between_writers(&change.table, attempt).await?;
        }
        let mut tx = self.write().await?;
        tx.forget_watched_table(&change.table).await?;
        tx.remember_watched_tables().await?;
        tx.commit().await
    }
}

impl ReadTx {
    async fn table(&mut self, name: &str) -> Result<Table> {
        self.leave_out_extensions().await?;
        let select = query(
            "select format('%I.%I', nspname, relname), relkind::text, nspname = 'fleetrender',
                    array(select attname::text from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped),
                    (select pg_partition_root(c.oid)::text from pg_trigger where tgrelid = c.oid and tgname = 'fleetrender_rows' and tgparentid <> 0)
             from pg_class c join pg_namespace n on n.oid = relnamespace where c.oid = to_regclass($1)",
        );
        let hint = r#"write it as in SQL, with quotes around capitals or spaces: 'app."My Table"'"#;
        let misnamed = |error: Error| match error.hint {
            None => Error::usage(format!("cannot look up the table {name}: {}", error.message)).hint(hint),
            Some(_) => error,
        };
        match self.optional::<Relation>(select.bind(name)).await.map_err(misnamed)? {
            None => Err(Error::usage(format!("there is no table {name}")).hint(hint)),
            Some((name, .., Some(root))) => Err(Error::usage(format!("{name} has its triggers from {root}"))
                .hint("name that table; its partitions follow")),
            Some((name, _, true, ..)) => {
                Err(Error::usage(format!("{name} is fleetrender's own"))
                    .hint("watch the tables that source.query reads"))
            }
            Some((name, kind, _, columns, _)) if kind == "r" || kind == "p" => Ok(Table { name, columns }),
            Some((name, ..)) => Err(Error::usage(format!("{name} is not a table"))
                .hint("watch the tables behind it; `fleetrender doctor` lists them")),
        }
    }
}
