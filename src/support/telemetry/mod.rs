//! Logs and metrics.

pub mod contact;
pub mod metrics;

use std::io::IsTerminal;
use std::str::FromStr;

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LogFormat {
    Text,
    Json,
}

impl FromStr for LogFormat {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_lowercase().as_str() {
            "text" => Ok(Self::Text),
            "json" => Ok(Self::Json),
            _ => Err("expected text or json"),
        }
    }
}

/// Logs to stderr at `level`, unless `RUST_LOG` says otherwise.
pub fn start_logging(format: LogFormat, level: &str) {
    let wanted = std::env::var("RUST_LOG")
        .ok()
        .filter(|filter| !filter.is_empty())
        .unwrap_or_else(|| format!("warn,fleetrender={level}"));
    // sqlx logs the parts of a URL that it does not know, and one of them may be a password.
    let filter = EnvFilter::new(format!("{wanted},sqlx_postgres::options=off"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format {
        LogFormat::Text => logs
            .with_ansi(std::io::stderr().is_terminal() && !anstyle_query::no_color())
            .init(),
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}
