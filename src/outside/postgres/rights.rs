//! The least rights that the daemon and its commands need in our schema.

use sqlx::query;

use super::{WriteTx, quote};
use crate::support::error::{Error, Result};

/// Each relation in the schema `fleetrender`, with its privileges.
pub(super) const RIGHTS: &[(&str, &str)] = &[
    ("migrations, additive_migrations, watches, holds", "select"),
    ("queue, slots, provisioning", "select, update"),
    ("renders, approvals, adopted_commits, actions", "select, insert, delete"),
    ("requests, watched_tables", "select, insert, update, delete"),
    (
        "pushes, lineage_holds, published, clusters, builds",
        "select, insert, update, delete",
    ),
    ("push_tenants, vacancies, deferrals", "select, insert, update, delete"),
    ("tracking, open_removals, delivery_states, deliveries", "select"),
    ("tracker, tracked, removals", "select, insert, update, delete"),
];

pub(super) fn grants(role: &str, has_reference: bool) -> String {
    let mut grants = vec![
        "usage on schema fleetrender".to_owned(),
        "execute on all functions in schema fleetrender".to_owned(),
    ];
    for (tables, privileges) in RIGHTS {
        grants.push(format!(
            "{privileges} on fleetrender.{}",
            tables.replace(", ", ", fleetrender.")
        ));
    }
    if has_reference {
        let reference = [
            "usage on schema groudon",
            "select on groudon.fleet, fleetrender.capacity",
            "execute on function groudon.absence, groudon.highest_cluster",
        ];
        grants.extend(reference.map(str::to_owned));
    }
    let role = quote::identifier(role);
    Vec::from_iter(grants.iter().map(|grant| format!("grant {grant} to {role};"))).join("\n")
}

impl WriteTx {
    pub(super) async fn check_role(&mut self, role: &str) -> Result<()> {
        let select = query("select exists (select from pg_roles where rolname::text = $1)");
        match self.one(select.bind(role)).await? {
            (true,) => Ok(()),
            (false,) => {
                Err(Error::usage(format!("there is no role {role:?}"))
                    .hint("make it first, with CREATE ROLE ... LOGIN"))
            }
        }
    }
}

#[cfg(test)]
#[test]
fn the_docs_list_every_right() {
    let rows = RIGHTS
        .iter()
        .map(|(tables, privileges)| format!("| `{}` | {privileges} |\n", tables.replace(", ", "`, `")));
    crate::support::doc_tables::check(
        "dba.md",
        "| In schema `fleetrender` | Privileges |",
        &rows.collect::<String>(),
    );
}
