//! A tenant's rollout keys: reading them, and taking them from one entry into another.
//!
//! A key is all that one pattern names, such as `image` with its `repository` and `tag`. It only ever moves whole,
//! so no tenant gets one row's tag with another's repository.

use std::collections::BTreeMap;

use crate::core::ids::Fingerprint;
use crate::core::tenant::{Entry, KeyPaths, Placement, Route, TenantId, Values};
use crate::values::yaml::write::{Leaf, leaves};
use crate::values::yaml::{self, Map, Value};

#[derive(Default)]
pub(super) struct KeyValues<'a> {
    keys: BTreeMap<String, Vec<Leaf<'a>>>,
    /// The rest, each with the prefix of its file. Only a member that may have a rollout key is taken apart.
    other_members: Vec<(&'static str, &'a str)>,
    other_leaves: Vec<(&'static str, Leaf<'a>)>,
}

impl<'a> KeyValues<'a> {
    pub fn of(entry: &'a Entry, paths: &KeyPaths) -> Self {
        let mut all = Self::default();
        let route = entry.routes().next().map(|route| &route.values);
        for (prefix, values) in [("", entry.values().next()), (KeyPaths::ROUTING, route)] {
            for (name, text) in values.into_iter().flat_map(Values::members) {
                if !paths.may_lead_into(name) {
                    all.other_members.push((prefix, text));
                    continue;
                }
                for leaf in leaves(text) {
                    match key_name(prefix, paths.covering(&leaf.path, leaf.is_list)) {
                        Some(key) => all.keys.entry(key).or_default().push(leaf),
                        None => all.other_leaves.push((prefix, leaf)),
                    }
                }
            }
        }
        all
    }

    fn leaves(&self, key: &str) -> &[Leaf<'a>] {
        self.keys.get(key).map_or(&[], Vec::as_slice)
    }

    /// A key that is not set has one too.
    pub fn fingerprint(&self, key: &str) -> Fingerprint {
        Fingerprint::of(self.leaves(key).iter().flat_map(|leaf| [&*leaf.path, leaf.text]))
    }

    pub fn differing_keys<'b>(&'b self, other: &'b Self) -> Vec<&'b str> {
        let only_theirs = other.keys.keys().filter(|key| !self.keys.contains_key(*key));
        let all = self.keys.keys().chain(only_theirs).map(String::as_str);
        all.filter(|key| self.leaves(key) != other.leaves(key)).collect()
    }

    pub fn has_same_other_values(&self, other: &Self) -> bool {
        self.other_members == other.other_members && self.other_leaves == other.other_leaves
    }

    /// Names what is new in these keys. Two tenants that get one tag have the same, whatever their repositories.
    pub fn signature<'k>(&self, old: &Self, keys: impl Iterator<Item = &'k str>) -> Fingerprint {
        let mut parts: Vec<&str> = Vec::new();
        for key in keys {
            let new_leaves = self.leaves(key).iter().filter(|leaf| !old.leaves(key).contains(leaf));
            parts.push(key);
            parts.extend(new_leaves.flat_map(|leaf| [&*leaf.path, leaf.text]));
        }
        Fingerprint::of(parts)
    }
}

/// `*` covers `namespace` and `state` too, but a move or a stop never waits.
fn key_name(prefix: &str, covered: Option<String>) -> Option<String> {
    let key = covered.filter(|key| !matches!(key.as_str(), "namespace" | "state"))?;
    Some(if prefix.is_empty() {
        key
    } else {
        [prefix, &key].concat()
    })
}

/// `onto`, with these keys as `from` has them. None if one has a map where the other has something else.
pub(super) fn graft(tenant: &TenantId, onto: &Entry, from: &Entry, keys: &[&str], paths: &KeyPaths) -> Option<Entry> {
    let graft_values = |prefix: &str, onto: &Values, from: &Values| {
        let is_taken = |(steps, value): &(Vec<String>, &Value)| {
            let covered = paths.covering_keys(steps, matches!(value, Value::List(_)));
            key_name(prefix, covered).is_some_and(|key| keys.contains(&key.as_str()))
        };
        let (Value::Map(onto), Value::Map(from)) = (onto.parse(), from.parse()) else {
            return None;
        };
        let kept = yaml::leaves(&onto, &[]).into_iter().filter(|leaf| !is_taken(leaf));
        let taken = yaml::leaves(&from, &[]).into_iter().filter(is_taken);
        let mut map = Map::new();
        for (steps, value) in kept.chain(taken) {
            insert(&mut map, &steps, value)?;
        }
        Some(Values::new(tenant, &Value::Map(map)))
    };
    let placement = onto.main();
    let route = placement.route.as_ref()?;
    Some(Entry::from(Placement {
        values: Some(graft_values("", placement.values.as_ref()?, from.values().next()?)?),
        route: Some(Route {
            values: graft_values(KeyPaths::ROUTING, &route.values, &from.routes().next()?.values)?,
            ..route.clone()
        }),
        ..placement.clone()
    }))
}

fn insert(map: &mut Map, steps: &[String], value: &Value) -> Option<()> {
    let (first, rest) = steps.split_first()?;
    if rest.is_empty() {
        return map.insert(first.clone(), value.clone()).is_none().then_some(());
    }
    match map.entry(first.clone()).or_insert_with(|| Value::Map(Map::new())) {
        Value::Map(inner) => insert(inner, rest, value),
        _ => None,
    }
}

/// After a hand edit git may lack a tenant's values or its route. What is missing is taken from `wanted`.
pub(super) fn completed(entry: &Entry, wanted: &Entry) -> Entry {
    if let [only] = entry.placements()
        && only.values.is_some()
        && only.route.is_some()
    {
        return entry.clone();
    }
    Entry::from(Placement {
        values: entry.values().chain(wanted.values()).next().cloned(),
        route: entry.routes().chain(wanted.routes()).next().cloned(),
        ..wanted.main().clone()
    })
}
