//! A set-up on disk: its Argo CD manifests, its charts and its values files.
//!
//! The folder may be one repository, or hold a checkout of each, so a path in a manifest is looked for
//! from the folder, from the manifest's environment, and from each folder beside that.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::Finding;
use super::charts::Charts;
use crate::core::layout::FilePath;
use crate::core::tenant::{FileSettings, Layout};
use crate::settings::Settings;
use crate::support::error::{Context, Error, Result};
use crate::support::text::decode;
use crate::values::yaml::{self, Scalars, Value};

pub struct Manifest {
    pub file: String,
    /// The top folder that it is in, such as `argo-production`.
    pub environment: String,
    pub value: Value,
}

pub struct Setup {
    pub root: PathBuf,
    /// Every file, from the root, sorted.
    pub files: Vec<String>,
    top_folders: BTreeSet<String>,
    pub manifests: Vec<Manifest>,
    pub findings: Vec<Finding>,
    pub charts: Charts,
    /// Holds `clusters/` for the environments that have no values of their own.
    lent: Option<(TempDir, Vec<FilePath>)>,
}

/// Splits `envs/production/clusters/c/networking-values.yaml` into `envs/production/` and our file.
pub fn values_file(path: &str) -> Option<(&str, FilePath)> {
    let mut starts = path.rmatch_indices(FilePath::ROOT).map(|(at, _)| path.split_at(at));
    starts.find_map(|(folder, rest)| {
        let file = FilePath::parse(rest).filter(|_| folder.is_empty() || folder.ends_with('/'))?;
        Some((folder, file))
    })
}

/// The folder of the fleet that this file shows to be there. A tenant's file does not, since it may be a person's.
fn fleet_of(path: &str) -> Option<&str> {
    let (folder, file) = values_file(path)?;
    file.namespace().is_none().then_some(folder)
}

fn reads_batches(manifest: &Manifest) -> bool {
    yaml::write::document(&manifest.value).contains("/batch-")
}

fn is_yaml(file: &str) -> bool {
    file.ends_with(".yaml") || file.ends_with(".yml")
}

impl Setup {
    pub fn read(folder: &Path) -> Result<Self> {
        let root = folder
            .canonicalize()
            .map_err(|cause| Error::usage(format!("cannot read {}: {cause}", folder.display())))?;
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(&root)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| entry.file_name() != ".git")
        {
            let entry = entry.context(format!("cannot read {}", folder.display()))?;
            if entry.file_type().is_file() {
                files.extend(
                    entry
                        .path()
                        .strip_prefix(&root)
                        .ok()
                        .and_then(Path::to_str)
                        .map(str::to_owned),
                );
            }
        }
        let top_folders = files
            .iter()
            .filter_map(|file| Some(format!("{}/", file.split_once('/')?.0)))
            .collect();
        let mut setup = Self {
            root,
            files,
            top_folders,
            manifests: Vec::new(),
            findings: Vec::new(),
            charts: Charts::default(),
            lent: None,
        };
        setup.read_manifests();
        if setup.manifests.is_empty() && setup.findings.is_empty() {
            return Err(Error::usage(format!(
                "{} has no Argo CD Application or ApplicationSet",
                folder.display()
            ))
            .hint("`fleetrender init DIR` writes a set-up"));
        }
        Ok(setup)
    }

    fn read_manifests(&mut self) {
        let charts: Vec<&str> = self
            .files
            .iter()
            .filter_map(|file| file.strip_suffix("Chart.yaml"))
            .collect();
        let is_candidate = |file: &&String| {
            is_yaml(file) && values_file(file).is_none() && !charts.iter().any(|chart| file.starts_with(chart))
        };
        for file in self.files.iter().filter(is_candidate) {
            let Some(text) = self.text(file).ok().filter(|text| text.contains("argoproj.io/")) else {
                continue;
            };
            match yaml::read_all(&text, Scalars::Typed) {
                Err(error) => self.findings.push(Finding::new(
                    "render",
                    file,
                    format!("it does not parse: {error}"),
                    "correct the YAML",
                )),
                Ok(documents) => {
                    let environment = file.split_once('/').map_or("", |(top, _)| top);
                    let environment = if matches!(environment, "app" | "apps") {
                        ""
                    } else {
                        environment
                    };
                    let is_argo =
                        |value: &Value| matches!(value.text_at("kind"), Some("Application" | "ApplicationSet"));
                    self.manifests
                        .extend(documents.into_iter().filter(is_argo).map(|value| Manifest {
                            file: file.clone(),
                            environment: environment.into(),
                            value,
                        }));
                }
            }
        }
    }

    pub fn text(&self, path: impl AsRef<Path>) -> Result<String, String> {
        decode(&std::fs::read(self.root.join(path)).map_err(|cause| cause.to_string())?)
    }

    /// The files of the first fleet in this set-up.
    pub fn own_values(&self) -> Vec<(FilePath, Vec<u8>)> {
        let first = self.files.iter().find_map(|file| fleet_of(file));
        let read = |file: &String| {
            Some((
                values_file(file)
                    .filter(|(folder, path)| Some(*folder) == first && path.is_generated())?
                    .1,
                std::fs::read(self.root.join(file)).ok()?,
            ))
        };
        self.files.iter().filter_map(read).collect()
    }

    /// By its settings file or, with none, by what its Applications read.
    pub fn file_settings(&self) -> FileSettings {
        let files = self
            .files
            .iter()
            .filter(|it| Path::new(it).ends_with("fleetrender.yaml"));
        let mut settings = files.filter_map(|file| Settings::from_file(&self.root.join(file)).ok());
        if let Some(settings) = settings.find(|it| it.files.layout == Layout::Tenant) {
            return settings.files;
        }
        let folder = format!("/{}/", FilePath::TENANTS);
        let names_folder = |manifest: &Manifest| yaml::write::document(&manifest.value).contains(&folder);
        let layout = match self.manifests.iter().any(names_folder) && !self.manifests.iter().any(reads_batches) {
            true => Layout::Tenant,
            false => Layout::Batch,
        };
        FileSettings {
            layout,
            stop_values: None,
        }
    }

    /// Whether a path on disk is of a stand-in for the set-up's own files.
    pub fn is_lent(&self, path: &Path) -> bool {
        self.lent.as_ref().is_some_and(|(folder, _)| path.starts_with(folder))
    }

    pub fn lend_values(&mut self, files: &[(FilePath, Vec<u8>)]) -> Result<()> {
        const ACTIVITY: &str = "cannot write to the temporary folder";
        let folder = TempDir::new().context(ACTIVITY)?;
        for (path, bytes) in files {
            let path = folder.path().join(path.text());
            path.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .context(ACTIVITY)?;
            std::fs::write(path, bytes).context(ACTIVITY)?;
        }
        self.lent = Some((folder, files.iter().map(|(path, _)| path.clone()).collect()));
        Ok(())
    }

    /// Where a path in a manifest may start.
    fn bases(&self, environment: &str) -> impl Iterator<Item = String> {
        let own = (!environment.is_empty()).then(|| format!("{environment}/"));
        own.into_iter()
            .chain([String::new()])
            .chain(self.top_folders.iter().cloned())
    }

    /// The files that a generator's pattern matches, as paths in their repository. As in Argo CD, `*` crosses `/`.
    pub fn glob(&self, environment: &str, pattern: &str) -> Vec<String> {
        let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        let expression = regex::escape(pattern)
            .replace(r"\*\*/", ".*")
            .replace(r"\*", ".*")
            .replace(r"\?", ".")
            .replace(r"\[", "[")
            .replace(r"\]", "]");
        let Ok(expression) = regex::Regex::new(&format!("^{expression}$")) else {
            return Vec::new();
        };
        let folder = pattern.rfind("clusters/").map(|at| &pattern[..at]);
        for base in self.bases(environment) {
            let files: Vec<&str> = self.files.iter().filter_map(|file| file.strip_prefix(&base)).collect();
            let found: Vec<String> = files
                .iter()
                .filter(|file| expression.is_match(file))
                .map(|file| (*file).to_owned())
                .collect();
            if !found.is_empty() || folder.is_some() && files.iter().any(|file| fleet_of(file) == folder) {
                return found;
            }
        }
        let lent = self
            .lent
            .iter()
            .flat_map(|(_, files)| files)
            .filter_map(|path| Some(format!("{}{}", folder?, path.text())));
        lent.filter(|file| expression.is_match(file)).collect()
    }

    /// Where a path in a manifest is on disk. Nothing outside the folder is ever found.
    pub fn find(&self, environment: &str, path: &str) -> Option<PathBuf> {
        let path = path.trim_start_matches('/');
        let inside = |base: String| {
            self.root
                .join(base)
                .join(path)
                .canonicalize()
                .ok()
                .filter(|found| found.starts_with(&self.root))
        };
        let lent = || Some(self.lent.as_ref()?.0.path().join(values_file(path)?.1.text())).filter(|file| file.exists());
        self.bases(environment).find_map(inside).or_else(lent)
    }

    /// Whether a plain folder holds anything but Applications, which are checked by themselves.
    pub fn has_other_manifests(&self, folder: &Path) -> bool {
        let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
        let mut files = entries
            .map(|entry| self.relative(entry.path()))
            .filter(|file| is_yaml(file));
        files.any(|file| !self.manifests.iter().any(|manifest| manifest.file == file))
    }

    /// A path on disk as it is shown.
    pub fn relative(&self, path: &Path) -> String {
        let lent = self
            .lent
            .as_ref()
            .and_then(|(folder, _)| path.strip_prefix(folder.path()).ok());
        match lent {
            Some(lent) => format!("(stand-in)/{}", lent.display()),
            None => path.strip_prefix(&self.root).unwrap_or(path).display().to_string(),
        }
    }
}
