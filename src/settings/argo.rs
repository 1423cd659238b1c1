//! The settings under `argo`.

use super::parse;
use super::values::Values;
use crate::outside::argo::{ArgoSettings, Origin};
use crate::outside::git::GitSettings;
use crate::support::error::{Error, Result};

/// None unless there is an Argo CD to call, and a branch to call it about.
pub fn read(values: &Values, git: Option<&GitSettings>) -> Result<Option<ArgoSettings>> {
    let webhooks: Result<Vec<_>, _> = values
        .list("argo.webhooks")
        .iter()
        .map(|url| parse::http_url(url))
        .collect();
    let webhooks = webhooks.map_err(|problem| values.wrong("argo.webhooks", problem))?;
    let (url, ca_file) = (
        values.optional("argo.url", parse::http_url)?,
        values.path("argo.ca_file")?,
    );
    let (webhook_secret, token) = (values.secret("argo.webhook_secret")?, values.secret("argo.token")?);
    let stuck_after = values.get("argo.stuck_after", parse::duration)?;
    if ca_file.as_ref().is_some_and(|path| !path.is_file()) {
        return Err(values.wrong("argo.ca_file", "there is no such file"));
    }
    let Some(git) = git.filter(|_| url.is_some() || !webhooks.is_empty()) else {
        return Ok(None);
    };
    let address = values.text("argo.repo_url")?.unwrap_or_else(|| git.url.to_string());
    let origin = Origin::new(&address, &git.branch).ok_or_else(|| {
        Error::usage("the repository's address has no host, so Argo CD can't know it by that")
            .hint("set argo.repo_url to the repoURL of the Applications")
    })?;
    Ok(Some(ArgoSettings {
        webhooks,
        webhook_secret,
        url,
        token,
        ca_file,
        stuck_after,
        origin,
    }))
}
