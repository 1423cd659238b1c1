//! Whether the charts deploy each tenant, read its values, and can stop it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Finding;
use super::applications::Application;
use super::helm::{Chart, Object, Rendered};
use super::mentions::Mentions;
use super::setup::{Setup, values_file};
use super::trials::{Subject, Trials, with_other_values};
use crate::core::compose::chart_defaults;
use crate::core::layout::{FilePath, Listing, format};
use crate::core::tenant::{LIVE, TenantId, Values};
use crate::support::error::Result;
use crate::values::yaml::{self, Map, Value};

/// One file of tenants' values, with what has been rendered from it.
struct ValuesFile {
    path: FilePath,
    live_tenants: Vec<(TenantId, Listing)>,
    /// Those of them for which no object has been seen.
    unseen: BTreeSet<TenantId>,
    /// Each Application that is made from it or reads it, by its place in the list of all.
    applications: Vec<usize>,
    /// Those that are given the file.
    charts: Vec<Chart>,
    /// Whether one of the Applications could not be rendered.
    is_incomplete: bool,
}

/// By their paths on disk.
#[derive(Default)]
pub struct ValuesFiles(BTreeMap<PathBuf, ValuesFile>);

impl ValuesFiles {
    pub fn add(&mut self, setup: &Setup, (index, application): (usize, &Application), rendered: &Rendered) {
        let origin = application.generated_from.as_ref();
        let origin = origin.and_then(|it| setup.find(&application.environment, it));
        for on_disk in BTreeSet::from_iter(rendered.values_files.iter().chain(&origin)) {
            if !self.0.contains_key(on_disk) {
                self.0.extend(ValuesFile::read(on_disk).map(|it| (on_disk.clone(), it)));
            }
            let Some(file) = self.0.get_mut(on_disk) else { continue };
            file.applications.push(index);
            file.is_incomplete |= rendered.is_incomplete;
            if rendered.values_files.contains(on_disk) {
                file.charts.extend(rendered.charts.iter().cloned());
            }
            for (tenant, listing) in &file.live_tenants {
                if rendered.objects.iter().any(|object| is_for(object, listing)) {
                    file.unseen.remove(tenant);
                }
            }
        }
    }

    pub async fn check(
        &self,
        setup: &Setup,
        applications: &[Application],
        not_checked: &mut BTreeSet<String>,
    ) -> Result<Vec<Finding>> {
        let mut inquiry = Inquiry {
            setup,
            trials: Trials::new(setup),
            stop_values: setup.file_settings().stop_values.as_ref().map(Values::to_map),
            mentions: BTreeMap::new(),
        };
        let mut findings = Vec::new();
        for (on_disk, file) in self.0.iter().filter(|(_, it)| !it.is_incomplete) {
            let Ok(values) = setup.text(on_disk).and_then(|text| chart_defaults(&text)) else {
                continue;
            };
            let subject = Subject {
                file: on_disk,
                values,
                applications: Vec::from_iter(file.applications.iter().map(|index| &applications[*index])),
                charts: &file.charts,
            };
            let found = inquiry.judge(file, &subject).await?;
            findings.extend(found.into_iter().map(|finding| finding.of(subject.applications[0])));
        }
        not_checked.extend(inquiry.trials.gaps);
        Ok(findings)
    }
}

impl ValuesFile {
    /// None unless it is a readable file of ours.
    fn read(on_disk: &Path) -> Option<Self> {
        let (_, path) = values_file(on_disk.to_str()?).filter(|(_, path)| !path.is_networking())?;
        let mut live_tenants = format::parse(&path, &std::fs::read(on_disk).ok()?).ok()?;
        live_tenants.retain(|(_, listing)| &*listing.state == LIVE);
        Some(Self {
            path,
            unseen: live_tenants.iter().map(|(tenant, _)| tenant.clone()).collect(),
            live_tenants,
            applications: Vec::new(),
            charts: Vec::new(),
            is_incomplete: false,
        })
    }
}

/// Whether the object is plainly a part of this tenant.
fn is_for(object: &Object, listing: &Listing) -> bool {
    match listing.file.namespace() {
        Some(_) => !matches!(&*object.id.kind, "Namespace" | "CustomResourceDefinition"),
        None => object.id.namespace == *listing.namespace,
    }
}

struct Inquiry<'a> {
    setup: &'a Setup,
    trials: Trials<'a>,
    stop_values: Option<Map>,
    mentions: BTreeMap<Vec<Chart>, Mentions>,
}

impl Inquiry<'_> {
    async fn judge(&mut self, file: &ValuesFile, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        if file.charts.is_empty() {
            return Ok(Vec::from_iter(self.find_unread_file(subject)));
        }
        let mut findings = self.find_undeployed(file, subject).await?;
        if !findings.is_empty() || file.live_tenants.is_empty() {
            return Ok(findings);
        }
        if file.path.namespace().is_none() {
            findings.extend(self.find_ignored_batch(file, subject).await?);
            return Ok(findings);
        }
        findings.extend(self.find_ignored_keys(subject).await?);
        findings.extend(self.find_idle_stop(subject).await?);
        Ok(findings)
    }

    fn finding(&self, subject: &Subject<'_>, code: &'static str, what: &str, fix: &str) -> Finding {
        let message = format!("{what}, for {}", self.setup.relative(subject.file));
        Finding::new(code, &subject.charts[0].shown, message, fix)
    }

    fn mentions(&mut self, charts: &[Chart]) -> &Mentions {
        let known = self.mentions.entry(charts.to_vec());
        known.or_insert_with(|| Mentions::read(charts))
    }

    /// An ApplicationSet can also hand the file's values on one by one.
    fn find_unread_file(&self, subject: &Subject<'_>) -> Option<Finding> {
        let mut sources = subject.applications.iter().flat_map(|it| it.sources());
        let keys = ["helm.parameters", "helm.values", "helm.valuesObject"];
        let has_values = sources.any(|source| keys.iter().any(|key| source.at(key).is_some()));
        let message = format!(
            "its Application gives {} to no chart",
            self.setup.relative(subject.file)
        );
        let fix = "add that file to the source's helm.valueFiles";
        (!has_values).then(|| Finding::new("ignores-values", &subject.applications[0].file, message, fix))
    }

    async fn find_undeployed(&mut self, file: &ValuesFile, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for tenant in &file.unseen {
            let fix = if file.path.namespace().is_some() {
                "look for a switch in the chart that the tenant's values leave off"
            } else {
                // A batch's chart may put a tenant's objects in any namespace.
                let mut without_it = subject.values.clone();
                if let Some(Value::Map(tenants)) = without_it.get_mut("tenants") {
                    tenants.remove(tenant.as_str());
                }
                let question = format!("whether it deploys {tenant}");
                if !self.trials.renders_the_same(subject, &question, &without_it).await? {
                    continue;
                }
                "loop over .Values.tenants or, for a chart that deploys one tenant, use files.layout: tenant"
            };
            let what = format!("it renders nothing of {tenant}");
            findings.push(Finding {
                object: Some(format!("tenant {tenant}")),
                ..self.finding(subject, "renders-nothing", &what, fix)
            });
        }
        Ok(findings)
    }

    async fn find_ignored_batch(&mut self, file: &ValuesFile, subject: &Subject<'_>) -> Result<Option<Finding>> {
        // A sample's keys need not be those of this chart.
        if self.setup.is_lent(subject.file) {
            return Ok(None);
        }
        let mut paths = Vec::new();
        for (tenant, listing) in &file.live_tenants {
            for (keys, _) in yaml::leaves(&listing.values.for_chart(), &[]) {
                if self.mentions(subject.charts).may_read(&keys) {
                    return Ok(None);
                }
                paths.push([vec!["tenants".to_owned(), tenant.as_str().to_owned()], keys].concat());
            }
        }
        let other = with_other_values(&subject.values, &paths);
        let is_ignored = self
            .trials
            .renders_the_same(subject, "whether it reads values", &other)
            .await?;
        let what = "it renders the same whatever values the tenants have";
        let fix = "read each tenant's values under .Values.tenants, by the names of the query's columns";
        Ok(is_ignored.then(|| self.finding(subject, "ignores-values", what, fix)))
    }

    /// A key that a template names is not tried, since it may only wait for a switch.
    async fn find_ignored_keys(&mut self, subject: &Subject<'_>) -> Result<Vec<Finding>> {
        const FIX: &str = "name the query's columns as the chart names its values, or have its templates read them";
        let is_sample = subject.values.is_empty() && self.setup.is_lent(subject.file);
        let values = if is_sample {
            self.defaults(subject.charts)
        } else {
            subject.values.clone()
        };
        let all = Vec::from_iter(yaml::leaves(&values, &[]).into_iter().map(|(keys, _)| keys));
        let mentions = self.mentions(subject.charts);
        let unnamed = Vec::from_iter(all.iter().filter(|keys| !mentions.may_read(keys)).cloned());

        let mut findings = Vec::new();
        if !is_sample {
            for keys in unnamed {
                let what = format!("it renders the same whatever `{}` is", keys.join("."));
                if self
                    .trials
                    .renders_the_same(subject, &what, &with_other_values(&values, &[keys]))
                    .await?
                {
                    findings.push(self.finding(subject, "ignores-values", &what, FIX));
                }
            }
        } else if unnamed == all {
            // Many charts have a default or two that they no longer read.
            let what = "it renders the same whatever its values are";
            if self
                .trials
                .renders_the_same(subject, what, &with_other_values(&values, &all))
                .await?
            {
                findings.push(self.finding(subject, "ignores-values", what, FIX));
            }
        }
        Ok(findings)
    }

    fn defaults(&self, charts: &[Chart]) -> Map {
        let mut defaults = Map::new();
        for chart in charts {
            let text = self.setup.text(chart.folder.join("values.yaml"));
            yaml::merge(
                &mut defaults,
                text.and_then(|it| chart_defaults(&it)).unwrap_or_default(),
            );
        }
        defaults
    }

    async fn find_idle_stop(&mut self, subject: &Subject<'_>) -> Result<Option<Finding>> {
        let Some(stop_values) = self.stop_values.clone() else {
            return Ok(None);
        };
        let mut stopped = subject.values.clone();
        yaml::merge(&mut stopped, stop_values);
        let Some((live, stopped)) = self.trials.compare(subject, "whether it stops", &stopped).await? else {
            return Ok(None);
        };
        let running = |objects: &[Object]| objects.iter().filter(|it| runs_pods(it)).count();
        let what = match stopped {
            Err(complaint) => format!("Helm fails with files.stopped: {complaint}"),
            Ok(stopped) if running(&live) > 0 && running(&stopped) >= running(&live) => {
                "files.stopped scales no workload to zero".to_owned()
            }
            Ok(_) => return Ok(None),
        };
        let fix = "correct files.stopped, or the template: `default` takes 0 for a missing value";
        Ok(Some(self.finding(subject, "never-stops", &what, fix)))
    }
}

fn runs_pods(object: &Object) -> bool {
    let is_zero = matches!(object.manifest.at("spec.replicas"), Some(Value::Number(it)) if it.as_u64() == Some(0));
    matches!(&*object.id.kind, "Deployment" | "StatefulSet") && !is_zero
}
