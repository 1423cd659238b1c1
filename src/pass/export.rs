//! `render --out`: the files in a folder, with neither git nor the queue.

use std::path::Path;
use std::{fs, io};

use super::gather::{open_source, read_wanted};
use super::inputs::current_recipe;
use crate::core::fleet::{Condition, FilePath, Published};
use crate::core::plan::{Facts, Guard, Hold, Scope, plan};
use crate::outside::postgres::Db;
use crate::settings::Settings;
use crate::support::error::{Context, Result};

pub struct Exported {
    pub tenants: usize,
    pub files: usize,
    pub holds: Vec<Hold>,
    pub warning: Option<String>,
}

/// The folder stands in for git: a tenant with a bad row keeps the entry that it has there.
/// There are no budgets, and a file of ours that can't be read is replaced.
pub async fn export(settings: &Settings, db: &Db, folder: &Path, checkout: Option<&Path>) -> Result<Exported> {
    let recipe = current_recipe(settings, checkout).await?;
    let mut published = read_folder(folder).context(format!("cannot read {}", folder.display()))?;
    let unreadable = published
        .irregular_files()
        .filter(|(_, file)| matches!(file.condition, Condition::Unreadable(_)));
    let unreadable: Vec<FilePath> = unreadable.map(|(path, _)| path.clone()).collect();
    unreadable.iter().for_each(|path| published.forget(path));

    let (mut tx, shape) = open_source(settings, db).await?;
    let wanted = read_wanted(&mut tx, settings, &recipe, &shape, &published).await?;
    tx.commit().await?;

    let mut plan = plan(&published, wanted, &Scope::Fleet, &Facts::default(), &Guard::OFF);
    plan.rewrites.extend(unreadable);
    fs::create_dir_all(folder).context(format!("cannot make {}", folder.display()))?;
    let touched = plan.apply(&mut published);
    let gone = touched
        .iter()
        .filter(|path| !published.files().contains_key(path))
        .map(FilePath::as_str);
    let writes = touched
        .iter()
        .filter_map(|path| Some((path.as_str(), published.render(path)?)));
    crate::support::folder::replace(folder, writes, &Vec::from_iter(gone))?;
    Ok(Exported {
        tenants: published.tenants().len(),
        files: published.files().len(),
        holds: plan.holds,
        warning: recipe.warning().map(str::to_owned),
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
                published.load(path, String::new(), &fs::read(file.path())?);
            }
        }
    }
    Ok(published)
}
