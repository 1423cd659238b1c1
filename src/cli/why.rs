use std::process::ExitCode;

use super::output::{self, STRONG, say};
use crate::inspect::why::why;
use crate::outside::postgres::Db;
use crate::settings::Settings;
use crate::support::error::Result;

/// Follow a tenant from row to commit to cluster, and say where it stops
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  fleetrender why acme\n  fleetrender why acme --json | jq -r .verdict")]
pub struct Args {
    /// Its id, as in the source's column `tenant`
    tenant: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let why = why(settings, db, &self.tenant).await?;
        if self.json {
            output::json(&why)?;
        } else {
            say!("{STRONG}{}{STRONG:#}\n", why.summary);
            output::findings(&why.steps);
            for (header, rows) in [
                (["KEY", "SET BY"], why.explanation.origins),
                (["INHERITS", "FROM"], why.explanation.inherits),
            ] {
                if !rows.is_empty() {
                    say!(
                        "\n{}",
                        output::table(&header, rows.into_iter().map(|(what, origin)| vec![what, origin]))
                    );
                }
            }
            if !why.changes.is_empty() {
                say!("\nIts last changes; `fleetrender history --tenant` has them all:\n");
                say!("{}", output::changes(&why.changes, why.delivery.is_some()));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
