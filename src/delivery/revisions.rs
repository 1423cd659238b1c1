//! What our files hold at the tip, and at each revision that an Application has compared.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::judge::{Compared, Expected};
use crate::core::ids::BlobId;
use crate::core::layout::{FilePath, Listing, Published, format};
use crate::core::tenant::{TenantId, Values};
use crate::outside::git::{GitSettings, Oid, Repository, blob_id};
use crate::support::error::{Kind, Result};

/// How soon a revision that could not be fetched is tried again.
const REFETCH_AFTER: Duration = Duration::from_secs(30);

/// How many versions of a file in trouble are kept beyond those that an Application is at.
const MAX_PAST_VERSIONS: usize = 8;

type Listings = HashMap<TenantId, Listing>;

/// What a file is at some revision.
enum Version<'a> {
    Missing,
    AsAtTip,
    Earlier(&'a Listings),
}

pub struct Revisions {
    repository: Repository,
    tip: Option<Oid>,
    /// At the tip.
    pub published: Published,
    /// The blob that a file is at a revision, or none if it is not there.
    blobs: HashMap<(FilePath, Oid), Option<BlobId>>,
    /// The listings of those blobs that are no longer the tip's, in the order in which they were read.
    earlier: HashMap<FilePath, Vec<(BlobId, Listings)>>,
    unreadable: HashMap<Oid, (Instant, String)>,
}

impl Revisions {
    /// Holds nothing until `catch_up`.
    pub fn open(git: &GitSettings) -> Result<Self> {
        Ok(Self {
            repository: Repository::open(git)?,
            tip: None,
            published: Published::default(),
            blobs: HashMap::new(),
            earlier: HashMap::new(),
            unreadable: HashMap::new(),
        })
    }

    pub fn settings(&self) -> &GitSettings {
        self.repository.settings()
    }

    pub fn is_at(&self, tip: Oid) -> bool {
        self.tip == Some(tip)
    }

    /// The tenants of the files that have changed are added to `changed`.
    pub async fn catch_up(&mut self, changed: &mut HashSet<TenantId>) -> Result<()> {
        self.tip = None;
        let loaded = self.repository.catch_up().await.and_then(|tip| {
            let objects = self.repository.objects()?;
            block_in_place(|| {
                objects.load(tip, &mut self.published, &mut |tenants| {
                    changed.extend(tenants.iter().cloned())
                })
            })?;
            Ok(tip)
        });
        self.tip = self.discard_cache_if_damaged(loaded)?;
        Ok(())
    }

    fn discard_cache_if_damaged<T>(&mut self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.kind == Kind::Cache) {
            self.repository.discard_cache();
        }
        result
    }

    /// Whether `read` has something to do.
    pub fn is_unread(&self, file: &FilePath, revision: Oid) -> bool {
        self.version(file, revision).is_none() && !self.unreadable.contains_key(&revision)
    }

    pub async fn read(&mut self, revision: Oid, files: HashSet<FilePath>) -> Result<()> {
        if let Err(error) = self.repository.fetch_commit(revision).await {
            self.unreadable.insert(revision, (Instant::now(), error.to_string()));
            return Ok(());
        }
        let read = block_in_place(|| self.read_fetched(revision, files));
        self.discard_cache_if_damaged(read)
    }

    fn read_fetched(&mut self, revision: Oid, files: HashSet<FilePath>) -> Result<()> {
        let objects = self.repository.objects()?;
        for (path, blob) in objects.blobs(revision, &files)? {
            let is_new = |blob: &BlobId| !self.is_at_tip(path, blob) && self.earlier(path, blob).is_none();
            if let Some(blob) = blob.filter(|blob| is_new(&blob_id(*blob))) {
                let listings = format::parse(path, &objects.read(blob)?).unwrap_or_default();
                let versions = self.earlier.entry(path.clone()).or_default();
                versions.push((blob_id(blob), listings.into_iter().collect()));
            }
            self.blobs.insert((path.clone(), revision), blob.map(blob_id));
        }
        Ok(())
    }

    fn is_at_tip(&self, file: &FilePath, blob: &BlobId) -> bool {
        self.published
            .files()
            .get(file)
            .is_some_and(|file| file.blob.as_ref() == Some(blob))
    }

    fn earlier(&self, file: &FilePath, blob: &BlobId) -> Option<&Listings> {
        let (_, listings) = self.earlier.get(file)?.iter().find(|(known, _)| known == blob)?;
        Some(listings)
    }

    /// None if it has yet to be read.
    fn version(&self, file: &FilePath, revision: Oid) -> Option<Version<'_>> {
        match self.blobs.get(&(file.clone(), revision))? {
            None => Some(Version::Missing),
            Some(blob) if self.is_at_tip(file, blob) => Some(Version::AsAtTip),
            Some(blob) => self.earlier(file, blob).map(Version::Earlier),
        }
    }

    /// Whether the file, at this revision, says of the tenant what it says at the tip.
    pub fn compare(&self, tenant: &TenantId, expected: &Expected, revision: Oid) -> Compared<'_> {
        let is_same = match self.version(&expected.file, revision) {
            Some(Version::AsAtTip) => true,
            Some(Version::Missing) => expected.listing.is_none(),
            Some(Version::Earlier(listings)) => listings.get(tenant) == expected.listing.as_ref(),
            None => {
                let failure = self.unreadable.get(&revision);
                return failure.map_or(Compared::Nothing, |(_, error)| Compared::Unreadable(error));
            }
        };
        if is_same { Compared::Has } else { Compared::Lacks }
    }

    /// Whether the file, at this revision, is known not to give the tenant this namespace.
    pub fn lacks_namespace(&self, tenant: &TenantId, namespace: &str, file: &FilePath, revision: Oid) -> bool {
        let listing = match self.version(file, revision) {
            None => return false,
            Some(Version::Missing) => None,
            Some(Version::AsAtTip) => self.published.listing(tenant, file),
            Some(Version::Earlier(listings)) => listings.get(tenant).cloned(),
        };
        listing.is_none_or(|listing| &*listing.namespace != namespace)
    }

    /// All that a message about the file may quote.
    pub fn all_values<'a>(&'a self, file: &'a FilePath) -> impl Iterator<Item = Values> {
        let at_tip = self
            .published
            .tenants_in(file)
            .iter()
            .filter_map(|tenant| self.published.listing(tenant, file));
        let versions = self.earlier.get(file).into_iter().flatten();
        let earlier = versions.flat_map(|(_, listings)| listings.values()).cloned();
        at_tip.chain(earlier).map(|listing| listing.values)
    }

    /// Forgets what is not in use, and lets failed fetches be tried again.
    pub async fn tidy(&mut self, in_use: &HashSet<(&FilePath, Oid)>, troubled: &HashSet<&FilePath>) -> Result<()> {
        self.blobs
            .retain(|(file, revision), _| in_use.contains(&(file, *revision)));
        let blobs: HashSet<&BlobId> = self.blobs.values().flatten().collect();
        self.earlier.retain(|file, versions| {
            // An error in comparing names no revision, and may quote a hidden value that only these have.
            let spare = if troubled.contains(file) { MAX_PAST_VERSIONS } else { 0 };
            drop_unused(versions, &blobs, spare);
            !versions.is_empty()
        });
        self.unreadable
            .retain(|_, (failed_at, _)| failed_at.elapsed() < REFETCH_AFTER);
        let Some(tip) = self.tip else { return Ok(()) };
        self.repository
            .tidy(tip)
            .await
            .inspect_err(|_| self.repository.discard_cache())
    }
}

/// Keeps the versions that are in use, and the `spare` newest of the others.
fn drop_unused<T>(versions: &mut Vec<(BlobId, T)>, in_use: &HashSet<&BlobId>, spare: usize) {
    let unused = versions.iter().filter(|(blob, _)| !in_use.contains(blob)).count();
    let mut excess = unused.saturating_sub(spare);
    versions.retain(|(blob, _)| {
        let goes = excess > 0 && !in_use.contains(blob);
        excess -= usize::from(goes);
        !goes
    });
}

#[cfg(test)]
#[test]
fn of_the_versions_that_nobody_is_at_only_the_newest_are_kept() {
    let mut versions = Vec::from_iter((0..100).map(|number| (BlobId::new(number.to_string()), number)));
    drop_unused(&mut versions, &HashSet::from([&BlobId::new("3")]), 2);
    assert_eq!(
        Vec::from_iter(versions.into_iter().map(|(_, number)| number)),
        [3, 98, 99]
    );
}
