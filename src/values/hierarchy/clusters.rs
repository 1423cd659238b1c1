//! Which clusters there are, and the third stage: which objects each one gets.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::object::{CLUSTER_NAME_SELECTOR, CLUSTER_SELECTOR, NAMESPACES, Object, Role};
use super::problem::{Checked, Problem, verdict};
use super::selector::Selector;
use super::shape::{self, MAP, Shape, TEXT};

const DEFAULT_CLUSTER: &str = "defaultcluster";

const CLUSTER: &Shape = &[
    ("spec.authInfo", MAP),
    ("spec.kubernetesApiEndpoints.caBundle", TEXT),
    ("spec.kubernetesApiEndpoints.serverEndpoints.[].clientCIDR", TEXT),
    ("spec.kubernetesApiEndpoints.serverEndpoints.[].serverAddress", TEXT),
];

fn listed(object: &Object) -> impl Iterator<Item = &str> {
    object
        .annotation(CLUSTER_NAME_SELECTOR)
        .into_iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
}

/// Each name becomes a directory of the output, in lower case.
pub fn names(objects: &[Object]) -> Checked<Vec<String>> {
    let declared = objects
        .iter()
        .filter(|object| object.role == Role::Cluster)
        .map(|c| (c.name.as_str(), c));
    let mentioned = objects
        .iter()
        .flat_map(|object| listed(object).map(move |name| (name, object)));
    let mut names = BTreeMap::from([(DEFAULT_CLUSTER.to_owned(), (DEFAULT_CLUSTER, None))]);
    let mut problems = Vec::new();
    for (name, object) in declared.chain(mentioned) {
        let (first, source) = *names
            .entry(name.to_lowercase())
            .or_insert((name, Some(object.source.as_str())));
        if matches!(name, "" | "." | "..") || name.contains(|c: char| matches!(c, '/' | '\\') || c.is_control()) {
            let fix = "list names with one comma between each two";
            problems.push(object.problem(
                None,
                format!("has the cluster \"{name}\" in {CLUSTER_NAME_SELECTOR}; {fix}"),
            ));
        } else if first != name {
            let message = format!("the clusters \"{first}\" and \"{name}\" differ only in case; spell them alike");
            problems.push(Problem::new(
                None,
                source.into_iter().chain([object.source.as_str()]),
                message,
            ));
        }
    }
    verdict(problems)?;
    let mut names: Vec<_> = names.into_values().map(|(name, _)| name.to_owned()).collect();
    names.sort_by_key(|name| name != DEFAULT_CLUSTER);
    Ok(names)
}

/// Without the Clusters and ClusterSelectors, whose work is then done.
pub fn select<'a>(objects: &'a [Object], cluster: &str) -> Checked<Vec<&'a Object>> {
    let matches = selectors(objects, cluster)?;
    let folded = cluster.to_lowercase();
    let (mut selected, mut problems) = (Vec::new(), Vec::new());
    let mut has_namespace: HashMap<&str, bool> = HashMap::new();
    for object in objects
        .iter()
        .filter(|object| !matches!(object.role, Role::Cluster | Role::ClusterSelector))
    {
        let choice = match (
            object.annotation(CLUSTER_SELECTOR),
            object.annotation(CLUSTER_NAME_SELECTOR),
        ) {
            (None, None) => Ok(true),
            (None, Some(_)) => Ok(listed(object).any(|name| name.to_lowercase() == folded)),
            (Some(name), None) => matches.get(name).copied().ok_or_else(|| {
                object.problem(
                    1013,
                    format!("names the unknown ClusterSelector \"{name}\"; add it to clusterregistry/"),
                )
            }),
            (Some(_), Some(_)) => Err(object.problem(
                1066,
                format!("has both {CLUSTER_SELECTOR} and {CLUSTER_NAME_SELECTOR}; keep one"),
            )),
        };
        let is_selected = choice.map_err(|problem| problems.push(problem)).unwrap_or(false);
        if object.role == Role::Namespace && object.top() == NAMESPACES {
            *has_namespace.entry(object.directory()).or_default() |= is_selected;
        }
        selected.extend(is_selected.then_some(object));
    }
    verdict(problems)?;
    let dropped: HashSet<_> = has_namespace
        .into_iter()
        .filter(|(_, has)| !has)
        .map(|(path, _)| path)
        .collect();
    selected.retain(|object| !dropped.contains(object.directory()));
    Ok(selected)
}

/// Whether each ClusterSelector matches the cluster.
fn selectors<'a>(objects: &'a [Object], cluster: &str) -> Checked<HashMap<&'a str, bool>> {
    let declared = objects
        .iter()
        .rfind(|object| object.role == Role::Cluster && object.name == cluster);
    let mut problems = Vec::from_iter(declared.and_then(|cluster| shape::check(cluster, 1006, CLUSTER).err()));
    let mut matches = HashMap::new();
    for object in objects.iter().filter(|object| object.role == Role::ClusterSelector) {
        match Selector::of(object) {
            Ok(selector) => _ = matches.insert(object.name.as_str(), selector.matches(|key| declared?.label(key))),
            Err(problem) => problems.push(problem),
        }
    }
    verdict(problems).map(|()| matches)
}
