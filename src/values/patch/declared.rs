//! Merge keys that are declared by path, for documents that have no schema.

use std::collections::BTreeMap;

use super::strategic::{Guide, ListRule};
use crate::support::text::one_line;

/// Which lists merge, and by which keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MergeKeys(Vec<Declaration>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Declaration {
    path: Vec<String>,
    keys: Vec<String>,
}

impl MergeKeys {
    /// Takes dotted paths to lists, each with its keys; none means a set of scalars.
    ///
    /// `*` is any key, and lists on the way take no step. Where two paths fit, the one whose `*` comes later wins.
    pub fn new(declared: &BTreeMap<String, Vec<String>>) -> Result<Self, String> {
        let mut declarations = Vec::new();
        for (dotted, keys) in declared {
            let refuse = |problem| Err(format!("the merge keys of \"{}\": {problem}", one_line(dotted, 200)));
            let path: Vec<String> = dotted.split('.').map(str::to_owned).collect();
            if path
                .iter()
                .any(|step| step.is_empty() || step != "*" && step.contains(['*', '[', ']']))
            {
                return refuse("each step must be a key or *, and a list takes none; write it like containers.env");
            }
            if keys
                .iter()
                .enumerate()
                .any(|(index, key)| key.is_empty() || keys[..index].contains(key))
            {
                return refuse("a key is empty or repeated; name each once");
            }
            declarations.push(Declaration {
                path,
                keys: keys.clone(),
            });
        }
        declarations.sort_by_cached_key(|declared| declared.path.iter().map(|step| step == "*").collect::<Vec<_>>());
        Ok(Self(declarations))
    }

    pub(super) fn root(&self) -> impl Guide {
        Remaining(
            self.0
                .iter()
                .map(|declared| (&declared.path[..], &declared.keys[..]))
                .collect(),
        )
    }
}

/// The declarations that fit so far: the steps that each has left, and its keys.
#[derive(Clone)]
struct Remaining<'a>(Vec<(&'a [String], &'a [String])>);

impl Guide for Remaining<'_> {
    fn field(&self, name: &str) -> Self {
        let fitting = self
            .0
            .iter()
            .filter(|(path, _)| path.first().is_some_and(|step| step == name || step == "*"));
        Self(fitting.map(|(path, keys)| (&path[1..], *keys)).collect())
    }

    fn item(&self) -> Self {
        self.clone()
    }

    fn rule(&self) -> ListRule<'_> {
        let declared = self.0.iter().find(|(path, _)| path.is_empty());
        declared.map_or(ListRule::Replace, |(_, keys)| {
            ListRule::Merge(keys.iter().map(String::as_str).collect())
        })
    }
}
