//! A tenant's values, kept as YAML text so that comparing and writing them is cheap.

use std::sync::Arc;

use super::TenantId;
use crate::values::yaml::{self, Map, Scalars, Value};

/// Each key that every entry has, with the name that an entry gives to a chart's own value of that key.
const OWN_KEYS: [(&str, &str); 2] = [("namespace", "values.namespace"), ("state", "values.state")];

/// One member of a YAML map, named after the tenant. The same values always give the same text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Values(Arc<str>);

impl Values {
    /// `values` is a map that has the keys `namespace` and `state` too.
    pub fn new(tenant: &TenantId, values: &Value) -> Self {
        let mut text = String::with_capacity(512);
        yaml::write::member(&mut text, 2, tenant.as_str(), values);
        Self(text.into())
    }

    /// From all that a chart with a release for each tenant is given. Such a chart may have a `namespace` of its own.
    pub fn of_chart(tenant: &TenantId, values: Map, namespace: &str, state: &str) -> Self {
        let mut values = Self::with_aliases(values);
        values.insert("namespace".into(), namespace.into());
        values.insert("state".into(), state.into());
        Self::new(tenant, &Value::Map(values))
    }

    /// The way back from `of_chart`.
    pub fn for_chart(&self) -> Map {
        let mut values = self.to_map();
        values.remove("namespace");
        values.remove("state");
        Self::without_aliases(values)
    }

    /// A chart's values under the names that people see, and that `redact` goes by.
    pub fn with_aliases(values: Map) -> Map {
        renamed(values, OWN_KEYS)
    }

    pub fn without_aliases(values: Map) -> Map {
        renamed(values, OWN_KEYS.map(|(key, alias)| (alias, key)))
    }

    /// A key of a chart's values that `of_chart` could not tell from one of its own.
    pub fn reserved_key_in(values: &Map) -> Option<&'static str> {
        let mut aliases = OWN_KEYS.into_iter().map(|(_, alias)| alias);
        aliases.find(|alias| values.contains_key(*alias))
    }

    /// Values that are no tenant's, to be merged over others. None if there are none.
    pub fn overlay(values: Map) -> Option<Self> {
        (!values.is_empty()).then(|| Self::new(&TenantId::new("overlay"), &Value::Map(values)))
    }

    pub fn text(&self) -> &str {
        &self.0
    }

    /// The lines below the tenant's own key.
    pub fn body(&self) -> &str {
        self.0.split_once(":\n").map_or("", |(_, body)| body)
    }

    /// Each top-level key as it is written, with all its lines.
    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        yaml::write::members_in(self.body(), 4)
    }

    pub fn parse(&self) -> Value {
        yaml::read(self.body(), Scalars::Typed).unwrap_or(Value::Null)
    }

    pub fn to_map(&self) -> Map {
        self.parse().into_map().unwrap_or_default()
    }

    pub(super) fn with_state(&self, tenant: &TenantId, state: &str) -> Self {
        let mut values = self.to_map();
        values.insert("state".into(), state.into());
        Self::new(tenant, &Value::Map(values))
    }

    /// The lines that a move or a stop leaves as they are: all but `namespace` and `state`.
    pub(super) fn other_lines(&self) -> impl Iterator<Item = &str> {
        self.body()
            .lines()
            .filter(|line| !line.starts_with("    namespace: ") && !line.starts_with("    state: "))
    }
}

fn renamed(mut values: Map, names: [(&str, &str); 2]) -> Map {
    for (from, to) in names {
        if let Some(value) = values.remove(from) {
            values.insert(to.into(), value);
        }
    }
    values
}
