//! Reads what the page shows. A search that has to wait keeps no other visitor waiting.

use std::time::Duration;

use maud::{Markup, html};
use serde::Deserialize;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::{departures, fleet, queue, rollout, tenant};
use crate::inspect::Level;
use crate::inspect::history::timeline;
use crate::inspect::status::{Status, status};
use crate::inspect::why::{self, Found, RowRead};
use crate::outside::postgres::{Db, DbSettings};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};

/// How many visitors may read our tables at once, and how many the user's.
const AT_ONCE: usize = 2;
/// Together they are less than the page's script waits before it says that the daemon is silent.
const SOURCE_TURN_WAIT: Duration = Duration::from_millis(1500);
const SOURCE_TIMEOUT: Duration = Duration::from_secs(3);
/// With layers, reading a row asks the git host too.
const ROW_DEADLINE: Duration = Duration::from_secs(10);
const DEADLINE: Duration = Duration::from_secs(18);
const PASSES_SHOWN: u32 = 10;

/// What the visitor wants to see above the rest.
#[derive(Deserialize)]
pub struct Focus {
    pub tenant: Option<String>,
    cluster: Option<String>,
}

/// It has connections of its own, so that visitors can't use up those of a pass.
pub struct Content {
    db: Db,
    turns: Semaphore,
    /// For the user's tables, which may be locked for long.
    source_db: Db,
    source_turns: Semaphore,
}

impl Content {
    pub fn new(database: &DbSettings) -> Self {
        let impatient = DbSettings {
            timeout: database.timeout.min(SOURCE_TIMEOUT),
            ..database.clone()
        };
        Self {
            db: Db::new(database.clone()),
            turns: Semaphore::new(AT_ONCE),
            source_db: Db::new(impatient),
            source_turns: Semaphore::new(AT_ONCE),
        }
    }

    pub async fn read(&self, settings: &Settings, focus: &Focus) -> Result<(Level, Markup)> {
        let reading = timeout(DEADLINE, Box::pin(self.read_all(settings, focus))).await;
        reading.unwrap_or_else(|_| Err(Error::new(Kind::Timeout, "the database does not answer")))
    }

    async fn read_all(&self, settings: &Settings, focus: &Focus) -> Result<(Level, Markup)> {
        let tenant = match &focus.tenant {
            Some(name) => Box::pin(self.search(settings, &name.replace('\0', ""))).await?,
            None => html! {},
        };

        let _turn = self.turns.acquire().await;
        let status = status(settings, &self.db).await?;
        let cluster = match &focus.cluster {
            Some(name) => self.cluster(&status, &name.replace('\0', "")).await?,
            None => html! {},
        };
        let mut tx = self.db.read().await?;
        let passes = tx.folded_passes(PASSES_SHOWN).await?;
        tx.commit().await?;

        let sections = html! {
            (tenant)
            (cluster)
            (queue::summary(&status))
            @if !status.holds.is_empty() { (queue::holds(&status)) }
            @if let Some(latest) = &status.rollout.latest { (rollout::section(latest)) }
            @if !status.departures.is_empty() { (departures::section(&status.departures)) }
            (queue::slots(&status.queue))
            (queue::passes(&passes))
            (fleet::grid(&status))
        };
        Ok((status.level, sections))
    }

    async fn cluster(&self, status: &Status, name: &str) -> Result<Markup> {
        let mut tx = self.db.read().await?;
        let tenants = tx.batch_tenants(name).await?;
        tx.commit().await?;
        Ok(fleet::cluster(status, name, &tenants))
    }

    async fn search(&self, settings: &Settings, name: &str) -> Result<Markup> {
        let turn = self.turns.acquire().await;
        let id = match why::find(&self.db, name).await? {
            Found::One(id) => id,
            Found::Several(namesakes) => return Ok(tenant::choice(name, &namesakes)),
            Found::Nothing => return Ok(html! {}),
        };
        drop(turn);

        let row = self.read_row(settings, &id).await;
        let _turn = self.turns.acquire().await;
        let why = why::follow(settings, &self.db, &id, row).await?;
        let timeline = timeline(&self.db, &why.tenant, None, Some(tenant::MAX_CHANGES)).await?;
        let searched = (name.trim() != id.trim()).then_some(name);
        Ok(html! { (tenant::standing(&why, searched)) (tenant::timeline(&timeline)) })
    }

    async fn read_row(&self, settings: &Settings, id: &str) -> RowRead {
        let unknown = |problem| {
            let error = Error::new(Kind::Timeout, problem).hint("`fleetrender why` waits longer");
            RowRead::unknown(error)
        };
        let Ok(_turn) = timeout(SOURCE_TURN_WAIT, self.source_turns.acquire()).await else {
            return unknown("other searches are waiting for the source, so a table may be locked");
        };
        let reading = timeout(ROW_DEADLINE, RowRead::read(settings, &self.source_db, id)).await;
        reading.unwrap_or_else(|_| unknown("the layers or the source took too long"))
    }
}
