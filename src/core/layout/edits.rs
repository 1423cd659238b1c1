//! The files of the next commit, as an overlay. What is published stays untouched until the commit has landed.

use std::collections::{BTreeMap, HashMap};

use super::{FilePath, Listing, Published, files_that_differ, format, listing_in};
use crate::core::tenant::{Entry, TenantId};

#[derive(Debug, Default)]
pub struct Edits {
    /// None for a tenant that leaves.
    pub(super) entries: HashMap<TenantId, Option<Entry>>,
    /// Each file to write or delete, with the tenants that it then has, in the order of their ids.
    pub(super) files: BTreeMap<FilePath, Vec<TenantId>>,
}

impl Edits {
    /// `rewrites` are files to write even if none of their tenants changes.
    pub fn new(
        published: &Published,
        entries: HashMap<TenantId, Option<Entry>>,
        rewrites: impl IntoIterator<Item = FilePath>,
    ) -> Self {
        let mut arrivals: HashMap<FilePath, Vec<TenantId>> = HashMap::new();
        let mut departures: HashMap<FilePath, Vec<&TenantId>> = HashMap::new();
        arrivals.extend(rewrites.into_iter().map(|file| (file, Vec::new())));
        for (tenant, new) in &entries {
            let old = published.entry(tenant);
            for file in files_that_differ(old, new.as_ref()) {
                let is_listed = |entry: Option<&Entry>| entry.is_some_and(|it| listing_in(it, &file).is_some());
                let arrives = !is_listed(old);
                if !is_listed(new.as_ref()) {
                    departures.entry(file.clone()).or_default().push(tenant);
                }
                arrivals
                    .entry(file)
                    .or_default()
                    .extend(arrives.then(|| tenant.clone()));
            }
        }

        let mut files = BTreeMap::new();
        for (file, mut tenants) in arrivals {
            let mut leaving = departures.remove(&file).unwrap_or_default();
            leaving.sort();
            let stays = |tenant: &&TenantId| leaving.binary_search(tenant).is_err();
            tenants.extend(published.tenants_in(&file).iter().filter(stays).cloned());
            tenants.sort();
            files.insert(file, tenants);
        }
        Self { entries, files }
    }

    /// The files to write or delete.
    pub fn files(&self) -> impl Iterator<Item = &FilePath> {
        self.files.keys()
    }

    pub fn touches(&self, file: &FilePath) -> bool {
        self.files.contains_key(file)
    }

    /// The tenants whose entries change.
    pub fn tenants(&self) -> impl Iterator<Item = &TenantId> {
        self.entries.keys()
    }

    /// A values file with no tenants is deleted. A networking file stays, even if it is empty.
    pub fn deletes(&self, file: &FilePath) -> bool {
        !file.is_networking() && self.files.get(file).is_some_and(Vec::is_empty)
    }

    /// A tenant's entry once these edits are made.
    pub fn entry<'a>(&'a self, published: &'a Published, tenant: &TenantId) -> Option<&'a Entry> {
        match self.entries.get(tenant) {
            Some(edited) => edited.as_ref(),
            None => published.entry(tenant),
        }
    }

    /// The tenant that has this line of the new text of one of `files`. Lines count from 1.
    pub fn tenant_at(&self, published: &Published, file: &FilePath, line: usize) -> Option<TenantId> {
        if file.namespace().is_some() {
            return self.files.get(file)?.first().cloned();
        }
        // The tenants come last in a file.
        let mut last_line = self.render(published, file)?.lines().count();
        for tenant in self.files.get(file)?.iter().rev() {
            let listing = listing_in(self.entry(published, tenant)?, file)?;
            let line_before = last_line - listing.values.text().lines().count();
            if (line_before + 1..=last_line).contains(&line) {
                return Some(tenant.clone());
            }
            last_line = line_before;
        }
        None
    }

    /// The new text of one of `files`, or none if it is deleted.
    pub fn render(&self, published: &Published, file: &FilePath) -> Option<String> {
        let tenants = self.files.get(file).filter(|_| !self.deletes(file))?;
        let listed = |tenant: &TenantId| Some((tenant.clone(), listing_in(self.entry(published, tenant)?, file)?));
        let listings: Vec<(TenantId, Listing)> = tenants.iter().filter_map(listed).collect();
        Some(format::render(file, &listings))
    }
}
