//! A tenant that waits keeps what git has. If a hand edit has deleted that, it gets back what it had.

use std::collections::{BTreeSet, HashSet};

use super::{Change, Draft, Subject};
use crate::core::layout::{self, FilePath};
use crate::core::tenant::{ClusterName, Entry, Namespace, TenantId};

pub(super) fn waiting_tenants(draft: &Draft<'_>, rewrites: &BTreeSet<FilePath>) -> Vec<(TenantId, Entry)> {
    let mut restored = deleted_entries(draft);
    let mut written = rewrites.clone();
    written.extend(restored.iter().flat_map(|(_, entry)| layout::files_of(entry)));

    let is_whole: HashSet<TenantId> = restored.iter().map(|(tenant, _)| tenant.clone()).collect();
    restored.extend(
        missing_routes(draft, written)
            .into_iter()
            .filter(|(tenant, _)| !is_whole.contains(tenant)),
    );
    restored
}

fn deleted_entries(draft: &Draft<'_>) -> Vec<(TenantId, Entry)> {
    if draft.facts.deleted_by_hand.is_empty() {
        return Vec::new();
    }
    let claimed: HashSet<&Namespace> = draft.changes().filter_map(Change::namespace_claimed).collect();
    let mut restored = Vec::new();
    for (tenant, entry) in &draft.facts.deleted_by_hand {
        let hold = draft.holds.get(&Subject::Tenant(tenant.clone()));
        let is_held_removal = hold.and_then(|it| it.change.as_ref()).is_some_and(Change::is_removal);
        // One that waits only with its rollout keys is put back by its own change.
        let is_waiting = (hold.is_some() || draft.deferrals.contains_key(tenant)) && draft.candidate(tenant).is_none();
        if is_waiting && !is_held_removal && !entry.namespaces().any(|it| claimed.contains(it)) {
            let entry = draft.published.clear_of_foreign_files(entry);
            let entry = entry.filter(|it| draft.published.entry(tenant) != Some(it));
            restored.extend(entry.map(|entry| (tenant.clone(), entry)));
        }
    }
    restored.sort_by(|(a, _), (b, _)| a.cmp(b));
    restored
}

/// A networking file that is written without a waiting tenant would delete its Namespace.
fn missing_routes(draft: &Draft<'_>, mut written: BTreeSet<FilePath>) -> Vec<(TenantId, Entry)> {
    if draft.is_nobody_waiting() {
        return Vec::new();
    }
    for change in draft.changes() {
        written.extend(layout::files_that_differ(change.old.as_ref(), change.new.as_ref()));
    }
    let networking = written.iter().filter(|file| file.is_networking());
    let clusters: BTreeSet<&ClusterName> = networking.map(FilePath::cluster).collect();
    let restored = clusters
        .into_iter()
        .flat_map(|cluster| draft.published.with_routes_restored(cluster));
    restored
        .filter(|(tenant, _)| draft.candidate(tenant).is_none())
        .collect()
}
