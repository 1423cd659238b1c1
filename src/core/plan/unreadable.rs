//! A file that can't be read hides its tenants, so writing over it could delete them unseen.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cause, Change, Draft, Hold, Ownership, Subject};
use crate::core::ids::{BlobId, Fingerprint};
use crate::core::layout::{FilePath, Published};
use crate::core::tenant::{ClusterName, TenantId};

/// What an approval of the file must name.
pub(super) fn fingerprint(published: &Published, path: &FilePath) -> Fingerprint {
    let blob = published.blob(path);
    Fingerprint::of([path.text().as_str(), blob.map_or("", BlobId::as_str)])
}

/// What the held files keep from changing, each with the file to blame.
#[derive(Default)]
struct Blocked<'a> {
    /// Tenants that may be hidden in a file that stays.
    tenants: BTreeMap<TenantId, &'a FilePath>,
    /// Clusters whose hidden tenants are not known. A networking file written there would delete their Namespaces.
    clusters: BTreeMap<&'a ClusterName, &'a FilePath>,
}

/// Holds each unreadable file that is not known to be safe to replace, and the tenants whose change
/// would touch it.
pub(super) fn hold_blocked(draft: &mut Draft<'_>) {
    let mut clusters: BTreeMap<&ClusterName, Vec<(&FilePath, &str)>> = BTreeMap::new();
    for (path, problem) in draft.published.unreadable_files() {
        clusters.entry(path.cluster()).or_default().push((path, problem));
    }
    if clusters.is_empty() {
        return;
    }

    let wanted_files: BTreeSet<FilePath> = draft.changes().flat_map(Change::files).collect();
    let mut blocked = Blocked::default();
    for (cluster, files) in clusters {
        hold_files(draft, cluster, &files, &wanted_files, &mut blocked);
    }
    let blame = |change: &Change| Some((change.tenant.clone(), blocking_file(draft, change, &blocked)?));
    let tenants: Vec<(TenantId, FilePath)> = draft.changes().filter_map(blame).collect();
    for (tenant, path) in tenants {
        let reason = format!("{path} can't be read; restore it in git, or run `fleetrender approve`");
        draft.hold(tenant, Cause::Unreadable, reason);
    }
}

/// `files` are the cluster's unreadable ones, with the networking file last.
fn hold_files<'a>(
    draft: &mut Draft<'_>,
    cluster: &'a ClusterName,
    files: &[(&'a FilePath, &str)],
    wanted_files: &BTreeSet<FilePath>,
    blocked: &mut Blocked<'a>,
) {
    let on_cluster = hidden_tenants(draft.published, cluster, files);
    let mut is_any_held = false;
    for &(path, problem) in files {
        let hidden = on_cluster.as_ref().map(|all| hidden_in(draft.published, path, all));
        let is_accounted_for = |tenant: &&TenantId| {
            draft
                .candidate(tenant)
                .is_some_and(|it| accounts_for_itself(it, cluster))
        };
        let loses_nobody = hidden
            .as_ref()
            .is_some_and(|hidden| hidden.iter().all(is_accounted_for));
        // No route leads to it, so a person may have made it.
        let is_unclaimed = path.namespace().is_some() && hidden.as_ref().is_some_and(Vec::is_empty);
        let stored = draft.facts.waiting.holds().get(&Subject::File(path.clone()));
        let is_unknown = draft.facts.ownership == Ownership::Unknown || stored.is_some_and(|it| !it.lasting.is_empty());
        // Written without the tenants that a values file still hides, it would delete their Namespaces.
        let must_wait = path.is_networking() && is_any_held;
        let is_approved = !must_wait && draft.facts.approvals.contains(&fingerprint(draft.published, path));
        let is_safe = loses_nobody && !is_unknown && !is_unclaimed && wanted_files.contains(path);
        if is_approved || is_safe {
            continue;
        }

        let cause = if is_unknown {
            Cause::UnknownCommit
        } else {
            Cause::Unreadable
        };
        let reason = format!(
            "the file can't be read ({problem}), and replacing it could delete tenants or their policy unseen; \
             restore it in git, or run `fleetrender approve`"
        );
        draft.hold_file(path, cause, reason);
        is_any_held = true;
        match &hidden {
            None => blocked.clusters.extend([(cluster, path)]),
            Some(hidden) if !loses_nobody => blocked.tenants.extend(hidden.iter().map(|it| ((*it).clone(), path))),
            Some(_) => {}
        }
    }
}

/// Whether the change says all of what becomes of its tenant on this cluster, whatever a file there hides of it.
fn accounts_for_itself(change: &Change, cluster: &ClusterName) -> bool {
    match change.new.as_ref().and_then(|new| new.on(cluster)) {
        // A place that it has left, whose values only the file has.
        Some(placement) if placement.values.is_none() => false,
        // Which of several files has it is not known, so it might be moved.
        Some(placement) if placement.needs_batch() => change.is_approved,
        _ => change.is_approved || !change.is_removal(),
    }
}

fn blocking_file(draft: &Draft<'_>, change: &Change, blocked: &Blocked<'_>) -> Option<FilePath> {
    let files: Vec<FilePath> = change.files().collect();
    let held = files
        .iter()
        .find(|path| draft.holds.contains_key(&Subject::File((*path).clone())));
    let hiding_it = blocked.tenants.get(&change.tenant).copied();
    let in_its_cluster = files
        .iter()
        .find_map(|path| blocked.clusters.get(path.cluster()).copied());
    held.or(hiding_it).or(in_its_cluster).cloned()
}

/// A held tenant that no readable file shows any more has not gone. Its hold must be there when the file is mended.
pub(super) fn keep_holds_of_hidden_tenants(draft: &mut Draft<'_>) {
    let mut held_files: BTreeMap<&ClusterName, &FilePath> = BTreeMap::new();
    for (path, _) in draft.published.unreadable_files() {
        if draft.holds.contains_key(&Subject::File(path.clone())) {
            held_files.insert(path.cluster(), path);
        }
    }
    if held_files.is_empty() {
        return;
    }
    for (subject, stored) in draft.facts.waiting.holds() {
        let Subject::Tenant(tenant) = subject else { continue };
        let Some(file) = stored.cluster.as_ref().and_then(|cluster| held_files.get(cluster)) else {
            continue;
        };
        let is_seen = draft.published.entry(tenant).is_some()
            || draft.candidates.contains_key(tenant)
            || draft.deferrals.contains_key(tenant)
            || draft.holds.contains_key(subject);
        if !stored.lasting.is_empty() && !is_seen {
            let hold = Hold {
                subject: subject.clone(),
                cause: Cause::Unreadable,
                lasting: stored.lasting.clone(),
                reason: format!("it was held before {file} became unreadable; restore that file in git, or approve it"),
                cluster: stored.cluster.clone(),
                fingerprint: None,
                change: None,
                namespace_claimed: None,
            };
            draft.holds.insert(subject.clone(), hold);
        }
    }
}

/// A tenant's own file can hide only the tenant that has its name.
fn hidden_in<'a>(published: &Published, path: &FilePath, on_cluster: &'a [TenantId]) -> Vec<&'a TenantId> {
    let has_its_name = |tenant: &&TenantId| {
        let placement = published.entry(tenant).and_then(|it| it.on(path.cluster()));
        let name = placement.map(|it| &it.place.namespace.name);
        path.namespace().is_none_or(|own| name == Some(own))
    };
    on_cluster.iter().filter(has_its_name).collect()
}

/// The tenants that one kind of file shows and the other kind does not. None if neither kind can tell.
fn hidden_tenants(
    published: &Published,
    cluster: &ClusterName,
    unreadable: &[(&FilePath, &str)],
) -> Option<Vec<TenantId>> {
    let networking = FilePath::networking(cluster);
    let values_files = published.files_on(cluster).filter(|(path, _)| !path.is_networking());
    let with_values: BTreeSet<&TenantId> = values_files.flat_map(|(_, file)| &file.tenants).collect();
    if unreadable.iter().any(|(path, _)| path.is_networking()) {
        // If a person has replaced a tenant's file, only the networking file has that tenant.
        let is_known = unreadable.len() == 1 && !published.has_foreign_files_on(cluster);
        return is_known.then(|| with_values.into_iter().cloned().collect());
    }
    let routed = &published.files().get(&networking)?.tenants;
    Some(
        routed
            .iter()
            .filter(|tenant| !with_values.contains(tenant))
            .cloned()
            .collect(),
    )
}
