//! Rendering a values file's Applications again, with other values in its place.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use super::applications::Application;
use super::helm::{self, Chart, Object};
use super::setup::Setup;
use crate::support::error::{Context, Result};
use crate::values::yaml::{Map, Number, Value, write};

/// Each costs two runs of Helm, and each tenant may have keys of its own.
const MAX_TRIALS: usize = 100;

pub struct Subject<'a> {
    /// On disk.
    pub file: &'a Path,
    pub values: Map,
    pub applications: Vec<&'a Application>,
    pub charts: &'a [Chart],
}

/// The objects, or Helm's complaint.
type Rendering = Result<Vec<Object>, String>;

pub struct Trials<'a> {
    setup: &'a Setup,
    /// Each question is put to a chart once.
    asked: HashSet<(Vec<Chart>, String)>,
    /// What could not be tried.
    pub gaps: BTreeSet<String>,
}

impl<'a> Trials<'a> {
    pub fn new(setup: &'a Setup) -> Self {
        Self {
            setup,
            asked: HashSet::new(),
            gaps: BTreeSet::new(),
        }
    }

    /// True only if a trial has shown it.
    pub async fn renders_the_same(&mut self, subject: &Subject<'_>, question: &str, other: &Map) -> Result<bool> {
        let Some((before, Ok(after))) = self.compare(subject, question, other).await? else {
            return Ok(false);
        };
        let manifest = |object: Object| object.manifest;
        Ok(before.into_iter().map(manifest).eq(after.into_iter().map(manifest)))
    }

    /// What the file's own values give, and what the others do. None if that was not tried.
    pub async fn compare(
        &mut self,
        subject: &Subject<'_>,
        question: &str,
        other: &Map,
    ) -> Result<Option<(Vec<Object>, Rendering)>> {
        if *other == subject.values || !self.asked.insert((subject.charts.to_vec(), question.to_owned())) {
            return Ok(None);
        }
        let chart = &subject.charts[0].shown;
        if self.asked.len() > MAX_TRIALS {
            let gap = format!("whether {chart} deploys every tenant and reads every key, past {MAX_TRIALS} trials");
            self.gaps.insert(gap);
            return Ok(None);
        }
        match self.render(subject, &subject.values).await? {
            Ok(before) => Ok(Some((before, self.render(subject, other).await?))),
            Err(complaint) => {
                self.gaps.insert(format!(
                    "whether {chart} reads its values, since Helm fails: {complaint}"
                ));
                Ok(None)
            }
        }
    }

    async fn render(&self, subject: &Subject<'_>, values: &Map) -> Result<Rendering> {
        const ACTIVITY: &str = "cannot write to the temporary folder";
        let replacement = tempfile::NamedTempFile::new().context(ACTIVITY)?;
        std::fs::write(&replacement, write::document(&Value::Map(values.clone()))).context(ACTIVITY)?;
        let mut objects = Vec::new();
        for application in &subject.applications {
            match helm::render_with(self.setup, application, [subject.file, replacement.path()]).await? {
                Ok(rendered) => objects.extend(rendered),
                Err(complaint) => return Ok(Err(complaint)),
            }
        }
        Ok(Ok(objects))
    }
}

/// The same, but each scalar at or under these paths is another of its type.
pub fn with_other_values(values: &Map, paths: &[Vec<String>]) -> Map {
    let mut other = values.clone();
    paths.iter().for_each(|keys| change_at(&mut other, keys));
    other
}

fn change_at(values: &mut Map, keys: &[String]) {
    match (keys, keys.first().and_then(|key| values.get_mut(key))) {
        ([_], Some(value)) => change(value),
        ([_, rest @ ..], Some(Value::Map(inner))) => change_at(inner, rest),
        _ => {}
    }
}

fn change(value: &mut Value) {
    match value {
        Value::Null => {}
        Value::Bool(is_on) => *is_on = !*is_on,
        Value::Number(number) => {
            let other = if number.as_str() == "7" { "8" } else { "7" };
            *value = Number::parse(other).map_or(Value::Null, Value::Number);
        }
        Value::String(text) => text.insert(0, 'x'),
        Value::List(items) => items.iter_mut().for_each(change),
        Value::Map(map) => map.values_mut().for_each(change),
    }
}
