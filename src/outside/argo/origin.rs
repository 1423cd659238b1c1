//! Our repository and branch, as Argo CD knows them.

use url::Url;

#[derive(Clone, Debug)]
pub struct Origin {
    /// `host/path`, which is all that Argo CD's webhooks compare.
    place: String,
    pub branch: String,
}

impl Origin {
    /// None for an address with no host, such as a path.
    pub fn new(address: &str, branch: &str) -> Option<Self> {
        Some(Self {
            place: place(address)?,
            branch: branch.to_owned(),
        })
    }

    pub fn web_url(&self) -> String {
        format!("https://{}", self.place)
    }

    /// Whether `HEAD` is taken to mean our branch.
    pub fn is_default_branch(&self) -> bool {
        matches!(&*self.branch, "main" | "master")
    }

    pub fn is_followed_by(&self, address: &str, target_revision: &str) -> bool {
        let is_our_branch = match target_revision {
            "" | "HEAD" => self.is_default_branch(),
            name => name.trim_start_matches("refs/heads/") == self.branch,
        };
        is_our_branch && place(address).is_some_and(|place| place.eq_ignore_ascii_case(&self.place))
    }
}

fn place(address: &str) -> Option<String> {
    let url = match address.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(address),
        (host, path) => Url::parse(&format!("ssh://{host}/{path}")),
    };
    let url = url.ok()?;
    let host = url.host_str()?;
    let host = host
        .strip_prefix("ssh.")
        .or(host.strip_prefix("altssh."))
        .unwrap_or(host);
    Some(format!(
        "{host}/{}",
        url.path().trim_matches('/').trim_end_matches(".git")
    ))
}

#[cfg(test)]
#[test]
fn every_spelling_of_our_repository_is_ours_and_no_other_is() {
    let origin = Origin::new("git@example.com:org/fleet.git", "main").unwrap();
    assert_eq!(origin.web_url(), "https://example.com/org/fleet");
    for address in [
        "https://example.com/Org/fleet/",
        "ssh://git@ssh.example.com:443/org/fleet.git",
    ] {
        assert!(origin.is_followed_by(address, "HEAD") && origin.is_followed_by(address, "refs/heads/main"));
        assert!(!origin.is_followed_by(address, "staging"));
    }
    assert!(!origin.is_followed_by("https://example.com/org/fleet2", "main"));
    assert!(Origin::new("/srv/fleet.git", "main").is_none() && Origin::new("file:///srv/fleet.git", "main").is_none());
}
