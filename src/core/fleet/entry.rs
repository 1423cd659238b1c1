//! What the files say about one tenant, kept as the bytes that they say it in.

use std::sync::Arc;

use super::{FilePath, Policy, TenantId};
use crate::support::text::fingerprint;
use crate::values::yaml::{self, Map, Value};

pub const LIVE: &str = "live";

/// One tenant's lines in one file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub file: FilePath,
    pub namespace: Arc<str>,
    pub state: Arc<str>,
    pub text: Box<str>,
    /// What it inherits. Only a networking file has any.
    pub policy: Option<Arc<Policy>>,
}

impl Listing {
    /// `values` is a map that already holds this namespace and state.
    pub fn new(tenant: &TenantId, file: FilePath, namespace: Arc<str>, state: Arc<str>, values: &Value) -> Self {
        let mut text = String::with_capacity(512);
        yaml::write::member(&mut text, 2, tenant.as_str(), values);
        Self {
            file,
            namespace,
            state,
            text: text.as_str().into(),
            policy: None,
        }
    }

    /// The least that a networking file must say to keep this tenant's namespace.
    pub fn bare_route(&self, tenant: &TenantId) -> Self {
        let values = Map::from([
            ("namespace".into(), (*self.namespace).into()),
            ("state".into(), (*self.state).into()),
        ]);
        let file = FilePath::networking(self.file.cluster());
        Self::new(
            tenant,
            file,
            self.namespace.clone(),
            self.state.clone(),
            &Value::Map(values),
        )
    }

    /// The lines below the tenant's own key.
    pub fn body(&self) -> &str {
        self.text.split_once(":\n").map_or("", |(_, body)| body)
    }
}

/// Every listing of one tenant, never none. A row gives one in a batch file and one in its
/// cluster's networking file; after a hand edit git may hold any number.
#[derive(Clone, Debug, Eq)]
pub struct Entry(Arc<[Listing]>);

/// A full pass compares every entry, and nearly all of them are the very same one.
impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0 == other.0
    }
}

impl Entry {
    pub fn new(batch: Listing, route: Listing) -> Self {
        Self(Arc::new([batch, route]))
    }

    pub fn from_listings(mut listings: Vec<Listing>) -> Option<Self> {
        listings.sort_by(|a, b| a.file.cmp(&b.file));
        (!listings.is_empty()).then(|| Self(listings.into()))
    }

    pub fn listings(&self) -> &[Listing] {
        &self.0
    }

    /// The listing that stands for the tenant: that of its batch file, if it has one.
    pub fn main(&self) -> &Listing {
        &self.0[0]
    }

    pub fn listing(&self, file: &FilePath) -> Option<&Listing> {
        self.0.iter().find(|listing| listing.file == *file)
    }

    pub fn policy(&self) -> Option<&Arc<Policy>> {
        self.0.iter().find_map(|listing| listing.policy.as_ref())
    }

    pub fn is_live(&self) -> bool {
        self.0.iter().any(|listing| &*listing.state == LIVE)
    }

    pub fn has_namespace(&self, cluster: &str, namespace: &str) -> bool {
        self.0
            .iter()
            .any(|listing| &*listing.namespace == namespace && listing.file.cluster() == cluster)
    }

    pub fn fingerprint(&self) -> String {
        fingerprint(
            self.0
                .iter()
                .flat_map(|listing| [listing.file.as_str(), &listing.text])
                .chain(self.policy().map(|policy| policy.id())),
        )
    }
}
