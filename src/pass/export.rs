//! `render --out`: the files in a folder, with neither git nor the queue.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

use walkdir::WalkDir;

use super::inputs::current_recipe;
use crate::core::compose::Composer;
use crate::core::layout::{FilePath, Published};
use crate::core::plan::{Facts, Guard, Hold, plan};
use crate::outside::postgres::Db;
use crate::outside::postgres::source::Scope;
use crate::settings::Settings;
use crate::support::error::{Context, Result};

pub struct Exported {
    pub tenants: usize,
    pub files: usize,
    pub holds: Vec<Hold>,
    pub warning: Option<String>,
}

/// The folder stands in for git: a tenant with a bad row keeps the entry that it has there.
/// There are no budgets and no graces, and a file of ours that can't be read is replaced.
pub async fn export(settings: &Settings, db: &Db, folder: &Path, checkout: Option<&Path>) -> Result<Exported> {
    let mut composer = Composer::new(current_recipe(settings, checkout).await?);
    let mut published = read_folder(folder).context(format!("cannot read {}", folder.display()))?;
    let unreadable: Vec<FilePath> = published.unreadable_files().map(|(path, _)| path.clone()).collect();
    unreadable.iter().for_each(|path| published.forget(path));

    let snapshot = db.snapshot(&settings.query, Scope::RowsOnly, &composer).await?;
    let wanted = composer.compose(snapshot.rows, &snapshot.looked_for, &published)?;
    let mut facts = Facts::default();
    facts.places.tenants_per_batch = settings.places.tenants_per_batch;
    facts.files = settings.files.clone();
    let mut plan = plan(&published, wanted, &facts, &Guard::OFF);
    plan.rewrites.extend(unreadable);
    let edits = plan.edits(&published);

    fs::create_dir_all(folder).context(format!("cannot make {}", folder.display()))?;
    let paths: Vec<(&FilePath, String)> = edits.files().map(|file| (file, file.text())).collect();
    let deleted = paths
        .iter()
        .filter(|(file, _)| edits.deletes(file))
        .map(|(_, path)| path.as_str());
    let written = paths
        .iter()
        .filter_map(|(file, path)| Some((path.as_str(), edits.render(&published, file)?)));
    crate::support::folder::replace(folder, written, &Vec::from_iter(deleted))?;
    published.apply(edits, HashMap::new());
    Ok(Exported {
        tenants: published.tenants().len(),
        files: published.files().len(),
        holds: plan.holds,
        warning: composer.recipe().warning().map(str::to_owned),
    })
}

fn read_folder(folder: &Path) -> io::Result<Published> {
    let mut published = Published::default();
    let root = folder.join(FilePath::ROOT);
    if !root.try_exists()? {
        return Ok(published);
    }
    for entry in WalkDir::new(root).max_depth(3) {
        let entry = entry?;
        let path = entry.path().strip_prefix(folder).ok().and_then(Path::to_str);
        let Some(path) = path.and_then(FilePath::parse) else {
            continue;
        };
        if entry.file_type().is_file() {
            published.load(path, None, &fs::read(entry.path())?);
        } else if entry.path_is_symlink() && path.namespace().is_some() {
            // As git has a link, so that it counts as a person's file.
            published.load(path, None, fs::read_link(entry.path())?.as_os_str().as_encoded_bytes());
        }
    }
    Ok(published)
}
