//! What git holds, kept in memory for the tip that it came from.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tracing::{debug, warn};

use super::inputs::Inputs;
use crate::core::compose::{Memo, Recipe};
use crate::core::fleet::{FilePath, Published, TenantId};
use crate::core::plan::Plan;
use crate::outside::git::{Landmark, Oid, Repository};
use crate::outside::postgres::Db;
use crate::outside::postgres::columns::Shape;
use crate::outside::postgres::ledger::Mark;
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;

/// How far back to look for a trailer when finding none changes little.
const SHORT_LOOK: u32 = 16;

#[derive(Clone, Debug, Default)]
pub struct Tip {
    /// None if the branch does not exist.
    pub commit: Option<Oid>,
    pub landmark: Option<Landmark>,
    /// Our files that others have changed since the landmark.
    pub edited: BTreeSet<FilePath>,
}

impl Tip {
    pub fn at_landmark(commit: Oid, pass: Option<String>) -> Self {
        Self {
            commit: Some(commit),
            landmark: Some(Landmark { commit, pass }),
            edited: BTreeSet::new(),
        }
    }

    pub fn mark(&self) -> Option<Mark> {
        self.landmark.as_ref().map(|Landmark { commit, pass }| {
            pass.clone()
                .map_or_else(|| Mark::Adopted(commit.to_string()), Mark::Pass)
        })
    }
}

pub struct Mirror {
    pub repository: Repository,
    pub published: Published,
    inputs: Inputs,
    /// Made from `inputs`, and `memo` from it.
    pub recipe: Recipe,
    pub memo: Memo,
    /// Where the last pass left the branch. It is only a guess, which the next push checks.
    pub tip: Option<Tip>,
    /// The source's shape, while every tenant that is neither requested nor held is known to equal its row.
    pub in_step_with: Option<Shape>,
    /// Tenants whose rows in `fleetrender.published` may be out of date.
    pub uncopied: HashSet<TenantId>,
    /// Whether that table may also have tenants that were never seen here.
    pub is_new: bool,
    /// Clusters whose counts may be out of date.
    pub uncounted: BTreeSet<String>,
}

impl Mirror {
    pub fn open(settings: &Settings) -> Result<Self> {
        let (repository, inputs) = (Repository::open(settings.git()?)?, Inputs::default());
        Ok(Self {
            repository,
            published: Published::default(),
            recipe: inputs.recipe(settings),
            inputs,
            memo: Memo::default(),
            tip: None,
            in_step_with: None,
            uncopied: HashSet::new(),
            is_new: true,
            uncounted: BTreeSet::new(),
        })
    }

    /// Whether the branch is missing, or has neither a file nor a commit of ours.
    pub fn is_unused(&self, tip: &Tip) -> bool {
        tip.landmark.is_none() && self.published.files().is_empty()
    }

    pub fn forget_tip(&mut self) {
        (self.tip, self.in_step_with) = (None, None);
    }

    /// Asks the remote whether the guess is right, and forgets it if not.
    pub async fn confirm_tip(&mut self) -> Result<bool> {
        let (Some(tip), in_step_with) = (self.tip.take(), self.in_step_with.take()) else {
            return Ok(false);
        };
        if self.repository.remote_tip().await? == tip.commit {
            (self.tip, self.in_step_with) = (Some(tip), in_step_with);
        }
        Ok(self.tip.is_some())
    }

    /// Learns the real tip, and reads the files that differ from those in memory.
    pub async fn refresh(&mut self, settings: &Settings, db: &Db) -> Result<Tip> {
        let _phase = Phase::start("tip");
        self.forget_tip();
        let mut tip = Tip::default();
        if let Some(commit) = self.repository.catch_up().await? {
            let mut tx = db.read().await?;
            let (adopted, knows_any) = tx.adopted_commits(&self.repository.settings().target()).await?;
            tx.commit().await?;
            let has_files = !self.repository.objects()?.files(commit)?.is_empty();
            let (commit, landmark) = self
                .repository
                .landmark(
                    commit,
                    &adopted,
                    if has_files && knows_any { u32::MAX } else { SHORT_LOOK },
                )
                .await?;
            (tip.commit, tip.landmark) = (Some(commit), landmark);
        }

        let inputs = Inputs::in_commit(settings, &self.repository.objects()?, tip.commit)?;
        self.use_inputs(settings, inputs);
        let objects = self.repository.objects()?;
        let files = objects.load(tip.commit, &mut self.published, |path, tenants| {
            self.uncopied.extend(tenants);
            self.uncounted.insert(path.cluster().to_owned());
        })?;
        let mut before = BTreeMap::new();
        if let Some(landmark) = tip
            .landmark
            .as_ref()
            .filter(|landmark| Some(landmark.commit) != tip.commit)
        {
            before = objects.files(landmark.commit)?;
            tip.edited = before
                .keys()
                .chain(files.keys())
                .filter(|path| before.get(path) != files.get(path))
                .cloned()
                .collect();
        }
        for (path, blob) in before
            .iter()
            .filter(|(path, _)| path.is_networking() && tip.edited.contains(path))
        {
            self.published.recall_routes(path, &objects.read(*blob)?);
        }
        Ok(tip)
    }

    pub fn use_inputs(&mut self, settings: &Settings, inputs: Inputs) {
        if inputs != self.inputs {
            (self.recipe, self.memo, self.inputs) = (inputs.recipe(settings), Memo::default(), inputs);
            if let Some(problem) = self.recipe.warning() {
                warn!(problem, "keeping the published policy");
            }
        }
    }

    /// Applies the plan here, and returns the files that it touches. Until the push lands, they
    /// differ from the remote's, so `refresh` would read them again.
    pub fn apply(&mut self, plan: &Plan) -> BTreeSet<FilePath> {
        let touched = plan.apply(&mut self.published);
        self.uncopied
            .extend(plan.changes.iter().map(|change| change.tenant.clone()));
        self.uncounted
            .extend(touched.iter().map(|path| path.cluster().to_owned()));
        touched
    }

    /// Stores the touched files, and returns the tree that has them.
    pub fn write_tree(&mut self, parent: Option<Oid>, touched: &BTreeSet<FilePath>) -> Result<Oid> {
        let objects = self.repository.objects()?;
        let (kept, deleted): (Vec<_>, Vec<_>) = touched
            .iter()
            .partition(|path| self.published.files().contains_key(path));
        let stored = objects.write(kept.len(), kept.iter().filter_map(|path| self.published.render(path)))?;
        let mut blobs: Vec<_> = deleted.into_iter().map(|path| (path, None)).collect();
        for (path, blob) in kept.into_iter().zip(stored) {
            self.published.stored_as(path, blob.to_string());
            blobs.push((path, Some(blob)));
        }
        objects.tree(parent, &blobs)
    }

    pub async fn tidy(&mut self) {
        let Some(commit) = self.tip.as_ref().and_then(|tip| tip.commit) else {
            return;
        };
        if let Err(error) = self.repository.tidy(commit).await {
            debug!(%error, "discarding the git cache");
            self.repository.discard_cache();
            self.forget_tip();
        }
    }
}
