//! Everything that runs the `git` program.

use git2::Oid;

use super::cache::TIP;
use super::protection::secret_places;
use super::{Repository, SecretPlace, cache_error};
use crate::support::error::{Context, Error, Kind, Result};
use crate::support::process::{Output, Program};
use crate::support::text::one_line;

/// What git says when it did not get as far as sending objects.
const UNREACHABLE: [&str; 2] = ["unable to access 'http", "Could not read from remote"];
const DENIED: [&str; 6] = [
    "Authentication failed",
    "Permission denied",
    "could not read Username",
    "could not read Password",
    "returned error: 401",
    "returned error: 403",
];
/// What git says when the connection breaks. It can say the same after it has tripped over a damaged cache.
const CUT_OFF: [&str; 5] = [
    "hung up unexpectedly",
    "unexpected disconnect",
    "RPC failed",
    "early EOF",
    "Connection reset",
];

/// None unless git got nowhere with the remote.
fn failure_to_connect(output: &Output) -> Option<Kind> {
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| output.stderr.contains(phrase));
    match (says(&UNREACHABLE), says(&DENIED)) {
        // Alone, these words can also be about a file in the cache.
        (false, _) if output.stderr.contains("Permission denied") => None,
        (_, true) => Some(Kind::Denied),
        (true, false) => Some(Kind::Unreachable),
        (false, false) => None,
    }
}

/// Whether the host did not take the credentials. GitHub hides a repository from a token that it does not know.
fn is_login_refused(output: &Output) -> bool {
    let is_hidden = output.stderr.contains("Repository not found") || output.stderr.contains("' not found");
    !output.is_success && (is_hidden || failure_to_connect(output) == Some(Kind::Denied))
}

pub enum Push {
    Landed,
    /// The branch is no longer where the commit was built. Start again from its tip.
    Overtaken,
    /// The host has found secrets at these places of our files, and said so in the error.
    HasSecrets(Vec<SecretPlace>, Error),
}

impl Repository {
    pub(super) fn git(&self) -> Program {
        const SETTINGS: [&str; 5] = [
            "gc.auto=0",
            "maintenance.auto=false",
            "core.hooksPath=/dev/null",
            "push.gpgSign=false",
            "protocol.ext.allow=never",
        ];
        const ELSEWHERE: [&str; 6] = [
            "GIT_WORK_TREE",
            "GIT_COMMON_DIR",
            "GIT_OBJECT_DIRECTORY",
            "GIT_ALTERNATE_OBJECT_DIRECTORIES",
            "GIT_NAMESPACE",
            "GIT_SHALLOW_FILE",
        ];
        Program::new("git", self.settings.timeout)
            .args(SETTINGS.iter().flat_map(|setting| ["-c", setting]))
            .with(|git| {
                // A trace would print credentials, and the others would point git at another repository.
                for (name, _) in std::env::vars_os() {
                    if name.to_str().is_some_and(|name| {
                        name.starts_with("GIT_TRACE") || name == "GIT_CURL_VERBOSE" || ELSEWHERE.contains(&name)
                    }) {
                        git.env_remove(name);
                    }
                }
                git.env("GIT_DIR", &self.cache.path)
                    .env("GIT_TERMINAL_PROMPT", "0")
                    .env("SSH_ASKPASS_REQUIRE", "force")
                    .env("SSH_ASKPASS", "false")
            })
    }

    async fn exchange(&mut self, git: fn(&Self) -> Program, options: &[&str], refspec: &str) -> Result<Output> {
        loop {
            let (git, _files) = self.authenticate(git(self)).await?;
            let output = git
                .args(options)
                .args(["--", self.settings.url.as_str(), refspec])
                .output()
                .await?;
            if !is_login_refused(&output) {
                return Ok(output);
            }
            match self.app_token.as_ref().and_then(|token| token.retry_in()) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => {
                    // It may have been revoked.
                    self.app_token = None;
                    return Ok(output);
                }
            }
        }
    }

    /// Asks the remote where the branch is. None if it has no such branch.
    pub async fn remote_tip(&mut self) -> Result<Option<Oid>> {
        self.tip_of(&self.settings.branch.clone()).await
    }

    async fn tip_of(&mut self, branch: &str) -> Result<Option<Oid>> {
        let reference = reference(branch);
        let heads = self.list_heads(&reference).await?;
        let mut heads = heads.lines().filter_map(|line| line.split_once('\t'));
        match heads.find(|(_, name)| *name == reference) {
            None => Ok(None),
            Some((id, _)) if id.len() == 40 => id.parse().map(Some).context("cannot read the remote's answer"),
            Some(_) => {
                Err(Error::failed("the repository does not use SHA-1 object names").hint("publish to one that does"))
            }
        }
    }

    /// For a branch that is about to be made: what is wrong with that, if the repository has others.
    pub async fn unrelated_branch_warning(&mut self) -> Result<Option<Error>> {
        let heads = self.list_heads("refs/heads/*").await?;
        let mut others = Vec::from_iter(
            heads
                .lines()
                .filter_map(|line| Some(line.split_once("\trefs/heads/")?.1)),
        );
        // Somebody has just made it.
        if others.is_empty() || others.contains(&self.settings.branch.as_str()) {
            return Ok(None);
        }
        others.sort_by_key(|name| !matches!(*name, "master" | "main"));
        others.truncate(5);
        let branch = &self.settings.branch;
        let message = format!(
            "the repository has no branch {branch}, and a new one shares no history with those that it has: {}",
            one_line(&others.join(", "), 300)
        );
        Ok(Some(Error::failed(message).hint(format!(
            "set git.branch to the branch that Argo CD syncs; if that is to be a new {branch}, set it to {branch}"
        ))))
    }

    pub(super) async fn list_heads(&mut self, pattern: &str) -> Result<String> {
        let activity = format!("cannot reach {}", self.settings.url);
        // Outside any repository, so that a damaged cache is not taken for a remote that is down.
        let git = |repository: &Self| repository.git().with(|git| git.env("GIT_DIR", "/dev/null"));
        let output = self
            .exchange(git, &["ls-remote", "--heads"], pattern)
            .await
            .map_err(|error| error.during(&activity))?;
        if !output.is_success {
            let hint = if output.stderr.contains("could not read Password") {
                "git.url has a name and no password; set git.token, also if that name is a token"
            } else {
                "check git.url and the credentials; `fleetrender doctor` tests them"
            };
            let kind = failure_to_connect(&output).unwrap_or(Kind::Failed);
            return Err(Error::new(kind, output.complaint()).during(activity).hint(hint));
        }
        Ok(output.stdout)
    }

    /// Fetches the newest `depth` commits of the branch. Returns its tip, which may have moved meanwhile.
    pub async fn fetch(&mut self, depth: u32) -> Result<Oid> {
        self.download(&format!("+{}:{TIP}", reference(&self.settings.branch)), depth)
            .await?;
        self.cache.open()?.refname_to_id(TIP).map_err(cache_error)
    }

    /// Makes sure that the cache has this commit's files.
    pub async fn fetch_commit(&mut self, commit: Oid) -> Result<()> {
        let is_here = self.cache.open()?.find_commit(commit).is_ok();
        if is_here {
            Ok(())
        } else {
            self.download(&commit.to_string(), 1).await
        }
    }

    async fn download(&mut self, refspec: &str, depth: u32) -> Result<()> {
        self.cache.ensure()?;
        let options = [
            "fetch",
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            &format!("--depth={depth}"),
        ];
        let activity = format!("cannot fetch from {}", self.settings.url);
        let output = self
            .exchange(Self::git, &options, refspec)
            .await
            .map_err(|error| error.during(&activity))?;
        if !output.is_success {
            return Err(Error::new(self.blame(&output).await, output.complaint()).during(activity));
        }
        Ok(())
    }

    /// Sets the branch to `commit` only if it is still at `parent`. A plain push would also
    /// succeed after a person had wound the branch back, and so bring back what they removed.
    pub async fn push(&mut self, commit: Oid, parent: Option<Oid>) -> Result<Push> {
        let pushed = self
            .push_to(&self.settings.branch.clone(), Some(commit), parent)
            .await?;
        if matches!(pushed, Push::Landed) {
            // Only a hint for the next fetch.
            let _ = self.cache.set_tip(commit);
        }
        Ok(pushed)
    }

    /// Sets any branch, only if it is still at `expected`. None stands for no such branch.
    pub async fn push_to(&mut self, branch: &str, commit: Option<Oid>, expected: Option<Oid>) -> Result<Push> {
        let sent = self.send(branch, commit, expected, false).await;
        let places = sent
            .as_ref()
            .map_or(Vec::new(), |output| secret_places(&output.stderr, &self.settings));
        let judged = match sent {
            Ok(output) => self.judge_push(branch, &output).await,
            Err(error) => Err(error),
        };
        if let Err(failure) = judged {
            // Hosts word things as they like and replies get lost, so the branch itself is asked.
            match self.tip_of(branch).await {
                Ok(tip) if tip == commit => {}
                Ok(tip) if tip != expected => return Ok(Push::Overtaken),
                _ if !places.is_empty() => return Ok(Push::HasSecrets(places, failure)),
                _ => return Err(failure),
            }
        }
        Ok(Push::Landed)
    }

    /// Goes as far as a push can without sending anything, which proves the right to write.
    pub async fn rehearse_push(&mut self, branch: &str, commit: Oid, expected: Option<Oid>) -> Result<()> {
        let output = self.send(branch, Some(commit), expected, true).await?;
        self.judge_push(branch, &output).await
    }

    async fn send(
        &mut self,
        branch: &str,
        commit: Option<Oid>,
        expected: Option<Oid>,
        is_dry_run: bool,
    ) -> Result<Output> {
        let reference = reference(branch);
        let [commit, expected] = [commit, expected].map(|id| id.map(|id| id.to_string()).unwrap_or_default());
        let lease = format!("--force-with-lease={reference}:{expected}");
        let mut options = vec![
            "push",
            "--porcelain",
            "--no-verify",
            "--no-thin",
            "--no-follow-tags",
            "--no-recurse-submodules",
            &lease,
        ];
        options.extend(is_dry_run.then_some("--dry-run"));
        let activity = format!("cannot push to {}", self.settings.url);
        // Looking for deltas would take most of a large push, to save a megabyte or two.
        let git = |repository: &Self| {
            repository
                .git()
                .args(["-c", "pack.window=0", "-c", "pack.compression=1"])
        };
        self.exchange(git, &options, &format!("{commit}:{reference}"))
            .await
            .map_err(|error| error.during(&activity))
    }

    async fn judge_push(&self, branch: &str, output: &Output) -> Result<()> {
        let reference = reference(branch);
        let activity = format!("cannot push to {}", self.settings.url);
        match verdict(&output.stdout, &reference) {
            Some(Ok(())) => Ok(()),
            Some(Err(reason))
                if reason.starts_with("[remote rejected]")
                    && !reason.contains("unpack")
                    && !reason.contains("missing") =>
            {
                let words = format!(
                    "the remote refused the push to {branch}: {}; {}",
                    one_line(&output.scrub(reason), 300),
                    output.complaint()
                );
                let fix = if branch == self.settings.branch {
                    "if the branch is protected, set pull_requests.host to publish through pull requests, \
                     or let fleetrender's identity push to it"
                } else {
                    "let fleetrender's identity make, force-push and delete branches under fleetrender/"
                };
                Err(Error::new(Kind::Refused, words).hint(format!(
                    "{fix}; for a rule on messages, set git.commit_prefix or git.commit_trailers"
                )))
            }
            None if let Some(kind) = failure_to_connect(output) => Err(Error::new(kind, output.complaint())
                .during(activity)
                .hint("check the network, and that the credentials may write")),
            verdict => {
                let reason = verdict
                    .and_then(Result::err)
                    .map(|reason| format!("{}; ", one_line(&output.scrub(reason), 300)))
                    .unwrap_or_default();
                Err(Error::new(self.blame(output).await, reason + &output.complaint()).during(activity))
            }
        }
    }

    /// Whatever is not clearly the network's fault is taken for damage in the cache.
    async fn blame(&self, output: &Output) -> Kind {
        if let Some(kind) = failure_to_connect(output) {
            return kind;
        }
        let was_cut_off = CUT_OFF.iter().any(|phrase| output.stderr.contains(phrase));
        if was_cut_off
            && self
                .git()
                .args(["fsck", "--no-dangling", "--no-progress"])
                .run()
                .await
                .is_ok()
        {
            return Kind::Unreachable;
        }
        Kind::Cache
    }

    /// Drops all history from the cache once it has piled up, so that its size follows the fleet's.
    pub async fn tidy(&mut self, tip: Oid) -> Result<()> {
        if self.cache.is_cluttered() {
            self.cache.cut_history_at(tip)?;
            self.git()
                .args([
                    "-c",
                    "repack.writeBitmaps=false",
                    "repack",
                    "-a",
                    "-d",
                    "-q",
                    "-n",
                    "--window=0",
                ])
                .run()
                .await?;
            self.git().args(["prune", "--expire=now"]).run().await?;
        }
        Ok(())
    }
}

fn reference(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// What the remote said of our ref, from `push --porcelain`. None if it said nothing.
fn verdict<'a>(porcelain: &'a str, reference: &str) -> Option<Result<(), &'a str>> {
    porcelain
        .lines()
        .find_map(|line| match line.splitn(3, '\t').collect::<Vec<_>>()[..] {
            [flag, refspec, summary] if refspec.split_once(':')?.1 == reference => {
                Some(if matches!(flag, " " | "*" | "+" | "=") {
                    Ok(())
                } else {
                    Err(summary)
                })
            }
            _ => None,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_remotes_word_on_our_ref_counts() {
        let verdict = |text| verdict(text, "refs/heads/main");
        assert_eq!(verdict("To x\n \tab:refs/heads/main\t1..2\nDone\n"), Some(Ok(())));
        assert_eq!(
            verdict("To x\n*\tab:refs/heads/main\t[new branch]\nDone\n"),
            Some(Ok(()))
        );
        assert_eq!(
            verdict("To x\n!\tab:refs/heads/main\t[rejected] (stale info)\nDone\n"),
            Some(Err("[rejected] (stale info)"))
        );
        assert_eq!(verdict("To x\n \tab:refs/heads/main2\t1..2\nDone\n"), None);
        assert_eq!(verdict("Done\n"), None);
    }
}
