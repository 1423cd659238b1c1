//! `check --against`: what replacing one set-up with another would do.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::Inventory;
use crate::support::text::one_line;
use crate::values::yaml::write::leaves;

/// The most harmful first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Deleted,
    /// To Argo CD that is one Application deleted and another made.
    Renamed,
    /// An object gets another Application, and the old one may prune it first.
    Moved,
    Changed,
    Added,
}

#[derive(Debug, Serialize)]
pub struct Difference {
    pub effect: Effect,
    pub name: String,
    /// The Application that takes its place, or takes it over.
    pub to: Option<String>,
    pub keys: Vec<String>,
}

#[derive(Debug, Default, Serialize)]
pub struct Comparison {
    pub applications: Vec<Difference>,
    pub objects: Vec<Difference>,
}

impl Comparison {
    /// Whether anything that exists would be touched.
    pub fn wants_attention(&self) -> bool {
        self.applications
            .iter()
            .chain(&self.objects)
            .any(|difference| difference.effect != Effect::Added)
    }
}

pub(super) fn compare(old: Inventory, mut new: Inventory) -> Comparison {
    // `staging` is taken for `argo-staging`, and a folder with no namesake for production, which sorts first.
    let environments: BTreeSet<String> = new
        .applications
        .keys()
        .map(|(environment, _)| environment.clone())
        .collect();
    let counterpart = |environment: String| {
        let last_word = |name: &str| name.rsplit('-').next().map(str::to_owned);
        let namesake = || {
            environments
                .iter()
                .find(|other| last_word(other) == last_word(&environment))
        };
        environments
            .get(&environment)
            .or_else(namesake)
            .or(environments.first())
            .cloned()
            .unwrap_or(environment)
    };
    let difference = |effect, name: &dyn std::fmt::Display, to: Option<&String>, keys| Difference {
        effect,
        name: one_line(&name.to_string(), 400),
        to: to.map(|to| one_line(to, 300)),
        keys,
    };

    let mut comparison = Comparison::default();
    let mut heirs: BTreeMap<String, BTreeMap<String, usize>> = BTreeMap::new();
    for ((environment, id), (owner, text)) in old.objects {
        match new.objects.remove(&(counterpart(environment), id.clone())) {
            None => comparison
                .objects
                .push(difference(Effect::Deleted, &id, None, Vec::new())),
            Some((heir, new_text)) if heir != owner => {
                comparison.objects.push(difference(
                    Effect::Moved,
                    &id,
                    Some(&heir),
                    changed_keys(&text, &new_text),
                ));
                *heirs.entry(owner).or_default().entry(heir).or_default() += 1;
            }
            Some((_, new_text)) if new_text != text => {
                comparison
                    .objects
                    .push(difference(Effect::Changed, &id, None, changed_keys(&text, &new_text)))
            }
            Some(_) => {}
        }
    }
    comparison.objects.extend(
        new.objects
            .keys()
            .map(|(_, id)| difference(Effect::Added, id, None, Vec::new())),
    );

    let mut gone = Vec::new();
    for ((environment, name), text) in old.applications {
        let key = (counterpart(environment), name);
        match new.applications.remove(&key) {
            None => gone.push(key),
            Some(new_text) if new_text != text => comparison.applications.push(difference(
                Effect::Changed,
                &key.1,
                None,
                changed_keys(&text, &new_text),
            )),
            Some(_) => {}
        }
    }
    for (environment, name) in gone {
        let heir = heirs
            .get(&name)
            .and_then(|heirs| heirs.iter().max_by_key(|(_, objects)| **objects))
            .map(|(heir, _)| heir);
        let heir = heir.filter(|heir| new.applications.remove(&(environment, (*heir).clone())).is_some());
        comparison.applications.push(difference(
            if heir.is_some() {
                Effect::Renamed
            } else {
                Effect::Deleted
            },
            &name,
            heir,
            Vec::new(),
        ));
    }
    comparison.applications.extend(
        new.applications
            .keys()
            .map(|(_, name)| difference(Effect::Added, name, None, Vec::new())),
    );
    comparison.applications.sort_by_key(|difference| difference.effect);
    comparison
        .objects
        .sort_by_key(|difference| (difference.effect, !difference.name.starts_with("Namespace ")));
    comparison
}

fn changed_keys(old: &str, new: &str) -> Vec<String> {
    let [old, new] = [old, new].map(|text| {
        leaves(text)
            .into_iter()
            .map(|leaf| (leaf.path, leaf.text))
            .collect::<BTreeSet<_>>()
    });
    Vec::from_iter(
        old.symmetric_difference(&new)
            .map(|(path, _)| path.clone())
            .collect::<BTreeSet<_>>(),
    )
}
