//! Waiting for facts.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// How long anything may take. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Looks until `accept` likes what it sees, and returns that. Panics with the last thing seen.
#[track_caller]
pub fn eventually<T: Debug>(what: &str, look: impl FnMut() -> T, accept: impl Fn(&T) -> bool) -> T {
    eventually_within(PATIENCE, what, look, accept)
}

#[track_caller]
pub fn eventually_within<T: Debug>(
    patience: Duration,
    what: &str,
    mut look: impl FnMut() -> T,
    accept: impl Fn(&T) -> bool,
) -> T {
    let deadline = Instant::now() + patience;
    let mut pause = Duration::from_millis(2);
    loop {
        let seen = look();
        if accept(&seen) {
            return seen;
        }
        assert!(
            Instant::now() < deadline,
            "gave up waiting for {what}; last saw {seen:#?}"
        );
        std::thread::sleep(pause);
        pause = (pause * 2).min(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn eventually_eq<T: Debug + PartialEq<U>, U: Debug>(what: &str, look: impl FnMut() -> T, expected: U) {
    let what = format!("{what} to be {expected:?}");
    eventually(&what, look, |seen| *seen == expected);
}
