//! The schemas that `database.url` names. A table is looked for only there.

use super::{ReadTx, quote};
use crate::support::error::Result;

/// These stay on the search path. Without citext's operators, a join would lose rows and give no error.
const EXTENSION_SCHEMAS: &str = "
    select string_agg(quote_ident(nspname), ',') from pg_namespace
    where nspname = any (current_schemas(false)) and oid in (select extnamespace from pg_extension)";

/// An expression that sets a transaction's search path.
pub(super) fn set_with_extensions(path: &str) -> String {
    let path = quote::literal(path);
    format!("set_config('search_path', concat_ws(',', {path}, ({EXTENSION_SCHEMAS})), true)")
}

impl ReadTx {
    /// For the rest of the transaction.
    pub(super) async fn leave_out_extensions(&mut self) -> Result<()> {
        let Some(path) = self.db.settings.search_path.as_deref().map(quote::literal) else {
            return Ok(());
        };
        self.script(&format!("select set_config('search_path', {path}, true)"))
            .await
    }

    /// Fails if a table is found only because it shares a schema with an extension, as those in `public` often do.
    pub(super) async fn require_tables_on_path(&mut self, relation: &str) -> Result<()> {
        let Some(path) = self.db.settings.search_path.as_deref().map(quote::literal) else {
            return Ok(());
        };
        let select = quote::literal(&format!("select from {relation} limit 0"));
        let probe = format!(
            "declare
                 with_extensions text := current_setting('search_path');
             begin
                 perform set_config('search_path', {path}, true);
                 execute {select};
                 perform set_config('search_path', with_extensions, true);
             exception
                 when undefined_table then
                     raise undefined_table using message = format('%s in %s, which database.url names', sqlerrm, {path});
                 -- It may have needed an extension. If not, the query itself will fail in the same way.
                 when syntax_error_or_access_rule_violation then null;
             end"
        );
        self.script(&quote::do_block(&probe)).await
    }
}
