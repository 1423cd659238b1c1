//! What git holds beside what Argo CD says, and which tenants must be judged again.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use super::judge::{Change, Compared, judge, missing, trouble};
use super::readers::{Reader, Readers};
use super::revisions::Revisions;
use crate::argo::{Application, Name, Origin};
use crate::db::deliveries::{Progress, Step, Tracked};
use crate::error::Result;
use crate::fleet::{FilePath, Redaction, TenantId};
use crate::git::{GitSettings, Oid};

pub struct Board {
    origin: Origin,
    revisions: Revisions,
    readers: Readers,
    /// As the database has them.
    verdicts: HashMap<TenantId, Tracked>,
    /// Those of them that are removals.
    leaving: HashSet<TenantId>,
    /// Tenants whose files have changed in git, which must be judged again.
    moved: HashSet<TenantId>,
    /// Files whose Applications have changed, whose tenants must be judged again.
    stirred: HashSet<FilePath>,
}

impl Board {
    pub fn open(git: &GitSettings, origin: &Origin, verdicts: HashMap<TenantId, Tracked>) -> Result<Self> {
        let removals = verdicts.iter().filter(|(_, tracked)| tracked.fingerprint.is_none());
        Ok(Self {
            origin: origin.clone(),
            revisions: Revisions::open(git)?,
            readers: Readers::default(),
            leaving: removals.map(|(tenant, _)| tenant.clone()).collect(),
            moved: verdicts.keys().cloned().collect(),
            stirred: HashSet::new(),
            verdicts,
        })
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
            let revision = Some(revision).filter(|id| id.len() == 40).and_then(|id| id.parse().ok());
            Some((self.revisions.settings().own_file(&path)?, revision))
        };
        let files = Vec::from_iter(application.values_files(&self.origin).into_iter().filter_map(ours));
        if !files.is_empty() {
            self.stirred.extend(files.iter().map(|(file, _)| file.clone()));
            self.readers.insert(Reader { application, files });
        }
    }

    pub fn remove(&mut self, name: &Name) {
        self.stirred.extend(self.readers.remove(name));
    }

    pub fn keep_only(&mut self, names: &HashSet<Name>) {
        let gone = Vec::from_iter(self.readers.iter().map(|(name, _)| name).filter(|it| !names.contains(it)).cloned());
        gone.iter().for_each(|name| self.remove(name));
    }

    pub fn with_unhealthy_tenants(&self) -> HashSet<Name> {
        let has_one = |name: &Name, reader: &Reader| {
            let tenants = reader.files.iter().flat_map(|(file, _)| self.revisions.published.listings(file));
            let mut steps = tenants.flat_map(|(tenant, _)| self.last_steps(tenant));
            steps.any(|step| step.progress == Progress::Unhealthy && step.application.as_ref() == Some(&name.name))
        };
        let unhealthy = self.readers.iter().filter(|(_, reader)| reader.application.status.health.status != "Healthy");
        unhealthy.filter(|(name, reader)| has_one(name, reader)).map(|(name, _)| name.clone()).collect()
    }

    pub async fn tidy(&mut self) -> Result<()> {
        let files = || self.readers.iter().flat_map(|(_, reader)| reader.files.iter().map(move |file| (reader, file)));
        let in_use = HashSet::from_iter(files().filter_map(|(_, (file, revision))| Some((file, (*revision)?))));
        let troubled = files().filter(|(reader, _)| trouble(&reader.application).is_some());
        self.revisions.tidy(&in_use, &troubled.map(|(_, (file, _))| file).collect()).await?;
        let unread = in_use.into_iter().filter(|(file, revision)| self.revisions.is_unread(file, *revision));
        self.stirred.extend(unread.map(|(file, _)| file.clone()));
        Ok(())
    }

    /// Reads from git what `changes` will need.
    pub async fn read_revisions(&mut self) -> Result<()> {
        let moved = self.moved.iter().flat_map(|tenant| self.changes_of(tenant)).map(|change| change.file);
        let mut wanted: HashMap<Oid, Vec<FilePath>> = HashMap::new();
        for file in moved.chain(&self.stirred).collect::<HashSet<_>>() {
            for revision in self.readers.of(file).filter_map(|(_, revision)| revision) {
                if self.revisions.is_unread(file, revision) {
                    wanted.entry(revision).or_default().push(file.clone());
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
        let listed = stirred.iter().flat_map(|file| self.revisions.published.listings(file)).map(|(tenant, _)| tenant);
        let is_stirred = |tenant: &&TenantId| self.last_steps(tenant).iter().any(|step| stirred.contains(&step.file));
        tenants.extend(listed.chain(self.leaving.iter().filter(is_stirred)).cloned());

        // Many tenants of a file get the same message, and it may quote any of them.
        let scrubbed = RefCell::new(HashMap::new());
        let scrub = |file: &FilePath, words: &str| -> String {
            let scrub = || redaction.scrub(words, self.revisions.listings(file));
            scrubbed.borrow_mut().entry((file.clone(), words.to_owned())).or_insert_with(scrub).clone()
        };
        let judged = tenants.into_iter().filter_map(|tenant| {
            let now = self.verdict(&tenant, &scrub);
            (now.as_ref() != self.verdicts.get(&tenant)).then_some((tenant, now))
        });
        judged.collect()
    }

    /// Call it once the database has them.
    pub fn remember(&mut self, changes: Vec<(TenantId, Option<Tracked>)>) {
        for (tenant, tracked) in changes {
            self.leaving.remove(&tenant);
            self.verdicts.remove(&tenant);
            let Some(tracked) = tracked else { continue };
            if tracked.fingerprint.is_none() {
                self.leaving.insert(tenant.clone());
            }
            self.verdicts.insert(tenant, tracked);
        }
    }

    fn last_steps(&self, tenant: &TenantId) -> &[Step] {
        self.verdicts.get(tenant).map_or(&[], |tracked| &tracked.steps)
    }

    /// Its listings or, if it has left git, their removal from the files that it was last seen in.
    fn changes_of(&self, tenant: &TenantId) -> Vec<Change<'_>> {
        match self.revisions.published.tenants().get(tenant) {
            Some(entry) => entry.listings().iter().map(|it| Change { file: &it.file, listing: Some(it) }).collect(),
            None => {
                let files = BTreeSet::from_iter(self.last_steps(tenant).iter().map(|step| &step.file));
                files.into_iter().map(|file| Change { file, listing: None }).collect()
            }
        }
    }

    fn verdict(&self, tenant: &TenantId, scrub: &impl Fn(&FilePath, &str) -> String) -> Option<Tracked> {
        let steps = Vec::from_iter(self.changes_of(tenant).into_iter().flat_map(|it| self.steps(tenant, it, scrub)));
        let fingerprint = self.revisions.published.tenants().get(tenant).map(|entry| entry.fingerprint());
        let is_gone = fingerprint.is_none() && steps.iter().all(|step| step.progress == Progress::Healthy);
        (!is_gone).then_some(Tracked { fingerprint, steps })
    }

    fn steps(&self, tenant: &TenantId, change: Change, scrub: &impl Fn(&FilePath, &str) -> String) -> Vec<Step> {
        let Change { file, listing } = change;
        let usual = if file.is_networking() { "networking" } else { "batch" };
        let step = |(application, revision): (&Application, Option<Oid>)| {
            let compared = revision.map_or(Compared::Nothing, |id| self.revisions.compare(tenant, file, listing, id));
            let role = application.role().unwrap_or(usual);
            judge(change, role, application, compared, self.last_steps(tenant), |words| scrub(file, words))
        };
        let mut steps = Vec::from_iter(self.readers.of(file).map(step));
        // The scaffold's Application for Namespaces reads the networking file too, and routes nothing.
        if listing.is_some() && steps.iter().all(|step| step.role == "namespaces") {
            steps.push(missing(change, usual));
        }
        steps
    }
}
