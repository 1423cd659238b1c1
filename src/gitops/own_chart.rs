//! `init --chart`: what a team's own chart says of how to deploy it, judge its values and stop it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::init::{check_url, is_plain};
use super::remote_chart::{OCI, RemoteChart};
use crate::core::compose::{EntrySchema, chart_defaults};
use crate::support::error::{Context, Error, Result};
use crate::support::folder::read_text;
use crate::values::yaml::{self, Map, Number, Scalars, Value};

const SCHEMA: &str = "values.schema.json";
const DEFAULTS: &str = "values.yaml";
/// Has those two files of a chart that is in another repository.
const SCHEMA_COPY: &str = "chart-schema";

/// As the command line gives it.
pub struct ChartRequest<'a> {
    pub chart: &'a str,
    pub version: Option<&'a str>,
    /// The git repository that has its folder, if that is not the fleet's.
    pub git_url: Option<&'a str>,
    /// In place of those that its defaults suggest.
    pub stop_values: Option<&'a Map>,
    pub fleet_url: &'a str,
    pub fleet_branch: &'a str,
}

pub struct OwnChart {
    /// The key `chart` of the values of argo-source/applications.
    pub source: Map,
    /// From the root of the repository.
    pub schema: Option<String>,
    /// What would scale it to zero, by the usual names. Empty if it has none of them.
    pub stop_values: Map,
    /// Where its values name an image, for `rollout.keys`. Never empty.
    pub image_keys: Vec<String>,
    /// To be written in the repository.
    pub copies: BTreeMap<PathBuf, Vec<u8>>,
    /// What the user should know.
    pub notes: Vec<String>,
}

impl ChartRequest<'_> {
    /// `root` is the fleet's repository, which need not exist yet.
    pub async fn read(&self, root: &Path) -> Result<OwnChart> {
        if self.version.is_some_and(|it| it.is_empty() || !is_plain(it)) {
            return Err(Error::usage(
                "--chart-version: expected a version such as 1.4.2, or a git tag",
            ));
        }
        if self.chart.contains("://") {
            return self.read_remote().await;
        }
        let candidates = [PathBuf::from(self.chart), root.join(self.chart)];
        let Some(folder) = candidates.iter().find(|it| it.join("Chart.yaml").is_file()) else {
            return Err(Error::usage(format!("--chart: {} has no Chart.yaml", self.chart)).hint(
                "name the folder of an unpacked chart, or its address, such as https://charts.example.com/wiki \
                 or oci://registry.example.com/charts/wiki",
            ));
        };
        let folder = folder.canonicalize().context("--chart")?;
        match self.git_url.filter(|url| *url != self.fleet_url) {
            Some(url) => self.read_in_other_repository(&folder, url),
            None => self.read_in_fleet(&folder, root),
        }
    }

    fn read_in_fleet(&self, folder: &Path, root: &Path) -> Result<OwnChart> {
        if self.version.is_some() {
            return Err(Error::usage(
                "--chart-version: Argo CD reads a chart in the fleet's repository only from the fleet's branch",
            )
            .hint("leave it out, or keep the chart in another repository and name that with --chart-repo-url"));
        }
        let mut chart = OwnChart::new(self.stop_values);
        let real_root = root.canonicalize().ok();
        let path = match real_root.and_then(|root| folder.strip_prefix(root).ok()) {
            Some(path) if path.as_os_str().is_empty() => {
                return Err(
                    Error::usage("the chart would hold the fleet's files, and Helm would read them all")
                        .hint("move the chart to a folder of its own, such as charts/app"),
                );
            }
            Some(path) => plain_path(path)?,
            None => {
                let path = plain_path(&Path::new("charts").join(folder.file_name().unwrap_or_default()))?;
                chart.copy_folder(folder, &path)?;
                let is_same =
                    |(file, bytes): (&PathBuf, &Vec<u8>)| fs::read(root.join(file)).is_ok_and(|it| it == *bytes);
                if root.join(&path).exists() && !chart.copies.iter().all(is_same) {
                    return Err(
                        Error::usage(format!("--chart: the repository has another chart in {path}"))
                            .hint("name that one, or copy yours into the repository under another name"),
                    );
                }
                let note = format!("The chart is copied to {path}, since Argo CD must find it in the repository.");
                chart.notes.push(note);
                path
            }
        };
        chart.source = source(self.fleet_url, "path", &path, self.fleet_branch);
        if chart.read_values(folder)? {
            chart.schema = Some(format!("{path}/{SCHEMA}"));
        }
        Ok(chart)
    }

    fn read_in_other_repository(&self, folder: &Path, url: &str) -> Result<OwnChart> {
        check_url(url).map_err(|error| error.during("--chart-repo-url"))?;
        let Some(checkout) = folder.ancestors().find(|it| it.join(".git").exists()) else {
            return Err(
                Error::usage(format!("--chart: {} is not in a git checkout", self.chart))
                    .hint("with --chart-repo-url, name the chart's folder in a clone of that repository"),
            );
        };
        let path = plain_path(folder.strip_prefix(checkout).unwrap_or(folder))?;
        let path = if path.is_empty() { "." } else { &path };
        let mut chart = OwnChart::new(self.stop_values);
        chart.source = source(url, "path", path, self.version.unwrap_or("HEAD"));
        chart.copy_schema(folder)?;
        Ok(chart)
    }

    async fn read_remote(&self) -> Result<OwnChart> {
        if self.git_url.is_some() {
            return Err(Error::usage("--chart-repo-url is for a chart in a folder").hint("leave it out"));
        }
        let remote = self.remote()?;
        let temporary = TempDir::new().context("cannot write to the temporary folder")?;
        let pulled = remote.pull(temporary.path()).await;
        let mut chart = OwnChart::new(self.stop_values);
        let version = match (pulled.unwrap_or_else(|error| Err(error.message)), &remote.version) {
            (Ok(folder), _) => {
                chart.copy_schema(&folder)?;
                version_of(&folder)?
            }
            (Err(problem), Some(version)) => {
                let note = format!("Helm cannot fetch {remote}, so source.schema is not set: {problem}");
                chart.notes.push(note);
                version.clone()
            }
            (Err(problem), None) => {
                return Err(Error::failed(format!("Helm cannot fetch {remote}: {problem}"))
                    .hint("check its address, or give --chart-version to go on without it"));
            }
        };
        chart.source = source(&remote.repository, "name", &remote.name, &version);
        Ok(chart)
    }

    /// Errors never quote the address.
    fn remote(&self) -> Result<RemoteChart> {
        let wrong = || {
            Error::usage("--chart: expected a repository's URL with the chart's name at its end")
                .hint("such as https://charts.example.com/wiki or oci://registry.example.com/charts/wiki")
        };
        let url = url::Url::parse(self.chart).map_err(|_| wrong())?;
        if url.password().is_some() || !url.username().is_empty() {
            return Err(
                Error::usage("--chart: the URL holds credentials, which would be committed")
                    .hint("leave them out, and give them to Argo CD as a Secret"),
            );
        }
        let is_file = [".tgz", ".git", ".yaml"].iter().any(|it| self.chart.ends_with(it));
        let has_known_scheme = ["https://", "http://", OCI].iter().any(|it| self.chart.starts_with(it));
        if is_file || !has_known_scheme || !is_plain(self.chart) || url.query().is_some() {
            return Err(wrong());
        }
        let mut remote = RemoteChart::at(self.chart, self.version).ok_or_else(wrong)?;
        if let Some((name, tag)) = remote.name.clone().split_once(':') {
            if name.contains('@') || self.version.is_some_and(|version| version != tag) {
                return Err(Error::usage(
                    "--chart: give one version, as a tag or with --chart-version",
                ));
            }
            (remote.name, remote.version) = (name.into(), Some(tag.into()));
        }
        Ok(remote)
    }
}

impl OwnChart {
    fn new(stop_values: Option<&Map>) -> Self {
        Self {
            source: Map::new(),
            schema: None,
            stop_values: stop_values.cloned().unwrap_or_default(),
            image_keys: vec!["image".into()],
            copies: BTreeMap::new(),
            notes: Vec::new(),
        }
    }

    /// Finds its images, and how to stop it. Returns whether it has a schema that can serve as `source.schema`.
    fn read_values(&mut self, folder: &Path) -> Result<bool> {
        let read = |name| {
            Some(folder.join(name))
                .filter(|it| it.exists())
                .map(|it| read_text(&it))
        };
        let defaults_text = read(DEFAULTS).transpose()?.unwrap_or_default();
        let defaults = match chart_defaults(&defaults_text) {
            Ok(defaults) => defaults,
            Err(problem) => {
                self.notes.push(format!(
                    "The chart's {DEFAULTS} can't be read, so no setting comes from it: {problem}"
                ));
                return Ok(false);
            }
        };
        if self.stop_values.is_empty() {
            self.stop_values = usual_stop_values(&defaults);
        }
        match image_keys(&defaults, 3) {
            keys if keys.is_empty() => {
                let note = "The chart has no value `image`. Put the key of its version in rollout.keys, or upgrades get no waves.";
                self.notes.push(note.into());
            }
            keys => self.image_keys = keys,
        }

        let Some(text) = read(SCHEMA).transpose()? else {
            return Ok(false);
        };
        let schema = check_needs_no_subchart(&text, folder).and_then(|()| EntrySchema::parse(&text));
        let schema = match schema.and_then(|it| it.over_defaults(&defaults_text)) {
            Ok(schema) => schema,
            Err(problem) => {
                self.notes.push(format!(
                    "source.schema is not set, since the chart's {SCHEMA} can't be used: {problem}"
                ));
                return Ok(false);
            }
        };
        if let Err(problem) = schema.check_overlay(&self.stop_values) {
            self.notes.push(format!("files.stopped is not set, since {problem}"));
            self.stop_values.clear();
        }
        Ok(true)
    }

    fn copy_schema(&mut self, folder: &Path) -> Result<()> {
        if !self.read_values(folder)? {
            return Ok(());
        }
        for name in [SCHEMA, DEFAULTS].into_iter().filter(|it| folder.join(it).exists()) {
            let text = read_text(&folder.join(name))?;
            self.copies.insert(Path::new(SCHEMA_COPY).join(name), text.into_bytes());
        }
        self.schema = Some(format!("{SCHEMA_COPY}/{SCHEMA}"));
        let note = format!("{SCHEMA_COPY}/ has the chart's schema and defaults. Replace them when you upgrade it.");
        self.notes.push(note);
        Ok(())
    }

    fn copy_folder(&mut self, folder: &Path, to: &str) -> Result<()> {
        let activity = format!("cannot read {}", folder.display());
        let entries = WalkDir::new(folder).follow_links(true).into_iter();
        for entry in entries.filter_entry(|entry| entry.file_name() != ".git") {
            let entry = entry.context(&activity)?;
            if let (true, Ok(path)) = (entry.file_type().is_file(), entry.path().strip_prefix(folder)) {
                let bytes = fs::read(entry.path()).context(&activity)?;
                self.copies.insert(Path::new(to).join(path), bytes);
            }
        }
        Ok(())
    }
}

fn source(url: &str, key: &str, chart: &str, version: &str) -> Map {
    let members = [("repoURL", url), (key, chart), ("version", version)];
    Map::from(members.map(|(key, text)| (key.to_owned(), text.into())))
}

/// It goes into YAML, and into an annotation that `;` divides.
fn plain_path(path: &Path) -> Result<String> {
    let text = path.to_str().filter(|it| is_plain(it) && !it.contains(';'));
    text.map(str::to_owned).ok_or_else(|| {
        Error::usage(format!("--chart: Argo CD can't be given the path {}", path.display()))
            .hint("rename the folder, with only letters, digits, dashes and dots")
    })
}

fn version_of(folder: &Path) -> Result<String> {
    let about = yaml::read(&read_text(&folder.join("Chart.yaml"))?, Scalars::Text).context("Chart.yaml")?;
    let version = about.text_at("version").map(str::to_owned);
    version.ok_or_else(|| Error::failed("the chart's Chart.yaml has no version"))
}

/// The keys under which a chart gives values to its subcharts.
pub fn subcharts(folder: &Path) -> Vec<String> {
    let about = read_text(&folder.join("Chart.yaml")).ok();
    let about = about.and_then(|text| yaml::read(&text, Scalars::Text).ok());
    let declared = about.iter().flat_map(|it| it.items_at("dependencies"));
    let declared = declared.filter_map(|it| it.text_at("alias").or(it.text_at("name")));
    let unpacked = fs::read_dir(folder.join("charts")).into_iter().flatten().flatten();
    let unpacked = unpacked
        .filter(|it| it.path().is_dir())
        .filter_map(|it| it.file_name().into_string().ok());
    declared.map(str::to_owned).chain(unpacked).collect()
}

/// Helm judges a subchart's values over that subchart's defaults too. Without those, good rows would be held.
fn check_needs_no_subchart(schema: &str, folder: &Path) -> Result<(), String> {
    let schema: serde_json::Value = serde_json::from_str(schema).unwrap_or_default();
    let is_needed = |name: &String| {
        let own_rules = schema["properties"][name].to_string();
        let is_required = schema["required"]
            .as_array()
            .is_some_and(|it| it.contains(&name.as_str().into()));
        is_required || own_rules.contains("\"required\"") || own_rules.contains("\"$ref\"")
    };
    match subcharts(folder).into_iter().find(is_needed) {
        Some(name) => Err(format!("it may require values that come from the subchart {name}")),
        None => Ok(()),
    }
}

/// The dotted paths of the keys named `image`, down to this depth.
fn image_keys(defaults: &Map, depth: usize) -> Vec<String> {
    let mut keys = Vec::new();
    let is_plain_key = |key: &str| {
        key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    };
    for (key, value) in defaults.iter().filter(|(key, _)| is_plain_key(key)) {
        match value {
            _ if key == "image" => keys.push(key.clone()),
            Value::Map(inner) if depth > 1 => {
                keys.extend(
                    image_keys(inner, depth - 1)
                        .into_iter()
                        .map(|path| format!("{key}.{path}")),
                );
            }
            _ => {}
        }
    }
    keys
}

fn usual_stop_values(defaults: &Map) -> Map {
    let zero = Number::parse("0").map_or(Value::Null, Value::Number);
    let counts = ["replicaCount", "replicas"].into_iter();
    let counts = counts.filter(|key| matches!(defaults.get(*key), Some(Value::Number(_))));
    let mut values = Map::from_iter(counts.map(|key| (key.to_owned(), zero.clone())));
    // An autoscaler would start it again.
    for key in ["autoscaling", "hpa"] {
        if !values.is_empty() && defaults.get(key).is_some_and(|it| it.get("enabled").is_some()) {
            let off = Map::from([("enabled".to_owned(), Value::Bool(false))]);
            values.insert(key.into(), Value::Map(off));
        }
    }
    values
}
