//! A file that can't be read hides its tenants, so writing over it could delete them unseen.

use std::collections::{BTreeMap, BTreeSet};

use super::{Cause, Change, Draft, Hold, Subject};
use crate::core::fleet::{Condition, FilePath, Published, TenantId};
use crate::support::text;

pub(super) fn fingerprint(published: &Published, path: &FilePath) -> String {
    let blob = published.files().get(path).and_then(|file| file.blob.as_deref());
    text::fingerprint([path.as_str(), blob.unwrap_or_default()])
}

/// Holds each unreadable file that is not known to be safe to replace, and the tenants whose change
/// would touch it. Returns whether it held any.
pub(super) fn hold_blocked(draft: &mut Draft<'_>) -> bool {
    let mut clusters: BTreeMap<&str, Vec<(&FilePath, &str)>> = BTreeMap::new();
    for (path, file) in draft.published.irregular_files() {
        if let Condition::Unreadable(problem) = &file.condition {
            clusters.entry(path.cluster()).or_default().push((path, problem));
        }
    }
    if clusters.is_empty() {
        return false;
    }

    let held_before = draft.holds.len();
    let wanted_files: BTreeSet<FilePath> = draft
        .candidates
        .values()
        .flat_map(Change::listings)
        .map(|listing| listing.file.clone())
        .collect();
    // Each tenant that may be hidden in a file that stays, with that file.
    let mut maybe_hidden: BTreeMap<TenantId, &FilePath> = BTreeMap::new();
    let mut blind: BTreeMap<&str, &FilePath> = BTreeMap::new();
    for (cluster, files) in clusters {
        let hidden = hidden_tenants(draft.published, cluster, &files);
        let is_rewritten = |tenant: &TenantId| {
            draft
                .candidates
                .get(tenant)
                .is_some_and(|change| change.new.is_some() || change.is_approved)
        };
        let is_safe = hidden.as_ref().is_some_and(|hidden| hidden.iter().all(is_rewritten));
        let mut is_any_held = false;
        // The networking file sorts last.
        for (path, problem) in files {
            let subject = Subject::File(path.clone());
            let is_unknown =
                draft.facts.is_stranger || draft.facts.holds.get(&subject).is_some_and(|hold| hold.latch.is_some());
            // Written without the tenants that a batch file still hides, it would delete their Namespaces.
            let must_wait = path.is_networking() && is_any_held;
            let is_approved = !must_wait && draft.facts.approvals.contains(&fingerprint(draft.published, path));
            if is_approved || is_safe && !is_unknown && wanted_files.contains(path) {
                continue;
            }
            let reason = format!(
                "the file can't be read ({problem}), and replacing it could delete tenants or their policy unseen; \
                 restore it in git, or run `fleetrender approve`"
            );
            draft.hold(
                subject,
                if is_unknown {
                    Cause::UnknownCommit
                } else {
                    Cause::Unreadable
                },
                reason,
            );
            is_any_held = true;
            if hidden.is_none() {
                // A networking file that we wrote here would lack the hidden tenants, and delete their Namespaces.
                blind.insert(cluster, path);
            }
            if !is_safe {
                maybe_hidden.extend(hidden.iter().flatten().map(|tenant| (tenant.clone(), path)));
            }
        }
    }

    let blocking_file = |change: &Change| {
        let mut files = change.listings().map(|listing| &listing.file);
        files
            .find(|path| draft.holds.contains_key(&Subject::File((*path).clone())))
            .or(maybe_hidden.get(&change.tenant).copied())
            .or_else(|| {
                change
                    .listings()
                    .find_map(|listing| blind.get(listing.file.cluster()).copied())
            })
            .cloned()
    };
    let blocked: Vec<_> = draft
        .candidates
        .values()
        .filter_map(|change| Some((change.tenant.clone(), blocking_file(change)?)))
        .collect();
    for (tenant, path) in blocked {
        let reason = format!("{path} can't be read; restore it in git, or run `fleetrender approve`");
        draft.hold(Subject::Tenant(tenant), Cause::Unreadable, reason);
    }
    draft.holds.len() > held_before
}

/// A held tenant that no readable file shows any more has not gone. Its latch must be there when the file is mended.
pub(super) fn keep_hidden_latches(draft: &mut Draft<'_>) {
    let files = draft.holds.values().filter(|hold| hold.subject.is_file());
    let files: BTreeMap<String, String> = files
        .filter_map(|hold| Some((hold.cluster.clone()?, hold.subject.to_string())))
        .collect();
    for (subject, prior) in draft.facts.holds.iter().filter(|_| !files.is_empty()) {
        let (Subject::Tenant(tenant), Some(file)) =
            (subject, prior.cluster.as_ref().and_then(|cluster| files.get(cluster)))
        else {
            continue;
        };
        let is_seen = draft.published.tenants().contains_key(tenant)
            || draft.candidates.contains_key(tenant)
            || draft.holds.contains_key(subject);
        if prior.latch.is_some() && !is_seen {
            let reason =
                format!("it was held before {file} became unreadable; restore that file in git, or approve it");
            let hold = Hold {
                subject: subject.clone(),
                cause: Cause::Unreadable,
                latch: prior.latch,
                reason,
                cluster: prior.cluster.clone(),
                fingerprint: None,
                change: None,
            };
            draft.holds.insert(subject.clone(), hold);
        }
    }
}

/// The tenants that one kind of file shows and the other kind does not. None if neither kind can tell.
fn hidden_tenants(published: &Published, cluster: &str, unreadable: &[(&FilePath, &str)]) -> Option<Vec<TenantId>> {
    let networking = FilePath::networking(cluster);
    let batches = published.files_of(cluster).filter(|(path, _)| !path.is_networking());
    let in_batches: BTreeSet<&TenantId> = batches.flat_map(|(_, file)| &file.tenants).collect();
    match unreadable {
        [(only, _)] if **only == networking => Some(in_batches.into_iter().cloned().collect()),
        _ if unreadable.iter().any(|(path, _)| **path == networking) => None,
        _ => Some(
            published
                .files()
                .get(&networking)?
                .tenants
                .iter()
                .filter(|tenant| !in_batches.contains(tenant))
                .cloned()
                .collect(),
        ),
    }
}
