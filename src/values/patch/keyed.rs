//! Pairs the items of a patch's list with those of the base's, by their merge keys.

use std::collections::{HashMap, HashSet};

use crate::support::text::one_line;
use crate::values::yaml::Value;

/// An item's value for each merge key. Only the first is sure to be there.
type Identity<'a> = Vec<Option<&'a str>>;

pub struct Pairing {
    /// For each item of the patch, the index of the base's item that it names.
    pub partners: Vec<Option<usize>>,
    /// Whether any item gives a key beyond the first, which changes kustomize's order.
    pub uses_several_keys: bool,
}

/// A scalar as text, since `80` and `"80"` name the same item.
pub fn scalar_text(value: &Value) -> Option<&str> {
    match value {
        Value::String(text) => Some(text),
        Value::Number(number) => Some(number.as_str()),
        Value::Bool(value) => Some(if *value { "true" } else { "false" }),
        _ => None,
    }
}

/// The items of the patch come with their places in its list, for errors.
pub fn pair(base: &[Value], patch: &[(usize, &Value)], keys: &[&str]) -> Result<Pairing, String> {
    let existing = identities(base.iter().enumerate(), keys, "base")?;
    let wanted = identities(patch.iter().copied(), keys, "patch")?;
    let exact: HashMap<&Identity<'_>, usize> = existing.iter().zip(0..).collect();
    let mut partners: Vec<Option<usize>> = wanted.iter().map(|identity| exact.get(identity).copied()).collect();
    let named_exactly: HashSet<usize> = partners.iter().flatten().copied().collect();

    let mut by_first_key: HashMap<Option<&str>, Vec<usize>> = HashMap::new();
    existing
        .iter()
        .zip(0..)
        .for_each(|(identity, index)| by_first_key.entry(identity[0]).or_default().push(index));
    let mut taken = named_exactly.clone();
    for ((identity, partner), (place, _)) in wanted.iter().zip(&mut partners).zip(patch) {
        if partner.is_some() {
            continue;
        }
        // A patch that lists 53 and 53/UDP over a base with 53 means the second to be new.
        let is_complete = identity.iter().all(Option::is_some);
        let mut fitting = by_first_key
            .get(&identity[0])
            .into_iter()
            .flatten()
            .copied()
            .filter(|index| {
                let agrees = identity
                    .iter()
                    .zip(&existing[*index])
                    .all(|(a, b)| a.is_none() || b.is_none() || a == b);
                agrees && !(is_complete && named_exactly.contains(index))
            });
        *partner = fitting.next();
        if fitting.next().is_some() || partner.is_some_and(|index| !taken.insert(index)) {
            return Err(format!(
                "it is ambiguous which item the patch's item [{place}] means; give {} on both sides",
                named(keys)
            ));
        }
    }
    let uses_several_keys = existing
        .iter()
        .chain(&wanted)
        .any(|identity| identity[1..].iter().any(Option::is_some));
    Ok(Pairing {
        partners,
        uses_several_keys,
    })
}

fn identities<'a>(
    items: impl Iterator<Item = (usize, &'a Value)>,
    keys: &[&str],
    side: &str,
) -> Result<Vec<Identity<'a>>, String> {
    let mut seen = HashMap::new();
    let identify = |(place, item): (usize, &'a Value)| {
        let identity: Identity<'a> = keys.iter().map(|key| item.get(key).and_then(scalar_text)).collect();
        let refuse = |problem| Err(format!("{problem}, or replace the list with an item `$patch: replace`"));
        if identity[0].is_none() {
            return refuse(format!(
                "the {side}'s item [{place}] lacks the merge key {}; add it",
                named(&keys[..1])
            ));
        }
        match seen.insert(identity.clone(), place) {
            Some(first) => refuse(format!(
                "the {side}'s items [{first}] and [{place}] have the same {}; keep one",
                named(keys)
            )),
            None => Ok(identity),
        }
    };
    items.map(identify).collect()
}

fn named(keys: &[&str]) -> String {
    format!("`{}`", one_line(&keys.join("` and `"), 200))
}
