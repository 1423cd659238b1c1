//! One Kubernetes object of the tree, and the names that Config Sync gives a meaning.

use std::fmt;

use super::Problem;
use crate::values::yaml::{Map, Value};

pub const MANAGEMENT_GROUP: &str = "configmanagement.gke.io";
pub const SYNC_GROUP: &str = "configsync.gke.io";

pub const NAMESPACE_SELECTOR: &str = "configmanagement.gke.io/namespace-selector";
pub const CLUSTER_SELECTOR: &str = "configmanagement.gke.io/cluster-selector";
pub const CLUSTER_NAME_SELECTOR: &str = "configsync.gke.io/cluster-name-selector";
pub const MANAGED: &str = "configmanagement.gke.io/managed";
pub const DEPTH_SUFFIX: &str = ".tree.hnc.x-k8s.io/depth";
const DELETION: &str = "client.lifecycle.config.k8s.io/deletion";

pub const SYSTEM: &str = "system";
pub const REGISTRY: &str = "clusterregistry";
pub const CLUSTER: &str = "cluster";
pub const NAMESPACES: &str = "namespaces";

pub const CONTROLLER_NAMESPACE: &str = "config-management-system";
pub const RESTRICTED: [&str; 3] = [
    CONTROLLER_NAMESPACE,
    "config-management-monitoring",
    "resource-group-system",
];
const PROTECTED: [&str; 5] = [
    "default",
    "kube-system",
    "kube-public",
    "kube-node-lease",
    "gatekeeper-system",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Repo,
    HierarchyConfig,
    Cluster,
    ClusterSelector,
    NamespaceSelector,
    Namespace,
    Definition,
    Other,
}

impl Role {
    pub fn of(group: &str, kind: &str) -> Self {
        match (group, kind) {
            (MANAGEMENT_GROUP, "Repo") => Self::Repo,
            (MANAGEMENT_GROUP, "HierarchyConfig") => Self::HierarchyConfig,
            (MANAGEMENT_GROUP, "ClusterSelector") => Self::ClusterSelector,
            (MANAGEMENT_GROUP, "NamespaceSelector") => Self::NamespaceSelector,
            ("clusterregistry.k8s.io", "Cluster") => Self::Cluster,
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Self::Definition,
            ("", "Namespace") => Self::Namespace,
            _ => Self::Other,
        }
    }
}

pub struct Object {
    /// Its file, which lies below one of the four top directories.
    pub source: String,
    pub group: String,
    pub version: String,
    pub kind: String,
    pub name: String,
    pub role: Role,
    pub value: Value,
}

impl Object {
    pub fn directory(&self) -> &str {
        parent(&self.source)
    }

    pub fn top(&self) -> &str {
        top(&self.source)
    }

    /// What must be unique in a namespace.
    pub fn identity(&self) -> (&str, &str, &str) {
        (&self.group, &self.kind, &self.name)
    }

    pub fn declared_namespace(&self) -> Option<&str> {
        self.value.text_at("metadata.namespace").filter(|name| !name.is_empty())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.value.at("metadata.annotations")?.get(key)?.as_str()
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.value.at("metadata.labels")?.get(key)?.as_str()
    }

    pub fn is_unmanaged(&self) -> bool {
        self.annotation(MANAGED) == Some("disabled")
    }

    fn is_protected(&self) -> bool {
        self.role == Role::Namespace && PROTECTED.contains(&self.name.as_str())
    }

    /// Whether it stays in the cluster when it leaves the tree.
    pub fn outlives_its_file(&self) -> bool {
        self.is_protected() || self.is_unmanaged() || self.annotation(DELETION) == Some("detach")
    }

    /// A problem whose sentence starts with this object.
    pub fn problem(&self, code: impl Into<Option<u16>>, predicate: impl fmt::Display) -> Problem {
        Problem::new(code, [self.source.as_str()], format!("{self} {predicate}"))
    }

    /// As it is written out.
    pub fn cleaned(&self, namespace: Option<&str>) -> Value {
        let mut value = self.value.clone();
        if let Value::Map(object) = &mut value {
            object.remove("status");
            if let Some(Value::Map(metadata)) = object.get_mut("metadata") {
                self.clean_metadata(metadata, namespace);
            }
        }
        value
    }

    fn clean_metadata(&self, metadata: &mut Map, namespace: Option<&str>) {
        metadata.remove("creationTimestamp");
        metadata.remove("namespace");
        metadata.extend(namespace.map(|name| ("namespace".to_owned(), name.into())));
        for field in ["labels", "annotations"] {
            let mut pairs = if let Some(Value::Map(pairs)) = metadata.remove(field) {
                pairs
            } else {
                Map::new()
            };
            pairs.retain(|key, _| key == MANAGED || !is_reserved(key));
            if field == "annotations" && self.is_protected() {
                pairs.insert(DELETION.to_owned(), "detach".into());
            }
            if !pairs.is_empty() {
                metadata.insert(field.to_owned(), Value::Map(pairs));
            }
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} \"{}\"", self.kind, self.name)
    }
}

pub fn is_reserved(key: &str) -> bool {
    matches!(key.split_once('/'), Some((MANAGEMENT_GROUP | SYNC_GROUP, _)))
}

/// The group and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

pub fn top(path: &str) -> &str {
    path.split_once('/').map_or(path, |(top, _)| top)
}

pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

pub fn base_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The directories from the top down to this one.
pub fn lineage(directory: &str) -> impl Iterator<Item = &str> {
    directory
        .match_indices('/')
        .map(|(at, _)| &directory[..at])
        .chain([directory])
}

/// The path of a directory from `namespaces/`.
pub fn group_of(directory: &str) -> &str {
    directory.split_once('/').map_or("", |(_, group)| group)
}
