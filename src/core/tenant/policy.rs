//! The objects that a tenant's Namespace inherits.
//!
//! Objects and sets of them are named by their content. So each is written once however many tenants
//! inherit it, and a held tenant can keep its old objects beside everyone else's new ones.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::support::text::fingerprint;
use crate::values::yaml::{Value, write};

#[derive(Debug, Eq)]
pub struct Policy {
    id: String,
    /// Each object's name, and its lines in the file.
    objects: BTreeMap<String, String>,
}

impl PartialEq for Policy {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Policy {
    /// None if there are no objects.
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Option<Arc<Self>> {
        let named = objects.into_iter().map(|object| {
            let [kind, name] = ["kind", "metadata.name"].map(|path| object.text_at(path).unwrap_or_default());
            let hash = fingerprint([write::document(object).as_str()]);
            let name = format!("{kind}/{name}/{}", &hash[..12]);
            let mut text = String::new();
            write::member(&mut text, 4, &name, object);
            (name, text)
        });
        let objects: BTreeMap<String, String> = named.collect();
        let id = format!("policy-{}", &fingerprint(objects.keys().map(String::as_str))[..12]);
        (!objects.is_empty()).then(|| Arc::new(Self { id, objects }))
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Each object's name, and its YAML.
    pub fn objects(&self) -> &BTreeMap<String, String> {
        &self.objects
    }

    /// Such as `ResourceQuota/quota/3f2a9c0d1e4b`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.objects.keys().map(String::as_str)
    }
}
