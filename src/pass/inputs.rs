//! The reviewed files that shape entries besides the rows. They are read from the commit that the pass
//! builds on, so a commit always agrees with the files beside it.

use std::path::Path;
use std::sync::Arc;

use crate::core::compose::{Inheritance, Layering, Recipe};
use crate::outside::git::{Objects, Oid, Repository};
use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::tree::Tree;

/// A folder's files, or why there are too many. That is a problem of the tenants, and not of the pass.
type Folder = Result<Arc<Tree>, String>;

#[derive(Default, PartialEq, Eq)]
pub struct Inputs {
    layers: Option<Folder>,
    hierarchy: Option<Folder>,
}

impl Inputs {
    fn read(settings: &Settings, folder: impl Fn(&str) -> Result<Result<Tree, String>>) -> Result<Self> {
        let read = |path: &str| {
            Ok(folder(path)?
                .map(Arc::new)
                .map_err(|problem| format!("{path}: {problem}")))
        };
        Ok(Self {
            layers: settings.layers.as_ref().map(|layers| read(&layers.dir)).transpose()?,
            hierarchy: settings.hierarchy_dir.as_deref().map(read).transpose()?,
        })
    }

    pub fn in_commit(settings: &Settings, objects: &Objects<'_>, commit: Option<Oid>) -> Result<Self> {
        Self::read(settings, |path| {
            commit.map_or_else(|| Ok(Ok(Tree::default())), |commit| objects.files_under(commit, path))
        })
    }

    /// From a checkout of the repository, with whatever has not been pushed.
    pub fn in_checkout(settings: &Settings, root: &Path) -> Result<Self> {
        if !is_any_wanted(settings) {
            return Err(Error::usage("--checkout would change nothing")
                .hint("it is for settings that name a folder of the repository, such as layers.dir"));
        }
        Self::read(settings, |path| {
            let tree = crate::support::folder::read_tree(&root.join(path), |_| true);
            let unreadable = |problem| {
                Error::usage(format!("cannot read {}: {problem}", root.join(path).display()))
                    .hint("--checkout takes the root of the repository")
            };
            tree.map(Ok).map_err(unreadable)
        })
    }

    pub fn recipe(&self, settings: &Settings) -> Recipe {
        let layering = settings
            .layers
            .as_ref()
            .zip(self.layers.clone())
            .map(|(layers, tree)| Layering::new(layers, tree));
        let inheritance = settings
            .hierarchy_dir
            .as_ref()
            .zip(self.hierarchy.clone())
            .map(|(dir, tree)| Inheritance::new(dir, tree));
        Recipe {
            files: settings.files.clone(),
            schema: settings.schema.clone(),
            layering,
            inheritance,
        }
    }
}

/// From the root of the repository.
pub fn folders(settings: &Settings) -> Vec<&str> {
    let layers = settings.layers.as_ref().map(|layers| layers.dir.as_str());
    layers.into_iter().chain(settings.hierarchy_dir.as_deref()).collect()
}

pub fn is_any_wanted(settings: &Settings) -> bool {
    !folders(settings).is_empty()
}

/// For commands that compose rows without making a pass. It goes to the remote only if a setting needs its files.
pub async fn current_recipe(settings: &Settings, checkout: Option<&Path>) -> Result<Recipe> {
    let inputs = match checkout {
        Some(root) => Inputs::in_checkout(settings, root)?,
        None if !is_any_wanted(settings) => Inputs::default(),
        None => {
            Repository::open(settings.git()?)?
                .read_tip(|objects, tip| Inputs::in_commit(settings, objects, tip))
                .await?
        }
    };
    Ok(inputs.recipe(settings))
}
