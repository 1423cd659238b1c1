//! The first half of a pass: what it would commit and hold. Nothing is written but the git cache.

use std::path::Path;

use super::gather::gather;
use super::inputs::Inputs;
use super::mirror::Mirror;
use crate::core::plan::{Plan, plan};
use crate::outside::postgres::Db;
use crate::settings::Settings;
use crate::support::error::{Kind, Result};

pub struct Preview {
    pub tip: Option<String>,
    pub plan: Plan,
    pub warning: Option<String>,
    /// How many of its holds the last pass did not have.
    pub new_holds: usize,
    pub files: Vec<FileChange>,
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
    let git = settings.git()?;
    let mut mirror = Mirror::open(settings)?;
    let tip = match mirror.refresh(settings, db).await {
        Err(error) if error.kind == Kind::Cache => {
            mirror.repository.discard_cache();
            mirror.refresh(settings, db).await?
        }
        tip => tip?,
    };
    if let Some(root) = checkout {
        mirror.use_inputs(settings, Inputs::in_checkout(settings, root)?);
    }
    let (wanted, snapshot) = gather(settings, db, &mut mirror, &tip, true).await?;
    let plan = plan(
        &mirror.published,
        wanted,
        &snapshot.scope,
        &snapshot.facts,
        &settings.guard,
    );
    let touched = mirror.apply(&plan);

    let objects = mirror.repository.objects()?;
    let before = tip
        .commit
        .map(|commit| objects.files(commit))
        .transpose()?
        .unwrap_or_default();
    let mut files = Vec::new();
    for path in &touched {
        let old = before
            .get(path)
            .map(|blob| objects.read(*blob))
            .transpose()?
            .map(|bytes| settings.redaction.file(&bytes));
        let new = mirror
            .published
            .render(path)
            .map(|text| settings.redaction.file(text.as_bytes()));
        files.push(FileChange {
            path: git.full_path(path.as_str()),
            old,
            new,
        });
    }
    let new_holds = plan
        .holds
        .iter()
        .filter(|hold| !snapshot.facts.holds.contains_key(&hold.subject))
        .count();
    Ok(Preview {
        new_holds,
        warning: mirror.recipe.warning().map(str::to_owned),
        tip: tip.commit.map(|commit| commit.to_string()),
        plan,
        files,
    })
}
