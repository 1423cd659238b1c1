//! What happens to one tenant.

use std::sync::Arc;

use serde::Serialize;

use crate::core::ids::{Fingerprint, RolloutId};
use crate::core::layout::{self, FilePath, ForeignFile, Published};
use crate::core::tenant::{ClusterName, Entry, Layout, Namespace, Place, Placement, TenantId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    /// Any change that is none of the others.
    Update,
    /// It leaves `live`.
    Stop,
    /// Its row is gone, and its grace begins. People see a stop, and later the removal.
    #[serde(rename = "stop")]
    Leave,
    /// Another namespace, cluster, batch or layout.
    Move,
    Remove,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Stop | Self::Leave => "stop",
            Self::Move => "move",
            Self::Remove => "remove",
        }
    }

    /// What it comes to in the end, which is what an approver must be told.
    pub fn eventual(self) -> Self {
        if self == Self::Leave { Self::Remove } else { self }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub tenant: TenantId,
    pub action: Action,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// What its row gives. `new` may have less of that, and places that it has left.
    pub row: Option<Entry>,
    /// A person's file that it would write over.
    pub takes_over: Option<Arc<(FilePath, ForeignFile)>>,
    pub is_approved: bool,
    /// Whether it only ends an overlap or a grace that an earlier change began.
    pub is_sequel: bool,
    /// Whether the plan chose the batch of `new`.
    pub was_placed: bool,
    /// The rollout that releases or reverts it.
    pub rollout: Option<RolloutId>,
    /// Whether a promotion or a revert sends it out.
    pub is_steered: bool,
}

impl Change {
    pub(super) fn new(tenant: TenantId, published: &Published, new: Option<Entry>) -> Self {
        let old = published.entry(&tenant).cloned();
        Self::between(tenant, published, old, new)
    }

    pub(super) fn between(tenant: TenantId, published: &Published, old: Option<Entry>, new: Option<Entry>) -> Self {
        let action = match present(old.as_ref(), new.as_ref()) {
            (None, _) => Action::Add,
            (_, None) => Action::Remove,
            (Some(old), Some(new)) if has_moved(published, &old, &new) => Action::Move,
            (Some(old), Some(new)) if old.is_live() && !new.is_live() => Action::Stop,
            _ => Action::Update,
        };
        Self {
            tenant,
            action,
            old,
            takes_over: new
                .as_ref()
                .and_then(|new| foreign_file_of(published, new))
                .map(Arc::new),
            row: new.clone(),
            new,
            is_approved: false,
            is_sequel: false,
            was_placed: false,
            rollout: None,
            is_steered: false,
        }
    }

    /// A tenant's, among changes that are in the order of their tenants.
    pub fn find<'a>(changes: &'a [Self], tenant: &TenantId) -> Option<&'a Self> {
        let index = changes.binary_search_by(|it| it.tenant.cmp(tenant)).ok()?;
        Some(&changes[index])
    }

    /// Names exactly this change, so that an approval can't release another.
    pub fn fingerprint(&self) -> Fingerprint {
        let old = self.old.as_ref().map(layout::fingerprint);
        let as_judged = |new: &Entry| {
            if self.was_placed {
                new.in_batch(None)
            } else {
                new.clone()
            }
        };
        let new = self.new.as_ref().map(|new| layout::fingerprint(&as_judged(new)));
        let [old, new] = [&old, &new].map(|side| side.as_ref().map_or("", Fingerprint::as_str));
        let taken_over = self.takes_over.as_ref().map(|it| it.1.fingerprint.as_str());
        Fingerprint::of([self.tenant.as_str(), old, new].into_iter().chain(taken_over))
    }

    /// `old` and `new`, without the places that the tenant has left.
    pub fn present(&self) -> (Option<Entry>, Option<Entry>) {
        present(self.old.as_ref(), self.new.as_ref())
    }

    /// Whether it removes the tenant, at once or after a grace.
    pub fn is_removal(&self) -> bool {
        self.action.eventual() == Action::Remove
    }

    /// Whether git has the tenant as leaving in this namespace.
    pub fn was_leaving(&self, namespace: &Namespace) -> bool {
        let mut placements = self.old.iter().flat_map(Entry::placements);
        placements.any(|it| it.place.namespace == *namespace && it.is_leaving())
    }

    /// The files that list the tenant, before or after.
    pub fn files(&self) -> impl Iterator<Item = FilePath> {
        self.old.iter().chain(&self.new).flat_map(layout::files_of)
    }

    /// The clusters on which it changes something. One may come twice.
    pub fn clusters(&self) -> impl Iterator<Item = &ClusterName> {
        let one_way = [(&self.old, &self.new), (&self.new, &self.old)].into_iter();
        one_way.flat_map(|(one, other)| {
            let differs = |it: &&Placement| other.as_ref().is_none_or(|other| !other.placements().contains(it));
            let placements = one.iter().flat_map(Entry::placements);
            placements.filter(differs).map(|it| it.place.cluster())
        })
    }

    /// The namespace that it wants, if it does not have it yet.
    pub fn namespace_claimed(&self) -> Option<&Namespace> {
        let wanted = &self.new.as_ref()?.main().place.namespace;
        let has_it = self.old.as_ref().is_some_and(|old| old.has_namespace(wanted));
        (!has_it).then_some(wanted)
    }

    /// The places whose namespace leaves the files, or passes to another tenant.
    pub fn places_left(&self) -> impl Iterator<Item = &Place> {
        let places = self
            .old
            .iter()
            .flat_map(Entry::placements)
            .map(|placement| &placement.place);
        places.filter(|place| self.new.as_ref().is_none_or(|new| !new.has_namespace(&place.namespace)))
    }

    /// The namespaces that it would leave, at once or after a grace, and those that it has left and may return to.
    pub fn namespaces_at_stake(&self) -> impl Iterator<Item = &Namespace> {
        let in_use = self.new.as_ref().filter(|_| !self.is_removal());
        let in_use = in_use.map(|new| &new.main().place.namespace);
        let placements = self.old.iter().flat_map(Entry::placements);
        let at_stake = placements.filter(move |it| it.is_left() || Some(&it.place.namespace) != in_use);
        at_stake.map(|it| &it.place.namespace)
    }

    pub fn leaves(&self, namespace: &Namespace) -> bool {
        self.places_left().any(|place| place.namespace == *namespace)
    }

    /// Where the tenant is, or its way from one place to another.
    pub fn place(&self) -> String {
        let show = |entry: &Entry| {
            let place = &entry.main().place;
            let mut shown = place.cluster().to_string();
            if let Some(batch) = place.batch {
                shown += &format!(" batch {batch}");
            }
            if self.action == Action::Move {
                shown += &format!(" namespace {}", place.namespace.name);
            }
            shown
        };
        match &self.present() {
            (Some(old), Some(new)) if self.action == Action::Move => format!("{} -> {}", show(old), show(new)),
            (old, new) => new.as_ref().or(old.as_ref()).map(show).unwrap_or_default(),
        }
    }
}

/// Where one side has left all its places, the place that the other side is in stands for it.
pub(super) fn present(old: Option<&Entry>, new: Option<&Entry>) -> (Option<Entry>, Option<Entry>) {
    let mut sides = new.into_iter().chain(old);
    let Some(guide) = sides.clone().find(|it| !it.main().is_left()).or_else(|| sides.next()) else {
        return (None, None);
    };
    let present = |entry: &Entry| entry.present(guide.cluster());
    (old.map(present), new.map(present))
}

/// A person's file that is where the entry needs one of its own.
fn foreign_file_of(published: &Published, entry: &Entry) -> Option<(FilePath, ForeignFile)> {
    let places = entry.placements().iter().map(|it| &it.place);
    let own_files = places.filter(|it| it.layout == Layout::Tenant);
    own_files.filter_map(FilePath::of_values).find_map(|path| {
        let file = published.foreign_file(&path)?.clone();
        Some((path, file))
    })
}

fn has_moved(published: &Published, old: &Entry, new: &Entry) -> bool {
    let place = &new.main().place;
    let is_elsewhere = |old: &Placement| {
        old.place.namespace != place.namespace
            || old.place.batch.is_some_and(|batch| place.batch != Some(batch))
            || old.layout().is_some_and(|layout| layout != place.layout)
    };
    if old.placements().iter().any(is_elsewhere) {
        return true;
    }
    if old.main().values.is_some() || place.layout == Layout::Tenant {
        return false;
    }
    // Only its route is known. If some batches can't be read, it is in one of those.
    let unreadable = published.unreadable_files().map(|(path, _)| path);
    let unreadable: Vec<&FilePath> = unreadable.filter(|path| path.cluster() == place.cluster()).collect();
    !unreadable.is_empty() && unreadable.iter().all(|path| path.batch_number() != place.batch)
}
