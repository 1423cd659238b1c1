//! Skipping a test at run time. The test runner would count it as passed, so `scripts/test` is told.

use std::io::Write;

/// Says that the test is skipped, or fails it if this variable forbids that.
#[track_caller]
pub fn skip_unless_set(variable: &str, cause: &str) {
    assert!(!is_set(variable), "{cause}");
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: {cause}\n", thread.name().unwrap_or("a test"));
    match std::env::var_os("SKIP_LOG") {
        Some(path) => std::fs::File::options()
            .append(true)
            .open(path)
            .unwrap()
            .write_all(line.as_bytes())
            .unwrap(),
        // The test runner would swallow `eprintln!`.
        None => std::io::stderr().write_all(line.as_bytes()).unwrap(),
    }
}

pub fn is_set(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty())
}
