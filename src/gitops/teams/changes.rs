//! What it takes to bring the output folder in line with a catalog.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::catalog::{CONFIG_MAP_FILE, Catalog, header};
use crate::support::error::{Error, Result};
use crate::support::text::one_line;
use crate::support::tree::Tree;
use crate::values::yaml::{self, Scalars, Value};

#[derive(Default)]
pub struct Changes {
    /// The new text of each file that is missing or differs.
    pub writes: BTreeMap<String, String>,
    pub removals: Vec<String>,
    /// Among the writes, the files that somebody else made.
    pub taken_over: Vec<String>,
    pub leftovers: BTreeSet<Leftover>,
}

/// An object that loses its file. It stays in the cluster, since roots never prune.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Leftover {
    pub kind: String,
    pub name: String,
    pub namespace: String,
}

/// Whether a file or folder of the output could matter.
pub fn is_in_scope(path: &str) -> bool {
    let top = path.split('/').next().unwrap_or_default();
    top == "apps" || top.starts_with("apps-") || CONFIG_MAP_FILE.starts_with(path)
}

fn identity(object: &Value) -> Option<Leftover> {
    let field = |path| Some(one_line(object.text_at(path)?, 253));
    let namespace = field("metadata.namespace").unwrap_or_default();
    Some(Leftover {
        kind: field("kind")?,
        name: field("metadata.name")?,
        namespace,
    })
}

impl Changes {
    pub fn between(present: &Tree, catalog: &Catalog) -> Result<Self> {
        let mut changes = Self::default();
        for (path, text) in catalog.files() {
            if present.is_link(path) || present.is_folder(path) {
                return Err(
                    Error::failed(format!("{path} is a folder, or is reached through a symbolic link"))
                        .hint("move that away, so that the file can be written"),
                );
            }
            if present.text(path).and_then(Result::ok).as_ref() != Some(&text) {
                changes.writes.insert(path.to_owned(), text);
            }
        }

        let wanted: BTreeSet<_> = catalog.objects.values().filter_map(identity).collect();
        for path in present
            .paths()
            .filter(|path| [".yaml", ".yml", ".json"].iter().any(|end| path.ends_with(end)))
        {
            let text = present.text(path).and_then(Result::ok).unwrap_or_default();
            let objects = yaml::read_all(&text, Scalars::Typed).unwrap_or_default();
            let (kept, dropped): (Vec<_>, Vec<_>) = objects
                .iter()
                .filter_map(identity)
                .partition(|object| wanted.contains(object));
            let is_ours = text.starts_with(&header(path));
            if catalog.objects.contains_key(path) {
                changes.taken_over.extend((!is_ours).then(|| path.to_owned()));
                changes.leftovers.extend(dropped);
            } else if is_ours {
                changes.removals.push(path.to_owned());
                changes.leftovers.extend(dropped);
            } else if let Some(Leftover { kind, name, .. }) = kept.first() {
                return Err(
                    Error::failed(format!("{} also defines the {kind} {name}", one_line(path, 200)))
                        .hint("delete that file, or Argo CD would have two definitions"),
                );
            }
        }
        Ok(changes)
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty() && self.removals.is_empty()
    }
}
