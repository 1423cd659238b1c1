//! What a namespace with no directory of its own inherits.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::directories::Directories;
use super::object::{NAMESPACES, Object, RESTRICTED, Role, group_of, lineage, parent};
use super::problem::duplicates;
use super::results::COLLISION_FIX;
use super::selector::Selector;
use super::{Hierarchy, Options, Report, is_read};
use crate::support::text::{nearest, one_line};
use crate::support::tree::Tree;
use crate::values::yaml::Value;

#[derive(Debug)]
pub struct Inherited {
    /// Its file in the tree.
    pub source: String,
    /// As `hydrate` writes it, but with no `metadata.namespace`.
    pub object: Value,
}

struct Candidate {
    inherited: Arc<Inherited>,
    selector: Option<Selector>,
    /// If other candidates have its group, kind and name: a number that they share, and that name.
    rivalry: Option<(usize, String)>,
}

/// The objects in each group's own directory, on one cluster.
type Candidates = HashMap<String, Vec<Candidate>>;

pub struct TenantTree {
    /// By the cluster's name in lower case.
    clusters: HashMap<String, Candidates>,
    /// For every other cluster. It is not `defaultcluster`, which the tree can label and name.
    undeclared: Result<Candidates, String>,
    groups: BTreeSet<String>,
    /// The file of each Namespace, whatever its clusters.
    namespaces: HashMap<String, String>,
    namespace_directories: BTreeSet<String>,
}

impl TenantTree {
    /// What Config Sync reads as "nothing there" would silently take policy from every tenant.
    pub fn check_layout(tree: &Tree) -> Result<(), String> {
        let is_inside = |path: &&str| path.split('/').next() == Some(NAMESPACES) && is_read(path);
        match (tree.links().find(is_inside), tree.paths().find(is_inside)) {
            (Some(link), _) => Err(format!(
                "{} is a link or a submodule, which is not followed; put the files there",
                one_line(link, 200)
            )),
            (_, None) => Err(format!(
                "{NAMESPACES}/ has no file; if no tenant should inherit anything, put a README there"
            )),
            _ => Ok(()),
        }
    }

    /// Judges the tree as `vet --tenants` does.
    pub fn new(tree: &Tree) -> Result<Self, String> {
        let hierarchy = Hierarchy::read(tree).map_err(|report| report.summary())?;
        Self::check_layout(tree)?;
        let mut shared = HashMap::new();
        let mut evaluate = |cluster: &str| {
            let (directories, _) = hierarchy.evaluate(
                cluster,
                Options {
                    has_tenants: true,
                    max_objects: None,
                },
            )?;
            Ok(candidates(&directories, &mut shared))
        };
        let declared = Report::gather(&hierarchy.clusters, &mut evaluate).map_err(|report| report.summary())?;

        let namespaces = || hierarchy.objects.iter().filter(|object| object.role == Role::Namespace);
        let namespace_directories: BTreeSet<_> = namespaces().map(|it| group_of(it.directory()).to_owned()).collect();
        // By their files, since git has no empty folders.
        let folders = tree
            .paths()
            .filter(|path| is_read(path))
            .flat_map(|path| lineage(parent(path)));
        let groups = (folders.filter_map(|path| path.strip_prefix(NAMESPACES)?.strip_prefix('/')))
            .filter(|group| !lineage(group).any(|path| namespace_directories.contains(path)));
        Ok(Self {
            clusters: hierarchy
                .clusters
                .iter()
                .map(|name| name.to_lowercase())
                .zip(declared)
                .collect(),
            undeclared: evaluate("").map_err(|problems| Report::from(problems).summary()),
            groups: groups.map(str::to_owned).collect(),
            namespaces: namespaces()
                .map(|namespace| (namespace.name.clone(), namespace.source.clone()))
                .collect(),
            namespace_directories,
        })
    }

    /// What a Namespace below `namespaces/<group>` would inherit, from the top down.
    /// An object is always the same `Arc`, on every cluster.
    pub fn inherited(
        &self,
        cluster: &str,
        group: &str,
        namespace: &str,
        labels: &BTreeMap<String, String>,
    ) -> Result<Vec<Arc<Inherited>>, String> {
        self.admit(group, namespace).map_err(|reason| one_line(&reason, 500))?;
        let candidates = match self.clusters.get(&cluster.to_lowercase()) {
            Some(candidates) => candidates,
            None => self.undeclared.as_ref()?,
        };
        let is_selected = |selector: &Selector| {
            selector.matches_namespace(group, namespace, |key| labels.get(key).map(String::as_str))
        };
        let paths = std::iter::once("").chain(lineage(group).filter(|path| !path.is_empty()));
        let (mut inherited, mut taken) = (Vec::new(), BTreeMap::new());
        for candidate in paths.filter_map(|path| candidates.get(path)).flatten() {
            if !candidate.selector.as_ref().is_none_or(is_selected) {
                continue;
            }
            let source = &candidate.inherited.source;
            if let Some((rivalry, name)) = &candidate.rivalry
                && let Some(other) = taken.insert(rivalry, source)
            {
                let reason = format!("KNV1029: it inherits {name} from both {other} and {source}; {COLLISION_FIX}");
                return Err(one_line(&reason, 1000));
            }
            inherited.push(Arc::clone(&candidate.inherited));
        }
        Ok(inherited)
    }

    fn admit(&self, group: &str, namespace: &str) -> Result<(), String> {
        if RESTRICTED.contains(&namespace) {
            return Err(format!(
                "the namespace {namespace} is Config Sync's own; give the tenant another"
            ));
        }
        if let Some(source) = self.namespaces.get(namespace) {
            return Err(format!(
                "{source} declares the namespace {namespace}; remove it, or give the tenant another"
            ));
        }
        if group.is_empty() || self.groups.contains(group) {
            return Ok(());
        }
        if let Some(path) = lineage(group).find(|path| self.namespace_directories.contains(*path)) {
            let fix = "use an abstract directory, which has no Namespace";
            return Err(format!(
                "the group \"{group}\" can't be used: namespaces/{path}/ is a namespace; {fix}"
            ));
        }
        let guess = nearest(&one_line(group, 100), self.groups.iter().map(String::as_str));
        let guess = guess
            .map(|guess| format!(", or use another, such as \"{guess}\""))
            .unwrap_or_default();
        Err(format!(
            "the group \"{group}\" is unknown; add a file to namespaces/{group}/ in the hierarchy{guess}"
        ))
    }
}

/// `shared` gives each object one `Arc` for all clusters.
fn candidates(directories: &Directories, shared: &mut HashMap<*const Object, Arc<Inherited>>) -> Candidates {
    let abstracts = directories
        .by_path
        .values()
        .filter(|directory| directory.namespaces.is_empty());
    let objects = abstracts.flat_map(|directory| directory.objects.iter().copied());
    let rivalries: HashMap<_, _> = duplicates(objects.clone(), Object::identity)
        .map(|same| same[0].identity())
        .zip(0..)
        .collect();
    let mut candidates = Candidates::new();
    for object in objects {
        let inherited = shared.entry(std::ptr::from_ref(object)).or_insert_with(|| {
            Arc::new(Inherited {
                source: object.source.clone(),
                object: object.cleaned(None),
            })
        });
        candidates
            .entry(group_of(object.directory()).to_owned())
            .or_default()
            .push(Candidate {
                inherited: Arc::clone(inherited),
                selector: directories.selector_of(object).cloned(),
                rivalry: rivalries
                    .get(&object.identity())
                    .map(|rivalry| (*rivalry, object.to_string())),
            });
    }
    candidates
}
