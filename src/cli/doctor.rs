use std::process::ExitCode;

use super::attention;
use super::output::{self, busy};
use crate::inspect::Level;
use crate::inspect::doctor::doctor;
use crate::outside::postgres::Db;
use crate::settings::Settings;
use crate::support::error::Result;

/// Check settings, database, triggers and the right to push, without pushing
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  fleetrender doctor --config production.yaml\n\nExits with 3 if there is a warning or a problem."
)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        let findings = busy("checking", doctor(settings, db)).await;
        if self.json {
            output::json(&serde_json::json!({ "findings": findings }))?;
        } else {
            output::findings(&findings);
        }
        Ok(attention(
            findings.iter().any(|finding| finding.level >= Level::Warning),
        ))
    }
}
