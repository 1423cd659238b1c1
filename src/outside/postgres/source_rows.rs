//! Taking in the rows of the source's statement.
//!
//! A server that is blocked on sending to a frozen client ignores its timeouts, and keeps the user's tables locked.
//! Over TCP, `tcp_user_timeout` ends that. A socket has no such timer, so there the rows are fetched in batches that
//! fit in its buffer.

use futures_util::TryStreamExt;
use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{AssertSqlSafe, PgConnection, Row, query_with, raw_sql};

use super::columns::Shape;
use super::error::explain;
use super::source::source_error;
use crate::core::compose::{Composer, Rows};
use crate::support::error::{Error, Result};

/// Well within the 208 KiB that Linux gives a socket.
const BATCH_BYTES: usize = 96 << 10;
const FIRST_BATCH_ROWS: usize = 4;
/// A few small rows say little of those that follow.
const MAX_GROWTH: usize = 4;

pub(super) struct RowReader<'a> {
    shape: &'a Shape,
    composer: &'a Composer,
    json: String,
    pub rows: Rows,
    /// The last column of the last row.
    pub trailer: Option<String>,
}

fn failed(error: sqlx::Error) -> Error {
    source_error(explain(error))
}

impl<'a> RowReader<'a> {
    pub fn new(shape: &'a Shape, composer: &'a Composer) -> Self {
        Self {
            shape,
            composer,
            json: String::new(),
            rows: Rows::default(),
            trailer: None,
        }
    }

    pub async fn stream(&mut self, connection: &mut PgConnection, sql: String, arguments: PgArguments) -> Result<()> {
        let mut stream = query_with(AssertSqlSafe(sql), arguments).fetch(connection);
        while let Some(row) = stream.try_next().await.map_err(failed)? {
            self.take(&row)?;
        }
        Ok(())
    }

    pub async fn fetch_in_batches(
        &mut self,
        connection: &mut PgConnection,
        sql: String,
        arguments: PgArguments,
    ) -> Result<()> {
        let cursor = format!("fleetrender_{}", fastrand::u32(..));
        let declare = format!("declare {cursor} binary no scroll cursor for {sql}");
        let declaring = query_with(AssertSqlSafe(declare), arguments).execute(&mut *connection);
        declaring.await.map_err(failed)?;

        let fetch = |rows: usize| raw_sql(AssertSqlSafe(format!("fetch {rows} from {cursor}")));
        let mut asked = FIRST_BATCH_ROWS;
        let mut batch = fetch(asked).fetch_all(&mut *connection).await.map_err(failed)?;
        while batch.len() == asked {
            let bytes: usize = batch.iter().map(size).sum();
            asked = (BATCH_BYTES * batch.len() / bytes).clamp(1, MAX_GROWTH * asked);
            // The server makes the next batch while this one is taken in.
            let taking = async { batch.iter().try_for_each(|row| self.take(row)) };
            let (next, taken) = futures_util::future::join(fetch(asked).fetch_all(&mut *connection), taking).await;
            taken?;
            batch = next.map_err(failed)?;
        }
        batch.iter().try_for_each(|row| self.take(row))
    }

    fn take(&mut self, row: &PgRow) -> Result<()> {
        self.trailer = row.try_get_unchecked(row.len() - 1).map_err(failed)?;
        if self.trailer.is_some() {
            return Ok(());
        }
        match self.shape.write_json(row, &mut self.json).map_err(failed)? {
            None => self.composer.set_aside(&mut self.rows, &self.json),
            Some(problem) => self.rows.add_bad(&self.json, problem),
        }
    }
}

/// About what the row took on the wire.
fn size(row: &PgRow) -> usize {
    let length = |index| row.try_get_raw(index).ok().and_then(|value| value.as_bytes().ok());
    7 + (0..row.len())
        .map(|index| 4 + length(index).map_or(0, <[u8]>::len))
        .sum::<usize>()
}
