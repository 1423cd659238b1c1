//! What happens to one tenant.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::core::fleet::{Condition, Entry, FilePath, Listing, Published, Redaction, TenantId};
use crate::support::text::{fingerprint, one_line};
use crate::values::yaml::write::{Leaf, leaves};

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
}

/// One key that differs. The values are fit to be shown: short, and masked where `redact` says so.
#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct KeyChange {
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Change {
    pub(super) fn new(tenant: TenantId, published: &Published, new: Option<Entry>) -> Self {
        let old = published.tenants().get(&tenant).cloned();
        let action = match (&old, &new) {
            (None, _) => Action::Add,
            (_, None) => Action::Remove,
            (Some(old), Some(new)) if is_displaced(published, old, new) => Action::Move,
            (Some(old), Some(new)) if old.is_live() && !new.is_live() => Action::Stop,
            _ => Action::Update,
        };
        Self {
            tenant,
            action,
            old,
            new,
            is_approved: false,
        }
    }

    /// Names exactly this change, so that an approval can't release another.
    pub fn fingerprint(&self) -> String {
        let [old, new] = [&self.old, &self.new].map(|entry| entry.as_ref().map(Entry::fingerprint).unwrap_or_default());
        fingerprint([self.tenant.as_str(), &old, &new])
    }

    pub fn listings(&self) -> impl Iterator<Item = &Listing> {
        self.old.iter().chain(&self.new).flat_map(Entry::listings)
    }

    /// Where the tenant is, or its way from one place to another.
    pub fn place(&self) -> String {
        let show = |entry: &Entry| {
            let Listing { file, namespace, .. } = entry.main();
            let batch = file
                .batch_number()
                .map(|batch| format!(" batch {batch}"))
                .unwrap_or_default();
            let namespace = if self.action == Action::Move {
                format!(" namespace {namespace}")
            } else {
                String::new()
            };
            format!("{}{batch}{namespace}", file.cluster())
        };
        match (&self.old, &self.new) {
            (Some(old), Some(new)) if self.action == Action::Move => format!("{} -> {}", show(old), show(new)),
            (old, new) => new.as_ref().or(old.as_ref()).map(show).unwrap_or_default(),
        }
    }

    /// The keys that differ. Those that only the networking file has start with `routing.`.
    pub fn keys(&self, redaction: &Redaction) -> Vec<KeyChange> {
        let (Some(old), Some(new)) = (&self.old, &self.new) else {
            return Vec::new();
        };
        let mut changes: Vec<KeyChange> = Vec::new();
        for (is_route, prefix) in [(false, ""), (true, "routing.")] {
            let [old, new] = [old, new].map(|entry| {
                entry
                    .listings()
                    .iter()
                    .find(|listing| listing.file.is_networking() == is_route)
                    .map_or("", Listing::body)
            });
            if old == new {
                continue;
            }
            let (old, new) = (leaves(old), leaves(new));
            let mut pairs: BTreeMap<&str, [Option<&Leaf<'_>>; 2]> = BTreeMap::new();
            for (side, leaves) in [&old, &new].into_iter().enumerate() {
                leaves
                    .iter()
                    .for_each(|leaf| pairs.entry(&leaf.path).or_default()[side] = Some(leaf));
            }
            for (path, sides) in pairs.into_iter().filter(|(_, [old, new])| old != new) {
                let hidden = redaction.hides(path, sides.iter().flatten().any(|leaf| leaf.is_list));
                let [from, to] = sides.map(|leaf| leaf.map(|leaf| show(leaf, hidden.is_some())));
                let key = one_line(&[prefix, hidden.as_deref().unwrap_or(path)].concat(), 120);
                let is_echo =
                    is_route && matches!(path, "namespace" | "state") && changes.iter().any(|seen| seen.key == path);
                if !is_echo && changes.last().is_none_or(|last| last.key != key) {
                    changes.push(KeyChange { key, from, to });
                }
            }
        }
        changes.extend(policy_changes(old, new));
        changes
    }

    /// One line for a person who is deciding whether this should happen.
    pub fn describe(&self, redaction: &Redaction) -> String {
        const SHOWN: usize = 8;
        let keys = self.keys(redaction);
        let or_unset = |value: &Option<String>| value.clone().unwrap_or_else(|| "unset".into());
        let mut parts = vec![self.place()];
        parts.extend(
            keys.iter()
                .take(SHOWN)
                .map(|key| format!("{}: {} -> {}", key.key, or_unset(&key.from), or_unset(&key.to))),
        );
        if keys.len() > SHOWN {
            parts.push(format!("and {} more keys", keys.len() - SHOWN));
        }
        parts.join("; ")
    }
}

/// An object's key is `policy.Kind/name`, and its value is the hash of its content.
fn policy_changes(old: &Entry, new: &Entry) -> Vec<KeyChange> {
    let mut pairs: BTreeMap<&str, [Option<&str>; 2]> = BTreeMap::new();
    for (side, entry) in [old, new]
        .into_iter()
        .enumerate()
        .filter(|_| old.policy() != new.policy())
    {
        for (name, hash) in entry
            .policy()
            .into_iter()
            .flat_map(|policy| policy.names())
            .filter_map(|name| name.rsplit_once('/'))
        {
            pairs.entry(name).or_default()[side] = Some(hash);
        }
    }
    let change = |(name, [from, to]): (&str, [Option<&str>; 2])| KeyChange {
        key: one_line(&format!("policy.{name}"), 120),
        from: from.map(Into::into),
        to: to.map(Into::into),
    };
    pairs
        .into_iter()
        .filter(|(_, [from, to])| from != to)
        .map(change)
        .collect()
}

fn show(leaf: &Leaf<'_>, is_hidden: bool) -> String {
    match (is_hidden, leaf.is_list) {
        (true, _) => Redaction::MASK.into(),
        (false, true) => one_line(&leaf.text.lines().map(str::trim).collect::<Vec<_>>().join(" "), 80),
        (false, false) => one_line(leaf.text, 80),
    }
}

fn is_displaced(published: &Published, old: &Entry, new: &Entry) -> bool {
    let is_left = |listing: &Listing| {
        new.listing(&listing.file)
            .is_none_or(|new| new.namespace != listing.namespace)
    };
    if old.listings().iter().any(is_left) {
        return true;
    }
    // A tenant that only its networking file shows is in one of the unreadable batches, if there are any.
    let is_unreadable = |path: &FilePath| {
        published
            .files()
            .get(path)
            .is_some_and(|file| matches!(file.condition, Condition::Unreadable(_)))
    };
    old.main().file.is_networking()
        && !is_unreadable(&new.main().file)
        && published
            .files_of(old.main().file.cluster())
            .any(|(path, _)| is_unreadable(path))
}

/// How many tenants each action befell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Tally {
    pub added: i32,
    pub changed: i32,
    pub stopped: i32,
    pub moved: i32,
    pub removed: i32,
}

impl Tally {
    pub fn of(changes: &[Change]) -> Self {
        let mut tally = Self::default();
        for change in changes {
            *match change.action {
                Action::Add => &mut tally.added,
                Action::Update => &mut tally.changed,
                Action::Stop => &mut tally.stopped,
                Action::Move => &mut tally.moved,
                Action::Remove => &mut tally.removed,
            } += 1;
        }
        tally
    }
}

impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [
            (self.added, "added"),
            (self.changed, "changed"),
            (self.stopped, "stopped"),
            (self.moved, "moved"),
            (self.removed, "removed"),
        ];
        let parts: Vec<_> = counts
            .iter()
            .filter(|(n, _)| *n > 0)
            .map(|(n, what)| format!("{n} {what}"))
            .collect();
        f.write_str(&if parts.is_empty() {
            "no tenant changed".into()
        } else {
            parts.join(", ")
        })
    }
}
