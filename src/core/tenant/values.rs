//! A tenant's values, kept as YAML text so that comparing and writing them is cheap.

use std::sync::Arc;

use super::TenantId;
use crate::values::yaml::{self, Scalars, Value};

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

    pub(super) fn with_state(&self, tenant: &TenantId, state: &str) -> Self {
        let mut values = self.parse();
        if let Value::Map(map) = &mut values {
            map.insert("state".into(), state.into());
        }
        Self::new(tenant, &values)
    }

    /// The lines that a move or a stop leaves as they are: all but `namespace` and `state`.
    pub(super) fn other_lines(&self) -> impl Iterator<Item = &str> {
        self.body()
            .lines()
            .filter(|line| !line.starts_with("    namespace: ") && !line.starts_with("    state: "))
    }
}
