//! The keys that a change touches, for people to read.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::Change;
use crate::core::tenant::{ClusterName, Entry, KeyPaths, Placement, Redaction, Values};
use crate::support::text::one_line;
use crate::values::yaml::write::{Leaf, leaves};

/// The most characters that are shown of a value.
const MAX_SHOWN: usize = 80;

/// One key that differs. The values are fit to be shown: short, and masked where `redact` says so.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyChange {
    pub key: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [&self.from, &self.to].map(|value| value.as_deref().unwrap_or("unset"));
        write!(f, "{}: {from} -> {to}", self.key)
    }
}

impl Change {
    /// The keys that differ. Those of the route start with `routing.`.
    pub fn keys(&self, redaction: &Redaction) -> Vec<KeyChange> {
        let taken_over = self.keys_taken_over(redaction).unwrap_or_default();
        let (Some(old), Some(new)) = &self.present() else {
            return taken_over;
        };
        let mut changes = match (&self.takes_over, old.values().next()) {
            // The person's file has what values there are.
            (Some(_), None) => Vec::new(),
            (_, old) => differences(old, new.values().next(), "", redaction),
        };
        changes.retain(|change| taken_over.iter().all(|it| it.key != change.key));
        changes.extend(taken_over);
        if !old.is_live() && !new.is_live() {
            let [old, new] = [old, new].map(|entry| entry.main().stop_values.as_ref());
            changes.extend(differences(old, new, "files.stopped.", redaction));
        }

        let [old_route, new_route] = [old, new].map(|entry| entry.routes().next().map(|route| &route.values));
        let mut of_route = differences(old_route, new_route, KeyPaths::ROUTING, redaction);
        // The route repeats these two keys.
        for (key, repeated) in [("namespace", "routing.namespace"), ("state", "routing.state")] {
            if changes.iter().any(|change| change.key == key) {
                of_route.retain(|change| change.key != repeated);
            }
        }
        changes.extend(of_route);
        changes.extend(policy_changes(old, new));
        changes.extend(self.changes_of_places_left(new.cluster()));
        changes
    }

    /// What the chart would get that differs from a person's file. None if that file can't be read.
    fn keys_taken_over(&self, redaction: &Redaction) -> Option<Vec<KeyChange>> {
        let (path, file) = &**self.takes_over.as_ref()?;
        let ours = self.new.as_ref()?.on(path.cluster())?.chart_values()?;
        let [theirs, ours] = [file.values()?, ours].map(Values::with_aliases).map(Values::overlay);
        Some(differences(theirs.as_ref(), ours.as_ref(), "", redaction))
    }

    /// The state of each place that the tenant has left, under the key `left.<cluster>`.
    fn changes_of_places_left(&self, present: &ClusterName) -> Vec<KeyChange> {
        let sides = [&self.old, &self.new].map(Option::as_ref);
        let placements = sides.into_iter().flatten().flat_map(Entry::placements);
        let left = placements.filter(|it| it.is_left()).map(|it| it.place.cluster());
        let clusters = BTreeSet::from_iter(left.filter(|cluster| *cluster != present));
        let change = |cluster: &ClusterName| {
            let state = |placement: &Placement| match placement.is_moving_away() {
                true => "live until the new place is ready".to_owned(),
                false => one_line(&placement.state, MAX_SHOWN),
            };
            let [from, to] = sides.map(|side| side?.on(cluster).map(state));
            let key = format!("left.{cluster}");
            (from != to).then_some(KeyChange { key, from, to })
        };
        clusters.into_iter().filter_map(change).collect()
    }

    /// One line for a person who is deciding whether this should happen.
    pub fn describe(&self, redaction: &Redaction) -> String {
        const SHOWN: usize = 8;
        let keys = self.keys(redaction);
        let mut parts = vec![self.place()];
        if self.takes_over.is_some() {
            parts.push(match self.keys_taken_over(redaction) {
                None => "takes over a file whose values can't be read".into(),
                Some(differing) if differing.is_empty() => "takes over a file with the same values".into(),
                Some(_) => "takes over a file with other values".into(),
            });
        }
        parts.extend(keys.iter().take(SHOWN).map(KeyChange::to_string));
        if keys.len() > SHOWN {
            parts.push(format!("and {} more keys", keys.len() - SHOWN));
        }
        parts.join("; ")
    }
}

fn differences(old: Option<&Values>, new: Option<&Values>, prefix: &str, redaction: &Redaction) -> Vec<KeyChange> {
    if old == new {
        return Vec::new();
    }
    let sides = [old, new].map(|values| leaves(values.map_or("", Values::body)));
    let mut pairs: BTreeMap<&str, [Option<&Leaf<'_>>; 2]> = BTreeMap::new();
    for (side, leaves) in sides.iter().enumerate() {
        for leaf in leaves {
            pairs.entry(&leaf.path).or_default()[side] = Some(leaf);
        }
    }
    let mut changes: Vec<KeyChange> = Vec::new();
    for (path, pair) in pairs.into_iter().filter(|(_, [old, new])| old != new) {
        let hidden = redaction.hides(path, pair.iter().flatten().any(|leaf| leaf.is_list));
        let [from, to] = shortened(pair.map(|leaf| leaf.map(|leaf| text(leaf, hidden.is_some()))));
        let key = one_line(&[prefix, hidden.as_deref().unwrap_or(path)].concat(), 120);
        // All that is below a hidden key shows as that one key.
        if changes.last().is_none_or(|last| last.key != key) {
            changes.push(KeyChange { key, from, to });
        }
    }
    changes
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

fn text(leaf: &Leaf<'_>, is_hidden: bool) -> String {
    match (is_hidden, leaf.is_list) {
        (true, _) => Redaction::MASK.into(),
        (false, true) => leaf.text.lines().map(str::trim).collect::<Vec<_>>().join(" "),
        (false, false) => leaf.text.into(),
    }
}

/// Long values that start alike, such as two tags of one image, lose their start, so that the difference shows.
fn shortened(pair: [Option<String>; 2]) -> [Option<String>; 2] {
    let mut skipped = 0;
    if let [Some(from), Some(to)] = &pair
        && from.chars().count().max(to.chars().count()) > MAX_SHOWN
    {
        let common = from.chars().zip(to.chars()).take_while(|(a, b)| a == b).count();
        skipped = common.saturating_sub(MAX_SHOWN / 2);
    }
    let mark = if skipped > 0 { "..." } else { "" };
    let shorten = |text: String| mark.to_owned() + &one_line(&String::from_iter(text.chars().skip(skipped)), MAX_SHOWN);
    pair.map(|text| text.map(shorten))
}
