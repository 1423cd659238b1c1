//! The least rights that the daemon and its commands need in our schema.

use sqlx::query;

use super::WriteTx;
use crate::support::error::{Error, Result};

/// Each relation in the schema `fleetrender`, with its privileges.
pub(super) const RIGHTS: &[(&str, &str)] = &[
    ("migrations, additive_migrations, watches, holds", "select"),
    ("queue, slots, provisioning", "select, update"),
    (
        "requests, renders, approvals, adopted_commits, actions",
        "select, insert, delete",
    ),
    (
        "pushes, lineage_holds, published, clusters, builds",
        "select, insert, update, delete",
    ),
    ("push_tenants, vacancies, deferrals", "select, insert, update, delete"),
    ("tracking, open_removals, delivery_states, deliveries", "select"),
    ("tracker, tracked, removals", "select, insert, update, delete"),
];

impl WriteTx {
    pub(super) async fn grant(&mut self, role: &str, has_reference: bool) -> Result<()> {
        let quoted: Option<(String,)> = self
            .optional(query("select quote_ident(rolname) from pg_roles where rolname::text = $1").bind(role))
            .await?;
        let (role,) = quoted.ok_or_else(|| {
            Error::usage(format!("there is no role {role:?}")).hint("make it first, with CREATE ROLE ... LOGIN")
        })?;
        let mut grants = vec!["usage on schema fleetrender".to_owned()];
        grants.extend(RIGHTS.iter().map(|(tables, privileges)| {
            format!("{privileges} on fleetrender.{}", tables.replace(", ", ", fleetrender."))
        }));
        if has_reference {
            grants.extend(
                [
                    "usage on schema groudon",
                    "select on groudon.fleet, fleetrender.capacity",
                    "execute on function groudon.absence, groudon.highest_cluster",
                ]
                .map(str::to_owned),
            );
        }
        self.script(
            &grants
                .iter()
                .map(|grant| format!("grant {grant} to {role};"))
                .collect::<String>(),
        )
        .await
    }
}

#[cfg(test)]
#[test]
fn the_docs_list_every_right() {
    let rows = RIGHTS
        .iter()
        .map(|(tables, privileges)| format!("| `{}` | {privileges} |\n", tables.replace(", ", "`, `")));
    crate::support::doc_tables::check(
        "database.md",
        "| In schema `fleetrender` | Privileges |",
        &rows.collect::<String>(),
    );
}
