//! The one error type: what happened, how to put it right, and what the caller does next.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed pass logs its kind. All but `Usage` end a command with exit code 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Wrong usage or settings: exit code 2.
    Usage,
    /// The database schema does not fit this binary. Waiting will not help.
    Schema,
    /// The local git cache may be damaged: discard it and try again.
    Cache,
    /// Another transaction holds a lock that we need.
    Locked,
    /// Postgres ended our transaction, because it and another waited for each other.
    Deadlock,
    /// The other side did not answer in time. What was asked may still happen.
    Timeout,
    /// The other side can't be reached, or the connection broke.
    Unreachable,
    /// The credentials were not accepted, or lack a right.
    Denied,
    /// The remote has turned a push down, as for a protected branch.
    Refused,
    /// Another worker may be leading.
    LeaseLost,
    /// Anything else.
    Failed,
}

#[derive(Clone, Debug)]
pub struct Error {
    pub kind: Kind,
    pub message: String,
    pub hint: Option<String>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            hint: None,
        }
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(Kind::Usage, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message)
    }

    /// One error for attempts that have all failed, with the kind and the hint of the last.
    pub fn all(mut failures: Vec<Self>) -> Self {
        let message = Vec::from_iter(failures.iter().map(|failure| failure.message.as_str())).join("; ");
        let last = failures.pop().unwrap_or_else(|| Self::failed(""));
        Self { message, ..last }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// Puts what was being done in front of the cause.
    pub fn during(self, activity: impl fmt::Display) -> Self {
        Self {
            message: format!("{activity}: {}", self.message),
            ..self
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.hint {
            Some(hint) => write!(f, "{} (hint: {hint})", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

pub trait Context<T> {
    /// Turns a foreign error into ours, saying what could not be done.
    fn context(self, activity: impl fmt::Display) -> Result<T>;
}

impl<T, E: fmt::Display> Context<T> for Result<T, E> {
    fn context(self, activity: impl fmt::Display) -> Result<T> {
        self.map_err(|cause| Error::failed(format!("{activity}: {cause}")))
    }
}
