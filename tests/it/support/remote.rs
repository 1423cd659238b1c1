//! A bare repository: what it holds, what a person does to it, and its hooks.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use git2::{ObjectType, Repository, TreeWalkMode, TreeWalkResult};
use serde_yaml::Value;

use super::{Scratch, eventually, eventually_eq, run, write_file, write_script};

/// Contents by path.
pub type Files = BTreeMap<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub struct Commit {
    pub id: String,
    pub parents: Vec<String>,
    /// `Name <address>`
    pub author: String,
    pub message: String,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    pub fn trailer(&self, key: &str) -> Option<&str> {
        let (_, trailers) = self.message.trim_end().rsplit_once("\n\n")?;
        trailers
            .lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix(": "))
    }
}

/// A tenant as a batch file has it, read by a parser that is not the product's.
/// One with a file of its own is given batch 0, and the namespace and state that its name and comments have.
#[derive(Clone, Debug, PartialEq)]
pub struct Tenant {
    pub cluster: String,
    pub batch: u64,
    pub entry: Value,
}

/// The tenants of the values files in `clusters/`. Panics if one is in two files.
pub fn tenants_in(files: &Files) -> BTreeMap<String, Tenant> {
    let only = |(id, mut places): (String, Vec<Tenant>)| {
        assert_eq!(places.len(), 1, "{id} is in {places:?}");
        (id, places.remove(0))
    };
    places_in(files).into_iter().map(only).collect()
}

/// Each tenant with all its places, in the order of their files.
pub fn places_in(files: &Files) -> BTreeMap<String, Vec<Tenant>> {
    #[derive(serde::Deserialize)]
    struct Batch {
        cluster: String,
        batch: u64,
        // Not `String`, which would also accept a key that reads as a number.
        tenants: serde_yaml::Mapping,
    }

    let mut tenants: BTreeMap<String, Vec<Tenant>> = BTreeMap::new();
    for (path, text) in files.iter().filter(|(path, _)| is_batch_file(path)) {
        let file: Batch = serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{path}: {error}\n{text}"));
        for (id, entry) in file.tenants {
            let id = id.as_str().expect("a tenant's id is a string");
            let tenant = Tenant {
                cluster: file.cluster.clone(),
                batch: file.batch,
                entry,
            };
            tenants.entry(id.to_owned()).or_default().push(tenant);
        }
    }
    for (path, text) in files {
        if let ["clusters", cluster, "tenants", name] = path.split('/').collect::<Vec<_>>()[..]
            && let Some((id, tenant)) = in_own_file(cluster, name, text)
        {
            tenants.entry(id).or_default().push(tenant);
        }
    }
    tenants
}

/// None for a person's file.
fn in_own_file(cluster: &str, name: &str, text: &str) -> Option<(String, Tenant)> {
    let id: String = serde_yaml::from_str(text.lines().find_map(|line| line.strip_prefix("# tenant: "))?).unwrap();
    let state = text.lines().find_map(|line| line.strip_prefix("# state: "))?;
    let mut entry: Value = serde_yaml::from_str(text).unwrap_or_else(|error| panic!("{name}: {error}\n{text}"));
    entry["namespace"] = name.strip_suffix(".yaml")?.into();
    entry["state"] = serde_yaml::from_str(state).unwrap();
    let cluster = cluster.to_owned();
    Some((
        id,
        Tenant {
            cluster,
            batch: 0,
            entry,
        },
    ))
}

fn is_batch_file(path: &str) -> bool {
    matches!(path.split('/').collect::<Vec<_>>()[..],
        ["clusters", _, name] if name.starts_with("batch-") && name.ends_with("-values.yaml"))
}

/// Empty at first. Unless a revision is given, everything is read from the branch `main`.
pub struct Remote {
    folder: Scratch,
}

impl Default for Remote {
    fn default() -> Self {
        let remote = Self {
            folder: Scratch::default(),
        };
        let init = ["init", "--bare", "--template=", "--initial-branch=main", "remote.git"];
        git_in(&remote.folder, &init);
        remote.git(&["config", "receive.autogc", "false"]);
        remote
    }
}

impl Remote {
    /// For reading a bare repository that a server keeps. Changes must go through that server.
    pub fn kept_at(path: &Path) -> Self {
        let folder = Scratch::default();
        std::os::unix::fs::symlink(path, folder.join("remote.git")).unwrap();
        Self { folder }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("remote.git")
    }

    pub fn url(&self) -> String {
        self.path().display().to_string()
    }

    /// Runs git in the bare repository, and returns its trimmed stdout.
    #[track_caller]
    pub fn git(&self, arguments: &[&str]) -> String {
        git_in(&self.path(), arguments)
    }

    /// The same for a call that may fail.
    pub fn try_git(&self, arguments: &[&str]) -> super::Output {
        run(git(&self.path()).args(arguments))
    }

    pub fn tip(&self) -> Option<String> {
        let tip = self.open().refname_to_id("refs/heads/main").ok()?;
        Some(tip.to_string())
    }

    /// The tip of each branch, by its name.
    pub fn branches(&self) -> BTreeMap<String, String> {
        let repository = self.open();
        let mut branches = BTreeMap::new();
        // One that is deleted meanwhile gives an error.
        for branch in repository.references_glob("refs/heads/*").unwrap().flatten() {
            let name = String::from_utf8_lossy(branch.shorthand_bytes()).into_owned();
            branches.insert(name, branch.target().unwrap().to_string());
        }
        branches
    }

    /// Oldest first.
    pub fn commits(&self) -> Vec<Commit> {
        let repository = self.open();
        let mut commits = Vec::new();
        let mut next = self.tip();
        while let Some(id) = next {
            let commit = repository.find_commit(id.parse().unwrap()).unwrap();
            let parents: Vec<_> = commit.parent_ids().map(|id| id.to_string()).collect();
            next = parents.first().cloned();
            commits.push(Commit {
                id,
                parents,
                author: commit.author().to_string(),
                message: String::from_utf8_lossy(commit.message_bytes()).into_owned(),
            });
        }
        commits.reverse();
        commits
    }

    #[track_caller]
    pub fn last_commit(&self) -> Commit {
        self.commits().pop().expect("the remote has no commit")
    }

    pub fn files(&self) -> Files {
        self.tip().map(|tip| self.files_at(&tip)).unwrap_or_default()
    }

    /// At a commit, a branch, or a folder such as `main:staging`.
    #[track_caller]
    pub fn files_at(&self, revision: &str) -> Files {
        let repository = self.open();
        let tree = repository.revparse_single(revision).unwrap().peel_to_tree().unwrap();
        let mut files = Files::new();
        tree.walk(TreeWalkMode::PreOrder, |folder, entry| {
            if entry.kind() == Some(ObjectType::Blob) {
                let name = String::from_utf8_lossy(entry.name_bytes());
                let blob = repository.find_blob(entry.id()).unwrap();
                let text = String::from_utf8_lossy(blob.content()).into_owned();
                files.insert(format!("{folder}{name}"), text);
            }
            TreeWalkResult::Ok
        })
        .unwrap();
        files
    }

    pub fn paths(&self) -> Vec<String> {
        self.files().into_keys().collect()
    }

    #[track_caller]
    pub fn file(&self, path: &str) -> String {
        match self.files().remove(path) {
            Some(text) => text,
            None => panic!("no {path} among {:?}", self.paths()),
        }
    }

    #[track_caller]
    pub fn yaml(&self, path: &str) -> Value {
        serde_yaml::from_str(&self.file(path)).unwrap()
    }

    pub fn tenants(&self) -> BTreeMap<String, Tenant> {
        tenants_in(&self.files())
    }

    /// Sorted.
    pub fn tenant_ids(&self) -> Vec<String> {
        self.tenants().into_keys().collect()
    }

    #[track_caller]
    pub fn tenant(&self, id: &str) -> Tenant {
        match self.tenants().remove(id) {
            Some(tenant) => tenant,
            None => panic!("no {id} among {:?}", self.tenant_ids()),
        }
    }

    #[track_caller]
    pub fn wait_for_tenant(&self, id: &str) {
        let what = format!("{id} on the remote");
        eventually(&what, || self.tenant_ids(), |ids| ids.iter().any(|seen| seen == id));
    }

    /// Waits until the remote has exactly these tenants, given in sorted order.
    #[track_caller]
    pub fn wait_for_tenants(&self, ids: &[&str]) {
        eventually_eq("the remote's tenants", || self.tenant_ids(), ids);
    }

    /// A person writes these files and pushes. Returns the commit.
    #[track_caller]
    pub fn push_files(&self, files: &[(&str, &str)]) -> String {
        self.push_edit("Edit by hand", |clone| {
            for (path, text) in files {
                write_file(&clone.join(path), text);
            }
        })
    }

    /// A person clones, edits the work tree and pushes, rebasing if the branch has moved.
    #[track_caller]
    pub fn push_edit(&self, message: &str, edit: impl FnOnce(&Path)) -> String {
        let clone = Scratch::default();
        git_in(&clone, &["clone", "--no-local", &self.url(), "."]);
        edit(&clone);
        git_in(&clone, &["add", "--all"]);
        git_in(&clone, &["commit", "--allow-empty", "--message", message]);
        loop {
            let tip = self.tip();
            if tip.is_some() {
                git_in(&clone, &["pull", "--rebase", "origin", "main"]);
            }
            let push = run(git(&clone).args(["push", "origin", "HEAD:refs/heads/main"]));
            if push.code == 0 || self.tip() == tip {
                push.success();
                return git_in(&clone, &["rev-parse", "HEAD"]);
            }
        }
    }

    /// Installs an `sh` script as a hook, such as `pre-receive`.
    pub fn hook(&self, name: &str, script: &str) {
        write_script(&self.path().join("hooks").join(name), script);
    }

    pub fn remove_hook(&self, name: &str) {
        fs::remove_file(self.path().join("hooks").join(name)).unwrap();
    }

    /// Refuses every push with these words, as a protected branch does.
    pub fn refuse_pushes(&self, words: &str) {
        self.hook("pre-receive", &format!("cat >&2 <<'END'\n{words}\nEND\nexit 1"));
    }

    pub fn accept_pushes(&self) {
        self.remove_hook("pre-receive");
    }

    fn open(&self) -> Repository {
        Repository::open_bare(self.path()).unwrap()
    }
}

/// Git with none of the developer's own configuration.
fn git(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder).env_clear();
    git.env("PATH", std::env::var_os("PATH").unwrap_or_default());
    git.env("GIT_CONFIG_NOSYSTEM", "1");
    git.args(["-c", "user.name=operator", "-c", "user.email=operator@localhost"]);
    git
}

/// Runs git in a folder, and returns its trimmed stdout.
#[track_caller]
pub fn git_in(folder: &Path, arguments: &[&str]) -> String {
    run(git(folder).args(arguments)).success().stdout.trim().to_owned()
}
