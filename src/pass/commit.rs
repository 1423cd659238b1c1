//! A plan as a commit in the local cache.

use std::collections::{BTreeSet, HashMap};

use tracing::warn;

use super::branch::Branch;
use super::mirror::Mirror;
use super::record::Planned;
use crate::core::ids::{BlobId, PassId};
use crate::core::layout::{Edits, FilePath};
use crate::core::plan::message::message;
use crate::core::plan::{Correction, Record};
use crate::outside::git::{Oid, trailers};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;
use crate::support::text::random_id;

pub struct Commit {
    pub id: Oid,
    pub pass: PassId,
    pub subject: String,
    pub message: String,
    pub records: Vec<Record>,
    pub edits: Edits,
    pub blobs: HashMap<FilePath, BlobId>,
    /// The files in which it undoes somebody's edit.
    pub drifted: BTreeSet<FilePath>,
    pub correction: Option<Correction>,
}

/// None if there is nothing to commit.
pub async fn make(settings: &Settings, mirror: &mut Mirror, planned: &Planned) -> Result<Option<Commit>> {
    let Planned {
        branch,
        facts,
        served,
        plan,
    } = planned;
    if plan.has_nothing_to_commit() {
        return Ok(None);
    }
    let _phase = Phase::start("commit");
    let edits = plan.edits(&mirror.published);
    let git = settings.git()?;
    check_new_branch(mirror, branch).await?;
    let (tree, blobs) = {
        let objects = mirror.repository.objects()?;
        objects.check_filters(branch.tip, edits.files())?;
        objects.write_edits(branch.tip, &mirror.published, &edits)?
    };
    let drifted: BTreeSet<FilePath> = branch
        .hand_edits
        .files
        .iter()
        .filter(|file| edits.touches(file))
        .cloned()
        .collect();
    let pass = PassId::new(random_id());
    let records = plan.records(&mirror.published, &facts.waiting, &served.people, &settings.redaction);
    let mut message = message(plan, &records, &drifted, &git.commit_prefix) + "\n";
    // In the same paragraph as ours, since git takes only the last one for trailers.
    message.extend(git.commit_trailers.iter().flat_map(|trailer| [trailer, "\n"]));
    message += &trailers(&pass, &git.path);
    // A file that can't be read is somebody's accident, and no bot's habit.
    let is_accident = mirror.published.unreadable_files().next().is_some();
    let correction = if branch.hand_edits.changes_values && !drifted.is_empty() && !is_accident {
        Some(Correction::Values)
    } else {
        let tidies = edits.files().any(|file| mirror.published.is_untidy(file));
        tidies.then_some(Correction::Format)
    };
    Ok(Some(Commit {
        id: mirror.repository.commit(branch.tip, tree, &message).await?,
        pass,
        subject: message.lines().next().unwrap_or_default().to_owned(),
        message,
        correction,
        records,
        edits,
        blobs,
        drifted,
    }))
}

/// A repository whose branch is `master` must not get a `main` beside it just because that is the default.
pub async fn check_new_branch(mirror: &mut Mirror, branch: &Branch) -> Result<()> {
    let was_ours_before = branch.position.head.is_some();
    if branch.tip.is_some() || was_ours_before {
        return Ok(());
    }
    match mirror.repository.unrelated_branch_warning().await? {
        Some(error) if mirror.repository.settings().is_branch_default => return Err(error),
        Some(warning) => warn!("{}", warning.message),
        None => {}
    }
    Ok(())
}
