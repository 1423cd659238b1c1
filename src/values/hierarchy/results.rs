//! The last stage: each namespace gets its own objects and those above it.

use super::Options;
use super::directories::Directories;
use super::object::{CLUSTER, MANAGED, Object, Role, group_of, lineage, parent};
use super::problem::{Checked, Problem, duplicates, verdict};

pub const COLLISION_FIX: &str = "nothing is merged or overridden, so rename one or use selectors that don't overlap";

/// An object as one cluster gets it. It is copied only when it is written.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub(super) object: &'a Object,
    pub(super) namespace: Option<&'a str>,
}

pub fn place<'a>(selected: &[&'a Object], directories: &Directories<'a>, options: Options) -> Checked<Vec<Placed<'a>>> {
    let cluster_scoped: Vec<_> = selected
        .iter()
        .copied()
        .filter(|object| object.top() == CLUSTER)
        .collect();
    let mut namespaces: Vec<_> = directories
        .by_path
        .values()
        .flat_map(|it| it.namespaces.iter().copied())
        .collect();
    // Step by step, or `a-b` would come between `a` and `a/b`.
    namespaces.sort_by_cached_key(|&namespace| namespace.directory().split('/').collect::<Vec<_>>());

    let mut problems: Vec<_> = collisions(cluster_scoped.iter().chain(&namespaces).copied(), "the cluster").collect();
    let mut results: Vec<_> = cluster_scoped
        .iter()
        .map(|object| Placed {
            object,
            namespace: None,
        })
        .collect();
    for namespace in namespaces {
        let objects = contents(namespace, directories);
        problems.extend(collisions(objects.iter().copied(), &namespace.to_string()));
        if namespace.is_unmanaged() && !objects.iter().all(|object| object.is_unmanaged()) {
            let managed: Vec<_> = objects
                .iter()
                .copied()
                .filter(|object| !object.is_unmanaged())
                .collect();
            let fix = format!("give them {MANAGED}: disabled too, or keep them out of it");
            problems.push(Problem::among(
                1056,
                &managed,
                format!("{namespace} is unmanaged, but not its objects; {fix}"),
            ));
        }
        results.extend(objects.into_iter().map(|object| Placed {
            object,
            namespace: (object.role != Role::Namespace).then_some(namespace.name.as_str()),
        }));
    }
    if let Some(limit) = options.max_objects.filter(|limit| results.len() > *limit) {
        let message = format!(
            "there are {} objects; split the tree, or raise --threshold={limit}",
            results.len()
        );
        problems.push(Problem::new(1070, [], message));
    }
    verdict(problems).map(|()| results)
}

/// Its own objects, then the inherited ones from the top down.
fn contents<'a>(namespace: &'a Object, directories: &Directories<'a>) -> Vec<&'a Object> {
    let own = namespace.directory();
    let above = group_of(parent(own));
    let is_selected = |object: &&Object| {
        (directories.selector_of(object))
            .is_none_or(|selector| selector.matches_namespace(above, &namespace.name, |key| namespace.label(key)))
    };
    let paths = std::iter::once(own).chain(lineage(parent(own)));
    paths
        .flat_map(|path| directories.by_path[path].objects.iter().copied())
        .filter(is_selected)
        .collect()
}

fn collisions<'a>(objects: impl Iterator<Item = &'a Object>, place: &str) -> impl Iterator<Item = Problem> {
    duplicates(objects, Object::identity).map(move |same| {
        Problem::among(
            1029,
            &same,
            format!("{place} gets {} {} times; {COLLISION_FIX}", same[0], same.len()),
        )
    })
}
