//! The first half of a pass: what it would commit, defer and hold. Nothing is written but the git cache.

use std::path::Path;
use std::time::Instant;

use super::attempt::refill_error;
use super::branch::Branch;
use super::commit::check_new_branch;
use super::inputs::Inputs;
use super::mirror::{Mirror, Observed};
use super::read::{read_facts, read_source};
use crate::core::plan::rollout::Rollout;
use crate::core::plan::{Plan, plan};
use crate::core::tenant::Layout;
use crate::outside::git::Oid;
use crate::outside::postgres::Db;
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};
use crate::worker::Reason;

pub struct Preview {
    pub tip: Option<String>,
    pub plan: Plan,
    pub warnings: Vec<String>,
    /// Why a pass would fail. It is among the warnings too.
    pub refusal: Option<Error>,
    /// How many of its holds the last pass did not have.
    pub new_holds: usize,
    pub files: Vec<FileChange>,
    /// The one that would be open after the pass.
    pub rollout: Option<Rollout>,
    pub starts_rollout: bool,
}

/// Both texts are redacted. None is a file that does not exist.
pub struct FileChange {
    pub path: String,
    pub old: Option<String>,
    pub new: Option<String>,
}

/// With a `checkout`, its files stand in for the layers on the branch.
pub async fn preview(settings: &Settings, db: &Db, checkout: Option<&Path>) -> Result<Preview> {
    db.checked().await?.commit().await?;
    let mut mirror = Mirror::open(settings)?;
    let Observed { branch, .. } = match mirror.observe(settings, db).await {
        Err(error) if error.kind == Kind::Cache => {
            mirror.repository.discard_cache();
            mirror.observe(settings, db).await?
        }
        observed => observed?,
    };
    if let Some(root) = checkout {
        mirror.use_inputs(settings, Inputs::in_checkout(settings, root)?);
    }
    let (wanted, source_read) = read_source(settings, db, &mut mirror, None, Instant::now()).await?;
    let (facts, _) = read_facts(settings, db, Reason::Manual, &mut mirror, &branch, &wanted, source_read)
        .await?
        .ok_or_else(|| Error::failed("the database changed while it was read").hint("try again"))?;
    let plan = plan(&mirror.published, wanted, &facts, &settings.guard);

    let broken_hierarchy = mirror.composer.recipe().warning().map(str::to_owned);
    let refusal = match refill_error(settings, &plan)? {
        Some(refusal) => Some(refusal),
        None => check_repository(&mut mirror, &branch, &plan).await.err(),
    };
    let would_fail = refusal.as_ref().map(|error| format!("a pass would fail: {error}"));
    let latest = facts.rollouts.as_ref().and_then(|it| it.latest.as_ref());
    let rollout = plan
        .rollouts
        .rollouts
        .last()
        .or(latest)
        .filter(|it| it.status.is_open());
    Ok(Preview {
        starts_rollout: rollout.is_some_and(|it| Some(it.id) != latest.map(|it| it.id)),
        rollout: rollout.cloned(),
        tip: branch.tip.map(|commit| commit.to_string()),
        warnings: broken_hierarchy.into_iter().chain(would_fail).collect(),
        refusal,
        new_holds: plan
            .holds
            .iter()
            .filter(|hold| !facts.waiting.holds().contains_key(&hold.subject))
            .count(),
        files: file_changes(settings, &mirror, branch.tip, &plan)?,
        plan,
    })
}

/// What the repository would not take, of this commit or a later one.
async fn check_repository(mirror: &mut Mirror, branch: &Branch, plan: &Plan) -> Result<()> {
    check_new_branch(mirror, branch).await?;
    let edits = plan.edits(&mirror.published);
    let files = edits.files().chain(mirror.published.files().keys());
    mirror.repository.objects()?.check_filters(branch.tip, files)
}

fn file_changes(settings: &Settings, mirror: &Mirror, tip: Option<Oid>, plan: &Plan) -> Result<Vec<FileChange>> {
    let objects = mirror.repository.objects()?;
    let blobs = tip.map(|commit| objects.files(commit)).transpose()?.unwrap_or_default();
    let edits = plan.edits(&mirror.published);
    let mut files = Vec::new();
    for file in edits.files() {
        let old = blobs.get(file).map(|blob| objects.read(*blob)).transpose()?;
        let new = edits.render(&mirror.published, file);
        // A networking file has the form of a batch's.
        let layout = file.layout().unwrap_or(Layout::Batch);
        files.push(FileChange {
            path: settings.git()?.path_of(file),
            old: old.map(|bytes| settings.redaction.file(&bytes, layout)),
            new: new.map(|text| settings.redaction.file(text.as_bytes(), layout)),
        });
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));
    Ok(files)
}
