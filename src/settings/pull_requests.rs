//! The section `pull_requests`.

use serde::Deserialize;

use super::fields;
use super::sources::Sources;
use crate::core::review::MergeMethod;
use crate::outside::git::GitSettings;
use crate::outside::host::{HostKind, HostSettings, Site};
use crate::support::error::Result;

#[derive(Deserialize)]
pub struct Section {
    #[serde(default, deserialize_with = "fields::host")]
    host: Option<HostKind>,
    #[serde(default, deserialize_with = "fields::api_url")]
    api_url: Option<String>,
    #[serde(deserialize_with = "fields::merge_method")]
    merge: MergeMethod,
    #[serde(default, deserialize_with = "fields::lines")]
    labels: Vec<String>,
}

impl Section {
    /// None unless the mode is on, and there is a repository. Only then does an App ask for more permissions.
    pub fn resolve(self, sources: &Sources, git: Option<&mut GitSettings>) -> Result<Option<HostSettings>> {
        let Some((kind, git)) = self.host.zip(git) else {
            return Ok(None);
        };
        let wrong = |problem| sources.wrong("pull_requests.host", problem);
        let site = Site::new(kind, git.url.as_str(), self.api_url.as_deref()).map_err(wrong)?;
        if let Some(app) = &mut git.credentials.github_app {
            if kind != HostKind::Github {
                return Err(wrong("git.github_app is for github; set git.token instead"));
            }
            app.opens_pull_requests = true;
        }
        Ok(Some(HostSettings {
            kind,
            site,
            base: git.branch.clone(),
            merge: self.merge,
            labels: self.labels,
            timeout: git.timeout,
            is_app: git.credentials.github_app.is_some(),
        }))
    }
}
