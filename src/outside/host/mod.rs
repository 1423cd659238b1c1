//! The one door to a git host's pull requests. Branches are pushed and deleted with git, and not here.

mod api;
mod gitea;
mod github;
mod gitlab;
mod pulls;
mod site;

use std::time::Duration;

use api::Api;
pub use api::Login;
pub use site::Site;

use crate::core::review::description::Description;
use crate::core::review::{Head, MergeMethod, Standing};
use crate::support::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HostKind {
    Github,
    Gitlab,
    Gitea,
}

#[derive(Clone, Debug)]
pub struct HostSettings {
    pub kind: HostKind,
    pub site: Site,
    /// The branch that requests are merged into.
    pub base: String,
    pub merge: MergeMethod,
    pub labels: Vec<String>,
    pub timeout: Duration,
    /// Whether the tokens are a GitHub App's.
    pub is_app: bool,
}

/// A request from a branch of the repository itself. Those from forks are never ours.
pub struct Listed {
    pub number: u64,
    pub url: String,
    pub branch: String,
}

pub enum Merging {
    Done,
    /// The host wants it made again on the newest commit of the branch.
    Behind,
    /// With the host's words. It may work later.
    Refused(String),
}

/// What the host says that the token may do.
#[derive(Default)]
pub struct Rights {
    /// What keeps requests from being opened, each with its fix.
    pub obstacles: Vec<(String, &'static str)>,
    /// Why the daemon can't merge by any method, with the fix.
    pub merge_obstacle: Option<(String, &'static str)>,
    /// None if the host does not tell this token.
    pub methods: Option<Vec<MergeMethod>>,
}

pub struct Host {
    api: Api,
}

impl Host {
    pub fn new(settings: &HostSettings) -> Self {
        Self {
            api: Api::new(settings.clone()),
        }
    }

    pub fn settings(&self) -> &HostSettings {
        &self.api.settings
    }

    /// Call it before each round of calls, since tokens are rotated.
    pub fn log_in(&mut self, login: Login) -> Result<()> {
        self.api.log_in(login)
    }

    /// How long to make no calls, so as to stay within the host's rate limits.
    pub fn wait(&self) -> Option<Duration> {
        self.api.wait()
    }

    pub async fn open_requests(&mut self) -> Result<Vec<Listed>> {
        match self.settings().kind {
            HostKind::Github => github::list(&mut self.api, None).await,
            HostKind::Gitlab => gitlab::list(&mut self.api, None).await,
            HostKind::Gitea => gitea::open_requests(&mut self.api).await,
        }
    }

    /// The request of a branch, even if it has just ended. For when the reply to `create` was lost.
    pub async fn find(&mut self, branch: &str) -> Result<Option<Listed>> {
        let listed = match self.settings().kind {
            HostKind::Github => github::list(&mut self.api, Some(branch)).await?,
            HostKind::Gitlab => gitlab::list(&mut self.api, Some(branch)).await?,
            HostKind::Gitea => gitea::recent_requests(&mut self.api).await?,
        };
        Ok(listed.into_iter().find(|it| it.branch == branch))
    }

    /// None if the host has no such request, or hides it from the token.
    pub async fn look(&mut self, number: u64) -> Result<Option<Standing>> {
        match self.settings().kind {
            HostKind::Github => github::look(&mut self.api, number).await,
            HostKind::Gitlab => gitlab::look(&mut self.api, number).await,
            HostKind::Gitea => gitea::look(&mut self.api, number).await,
        }
    }

    pub async fn create(&mut self, branch: &str, description: &Description) -> Result<Listed> {
        match self.settings().kind {
            HostKind::Github | HostKind::Gitea => pulls::create(&mut self.api, branch, description).await,
            HostKind::Gitlab => gitlab::create(&mut self.api, branch, description).await,
        }
    }

    pub async fn describe(&mut self, number: u64, description: &Description) -> Result<()> {
        match self.settings().kind {
            HostKind::Github | HostKind::Gitea => pulls::describe(&mut self.api, number, description).await,
            HostKind::Gitlab => gitlab::describe(&mut self.api, number, description).await,
        }
    }

    pub async fn label(&mut self, number: u64) -> Result<()> {
        match self.settings().kind {
            _ if self.settings().labels.is_empty() => Ok(()),
            HostKind::Github | HostKind::Gitea => pulls::label(&mut self.api, number).await,
            HostKind::Gitlab => gitlab::label(&mut self.api, number).await,
        }
    }

    /// `body` replaces its description.
    pub async fn close(&mut self, number: u64, body: &str) -> Result<()> {
        match self.settings().kind {
            HostKind::Github | HostKind::Gitea => pulls::close(&mut self.api, number, body).await,
            HostKind::Gitlab => gitlab::close(&mut self.api, number, body).await,
        }
    }

    /// Merges only if its head is still this one.
    pub async fn merge(&mut self, number: u64, head: &Head) -> Result<Merging> {
        match self.settings().kind {
            HostKind::Github => github::merge(&mut self.api, number, head).await,
            HostKind::Gitlab => gitlab::merge(&mut self.api, number, head).await,
            HostKind::Gitea => gitea::merge(&mut self.api, number, head).await,
        }
    }

    /// It only reads.
    pub async fn rights(&mut self) -> Result<Rights> {
        match self.settings().kind {
            HostKind::Github => github::rights(&mut self.api).await,
            HostKind::Gitlab => gitlab::rights(&mut self.api).await,
            HostKind::Gitea => gitea::rights(&mut self.api).await,
        }
    }
}
