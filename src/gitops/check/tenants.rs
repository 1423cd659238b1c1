//! Whether the charts deploy each tenant, and read its values.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::Finding;
use super::applications::Application;
use super::helm::{self, Object, Rendered};
use super::setup::{Setup, values_file};
use crate::core::compose::chart_defaults;
use crate::core::layout::{FilePath, Listing, format};
use crate::core::tenant::{LIVE, TenantId};
use crate::support::error::{Context, Result};
use crate::values::yaml::{self, Map, Number, Value, write};

/// Each costs a run of Helm, and each tenant may have keys of its own.
const MAX_TRIALS: usize = 100;

/// What becomes of one file of values.
struct Use {
    path: FilePath,
    tenants: Vec<(TenantId, Listing)>,
    /// The live ones for which nothing has been rendered so far.
    undeployed: BTreeSet<TenantId>,
    /// Each Application that is made from it or reads it, by its place in the list of all.
    applications: Vec<usize>,
    /// Of those that read it.
    charts: Vec<(PathBuf, String)>,
    is_in_doubt: bool,
}

/// By the file's path on disk.
#[derive(Default)]
pub struct Uses(BTreeMap<PathBuf, Use>);

impl Uses {
    pub fn add(&mut self, setup: &Setup, (index, application): (usize, &Application), rendered: &Rendered) {
        let origin = application.generated_from.as_ref();
        let origin = origin.and_then(|it| setup.find(&application.environment, it));
        for file in BTreeSet::from_iter(rendered.values_files.iter().chain(&origin)) {
            if !self.0.contains_key(file) {
                self.0.extend(Use::read(file).map(|it| (file.clone(), it)));
            }
            let Some(used) = self.0.get_mut(file) else { continue };
            used.applications.push(index);
            used.is_in_doubt |= rendered.is_incomplete;
            if rendered.values_files.contains(file) {
                used.charts.extend(rendered.charts.iter().cloned());
            }
            for (tenant, listing) in &used.tenants {
                if used.undeployed.contains(tenant) && is_deployed(tenant, listing, &rendered.objects) {
                    used.undeployed.remove(tenant);
                }
            }
        }
    }

    pub async fn check(&self, setup: &Setup, applications: &[Application]) -> Result<Vec<Finding>> {
        let mut trials = Trials {
            setup,
            applications,
            made: HashSet::new(),
        };
        let mut findings = Vec::new();
        for (file, used) in self.0.iter().filter(|(_, it)| !it.is_in_doubt) {
            let application = &applications[used.applications[0]];
            let shown = setup.relative(file);
            let found = match used.charts.first() {
                None => vec![Finding::new(
                    "ignores-values",
                    &application.file,
                    format!("its Application gives {shown} to no chart"),
                    "add that file to the source's helm.valueFiles",
                )],
                Some((_, chart)) if !used.undeployed.is_empty() => used.undeployed_findings(chart, &shown),
                Some((_, chart)) => trials.find_ignored(file, used, chart).await?,
            };
            findings.extend(found.into_iter().map(|finding| finding.of(application)));
        }
        Ok(findings)
    }
}

impl Use {
    /// None unless it is a readable file of ours with tenants' values.
    fn read(file: &Path) -> Option<Self> {
        let (_, path) = values_file(file.to_str()?).filter(|(_, path)| !path.is_networking())?;
        let tenants = format::parse(&path, &std::fs::read(file).ok()?).ok()?;
        let live = tenants.iter().filter(|(_, listing)| &*listing.state == LIVE);
        Some(Self {
            undeployed: live.map(|(tenant, _)| tenant.clone()).collect(),
            path,
            tenants,
            applications: Vec::new(),
            charts: Vec::new(),
            is_in_doubt: false,
        })
    }

    fn undeployed_findings(&self, chart: &str, file: &str) -> Vec<Finding> {
        let fix = match self.path.namespace() {
            Some(_) => "look for a switch in the chart that the tenant's values leave off",
            None => "loop over .Values.tenants or, for a chart that deploys one tenant, use files.layout: tenant",
        };
        let finding = |tenant: &TenantId| Finding {
            object: Some(format!("tenant {tenant}")),
            ..Finding::new(
                "renders-nothing",
                chart,
                format!("it renders nothing for {tenant}, of {file}"),
                fix,
            )
        };
        self.undeployed.iter().map(finding).collect()
    }
}

/// A batch's chart may put a tenant anywhere, so an object that only names the tenant counts too.
fn is_deployed(tenant: &TenantId, listing: &Listing, objects: &[Object]) -> bool {
    let mut objects = objects.iter().filter(|it| it.id.kind != "Namespace");
    if listing.file.namespace().is_some() {
        return objects.next().is_some();
    }
    let names_it = |object: &Object| {
        let text = write::document(&object.manifest);
        has_word(&text, tenant.as_str()) || has_word(&text, &listing.namespace)
    };
    objects.clone().any(|it| it.id.namespace == *listing.namespace) || objects.any(names_it)
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

/// Renders with other values, and sees whether anything changes.
struct Trials<'a> {
    setup: &'a Setup,
    applications: &'a [Application],
    /// Each is the charts, and the keys that were changed.
    made: HashSet<(Vec<PathBuf>, Vec<Vec<String>>)>,
}

impl Trials<'_> {
    async fn find_ignored(&mut self, file: &Path, used: &Use, chart: &str) -> Result<Vec<Finding>> {
        let shown = self.setup.relative(file);
        let finding = |what: &str, fix: &str| {
            Finding::new(
                "ignores-values",
                chart,
                format!("it renders the same whatever {what}"),
                fix,
            )
        };
        let Ok(mut values) = self.setup.text(file).and_then(|text| chart_defaults(&text)) else {
            return Ok(Vec::new());
        };
        if used.path.namespace().is_none() {
            // A sample's keys need not be those of this chart.
            let is_real = !self.setup.is_lent(file);
            let ignores = is_real
                && self
                    .is_ignored(file, used, &values, &batch_keys(used), Vec::new())
                    .await?;
            let what = format!("values the tenants of {shown} have");
            let fix = "read each tenant's values under .Values.tenants, by the names of the query's columns";
            return Ok(Vec::from_iter(ignores.then(|| finding(&what, fix))));
        }

        let defaults = self.defaults(used);
        if values.is_empty() && self.setup.is_lent(file) {
            values = defaults.clone();
        }
        let all = Vec::from_iter(values.keys().map(|key| vec![key.clone()]));
        if self.is_ignored(file, used, &values, &all, all.clone()).await? {
            let fix = "name the query's columns as the chart names its values, and have its templates read .Values";
            return Ok(vec![finding(&format!("values {shown} has"), fix)]);
        }
        // A key that the chart knows may only wait for a switch. One that it does not know is most likely misspelt.
        let mut findings = Vec::new();
        for keys in unknown_keys(&values, &defaults) {
            let key = keys.join(".");
            let keys = vec![keys];
            if self.is_ignored(file, used, &values, &keys, keys.clone()).await? {
                let fix = format!("correct the name `{key}` in the query, the layers or files.stopped");
                findings.push(finding(&format!("`{key}` is in {shown}"), &fix));
            }
        }
        Ok(findings)
    }

    fn defaults(&self, used: &Use) -> Map {
        let mut defaults = Map::new();
        for (chart, _) in &used.charts {
            let text = self.setup.text(chart.join("values.yaml"));
            yaml::merge(
                &mut defaults,
                text.and_then(|it| chart_defaults(&it)).unwrap_or_default(),
            );
        }
        defaults
    }

    /// Whether a change of these keys changes no object. False if a trial of this `kind` has been made already.
    async fn is_ignored(
        &mut self,
        file: &Path,
        used: &Use,
        values: &Map,
        keys: &[Vec<String>],
        kind: Vec<Vec<String>>,
    ) -> Result<bool> {
        let mut changed = values.clone();
        keys.iter().for_each(|keys| change_at(&mut changed, keys));
        let charts = Vec::from_iter(used.charts.iter().map(|(chart, _)| chart.clone()));
        if changed == *values || self.made.len() >= MAX_TRIALS || !self.made.insert((charts, kind)) {
            return Ok(false);
        }
        for application in used.applications.iter().map(|index| &self.applications[*index]) {
            let before = self.output(application, file, values).await?;
            if before.is_none() || before != self.output(application, file, &changed).await? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn output(&self, application: &Application, file: &Path, values: &Map) -> Result<Option<String>> {
        const ACTIVITY: &str = "cannot write to the temporary folder";
        let replacement = tempfile::NamedTempFile::new().context(ACTIVITY)?;
        std::fs::write(&replacement, write::document(&Value::Map(values.clone()))).context(ACTIVITY)?;
        helm::output_with(self.setup, application, [file, replacement.path()]).await
    }
}

/// The ways to each value of each tenant of a batch file.
fn batch_keys(used: &Use) -> Vec<Vec<String>> {
    let of_tenant = |(tenant, listing): &(TenantId, Listing)| {
        let keys = listing.values.for_chart().into_keys();
        Vec::from_iter(keys.map(|key| vec!["tenants".to_owned(), tenant.as_str().to_owned(), key]))
    };
    used.tenants.iter().flat_map(of_tenant).collect()
}

/// The ways to the keys that the defaults lack. Any key may go into a map that is empty there.
fn unknown_keys(values: &Map, defaults: &Map) -> Vec<Vec<String>> {
    let mut unknown = Vec::new();
    for (key, value) in values {
        match (value, defaults.get(key)) {
            (_, None) => unknown.push(vec![key.clone()]),
            (Value::Map(values), Some(Value::Map(defaults))) if !defaults.is_empty() => {
                let inside = unknown_keys(values, defaults).into_iter();
                unknown.extend(inside.map(|keys| [vec![key.clone()], keys].concat()));
            }
            _ => {}
        }
    }
    unknown
}

fn change_at(values: &mut Map, keys: &[String]) {
    match (keys, keys.first().and_then(|key| values.get_mut(key))) {
        ([_], Some(value)) => change(value),
        ([_, rest @ ..], Some(Value::Map(inner))) => change_at(inner, rest),
        _ => {}
    }
}

/// Each scalar becomes another of its type.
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
