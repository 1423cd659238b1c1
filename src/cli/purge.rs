use std::process::ExitCode;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::actor::Actor;
use super::output::{self, busy, say};
use crate::inspect::why::{Verdict, Why, why};
use crate::outside::postgres::departures::LeavingRow;
use crate::outside::postgres::{Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::text::count;

/// A script purges right after its DELETE, and the daemon may be waiting for its turn to push.
const PASS_WAIT: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(200);

/// End a tenant's grace now. Argo CD then deletes its Namespace and volumes
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  fleetrender purge acme --reason 'erasure request 4711'

Of a tenant that has a row, only the places that it has moved from are purged.")]
pub struct Args {
    /// Its id, as in the source's column `tenant`
    tenant: String,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    actor: Actor,
}

impl Args {
    pub async fn run(self, settings: &Settings, db: &Db) -> Result<ExitCode> {
        busy("waiting for the daemon", self.wait_for_pass(db)).await?;
        let why = why(settings, db, &self.tenant).await?;
        let places = Vec::from_iter(why.leaving.iter().filter(|place| is_left(&why, place)));
        if places.is_empty() {
            return Err(refusal(&why, settings));
        }
        for LeavingRow {
            cluster,
            namespace,
            until,
            ..
        } in &places
        {
            say!(
                "namespace {namespace} on {cluster}, whose grace would end {}",
                until.relative()
            );
        }
        let namespaces = format!("{} of {}", count(places.len(), "Namespace"), why.tenant);
        if !self.yes && !output::confirm(&format!("delete {namespaces}, volumes included, for good"))? {
            return Err(Error::failed("nothing was purged").hint("answer y, or pass --yes"));
        }

        let mut tx = db.write().await?;
        self.actor.sign(&mut tx).await?;
        for place in places {
            tx.purge(&why.tenant, &place.cluster).await?;
        }
        let slot = tx.slot_state(Slot::HelmRender).await?;
        tx.commit().await?;
        let next = match &why.hold {
            Some(_) => format!("It is held, so that waits; see `fleetrender why {}`.", why.tenant),
            None => output::who_publishes(&slot).to_owned(),
        };
        say!("Purged: {namespaces}. {next}");
        Ok(ExitCode::SUCCESS)
    }

    /// Until a running daemon has seen the tenant's last write.
    async fn wait_for_pass(&self, db: &Db) -> Result<()> {
        let started = Instant::now();
        loop {
            let mut tx = db.checked().await?;
            let slot = tx.slot_state(Slot::HelmRender).await?;
            let is_waiting = tx.waiting_since(&self.tenant).await?.is_some();
            tx.commit().await?;
            let is_served_soon = slot.is_leased() && !slot.is_paused && slot.attempts == 0;
            if !is_waiting || !is_served_soon || started.elapsed() > PASS_WAIT {
                return Ok(());
            }
            sleep(PAUSE).await;
        }
    }
}

/// Its row may have come back since the last pass.
fn is_left(why: &Why, place: &LeavingRow) -> bool {
    match &why.row_namespace {
        Some(wanted) => place.moved_to.is_some() && wanted.cluster != place.cluster,
        None => place.moved_to.is_some() || !why.has_row,
    }
}

fn refusal(why: &Why, settings: &Settings) -> Error {
    let tenant = &why.tenant;
    if let Some(moving) = why.moves.first() {
        let cluster = &moving.from_cluster;
        return Error::failed(format!(
            "{tenant} still serves on {cluster}, until it is ready in its new place"
        ))
        .hint("purge it once it has moved; or give its row that cluster again, and purge the other place");
    }
    if why.has_row {
        return Error::failed(format!("{tenant} has a row, and has left no place")).hint("delete its row first");
    }
    let hint = match why.verdict {
        _ if why.published.is_none() => "check the id; fleetrender.leaving lists what can be purged",
        Verdict::Held => "its grace starts once that hold has ended",
        _ if !settings.places.has_grace() => "without removal.grace a tenant goes as soon as its row does",
        _ => "its grace starts with the next pass; without a daemon, run `fleetrender render` first",
    };
    Error::failed(format!("there is nothing to purge: {}", why.summary)).hint(hint)
}
