//! A tenant that waits keeps what git has. If a hand edit has deleted that, it gets back what it had.

use std::collections::{BTreeSet, HashSet};

use super::change::foreign_file_of;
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
        let is_place_taken =
            entry.namespaces().any(|it| claimed.contains(it)) || foreign_file_of(draft.published, entry).is_some();
        if is_waiting && !is_held_removal && !is_place_taken {
            restored.push((tenant.clone(), entry.clone()));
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
