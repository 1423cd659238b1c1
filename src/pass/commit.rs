//! A plan as a commit in the local cache.

use std::collections::{BTreeSet, HashMap};

use super::branch::Branch;
use super::mirror::Mirror;
use crate::core::ids::{BlobId, PassId};
use crate::core::layout::{Edits, FilePath};
use crate::core::plan::Plan;
use crate::core::plan::message::message;
use crate::outside::git::{Oid, trailers};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;
use crate::support::text::random_id;

pub struct Commit {
    pub id: Oid,
    pub pass: PassId,
    pub subject: String,
    pub edits: Edits,
    pub blobs: HashMap<FilePath, BlobId>,
    /// The files in which it undoes somebody's edit.
    pub drifted: BTreeSet<FilePath>,
    /// How many tenants its parent has.
    pub fleet_before: usize,
}

/// None if there is nothing to commit.
pub async fn make(settings: &Settings, mirror: &mut Mirror, branch: &Branch, plan: &Plan) -> Result<Option<Commit>> {
    if plan.has_nothing_to_commit() {
        return Ok(None);
    }
    let _phase = Phase::start("commit");
    let edits = plan.edits(&mirror.published);
    let (tree, blobs) = mirror
        .repository
        .objects()?
        .write_edits(branch.tip, &mirror.published, &edits)?;
    let drifted = branch
        .hand_edits
        .files
        .iter()
        .filter(|file| edits.touches(file))
        .cloned()
        .collect();
    let pass = PassId::new(random_id());
    let message = message(plan, &drifted, &settings.redaction) + "\n" + &trailers(&pass, &settings.git()?.path);
    Ok(Some(Commit {
        id: mirror.repository.commit(branch.tip, tree, &message).await?,
        pass,
        subject: message.lines().next().unwrap_or_default().to_owned(),
        edits,
        blobs,
        drifted,
        fleet_before: mirror.published.tenants().len(),
    }))
}
