//! The second stage: what is wrong with an object on any cluster.

use std::collections::HashSet;

use super::object::{
    CLUSTER_NAME_SELECTOR, CLUSTER_SELECTOR, CONTROLLER_NAMESPACE, DEPTH_SUFFIX, MANAGED, MANAGEMENT_GROUP,
    NAMESPACE_SELECTOR, NAMESPACES, Object, REGISTRY, RESTRICTED, Role, SYNC_GROUP, base_name, is_reserved, lineage,
};
use super::problem::{Checked, Problem, duplicates, verdict};
use super::selector::is_dns_subdomain;
use super::shape::{self, BOOLEAN, Shape, TEXT, is_empty, members};
use crate::support::names::is_dns_label;
use crate::support::text::nearest;

const ALLOWED_ANNOTATIONS: [&str; 5] = [
    NAMESPACE_SELECTOR,
    CLUSTER_SELECTOR,
    MANAGED,
    CLUSTER_NAME_SELECTOR,
    "configsync.gke.io/deletion-propagation-policy",
];
const SERVER_FIELDS: [&str; 8] = [
    "ownerReferences",
    "selfLink",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
];
const DEFINITION: &Shape = &[
    ("spec.group", TEXT),
    ("spec.scope", TEXT),
    ("spec.version", TEXT),
    ("spec.names.kind", TEXT),
    ("spec.names.plural", TEXT),
    ("spec.names.singular", TEXT),
    ("spec.names.shortNames.[]", TEXT),
    ("spec.names.categories.[]", TEXT),
    ("spec.preserveUnknownFields", BOOLEAN),
    ("spec.versions.[].name", TEXT),
    ("spec.versions.[].served", BOOLEAN),
    ("spec.versions.[].storage", BOOLEAN),
    ("spec.versions.[].schema.openAPIV3Schema.type", TEXT),
];
const LABEL_RULE: &str = "use at most 63 lower-case letters, digits and inner dashes";

pub fn check(objects: &[Object]) -> Checked<()> {
    let mut problems = Vec::new();
    for object in objects {
        for rule in [annotations, metadata, names, kind] {
            rule(object, &mut problems);
        }
    }
    let with_role = |role| objects.iter().filter(move |object| object.role == role);
    problems.extend(repo(&with_role(Role::Repo).collect::<Vec<_>>()).err());
    problems.extend(repeated_names(with_role(Role::ClusterSelector)));

    let declared: HashSet<_> = with_role(Role::Namespace).map(Object::directory).collect();
    let directories = objects
        .iter()
        .filter(|object| object.top() == NAMESPACES)
        .flat_map(|o| lineage(o.directory()));
    for directory in directories.filter(|path| base_name(path) == CONTROLLER_NAMESPACE && !declared.contains(path)) {
        let message = format!("{CONTROLLER_NAMESPACE} is Config Sync's own name; rename the directory");
        problems.push(Problem::new(1034, [format!("{directory}/").as_str()], message));
    }
    verdict(problems)
}

pub fn repeated_names<'a>(selectors: impl Iterator<Item = &'a Object>) -> impl Iterator<Item = Problem> {
    duplicates(selectors, |selector| &selector.name).map(|same| {
        Problem::among(
            1029,
            &same,
            format!("{} is declared {} times; rename all but one", same[0], same.len()),
        )
    })
}

fn repo(repos: &[&Object]) -> Result<(), Problem> {
    match repos {
        [] => {
            let fix = format!("add one with apiVersion {MANAGEMENT_GROUP}/v1, a name, and spec.version 1.0.0");
            Err(Problem::new(
                1017,
                ["system/"],
                format!("there is no Repo object; check the tree's path, or {fix}"),
            ))
        }
        [repo] => {
            shape::check(repo, 1006, &[("spec.version", TEXT)])?;
            match repo.value.text_at("spec.version") {
                Some("1.0.0" | "0.1.0") => Ok(()),
                _ => Err(repo.problem(1027, "has no supported spec.version; set it to 1.0.0")),
            }
        }
        _ => Err(Problem::among(
            2012,
            repos,
            format!("there are {} Repo objects; keep one", repos.len()),
        )),
    }
}

fn annotations(object: &Object, problems: &mut Vec<Problem>) {
    let must_be_everywhere = matches!(
        object.role,
        Role::Cluster | Role::ClusterSelector | Role::NamespaceSelector
    );
    for (key, _) in members(&object.value, "metadata.annotations").filter(|(key, _)| is_reserved(key)) {
        if must_be_everywhere && [CLUSTER_SELECTOR, CLUSTER_NAME_SELECTOR].contains(&key.as_str()) {
            problems.push(object.problem(1004, format!("can't be limited to some clusters; remove {key}")));
        } else if key == MANAGED && !object.is_unmanaged() {
            problems.push(object.problem(
                1005,
                format!("has a wrong {MANAGED}; set it to \"disabled\" or remove it"),
            ));
        } else if !ALLOWED_ANNOTATIONS.contains(&key.as_str()) {
            let guess = nearest(key, ALLOWED_ANNOTATIONS).unwrap_or_default();
            problems.push(object.problem(
                1010,
                format!("has the reserved annotation {key}; remove it, or use {guess}"),
            ));
        }
    }
}

fn metadata(object: &Object, problems: &mut Vec<Problem>) {
    for (key, _) in members(&object.value, "metadata.labels") {
        if is_reserved(key) {
            problems.push(object.problem(
                1011,
                format!("has the label {key}, whose prefix is reserved; remove it"),
            ));
        }
        if key.ends_with(DEPTH_SUFFIX) {
            problems.push(object.problem(
                1057,
                format!("has the label {key}, which the directories set; remove it"),
            ));
        }
    }
    let set: Vec<_> = members(&object.value, "metadata")
        .filter(|(key, value)| SERVER_FIELDS.contains(&key.as_str()) && !is_empty(value))
        .map(|(key, _)| format!("metadata.{key}"))
        .collect();
    if !set.is_empty() {
        problems.push(object.problem(
            1045,
            format!("sets what is the cluster's to write; remove {}", set.join(", ")),
        ));
    }
}

fn names(object: &Object, problems: &mut Vec<Problem>) {
    let mut refuse = |code: u16, predicate: String| problems.push(object.problem(code, predicate));
    let (name, directory) = (object.name.as_str(), base_name(object.directory()));
    if object.group == "rbac.authorization.k8s.io" {
        if matches!(name, "." | "..") || name.contains(['/', '%']) {
            refuse(
                1036,
                "has an invalid name; it can't be . or .. or have / or % in it".into(),
            );
        }
    } else if !is_dns_subdomain(name) {
        refuse(
            1036,
            "has an invalid name; use at most 253 lower-case letters, digits, inner dashes and dots".into(),
        );
    }
    if let Some(namespace) = object.declared_namespace() {
        if namespace != directory {
            refuse(
                1009,
                format!("names the namespace {namespace} but lies in {directory}/; remove metadata.namespace"),
            );
        }
        if !is_dns_label(namespace) {
            refuse(1055, format!("has an invalid metadata.namespace; {LABEL_RULE}"));
        }
    }
    if object.role != Role::Namespace {
        return;
    }
    if directory == NAMESPACES {
        refuse(
            1019,
            format!(
                "needs a directory of its own; move it to {}/{name}/",
                object.directory()
            ),
        );
    } else if name != directory {
        refuse(
            1020,
            format!("lies in {directory}/; give it and its directory the same name"),
        );
    }
    if !is_dns_label(name) {
        refuse(1055, format!("has an invalid name for a namespace; {LABEL_RULE}"));
    }
    if RESTRICTED.contains(&name) {
        refuse(1034, "is Config Sync's own; remove or rename it".into());
    }
}

fn kind(object: &Object, problems: &mut Vec<Problem>) {
    let problem = match (object.role, object.group.as_str(), object.kind.as_str()) {
        (Role::Cluster | Role::ClusterSelector, ..) if object.top() != REGISTRY => misplaced(object, REGISTRY),
        (Role::Definition, ..) => return definition(object, problems),
        (_, MANAGEMENT_GROUP, "Sync") => object.problem(1043, "is of a kind that is no longer used; remove it"),
        (_, "extensions", kind) => {
            let successor = match kind {
                "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet" => "apps/v1",
                "Ingress" | "NetworkPolicy" => "networking.k8s.io/v1",
                "PodSecurityPolicy" => "policy/v1beta1",
                _ => return,
            };
            object.problem(1050, format!("is in the retired group `extensions`; use {successor}"))
        }
        _ => return,
    };
    problems.push(problem);
}

pub fn misplaced(object: &Object, home: &str) -> Problem {
    object.problem(
        1039,
        format!("does not belong in {}/; move it to {home}/", object.top()),
    )
}

fn definition(object: &Object, problems: &mut Vec<Problem>) {
    if let Err(problem) = shape::check(object, 1065, DEFINITION) {
        return problems.push(problem);
    }
    let [plural, group] = ["spec.names.plural", "spec.group"].map(|path| object.value.text_at(path).unwrap_or(""));
    if [MANAGEMENT_GROUP, SYNC_GROUP].contains(&group) {
        problems.push(object.problem(
            1043,
            format!("defines a kind in {group}, which is Config Sync's; remove it"),
        ));
    }
    if object.name != format!("{plural}.{group}") {
        problems.push(object.problem(
            1048,
            format!("must be named for its plural and group: \"{plural}.{group}\""),
        ));
    }
}
