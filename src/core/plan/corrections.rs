//! A bot that edits our files after each commit, and would be answered by another commit for ever.

use serde::Deserialize;

/// This many among our last ten commits are taken for an exchange with a bot.
const EXCHANGE: u64 = 3;

/// What a commit put right of somebody's edit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correction {
    /// Only the way in which the same values were written.
    Format,
    Values,
}

impl Correction {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Format => "format",
            Self::Values => "values",
        }
    }
}

/// How many of our last commits made each kind.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub struct Corrections {
    pub of_format: u64,
    pub of_values: u64,
}

impl Corrections {
    /// Then the format is left to the bot. It changes nothing that Argo CD reads.
    pub fn fights_a_formatter(self) -> bool {
        self.of_format >= EXCHANGE
    }

    /// Those are still put right, since the rows are the truth.
    pub fn fights_over_values(self) -> bool {
        self.of_values >= EXCHANGE
    }
}
