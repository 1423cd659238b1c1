//! The connection on which the daemon is woken. It only ever shortens a wait: the poll finds whatever it misses.
//!
//! Writers send NOTIFY only while this connection holds an advisory lock. `migrations/queue/0007_guest.sql` has their side.

use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions, PgRow};
use sqlx::{AssertSqlSafe, Row};

use super::error::explain;
use super::transaction::within;
use super::{Db, Slot};
use crate::support::error::{Error, Result};

/// The key in `fleetrender.is_daemon_asleep`.
const ASLEEP_LOCK: i64 = 0x666c_6565_7477_616b;
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(3);
/// The server ends a connection that is silent for three times as long, so a frozen daemon does not keep the lock.
pub const PING_EVERY: Duration = Duration::from_secs(10);

pub struct Listener {
    listener: PgListener,
    timeout: Duration,
    /// False behind a transaction pooler, where nothing may be left in the session either.
    pub gets_notifications: bool,
}

pub enum Notified {
    Everyone,
    ClusterLoop,
}

/// What one look at the queue shows.
pub struct Glance {
    /// Differs whenever the waiting requests do. None if there are none.
    pub requests: Option<i64>,
    /// False after `migrate --no-notify`.
    pub triggers_notify: bool,
    /// A transaction that has notified can't be prepared.
    pub allows_two_phase: bool,
}

impl Db {
    /// Listens, and sends itself a notification to learn whether they arrive.
    pub async fn listen(&self, channel: &str) -> Result<Listener> {
        let url = self.settings.url()?;
        let mut failures = Vec::new();
        for server in &url.servers {
            let connecting = async {
                let pool = PgPoolOptions::new()
                    .max_connections(1)
                    .max_lifetime(None)
                    .idle_timeout(None)
                    .acquire_timeout(Duration::from_secs(5))
                    .connect_lazy_with(self.settings.complete(server.prepare().await?)?);
                let mut listener = PgListener::connect_with(&pool).await.map_err(explain)?;
                // Reconnecting is left to the caller, which then reads a rotated password too.
                listener.eager_reconnect(false);
                // A standby refuses this.
                listener.listen(channel).await.map_err(explain)?;
                Ok(listener)
            };
            match self.reach(&url, server, connecting).await {
                Ok(listener) => return self.try_out(listener, channel).await,
                Err(error) => failures.push(error),
            }
        }
        Err(Error::all(failures))
    }

    async fn try_out(&self, listener: PgListener, channel: &str) -> Result<Listener> {
        let mut listener = Listener {
            listener,
            timeout: self.settings.timeout,
            gets_notifications: false,
        };
        let mut tx = self.write().await?;
        tx.notify(channel).await?;
        tx.commit().await?;
        if let Ok(received) = tokio::time::timeout(ARRIVAL_TIMEOUT, listener.next()).await {
            received?;
            listener.gets_notifications = true;
            let limit = 3 * PING_EVERY.as_millis();
            listener
                .ask(format!(
                    "set idle_session_timeout = {limit}; set tcp_user_timeout = {limit}; select 1"
                ))
                .await?;
        }
        Ok(listener)
    }
}

impl Listener {
    /// Waits for a notification.
    pub async fn next(&mut self) -> Result<Notified> {
        match self.listener.try_recv().await.map_err(explain)? {
            Some(notification) if notification.payload() == Slot::ClusterManager.as_str() => Ok(Notified::ClusterLoop),
            Some(_) => Ok(Notified::Everyone),
            None => Err(Error::failed("the connection was closed")),
        }
    }

    /// A connection that died without a word would otherwise look like a quiet one for ever.
    pub async fn ping(&mut self) -> Result<()> {
        self.ask("select 1".into()).await.map(drop)
    }

    pub async fn glance(&mut self) -> Result<Glance> {
        // Under a default of serializable, this read could fail a writer.
        let select = "begin isolation level read committed read only;
                      select bit_xor(id), fleetrender.sends_notify(), current_setting('max_prepared_transactions') <> '0'
                      from fleetrender.requests where slot = 'helm_render';
                      commit";
        let row = self.ask(select.into()).await?;
        Ok(Glance {
            requests: row.try_get(0).map_err(explain)?,
            triggers_notify: row.try_get(1).map_err(explain)?,
            allows_two_phase: row.try_get(2).map_err(explain)?,
        })
    }

    /// Has every writer notify from now on. Returns false while one that will not notify has yet to end.
    pub async fn ask_for_notifications(&mut self) -> Result<bool> {
        let row = self.ask(format!("select pg_try_advisory_lock({ASLEEP_LOCK})")).await?;
        row.try_get(0).map_err(explain)
    }

    pub async fn decline_notifications(&mut self) -> Result<()> {
        self.ask(format!("select pg_advisory_unlock({ASLEEP_LOCK})"))
            .await
            .map(drop)
    }

    /// As one message, which a pooler can't split.
    async fn ask(&mut self, sql: String) -> Result<PgRow> {
        let mut rows = within(
            self.timeout,
            sqlx::raw_sql(AssertSqlSafe(sql)).fetch_all(&mut self.listener),
        )
        .await?;
        rows.pop().ok_or_else(|| explain(sqlx::Error::RowNotFound))
    }
}
