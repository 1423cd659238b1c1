//! The fourth and fifth stages: which kinds are namespaced, and so where each object belongs.

use std::collections::{HashMap, HashSet};

use super::object::{CLUSTER, NAMESPACE_SELECTOR, NAMESPACES, Object, Role, SYSTEM, split_api_version};
use super::problem::{Checked, Problem, verdict};
use super::rules::{misplaced, repeated_names};
use crate::support::tree::Tree;
use crate::values::yaml::Value;

pub const API_RESOURCES: &str = "api-resources.txt";

/// A group, its namespaced kinds and its cluster-scoped kinds: those of Kubernetes, Config Sync and GKE.
const BUILT_IN: &[(&str, &str, &str)] = &[
    (
        "",
        "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController \
         ResourceQuota Secret Service ServiceAccount",
        "ComponentStatus Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration \
         ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    (
        "apps",
        "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
        "",
    ),
    ("autoscaling", "HorizontalPodAutoscaler", ""),
    ("batch", "CronJob Job", ""),
    (
        "certificates.k8s.io",
        "",
        "CertificateSigningRequest ClusterTrustBundle",
    ),
    ("coordination.k8s.io", "Lease", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    ("events.k8s.io", "Event", ""),
    (
        "flowcontrol.apiserver.k8s.io",
        "",
        "FlowSchema PriorityLevelConfiguration",
    ),
    ("migration.k8s.io", "", "StorageState StorageVersionMigration"),
    (
        "networking.k8s.io",
        "Ingress NetworkPolicy",
        "IPAddress IngressClass ServiceCIDR",
    ),
    ("node.k8s.io", "", "RuntimeClass"),
    ("policy", "PodDisruptionBudget", "PodSecurityPolicy"),
    (
        "rbac.authorization.k8s.io",
        "Role RoleBinding",
        "ClusterRole ClusterRoleBinding",
    ),
    (
        "resource.k8s.io",
        "ResourceClaim ResourceClaimTemplate",
        "DeviceClass ResourceSlice",
    ),
    ("scheduling.k8s.io", "", "PriorityClass"),
    (
        "snapshot.storage.k8s.io",
        "VolumeSnapshot",
        "VolumeSnapshotClass VolumeSnapshotContent",
    ),
    (
        "storage.k8s.io",
        "CSIStorageCapacity",
        "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
    ),
    ("clusterregistry.k8s.io", "", "Cluster"),
    (
        "configmanagement.gke.io",
        "",
        "ClusterConfig ClusterSelector ConfigManagement HierarchyConfig NamespaceConfig NamespaceSelector Repo",
    ),
    ("configsync.gke.io", "RepoSync RootSync", ""),
    ("kpt.dev", "ResourceGroup", ""),
    ("cloud.google.com", "BackendConfig", "ComputeClass"),
    (
        "networking.gke.io",
        "FrontendConfig ManagedCertificate ServiceNetworkEndpointGroup",
        "",
    ),
    ("nodemanagement.gke.io", "UpdateInfo", ""),
];

/// Whether each kind is namespaced, by its group.
#[derive(Clone, Default)]
pub struct Scopes(HashMap<String, HashMap<String, bool>>);

impl Scopes {
    pub fn of(tree: &Tree) -> Checked<Self> {
        let mut scopes = Self::default();
        for (group, namespaced, cluster_scoped) in BUILT_IN {
            namespaced
                .split_whitespace()
                .for_each(|kind| scopes.set(group, kind, true));
            cluster_scoped
                .split_whitespace()
                .for_each(|kind| scopes.set(group, kind, false));
        }
        if let Some(Err(cause)) = tree.text(API_RESOURCES).map(|text| scopes.add_listing(&text?)) {
            let message = format!("cannot read the file: {cause}; write it again with `kubectl api-resources`");
            return Err(vec![Problem::new(1064, [API_RESOURCES], message)]);
        }
        Ok(scopes)
    }

    fn set(&mut self, group: &str, kind: &str, is_namespaced: bool) {
        self.0
            .entry(group.to_owned())
            .or_default()
            .insert(kind.to_owned(), is_namespaced);
    }

    fn is_namespaced(&self, object: &Object) -> Option<bool> {
        self.0.get(&object.group)?.get(&object.kind).copied()
    }

    fn add_listing(&mut self, text: &str) -> Result<(), String> {
        let lines = text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>());
        let mut rows = (1..).zip(lines).filter(|(_, cells)| !cells.is_empty());
        if !rows.next().is_some_and(|(_, header)| header.contains(&"APIVERSION")) {
            return Err("it has no APIVERSION column".into());
        }
        for (line, cells) in rows {
            match cells[..] {
                // The column of short names may be blank.
                [_, api_version, flag @ ("true" | "false"), kind, ..]
                | [_, _, api_version, flag @ ("true" | "false"), kind, ..] => {
                    self.set(split_api_version(api_version).0, kind, flag == "true");
                }
                _ => return Err(format!("line {line} has no true or false under NAMESPACED")),
            }
        }
        Ok(())
    }

    fn add_definition(&mut self, definition: &Value) {
        let is_served = match definition.items_at("spec.versions") {
            [] => definition.at("spec.version").is_some(),
            versions => versions
                .iter()
                .any(|version| version.get("served") == Some(&Value::Bool(true))),
        };
        if is_served && let [Some(group), Some(kind)] = ["spec.group", "spec.names.kind"].map(|p| definition.text_at(p))
        {
            self.set(group, kind, definition.text_at("spec.scope") != Some("Cluster"));
        }
    }

    /// Takes the objects of one cluster, whose CRDs have the last word.
    pub fn check(mut self, objects: &[&Object]) -> Checked<()> {
        let with_role = |role| objects.iter().copied().filter(move |object| object.role == role);
        with_role(Role::Definition).for_each(|definition| self.add_definition(&definition.value));
        let namespaces: HashSet<_> = with_role(Role::Namespace).map(Object::directory).collect();
        let problems = objects
            .iter()
            .filter_map(|object| self.scope_problem(object, &namespaces));
        verdict(
            problems
                .chain(repeated_names(with_role(Role::NamespaceSelector)))
                .collect(),
        )?;
        verdict(objects.iter().filter_map(|object| self.place_problem(object)).collect())
    }

    fn scope_problem(&self, object: &Object, namespace_directories: &HashSet<&str>) -> Option<Problem> {
        let has_selector = object.annotation(NAMESPACE_SELECTOR).is_some();
        let has_namespace = object.declared_namespace().is_some();
        Some(
            match self
                .is_namespaced(object)
                .or((object.top() == CLUSTER).then_some(false))?
            {
                false if has_namespace => object.problem(1052, "is cluster-scoped; remove metadata.namespace"),
                false if has_selector => {
                    object.problem(1004, format!("is cluster-scoped; remove {NAMESPACE_SELECTOR}"))
                }
                true if has_selector && (has_namespace || namespace_directories.contains(object.directory())) => {
                    let fix = "remove it, or keep the object in an abstract directory with no metadata.namespace";
                    object.problem(
                        1053,
                        format!("is in one namespace, yet has {NAMESPACE_SELECTOR}; {fix}"),
                    )
                }
                _ => return None,
            },
        )
    }

    fn place_problem(&self, object: &Object) -> Option<Problem> {
        let home = match (object.role, self.is_namespaced(object)) {
            (Role::Repo | Role::HierarchyConfig, _) => SYSTEM,
            (Role::Namespace | Role::NamespaceSelector, _) | (_, Some(true)) => NAMESPACES,
            (_, Some(false)) => CLUSTER,
            (_, None) if [CLUSTER, NAMESPACES].contains(&object.top()) => return None,
            (_, None) => "cluster/ or namespaces",
        };
        (object.top() != home).then(|| misplaced(object, home))
    }
}
