//! Three git hosts behind one interface, as people and CI use them: a real Gitea, and stand-ins for GitHub and GitLab.

mod conformance;
mod gitea;
mod gitea_server;
mod stand_in;

use std::any::Any;

pub use gitea::Gitea;
pub use stand_in::{Call, Fault, StandIn};

use crate::support::{Scratch, World, eventually, git_in, write_file};

/// The user behind the daemon's token.
pub const BOT: &str = "fleetbot";
pub const REVIEWER: &str = "rita";
/// Merges, closes and reopens.
pub const MAINTAINER: &str = "max";
/// Owns the repository, and may push to its protected branch.
pub const OWNER: &str = "platform";
/// The check that [`Rules::needs_check`] asks for. Checks with other names are optional.
pub const CI: &str = "ci";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Gitea,
    GitHub,
    GitLab,
}

impl Kind {
    /// As `pull_requests.host` has it.
    pub fn named(name: &str) -> Self {
        match name {
            "gitea" => Self::Gitea,
            "github" => Self::GitHub,
            "gitlab" => Self::GitLab,
            _ => panic!("there is no host {name}"),
        }
    }

    /// Makes a repository, and points `world.remote` and the git settings at it. None if the test must be skipped.
    pub fn start(self, world: &mut World) -> Option<Box<dyn Host>> {
        let host: Box<dyn Host> = match self {
            Self::Gitea => Box::new(Gitea::start(world)?),
            Self::GitHub | Self::GitLab => Box::new(StandIn::start(self, &world.remote)),
        };
        world.set("git.url", &host.git_url());
        world.set("git.token", &host.token());
        Some(host)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Squash,
    Merge,
    Rebase,
}

impl Method {
    pub const ALL: [Self; 3] = [Self::Squash, Self::Merge, Self::Rebase];

    pub fn name(self) -> &'static str {
        match self {
            Self::Squash => "squash",
            Self::Merge => "merge",
            Self::Rebase => "rebase",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Check {
    Running,
    Passed,
    Failed,
}

/// What `main` asks of a request. Under any rules, only the owner may push to it.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub needs_approval: bool,
    pub needs_check: bool,
    /// The head must contain the tip of `main`.
    pub needs_newest_base: bool,
    /// Whether a push to a request's branch dismisses its approvals.
    pub dismisses_approvals: bool,
}

impl Rules {
    pub const NO_PUSHES: Self = Self {
        needs_approval: false,
        needs_check: false,
        needs_newest_base: false,
        dismisses_approvals: true,
    };
    pub const APPROVAL: Self = Self {
        needs_approval: true,
        ..Self::NO_PUSHES
    };
    pub const APPROVAL_AND_CHECK: Self = Self {
        needs_check: true,
        ..Self::APPROVAL
    };
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Open,
    Merged,
    Closed,
}

/// A request as the host shows it to a person.
#[derive(Clone, Debug)]
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: State,
    pub branch: String,
    pub head: String,
    pub title: String,
    pub description: String,
    pub labels: Vec<String>,
    pub merged_by: Option<String>,
}

/// One repository, whose base branch is `main`.
pub trait Host: Any + Send + Sync {
    fn api_url(&self) -> String;
    fn git_url(&self) -> String;
    /// Where git acts as the owner.
    fn owners_git_url(&self) -> String;
    /// The daemon's.
    fn token(&self) -> String;
    fn read_only_token(&self) -> String;

    /// Protects `main`, or changes its rules.
    fn protect(&self, rules: Rules);
    /// Forbids the other two methods.
    fn allow_only(&self, method: Method);
    fn create_label(&self, name: &str);

    /// Every request there has been, the oldest first.
    fn pulls(&self) -> Vec<Pull>;
    fn pull(&self, number: u64) -> Pull;
    /// How many approvals it has that are not dismissed.
    fn approvals(&self, number: u64) -> usize;
    /// How often the daemon has read this request.
    fn reads(&self, number: u64) -> usize;

    /// The maintainer opens a request for a branch that exists.
    fn open(&self, branch: &str, description: &str) -> Pull;
    /// The reviewer approves the head that `pull` has, which may no longer be the request's.
    fn try_approve(&self, pull: &Pull) -> Result<(), String>;
    fn set_check(&self, commit: &str, name: &str, check: Check);
    /// The maintainer merges the head that `pull` has. Without a message, the host writes its own.
    fn try_merge(&self, pull: &Pull, method: Method, message: Option<&str>) -> Result<(), String>;
    fn try_close(&self, number: u64) -> Result<(), String>;
    /// Its branch must exist.
    fn reopen(&self, number: u64);
}

impl dyn Host {
    pub fn open_pulls(&self) -> Vec<Pull> {
        let mut pulls = self.pulls();
        pulls.retain(|pull| pull.state == State::Open);
        pulls
    }

    #[track_caller]
    pub fn approve(&self, pull: &Pull) {
        self.try_approve(pull).unwrap();
    }

    /// Asks again while the host is still working out whether it can merge.
    #[track_caller]
    pub fn merge(&self, pull: &Pull, method: Method, message: Option<&str>) {
        let attempt = || self.try_merge(pull, method, message);
        eventually("the host to merge", attempt, Result::is_ok).unwrap();
    }

    #[track_caller]
    pub fn close(&self, pull: &Pull) {
        self.try_close(pull.number).unwrap();
    }

    /// The owner commits these files on top of `start`, and pushes that to `branch`. Returns the commit.
    #[track_caller]
    pub fn push_files(&self, start: &str, branch: &str, files: &[(&str, &str)]) -> String {
        let clone = self.check_out(start);
        for (path, text) in files {
            write_file(&clone.join(path), text);
        }
        git_in(&clone, &["add", "--all"]);
        git_in(&clone, &["commit", "--message", "Edit by hand"]);
        self.push(&clone, branch)
    }

    /// Brings back the branch of a request that has ended, as the hosts' "Restore branch" does.
    #[track_caller]
    pub fn restore_branch(&self, pull: &Pull) {
        self.push(&self.check_out(&pull.head), &pull.branch);
    }

    #[track_caller]
    fn check_out(&self, revision: &str) -> Scratch {
        let clone = Scratch::default();
        git_in(&clone, &["init", "--template="]);
        git_in(&clone, &["fetch", &self.owners_git_url(), revision]);
        git_in(&clone, &["checkout", "--detach", "FETCH_HEAD"]);
        clone
    }

    #[track_caller]
    fn push(&self, clone: &Scratch, branch: &str) -> String {
        let refspec = format!("HEAD:refs/heads/{branch}");
        git_in(clone, &["push", &self.owners_git_url(), &refspec]);
        git_in(clone, &["rev-parse", "HEAD"])
    }
}
