//! What a sync would delete from one cluster, going from one revision to another.

use std::collections::HashSet;

use serde::Serialize;

use super::Placed;
use super::object::Role;

#[derive(Serialize)]
pub struct Deletions<'a> {
    pub cluster: &'a str,
    /// Namespaces first.
    pub deleted: Vec<Gone<'a>>,
    /// No longer declared, but detached or unmanaged.
    pub left_in_place: Vec<Gone<'a>>,
    /// Why Config Sync would not apply the change.
    pub refused: Option<String>,
}

#[derive(Serialize)]
pub struct Gone<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub namespace: Option<&'a str>,
    pub name: &'a str,
    /// Its file in the old revision.
    pub source: &'a str,
    /// Its Namespace is deleted, which nothing in it survives.
    pub with_namespace: bool,
}

impl Gone<'_> {
    pub fn is_namespace(&self) -> bool {
        Role::of(self.group, self.kind) == Role::Namespace
    }
}

impl<'a> Deletions<'a> {
    pub fn between(cluster: &'a str, old: &[Placed<'a>], new: &[Placed<'a>]) -> Self {
        let key = |placed: &Placed<'a>| (placed.namespace, placed.object.identity());
        let is_namespace = |placed: &&Placed| placed.object.role == Role::Namespace;
        let staying: HashSet<_> = new.iter().map(key).collect();
        let mut gone: Vec<_> = old.iter().filter(|placed| !staying.contains(&key(placed))).collect();
        gone.sort_by_key(|placed| (!is_namespace(placed), key(placed)));
        let doomed: HashSet<_> = (gone.iter().copied().filter(is_namespace))
            .filter(|placed| !placed.object.outlives_its_file())
            .map(|placed| placed.object.name.as_str())
            .collect();

        let before = old.iter().filter(is_namespace).count();
        let refused = (before > 1 && new.iter().filter(is_namespace).count() == 0).then(|| {
            format!("KNV2006: all {before} Namespaces would go at once; remove all but one first, and then the last")
        });
        let mut deletions = Self {
            cluster,
            deleted: Vec::new(),
            left_in_place: Vec::new(),
            refused,
        };
        for &Placed { object, namespace } in gone {
            let with_namespace = namespace.is_some_and(|namespace| doomed.contains(namespace));
            let is_deleted = with_namespace || !object.outlives_its_file();
            let list = if is_deleted {
                &mut deletions.deleted
            } else {
                &mut deletions.left_in_place
            };
            let (group, kind, name) = object.identity();
            list.push(Gone {
                group,
                kind,
                namespace,
                name,
                source: &object.source,
                with_namespace,
            });
        }
        deletions
    }
}
