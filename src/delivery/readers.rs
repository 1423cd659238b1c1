//! Which Applications read which of our files, and at what revision. Pure.

use std::collections::{BTreeSet, HashMap};

use super::judge::{APPLICATIONS, NAMESPACES};
use crate::core::layout::FilePath;
use crate::outside::argo::{Application, Name};
use crate::outside::git::Oid;

pub struct Reader {
    pub application: Application,
    /// Each file with the revision that it compared.
    pub files: Vec<(FilePath, Option<Oid>)>,
    /// If it is in trouble, each with the revision that it tried. Its error may quote that one's hidden values.
    pub tried: Vec<(FilePath, Option<Oid>)>,
}

impl Reader {
    /// The revision at which it compared this file.
    pub fn revision_of(&self, file: &FilePath) -> Option<Oid> {
        self.files.iter().find(|(path, _)| path == file)?.1
    }

    pub fn revisions(&self) -> impl Iterator<Item = (&FilePath, Oid)> {
        self.files
            .iter()
            .chain(&self.tried)
            .filter_map(|(file, revision)| Some((file, (*revision)?)))
    }
}

#[derive(Default)]
pub struct Readers {
    by_name: HashMap<Name, Reader>,
    by_file: HashMap<FilePath, BTreeSet<Name>>,
}

impl Readers {
    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Reader)> {
        self.by_name.iter()
    }

    pub fn has(&self, application: &Application) -> bool {
        self.by_name
            .get(&application.name())
            .is_some_and(|reader| reader.application == *application)
    }

    pub fn of(&self, file: &FilePath) -> impl Iterator<Item = &Reader> {
        self.by_file
            .get(file)
            .into_iter()
            .flatten()
            .filter_map(|name| self.by_name.get(name))
    }

    /// Whether the file has an Application. In the scaffold, a networking file needs the one that makes Namespaces.
    pub fn has_all_of(&self, file: &FilePath) -> bool {
        let roles = Vec::from_iter(self.of(file).map(|reader| reader.application.role()));
        if roles.contains(&Some("networking")) || roles.contains(&Some(APPLICATIONS)) {
            return roles.contains(&Some(NAMESPACES));
        }
        !roles.is_empty()
    }

    /// Its name must be new.
    pub fn insert(&mut self, reader: Reader) {
        let name = reader.application.name();
        for (file, _) in &reader.files {
            self.by_file.entry(file.clone()).or_default().insert(name.clone());
        }
        self.by_name.insert(name, reader);
    }

    /// Returns the files that it read.
    pub fn remove(&mut self, name: &Name) -> Vec<FilePath> {
        let files = Vec::from_iter(
            self.by_name
                .remove(name)
                .into_iter()
                .flat_map(|it| it.files)
                .map(|(file, _)| file),
        );
        for file in &files {
            self.by_file.entry(file.clone()).or_default().remove(name);
        }
        files
    }
}
