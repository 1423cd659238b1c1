//! How many tenants have each value of some keys.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::core::tenant::{KeyPaths, Redaction, Values};
use crate::support::text::one_line;
use crate::values::yaml::write::leaves;

const MAX_VERSIONS: usize = 8;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    /// Such as `image: "v2"`, redacted. None for all the rarer ones together.
    pub values: Option<String>,
    pub tenants: u64,
}

/// The commonest first.
pub fn versions<'a>(fleet: impl Iterator<Item = &'a Values>, keys: &[String], redaction: &Redaction) -> Vec<Version> {
    let keys = Vec::from_iter(keys.iter().filter(|key| !key.starts_with(KeyPaths::ROUTING)).cloned());
    let Some(paths) = KeyPaths::new(&keys).ok().filter(|paths| !paths.is_empty()) else {
        return Vec::new();
    };
    // A fleet has few versions, so only one tenant of each is taken apart.
    let mut by_members: HashMap<Vec<&str>, u64> = HashMap::new();
    for values in fleet {
        let members = values.members().filter(|(name, _)| paths.may_lead_into(name));
        *by_members.entry(members.map(|(_, text)| text).collect()).or_default() += 1;
    }
    let mut by_label: BTreeMap<String, u64> = BTreeMap::new();
    for (members, tenants) in by_members {
        *by_label.entry(label(&members.concat(), &paths, redaction)).or_default() += tenants;
    }

    let mut all = Vec::from_iter(by_label);
    all.sort_by_key(|(_, tenants)| Reverse(*tenants));
    let rarer: u64 = all.iter().skip(MAX_VERSIONS).map(|(_, tenants)| tenants).sum();
    let common = all
        .into_iter()
        .take(MAX_VERSIONS)
        .map(|(label, tenants)| (Some(label), tenants));
    let versions = common.chain((rarer > 0).then_some((None, rarer)));
    versions.map(|(values, tenants)| Version { values, tenants }).collect()
}

fn label(text: &str, paths: &KeyPaths, redaction: &Redaction) -> String {
    let mut parts = Vec::new();
    for leaf in leaves(text)
        .iter()
        .filter(|it| paths.covering(&it.path, it.is_list).is_some())
    {
        parts.push(match redaction.hides(&leaf.path, leaf.is_list) {
            Some(shown) => format!("{shown}: {}", Redaction::MASK),
            None => format!(
                "{}: {}",
                leaf.path,
                Vec::from_iter(leaf.text.lines().map(str::trim)).join(" ")
            ),
        });
    }
    parts.dedup();
    if parts.is_empty() {
        "unset".into()
    } else {
        one_line(&parts.join(", "), 200)
    }
}
