//! LISTEN, which only ever shortens a wait: the poll finds whatever it misses.

use std::time::Duration;

use sqlx::postgres::{PgListener, PgPoolOptions};

use super::Db;
use super::transaction::within;
use crate::support::error::Result;

/// A connection that died without a word would otherwise look like a quiet one for ever.
const PING_AFTER: Duration = Duration::from_secs(30);

pub struct Listener {
    listener: PgListener,
    timeout: Duration,
}

impl Db {
    pub async fn listen(&self, channel: &str) -> Result<Listener> {
        let pool = PgPoolOptions::new()
            .max_connections(1)
            .max_lifetime(None)
            .idle_timeout(None)
            .acquire_timeout(Duration::from_secs(5));
        let pool = pool.connect_lazy_with(self.settings.options()?);
        let connecting = async {
            let mut listener = PgListener::connect_with(&pool).await?;
            // Reconnecting is left to the caller, which then reads a rotated password too.
            listener.eager_reconnect(false);
            listener.listen(channel).await?;
            Ok(listener)
        };
        Ok(Listener {
            listener: within(self.settings.timeout, connecting).await?,
            timeout: self.settings.timeout,
        })
    }
}

impl Listener {
    /// Waits for a notification. Returns false if the connection has closed.
    pub async fn next(&mut self) -> Result<bool> {
        loop {
            match tokio::time::timeout(PING_AFTER, self.listener.try_recv()).await {
                Ok(received) => return Ok(received.map_err(super::error::explain)?.is_some()),
                Err(_) => _ = within(self.timeout, sqlx::raw_sql("select 1").execute(&mut self.listener)).await?,
            }
        }
    }
}
