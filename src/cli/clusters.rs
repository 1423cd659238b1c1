use std::path::PathBuf;
use std::process::ExitCode;

use super::output::{self, WARNING, busy, say};
use super::{actor, attention};
use crate::core::clusters::{Plan, names};
use crate::daemon::with_stop_signal;
use crate::outside::postgres::{Db, Slot};
use crate::provision::{self, root, survey};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::support::text::count;
use crate::worker::{Lease, Reason, once};

/// Make GKE clusters before tenants need them
#[derive(clap::Subcommand)]
#[command(after_help = "Examples:\n  fleetrender clusters plan\n  fleetrender clusters apply")]
pub enum Command {
    /// Show which clusters are wanted and which are missing. Changes nothing
    #[command(
        after_help = "Examples:\n  fleetrender clusters plan\n  fleetrender clusters plan --out /tmp/root\n\nExits with 3 if a jump is held."
    )]
    Plan {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Write the Terraform root, the build's steps and new_clusters.txt under DIR
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Make and register the missing clusters, and wait for the end. Beside a running daemon, ask it to
    #[command(after_help = "Examples:\n  fleetrender clusters apply\n  fleetrender clusters apply --accept 12")]
    Apply {
        /// Release a held jump. N is the number of clusters wanted, as `clusters plan` shows it
        #[arg(long, value_name = "N")]
        accept: Option<u64>,
    },
}

impl Command {
    pub async fn run(self, settings: &Settings) -> Result<ExitCode> {
        settings.provision()?;
        let db = settings.database().map(|database| Db::new(database.clone()));
        let result = match self {
            Self::Plan { json, out } => show(settings, &db, json, out).await,
            Self::Apply { accept } => apply(settings, &db.clone()?, accept).await,
        };
        if let Ok(db) = db {
            db.close().await;
        }
        result
    }
}

async fn show(settings: &Settings, db: &Result<Db>, json: bool, out: Option<PathBuf>) -> Result<ExitCode> {
    let provision = settings.provision()?;
    let surveyed = async { survey(settings, db.as_ref().map_err(Error::clone)?).await };
    let (highest, memory) = match surveyed.await {
        // A database that says that the settings are wrong is heeded.
        Err(error) if provision.rules.fixed.is_some() && (db.is_err() || error.kind != Kind::Usage) => {
            if db.is_ok() {
                output::warn(&format!("planning without the record of earlier builds: {error}"));
            }
            Default::default()
        }
        surveyed => surveyed?,
    };
    let plan = busy("listing clusters", provision.plan(highest, &memory)).await?;
    if let Some(folder) = out {
        root::write(&folder, provision, &plan, "fleetrender")?;
    }
    if json {
        output::json(&plan)?;
    } else {
        print(&plan);
    }
    Ok(attention(plan.held.is_some()))
}

fn print(plan: &Plan) {
    let rows = plan.clusters.iter().map(|cluster| {
        let state = match cluster.exists {
            true if plan.unfinished.contains(&cluster.index) => "not registered",
            true => "exists",
            false if plan.missing.contains(&cluster.index) => "missing",
            false => "not wanted",
        };
        vec![cluster.name.clone(), cluster.cidr.clone(), state.into()]
    });
    say!(
        "{}\n\nWanted: {}.",
        output::table(&["CLUSTER", "RANGE", "STATE"], rows),
        count(plan.wanted, "cluster")
    );
    match (&plan.held, plan.new_clusters().as_slice()) {
        (Some(held), _) => say!("{WARNING}{held}{WARNING:#}"),
        (None, []) => say!("Nothing to build."),
        (None, new) => say!("To build: {}.", names(new)),
    }
}

async fn apply(settings: &Settings, db: &Db, accept: Option<u64>) -> Result<ExitCode> {
    if let Some(accepted) = accept {
        provision::accept(settings, db, accepted, &actor::name()).await?;
    }
    let pass = async |lease: &Lease| provision::pass(settings, db, lease, Reason::Manual).await;
    let running = with_stop_signal(async |stop| once::run(settings, db, Slot::ClusterManager, stop, pass).await);
    match busy("provisioning", running).await?.summary {
        Some(summary) => say!("Done: {summary}"),
        None => say!("Nothing to build."),
    }
    Ok(ExitCode::SUCCESS)
}
