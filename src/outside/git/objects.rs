//! Reading our files from a commit, and building the next one.

use std::collections::{BTreeMap, HashMap};

use git2::{ErrorCode, FileMode, ObjectType, Oid, Signature, Time, Tree};

use super::{GitSettings, Repository, cache_error};
use crate::core::ids::BlobId;
use crate::core::layout::{Edits, FilePath, Published};
use crate::core::tenant::TenantId;
use crate::support::error::{Error, Result};
use crate::support::tree::Tree as Files;

pub struct Objects<'a> {
    pub(super) repository: git2::Repository,
    pub(super) settings: &'a GitSettings,
}

/// The blob to store under each name in a folder, or none to delete it, and the same for its subfolders.
#[derive(Default)]
struct FolderEdits {
    files: BTreeMap<String, Option<Oid>>,
    folders: BTreeMap<String, FolderEdits>,
}

impl Objects<'_> {
    /// The files in a commit that are named as ours are, with their blobs.
    pub fn files(&self, commit: Oid) -> Result<BTreeMap<FilePath, Oid>> {
        let list = || {
            let mut files = Vec::new();
            let Some(clusters) = self.folder(commit, &self.settings.full_path(FilePath::ROOT))? else {
                return Ok(files);
            };
            for cluster in clusters.iter().filter(|entry| entry.kind() == Some(ObjectType::Tree)) {
                let Ok(cluster_name) = cluster.name() else { continue };
                let folder = self.repository.find_tree(cluster.id())?;
                files.extend(files_in(&folder, cluster_name, ""));
                if let Some(tenants) = self.subfolder(&folder, FilePath::TENANTS)? {
                    files.extend(files_in(&tenants, cluster_name, &format!("{}/", FilePath::TENANTS)));
                }
            }
            Ok(files)
        };
        list().map(BTreeMap::from_iter).map_err(cache_error::<git2::Error>)
    }

    /// Brings `published` to a commit by reading the files that differ, and returns the blobs of all.
    /// `changed` hears of the tenants that each such file had, and has.
    pub fn load(
        &self,
        commit: Option<Oid>,
        published: &mut Published,
        changed: &mut dyn FnMut(&[TenantId]),
    ) -> Result<BTreeMap<FilePath, Oid>> {
        let files = commit.map(|commit| self.files(commit)).transpose()?.unwrap_or_default();
        let gone: Vec<FilePath> = published
            .paths()
            .filter(|path| !files.contains_key(path))
            .cloned()
            .collect();
        for path in gone {
            changed(published.tenants_in(&path));
            published.forget(&path);
        }
        for (path, blob) in &files {
            let id = Some(blob_id(*blob));
            if published.blob(path) != id.as_ref() {
                changed(published.tenants_in(path));
                published.load(path.clone(), id, &self.read(*blob)?);
                changed(published.tenants_in(path));
            }
        }
        Ok(files)
    }

    /// The blob that each of these files is in a commit. Each folder is read once, since it may have thousands.
    pub fn blobs<'a>(
        &self,
        commit: Oid,
        files: impl IntoIterator<Item = &'a FilePath>,
    ) -> Result<Vec<(&'a FilePath, Option<Oid>)>> {
        let mut by_folder: BTreeMap<String, Vec<(&FilePath, String)>> = BTreeMap::new();
        for file in files {
            let path = self.settings.path_of(file);
            let (folder, name) = path.rsplit_once('/').unwrap_or_default();
            by_folder.entry(folder.into()).or_default().push((file, name.into()));
        }
        let mut blobs = Vec::new();
        for (folder, files) in by_folder {
            let folder = self.folder(commit, &folder).map_err(cache_error)?;
            for (file, name) in files {
                let entry = folder.as_ref().and_then(|folder| folder.get_name(&name));
                let entry = entry.filter(|entry| entry.kind() == Some(ObjectType::Blob));
                blobs.push((file, entry.map(|entry| entry.id())));
            }
        }
        Ok(blobs)
    }

    pub(super) fn folder(&self, commit: Oid, path: &str) -> Result<Option<Tree<'_>>, git2::Error> {
        let mut tree = self.repository.find_commit(commit)?.tree()?;
        for name in path.split('/') {
            match self.subfolder(&tree, name)? {
                Some(subfolder) => tree = subfolder,
                None => return Ok(None),
            }
        }
        Ok(Some(tree))
    }

    fn subfolder(&self, folder: &Tree<'_>, name: &str) -> Result<Option<Tree<'_>>, git2::Error> {
        let entry = folder.get_name(name).filter(|it| it.kind() == Some(ObjectType::Tree));
        entry.map(|entry| self.repository.find_tree(entry.id())).transpose()
    }

    /// Everything in a folder of a commit. The inner error is for a folder that is too large.
    pub fn files_under(&self, commit: Oid, path: &str) -> Result<Result<Files, String>> {
        self.folder(commit, path)
            .and_then(|folder| read_folder(&self.repository, folder))
            .map_err(cache_error)
    }

    pub fn read(&self, blob: Oid) -> Result<Vec<u8>> {
        Ok(self.repository.find_blob(blob).map_err(cache_error)?.content().to_vec())
    }

    /// Stores the edited files. Returns the tree that has them, and their blobs.
    pub fn write_edits(
        &self,
        parent: Option<Oid>,
        published: &Published,
        edits: &Edits,
    ) -> Result<(Oid, HashMap<FilePath, BlobId>)> {
        let (deleted, written): (Vec<&FilePath>, Vec<&FilePath>) = edits.files().partition(|path| edits.deletes(path));
        let blobs = self.write(
            written.len(),
            written.iter().filter_map(|path| edits.render(published, path)),
        )?;
        let stored = || written.iter().copied().zip(blobs.iter().copied());
        let mut files = Vec::from_iter(stored().map(|(path, blob)| (path, Some(blob))));
        files.extend(deleted.into_iter().map(|path| (path, None)));
        let ids = stored().map(|(path, blob)| (path.clone(), blob_id(blob))).collect();
        Ok((self.tree(parent, &files)?, ids))
    }

    /// Stores `count` files, which must all differ. Returns their blobs.
    fn write(&self, count: usize, texts: impl Iterator<Item = String>) -> Result<Vec<Oid>> {
        if count < 32 {
            return texts
                .map(|text| self.repository.blob(text.as_bytes()).map_err(cache_error))
                .collect();
        }
        super::pack::write(&self.repository.odb().map_err(cache_error)?, count, texts).map_err(cache_error)
    }

    /// The parent's tree with these files stored or deleted, and all else as it was.
    pub fn tree(&self, parent: Option<Oid>, files: &[(&FilePath, Option<Oid>)]) -> Result<Oid> {
        let mut root = FolderEdits::default();
        for (path, blob) in files {
            let path = self.settings.path_of(path);
            let (folders, name) = path.rsplit_once('/').unwrap_or_default();
            let folder = folders.split('/').fold(&mut root, |folder, name| {
                folder.folders.entry(name.to_owned()).or_default()
            });
            folder.files.insert(name.to_owned(), *blob);
        }
        let base = parent
            .map(|parent| Ok(self.repository.find_commit(parent)?.tree_id()))
            .transpose()
            .map_err(cache_error::<git2::Error>)?;
        match self.edit(base, &root, "")? {
            Some(tree) => Ok(tree),
            None => self
                .repository
                .treebuilder(None)
                .and_then(|empty| empty.write())
                .map_err(cache_error),
        }
    }

    /// None if the folder ends up empty.
    fn edit(&self, base: Option<Oid>, edits: &FolderEdits, path: &str) -> Result<Option<Oid>> {
        let base = base
            .map(|id| self.repository.find_tree(id))
            .transpose()
            .map_err(cache_error)?;
        let existing = |name: &str, kind: ObjectType| match base.as_ref().and_then(|tree| tree.get_name(name)) {
            Some(entry) if entry.kind() != Some(kind) => Err(Error::failed(format!(
                "{path}{name} in the repository is in the way: fleetrender needs a {} there",
                if kind == ObjectType::Tree { "folder" } else { "file" }
            ))
            .hint("move it, or change git.path")),
            entry => Ok(entry.map(|entry| entry.id())),
        };
        let mut builder = self.repository.treebuilder(base.as_ref()).map_err(cache_error)?;
        let mut put = |name: &str, old: Option<Oid>, new: Option<Oid>, mode: FileMode| match (old, new) {
            (_, Some(id)) => builder.insert(name, id, mode.into()).map(drop).map_err(cache_error),
            (Some(_), None) => builder.remove(name).map_err(cache_error),
            (None, None) => Ok(()),
        };
        for (name, blob) in &edits.files {
            put(name, existing(name, ObjectType::Blob)?, *blob, FileMode::Blob)?;
        }
        for (name, edits) in &edits.folders {
            let old = existing(name, ObjectType::Tree)?;
            put(
                name,
                old,
                self.edit(old, edits, &format!("{path}{name}/"))?,
                FileMode::Tree,
            )?;
        }
        if builder.is_empty() {
            Ok(None)
        } else {
            builder.write().map(Some).map_err(cache_error)
        }
    }

    fn commit_text(&self, parent: Option<Oid>, tree: Oid, message: &str) -> Result<String, git2::Error> {
        let parent = parent.map(|parent| self.repository.find_commit(parent)).transpose()?;
        let author = Signature::new(
            &self.settings.author.name,
            &self.settings.author.email,
            &Time::new(jiff::Timestamp::now().as_second(), 0),
        )?;
        let text = self.repository.commit_create_buffer(
            &author,
            &author,
            message,
            &self.repository.find_tree(tree)?,
            &Vec::from_iter(&parent),
        )?;
        String::from_utf8(text.to_vec())
            .map_err(|_| git2::Error::new(ErrorCode::Invalid, git2::ErrorClass::Object, "the commit is not UTF-8"))
    }
}

/// `prefix` leads from the cluster's folder to this one.
fn files_in(folder: &Tree<'_>, cluster: &str, prefix: &str) -> Vec<(FilePath, Oid)> {
    let blobs = folder.iter().filter(|entry| entry.kind() == Some(ObjectType::Blob));
    let owned = blobs.filter_map(|blob| {
        let path = FilePath::owned(cluster, &[prefix, blob.name().ok()?].concat())?;
        Some((path, blob.id()))
    });
    owned.collect()
}

pub fn blob_id(blob: Oid) -> BlobId {
    BlobId::new(blob.to_string())
}

impl Repository {
    /// Stores a commit in the cache, signed if the settings ask for that.
    pub async fn commit(&self, parent: Option<Oid>, tree: Oid, message: &str) -> Result<Oid> {
        let text = self
            .objects()?
            .commit_text(parent, tree, message)
            .map_err(cache_error)?;
        match &self.settings.signing {
            None => self
                .cache
                .open()?
                .odb()
                .and_then(|odb| odb.write(ObjectType::Commit, text.as_bytes())),
            Some(signing) => {
                let signature = signing.sign(&text, self.settings.timeout).await.map_err(|error| {
                    error
                        .during("cannot sign the commit")
                        .hint("check git.signing; the key must be a private one with no passphrase")
                })?;
                self.cache.open()?.commit_signed(&text, signature.trim_end(), None)
            }
        }
        .map_err(cache_error)
    }
}

pub(super) fn read_folder<'a>(
    repository: &'a git2::Repository,
    folder: Option<Tree<'a>>,
) -> Result<Result<Files, String>, git2::Error> {
    let (odb, mut files) = (repository.odb()?, Files::default());
    let mut folders = Vec::from_iter(folder.map(|folder| (String::new(), folder)));
    while let Some((prefix, folder)) = folders.pop() {
        for entry in &folder {
            let path = format!("{prefix}{}", String::from_utf8_lossy(entry.name_bytes()));
            match entry.kind() {
                Some(ObjectType::Tree) => folders.push((path + "/", repository.find_tree(entry.id())?)),
                Some(ObjectType::Blob) if entry.filemode() != i32::from(FileMode::Link) => {
                    let mut damage = Ok(());
                    let content = || {
                        odb.read(entry.id())
                            .map(|blob| blob.data().to_vec())
                            .map_err(|error| (damage = Err(error), String::new()).1)
                    };
                    let added = files.add_file(&path, odb.read_header(entry.id())?.0 as u64, content);
                    // A damaged cache must fail the pass, and not pass for a broken file.
                    damage?;
                    if let Err(too_large) = added {
                        return Ok(Err(too_large));
                    }
                }
                // A submodule leads elsewhere, as a link does.
                _ => files.add_link(&path),
            }
        }
    }
    Ok(Ok(files))
}
