//! The typed answers behind `status`, `history`, `why`, `doctor` and the page. Nothing here writes.

mod clusters;
mod delivery;
pub mod departures;
pub mod doctor;
pub mod history;
pub mod rollout;
mod states;
pub mod status;
mod triggers;
pub mod why;

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    Info,
    Warning,
    Problem,
}

impl Level {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Problem => "problem",
        }
    }
}

/// One thing that was looked at, and what was seen.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub topic: &'static str,
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

impl Finding {
    fn new(topic: &'static str, level: Level, message: impl AsRef<str>) -> Self {
        Self {
            topic,
            level,
            message: crate::support::text::one_line(message.as_ref(), 2000),
            fix: None,
        }
    }

    fn fix(self, fix: impl AsRef<str>) -> Self {
        Self {
            fix: Some(crate::support::text::one_line(fix.as_ref(), 2000)),
            ..self
        }
    }
}
