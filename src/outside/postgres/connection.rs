//! Connections. Every query has a deadline and runs in an explicit transaction.
//!
//! Outside a transaction, or with prepared statements cached, sqlx gets other queries' answers from
//! PgBouncer. A connection is reused only after a clean commit, so none that may be dead is waited for.

use std::str::FromStr;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use secrecy::ExposeSecret;
use sqlx::postgres::PgConnectOptions;
use sqlx::{AssertSqlSafe, ConnectOptions, PgConnection, Row};

use super::error::explain;
use super::transaction::within;
use super::{ReadTx, WriteTx};
use crate::support::error::{Error, Result};
use crate::support::secret::Secret;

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

impl Db {
    pub fn new(settings: DbSettings) -> Self {
        Self {
            settings: settings.into(),
            idle: Arc::default(),
        }
    }

    pub fn read(&self) -> BoxFuture<'_, Result<ReadTx>> {
        self.begin("read only", self.settings.timeout, self.settings.timeout)
    }

    pub async fn write(&self) -> Result<WriteTx> {
        self.begin("", self.settings.timeout, self.settings.frozen_after)
            .await
            .map(WriteTx)
    }

    /// For changes of schema, which may be slow but must not make the user's writers queue behind a lock.
    pub(super) async fn alter(&self) -> Result<WriteTx> {
        let mut tx = self.begin("", Duration::from_secs(600), self.settings.timeout).await?;
        tx.script("set local lock_timeout = '10s'; set local client_min_messages = warning")
            .await?;
        Ok(WriteTx(tx))
    }

    fn begin(&self, mode: &str, timeout: Duration, idle_timeout: Duration) -> BoxFuture<'_, Result<ReadTx>> {
        // Read committed: an older snapshot would see a table that is being reloaded as empty.
        // With row security off, a policy is an error and not a smaller fleet.
        let begin = format!(
            "begin isolation level read committed {mode}; set local statement_timeout = {}; \
             set local idle_in_transaction_session_timeout = {}; set local row_security = off; select pg_is_in_recovery()",
            timeout.as_millis().min(i32::MAX as u128),
            idle_timeout.as_millis().min(i32::MAX as u128),
        );
        let beginning = async move {
            let connection = self.connection_in(&begin, BEGIN_TIMEOUT.min(timeout)).await?;
            let db = self.clone();
            Ok(ReadTx {
                db,
                connection,
                timeout,
            })
        };
        beginning.boxed()
    }

    /// An idle connection that answers `begin` within `patience`, or else a new one.
    async fn connection_in(&self, begin: &str, patience: Duration) -> Result<PgConnection> {
        let reused = self.idle().pop();
        if let Some(connection) = reused {
            match start(connection, begin, patience).await {
                Ok(connection) => return Ok(connection),
                // The server has gone away, so the other idle connections are dead too.
                Err(_) => self.idle().clear(),
            }
        }
        let options = self.settings.options()?;
        let place = match options.get_socket() {
            Some(path) => path.display().to_string(),
            None => format!("{}:{}", options.get_host(), options.get_port()),
        };
        let connected = within(self.settings.timeout.min(Duration::from_secs(10)), options.connect()).await;
        let connection = connected.map_err(|error| error.during(format!("cannot connect to Postgres at {place}")))?;
        start(connection, begin, self.settings.timeout).await
    }

    pub(super) fn keep_idle(&self, connection: PgConnection) {
        let mut idle = self.idle();
        if idle.len() < MAX_IDLE {
            idle.push(connection);
        }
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

async fn start(mut connection: PgConnection, begin: &str, limit: Duration) -> Result<PgConnection> {
    let row = within(
        limit,
        sqlx::raw_sql(AssertSqlSafe(begin.to_owned())).fetch_one(&mut connection),
    )
    .await?;
    let is_standby: bool = row.try_get(0).map_err(explain)?;
    if is_standby {
        return Err(
            Error::failed("the database is a standby, whose rows may be old").hint("point database.url at the primary")
        );
    }
    Ok(connection)
}
