//! What git holds, by tenant and by file.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Entry, FilePath, Listing, TenantId, file};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Condition {
    /// Byte for byte what we would write.
    #[default]
    Tidy,
    /// Readable, but somebody else's bytes.
    Untidy,
    Unreadable(String),
}

#[derive(Clone, Debug, Default)]
pub struct File {
    pub tenants: BTreeSet<TenantId>,
    pub condition: Condition,
    /// The id of the blob that this was read from or stored as. None once it has been changed here.
    pub blob: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Published {
    tenants: HashMap<TenantId, Entry>,
    files: BTreeMap<FilePath, File>,
    /// The files that are not tidy, so that a pass need not look at every file to find them.
    irregular: BTreeSet<FilePath>,
    /// What networking files said of tenants that a hand edit has since taken out of them.
    lost_routes: HashMap<TenantId, Listing>,
}

impl Published {
    pub fn tenants(&self) -> &HashMap<TenantId, Entry> {
        &self.tenants
    }

    pub fn files(&self) -> &BTreeMap<FilePath, File> {
        &self.files
    }

    pub fn irregular_files(&self) -> impl Iterator<Item = (&FilePath, &File)> {
        self.irregular.iter().filter_map(|path| self.files.get_key_value(path))
    }

    pub fn files_of<'a>(&'a self, cluster: &'a str) -> impl Iterator<Item = (&'a FilePath, &'a File)> {
        self.files
            .range(FilePath::start_of(cluster)..)
            .take_while(move |(path, _)| path.cluster() == cluster)
    }

    /// The tenants of one file with their listings there, in the order of their ids.
    pub fn listings<'a>(&'a self, path: &'a FilePath) -> impl Iterator<Item = (&'a TenantId, &'a Listing)> {
        let tenants = self.files.get(path).into_iter().flat_map(|file| &file.tenants);
        tenants.filter_map(|tenant| Some((tenant, self.tenants.get(tenant)?.listing(path)?)))
    }

    /// A published tenant's listing in a cluster's networking file, or the one that a hand edit lost.
    pub fn route(&self, tenant: &TenantId, cluster: &str) -> Option<&Listing> {
        let (entry, file) = (self.tenants.get(tenant)?, FilePath::networking(cluster));
        let lost = || {
            self.lost_routes
                .get(tenant)
                .filter(|route| route.file == file && entry.has_namespace(cluster, &route.namespace))
        };
        entry.listing(&file).or_else(lost)
    }

    /// Takes in a networking file as it was before a hand edit.
    pub fn recall_routes(&mut self, path: &FilePath, bytes: &[u8]) {
        let is_lost = |(tenant, _): &(TenantId, Listing)| {
            self.tenants
                .get(tenant)
                .is_some_and(|entry| entry.listing(path).is_none())
        };
        let lost: Vec<_> = file::parse(path, bytes).into_iter().flatten().filter(is_lost).collect();
        self.lost_routes.extend(lost);
    }

    /// Takes in a file from git, in place of what was known of it.
    pub fn load(&mut self, path: FilePath, blob: String, bytes: &[u8]) {
        self.forget(&path);
        let mut file = File {
            blob: Some(blob),
            ..File::default()
        };
        match file::parse(&path, bytes) {
            Err(problem) => file.condition = Condition::Unreadable(problem),
            Ok(listings) => {
                let is_empty_batch = listings.is_empty() && !path.is_networking();
                if is_empty_batch
                    || file::render(
                        &path,
                        &Vec::from_iter(listings.iter().map(|(tenant, listing)| (tenant, listing))),
                    )
                    .as_bytes()
                        != bytes
                {
                    file.condition = Condition::Untidy;
                }
                for (tenant, listing) in listings {
                    file.tenants
                        .insert(self.relist(tenant, |listings| listings.push(listing)));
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
        for tenant in self.files.remove(path).into_iter().flat_map(|file| file.tenants) {
            self.relist(tenant, |listings| listings.retain(|listing| listing.file != *path));
        }
    }

    /// Returns the id that the map already had, so that all files share one copy of it.
    fn relist(&mut self, tenant: TenantId, edit: impl FnOnce(&mut Vec<Listing>)) -> TenantId {
        let (tenant, mut listings) = match self.tenants.remove_entry(&tenant) {
            Some((known, entry)) => (known, entry.listings().to_vec()),
            None => (tenant, Vec::new()),
        };
        edit(&mut listings);
        if let Some(entry) = Entry::from_listings(listings) {
            self.tenants.insert(tenant.clone(), entry);
        }
        tenant
    }

    /// Gives a tenant a new entry, or none. The files that this alters are added to `touched`.
    pub fn set(&mut self, tenant: &TenantId, new: Option<Entry>, touched: &mut BTreeSet<FilePath>) {
        self.lost_routes.remove(tenant);
        let old = match &new {
            Some(entry) => self.tenants.insert(tenant.clone(), entry.clone()),
            None => self.tenants.remove(tenant),
        };
        let (old, new) = (
            old.as_ref().map_or(&[][..], Entry::listings),
            new.as_ref().map_or(&[][..], Entry::listings),
        );
        for gone in old
            .iter()
            .filter(|listing| !new.iter().any(|kept| kept.file == listing.file))
        {
            self.files.entry(gone.file.clone()).or_default().tenants.remove(tenant);
            touched.insert(gone.file.clone());
        }
        for listing in new.iter().filter(|listing| !old.contains(listing)) {
            self.files
                .entry(listing.file.clone())
                .or_default()
                .tenants
                .insert(tenant.clone());
            touched.insert(listing.file.clone());
        }
    }

    /// Marks a file as ours to write again. A batch with no tenants ceases to be.
    pub fn rewrite(&mut self, path: &FilePath) {
        self.irregular.remove(path);
        let file = self.files.entry(path.clone()).or_default();
        (file.condition, file.blob) = (Condition::Tidy, None);
        if file.tenants.is_empty() && !path.is_networking() {
            self.files.remove(path);
        }
    }

    /// The file's text, or none if it is to be deleted.
    pub fn render(&self, path: &FilePath) -> Option<String> {
        self.files
            .contains_key(path)
            .then(|| file::render(path, &Vec::from_iter(self.listings(path))))
    }

    pub fn stored_as(&mut self, path: &FilePath, blob: String) {
        if let Some(file) = self.files.get_mut(path) {
            file.blob = Some(blob);
        }
    }
}
