use std::process::ExitCode;

use super::output::{busy, say};
use crate::outside::postgres::Db;
use crate::outside::postgres::migrate::Migration;
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::count;

/// Install or upgrade the queue and, with the default source, the reference tables
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fleetrender migrate\n  fleetrender migrate --no-notify --grant fleetrender")]
pub struct Args {
    /// Have the triggers send no NOTIFY, until --notify. The default where the server allows two-phase commit
    #[arg(long)]
    no_notify: bool,
    /// Have the triggers send NOTIFY even there. A transaction that notified can't be prepared
    #[arg(long, conflicts_with = "no_notify")]
    notify: bool,
    /// Give this existing role the rights that the daemon and its commands need
    #[arg(long, value_name = "ROLE")]
    grant: Vec<String>,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let notify = (self.notify || self.no_notify).then_some(self.notify);
        let migration = Migration {
            wants_reference: settings.query.is_default(),
            notify,
            capacity: settings.capacity,
            grantees: &self.grant,
        };
        let migrated = busy("migrating", db.migrate(&migration)).await?;
        let schemas = if migrated.has_reference {
            "The schemas fleetrender and groudon are"
        } else {
            "The schema fleetrender is"
        };
        say!(
            "{schemas} up to date ({} applied).",
            count(migrated.applied, "migration")
        );
        if !migrated.notify {
            let why = match (self.no_notify, migrated.did_notify) {
                (true, _) => "",
                (_, true) => ", because the server allows two-phase commit",
                (_, false) => ", as before; --notify turns it on",
            };
            say!("Triggers send no NOTIFY{why}. The daemon's poll finds each change.");
        }
        if !migrated.has_reference {
            say!(
                "Each table that source.query reads needs `fleetrender watch`; `fleetrender doctor` lists those that lack it."
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}
