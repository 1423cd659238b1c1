//! The one door to Postgres. All SQL is here or in `migrations/`.

mod alter;
pub mod changes;
pub mod checks;
mod clock;
pub mod columns;
mod connection;
pub mod deferrals;
pub mod deliveries;
pub mod departures;
mod error;
pub mod holds;
pub mod journal;
pub mod lease;
pub mod listener;
pub mod migrate;
pub mod provision;
pub mod published;
pub mod pull_requests;
mod query_text;
pub mod queue;
mod quote;
pub mod renders;
pub mod reports;
pub mod rights;
pub mod rollouts;
mod schema;
mod search_path;
pub mod source;
mod source_rows;
mod tls;
mod transaction;
mod url;
pub mod vacancies;
pub mod watch;
pub mod watched;
pub mod writers;

pub use connection::{Db, DbSettings};
pub use query_text::SourceQuery;
pub use queue::{Ask, Slot};
pub use transaction::{LeasedTx, ReadTx, WriteTx};

/// A moment on the database's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Time(pub jiff::Timestamp);

impl Time {
    /// Zero for a moment that is still to come.
    pub fn age(self) -> std::time::Duration {
        jiff::Timestamp::now()
            .duration_since(self.0)
            .try_into()
            .unwrap_or_default()
    }

    /// `2026-03-01 14:00:00 UTC`
    pub fn utc(self) -> String {
        self.0.strftime("%F %T UTC").to_string()
    }

    /// `3m 20s ago`, or `in 4s`.
    pub fn relative(self) -> String {
        let seconds = jiff::Timestamp::now().duration_since(self.0).as_secs();
        let distance = crate::support::text::duration(std::time::Duration::from_secs(seconds.unsigned_abs()));
        match seconds {
            0 => "just now".into(),
            1.. => format!("{distance} ago"),
            _ => format!("in {distance}"),
        }
    }
}
