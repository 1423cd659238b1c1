//! `render --out`: the files in a folder, with neither git nor the queue.

use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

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
    let clusters = match fs::read_dir(folder.join(FilePath::ROOT)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(published),
        clusters => clusters?,
    };
    for cluster in clusters {
        let cluster = cluster?;
        for file in if cluster.file_type()?.is_dir() {
            fs::read_dir(cluster.path())?
        } else {
            continue;
        } {
            let file = file?;
            if let Some(path) = FilePath::owned(
                &cluster.file_name().to_string_lossy(),
                &file.file_name().to_string_lossy(),
            ) && file.file_type()?.is_file()
            {
                published.load(path, None, &fs::read(file.path())?);
            }
        }
    }
    Ok(published)
}
