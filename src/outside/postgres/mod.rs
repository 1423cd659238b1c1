//! The one door to Postgres. All SQL is here or in `migrations/`.

pub mod checks;
pub mod columns;
mod connection;
pub mod deliveries;
mod error;
pub mod holds;
pub mod lease;
pub mod ledger;
pub mod listener;
pub mod migrate;
pub mod provision;
pub mod published;
mod query_text;
pub mod queue;
pub mod reports;
pub mod rights;
pub mod source;
pub mod watch;

pub use connection::{Db, DbSettings, Tx};
pub use query_text::SourceQuery;
pub use queue::{Ask, Slot};

/// A moment on the database's clock, selected as milliseconds since the epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
pub struct Time(pub jiff::Timestamp);

impl TryFrom<i64> for Time {
    type Error = jiff::Error;

    fn try_from(milliseconds: i64) -> Result<Self, Self::Error> {
        jiff::Timestamp::from_millisecond(milliseconds).map(Self)
    }
}

impl Time {
    /// Zero for a moment that is still to come.
    pub fn age(self) -> std::time::Duration {
        jiff::Timestamp::now()
            .duration_since(self.0)
            .try_into()
            .unwrap_or_default()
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
