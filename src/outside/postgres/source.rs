//! Reading the source. One statement gives its rows and the waiting requests, so they are of one moment.

use std::time::{Duration, Instant};

use futures_util::TryStreamExt;
use sqlx::{AssertSqlSafe, Executor, Row, SqlSafeStr, Statement};

use super::columns::{KeyType, Shape};
use super::connection::within;
use super::{Db, SourceQuery, Tx};
use crate::support::error::{Context, Error, Kind, Result};

/// Which rows to read.
#[derive(Clone, Copy)]
pub enum Extent<'a> {
    /// All, with the waiting requests.
    Fleet,
    /// The tenants that are requested or held, with the waiting requests.
    Requested(KeyType),
    /// All, without touching our own schema.
    RowsOnly,
    /// One tenant, without touching our own schema.
    Tenant(&'a str),
}

#[derive(Debug)]
pub struct Request {
    pub id: i64,
    pub tenant: Option<String>,
    pub made_at: Instant,
    /// `fleetrender render` waits to hear which pass served it.
    pub wants_answer: bool,
}

const REQUESTS: &str = "
    coalesce(json_agg(json_build_array(id, tenant, extract(epoch from clock_timestamp() - requested_at), operation = 'RENDER')), '[]')::text
    from fleetrender.requests where slot = 'helm_render'";

const REQUESTED: &str = "
    select tenant from fleetrender.requests where slot = 'helm_render'
    union select subject from fleetrender.holds where not is_file";

pub(super) fn source_error(error: Error) -> Error {
    let hint = error
        .hint
        .clone()
        .unwrap_or_else(|| "try source.query in psql; nothing is published until it works".into());
    error.during("source.query failed").hint(hint)
}

impl Db {
    /// Begins a transaction that has locked the source's tables against a change of schema or a TRUNCATE.
    ///
    /// It lets go and starts again rather than wait for one table while it holds another. Otherwise a
    /// user's transaction that reloads both could be the one that Postgres ends for the deadlock.
    pub async fn lock_source(&self, query: &SourceQuery) -> Result<(Tx, Shape)> {
        let started = Instant::now();
        loop {
            let mut tx = self.read().await?;
            tx.yield_to_writers().await?;
            // The same rows must give the same text, whatever the server's or the role's settings.
            tx.script(
                "set local timezone = 'UTC'; set local datestyle = 'ISO, MDY'; set local intervalstyle = postgres; \
                 set local extra_float_digits = 1; set local bytea_output = hex; set local lc_monetary = 'C'; set local jit = off",
            )
            .await?;
            match tx.source_shape(query).await {
                Err(error) if error.kind == Kind::Locked && started.elapsed() < self.settings.timeout => {}
                shape => return Ok((tx, shape?)),
            }
        }
    }
}

impl Tx {
    /// Whether the query is over the reference tables, even if it is not the default one.
    pub async fn reads_reference(&mut self, query: &SourceQuery) -> Result<bool> {
        Ok(query.as_str().contains("groudon.fleet") && self.has_reference().await?)
    }

    /// Gives up on a lock before Postgres would look for a deadlock, so that the user is never its victim.
    pub(super) async fn yield_to_writers(&mut self) -> Result<()> {
        self.script(
            "select set_config('lock_timeout', \
             greatest(1, extract(epoch from current_setting('deadlock_timeout')::interval) * 500)::int::text, true)",
        )
        .await
    }

    async fn source_shape(&mut self, query: &SourceQuery) -> Result<Shape> {
        let sql = AssertSqlSafe(format!("select * from {}", query.as_relation())).into_sql_str();
        let statement = within(self.timeout, self.connection.prepare(sql))
            .await
            .map_err(source_error)?;
        Ok(Shape::new(statement.columns()))
    }

    /// Streams each row to `take` as a JSON object. Rows count only if this returns Ok.
    pub async fn read_source(
        &mut self,
        query: &SourceQuery,
        shape: &Shape,
        extent: Extent<'_>,
        mut take: impl FnMut(&str) -> Result<()>,
    ) -> Result<Vec<Request>> {
        // Not COPY: that takes its snapshot before its locks, and so sees a reloaded table as empty.
        let statement = sqlx::query(AssertSqlSafe(statement(query, shape, extent)));
        let statement = if let Extent::Tenant(tenant) = extent {
            statement.bind(tenant)
        } else {
            statement
        };
        let (mut requests, mut json) = (Vec::new(), Vec::new());
        let reading = async {
            let mut rows = statement.fetch(&mut self.connection);
            while let Some(row) = rows.try_next().await? {
                let taken = match row.try_get_unchecked::<Option<&str>, _>(row.len() - 1)? {
                    Some(waiting) => parse_requests(waiting).map(|parsed| requests = parsed),
                    None => {
                        shape.write_json(&row, &mut json)?;
                        std::str::from_utf8(&json)
                            .context("cannot read a row of source.query")
                            .and_then(&mut take)
                    }
                };
                if taken.is_err() {
                    return Ok(taken);
                }
            }
            Ok(Ok(()))
        };
        within(self.timeout, reading).await.map_err(source_error)??;
        Ok(requests)
    }
}

/// The last column is null in the source's rows. The one row that has it holds the waiting requests.
fn statement(query: &SourceQuery, shape: &Shape, extent: Extent<'_>) -> String {
    let rows = format!(
        "select {}, null::text from {}",
        shape.select_list(),
        query.as_relation()
    );
    let requests = format!("select {} {REQUESTS}", "null, ".repeat(shape.names().len()));
    match (extent, shape.key()) {
        (Extent::RowsOnly, _) => rows,
        (Extent::Fleet, _) => format!("{rows} union all {requests}"),
        (Extent::Requested(key), _) => format!("{rows} where {} union all {requests}", filter(key, REQUESTED)),
        (Extent::Tenant(_), Some(key)) => format!("{rows} where {}", filter(key, "select $1::text")),
        (Extent::Tenant(_), None) => format!("{rows} where concat(source.tenant) = $1"),
    }
}

/// The names are cast, not the column, and a name that the type can't hold matches nothing.
fn filter(key: KeyType, names: &str) -> String {
    let cast = match key {
        KeyType::Text => "name",
        KeyType::Integer => {
            "case when name ~ '^-?[0-9]{1,19}$' then \
             case when name::numeric between -9223372036854775808 and 9223372036854775807 then name::bigint end end"
        }
        KeyType::Uuid => "case when name ~ '^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$' then name::uuid end",
    };
    format!("source.tenant = any (array(select {cast} from ({names}) names (name)))")
}

fn parse_requests(json: &str) -> Result<Vec<Request>> {
    let rows: Vec<(i64, Option<String>, f64, bool)> =
        serde_json::from_str(json).context("cannot read the waiting requests")?;
    let now = Instant::now();
    let request = |(id, tenant, age, wants_answer)| {
        let made_at = now
            .checked_sub(Duration::try_from_secs_f64(age).unwrap_or_default())
            .unwrap_or(now);
        Request {
            id,
            tenant,
            made_at,
            wants_answer,
        }
    };
    Ok(rows.into_iter().map(request).collect())
}
