//! Which keys a chart's templates name.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::Regex;
use walkdir::WalkDir;

use super::helm::Chart;
use crate::gitops::own_chart::subcharts;
use crate::support::folder::read_text;

static ACTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?s)\{\{.*?\}\}").expect("a valid pattern"));
/// The last step of `.Values.image.tag`, or a key in quotes as `index` takes it.
static NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\.(\w+)[^.\w]|"([^"]+)""#).expect("a valid pattern"));

pub struct Mentions {
    names: HashSet<String>,
    /// Their templates may be in archives, so any key under one may be read.
    subcharts: HashSet<String>,
}

impl Mentions {
    pub fn read(charts: &[Chart]) -> Self {
        let files = charts.iter().flat_map(|chart| WalkDir::new(&chart.folder)).flatten();
        let mut names = HashSet::new();
        for text in files.filter_map(|file| read_text(file.path()).ok()) {
            let found = ACTION.find_iter(&text).flat_map(|it| NAME.captures_iter(it.as_str()));
            names.extend(found.filter_map(|it| Some(it.get(1).or(it.get(2))?.as_str().to_owned())));
        }
        let mut subcharts = HashSet::from_iter(charts.iter().flat_map(|chart| subcharts(&chart.folder)));
        if !subcharts.is_empty() {
            subcharts.insert("global".into());
        }
        Self { names, subcharts }
    }

    /// Whether a template names the last of these keys, or takes a map above it whole.
    pub fn may_read(&self, keys: &[String]) -> bool {
        keys.first().is_some_and(|key| self.subcharts.contains(key)) || keys.iter().any(|key| self.names.contains(key))
    }
}
