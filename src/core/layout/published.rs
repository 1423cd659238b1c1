//! What git holds at one commit, by tenant and by file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::listing::entry_of;
use super::{Edits, FilePath, ForeignFile, Listing, format, listing_in, listings, tenant_file};
use crate::core::ids::BlobId;
use crate::core::tenant::{ClusterName, Entry, Layout, Namespace, Placement, TenantId, Values};
use crate::values::yaml::{Map, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    /// Byte for byte what we would write.
    #[default]
    Tidy,
    /// Readable, but somebody else's bytes.
    Untidy,
    /// With the reason. Its tenants are not known.
    Unreadable(String),
}

#[derive(Clone, Debug, Default)]
pub struct File {
    /// In the order of their ids.
    pub tenants: Vec<TenantId>,
    pub condition: Condition,
    /// None for a file that is not from git.
    pub blob: Option<BlobId>,
}

#[derive(Clone, Debug, Default)]
pub struct Published {
    tenants: HashMap<TenantId, Entry>,
    /// How many of them are leaving.
    leaving: usize,
    files: BTreeMap<FilePath, File>,
    /// The files that are not tidy, so that a pass need not look at every file to find them.
    irregular: BTreeSet<FilePath>,
    /// People's files, which are not among `files`. Each with its blob.
    foreign: BTreeMap<FilePath, (ForeignFile, Option<BlobId>)>,
    /// What networking files said of tenants that a hand edit has since taken out of them.
    lost_routes: HashMap<TenantId, Listing>,
}

impl Published {
    pub fn tenants(&self) -> &HashMap<TenantId, Entry> {
        &self.tenants
    }

    pub fn leaving_tenants(&self) -> usize {
        self.leaving
    }

    pub fn entry(&self, tenant: &TenantId) -> Option<&Entry> {
        self.tenants.get(tenant)
    }

    pub fn files(&self) -> &BTreeMap<FilePath, File> {
        &self.files
    }

    pub fn foreign_file(&self, path: &FilePath) -> Option<&ForeignFile> {
        self.foreign.get(path).map(|(file, _)| file)
    }

    pub fn has_foreign_files_on(&self, cluster: &ClusterName) -> bool {
        let folder = FilePath::batch(cluster, 0)..=FilePath::networking(cluster);
        self.foreign.range(folder).next().is_some()
    }

    /// What can be written of the entry without touching a person's file.
    pub fn clear_of_foreign_files(&self, entry: &Entry) -> Option<Entry> {
        let mut listings = listings(entry);
        listings.retain(|listing| !self.foreign.contains_key(&listing.file));
        entry_of(listings)
    }

    /// Of our files and people's.
    pub fn paths(&self) -> impl Iterator<Item = &FilePath> {
        self.files.keys().chain(self.foreign.keys())
    }

    /// Of one of our files, or of a person's.
    pub fn blob(&self, path: &FilePath) -> Option<&BlobId> {
        match self.files.get(path) {
            Some(file) => file.blob.as_ref(),
            None => self.foreign.get(path)?.1.as_ref(),
        }
    }

    /// Whether some tenant has its values in such a file, or may have. It is quick if the first cluster has one.
    pub fn has_layout(&self, layout: Layout) -> bool {
        let mut files = self.files.iter().filter(|(path, _)| path.layout() == Some(layout));
        files.any(|(_, file)| !file.tenants.is_empty() || matches!(file.condition, Condition::Unreadable(_)))
    }

    pub fn irregular_files(&self) -> impl Iterator<Item = (&FilePath, &File)> {
        self.irregular.iter().filter_map(|path| self.files.get_key_value(path))
    }

    pub fn is_untidy(&self, path: &FilePath) -> bool {
        self.files
            .get(path)
            .is_some_and(|file| file.condition == Condition::Untidy)
    }

    /// Each with the reason.
    pub fn unreadable_files(&self) -> impl Iterator<Item = (&FilePath, &str)> {
        self.irregular_files().filter_map(|(path, file)| match &file.condition {
            Condition::Unreadable(problem) => Some((path, problem.as_str())),
            Condition::Tidy | Condition::Untidy => None,
        })
    }

    pub fn files_on(&self, cluster: &ClusterName) -> impl Iterator<Item = (&FilePath, &File)> {
        self.files
            .range(FilePath::batch(cluster, 0)..=FilePath::networking(cluster))
    }

    /// A tenant comes once for each file of the cluster that lists it.
    pub fn tenants_on(&self, cluster: &ClusterName) -> impl Iterator<Item = (&TenantId, &Entry)> {
        let tenants = self.files_on(cluster).flat_map(|(_, file)| &file.tenants);
        tenants.filter_map(|tenant| self.tenants.get_key_value(tenant))
    }

    pub fn tenants_in(&self, path: &FilePath) -> &[TenantId] {
        self.files.get(path).map_or(&[], |file| &file.tenants)
    }

    pub fn listing(&self, tenant: &TenantId, path: &FilePath) -> Option<Listing> {
        listing_in(self.entry(tenant)?, path)
    }

    /// A published tenant's listing in a cluster's networking file, or the one that a hand edit lost.
    pub fn route(&self, tenant: &TenantId, cluster: &ClusterName) -> Option<Listing> {
        let entry = self.entry(tenant)?;
        let file = FilePath::networking(cluster);
        let still_fits = |lost: &&Listing| {
            lost.file == file
                && entry
                    .namespaces()
                    .any(|it| it.cluster == *cluster && it.name == lost.namespace)
        };
        listing_in(entry, &file).or_else(|| self.lost_routes.get(tenant).filter(still_fits).cloned())
    }

    /// The tenants that run on the cluster but that its networking file lacks, each as it would be with a route.
    pub fn with_routes_restored(&self, cluster: &ClusterName) -> Vec<(TenantId, Entry)> {
        let networking = FilePath::networking(cluster);
        let routed = self.tenants_in(&networking);
        let running = self.files_on(cluster).flat_map(|(_, file)| &file.tenants);
        let unrouted: BTreeSet<&TenantId> = running.filter(|it| routed.binary_search(it).is_err()).collect();
        let restore = |tenant: &TenantId| {
            let entry = self.with_route_restored(tenant, self.entry(tenant)?, cluster);
            Some((tenant.clone(), entry))
        };
        unrouted.into_iter().filter_map(restore).collect()
    }

    /// The entry, with a route on the cluster if it runs there without one.
    pub fn with_route_restored(&self, tenant: &TenantId, entry: &Entry, cluster: &ClusterName) -> Entry {
        let has_route = listing_in(entry, &FilePath::networking(cluster)).is_some();
        let Some(placement) = entry.on(cluster).filter(|_| !has_route) else {
            return entry.clone();
        };
        let route = self.route(tenant, cluster);
        let mut listings = listings(entry);
        listings.push(route.unwrap_or_else(|| bare_route(tenant, placement)));
        entry_of(listings).unwrap_or_else(|| entry.clone())
    }

    /// The tenants of `earlier` that have since been taken out of some files and not otherwise changed.
    /// One whose namespace another tenant now has is left out. So is one that an unreadable file may be hiding.
    pub fn deleted_since(&self, earlier: &Self) -> HashMap<TenantId, Entry> {
        let unreadable = self.unreadable_files().chain(earlier.unreadable_files());
        let doubtful_clusters: BTreeSet<&ClusterName> = unreadable.map(|(path, _)| path.cluster()).collect();
        let mut owners: HashMap<&Namespace, Vec<&TenantId>> = HashMap::new();
        for (tenant, entry) in &self.tenants {
            for namespace in entry.namespaces() {
                owners.entry(namespace).or_default().push(tenant);
            }
        }
        let mut deleted = HashMap::new();
        for (tenant, old) in earlier
            .tenants
            .iter()
            .filter(|(tenant, old)| self.entry(tenant) != Some(old))
        {
            let mut left_over = self.entry(tenant).into_iter().flat_map(listings);
            let is_only_deleted = left_over.all(|listing| listing_in(old, &listing.file) == Some(listing));
            let mut present_owners = old.namespaces().filter_map(|it| owners.get(it)).flatten();
            let is_taken = present_owners.any(|owner| *owner != tenant);
            let may_be_hidden = old.namespaces().any(|it| doubtful_clusters.contains(&it.cluster));
            if is_only_deleted && !is_taken && !may_be_hidden {
                deleted.insert(tenant.clone(), old.clone());
            }
        }
        deleted
    }

    /// Takes in a networking file as it was before a hand edit.
    pub fn recall_routes(&mut self, path: &FilePath, bytes: &[u8]) {
        for (tenant, listing) in format::parse(path, bytes).unwrap_or_default() {
            if self.tenants.contains_key(&tenant) && self.listing(&tenant, path).is_none() {
                self.lost_routes.insert(tenant, listing);
            }
        }
    }

    /// Takes in a file, in place of what was known of it.
    pub fn load(&mut self, path: FilePath, blob: Option<BlobId>, bytes: &[u8]) {
        self.forget(&path);
        let mut file = File {
            blob,
            ..File::default()
        };
        let parsed = if path.namespace().is_none() {
            format::parse(&path, bytes)
        } else if let Some(written) = tenant_file::parse(&path, bytes) {
            written.map(|only| vec![only])
        } else {
            self.foreign.insert(path, (ForeignFile::new(bytes), file.blob));
            return;
        };
        match parsed {
            Err(problem) => file.condition = Condition::Unreadable(problem),
            Ok(listings) => {
                let is_empty_batch = listings.is_empty() && !path.is_networking();
                if is_empty_batch || format::render(&path, &listings).as_bytes() != bytes {
                    file.condition = Condition::Untidy;
                }
                for (tenant, listing) in listings {
                    file.tenants
                        .push(self.relist(tenant, |listings| listings.push(listing)));
                }
            }
        }
        if file.condition != Condition::Tidy {
            self.irregular.insert(path.clone());
        }
        self.files.insert(path, file);
    }

    /// Drops a file that git no longer holds.
    pub fn forget(&mut self, path: &FilePath) {
        self.irregular.remove(path);
        self.foreign.remove(path);
        for tenant in self.files.remove(path).unwrap_or_default().tenants {
            self.relist(tenant, |listings| listings.retain(|listing| listing.file != *path));
        }
    }

    /// Returns the id that the map already had, so that all files share one copy of it.
    fn relist(&mut self, tenant: TenantId, edit: impl FnOnce(&mut Vec<Listing>)) -> TenantId {
        let (tenant, mut listings) = match self.tenants.get_key_value(&tenant) {
            Some((known, entry)) => (known.clone(), listings(entry)),
            None => (tenant, Vec::new()),
        };
        edit(&mut listings);
        self.set_entry(tenant.clone(), entry_of(listings));
        tenant
    }

    fn set_entry(&mut self, tenant: TenantId, entry: Option<Entry>) {
        self.leaving += usize::from(entry.as_ref().is_some_and(Entry::is_leaving));
        let replaced = match entry {
            Some(entry) => self.tenants.insert(tenant, entry),
            None => self.tenants.remove(&tenant),
        };
        self.leaving -= usize::from(replaced.as_ref().is_some_and(Entry::is_leaving));
    }

    /// Moves on to the commit that has these edits. `blobs` are the ids that git gave the written files.
    pub fn apply(&mut self, edits: Edits, mut blobs: HashMap<FilePath, BlobId>) {
        for (tenant, entry) in edits.entries {
            self.lost_routes.remove(&tenant);
            self.set_entry(tenant, entry);
        }
        for (path, tenants) in edits.files {
            self.irregular.remove(&path);
            self.foreign.remove(&path);
            if tenants.is_empty() && !path.is_networking() {
                self.files.remove(&path);
            } else {
                let blob = blobs.remove(&path);
                let condition = Condition::Tidy;
                self.files.insert(
                    path,
                    File {
                        tenants,
                        condition,
                        blob,
                    },
                );
            }
        }
    }
}

/// The least that a networking file must say to keep a tenant's Namespace.
fn bare_route(tenant: &TenantId, placement: &Placement) -> Listing {
    let namespace = placement.place.namespace.name.clone();
    let values = Map::from([
        ("namespace".into(), (*namespace).into()),
        ("state".into(), (*placement.state).into()),
    ]);
    Listing {
        file: FilePath::networking(placement.place.cluster()),
        namespace,
        state: placement.state.clone(),
        values: Values::new(tenant, &Value::Map(values)),
        stop_values: None,
        policy: None,
        is_moving_away: false,
    }
}
