//! Triggers on the user's own tables.

use sqlx::query;

use super::{Db, ReadTx};
use crate::support::error::{Error, Result};
use crate::support::text::nearest;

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
    /// The statements that put our triggers on a table and its partitions, or replace those that are there.
    pub async fn watch_statements(&self, watch: &Watch<'_>) -> Result<Vec<String>> {
        let mut tx = self.checked().await?;
        let table = tx.table(watch.table).await?;
        let tenant_column = watch.tenant_column.map(|name| table.column(name)).transpose()?;
        let columns: Vec<String> = watch
            .columns
            .iter()
            .map(|name| table.column(name))
            .collect::<Result<_>>()?;
        let select = query("select * from fleetrender.watch_statements($1::regclass, $2, $3)");
        let statements: Vec<(String,)> = tx
            .all(select.bind(&table.name).bind(tenant_column).bind(columns))
            .await?;
        tx.commit().await?;
        Ok(statements.into_iter().map(|(statement,)| statement).collect())
    }

    pub async fn unwatch_statements(&self, table: &str) -> Result<Vec<String>> {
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
        Ok(statements.into_iter().map(|(statement,)| statement).collect())
    }

    /// Runs what the two functions above gave, all or nothing.
    pub async fn change_triggers(&self, statements: &[String]) -> Result<()> {
        let mut tx = self.alter().await?;
        for statement in statements {
            tx.script(statement).await?;
        }
        tx.commit().await
    }
}

impl ReadTx {
    async fn table(&mut self, name: &str) -> Result<Table> {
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
