//! Kubernetes documents, and how a patch finds the one that it is for.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use super::keyed::scalar_text;
use super::schema::Schemas;
use super::strategic::Merger;
use crate::support::text::one_line;
use crate::values::yaml::{self, Map, Scalars, Value};

/// Reads every document as kustomize does, with the items of a `List` in its place.
pub fn read(text: &str) -> Result<Vec<Value>, String> {
    let documents = yaml::read_all(text, Scalars::Kustomize).map_err(|error| error.to_string())?;
    Ok(documents.into_iter().flat_map(unpack).collect())
}

pub(super) fn unpack(document: Value) -> Vec<Value> {
    let is_list = document.text_at("kind").is_some_and(|kind| kind.ends_with("List"));
    match document.get("items") {
        Some(Value::List(items)) if is_list => items.iter().cloned().flat_map(unpack).collect(),
        _ => vec![document],
    }
}

/// Chooses the documents to patch, whatever a patch calls itself.
#[derive(Clone)]
pub struct Target {
    kind: String,
    name: Option<String>,
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (kind, name) = text
            .split_once('/')
            .map_or((text, None), |(kind, name)| (kind, Some(name)));
        if kind.is_empty() || name == Some("") {
            return Err("write it like Deployment or Deployment/api");
        }
        Ok(Self {
            kind: kind.to_owned(),
            name: name.map(str::to_owned),
        })
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Id {
    api_version: String,
    kind: String,
    name: String,
    namespace: String,
}

impl Id {
    fn of(document: &Value) -> Result<Self, String> {
        if !matches!(document, Value::Map(_)) {
            return Err(format!(
                "it is {}; write a map with apiVersion, kind and metadata.name",
                document.kind()
            ));
        }
        let text = |path| {
            document
                .at(path)
                .and_then(scalar_text)
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let required = |path| text(path).ok_or_else(|| format!("it has no {path}; add it"));
        Ok(Self {
            api_version: required("apiVersion")?,
            kind: required("kind")?,
            name: required("metadata.name")?,
            namespace: text("metadata.namespace").unwrap_or_else(|| "default".to_owned()),
        })
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            api_version,
            kind,
            name,
            namespace,
        } = self;
        f.write_str(&one_line(&format!("{api_version} {kind} {namespace}/{name}"), 300))
    }
}

/// The base, as the patches so far have left it. A deleted document is `None`.
pub struct Manifests(Vec<(Id, Option<Value>)>);

impl Manifests {
    pub fn new(documents: Vec<Value>) -> Result<Self, String> {
        let mut seen = HashSet::new();
        let identify = |(document, number): (Value, usize)| {
            let id = Id::of(&document).map_err(|problem| format!("document {number}: {problem}"))?;
            if !seen.insert(id.clone()) {
                return Err(format!("document {number}: {id} appears twice; keep one"));
            }
            Ok((id, Some(document)))
        };
        documents
            .into_iter()
            .zip(1..)
            .map(identify)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn documents(&self) -> impl Iterator<Item = &Value> {
        self.0.iter().filter_map(|(_, document)| document.as_ref())
    }

    /// Applies one patch, and returns its warnings.
    pub fn patch(&mut self, patch: &Value, target: Option<&Target>, schemas: &Schemas) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        for index in self.select(patch, target)? {
            let (id, document) = &mut self.0[index];
            let Some(base) = document.take() else { continue };
            let patch = addressed_to(&base, patch)?;
            let mut merger = Merger::default();
            *document = merger
                .document(base, &patch, &schemas.guide())
                .map_err(|problem| format!("{id}: {problem}"))?;
            warnings.extend(merger.blindly_replaced.iter().map(|path| {
                format!(
                    "{id}: {path} is replaced whole, since its kind has no schema; \
                     give one with --schema, or add the item `$patch: replace` if that is meant"
                )
            }));
        }
        Ok(warnings)
    }

    fn select(&self, patch: &Value, target: Option<&Target>) -> Result<Vec<usize>, String> {
        let present = || {
            self.0
                .iter()
                .zip(0..)
                .filter_map(|((id, document), index)| document.as_ref().and(Some((id, index))))
        };
        if let Some(Target { kind, name }) = target {
            let fits = |id: &Id| id.kind == *kind && name.as_ref().is_none_or(|name| id.name == *name);
            let chosen: Vec<usize> = present().filter(|(id, _)| fits(id)).map(|(_, index)| index).collect();
            if chosen.is_empty() {
                return Err("the base has no document that fits --target; check the kind and the name".to_owned());
            }
            return Ok(chosen);
        }
        let wanted = Id::of(patch)?;
        present()
            .find(|(id, _)| **id == wanted)
            .map(|(_, index)| vec![index])
            .ok_or_else(|| {
                let nearest =
                    present().max_by_key(|(id, _)| u8::from(id.kind == wanted.kind) + u8::from(id.name == wanted.name));
                let nearest = nearest.map_or(String::new(), |(id, _)| format!(" (the nearest is {id})"));
                format!("the base has no {wanted}{nearest}; make apiVersion, kind, name and namespace match")
            })
    }
}

/// The patch with the base's identity in place of its own, so that no patch renames a document.
fn addressed_to(base: &Value, patch: &Value) -> Result<Value, String> {
    let copy = |to: &mut Map, from: Option<&Value>, keys: [&str; 2]| {
        for key in keys {
            to.remove(key);
            to.extend(
                from.and_then(|from| from.at(key))
                    .map(|value| (key.to_owned(), value.clone())),
            );
        }
    };
    let Value::Map(mut patch) = patch.clone() else {
        return Err(format!(
            "it is {}; write the part of the document that changes",
            patch.kind()
        ));
    };
    copy(&mut patch, Some(base), ["apiVersion", "kind"]);
    match patch.entry("metadata".to_owned()).or_insert(Value::Map(Map::new())) {
        Value::Map(metadata) if metadata.get("$patch") != Some(&"delete".into()) => {
            copy(metadata, base.get("metadata"), ["name", "namespace"]);
        }
        _ => return Err("metadata: a document needs it; patch the keys inside it".to_owned()),
    }
    Ok(Value::Map(patch))
}
