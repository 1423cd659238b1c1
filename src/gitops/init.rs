//! `init`: the Argo CD side of the pipeline, from the templates in `assets/scaffold/`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::init_teams;
use crate::outside::git::{RemoteUrl, is_valid_branch};
use crate::support::error::{Context, Error, Result};

static ENVIRONMENT: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/scaffold/environment");
/// What the operations cluster needs only once. It goes in production's folder.
static OPERATIONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/scaffold/operations");
static TEAMS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/scaffold/teams");
static CHARTS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/scaffold/argo-source");
static LAYERS: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/scaffold/layers");
static HIERARCHY: Dir = include_dir!("$CARGO_MANIFEST_DIR/assets/scaffold/hierarchy");
static DAEMON_CHART: Dir = include_dir!("$CARGO_MANIFEST_DIR/deploy/chart");

pub const PLACEHOLDER_URL: &str = "https://git.example.com/fleet.git";

struct Environment {
    name: &'static str,
    /// Of Applications and clusters, so that environments can share an Argo CD.
    prefix: &'static str,
    batches_per_cluster: &'static str,
    tenants_per_batch: &'static str,
}

const PRODUCTION: Environment = Environment {
    name: "production",
    prefix: "",
    batches_per_cluster: "50",
    tenants_per_batch: "10",
};
const STAGING: Environment = Environment {
    name: "staging",
    prefix: "staging-",
    batches_per_cluster: "2",
    tenants_per_batch: "5",
};

pub struct Scaffold<'a> {
    pub repo_url: &'a str,
    pub source_url: &'a str,
    pub branch: &'a str,
    pub has_staging: bool,
    pub has_layers: bool,
    pub has_teams: bool,
    pub has_hierarchy: bool,
}

#[derive(Default)]
pub struct Written {
    pub created: usize,
    /// A new file names the placeholder for a repository.
    pub has_placeholder: bool,
    pub identical: usize,
    /// Files that were there with other content.
    pub kept: Vec<PathBuf>,
}

impl Scaffold<'_> {
    /// Writes the files that `root` lacks.
    pub fn write(&self, root: &Path) -> Result<Written> {
        check_url(self.repo_url).map_err(|error| error.during("--repo-url"))?;
        check_url(self.source_url).map_err(|error| error.during("--source-url"))?;
        if !is_valid_branch(self.branch) || !is_plain(self.branch) {
            return Err(Error::usage("--branch: expected the name of a branch, such as main"));
        }
        let mut written = Written::default();
        // Once there is an inventory, it alone says which Applications there are, and where.
        let had_teams = root.join(init_teams::INVENTORY).exists();
        let mut files = self.files();
        if self.has_teams || had_teams {
            init_teams::move_singletons_to_inventory(&mut files)?;
        }
        if self.has_teams && !had_teams {
            init_teams::add_catalog(&mut files, self.repo_url)?;
        }
        for (name, content) in files {
            let path = root.join(&name);
            if create(&path, &content).context(format_args!("cannot write {}", path.display()))? {
                written.created += 1;
                written.has_placeholder |= String::from_utf8_lossy(&content).contains(PLACEHOLDER_URL);
            } else if fs::read(&path).is_ok_and(|found| found == content) {
                written.identical += 1;
            } else {
                written.kept.push(name);
            }
        }
        Ok(written)
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        let mut files = BTreeMap::new();
        let examples = [
            self.has_layers.then_some(("layers", &LAYERS)),
            self.has_hierarchy.then_some(("hierarchy", &HIERARCHY)),
        ]
        .into_iter()
        .flatten();
        for (folder, plain) in [("argo-source", &CHARTS), ("argo-source/fleetrender", &DAEMON_CHART)]
            .into_iter()
            .chain(examples)
        {
            for file in files_in(plain) {
                files.insert(Path::new(folder).join(file.path()), file.contents().to_vec());
            }
        }
        let staging = self.has_staging.then_some((STAGING, &ENVIRONMENT));
        let teams = self.has_teams.then_some((PRODUCTION, &TEAMS));
        for (environment, templates) in [(PRODUCTION, &ENVIRONMENT), (PRODUCTION, &OPERATIONS)]
            .into_iter()
            .chain(staging)
            .chain(teams)
        {
            let folder = format!("argo-{}", environment.name);
            for file in files_in(templates) {
                let text = self.fill(&String::from_utf8_lossy(file.contents()), &environment, &folder);
                files.insert(Path::new(&folder).join(file.path()), text.into_bytes());
            }
        }
        files
    }

    fn fill(&self, template: &str, environment: &Environment, folder: &str) -> String {
        let blanks = [
            ("__ENVIRONMENT__", environment.name),
            ("__FOLDER__", folder),
            ("__PREFIX__", environment.prefix),
            ("__BATCHES_PER_CLUSTER__", environment.batches_per_cluster),
            ("__TENANTS_PER_BATCH__", environment.tenants_per_batch),
            ("__REPO_URL__", self.repo_url),
            ("__SOURCE_URL__", self.source_url),
            ("__BRANCH__", self.branch),
        ];
        // A line that starts with a switch's mark is there only when that switch is on.
        let switches = [("#layers# ", self.has_layers), ("#hierarchy# ", self.has_hierarchy)];
        let chosen = template.split_inclusive('\n').filter_map(|line| {
            match switches.iter().find(|(mark, _)| line.starts_with(mark)) {
                Some((mark, is_on)) => is_on.then(|| &line[mark.len()..]),
                None => Some(line),
            }
        });
        blanks
            .into_iter()
            .fold(chosen.collect(), |text: String, (blank, value)| {
                text.replace(blank, value)
            })
    }
}

fn files_in(folder: &'static Dir) -> Vec<&'static include_dir::File<'static>> {
    folder.files().chain(folder.dirs().flat_map(files_in)).collect()
}

/// False if something is there already.
fn create(path: &Path, content: &[u8]) -> io::Result<bool> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    match File::create_new(path) {
        // Half a file would be kept by the next run.
        Ok(mut file) => file
            .write_all(content)
            .map(|()| true)
            .inspect_err(|_| _ = fs::remove_file(path)),
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(error),
    }
}

/// Whether it stays itself inside YAML's double quotes and in an ApplicationSet's template.
fn is_plain(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_graphic() && !"\"\\{}".contains(c))
}

/// Errors never quote the URL.
pub fn check_url(text: &str) -> Result<()> {
    let has_credentials =
        |url: url::Url| url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty());
    if url::Url::parse(text).is_ok_and(has_credentials) {
        return Err(Error::usage("the URL holds credentials, which would be committed")
            .hint("leave them out, and give them to Argo CD and the daemon as Secrets"));
    }
    if !text.contains(':') || !is_plain(text) || RemoteUrl::parse(text, Path::new("")).is_err() {
        return Err(Error::usage("expected a URL that Argo CD can clone")
            .hint(format!("such as {PLACEHOLDER_URL} or git@git.example.com:fleet.git")));
    }
    Ok(())
}
