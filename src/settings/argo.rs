//! The section `argo`.

use std::time::Duration;

use serde::Deserialize;

use super::fields;
use super::sources::Sources;
use crate::core::tenant::ClusterName;
use crate::outside::argo::{ArgoSettings, Origin};
use crate::outside::git::GitSettings;
use crate::support::error::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Section {
    #[serde(deserialize_with = "fields::http_urls")]
    webhooks: Vec<String>,
    #[serde(deserialize_with = "fields::text")]
    webhook_secret: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    webhook_secret_file: Option<String>,
    #[serde(deserialize_with = "fields::http_url")]
    url: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    token: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    token_file: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    ca_file: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    repo_url: Option<String>,
    #[serde(deserialize_with = "fields::duration")]
    stuck_after: Duration,
    #[serde(deserialize_with = "fields::clusters")]
    ignore_clusters: Vec<ClusterName>,
}

impl Section {
    pub fn has_url(&self) -> bool {
        self.url.is_some()
    }

    /// None unless there is an Argo CD to call, and a branch to call it about.
    pub fn resolve(self, sources: &Sources, git: Option<&GitSettings>) -> Result<Option<ArgoSettings>> {
        let webhook_secret = sources.secret("argo.webhook_secret", self.webhook_secret, self.webhook_secret_file)?;
        let token = sources.secret("argo.token", self.token, self.token_file)?;
        let ca_file = sources.path("argo.ca_file", self.ca_file);
        if ca_file.as_ref().is_some_and(|path| !path.is_file()) {
            return Err(sources.wrong("argo.ca_file", "there is no such file"));
        }
        let Some(git) = git.filter(|_| self.url.is_some() || !self.webhooks.is_empty()) else {
            return Ok(None);
        };
        let address = self.repo_url.unwrap_or_else(|| git.url.to_string());
        let origin = Origin::new(&address, &git.branch).ok_or_else(|| {
            Error::usage("the repository's address has no host, so Argo CD can't know it by that")
                .hint("set argo.repo_url to the repoURL of the Applications")
        })?;
        Ok(Some(ArgoSettings {
            webhooks: self.webhooks,
            webhook_secret,
            url: self.url,
            token,
            ca_file,
            stuck_after: self.stuck_after,
            origin,
            ignored_clusters: self.ignore_clusters,
        }))
    }
}
