//! Three kinds of transaction. Each can do all that the one before it can.
//!
//! Dropping one closes its connection, which rolls back.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryStreamExt};
use serde::de::DeserializeOwned;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::query::Query;
use sqlx::{AssertSqlSafe, FromRow, PgConnection, Postgres, Row};

use super::Db;
use super::connection::Session;
use super::error::explain;
use super::lease::Claim;
use crate::support::error::{Context, Error, Kind, Result};
use crate::support::text;

pub(super) type Statement<'a> = Query<'a, Postgres, PgArguments>;

/// Rows to a statement, which bounds the memory and the time that each takes.
pub(super) const CHUNK: usize = 5000;

pub struct ReadTx {
    pub(super) db: Db,
    pub(super) connection: PgConnection,
    pub(super) session: Session,
    pub(super) timeout: Duration,
}

pub struct WriteTx(pub(super) ReadTx);

/// For what only the leader may write. Each way to commit it confirms the lease.
pub struct LeasedTx {
    pub(super) tx: WriteTx,
    pub(super) claim: Claim,
}

impl Deref for WriteTx {
    type Target = ReadTx;

    fn deref(&self) -> &ReadTx {
        &self.0
    }
}

impl DerefMut for WriteTx {
    fn deref_mut(&mut self) -> &mut ReadTx {
        &mut self.0
    }
}

impl Deref for LeasedTx {
    type Target = WriteTx;

    fn deref(&self) -> &WriteTx {
        &self.tx
    }
}

impl DerefMut for LeasedTx {
    fn deref_mut(&mut self) -> &mut WriteTx {
        &mut self.tx
    }
}

// The futures are boxed. Otherwise each caller's future holds its own copy of them, which doubles the build's time.
impl ReadTx {
    pub(super) fn rows<'a>(&'a mut self, statement: Statement<'a>) -> BoxFuture<'a, Result<Vec<PgRow>>> {
        within(self.timeout, statement.fetch_all(&mut self.connection)).boxed()
    }

    pub(super) async fn all<T: for<'r> FromRow<'r, PgRow>>(&mut self, statement: Statement<'_>) -> Result<Vec<T>> {
        let rows = self.rows(statement).await?;
        rows.iter().map(|row| T::from_row(row).map_err(explain)).collect()
    }

    pub(super) async fn optional<T: for<'r> FromRow<'r, PgRow>>(
        &mut self,
        statement: Statement<'_>,
    ) -> Result<Option<T>> {
        let rows = self.rows(statement).await?;
        rows.first().map(|row| T::from_row(row).map_err(explain)).transpose()
    }

    pub(super) async fn one<T: for<'r> FromRow<'r, PgRow>>(&mut self, statement: Statement<'_>) -> Result<T> {
        only(self.all(statement).await?)
    }

    /// The rows of a statement made by `records`, each as a struct with a field for each column.
    pub(super) async fn records<T: DeserializeOwned>(&mut self, statement: Statement<'_>) -> Result<Vec<T>> {
        let rows = self.rows(statement).await?;
        rows.iter().map(record).collect()
    }

    /// Like `records`, for so many rows that they should not all be in memory twice.
    pub(super) async fn each_record<T: DeserializeOwned>(
        &mut self,
        statement: Statement<'_>,
        mut take: impl FnMut(T),
    ) -> Result<()> {
        let reading = async {
            let mut rows = statement.fetch(&mut self.connection);
            while let Some(row) = rows.try_next().await.map_err(explain)? {
                take(record(&row)?);
            }
            Ok(())
        };
        in_time(self.timeout, reading).await?
    }

    pub(super) async fn record<T: DeserializeOwned>(&mut self, statement: Statement<'_>) -> Result<T> {
        only(self.records(statement).await?)
    }

    /// Runs statements that hold no text from rows or users, or only text that Postgres has quoted.
    pub fn script(&mut self, sql: &str) -> BoxFuture<'_, Result<()>> {
        let running = sqlx::raw_sql(AssertSqlSafe(sql.to_owned())).execute(&mut self.connection);
        within(self.timeout, running).map(|result| result.map(drop)).boxed()
    }

    /// Text from outside the database, in a form that its encoding can hold.
    pub fn storable(&self, text: &str) -> String {
        self.session.encoding.storable(text)
    }

    pub async fn commit(mut self) -> Result<()> {
        self.script("commit").await?;
        self.db.keep_idle(self.connection);
        Ok(())
    }
}

impl WriteTx {
    /// Returns the number of rows that were affected.
    pub(super) fn run<'a>(&'a mut self, statement: Statement<'a>) -> BoxFuture<'a, Result<u64>> {
        let running = within(self.0.timeout, statement.execute(&mut self.0.connection));
        running.map(|result| Ok(result?.rows_affected())).boxed()
    }

    pub async fn commit(self) -> Result<()> {
        self.0.commit().await
    }
}

/// A statement that gives each row of `select` as one JSON object.
pub(super) fn records<'a>(select: &'static str) -> Statement<'a> {
    sqlx::query(AssertSqlSafe(format!(
        "select row_to_json(record)::text from ({select}) record"
    )))
}

pub(super) fn record<T: DeserializeOwned>(row: &PgRow) -> Result<T> {
    serde_json::from_str(row.try_get(0).map_err(explain)?).context("cannot read the database's answer")
}

fn only<T>(mut rows: Vec<T>) -> Result<T> {
    rows.pop().ok_or_else(|| explain(sqlx::Error::RowNotFound))
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    in_time(limit, work).await?.map_err(explain)
}

/// The server's own timeout comes first. This one is for a server that has gone silent.
pub(super) async fn in_time<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    tokio::time::timeout(limit + Duration::from_millis(250), work)
        .await
        .map_err(|_| {
            let message = format!("the database did not answer within {}", text::duration(limit));
            Error::new(Kind::Timeout, message)
        })
}
