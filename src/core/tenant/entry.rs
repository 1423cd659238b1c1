//! All that is published, or wanted, of one tenant.

use std::sync::Arc;

use super::{ClusterName, Layout, Namespace, Policy, TenantId, Values};
use crate::core::ids::Fingerprint;
use crate::values::yaml::{self, Map};

pub const LIVE: &str = "live";
/// The state of a place that is kept, stopped, until its grace ends.
pub const LEAVING: &str = "leaving";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub namespace: Namespace,
    /// It says nothing if only its route is known.
    pub layout: Layout,
    /// None if it has a file of its own, if only its route is known, or if it has yet to be given a batch.
    pub batch: Option<u64>,
}

impl Place {
    /// The database keeps no layout. A place that it has with no batch is taken to have a file of its own.
    pub fn stored(namespace: Namespace, batch: Option<u64>) -> Self {
        let layout = if batch.is_some() { Layout::Batch } else { Layout::Tenant };
        Self {
            namespace,
            layout,
            batch,
        }
    }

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
    /// It serves only until the tenant is ready on another cluster.
    pub is_moving_away: bool,
}

/// A tenant in one place. A row gives both `values` and `route`. After a hand edit git may lack one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub place: Place,
    pub state: Arc<str>,
    /// For the chart that runs the tenant.
    pub values: Option<Values>,
    /// What stops it in a file of its own. They are kept apart, so that a stop is no change of its values.
    pub stop_values: Option<Values>,
    pub route: Option<Route>,
}

impl Placement {
    pub fn is_live(&self) -> bool {
        &*self.state == LIVE
    }

    pub fn is_leaving(&self) -> bool {
        &*self.state == LEAVING
    }

    pub fn is_moving_away(&self) -> bool {
        self.route.as_ref().is_some_and(|route| route.is_moving_away)
    }

    /// Whether the tenant has left it, or is about to.
    pub fn is_left(&self) -> bool {
        self.is_leaving() || self.is_moving_away()
    }

    /// Whether it has values, and no batch to put them in yet.
    pub fn needs_batch(&self) -> bool {
        self.layout() == Some(Layout::Batch) && self.place.batch.is_none()
    }

    /// None if only its route is known.
    pub fn layout(&self) -> Option<Layout> {
        self.values.as_ref().map(|_| self.place.layout)
    }

    /// What its chart is given of it.
    pub fn chart_values(&self) -> Option<Map> {
        let values = self.values.as_ref()?;
        let mut given = match self.place.layout {
            Layout::Batch => values.to_map(),
            Layout::Tenant => values.for_chart(),
        };
        if let Some(stop_values) = &self.stop_values {
            yaml::merge(&mut given, stop_values.to_map());
        }
        Some(given)
    }

    /// The same, but stopped until its grace ends.
    pub fn leaving(&self, tenant: &TenantId, stop_values: Option<&Values>) -> Self {
        let stop = |values: &Values| values.with_state(tenant, LEAVING);
        let stopped = Self {
            place: self.place.clone(),
            state: LEAVING.into(),
            values: self.values.as_ref().map(stop),
            stop_values: self.stop_values.clone(),
            route: self.route.as_ref().map(|route| Route {
                values: stop(&route.values),
                policy: route.policy.clone(),
                is_moving_away: false,
            }),
        };
        stopped.stopped_by(stop_values)
    }

    /// One that has been stopped stays as it is. No budget would judge a later change, which could delete its volumes.
    pub fn stopped_by(mut self, stop_values: Option<&Values>) -> Self {
        if self.stop_values.is_none() && self.layout() == Some(Layout::Tenant) {
            self.stop_values = stop_values.cloned();
        }
        self
    }

    /// The same, but serving only until the tenant is ready elsewhere.
    pub fn moving_away(&self) -> Self {
        let mut placement = self.clone();
        if let Some(route) = &mut placement.route {
            route.is_moving_away = true;
        }
        placement
    }
}

/// One or more placements, with those that the tenant has left last. A row gives exactly one.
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
    pub fn new(mut placements: Vec<Placement>) -> Option<Self> {
        if placements.len() > 1 {
            placements.sort_by_key(|it| (it.is_leaving(), it.is_moving_away(), it.place.cluster().clone()));
        }
        (!placements.is_empty()).then(|| Self(placements.into()))
    }

    pub fn placements(&self) -> &[Placement] {
        &self.0
    }

    /// The placement that stands for the tenant where only one can be shown.
    pub fn main(&self) -> &Placement {
        &self.0[0]
    }

    /// Without the places that it has left. If it has left them all, the one on `cluster`, or else the first.
    pub fn present(&self, cluster: &ClusterName) -> Self {
        if self.0.len() == 1 {
            return self.clone();
        }
        let present = self.0.iter().filter(|it| !it.is_left()).cloned().collect();
        Self::new(present).unwrap_or_else(|| self.on(cluster).unwrap_or(self.main()).clone().into())
    }

    pub fn on(&self, cluster: &ClusterName) -> Option<&Placement> {
        self.0.iter().find(|it| it.place.cluster() == cluster)
    }

    /// The cluster of its main placement.
    pub fn cluster(&self) -> &ClusterName {
        self.main().place.cluster()
    }

    /// Whether all its places are.
    pub fn is_leaving(&self) -> bool {
        self.main().is_leaving()
    }

    pub fn has_left_a_place(&self) -> bool {
        self.0.iter().any(Placement::is_left)
    }

    /// The same, with its main placement in this batch.
    pub fn in_batch(&self, batch: Option<u64>) -> Self {
        if self.main().place.batch == batch {
            return self.clone();
        }
        let mut placements = self.0.to_vec();
        placements[0].place.batch = batch;
        Self(placements.into())
    }

    pub fn is_live(&self) -> bool {
        self.0.iter().any(Placement::is_live)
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
