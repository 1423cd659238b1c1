//! What git holds, kept in memory from one pass to the next.

use std::collections::{BTreeMap, BTreeSet};

use tracing::{debug, warn};

use super::branch::{Branch, HandEdits, address, key_of, without_trailers};
use super::commit::Commit;
use super::gauges::FleetGauges;
use super::inputs::{self, Inputs};
use super::read::Baseline;
use super::record::Planned;
use super::refusals::Refusals;
use crate::core::compose::Composer;
use crate::core::layout::{FilePath, Published};
use crate::core::plan::Ownership;
use crate::core::tenant::{Entry, TenantId};
use crate::outside::git::{LastPublished, Oid, Repository};
use crate::outside::postgres::Db;
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;

/// How far back to look for a trailer when finding none changes little.
const SHORT_LOOK: u32 = 16;

pub struct Mirror {
    pub repository: Repository,
    /// It only ever holds a commit that the remote has had.
    pub published: Published,
    pub composer: Composer,
    pub refusals: Refusals,
    /// The tip that the remote last gave, whatever became of that attempt.
    fetched_tip: Option<Oid>,
    /// What the composer's recipe was made from.
    inputs: Inputs,
    /// Each attempt takes it, and only a success puts it back. So nothing is believed after a failure.
    last_pass: Option<Observed>,
    /// Who edited the layers or the hierarchy under a merge. The search for authors starts only at that merge.
    earlier_authors: BTreeSet<String>,
    gauges: FleetGauges,
}

pub struct Observed {
    pub branch: Branch,
    /// None if the next pass must be a full one.
    pub baseline: Option<Baseline>,
}

impl Mirror {
    pub fn open(settings: &Settings) -> Result<Self> {
        let inputs = Inputs::default();
        Ok(Self {
            repository: Repository::open(settings.git()?)?,
            published: Published::default(),
            composer: Composer::new(inputs.recipe(settings)),
            refusals: Refusals::default(),
            fetched_tip: None,
            inputs,
            last_pass: None,
            earlier_authors: BTreeSet::new(),
            gauges: FleetGauges::new(settings.capacity),
        })
    }

    /// Where the last pass left the branch, if it succeeded.
    pub fn tip(&self) -> Option<Oid> {
        self.last_pass.as_ref()?.branch.tip
    }

    /// The newest commit that was fetched, in words.
    pub fn newest_commit(&self) -> Option<String> {
        self.repository.describe(self.fetched_tip?)
    }

    /// The branch as the last pass left it, which saves asking the remote. Failing that, as the remote has it.
    pub async fn observe(&mut self, settings: &Settings, db: &Db) -> Result<Observed> {
        if let Some(remembered) = self.last_pass.take() {
            return Ok(remembered);
        }
        let branch = Box::pin(self.fetch(settings, db)).await?;
        Ok(Observed { branch, baseline: None })
    }

    /// So that the next pass asks the remote and the database where the branch is.
    pub fn forget_last_pass(&mut self) {
        self.last_pass = None;
    }

    /// Asks the remote whether the branch is still where the last pass left it.
    pub async fn is_current(&mut self) -> Result<bool> {
        let Some(last_pass) = self.last_pass.take() else {
            return Ok(false);
        };
        let is_current = self.repository.remote_tip().await? == last_pass.branch.tip;
        self.last_pass = is_current.then_some(last_pass);
        Ok(is_current)
    }

    async fn fetch(&mut self, settings: &Settings, db: &Db) -> Result<Branch> {
        let _phase = Phase::start("tip");
        let (tip, last_published) = self.find_last_published(db).await?;
        self.fetched_tip = tip;
        let inputs = Inputs::in_commit(settings, &self.repository.objects()?, tip)?;
        self.use_inputs(settings, inputs);
        let files = self.repository.objects()?.load(tip, &mut self.published, &mut |_| {})?;
        let last_written = self.last_written(last_published.as_ref()).await;
        let hand_edits = match last_written.filter(|commit| Some(*commit) != tip) {
            Some(commit) => self.hand_edits_since(commit, &files)?,
            None => HandEdits::default(),
        };
        let mut input_authors = match last_published.as_ref().zip(tip) {
            Some((last, tip)) => {
                let folders = inputs::folders(settings);
                self.repository.objects()?.authors(&folders, last.commit, tip)?
            }
            None => BTreeSet::new(),
        };
        input_authors.extend(self.earlier_authors.iter().cloned());

        let key = key_of(last_published.as_ref(), !self.published.files().is_empty());
        let address = address(settings.git()?);
        let mut tx = db.read().await?;
        let position = tx.position(&key, &address).await?;
        let copy_gaps = tx.copy_gaps(&self.published, &address.branch).await?;
        tx.commit().await?;
        self.gauges.mark_all_outdated(&self.published);
        Ok(Branch {
            tip,
            last_published,
            key,
            position,
            hand_edits,
            input_authors,
            copy_gaps,
            is_remembered: false,
        })
    }

    /// Returns the tip too.
    async fn find_last_published(&mut self, db: &Db) -> Result<(Option<Oid>, Option<LastPublished>)> {
        let Some(tip) = self.repository.catch_up().await? else {
            return Ok((None, None));
        };
        let mut tx = db.read().await?;
        let git = self.repository.settings();
        let known = tx.known_commits(&git.target(), &git.path).await?;
        tx.commit().await?;
        // A tenant's file may be a person's. With ours comes a networking file.
        let files = self.repository.objects()?.files(tip)?;
        let has_files = files.keys().any(|path| path.namespace().is_none());
        let depth = if has_files && known.has_any {
            u32::MAX
        } else {
            SHORT_LOOK
        };
        let (tip, found) = self
            .repository
            .last_published(tip, &without_trailers(known), depth)
            .await?;
        Ok((Some(tip), found))
    }

    pub fn note_authors_between(&mut self, settings: &Settings, since: Oid, merge: Oid) -> Result<()> {
        let authors = self
            .repository
            .objects()?
            .authors(&inputs::folders(settings), since, merge)?;
        self.earlier_authors.extend(authors);
        Ok(())
    }

    /// The commit that has our files as we last wrote them.
    async fn last_written(&mut self, last: Option<&LastPublished>) -> Option<Oid> {
        let last = last?;
        let Some(written) = last.written_as else {
            return Some(last.commit);
        };
        // Hosts keep a request's commits after its branch is gone. If this one does not, the rows still put most edits right.
        match self.repository.fetch_commit(written).await {
            Ok(()) => Some(written),
            Err(error) => {
                warn!(%error, "cannot tell which edits came with the last merge");
                Some(last.commit)
            }
        }
    }

    /// Also recalls the routes that those edits have lost.
    fn hand_edits_since(&mut self, commit: Oid, files: &BTreeMap<FilePath, Oid>) -> Result<HandEdits> {
        let objects = self.repository.objects()?;
        let before = objects.files(commit)?;
        let paths = before.keys().chain(files.keys());
        let mut edited: BTreeSet<FilePath> = paths
            .filter(|path| before.get(path) != files.get(path))
            .cloned()
            .collect();
        if edited.is_empty() {
            return Ok(HandEdits::default());
        }
        let mut earlier = self.published.clone();
        for path in &edited {
            earlier.forget(path);
            let Some(blob) = before.get(path) else { continue };
            let bytes = objects.read(*blob)?;
            earlier.load(path.clone(), None, &bytes);
            if path.is_networking() {
                self.published.recall_routes(path, &bytes);
            }
        }
        // What people do to files of their own is no drift.
        edited.retain(|path| earlier.files().contains_key(path) || self.published.files().contains_key(path));
        let deleted = self.published.deleted_since(&earlier);
        let is_changed = |(tenant, entry): &(&TenantId, &Entry)| self.published.entry(tenant) != Some(entry);
        let changed = earlier.tenants().iter().filter(is_changed);
        Ok(HandEdits {
            before: changed.map(|(tenant, entry)| (tenant.clone(), entry.clone())).collect(),
            files: edited,
            deleted,
            changes_values: earlier.tenants() != self.published.tenants(),
        })
    }

    pub fn use_inputs(&mut self, settings: &Settings, inputs: Inputs) {
        if inputs == self.inputs {
            return;
        }
        self.composer = Composer::new(inputs.recipe(settings));
        self.inputs = inputs;
        if let Some(problem) = self.composer.recipe().warning() {
            warn!(problem, "keeping the published policy");
        }
    }

    /// Moves on to where a pass that has been settled left the branch.
    pub fn advance(&mut self, branch: Branch, commit: Option<Commit>, planned: Planned) {
        let Planned {
            plan, facts, served, ..
        } = planned;
        if let Some(commit) = commit {
            self.gauges.mark_outdated(commit.edits.files().map(FilePath::cluster));
            self.published.apply(commit.edits, commit.blobs);
        }
        self.earlier_authors.clear();
        let mut waiting = facts.waiting;
        waiting.update(&plan);
        self.gauges.update(&self.published, &waiting);

        // In each of these cases a waiting tenant's answer may change although nothing asks for it.
        let has_irregular_files = self.published.irregular_files().next().is_some();
        let is_unknown = branch.ownership() == Ownership::Unknown;
        let changed_waiting_tenants = !plan.restored.is_empty();
        let may_have_freed_namespaces = !facts.approvals.is_empty() && waiting.has_namespaces_at_stake();
        let needs_full_pass = has_irregular_files || is_unknown || changed_waiting_tenants || may_have_freed_namespaces;

        let baseline = (!needs_full_pass).then_some(Baseline {
            shape: served.shape,
            waiting,
        });
        self.last_pass = Some(Observed { branch, baseline });
    }

    pub async fn tidy(&mut self) {
        let Some(tip) = self.tip() else { return };
        if let Err(error) = self.repository.tidy(tip).await {
            debug!(%error, "discarding the git cache");
            self.repository.discard_cache();
            self.last_pass = None;
        }
    }
}
