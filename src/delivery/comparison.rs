//! What git holds beside what Argo CD says, and which tenants must be judged again.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::judge::{
    APPLICATIONS, Compared, Expected, NAMESPACES, TENANT, ignored, is_synced, judge, left_running, missing,
    sync_problem,
};
use super::readers::{Reader, Readers};
use super::revisions::Revisions;
use crate::core::layout::{self, FilePath};
use crate::core::tenant::{ClusterName, Layout, Place, Redaction, TenantId};
use crate::outside::argo::{Application, ArgoSettings, Name, Origin};
use crate::outside::git::{GitSettings, Oid};
use crate::outside::postgres::deliveries::{Progress, Removal, Step, Tracked};
use crate::outside::postgres::vacancies::VacancyRow;
use crate::support::error::Result;

/// So that judging the whole fleet never has two verdicts for every tenant in memory.
const MAX_VERDICTS: usize = 1000;

pub struct Comparison {
    origin: Origin,
    ignored_clusters: Vec<ClusterName>,
    layout: Layout,
    revisions: Revisions,
    readers: Readers,
    /// Those of which some Application has been seen, even if it is gone now.
    seen_clusters: HashSet<ClusterName>,
    /// As the database has them.
    verdicts: HashMap<TenantId, Tracked>,
    /// Tenants whose verdicts only the database still has.
    dropped: Vec<TenantId>,
    removals: HashMap<TenantId, Removal>,
    /// Their files have changed in git.
    tenants_to_judge: HashSet<TenantId>,
    /// Their Applications have changed.
    files_to_judge: HashSet<FilePath>,
}

impl Comparison {
    pub fn open(
        git: &GitSettings,
        argo: &ArgoSettings,
        layout: Layout,
        verdicts: HashMap<TenantId, Tracked>,
    ) -> Result<Self> {
        Ok(Self {
            origin: argo.origin.clone(),
            ignored_clusters: argo.ignored_clusters.clone(),
            layout,
            revisions: Revisions::open(git)?,
            readers: Readers::default(),
            seen_clusters: HashSet::new(),
            dropped: Vec::new(),
            removals: HashMap::new(),
            tenants_to_judge: verdicts.keys().cloned().collect(),
            files_to_judge: HashSet::new(),
            verdicts,
        })
    }

    pub fn set_removals(&mut self, removals: HashMap<TenantId, Removal>) {
        let new = removals
            .iter()
            .filter(|(tenant, removal)| self.removals.get(*tenant) != Some(removal));
        self.tenants_to_judge.extend(new.map(|(tenant, _)| tenant.clone()));
        self.removals = removals;
    }

    /// An entry that went and came back unseen looks the same as before, and may no longer be in the cluster.
    pub fn drop_verdicts(&mut self, tenants: Vec<TenantId>) {
        self.dropped.extend(
            tenants
                .iter()
                .filter(|tenant| self.verdicts.remove(*tenant).is_some())
                .cloned(),
        );
        self.tenants_to_judge.extend(tenants);
    }

    /// The stored verdicts that must go, with their times, before new ones are stored.
    pub fn take_dropped(&mut self) -> Vec<(TenantId, Option<Tracked>)> {
        self.dropped.drain(..).map(|tenant| (tenant, None)).collect()
    }

    /// Catches up with the branch, unless it is known to be where we are.
    pub async fn move_to(&mut self, tip: Option<Oid>) -> Result<()> {
        if tip.is_some_and(|tip| self.revisions.is_at(tip)) {
            return Ok(());
        }
        self.revisions.catch_up(&mut self.tenants_to_judge).await
    }

    pub fn update_application(&mut self, application: Application) {
        if self.readers.has(&application) {
            return;
        }
        self.remove(&application.name());
        let files = self.own_files(application.values_files(&self.origin));
        if files.is_empty() {
            return;
        }
        let tried = match sync_problem(&application) {
            Some(_) => self.own_files(application.synced_files(&self.origin)),
            None => Vec::new(),
        };
        self.files_to_judge.extend(files.iter().map(|(file, _)| file.clone()));
        for (file, _) in &files {
            if self.seen_clusters.insert(file.cluster().clone()) {
                self.files_to_judge.insert(FilePath::networking(file.cluster()));
            }
        }
        self.readers.insert(Reader {
            application,
            files,
            tried,
        });
    }

    /// Those of the paths that are ours, each with its revision if that is a commit's id.
    fn own_files(&self, paths: Vec<(String, &str)>) -> Vec<(FilePath, Option<Oid>)> {
        let mut files = Vec::new();
        for (path, revision) in paths {
            let Some(file) = self.revisions.settings().own_file(&path) else {
                continue;
            };
            let is_whole_id = revision.len() == 40;
            files.push((file, revision.parse().ok().filter(|_| is_whole_id)));
        }
        files
    }

    pub fn remove(&mut self, name: &Name) {
        self.files_to_judge.extend(self.readers.remove(name));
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
                .flat_map(|(file, _)| self.revisions.published.tenants_in(file));
            let mut steps = tenants.flat_map(|tenant| self.last_steps(tenant));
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
            .filter(|reader| sync_problem(&reader.application).is_some())
            .flat_map(|it| &it.files);
        self.revisions
            .tidy(&in_use, &troubled.map(|(file, _)| file).collect())
            .await?;
        let unread = in_use
            .into_iter()
            .filter(|(file, revision)| self.revisions.is_unread(file, *revision));
        self.files_to_judge.extend(unread.map(|(file, _)| file.clone()));
        Ok(())
    }

    /// Reads from git what `next_verdicts` will need.
    pub async fn read_revisions(&mut self) -> Result<()> {
        let mut files = self.files_to_judge.clone();
        for tenant in &self.tenants_to_judge {
            files.extend(self.expected_of(tenant).into_iter().map(|expected| expected.file));
        }
        let mut unread: HashMap<Oid, HashSet<FilePath>> = HashMap::new();
        for file in &files {
            for (path, revision) in self.readers.of(file).flat_map(Reader::revisions) {
                if path == file && self.revisions.is_unread(file, revision) {
                    unread.entry(revision).or_default().insert(file.clone());
                }
            }
        }
        for (revision, files) in unread {
            self.revisions.read(revision, files).await?;
        }
        Ok(())
    }

    /// The tenants whose verdicts may have changed.
    pub fn take_unjudged(&mut self) -> Vec<TenantId> {
        let mut tenants = std::mem::take(&mut self.tenants_to_judge);
        let files = std::mem::take(&mut self.files_to_judge);
        tenants.extend(
            files
                .iter()
                .flat_map(|file| self.revisions.published.tenants_in(file))
                .cloned(),
        );
        for (tenant, removal) in &self.removals {
            if removal.files.iter().any(|file| files.contains(file)) {
                tenants.insert(tenant.clone());
            }
        }

        tenants.into_iter().collect()
    }

    /// Judges some of those tenants. Returns the verdicts that differ from those stored, and none once all are judged.
    /// A verdict of none is for a tenant that has left the cluster.
    pub fn next_verdicts(
        &self,
        tenants: &mut Vec<TenantId>,
        redaction: &Redaction,
    ) -> Vec<(TenantId, Option<Tracked>)> {
        // Many tenants of a file get the same message, and it may quote any of them.
        let scrubbed = RefCell::new(HashMap::new());
        let scrub = |file: &FilePath, message: &str| -> String {
            let scrub = || redaction.scrub(message, self.revisions.all_values(file));
            scrubbed
                .borrow_mut()
                .entry((file.clone(), message.to_owned()))
                .or_insert_with(scrub)
                .clone()
        };
        let mut verdicts = Vec::new();
        while verdicts.len() < MAX_VERDICTS
            && let Some(tenant) = tenants.pop()
        {
            let verdict = self.verdict(&tenant, &scrub);
            let has_left = verdict.is_none() && self.removals.contains_key(&tenant);
            if has_left || verdict.as_ref() != self.verdicts.get(&tenant) {
                verdicts.push((tenant, verdict));
            }
        }
        verdicts
    }

    pub fn ended_removals(&self, verdicts: &[(TenantId, Option<Tracked>)]) -> Vec<(&TenantId, &Removal)> {
        let gone = verdicts.iter().filter(|(_, tracked)| tracked.is_none());
        gone.filter_map(|(tenant, _)| self.removals.get_key_value(tenant))
            .collect()
    }

    /// Whether every Application that gave the tenant that namespace is Synced without it.
    pub fn has_applied(&self, vacancy: &VacancyRow) -> bool {
        let VacancyRow {
            tenant,
            namespace,
            batch,
            ..
        } = vacancy;
        let published = &self.revisions.published;
        // A vacancy is stored before its push, which may never land.
        if published
            .entry(tenant)
            .is_some_and(|entry| entry.has_namespace(namespace))
        {
            return false;
        }
        for file in FilePath::of_place(&Place::stored(namespace.clone(), *batch)) {
            // An Application that is gone, or hidden from us, may have left its objects in the cluster.
            if published.files().contains_key(&file) && !self.readers.has_all_of(&file) && !self.needs_no_reader(&file)
            {
                return false;
            }
            if self.is_kept_by_a_person(&file) {
                return false;
            }
            for reader in self.readers.of(&file) {
                let Some(revision) = reader.revision_of(&file) else {
                    return false;
                };
                let has_let_go = self.revisions.lacks_namespace(tenant, &namespace.name, &file, revision);
                if !is_synced(&reader.application) || !has_let_go {
                    return false;
                }
            }
        }
        true
    }

    /// With a file for each tenant, a set-up may make no use of the networking file.
    /// That is believed once other Applications of the cluster have been seen.
    fn needs_no_reader(&self, file: &FilePath) -> bool {
        let is_unread = file.is_networking() && self.readers.of(file).next().is_none();
        self.layout == Layout::Tenant && is_unread && self.seen_clusters.contains(file.cluster())
    }

    /// Whether the tenant's Application is one that the scaffold's Application for its cluster makes.
    fn has_scaffolds_application(&self, tenant: &TenantId, cluster: &ClusterName) -> bool {
        let placement = self.revisions.published.entry(tenant).and_then(|it| it.on(cluster));
        let file = placement.and_then(|it| FilePath::of_values(&it.place));
        file.is_some_and(|file| self.readers.of(&file).any(|it| it.application.role() == Some(TENANT)))
    }

    pub fn remember(&mut self, verdicts: Vec<(TenantId, Option<Tracked>)>) {
        for (tenant, tracked) in verdicts {
            if let Some(tracked) = tracked {
                self.verdicts.insert(tenant, tracked);
            } else {
                self.verdicts.remove(&tenant);
                self.removals.remove(&tenant);
            }
        }
    }

    /// Whether a person's file has taken the place of a tenant's, and an Application still reads it.
    fn is_kept_by_a_person(&self, file: &FilePath) -> bool {
        self.revisions.published.foreign_file(file).is_some() && self.readers.of(file).next().is_some()
    }

    fn has_values(&self, tenant: &TenantId, cluster: &ClusterName) -> bool {
        let entry = self.revisions.published.entry(tenant);
        entry
            .and_then(|it| it.on(cluster))
            .is_some_and(|it| it.values.is_some())
    }

    fn last_steps(&self, tenant: &TenantId) -> &[Step] {
        self.verdicts.get(tenant).map_or(&[], |tracked| &tracked.steps)
    }

    /// Its listings or, if it has left git, their removal from the files that it was in.
    fn expected_of(&self, tenant: &TenantId) -> Vec<Expected> {
        if let Some(entry) = self.revisions.published.entry(tenant) {
            let listings = layout::listings(entry).into_iter();
            let has_moved = entry.has_left_a_place() && !entry.main().is_left();
            return listings
                .map(|it| Expected {
                    is_old_place: has_moved && it.file.cluster() != entry.cluster(),
                    file: it.file.clone(),
                    listing: Some(it),
                })
                .collect();
        }
        let files = self.removals.get(tenant).into_iter().flat_map(|removal| &removal.files);
        files
            .map(|file| Expected {
                file: file.clone(),
                listing: None,
                is_old_place: false,
            })
            .collect()
    }

    fn verdict(&self, tenant: &TenantId, scrub: &impl Fn(&FilePath, &str) -> String) -> Option<Tracked> {
        let mut steps = Vec::from_iter(
            self.expected_of(tenant)
                .iter()
                .flat_map(|it| self.steps(tenant, it, scrub)),
        );
        steps.shrink_to_fit();
        let fingerprint = self.revisions.published.entry(tenant).map(layout::fingerprint);
        let is_gone = fingerprint.is_none() && steps.iter().all(|step| step.progress == Progress::Healthy);
        (!is_gone).then_some(Tracked { fingerprint, steps })
    }

    fn steps(&self, tenant: &TenantId, expected: &Expected, scrub: &impl Fn(&FilePath, &str) -> String) -> Vec<Step> {
        let file = &expected.file;
        let mut usual_role = match file.layout() {
            None => "networking",
            Some(Layout::Batch) => "batch",
            Some(Layout::Tenant) => TENANT,
        };
        if self.ignored_clusters.contains(file.cluster()) {
            return vec![ignored(expected, usual_role)];
        }
        if expected.listing.is_none() && self.is_kept_by_a_person(file) {
            return vec![left_running(expected, usual_role)];
        }
        let mut steps = Vec::new();
        for reader in self.readers.of(file) {
            let compared = match reader.revision_of(file) {
                Some(revision) => self.revisions.compare(tenant, expected, revision),
                None => Compared::Nothing,
            };
            let role = reader.application.role().unwrap_or(usual_role);
            let earlier = self.last_steps(tenant);
            steps.push(judge(
                expected,
                role,
                &reader.application,
                compared,
                earlier,
                |message| scrub(file, message),
            ));
        }
        let is_missing = match self.layout {
            // The scaffold's Application for Namespaces reads the networking file too, and routes nothing.
            Layout::Batch => steps.iter().all(|step| step.role == NAMESPACES),
            // Only that one carries a row's chart version to the tenant's Application.
            Layout::Tenant if file.is_networking() && self.has_scaffolds_application(tenant, file.cluster()) => {
                usual_role = APPLICATIONS;
                steps.iter().all(|step| step.role != APPLICATIONS)
            }
            // A tenant that is in git has its own file to be judged by.
            Layout::Tenant if file.is_networking() && self.has_values(tenant, file.cluster()) => false,
            Layout::Tenant => steps.is_empty() && !self.needs_no_reader(file),
        };
        if is_missing && self.revisions.published.files().contains_key(file) {
            steps.push(missing(expected, usual_role));
        }
        steps
    }
}
