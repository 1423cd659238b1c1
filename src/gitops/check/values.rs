//! The values files themselves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::Finding;
use super::applications::Application;
use super::setup::{Setup, values_file};
use crate::core::capacity::{CROWDING_FIX, crowding};
use crate::core::compose::{Composer, LookedFor, Recipe};
use crate::core::layout::{self, Condition, Edits, FilePath, Published};
use crate::core::tenant::{ClusterName, Entry, FileSettings, Layout, Placement};
use crate::support::error::Result;

/// `are_all_known` is false if a generator could not be followed, and so may use any file.
pub fn check(setup: &Setup, applications: &[Application], are_all_known: bool, findings: &mut Vec<Finding>) {
    let strays: BTreeSet<String> = findings
        .iter()
        .filter(|finding| finding.code == "stray-file")
        .map(|finding| finding.file.clone())
        .collect();
    let mut fleets: BTreeMap<&str, Published> = BTreeMap::new();
    for file in setup.files.iter().filter(|file| !strays.contains(*file)) {
        if let Some((folder, path)) = values_file(file) {
            fleets.entry(folder).or_default().load(
                path,
                None,
                &std::fs::read(setup.root.join(file)).unwrap_or_default(),
            );
        }
    }
    let used: BTreeSet<&str> = applications
        .iter()
        .flat_map(|application| [application.generated_from.as_deref(), application.tenant_file()])
        .flatten()
        .collect();
    for (folder, fleet) in &fleets {
        let mut blind = BTreeSet::new();
        for (path, file) in fleet.irregular_files() {
            if let Condition::Unreadable(problem) = &file.condition {
                let message =
                    format!("it can't be read: {problem}. A file that does not parse stops its whole ApplicationSet");
                findings.push(Finding::new(
                    "values-file",
                    &format!("{folder}{path}"),
                    message,
                    "restore it in git, or let fleetrender write it again",
                ));
                blind.insert(path.cluster());
            }
        }
        // With a file for each tenant, a set-up needs no networking file.
        let has_batches = fleet.has_layout(Layout::Batch) || !fleet.has_layout(Layout::Tenant);
        let needs_application = |path: &FilePath| {
            let is_ours = fleet.files().contains_key(path) && path.is_generated();
            is_ours && !blind.contains(path.cluster()) && (has_batches || !path.is_networking())
        };
        let is_unused = |file: &&String| {
            values_file(file).is_some_and(|(has, path)| has == *folder && needs_application(&path))
                && !used.contains(file.as_str())
        };
        findings.extend(crowded_folders(folder, fleet));
        for file in setup
            .files
            .iter()
            .filter(|file| are_all_known && !strays.contains(*file))
            .filter(is_unused)
        {
            let message = format!("no generator makes an Application from {file}");
            findings.push(Finding::new(
                "unused-values",
                &format!("{folder}{}", FilePath::ROOT),
                message,
                "make git.path and the generators' paths agree",
            ));
        }
        for (tenant, entry) in fleet.tenants().iter().collect::<BTreeMap<_, _>>() {
            for place in places(entry) {
                let cluster = place.cluster();
                if let Some(problem) = disagreement(&place).filter(|_| !blind.contains(cluster)) {
                    let finding = Finding::new(
                        "files-disagree",
                        &format!("{folder}{}", FilePath::networking(cluster)),
                        format!("{tenant} {problem}"),
                        "revert the edit, or let fleetrender write the files again",
                    );
                    findings.push(Finding {
                        object: Some(format!("tenant {tenant}")),
                        ..finding
                    });
                }
            }
        }
    }
}

fn crowded_folders(folder: &str, fleet: &Published) -> Vec<Finding> {
    let mut files: BTreeMap<&ClusterName, u64> = BTreeMap::new();
    for path in fleet.paths().filter(|path| path.namespace().is_some()) {
        *files.entry(path.cluster()).or_default() += 1;
    }
    let finding = |(cluster, files): (&ClusterName, u64)| {
        let folder = format!("{folder}{}/{cluster}/{}", FilePath::ROOT, FilePath::TENANTS);
        let message = crowding(cluster.as_str(), files)?;
        Some(Finding::new("folder-size", &folder, message, CROWDING_FIX))
    };
    files.into_iter().filter_map(finding).collect()
}

/// A place that a tenant has moved from is meant to be there, beside its new one.
fn places(entry: &Entry) -> Vec<Entry> {
    let placements = entry.placements().iter();
    let shares_cluster = |one: &Placement| {
        placements
            .clone()
            .filter(|it| it.place.cluster() == one.place.cluster())
            .count()
            > 1
    };
    let (left, present): (Vec<_>, Vec<_>) = placements
        .clone()
        .cloned()
        .partition(|it| it.is_left() && !shares_cluster(it));
    Entry::new(present)
        .into_iter()
        .chain(left.into_iter().map(Entry::from))
        .collect()
}

fn disagreement(entry: &Entry) -> Option<String> {
    match &layout::listings(entry)[..] {
        [only] if only.file.is_networking() => Some(
            "is in no batch file and has no file of its own, so it has a Namespace and a route but nothing running"
                .into(),
        ),
        [only] => Some(format!(
            "is in {} but not here, so Argo CD deletes its Namespace {}",
            only.file, only.namespace
        )),
        [batch, route] if route.file == FilePath::networking(batch.file.cluster()) => {
            if batch.namespace != route.namespace {
                Some(format!(
                    "has the namespace {} here but {} in {}, so Argo CD deletes the one that it runs in",
                    route.namespace, batch.namespace, batch.file
                ))
            } else {
                (batch.state != route.state)
                    .then(|| format!("is {} here but {} in {}", route.state, batch.state, batch.file))
            }
        }
        all => Some(format!(
            "should be in one batch file and its cluster's networking file, but is in {}",
            all.iter()
                .map(|listing| listing.file.to_string())
                .collect::<Vec<_>>()
                .join(", ")
        )),
    }
}

/// A small fleet: two clusters, two batches in one, a stopped tenant. Batches are in the shape of the reference
/// tables. A tenant with a file of its own has the chart's defaults.
pub fn sample(files: FileSettings) -> Result<Vec<(FilePath, Vec<u8>)>> {
    let mut rows = Vec::new();
    for (tenant, cluster, batch, state) in [
        ("acme", 0, 0, "live"),
        ("globex", 0, 0, "stopped"),
        ("initech", 0, 1, "live"),
        ("umbrella", 1, 0, "live"),
    ] {
        let database =
            json!({"host": "db-0.example.com", "port": 5432, "name": tenant, "secretRef": format!("tenants/{tenant}")});
        let image = json!({"repository": "ghcr.io/plastic-labs/honcho", "tag": "2.10"});
        let mut row = json!({"tenant": tenant, "cluster": cluster, "batch": batch, "state": state});
        if files.layout == Layout::Batch {
            row["values"] = json!({"image": image, "database": database});
        }
        rows.push(row.to_string());
    }
    let nothing = Published::default();
    let recipe = Recipe {
        files,
        ..Recipe::default()
    };
    let wanted = Composer::new(recipe).compose_all(&rows, &LookedFor::Everyone, &nothing)?;
    let entries = wanted
        .tenants()
        .iter()
        .map(|(tenant, want)| (tenant.clone(), want.entry().cloned()));
    let edits = Edits::new(&nothing, entries.collect(), []);
    Ok(edits
        .files()
        .filter_map(|path| Some((path.clone(), edits.render(&nothing, path)?.into_bytes())))
        .collect())
}
