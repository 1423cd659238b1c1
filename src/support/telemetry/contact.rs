//! When the database last answered. `/readyz` and the age of the oldest request both go by it.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// When the queue was last read, and the age of its oldest request then.
static LAST_SEEN: Mutex<Option<(Instant, Option<f64>)>> = Mutex::new(None);

fn last_seen() -> MutexGuard<'static, Option<(Instant, Option<f64>)>> {
    LAST_SEEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn record(oldest_request_age: Option<f64>) {
    *last_seen() = Some((Instant::now(), oldest_request_age));
}

pub fn last() -> Option<Instant> {
    last_seen().map(|(at, _)| at)
}

/// Counted on from the last reading, so that it keeps growing while the database is away.
pub(super) fn oldest_request_age() -> Option<f64> {
    last_seen().and_then(|(at, age)| Some(age? + at.elapsed().as_secs_f64()))
}
