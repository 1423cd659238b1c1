//! What the host says of a request, and what follows: whether it is merged now, and whether its head may move.

use jiff::Timestamp;

use crate::support::text::one_line;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MergeMethod {
    Squash,
    Merge,
    Rebase,
    /// A person merges.
    Never,
}

impl MergeMethod {
    pub const ALL: [Self; 4] = [Self::Squash, Self::Merge, Self::Rebase, Self::Never];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Squash => "squash",
            Self::Merge => "merge",
            Self::Rebase => "rebase",
            Self::Never => "never",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Standing {
    pub number: u64,
    pub url: String,
    pub state: State,
    /// The commit that the host takes for its head. It can lag behind a push.
    pub head: String,
    /// The branch that it would be merged into.
    pub base: String,
    /// Of `head`.
    pub approvers: Vec<String>,
    /// Whether somebody has approved an earlier head, and the host still counts that.
    pub has_older_approval: bool,
    pub checks: Checks,
    pub rules: Rules,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Open,
    Closed,
    Merged(Merge),
}

/// Hosts leave out any of these at times.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Merge {
    pub commit: Option<String>,
    pub by: Option<String>,
    pub at: Option<Timestamp>,
}

/// All the checks of a head, required or not. The worst comes last.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Checks {
    #[default]
    None,
    Passed,
    Running,
    /// With the name of one.
    Failed(String),
}

/// The host's verdict, by the branch's rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rules {
    Allow,
    /// The host is still working that out.
    Undecided,
    /// Only a required check is missing.
    AwaitChecks,
    /// It must be made again on the newest commit of the branch.
    Behind,
    /// With what it waits for, such as "an approval".
    Await(String),
}

impl Standing {
    /// None unless the host calls it merged.
    pub fn merge(&self) -> Option<&Merge> {
        match &self.state {
            State::Merged(merge) => Some(merge),
            State::Open | State::Closed => None,
        }
    }

    pub fn is_approved(&self) -> bool {
        !self.approvers.is_empty()
    }

    /// None if the daemon merges it now.
    pub fn awaits(&self, method: MergeMethod) -> Option<String> {
        let awaited = match (&self.checks, &self.rules) {
            (Checks::Failed(name), _) => return Some(format!("the check {} has failed", one_line(name, 100))),
            (Checks::Running, Rules::Await(awaited)) => &format!("its checks, and {awaited}"),
            (Checks::Running, _) => "its checks",
            (_, Rules::Await(awaited)) => awaited,
            (_, Rules::AwaitChecks) => "a check that has yet to report, or to pass",
            (_, Rules::Undecided) => "the host to say whether it can be merged",
            (_, Rules::Behind) => "the host to see that it is up to date",
            (_, Rules::Allow) if method == MergeMethod::Never => "a person to merge it",
            (_, Rules::Allow) if self.has_older_approval && !self.is_approved() => "an approval of its newest commit",
            (_, Rules::Allow) => return None,
        };
        Some(format!("it waits for {awaited}"))
    }

    /// Whether newer changes wait behind it. A push would lose an approval, or start again the checks that a merge waits for.
    pub fn stays_still(&self, method: MergeMethod) -> bool {
        if self.is_approved() {
            return true;
        }
        match (&self.checks, &self.rules) {
            (Checks::Failed(_), _) | (_, Rules::Behind) => false,
            // A push has come between a review and its approval. It must not do so again.
            _ if self.has_older_approval => true,
            _ if method == MergeMethod::Never => false,
            (Checks::Running, _) | (_, Rules::AwaitChecks | Rules::Undecided) => true,
            (_, Rules::Allow | Rules::Await(_)) => self.awaits(method).is_none(),
        }
    }
}
