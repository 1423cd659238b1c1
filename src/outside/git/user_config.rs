//! The user's own git configuration, where it bears on ours.

use std::path::PathBuf;

use secrecy::SecretString;

use super::Repository;
use crate::support::error::Result;
use crate::support::process::Program;

impl Repository {
    /// Empty if nothing is set.
    async fn git_config(&self, arguments: &[&str]) -> Result<String> {
        let git = self.git().with(|git| git.env("GIT_DIR", "/dev/null"));
        Ok(git.args(arguments).output().await?.stdout)
    }

    /// Switches off whatever would log in with other credentials than ours.
    pub(super) async fn without_other_logins(&self, mut git: Program) -> Result<Program> {
        let url = self.settings.url.as_str();
        let keys = r"^(http\.(.*\.)?extraheader|url\..*@.*\.(push)?insteadof)$";
        let listed = self.git_config(&["config", "--null", "--get-regexp", keys]).await?;
        let entries = listed.split('\0').filter_map(|entry| entry.split_once('\n'));
        let (headers, rewrites): (Vec<_>, Vec<_>) = entries.partition(|(key, _)| key.starts_with("http."));

        // The longest match wins, and none is longer than the whole URL.
        if rewrites.iter().any(|(_, prefix)| url.starts_with(prefix)) {
            for key in ["insteadOf", "pushInsteadOf"] {
                git = git.args(["-c", &format!("url.{url}.{key}={url}")]);
            }
        }
        // curl tries ~/.netrc before git asks us, unless git sends our password at once. Git 2.46 is the first that can.
        if std::env::home_dir().is_some_and(|home| home.join(".netrc").exists()) {
            git = git.args(["-c", "http.proactiveAuth=basic"]);
        }

        let is_login = |header: &str| header.trim_start().to_lowercase().starts_with("authorization:");
        if !headers.iter().any(|(_, header)| is_login(header)) {
            return Ok(git);
        }
        // An empty header drops them all. The others are given again, since a proxy may need them.
        let own_key = format!("http.{url}.extraHeader");
        git = git.args(["-c", &format!("{own_key}=")]);
        for (index, (key, header)) in headers.into_iter().enumerate() {
            if !is_login(header) && self.applies_to_remote(key).await? {
                let variable = format!("GIT_FLEET_HEADER_{index}");
                git = git
                    .args([format!("--config-env={own_key}={variable}")])
                    .secret_env(&variable, SecretString::from(header));
            }
        }
        Ok(git)
    }

    /// Whether git would use a key such as `http.https://example.com/.extraheader` for our remote.
    async fn applies_to_remote(&self, key: &str) -> Result<bool> {
        let probe = format!("{}fleetprobe=yes", key.trim_end_matches("extraheader"));
        let arguments = [
            "-c",
            &probe,
            "config",
            "--get-urlmatch",
            "http.fleetprobe",
            self.settings.url.as_str(),
        ];
        Ok(!self.git_config(&arguments).await?.is_empty())
    }

    /// The files of the certificate authorities that git is given for the remote.
    pub async fn authorities(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for (variable, key) in [
            ("GIT_SSL_CAINFO", "http.sslCAInfo"),
            ("GIT_SSL_CAPATH", "http.sslCAPath"),
        ] {
            let arguments = [
                "config",
                "--type=path",
                "--get-urlmatch",
                key,
                self.settings.url.as_str(),
            ];
            let path = match std::env::var_os(variable) {
                Some(path) => PathBuf::from(path),
                None => self.git_config(&arguments).await?.trim_end_matches('\n').into(),
            };
            let in_folder = std::fs::read_dir(&path).into_iter().flatten().flatten();
            files.extend(
                in_folder
                    .map(|entry| entry.path())
                    .chain([path])
                    .filter(|it| it.is_file()),
            );
        }
        Ok(files)
    }
}
