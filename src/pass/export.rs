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
    for cluster in entries(&folder.join(FilePath::ROOT))? {
        if !cluster.file_type()?.is_dir() {
            continue;
        }
        let tenants = cluster.path().join(FilePath::TENANTS);
        for entry in entries(&cluster.path())?.into_iter().chain(entries(&tenants)?) {
            let on_disk = entry.path();
            let path = on_disk.strip_prefix(folder).ok().and_then(Path::to_str);
            let Some(path) = path.and_then(FilePath::parse) else {
                continue;
            };
            if entry.file_type()?.is_file() {
                published.load(path, None, &fs::read(on_disk)?);
            } else if path.namespace().is_some() {
                // A link or a folder is a person's.
                published.load(path, None, b"");
            }
        }
    }
    Ok(published)
}

/// None unless it is a folder.
fn entries(folder: &Path) -> io::Result<Vec<fs::DirEntry>> {
    match fs::read_dir(folder) {
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(Vec::new()),
        entries => entries?.collect(),
    }
}
