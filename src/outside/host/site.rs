//! Where a repository's API is, worked out from its git address.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use url::Url;

use super::HostKind;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// With no slash at its end.
    pub api_url: String,
    /// Such as `acme/fleet`. On GitLab it has a part for each group.
    pub repository: String,
}

/// A git address, taken apart.
struct Address {
    /// Of the host's web server. None for a local path.
    origin: Option<String>,
    parts: Vec<String>,
}

impl Site {
    pub fn new(kind: HostKind, git_url: &str, api_url: Option<&str>) -> Result<Self, &'static str> {
        let Address { origin, parts } = Address::parse(git_url);
        let Some(last_two) = parts.len().checked_sub(2) else {
            return Err("git.url must end with the repository's owner and name, such as acme/fleet.git");
        };
        let (prefix, repository) = match (kind, &origin) {
            (HostKind::Gitlab, Some(_)) => parts.split_at(gitlab_prefix(&parts, api_url).min(last_two)),
            _ => parts.split_at(last_two),
        };
        let api_url = match (api_url, origin) {
            (Some(given), _) => given.trim_end_matches('/').to_owned(),
            (None, Some(origin)) => default_api_url(kind, &origin, prefix),
            (None, None) => return Err("git.url names no host; set pull_requests.api_url"),
        };
        Ok(Self {
            api_url,
            repository: repository.join("/"),
        })
    }

    pub(super) fn repository_url(&self, kind: HostKind) -> String {
        match kind {
            HostKind::Gitlab => format!("{}/projects/{}", self.api_url, encode(&self.repository)),
            HostKind::Github | HostKind::Gitea => format!("{}/repos/{}", self.api_url, encode_parts(&self.repository)),
        }
    }
}

/// As one part of a URL.
pub(super) fn encode(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

/// The same, keeping its slashes.
pub(super) fn encode_parts(path: &str) -> String {
    Vec::from_iter(path.split('/').map(encode)).join("/")
}

impl Address {
    fn parse(git_url: &str) -> Self {
        let scp_form = git_url.split_once(':').filter(|(host, _)| !host.contains('/'));
        let (origin, path) = match (Url::parse(git_url), scp_form) {
            (Ok(url), _) if git_url.contains("://") => {
                let origin = match url.scheme() {
                    "http" | "https" => Some(url.origin().ascii_serialization()),
                    _ => url.host_str().map(|host| format!("https://{host}")),
                };
                (origin, percent_decode_str(url.path()).decode_utf8_lossy().into_owned())
            }
            (_, Some((login, path))) => {
                let host = login.rsplit('@').next().unwrap_or(login);
                (Some(format!("https://{host}")), path.to_owned())
            }
            (_, None) => (None, git_url.to_owned()),
        };
        let path = path.trim_end_matches('/');
        let parts = path.strip_suffix(".git").unwrap_or(path).split('/');
        Self {
            origin,
            parts: parts.filter(|part| !part.is_empty()).map(str::to_owned).collect(),
        }
    }
}

/// How many of the parts are the folder that GitLab is served under. Only the API's address can tell them from groups.
fn gitlab_prefix(parts: &[String], api_url: Option<&str>) -> usize {
    let Some(api) = api_url.map(Address::parse) else {
        return 0;
    };
    let folder = &api.parts[..api.parts.len().saturating_sub(2)];
    if parts.starts_with(folder) { folder.len() } else { 0 }
}

fn default_api_url(kind: HostKind, origin: &str, prefix: &[String]) -> String {
    let host = origin.split_once("://").map_or(origin, |(_, host)| host);
    let folder = String::from_iter(prefix.iter().map(|part| format!("/{}", encode(part))));
    match kind {
        HostKind::Github if matches!(host, "github.com" | "www.github.com" | "ssh.github.com") => {
            "https://api.github.com".into()
        }
        HostKind::Github if host.ends_with(".ghe.com") => format!("https://api.{host}"),
        HostKind::Github => format!("{origin}/api/v3"),
        HostKind::Gitlab if host == "altssh.gitlab.com" => "https://gitlab.com/api/v4".into(),
        HostKind::Gitlab => format!("{origin}/api/v4"),
        HostKind::Gitea => format!("{origin}{folder}/api/v1"),
    }
}

#[cfg(test)]
mod tests {
    use super::HostKind::{Gitea, Github, Gitlab};
    use super::*;

    #[test]
    fn each_form_of_address_leads_to_its_api() {
        #[rustfmt::skip]
        let cases = [
            (Github, "https://github.com/acme/fleet.git", None, "https://api.github.com/repos/acme/fleet"),
            (Github, "git@github.com:acme/fleet.git", None, "https://api.github.com/repos/acme/fleet"),
            (Github, "github.com:acme/fleet", None, "https://api.github.com/repos/acme/fleet"),
            (Github, "ssh://git@ssh.github.com:443/acme/fleet", None, "https://api.github.com/repos/acme/fleet"),
            (Github, "https://acme.ghe.com/a/b", None, "https://api.acme.ghe.com/repos/a/b"),
            (Github, "https://git.example:8443/a/b/", None, "https://git.example:8443/api/v3/repos/a/b"),
            (Github, "/srv/a/b.git", Some("http://git.example/"), "http://git.example/repos/a/b"),
            (Gitlab, "git@gitlab.com:a/b/c.git", None, "https://gitlab.com/api/v4/projects/a%2Fb%2Fc"),
            (Gitlab, "https://x.example/lab/a/b", Some("https://x.example/lab/api/v4"), "https://x.example/lab/api/v4/projects/a%2Fb"),
            (Gitlab, "git@x.example:a/b/c", Some("https://x.example/lab/api/v4"), "https://x.example/lab/api/v4/projects/a%2Fb%2Fc"),
            (Gitea, "https://x.example/tea/a/b.git", None, "https://x.example/tea/api/v1/repos/a/b"),
            (Gitea, "ssh://git@x.example:2222/a/b.git", None, "https://x.example/api/v1/repos/a/b"),
        ];
        for (kind, git_url, api_url, expected) in cases {
            assert_eq!(
                Site::new(kind, git_url, api_url).unwrap().repository_url(kind),
                expected
            );
        }
    }

    #[test]
    fn an_address_that_names_too_little_is_refused() {
        assert!(Site::new(Gitea, "/srv/a/b.git", None).unwrap_err().contains("api_url"));
        assert!(
            Site::new(Github, "https://github.com/a", None)
                .unwrap_err()
                .contains("owner")
        );
    }
}
