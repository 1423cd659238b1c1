//! Watched tables whose triggers no longer fire.

use serde::Deserialize;
use sqlx::query;

use super::transaction::records;
use super::{ReadTx, WriteTx};
use crate::support::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Another table, with no triggers, has taken its name.
    Replaced,
    Disabled,
    /// `ENABLE TRIGGER` has made ordinary triggers of ours, which logical replication skips.
    NotOnReplicas,
}

#[derive(Debug, Deserialize)]
pub struct FaultyWatch {
    /// Quoted as SQL needs it.
    pub table_name: String,
    pub tenant_column: Option<String>,
    pub columns: Option<Vec<String>>,
    pub fault: Fault,
}

impl ReadTx {
    pub async fn faulty_watches(&mut self) -> Result<Vec<FaultyWatch>> {
        let select = "
            select format('%I.%I', schema_name, table_name) as table_name, tenant_column, columns, 'replaced' as fault
            from fleetrender.watched_tables
            join pg_namespace n on nspname = schema_name::name
            join pg_class c on relnamespace = n.oid and relname = table_name::name
            where c.oid <> table_oid and relkind in ('r', 'p')
              and not exists (select from pg_trigger where tgrelid = c.oid and tgname = 'fleetrender_rows')
            union all
            select table_name, tenant_column, columns,
                   case when bool_and(tgenabled = 'O') then 'not_on_replicas' else 'disabled' end
            from pg_trigger
            join pg_class c on c.oid = coalesce(pg_partition_root(tgrelid), tgrelid)
            join pg_namespace n on n.oid = relnamespace
            join fleetrender.watches on table_name = format('%I.%I', nspname, relname)
            where tgname in ('fleetrender_rows', 'fleetrender_truncate') and tgenabled <> 'A'
            group by 1, 2, 3
            order by 1";
        self.records(records(select)).await
    }
}

impl WriteTx {
    /// Notes the tables that have our triggers now. Of the others, it keeps only those that have been replaced.
    pub async fn remember_watched_tables(&mut self) -> Result<()> {
        self.script(
            "with watched as (
                 select nspname::text collate \"default\" as schema_name, relname::text collate \"default\" as table_name,
                        c.oid, w.tenant_column, w.columns
                 from pg_trigger join pg_class c on c.oid = tgrelid join pg_namespace n on n.oid = relnamespace
                 join fleetrender.watches w on w.table_name = format('%I.%I', nspname, relname)
                 where tgname = 'fleetrender_rows' and tgparentid = 0
             ), forgotten as (
                 delete from fleetrender.watched_tables
                 where (schema_name, table_name) not in (select schema_name, table_name from watched)
                   and not exists (select from pg_class c join pg_namespace n on n.oid = relnamespace
                                   where nspname = schema_name::name and relname = table_name::name and c.oid <> table_oid)
             )
             insert into fleetrender.watched_tables table watched except table fleetrender.watched_tables
             on conflict (schema_name, table_name) do update
             set (table_oid, tenant_column, columns) = (excluded.table_oid, excluded.tenant_column, excluded.columns)",
        )
        .await
    }

    pub(super) async fn forget_watched_table(&mut self, table: &str) -> Result<()> {
        let forget =
            query("delete from fleetrender.watched_tables where format('%I.%I', schema_name, table_name) = $1");
        self.run(forget.bind(table)).await.map(drop)
    }
}
