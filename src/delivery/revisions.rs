//! What our files hold at the tip, and at each revision that an Application has compared.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::judge::Compared;
use crate::core::fleet::{FilePath, Listing, Published, TenantId, file};
use crate::outside::git::{GitSettings, Oid, Repository};
use crate::support::error::{Kind, Result};

/// How soon a revision that could not be fetched is tried again.
const REFETCH_AFTER: Duration = Duration::from_secs(30);

pub struct Revisions {
    repository: Repository,
    tip: Option<Oid>,
    /// At the tip.
    pub published: Published,
    /// The blob that a file is at a revision, or none if it is not there.
    blobs: HashMap<(FilePath, Oid), Option<String>>,
    /// The listings of those blobs that are no longer the tip's.
    earlier: HashMap<FilePath, HashMap<String, HashMap<TenantId, Listing>>>,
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

    /// The tenants of the files that have changed are added to `moved`.
    pub async fn catch_up(&mut self, moved: &mut HashSet<TenantId>) -> Result<()> {
        self.tip = None;
        let loaded = self.repository.catch_up().await.and_then(|tip| {
            let objects = self.repository.objects()?;
            block_in_place(|| objects.load(tip, &mut self.published, |_, tenants| moved.extend(tenants)))?;
            Ok(tip)
        });
        self.tip = self.heed(loaded)?;
        Ok(())
    }

    fn heed<T>(&mut self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.kind == Kind::Cache) {
            self.repository.discard_cache();
        }
        result
    }

    /// Whether `read` has something to do.
    pub fn is_unread(&self, file: &FilePath, revision: Oid) -> bool {
        self.blob(file, revision).is_none() && !self.unreadable.contains_key(&revision)
    }

    pub async fn read(&mut self, revision: Oid, files: HashSet<FilePath>) -> Result<()> {
        if let Err(error) = self.repository.fetch_commit(revision).await {
            self.unreadable.insert(revision, (Instant::now(), error.to_string()));
            return Ok(());
        }
        let read = block_in_place(|| self.read_fetched(revision, files));
        self.heed(read)
    }

    fn read_fetched(&mut self, revision: Oid, files: HashSet<FilePath>) -> Result<()> {
        let objects = self.repository.objects()?;
        for path in files {
            let blob = objects.blob(revision, &path)?;
            if let Some(blob) = blob.filter(|blob| !self.is_at_tip(&path, &blob.to_string())) {
                let listings = file::parse(&path, &objects.read(blob)?).unwrap_or_default();
                self.earlier
                    .entry(path.clone())
                    .or_default()
                    .insert(blob.to_string(), listings.into_iter().collect());
            }
            self.blobs.insert((path, revision), blob.map(|blob| blob.to_string()));
        }
        Ok(())
    }

    fn is_at_tip(&self, file: &FilePath, blob: &str) -> bool {
        self.published
            .files()
            .get(file)
            .is_some_and(|file| file.blob.as_deref() == Some(blob))
    }

    fn earlier(&self, file: &FilePath, blob: &str) -> Option<&HashMap<TenantId, Listing>> {
        self.earlier.get(file)?.get(blob)
    }

    /// None if it has yet to be read.
    fn blob(&self, file: &FilePath, revision: Oid) -> Option<Option<&str>> {
        let blob = self.blobs.get(&(file.clone(), revision))?.as_deref();
        blob.is_none_or(|blob| self.is_at_tip(file, blob) || self.earlier(file, blob).is_some())
            .then_some(blob)
    }

    /// Whether the file says of the tenant what it says at the tip, which is `listing`.
    pub fn compare(
        &self,
        tenant: &TenantId,
        file: &FilePath,
        listing: Option<&Listing>,
        revision: Oid,
    ) -> Compared<'_> {
        let Some(blob) = self.blob(file, revision) else {
            return self
                .unreadable
                .get(&revision)
                .map_or(Compared::Nothing, |(_, error)| Compared::Unreadable(error));
        };
        let is_same = blob.is_some_and(|blob| self.is_at_tip(file, blob))
            || blob.and_then(|blob| self.earlier(file, blob)?.get(tenant)) == listing;
        if is_same { Compared::Has } else { Compared::Lacks }
    }

    /// All that a message about the file may quote.
    pub fn listings<'a>(&'a self, file: &'a FilePath) -> impl Iterator<Item = &'a Listing> {
        let earlier = self
            .earlier
            .get(file)
            .into_iter()
            .flat_map(HashMap::values)
            .flat_map(HashMap::values);
        self.published.listings(file).map(|(_, listing)| listing).chain(earlier)
    }

    /// Forgets what is not in use, and lets failed fetches be tried again.
    pub async fn tidy(&mut self, in_use: &HashSet<(&FilePath, Oid)>, troubled: &HashSet<&FilePath>) -> Result<()> {
        self.blobs
            .retain(|(file, revision), _| in_use.contains(&(file, *revision)));
        let blobs: HashSet<&String> = self.blobs.values().flatten().collect();
        self.earlier.retain(|file, versions| {
            // An error in comparing names no revision, and may quote a hidden value that only these have.
            versions.retain(|blob, _| blobs.contains(blob) || troubled.contains(file));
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
