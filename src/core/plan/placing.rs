//! Batches for a source that names none.
//!
//! A newcomer gets its batch last of all, so a tenant that waits takes no room. Then it makes no difference whether
//! the pass looked at the waiting ones, and an approval does not depend on who has signed up since.

use std::collections::{HashMap, HashSet};

use super::{Change, Draft};
use crate::core::layout::{self, FilePath, Published};
use crate::core::tenant::{ClusterName, Entry, TenantId};

/// A tenant keeps the batch that it had before git lost sight of it, as by a hand edit.
pub(super) fn in_earlier_batch(draft: &Draft<'_>, tenant: &TenantId, entry: &Entry) -> Entry {
    if !entry.main().needs_batch() {
        return entry.clone();
    }
    let cluster = entry.cluster();
    let before_edit = draft.facts.before_hand_edits.get(tenant).and_then(|it| it.on(cluster));
    let in_copy = draft.facts.lost.get(tenant).map(|it| &it.place);
    let earlier = before_edit.map(|it| &it.place).into_iter().chain(in_copy);
    let batch = earlier.filter(|it| it.cluster() == cluster).find_map(|it| it.batch);
    entry.in_batch(batch.or_else(|| hiding_batch(draft.published, tenant, cluster)))
}

/// A tenant with a route and no batch is in a file that can't be read. None unless there is exactly one.
fn hiding_batch(published: &Published, tenant: &TenantId, cluster: &ClusterName) -> Option<u64> {
    published.entry(tenant)?.on(cluster)?;
    let unreadable = published.unreadable_files().map(|(path, _)| path);
    let batches = unreadable
        .filter(|path| path.cluster() == cluster)
        .filter_map(FilePath::batch_number);
    match Vec::from_iter(batches)[..] {
        [only] => Some(only),
        _ => None,
    }
}

/// Gives each newcomer the lowest batch with room, in the order of their ids.
pub(super) fn place_newcomers(draft: &mut Draft<'_>) {
    let needs_batch = |change: &Change| change.new.as_ref().is_some_and(|new| new.main().needs_batch());
    if !draft.changes().any(needs_batch) {
        return;
    }
    let mut room = Room::new(draft);
    for candidate in draft.candidates.values_mut().filter(|it| needs_batch(&it.change)) {
        let change = &mut candidate.change;
        change.new = change
            .new
            .as_ref()
            .map(|new| new.in_batch(Some(room.take(new.cluster()))));
        change.was_placed = true;
    }
}

/// How full each batch is once the commit is made. A tenant that is leaving is in its file, and so takes room.
struct Room<'a> {
    published: &'a Published,
    tenants_per_batch: isize,
    /// The tenants that the commit adds to each file, less those that it takes out.
    growth: HashMap<FilePath, isize>,
    /// Their tenants can't be counted.
    unreadable: HashSet<&'a FilePath>,
    /// For each cluster: the batches below this one are full.
    lowest: HashMap<ClusterName, u64>,
}

impl<'a> Room<'a> {
    fn new(draft: &Draft<'a>) -> Self {
        let mut growth: HashMap<FilePath, isize> = HashMap::new();
        for change in draft.changes() {
            for (entry, by) in [(&change.old, -1), (&change.new, 1)] {
                for file in entry.iter().flat_map(layout::files_of) {
                    *growth.entry(file).or_default() += by;
                }
            }
        }
        Self {
            published: draft.published,
            tenants_per_batch: draft.facts.places.tenants_per_batch.max(1) as isize,
            growth,
            unreadable: draft.published.unreadable_files().map(|(path, _)| path).collect(),
            lowest: HashMap::new(),
        }
    }

    fn take(&mut self, cluster: &ClusterName) -> u64 {
        let batch = self.lowest.entry(cluster.clone()).or_default();
        loop {
            let file = FilePath::batch(cluster, *batch);
            let in_git = self.published.tenants_in(&file).len() as isize;
            let growth = self.growth.get(&file).copied().unwrap_or_default();
            if in_git + growth < self.tenants_per_batch && !self.unreadable.contains(&file) {
                self.growth.insert(file, growth + 1);
                return *batch;
            }
            *batch += 1;
        }
    }
}
