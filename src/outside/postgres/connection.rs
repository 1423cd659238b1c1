//! Connections and transactions. Every query has a deadline and runs in an explicit transaction.
//!
//! Outside a transaction, or with prepared statements cached, sqlx gets other queries' answers from
//! PgBouncer. A connection is reused only after a clean commit, so none that may be dead is waited for.

use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use secrecy::ExposeSecret;
use sqlx::postgres::{PgArguments, PgConnectOptions, PgRow};
use sqlx::query::{Query, QueryAs};
use sqlx::{AssertSqlSafe, ConnectOptions, FromRow, PgConnection, Postgres, Row};

use super::error::explain;
use crate::support::error::{Error, Result};
use crate::support::secret::Secret;
use crate::support::text;

const MAX_IDLE: usize = 3;
/// A live server answers `begin` at once, so a silent connection is given up sooner than a slow query.
const BEGIN_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone, Debug)]
pub struct DbSettings {
    pub url: Secret,
    pub password: Option<Secret>,
    pub listen: bool,
    pub timeout: Duration,
    /// How long a frozen worker may keep row locks before the server ends its session.
    pub frozen_after: Duration,
}

impl DbSettings {
    pub fn options(&self) -> Result<PgConnectOptions> {
        let url = self.url.read()?;
        let is_url = ["postgres://", "postgresql://"]
            .iter()
            .any(|scheme| url.expose_secret().starts_with(scheme));
        // The parser's own error may quote the URL.
        let options = PgConnectOptions::from_str(url.expose_secret())
            .ok()
            .filter(|_| is_url)
            .ok_or_else(|| {
                Error::usage("database.url is not a Postgres URL")
                    .hint("write postgres://user:password@host:5432/database, with special characters percent-encoded")
            })?;
        let options = match &self.password {
            Some(password) => options.password(password.read()?.expose_secret()),
            None => options,
        };
        let name = options.get_application_name().unwrap_or("fleetrender").to_owned();
        Ok(options
            .application_name(&name)
            .statement_cache_capacity(0)
            .extra_float_digits(None)
            .disable_statement_logging())
    }
}

#[derive(Clone)]
pub struct Db {
    pub(super) settings: Arc<DbSettings>,
    idle: Arc<Mutex<Vec<PgConnection>>>,
}

/// Dropping it closes the connection, which rolls back.
pub struct Tx {
    db: Db,
    pub(super) connection: PgConnection,
    pub(super) timeout: Duration,
}

impl Db {
    pub fn new(settings: DbSettings) -> Self {
        Self {
            settings: settings.into(),
            idle: Arc::default(),
        }
    }

    pub async fn read(&self) -> Result<Tx> {
        self.begin("read only", self.settings.timeout, self.settings.timeout)
            .await
    }

    pub async fn write(&self) -> Result<Tx> {
        self.begin("", self.settings.timeout, self.settings.frozen_after).await
    }

    /// For changes of schema, which may be slow but must not make the user's writers queue behind a lock.
    pub(super) async fn alter(&self) -> Result<Tx> {
        let mut tx = self.begin("", Duration::from_secs(600), self.settings.timeout).await?;
        tx.script("set local lock_timeout = '10s'; set local client_min_messages = warning")
            .await?;
        Ok(tx)
    }

    async fn begin(&self, mode: &str, timeout: Duration, idle_timeout: Duration) -> Result<Tx> {
        // Read committed: an older snapshot would see a table that is being reloaded as empty.
        // With row security off, a policy is an error and not a smaller fleet.
        let begin = format!(
            "begin isolation level read committed {mode}; set local statement_timeout = {}; \
             set local idle_in_transaction_session_timeout = {}; set local row_security = off; select pg_is_in_recovery()",
            timeout.as_millis().min(i32::MAX as u128),
            idle_timeout.as_millis().min(i32::MAX as u128),
        );
        let start = async |mut connection: PgConnection, limit: Duration| {
            let row = within(
                limit,
                sqlx::raw_sql(AssertSqlSafe(begin.clone())).fetch_one(&mut connection),
            )
            .await?;
            if row.try_get(0).map_err(explain)? {
                return Err(Error::failed("the database is a standby, whose rows may be old")
                    .hint("point database.url at the primary"));
            }
            Ok(Tx {
                db: self.clone(),
                connection,
                timeout,
            })
        };
        let reused = self.idle().pop();
        if let Some(connection) = reused {
            match start(connection, BEGIN_TIMEOUT.min(timeout)).await {
                Ok(tx) => return Ok(tx),
                // The server has gone away, so the other idle connections are dead too.
                Err(_) => self.idle().clear(),
            }
        }
        let options = self.settings.options()?;
        let connecting = within(self.settings.timeout.min(Duration::from_secs(10)), options.connect());
        let place = options.get_socket().map_or_else(
            || format!("{}:{}", options.get_host(), options.get_port()),
            |path| path.display().to_string(),
        );
        start(
            connecting
                .await
                .map_err(|error| error.during(format!("cannot connect to Postgres at {place}")))?,
            self.settings.timeout,
        )
        .await
    }

    fn idle(&self) -> std::sync::MutexGuard<'_, Vec<PgConnection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Says goodbye, so that the server does not log a broken connection.
    pub async fn close(&self) {
        let idle = std::mem::take(&mut *self.idle());
        for connection in idle {
            let _ = within(Duration::from_millis(500), sqlx::Connection::close(connection)).await;
        }
    }
}

impl Tx {
    /// Returns the number of rows that were affected.
    pub(super) async fn run(&mut self, query: Query<'_, Postgres, PgArguments>) -> Result<u64> {
        Ok(within(self.timeout, query.execute(&mut self.connection))
            .await?
            .rows_affected())
    }

    pub(super) async fn all<T: Fetched>(&mut self, query: QueryAs<'_, Postgres, T, PgArguments>) -> Result<Vec<T>> {
        within(self.timeout, query.fetch_all(&mut self.connection)).await
    }

    pub(super) async fn optional<T: Fetched>(
        &mut self,
        query: QueryAs<'_, Postgres, T, PgArguments>,
    ) -> Result<Option<T>> {
        Ok(self.all(query).await?.into_iter().next())
    }

    pub(super) async fn one<T: Fetched>(&mut self, query: QueryAs<'_, Postgres, T, PgArguments>) -> Result<T> {
        self.optional(query)
            .await?
            .ok_or_else(|| explain(sqlx::Error::RowNotFound))
    }

    /// Runs statements that hold no text from rows or users, or only text that Postgres has quoted.
    pub async fn script(&mut self, sql: &str) -> Result<()> {
        within(
            self.timeout,
            sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut self.connection),
        )
        .await
        .map(drop)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script("commit").await?;
        let mut idle = self.db.idle();
        if idle.len() < MAX_IDLE {
            idle.push(self.connection);
        }
        Ok(())
    }
}

pub(super) trait Fetched: for<'r> FromRow<'r, PgRow> + Send + Unpin {}
impl<T: for<'r> FromRow<'r, PgRow> + Send + Unpin> Fetched for T {}

/// The server's own timeout comes first. This one is for a server that has gone silent.
pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    match tokio::time::timeout(limit + Duration::from_millis(250), work).await {
        Ok(result) => result.map_err(explain),
        Err(_) => Err(Error::failed(format!(
            "the database did not answer within {}",
            text::duration(limit)
        ))),
    }
}
