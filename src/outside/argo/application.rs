//! The parts of an Application that tell how far a change has come. Pure.

use std::collections::{BTreeMap, HashSet};

use serde::Deserialize;

use super::Origin;
use crate::support::tree::normalize;

/// What the types below read, so that the stream need send no more.
pub(super) const FIELDS: [&str; 18] = [
    "metadata.name",
    "metadata.namespace",
    "metadata.labels",
    "spec.source",
    "spec.sources",
    "status.sync.status",
    "status.sync.revision",
    "status.sync.revisions",
    "status.sync.comparedTo",
    "status.health",
    "status.conditions",
    "status.resources",
    "status.operationState.phase",
    "status.operationState.message",
    "status.operationState.retryCount",
    "status.operationState.syncResult.resources",
    "status.operationState.syncResult.revision",
    "status.operationState.syncResult.revisions",
];

/// Argo CD leaves out whatever is empty.
macro_rules! parts {
    ($($name:ident { $($field:tt)* })*) => {
        $(#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        pub struct $name { $($field)* })*
    };
}

parts! {
    Application { metadata: Metadata, spec: Spec, pub status: Status }
    Metadata { name: String, namespace: String, labels: Option<BTreeMap<String, String>> }
    Spec { source: Option<Source>, sources: Vec<Source> }
    Source {
        #[serde(rename = "repoURL")] repo_url: String,
        target_revision: String,
        path: String,
        #[serde(rename = "ref")] reference: String,
        helm: Helm,
    }
    Helm { value_files: Vec<String>, release_name: String }
    Status {
        pub sync: Comparison,
        pub health: Health,
        pub conditions: Vec<Condition>,
        pub resources: Vec<Resource>,
        pub operation_state: Operation,
    }
    Comparison { pub status: String, revision: String, revisions: Vec<String>, compared_to: Spec }
    Health { pub status: String, pub message: String }
    Condition { #[serde(rename = "type")] pub kind: String, pub message: String }
    Operation { pub phase: String, pub message: String, pub retry_count: u64, pub sync_result: SyncResult }
    SyncResult { pub resources: Vec<Resource>, revision: String, revisions: Vec<String> }
    Resource {
        pub kind: String,
        pub namespace: String,
        pub name: String,
        pub status: String,
        pub message: String,
        pub health: Option<Health>,
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name {
    pub name: String,
    pub namespace: String,
}

impl Application {
    pub fn name(&self) -> Name {
        Name {
            name: self.metadata.name.clone(),
            namespace: self.metadata.namespace.clone(),
        }
    }

    /// Without the objects that are well, which are nearly all of its size. One for each namespace stays, to show
    /// that it has objects there.
    pub(super) fn trimmed(mut self) -> Self {
        let mut namespaces = HashSet::new();
        self.status.resources.retain(|object| {
            let is_well = object.health.as_ref().is_none_or(|health| health.status == "Healthy");
            let namespace = if object.kind == "Namespace" {
                &object.name
            } else {
                &object.namespace
            };
            !is_well || namespaces.insert(namespace.clone())
        });
        self.status.resources.shrink_to_fit();
        let synced = &mut self.status.operation_state.sync_result.resources;
        synced.retain(|object| object.status == "SyncFailed");
        synced.shrink_to_fit();
        self
    }

    /// The label that the scaffold sets.
    pub fn role(&self) -> Option<&str> {
        self.metadata
            .labels
            .as_ref()?
            .get("fleetrender.io/role")
            .map(String::as_str)
    }

    /// The revision and the release name of each source. A tenant's row may choose these.
    pub fn release(&self) -> impl Iterator<Item = &str> {
        self.spec.release()
    }

    /// False from a change of those until Argo CD has compared it again. Meanwhile its status is of the old ones.
    pub fn has_compared_its_release(&self) -> bool {
        let compared = &self.status.sync.compared_to;
        compared.release().all(str::is_empty) || compared.release().eq(self.release())
    }

    /// The values files that it reads from our branch, by their paths from the repository's root. With each,
    /// the revision that it last compared, which is empty before the first.
    pub fn values_files(&self, origin: &Origin) -> Vec<(String, &str)> {
        self.files_at(origin, &self.status.sync.revision, &self.status.sync.revisions)
    }

    /// The same, with the revision that it last tried to apply.
    pub fn synced_files(&self, origin: &Origin) -> Vec<(String, &str)> {
        let result = &self.status.operation_state.sync_result;
        self.files_at(origin, &result.revision, &result.revisions)
    }

    fn files_at<'a>(&self, origin: &Origin, single: &'a String, several: &'a [String]) -> Vec<(String, &'a str)> {
        let sources = self.spec.all_sources();
        let revisions = if self.spec.sources.is_empty() {
            std::slice::from_ref(single)
        } else {
            several
        };
        let locate = |index: usize, file: &str| {
            let (index, path) = match file.strip_prefix('$').and_then(|rest| rest.split_once('/')) {
                Some((name, path)) => (
                    sources.iter().position(|source| source.reference == name)?,
                    resolve("", path),
                ),
                None => (index, resolve(&sources[index].path, file)),
            };
            let is_ours = origin.is_followed_by(&sources[index].repo_url, &sources[index].target_revision);
            is_ours.then(|| (path, revisions.get(index).map_or("", String::as_str)))
        };
        let files = |(index, source): (usize, &Source)| {
            Vec::from_iter(source.helm.value_files.iter().filter_map(|file| locate(index, file)))
        };
        sources.iter().enumerate().flat_map(files).collect()
    }
}

impl Spec {
    fn all_sources(&self) -> &[Source] {
        if self.sources.is_empty() {
            self.source.as_slice()
        } else {
            &self.sources
        }
    }

    fn release(&self) -> impl Iterator<Item = &str> {
        let sources = self.all_sources().iter();
        sources.flat_map(|it| [it.target_revision.as_str(), &it.helm.release_name])
    }
}

/// Empty if it leaves the repository.
fn resolve(folder: &str, file: &str) -> String {
    normalize(&format!("{}/{file}", if file.starts_with('/') { "" } else { folder })).unwrap_or_default()
}

impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind, self.namespace, self.name)
    }
}

#[cfg(test)]
#[test]
fn a_single_source_finds_its_files_from_the_charts_folder() {
    let application: Application = serde_json::from_value(serde_json::json!({
        "spec": {"source": {
            "repoURL": "https://example.com/fleet", "path": "charts/base", "helm": {"valueFiles": ["../../a/b", "/c"]},
        }},
        "status": {"sync": {"revision": "abc"}},
    }))
    .unwrap();
    let files = |address| application.values_files(&Origin::new(address, "main").unwrap());
    assert_eq!(
        files("https://example.com/fleet.git"),
        [("a/b".to_owned(), "abc"), ("c".to_owned(), "abc")]
    );
    assert_eq!(files("https://example.com/other.git"), []);
}
