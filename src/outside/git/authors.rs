//! Who has edited some folders lately.

use std::collections::{BTreeSet, HashSet};

use git2::{Commit, Oid};

use super::{Objects, cache_error};
use crate::support::error::Result;
use crate::support::text::one_line;

impl Objects<'_> {
    /// The authors of the commits after `since` that made the folders what they are at `tip`, as `Name <email>`.
    ///
    /// Like `git log -- FOLDER`, it leaves out merges, and the side of a merge whose edits were dropped.
    pub fn authors(&self, folders: &[&str], since: Oid, tip: Oid) -> Result<BTreeSet<String>> {
        let contents = |commit: Oid| -> Result<Vec<Option<Oid>>, git2::Error> {
            let id = |folder: &&str| Ok(self.folder(commit, folder)?.map(|tree| tree.id()));
            folders.iter().map(id).collect()
        };
        let search = || {
            let unedited = contents(since)?;
            let mut authors = BTreeSet::new();
            let mut visited = HashSet::new();
            let mut to_visit = vec![tip];
            while let Some(id) = to_visit.pop() {
                let content = contents(id)?;
                if !visited.insert(id) || content == unedited {
                    continue;
                }
                let commit = self.repository.find_commit(id)?;
                // Where the shallow cache ends, a commit has no parents, and nothing is known of its edits.
                let parents = Vec::from_iter(commit.parent_ids());
                let parents_contents: Vec<_> = parents.iter().map(|it| contents(*it)).collect::<Result<_, _>>()?;
                if let Some(same) = parents_contents.iter().position(|it| *it == content) {
                    to_visit.push(parents[same]);
                    continue;
                }
                // A branch that was merged may have begun before `since`.
                if self.repository.graph_descendant_of(since, id)? {
                    continue;
                }
                if parents.len() == 1 {
                    authors.insert(author_of(&commit));
                }
                to_visit.extend(parents);
            }
            Ok(authors)
        };
        search().map_err(cache_error::<git2::Error>)
    }
}

fn author_of(commit: &Commit<'_>) -> String {
    let author = commit.author();
    let name = String::from_utf8_lossy(author.name_bytes());
    let email = String::from_utf8_lossy(author.email_bytes());
    one_line(&format!("{name} <{email}>"), 200)
}
