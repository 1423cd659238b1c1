//! Inherited objects, under the key `fleetrender` of a networking file.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::core::tenant::{Policy, TenantId};
use crate::values::yaml::{Map, Value, write};

/// Appends its three keys, unless no tenant inherits anything.
pub(super) fn render(out: &mut String, heirs: &[(&TenantId, &Policy)]) {
    if heirs.is_empty() {
        return;
    }
    let policies: BTreeMap<&str, &Policy> = heirs.iter().map(|(_, policy)| (policy.id(), *policy)).collect();
    let objects: BTreeMap<&String, &String> = policies.values().flat_map(|policy| policy.objects()).collect();

    out.push_str("  inherits:\n");
    for (tenant, policy) in heirs {
        write::member(out, 4, tenant.as_str(), &policy.id().into());
    }
    out.push_str("  objects:\n");
    out.extend(objects.into_values().map(String::as_str));
    out.push_str("  policies:\n");
    for (id, policy) in policies {
        write::member(out, 4, id, &Value::List(policy.names().map(Value::from).collect()));
    }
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
