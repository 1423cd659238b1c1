//! How git is told who we are. Secrets are read at each use, and reach neither arguments nor the cache.

use std::io::Write;

use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;

use super::{GitSettings, GithubApp, Repository};
use crate::support::error::{Context, Result};
use crate::support::process::Program;
use crate::support::secret::Secret;

#[derive(Clone, Debug, Default)]
pub struct Credentials {
    pub username: Option<String>,
    pub token: Option<Secret>,
    pub github_app: Option<GithubApp>,
    pub ssh: Ssh,
}

#[derive(Clone, Debug, Default)]
pub struct Ssh {
    pub key: Option<Secret>,
    pub known_hosts: Option<Secret>,
}

/// A copy that only we can read, ending in one newline. OpenSSH refuses a key in any other state,
/// and mounted secrets are often in one.
pub(super) fn private_file(secret: &Secret) -> Result<NamedTempFile> {
    const ACTIVITY: &str = "cannot write a key to the temporary folder";
    let mut file = tempfile::Builder::new()
        .prefix("fleetrender-")
        .tempfile()
        .context(ACTIVITY)?;
    writeln!(file, "{}", secret.read()?.expose_secret()).context(ACTIVITY)?;
    Ok(file)
}

impl Repository {
    /// The files that come back must outlive the program.
    pub(super) async fn authenticate(&mut self, git: Program) -> Result<(Program, Vec<NamedTempFile>)> {
        match self.settings.url.http_origin() {
            Some(origin) => Ok((self.with_password(git, &origin).await?, Vec::new())),
            None => self.with_ssh(git),
        }
    }

    async fn with_password(&mut self, mut git: Program, origin: &str) -> Result<Program> {
        const HELPER: &str = r#"!f() { [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "$GIT_FLEET_USERNAME" "$GIT_FLEET_PASSWORD"; }; f"#;
        let password = self.password().await?;
        let url = &self.settings.url;
        // The name in the URL may be a token. A very short one would be found all over git's own words.
        if let Some(name) = url.username.as_deref().filter(|name| name.len() >= 8) {
            git = git.scrubbing(name.into());
        }
        let named = self
            .settings
            .credentials
            .username
            .as_deref()
            .or(url.username.as_deref());
        let username = named.unwrap_or("x-access-token");
        git = git.with(|command| command.env("GIT_FLEET_USERNAME", username));
        let Some(password) = password else {
            let name_user = format!("--config-env=credential.{origin}.username=GIT_FLEET_USERNAME");
            return Ok(git.args(url.username.as_ref().map(|_| name_user)));
        };
        let git = self.without_other_logins(git).await?;
        // The empty helper switches the user's own off, so that none stores the secret. Ours
        // answers for this host alone, so that a redirect can't take the secret elsewhere.
        Ok(git
            .args([
                "-c",
                "credential.helper=",
                "-c",
                &format!("credential.{origin}.helper={HELPER}"),
            ])
            .secret_env("GIT_FLEET_PASSWORD", password))
    }

    /// It is also the token for the host's API. None leaves it to the user's own credential helpers.
    pub async fn password(&mut self) -> Result<Option<SecretString>> {
        let GitSettings {
            url,
            credentials,
            timeout,
            ..
        } = &self.settings;
        if let Some(app) = &credentials.github_app {
            if self.app_token.as_ref().is_none_or(|token| token.expires_soon(*timeout)) {
                let token = app
                    .new_token(url.repository_name(), &self.authorities().await?, *timeout)
                    .await;
                self.app_token = Some(token.map_err(|error| error.during("cannot get a token for the GitHub App"))?);
            }
            return Ok(self.app_token.as_ref().map(|token| token.secret.clone()));
        }
        if let Some(token) = &credentials.token {
            return token.read().map(Some);
        }
        // `https://TOKEN@host/`, which GitHub takes. A shorter name may be just a user's.
        let token_as_name = url.username.as_deref().filter(|name| name.len() >= 32);
        Ok(url.password.clone().or(token_as_name.map(SecretString::from)))
    }

    fn with_ssh(&self, mut git: Program) -> Result<(Program, Vec<NamedTempFile>)> {
        let Ssh { key, known_hosts } = &self.settings.credentials.ssh;
        let mut command = "ssh -o BatchMode=yes -o StrictHostKeyChecking=yes".to_owned();
        let mut files = Vec::new();
        for (secret, variable, options) in [
            (key, "GIT_FLEET_KEY", r#" -o IdentitiesOnly=yes -i "$GIT_FLEET_KEY""#),
            (
                known_hosts,
                "GIT_FLEET_HOSTS",
                r#" -o "UserKnownHostsFile=\"$GIT_FLEET_HOSTS\"" -o GlobalKnownHostsFile=/dev/null -o UpdateHostKeys=no"#,
            ),
        ] {
            let Some(secret) = secret else { continue };
            let file = private_file(secret)?;
            git = git.with(|git| git.env(variable, file.path()));
            command.push_str(options);
            files.push(file);
        }
        if !files.is_empty() {
            git = git.with(|git| git.env("GIT_SSH_COMMAND", command).env("GIT_SSH_VARIANT", "ssh"));
        }
        Ok((git, files))
    }
}
