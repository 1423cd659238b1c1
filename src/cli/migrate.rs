use std::process::ExitCode;

use super::output::{busy, say};
use crate::outside::postgres::Db;
use crate::outside::postgres::migrate::Migration;
use crate::outside::postgres::rights::Job;
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::text::count;

/// Install or upgrade the queue and, with the default source, the reference tables
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  fleetrender migrate\n  fleetrender migrate --grant fleetrender --grant-reader support --grant-approver oncall\n  fleetrender migrate --sql > migrations/0041_fleetrender.sql"
)]
pub struct Args {
    /// Have the triggers never send NOTIFY, until --notify
    #[arg(long)]
    no_notify: bool,
    /// Have the triggers send NOTIFY to a daemon that is asleep, as they do at first
    #[arg(long, conflicts_with = "no_notify")]
    notify: bool,
    /// Give this existing role the rights that the daemon and its commands need
    #[arg(long, value_name = "ROLE")]
    grant: Vec<String>,
    /// Let this existing role run status, history, why, wait and diff
    #[arg(long, value_name = "ROLE")]
    grant_reader: Vec<String>,
    /// Let this existing role do that, and also approve, pause and resume
    #[arg(long, value_name = "ROLE")]
    grant_approver: Vec<String>,
    /// Print what would run on an empty database, and connect to none
    #[arg(long)]
    pub sql: bool,
}

impl Args {
    fn migration(&self, settings: &Settings) -> Migration<'_> {
        let jobs = [
            (&self.grant, Job::Daemon),
            (&self.grant_reader, Job::Reader),
            (&self.grant_approver, Job::Approver),
        ];
        let mut grantees = Vec::new();
        for (roles, job) in jobs {
            grantees.extend(roles.iter().map(|role| (role.as_str(), job)));
        }
        Migration {
            wants_reference: settings.query.is_default(),
            notify: (self.notify || self.no_notify).then_some(self.notify),
            capacity: settings.capacity,
            grantees,
        }
    }

    pub fn print(&self, settings: &Settings) -> ExitCode {
        say!("{}", self.migration(settings).script());
        ExitCode::SUCCESS
    }

    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let migrated = busy("migrating", db.migrate(&self.migration(settings))).await?;
        if migrated.found > 0 {
            say!("The tables were there with no rows, as from a dump of the schema. They now have their first rows.");
        }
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
            let why = if self.no_notify {
                ""
            } else {
                ", as before; --notify turns it on"
            };
            say!("Triggers send no NOTIFY{why}. The daemon's poll finds each change.");
        }
        let has_granted_people = !self.grant_reader.is_empty() || !self.grant_approver.is_empty();
        if has_granted_people && !migrated.has_reference {
            say!("For `why`, `wait` and `diff`, a reader or approver also needs select on what source.query reads.");
        }
        if !migrated.has_reference {
            say!(
                "Each table that source.query reads needs `fleetrender watch`; `fleetrender doctor` lists those that lack it."
            );
        }
        Ok(ExitCode::SUCCESS)
    }
}
