//! Inherited objects, under the key `fleetrender` of a networking file.
//!
//! Objects and sets of them are named by their content. So each is written once however many tenants
//! inherit it, and a held tenant can keep its old objects beside everyone else's new ones.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::TenantId;
use crate::support::text::fingerprint;
use crate::values::yaml::{Map, Value, write};

pub const KEY: &str = "fleetrender";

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
            let (name, mut text) = (
                format!(
                    "{kind}/{name}/{}",
                    &fingerprint([write::document(object).as_str()])[..12]
                ),
                String::new(),
            );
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

    /// Such as `ResourceQuota/quota/3f2a9c0d1e4b`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.objects.keys().map(String::as_str)
    }
}

/// Appends the section, unless no tenant inherits anything.
pub(super) fn render(out: &mut String, heirs: &[(&TenantId, &Policy)]) {
    if heirs.is_empty() {
        return;
    }
    out.extend([KEY, ":\n  inherits:\n"]);
    heirs
        .iter()
        .for_each(|(tenant, policy)| write::member(out, 4, tenant.as_str(), &policy.id().into()));
    let policies: BTreeMap<&str, &Policy> = heirs.iter().map(|(_, policy)| (policy.id(), *policy)).collect();
    out.push_str("  objects:\n");
    out.extend(
        policies
            .values()
            .flat_map(|policy| &policy.objects)
            .collect::<BTreeMap<_, _>>()
            .into_values()
            .map(String::as_str),
    );
    out.push_str("  policies:\n");
    policies
        .iter()
        .for_each(|(id, policy)| write::member(out, 4, id, &Value::List(policy.names().map(Value::from).collect())));
}

/// Each tenant's policy. Names are worked out again, so an object that was edited by hand shows as another.
pub(super) fn parse(section: &Value) -> Option<HashMap<&str, Option<Arc<Policy>>>> {
    let part = |key| {
        if let Some(Value::Map(map)) = section.get(key) {
            Some(map)
        } else {
            None::<&Map>
        }
    };
    let (inherits, objects) = (part("inherits")?, part("objects")?);
    let mut policies = HashMap::new();
    for (id, names) in part("policies")? {
        let Value::List(names) = names else { return None };
        policies.insert(
            id.as_str(),
            Policy::new(
                names
                    .iter()
                    .map(|name| objects.get(name.as_str()?))
                    .collect::<Option<Vec<_>>>()?,
            ),
        );
    }
    inherits
        .iter()
        .map(|(tenant, id)| Some((tenant.as_str(), policies.get(id.as_str()?)?.clone())))
        .collect()
}
