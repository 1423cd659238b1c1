//! What happens to one tenant.

use serde::Serialize;

use crate::core::ids::{Fingerprint, RolloutId};
use crate::core::layout::{self, FilePath, Published};
use crate::core::tenant::{Entry, Namespace, Place, Placement, TenantId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Add,
    /// Any change that is none of the others.
    Update,
    /// It leaves `live`.
    Stop,
    /// Another namespace, cluster or batch.
    Move,
    Remove,
}

impl Action {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Add => "add",
            Self::Update => "update",
            Self::Stop => "stop",
            Self::Move => "move",
            Self::Remove => "remove",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub tenant: TenantId,
    pub action: Action,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    pub is_approved: bool,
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
        let action = match (&old, &new) {
            (None, _) => Action::Add,
            (_, None) => Action::Remove,
            (Some(old), Some(new)) if has_moved(published, old, new) => Action::Move,
            (Some(old), Some(new)) if old.is_live() && !new.is_live() => Action::Stop,
            _ => Action::Update,
        };
        Self {
            tenant,
            action,
            old,
            new,
            is_approved: false,
            rollout: None,
            is_steered: false,
        }
    }

    /// Names exactly this change, so that an approval can't release another.
    pub fn fingerprint(&self) -> Fingerprint {
        let old = self.old.as_ref().map(layout::fingerprint);
        let new = self.new.as_ref().map(layout::fingerprint);
        let [old, new] = [&old, &new].map(|side| side.as_ref().map_or("", Fingerprint::as_str));
        Fingerprint::of([self.tenant.as_str(), old, new])
    }

    /// The files that list the tenant, before or after.
    pub fn files(&self) -> impl Iterator<Item = FilePath> {
        self.old.iter().chain(&self.new).flat_map(layout::files_of)
    }

    /// The namespace that it wants, if it does not have it yet.
    pub fn namespace_claimed(&self) -> Option<&Namespace> {
        let wanted = &self.new.as_ref()?.main().place.namespace;
        let has_it = self.old.as_ref().is_some_and(|old| old.has_namespace(wanted));
        (!has_it).then_some(wanted)
    }

    /// The places whose namespace it gives up.
    pub fn places_left(&self) -> impl Iterator<Item = &Place> {
        let places = self
            .old
            .iter()
            .flat_map(Entry::placements)
            .map(|placement| &placement.place);
        places.filter(|place| self.new.as_ref().is_none_or(|new| !new.has_namespace(&place.namespace)))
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
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if self.action == Action::Move => format!("{} -> {}", show(old), show(new)),
            (old, new) => new.as_ref().or(old.as_ref()).map(show).unwrap_or_default(),
        }
    }
}

fn has_moved(published: &Published, old: &Entry, new: &Entry) -> bool {
    let place = &new.main().place;
    let is_elsewhere = |old: &Placement| {
        old.place.namespace != place.namespace || old.place.batch.is_some_and(|batch| place.batch != Some(batch))
    };
    if old.placements().iter().any(is_elsewhere) {
        return true;
    }
    if old.main().place.batch.is_some() {
        return false;
    }
    // Only its route is known. If some batches can't be read, it is in one of those.
    let unreadable = published.unreadable_files().map(|(path, _)| path);
    let unreadable: Vec<&FilePath> = unreadable.filter(|path| path.cluster() == place.cluster()).collect();
    !unreadable.is_empty() && unreadable.iter().all(|path| path.batch_number() != place.batch)
}
