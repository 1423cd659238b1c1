//! The section `git`.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

use super::fields;
use super::sources::{Environment, Sources, missing};
use crate::outside::git::{Author, Credentials, GitSettings, GithubApp, RemoteUrl, Signing, Ssh};
use crate::support::error::{Error, Result};

#[derive(Deserialize)]
pub struct Section {
    #[serde(default, deserialize_with = "fields::text")]
    url: Option<String>,
    #[serde(deserialize_with = "fields::branch")]
    branch: String,
    #[serde(default, deserialize_with = "fields::folder")]
    pub path: String,
    #[serde(deserialize_with = "fields::author")]
    author: Author,
    #[serde(default, deserialize_with = "fields::line")]
    commit_prefix: Option<String>,
    #[serde(default, deserialize_with = "fields::trailers")]
    commit_trailers: Vec<String>,
    #[serde(default, deserialize_with = "fields::text")]
    cache_dir: Option<String>,
    #[serde(deserialize_with = "fields::duration")]
    timeout: Duration,
    #[serde(deserialize_with = "fields::small_whole")]
    max_pushes_per_minute: u32,
    #[serde(default, deserialize_with = "fields::text")]
    username: Option<String>,
    #[serde(default, deserialize_with = "fields::text")]
    token: Option<String>,
    #[serde(default, deserialize_with = "fields::text")]
    token_file: Option<String>,
    github_app: AppSection,
    #[serde(default)]
    ssh: SshSection,
    #[serde(default)]
    signing: SigningSection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AppSection {
    #[serde(deserialize_with = "fields::text")]
    id: Option<String>,
    #[serde(deserialize_with = "fields::whole")]
    installation_id: Option<u64>,
    #[serde(deserialize_with = "fields::text")]
    private_key: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    private_key_file: Option<String>,
    #[serde(deserialize_with = "fields::http_url")]
    api_url: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SshSection {
    #[serde(deserialize_with = "fields::text")]
    key: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    key_file: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    known_hosts: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    known_hosts_file: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SigningSection {
    #[serde(deserialize_with = "fields::text")]
    ssh_key: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    ssh_key_file: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    gpg_key: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    gpg_key_file: Option<String>,
    #[serde(deserialize_with = "fields::text")]
    gpg_key_id: Option<String>,
}

impl Section {
    /// None without `git.url`.
    pub fn resolve(self, sources: &Sources, environment: &Environment) -> Result<Option<GitSettings>> {
        let credentials = Credentials {
            username: self.username,
            github_app: self.github_app.resolve(sources)?,
            token: sources.secret("git.token", self.token, self.token_file)?,
            ssh: Ssh {
                key: sources.secret("git.ssh.key", self.ssh.key, self.ssh.key_file)?,
                known_hosts: sources.secret("git.ssh.known_hosts", self.ssh.known_hosts, self.ssh.known_hosts_file)?,
            },
        };
        if credentials.token.is_some() && credentials.github_app.is_some() {
            return Err(sources.wrong("git.github_app.id", "git.token is set too; keep one"));
        }
        let signing = self.signing.resolve(sources)?;
        let Some(url) = self.url else { return Ok(None) };
        let url =
            RemoteUrl::parse(&url, &sources.base("git.url")).map_err(|problem| sources.wrong("git.url", problem))?;
        Ok(Some(GitSettings {
            url,
            branch: self.branch,
            is_branch_default: sources.is_default("git.branch"),
            path: self.path,
            author: self.author,
            commit_prefix: self.commit_prefix.map(|prefix| prefix + " ").unwrap_or_default(),
            commit_trailers: self.commit_trailers,
            cache_dir: sources
                .path("git.cache_dir", self.cache_dir)
                .unwrap_or_else(|| default_cache_dir(environment)),
            timeout: self.timeout,
            max_pushes_per_minute: self.max_pushes_per_minute,
            credentials,
            signing,
        }))
    }
}

impl AppSection {
    fn resolve(self, sources: &Sources) -> Result<Option<GithubApp>> {
        let private_key = sources.secret("git.github_app.private_key", self.private_key, self.private_key_file)?;
        if self.id.is_none() && self.installation_id.is_none() && private_key.is_none() {
            return Ok(None);
        }
        Ok(Some(GithubApp {
            id: self.id.ok_or_else(|| missing("git.github_app.id"))?,
            installation_id: self
                .installation_id
                .ok_or_else(|| missing("git.github_app.installation_id"))?,
            private_key: private_key.ok_or_else(|| missing("git.github_app.private_key_file"))?,
            api_url: self.api_url,
            opens_pull_requests: false,
        }))
    }
}

impl SigningSection {
    fn resolve(self, sources: &Sources) -> Result<Option<Signing>> {
        let ways = [
            sources
                .secret("git.signing.ssh_key", self.ssh_key, self.ssh_key_file)?
                .map(Signing::SshKey),
            sources
                .secret("git.signing.gpg_key", self.gpg_key, self.gpg_key_file)?
                .map(Signing::GpgKey),
            self.gpg_key_id.map(Signing::GpgKeyId),
        ];
        let mut chosen = Vec::from_iter(ways.into_iter().flatten());
        if chosen.len() > 1 {
            return Err(
                Error::usage("git.signing has more than one key").hint("keep one of ssh_key, gpg_key and gpg_key_id")
            );
        }
        Ok(chosen.pop())
    }
}

fn default_cache_dir(environment: &Environment) -> PathBuf {
    let folder = |name: &str| {
        environment
            .get(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    match folder("XDG_CACHE_HOME").or_else(|| Some(folder("HOME")?.join(".cache"))) {
        Some(user_cache) => user_cache.join("fleetrender"),
        None => std::env::temp_dir().join(format!("fleetrender-cache-{}", rustix::process::geteuid().as_raw())),
    }
}
