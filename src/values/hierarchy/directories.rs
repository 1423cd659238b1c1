//! The sixth and seventh stages: the directories below `namespaces/`, as one cluster sees them.

use std::collections::{HashMap, HashSet};

use super::Options;
use super::object::{CLUSTER, MANAGEMENT_GROUP, NAMESPACE_SELECTOR, NAMESPACES, Object, Role, lineage, parent};
use super::problem::{Checked, Problem, verdict};
use super::selector::Selector;
use super::shape::{self, Shape, TEXT};

const CONFIG: &Shape = &[
    ("spec.resources.[].group", TEXT),
    ("spec.resources.[].kinds.[]", TEXT),
    ("spec.resources.[].hierarchyMode", TEXT),
];

type GroupKind<'a> = (&'a str, &'a str);

#[derive(Default)]
pub struct Directory<'a> {
    /// With none, the directory is abstract.
    pub namespaces: Vec<&'a Object>,
    /// Its Namespace too, and no selectors. By group, version, kind and name.
    pub objects: Vec<&'a Object>,
    leads_to_namespace: bool,
}

pub struct Directories<'a> {
    /// Those with an object at or below them, by their paths from the root of the tree.
    pub by_path: HashMap<&'a str, Directory<'a>>,
    selectors: HashMap<&'a str, Selector>,
}

impl<'a> Directories<'a> {
    pub fn new(selected: &[&'a Object], options: Options) -> Checked<Self> {
        let (selectors, objects): (Vec<&Object>, Vec<&Object>) = (selected.iter().copied())
            .filter(|object| object.top() == NAMESPACES)
            .partition(|object| object.role == Role::NamespaceSelector);
        let mut directories = Self {
            by_path: arrange(&objects),
            selectors: HashMap::new(),
        };

        let mut problems = Vec::new();
        let uninherited = uninherited_kinds(selected, &mut problems);
        directories.check_namespaces(options, &mut problems);
        directories.check_selectors(&selectors, &objects, &mut problems);
        verdict(problems)?;

        let mut problems = directories.inheritance_problems(&uninherited);
        for object in selectors {
            match Selector::of(object) {
                Ok(selector) => _ = directories.selectors.insert(&object.name, selector),
                Err(problem) => problems.push(problem),
            }
        }
        verdict(problems).map(|()| directories)
    }

    pub fn selector_of(&self, object: &Object) -> Option<&Selector> {
        self.selectors.get(object.annotation(NAMESPACE_SELECTOR)?)
    }

    fn is_namespace(&self, path: &str) -> bool {
        self.by_path
            .get(path)
            .is_some_and(|directory| !directory.namespaces.is_empty())
    }

    fn check_namespaces(&self, options: Options, problems: &mut Vec<Problem>) {
        for (
            path,
            Directory {
                namespaces,
                objects,
                leads_to_namespace,
            },
        ) in &self.by_path
        {
            if namespaces.len() > 1 {
                let fix = "keep one, or give them cluster selectors that don't overlap";
                problems.push(Problem::among(
                    2012,
                    namespaces,
                    format!("{path}/ has several Namespaces; {fix}"),
                ));
            }
            if !objects.is_empty() && !leads_to_namespace && !options.has_tenants {
                let fix = "add a Namespace, limit the objects to the clusters that have one, or remove them";
                let message = format!("{path}/ has objects, but no namespace in or below it gets them; {fix}");
                problems.push(Problem::among(1044, objects, message));
            }
        }
    }

    fn check_selectors(&self, selectors: &[&Object], objects: &[&Object], problems: &mut Vec<Problem>) {
        for selector in selectors
            .iter()
            .filter(|selector| self.is_namespace(selector.directory()))
        {
            problems.push(selector.problem(1038, "lies in a namespace's directory; move it to an abstract one"));
        }
        let by_name: HashMap<_, _> = selectors
            .iter()
            .map(|selector| (selector.name.as_str(), *selector))
            .collect();
        for object in objects {
            let Some(name) = object.annotation(NAMESPACE_SELECTOR) else {
                continue;
            };
            let fix = format!("put the selector in {}/ or above", object.directory());
            match by_name.get(name) {
                Some(selector) if lineage(object.directory()).any(|path| path == selector.directory()) => {}
                Some(selector) => {
                    let message = format!("{object} names {selector}, which is not in or above its directory; {fix}");
                    problems.push(Problem::among(1013, &[object, selector], message));
                }
                None => problems
                    .push(object.problem(1013, format!("names the unknown NamespaceSelector \"{name}\"; {fix}"))),
            }
        }
    }

    fn inheritance_problems(&self, uninherited: &HashSet<GroupKind>) -> Vec<Problem> {
        let mut problems = Vec::new();
        for (path, directory) in &self.by_path {
            if self.is_namespace(parent(path)) {
                let message = format!(
                    "{}/ is a namespace, so it can't have subdirectories; move this one",
                    parent(path)
                );
                problems.push(Problem::new(1003, [format!("{path}/").as_str()], message));
            }
            for object in directory.objects.iter().filter(|_| directory.namespaces.is_empty()) {
                if uninherited.contains(&(object.group.as_str(), object.kind.as_str())) {
                    let fix = "move it to a namespace's directory, or change the HierarchyConfig";
                    problems.push(object.problem(1007, format!("is of a kind with hierarchyMode none; {fix}")));
                }
            }
        }
        problems
    }
}

fn arrange<'a>(objects: &[&'a Object]) -> HashMap<&'a str, Directory<'a>> {
    let mut by_path: HashMap<&str, Directory> = HashMap::new();
    for &object in objects {
        let is_namespace = object.role == Role::Namespace;
        for path in lineage(object.directory()) {
            by_path.entry(path).or_default().leads_to_namespace |= is_namespace;
        }
        let directory = by_path.entry(object.directory()).or_default();
        directory.objects.push(object);
        directory.namespaces.extend(is_namespace.then_some(object));
    }
    for directory in by_path.values_mut() {
        directory
            .objects
            .sort_by_key(|&object| (&object.group, &object.version, &object.kind, &object.name));
    }
    by_path
}

/// The kinds that the HierarchyConfigs keep out of abstract directories.
fn uninherited_kinds<'a>(selected: &[&'a Object], problems: &mut Vec<Problem>) -> HashSet<GroupKind<'a>> {
    let in_cluster = selected.iter().filter(|object| object.top() == CLUSTER);
    let cluster_scoped: HashSet<GroupKind> = in_cluster.map(|object| (&*object.group, &*object.kind)).collect();
    let mut uninherited = HashSet::new();
    for config in selected.iter().filter(|object| object.role == Role::HierarchyConfig) {
        if let Err(problem) = shape::check(config, 1006, CONFIG) {
            problems.push(problem);
            continue;
        }
        let mut refuse = |code: u16, predicate: String| problems.push(config.problem(code, predicate));
        for entry in config.value.items_at("spec.resources") {
            let [group, mode] = ["group", "hierarchyMode"].map(|field| entry.text_at(field).unwrap_or_default());
            let kinds: Vec<_> = entry
                .items_at("kinds")
                .iter()
                .map(|kind| kind.as_str().unwrap_or_default())
                .collect();
            if !matches!(mode, "" | "inherit" | "none") {
                refuse(1042, format!("has the hierarchyMode {mode}; use inherit or none"));
            }
            if kinds.is_empty() || kinds.contains(&"") {
                refuse(
                    1041,
                    format!("has an entry for the group \"{group}\" that lacks a kind; list its `kinds`"),
                );
            }
            for kind in kinds.into_iter().filter(|kind| !kind.is_empty()) {
                if group == MANAGEMENT_GROUP || Role::of(group, kind) == Role::Namespace {
                    refuse(1041, format!("lists {kind}, which is never inherited; remove it"));
                } else if cluster_scoped.contains(&(group, kind)) {
                    refuse(1046, format!("lists {kind}, which is cluster-scoped; remove it"));
                } else if mode == "none" {
                    uninherited.insert((group, kind));
                } else {
                    uninherited.remove(&(group, kind));
                }
            }
        }
    }
    uninherited
}
