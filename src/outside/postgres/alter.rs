//! Changes of schema. While one waits for a lock, every writer of that table waits behind it.
//! So it waits only for a moment, and then lets go and tries again.

use std::time::{Duration, Instant};

use sqlx::query;

use super::{Db, WriteTx};
use crate::support::error::{Error, Kind, Result};
use crate::support::text::duration;

/// Short, since one attempt may wait for a few locks in turn.
const LOCK_TIMEOUT: Duration = Duration::from_millis(250);
/// How long writers are left alone between two attempts.
const PAUSE: Duration = Duration::from_millis(750);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(600);

impl Db {
    /// `first_lock` takes a lock that no writer needs, so it may wait for it.
    pub(super) async fn alter(&self, first_lock: &str) -> Result<WriteTx> {
        let mut tx = self.begin("", STATEMENT_TIMEOUT, Duration::from_secs(1)).await?;
        tx.script(&format!(
            "set local client_min_messages = warning; set local lock_timeout = {}; {first_lock}; set local lock_timeout = {}",
            self.settings.timeout.as_millis().min(i32::MAX as u128),
            LOCK_TIMEOUT.as_millis(),
        ))
        .await?;
        Ok(WriteTx(tx))
    }

    /// Repeats `attempt` until it gets its locks, or `database.timeout` has passed. `table` is the busiest one.
    pub(super) async fn between_writers<T>(&self, table: &str, attempt: impl AsyncFn() -> Result<T>) -> Result<T> {
        let started = Instant::now();
        loop {
            match attempt().await {
                Err(error) if matches!(error.kind, Kind::Locked | Kind::Deadlock | Kind::Timeout) => {
                    if started.elapsed() >= self.settings.timeout {
                        return Err(self.name_blocker(table).await.ok().flatten().unwrap_or(error));
                    }
                }
                result => return result,
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    async fn name_blocker(&self, table: &str) -> Result<Option<Error>> {
        let select = query(
            "select l.pid from pg_locks l left join pg_stat_activity a using (pid)
             where granted and relation in (select to_regclass($1) union select relid from pg_partition_tree(to_regclass($1)))
               and database = (select oid from pg_database where datname = current_database())
               and l.pid is distinct from pg_backend_pid()
             order by l.pid is not null, xact_start limit 1",
        );
        let mut tx = self.read().await?;
        let blocker: Option<(Option<i32>,)> = tx.optional(select.bind(table)).await?;
        tx.commit().await?;
        Ok(blocker.map(|(pid,)| {
            let who = pid.map_or("a prepared transaction".into(), |pid| {
                format!("the transaction of pid {pid}")
            });
            let waited = duration(self.settings.timeout);
            Error::new(
                Kind::Locked,
                format!("{table} was in use for all of {waited}, last by {who}"),
            )
            .hint("try again when that long transaction has ended; fleetrender does not make writers wait for it")
        }))
    }
}
