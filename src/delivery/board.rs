//! What git holds beside what Argo CD says, and which tenants must be judged again.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::judge::{Change, Compared, judge, missing, trouble};
use super::readers::{Reader, Readers};
use super::revisions::Revisions;
use crate::core::fleet::{FilePath, Redaction, TenantId};
use crate::outside::argo::{Application, Name, Origin};
use crate::outside::git::{GitSettings, Oid};
use crate::outside::postgres::deliveries::{Progress, Removal, Step, Tracked};
use crate::support::error::Result;

pub struct Board {
    origin: Origin,
    revisions: Revisions,
    readers: Readers,
    /// As the database has them.
    verdicts: HashMap<TenantId, Tracked>,
    /// Tenants whose verdicts only the database still has.
    doubted: Vec<TenantId>,
    removals: HashMap<TenantId, Removal>,
    /// Tenants whose files have changed in git, which must be judged again.
    moved: HashSet<TenantId>,
    /// Files whose Applications have changed, whose tenants must be judged again.
    stirred: HashSet<FilePath>,
}

impl Board {
    pub fn open(git: &GitSettings, origin: &Origin, verdicts: HashMap<TenantId, Tracked>) -> Result<Self> {
        Ok(Self {
            origin: origin.clone(),
            revisions: Revisions::open(git)?,
            readers: Readers::default(),
            doubted: Vec::new(),
            removals: HashMap::new(),
            moved: verdicts.keys().cloned().collect(),
            stirred: HashSet::new(),
            verdicts,
        })
    }

    pub fn set_removals(&mut self, removals: HashMap<TenantId, Removal>) {
        let new = removals
            .iter()
            .filter(|(tenant, removal)| self.removals.get(*tenant) != Some(removal));
        self.moved.extend(new.map(|(tenant, _)| tenant.clone()));
        self.removals = removals;
    }

    /// An entry that went and came back unseen looks the same as before, and may no longer be in the cluster.
    pub fn doubt(&mut self, tenants: Vec<TenantId>) {
        self.doubted.extend(
            tenants
                .iter()
                .filter(|tenant| self.verdicts.remove(*tenant).is_some())
                .cloned(),
        );
        self.moved.extend(tenants);
    }

    /// The stored verdicts that must go, with their times, before `changes` are stored.
    pub fn take_doubted(&mut self) -> Vec<(TenantId, Option<Tracked>)> {
        self.doubted.drain(..).map(|tenant| (tenant, None)).collect()
    }

    /// Catches up with the branch, unless it is known to be where we are.
    pub async fn move_to(&mut self, tip: Option<Oid>) -> Result<()> {
        if tip.is_some_and(|tip| self.revisions.is_at(tip)) {
            return Ok(());
        }
        self.revisions.catch_up(&mut self.moved).await
    }

    pub fn put(&mut self, application: Application) {
        if self.readers.has(&application) {
            return;
        }
        self.remove(&application.name());
        let ours = |(path, revision): (String, &str)| {
            let revision = Some(revision)
                .filter(|id| id.len() == 40)
                .and_then(|id| id.parse().ok());
            Some((self.revisions.settings().own_file(&path)?, revision))
        };
        let files = Vec::from_iter(application.values_files(&self.origin).into_iter().filter_map(ours));
        if !files.is_empty() {
            self.stirred.extend(files.iter().map(|(file, _)| file.clone()));
            let tried = trouble(&application).map(|_| application.synced_files(&self.origin));
            let tried = tried.into_iter().flatten().filter_map(ours).collect();
            self.readers.insert(Reader {
                application,
                files,
                tried,
            });
        }
    }

    pub fn remove(&mut self, name: &Name) {
        self.stirred.extend(self.readers.remove(name));
    }

    pub fn keep_only(&mut self, names: &HashSet<Name>) {
        let gone = Vec::from_iter(
            self.readers
                .iter()
                .map(|(name, _)| name)
                .filter(|it| !names.contains(it))
                .cloned(),
        );
        gone.iter().for_each(|name| self.remove(name));
    }

    pub fn with_unhealthy_tenants(&self) -> HashSet<Name> {
        let has_one = |name: &Name, reader: &Reader| {
            let tenants = reader
                .files
                .iter()
                .flat_map(|(file, _)| self.revisions.published.listings(file));
            let mut steps = tenants.flat_map(|(tenant, _)| self.last_steps(tenant));
            steps.any(|step| step.progress == Progress::Unhealthy && step.application.as_ref() == Some(&name.name))
        };
        let unhealthy = self
            .readers
            .iter()
            .filter(|(_, reader)| reader.application.status.health.status != "Healthy");
        unhealthy
            .filter(|(name, reader)| has_one(name, reader))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub async fn tidy(&mut self) -> Result<()> {
        let readers = || self.readers.iter().map(|(_, reader)| reader);
        let in_use = readers().flat_map(Reader::revisions).collect();
        let troubled = readers()
            .filter(|reader| trouble(&reader.application).is_some())
            .flat_map(|it| &it.files);
        self.revisions
            .tidy(&in_use, &troubled.map(|(file, _)| file).collect())
            .await?;
        let unread = in_use
            .into_iter()
            .filter(|(file, revision)| self.revisions.is_unread(file, *revision));
        self.stirred.extend(unread.map(|(file, _)| file.clone()));
        Ok(())
    }

    /// Reads from git what `changes` will need.
    pub async fn read_revisions(&mut self) -> Result<()> {
        let moved = self
            .moved
            .iter()
            .flat_map(|tenant| self.changes_of(tenant))
            .map(|change| change.file);
        let mut wanted: HashMap<Oid, HashSet<FilePath>> = HashMap::new();
        for file in moved.chain(&self.stirred).collect::<HashSet<_>>() {
            for (_, revision) in self
                .readers
                .of(file)
                .flat_map(Reader::revisions)
                .filter(|(path, _)| *path == file)
            {
                if self.revisions.is_unread(file, revision) {
                    wanted.entry(revision).or_default().insert(file.clone());
                }
            }
        }
        for (revision, files) in wanted {
            self.revisions.read(revision, files).await?;
        }
        Ok(())
    }

    /// The verdicts that differ from those stored. None is for a tenant that has left the cluster.
    pub fn changes(&mut self, redaction: &Redaction) -> Vec<(TenantId, Option<Tracked>)> {
        let (mut tenants, stirred) = (std::mem::take(&mut self.moved), std::mem::take(&mut self.stirred));
        let listed = stirred
            .iter()
            .flat_map(|file| self.revisions.published.listings(file))
            .map(|(tenant, _)| tenant);
        let leaving = self
            .removals
            .iter()
            .filter(|(_, it)| it.files.iter().any(|file| stirred.contains(file)));
        tenants.extend(listed.chain(leaving.map(|(tenant, _)| tenant)).cloned());

        // Many tenants of a file get the same message, and it may quote any of them.
        let scrubbed = RefCell::new(HashMap::new());
        let scrub = |file: &FilePath, words: &str| -> String {
            let scrub = || redaction.scrub(words, self.revisions.listings(file));
            scrubbed
                .borrow_mut()
                .entry((file.clone(), words.to_owned()))
                .or_insert_with(scrub)
                .clone()
        };
        let judged = tenants.into_iter().filter_map(|tenant| {
            let now = self.verdict(&tenant, &scrub);
            let has_left = now.is_none() && self.removals.contains_key(&tenant);
            (has_left || now.as_ref() != self.verdicts.get(&tenant)).then_some((tenant, now))
        });
        judged.collect()
    }

    pub fn ended_removals(&self, changes: &[(TenantId, Option<Tracked>)]) -> Vec<(&TenantId, &Removal)> {
        let gone = changes.iter().filter(|(_, tracked)| tracked.is_none());
        gone.filter_map(|(tenant, _)| self.removals.get_key_value(tenant))
            .collect()
    }

    /// Call it once the database has them.
    pub fn remember(&mut self, changes: Vec<(TenantId, Option<Tracked>)>) {
        for (tenant, tracked) in changes {
            if let Some(tracked) = tracked {
                self.verdicts.insert(tenant, tracked);
            } else {
                self.verdicts.remove(&tenant);
                self.removals.remove(&tenant);
            }
        }
    }

    fn last_steps(&self, tenant: &TenantId) -> &[Step] {
        self.verdicts.get(tenant).map_or(&[], |tracked| &tracked.steps)
    }

    /// Its listings or, if it has left git, their removal from the files that it was in.
    fn changes_of(&self, tenant: &TenantId) -> Vec<Change<'_>> {
        match self.revisions.published.tenants().get(tenant) {
            Some(entry) => entry
                .listings()
                .iter()
                .map(|it| Change {
                    file: &it.file,
                    listing: Some(it),
                })
                .collect(),
            None => {
                let files = self.removals.get(tenant).into_iter().flat_map(|removal| &removal.files);
                files.map(|file| Change { file, listing: None }).collect()
            }
        }
    }

    fn verdict(&self, tenant: &TenantId, scrub: &impl Fn(&FilePath, &str) -> String) -> Option<Tracked> {
        let steps = Vec::from_iter(
            self.changes_of(tenant)
                .into_iter()
                .flat_map(|it| self.steps(tenant, it, scrub)),
        );
        let fingerprint = self
            .revisions
            .published
            .tenants()
            .get(tenant)
            .map(|entry| entry.fingerprint());
        let is_gone = fingerprint.is_none() && steps.iter().all(|step| step.progress == Progress::Healthy);
        (!is_gone).then_some(Tracked { fingerprint, steps })
    }

    fn steps(&self, tenant: &TenantId, change: Change, scrub: &impl Fn(&FilePath, &str) -> String) -> Vec<Step> {
        let Change { file, listing } = change;
        let usual = if file.is_networking() { "networking" } else { "batch" };
        let step = |Reader { application, files, .. }: &Reader| {
            let revision = files
                .iter()
                .find(|(path, _)| path == file)
                .and_then(|(_, revision)| *revision);
            let compared = revision.map_or(Compared::Nothing, |id| {
                self.revisions.compare(tenant, file, listing, id)
            });
            let role = application.role().unwrap_or(usual);
            judge(change, role, application, compared, self.last_steps(tenant), |words| {
                scrub(file, words)
            })
        };
        let mut steps = Vec::from_iter(self.readers.of(file).map(step));
        // The scaffold's Application for Namespaces reads the networking file too, and routes nothing.
        if self.revisions.published.files().contains_key(file) && steps.iter().all(|step| step.role == "namespaces") {
            steps.push(missing(change, usual));
        }
        steps
    }
}
