//! All that is published, or wanted, of one tenant.

use std::sync::Arc;

use super::{ClusterName, Namespace, Policy, Values};
use crate::core::ids::Fingerprint;

pub const LIVE: &str = "live";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub namespace: Namespace,
    /// None if only its route is known.
    pub batch: Option<u64>,
}

impl Place {
    pub fn cluster(&self) -> &ClusterName {
        &self.namespace.cluster
    }
}

/// What makes a tenant's Namespace and leads traffic to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Route {
    pub values: Values,
    /// The objects that its Namespace inherits.
    pub policy: Option<Arc<Policy>>,
}

/// A tenant in one place. A row gives both `values` and `route`. After a hand edit git may lack one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub place: Place,
    pub state: Arc<str>,
    /// For the chart that runs the tenant.
    pub values: Option<Values>,
    pub route: Option<Route>,
}

/// One or more placements. A row gives exactly one.
#[derive(Clone, Debug, Eq)]
pub struct Entry(Arc<[Placement]>);

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        // A full pass compares every entry, and nearly all of them are the very same one.
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl From<Placement> for Entry {
    fn from(placement: Placement) -> Self {
        Self(Arc::new([placement]))
    }
}

impl Entry {
    /// None if there are no placements.
    pub fn new(placements: Vec<Placement>) -> Option<Self> {
        (!placements.is_empty()).then(|| Self(placements.into()))
    }

    pub fn placements(&self) -> &[Placement] {
        &self.0
    }

    /// The placement that stands for the tenant where only one can be shown.
    pub fn main(&self) -> &Placement {
        &self.0[0]
    }

    pub fn is_live(&self) -> bool {
        self.0.iter().any(|placement| &*placement.state == LIVE)
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &Namespace> {
        self.0.iter().map(|placement| &placement.place.namespace)
    }

    pub fn has_namespace(&self, namespace: &Namespace) -> bool {
        self.namespaces().any(|own| own == namespace)
    }

    pub fn values(&self) -> impl Iterator<Item = &Values> {
        self.0.iter().filter_map(|placement| placement.values.as_ref())
    }

    pub fn routes(&self) -> impl Iterator<Item = &Route> {
        self.0.iter().filter_map(|placement| placement.route.as_ref())
    }

    pub fn policy(&self) -> Option<&Arc<Policy>> {
        self.routes().find_map(|route| route.policy.as_ref())
    }

    /// Whether the two differ in nothing but place and state.
    pub fn has_same_values(&self, other: &Self) -> bool {
        self.value_lines().eq(other.value_lines())
    }

    /// Names all but its place and state.
    pub fn values_fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.value_lines())
    }

    fn value_lines(&self) -> impl Iterator<Item = &str> {
        let values = self.values().flat_map(Values::other_lines);
        let routes = self.routes().flat_map(|route| route.values.other_lines());
        let policy = self.policy().map(|policy| policy.id());
        values.chain(["routing"]).chain(routes).chain(policy)
    }
}
