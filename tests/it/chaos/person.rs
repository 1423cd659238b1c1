//! Somebody who pushes to the same branch, and never forces.

use std::collections::BTreeSet;

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, Repository, Signature};

use crate::support::{Commit, Remote, eventually};

pub const NAME: &str = "operator";
const NOTES: &str = "clusters/cluster-0/NOTES.md";
const GENERATED: &str = "clusters/cluster-0/networking-values.yaml";

pub struct Person<'a> {
    remote: &'a Remote,
    commits: Vec<String>,
    notes: String,
}

impl<'a> Person<'a> {
    pub fn new(remote: &'a Remote) -> Self {
        Self {
            remote,
            commits: Vec::new(),
            notes: String::new(),
        }
    }

    pub fn push_a_note(&mut self) {
        let line = format!("Note {}\n", self.commits.len());
        self.notes += &line;
        self.append(NOTES, &line);
    }

    /// A comment leaves the rows as they are, so this commit is checked like any other.
    pub fn edit_a_generated_file(&mut self) {
        self.append(GENERATED, "# edited by hand\n");
    }

    fn append(&mut self, path: &str, line: &str) {
        let push = || {
            let commit = self.commit_on_the_tip(path, line);
            (
                self.remote
                    .try_git(&["push", ".", &format!("{commit}:refs/heads/main")]),
                commit,
            )
        };
        let (_, commit) = eventually("the person's push to land", push, |(push, _)| push.code == 0);
        self.commits.push(commit);
    }

    /// Made in the remote itself: the replicas push so often that a clone would always be behind.
    fn commit_on_the_tip(&self, path: &str, line: &str) -> String {
        let repository = Repository::open_bare(self.remote.path()).unwrap();
        let tip = self.remote.tip().unwrap();
        let text = self.remote.files_at(&tip).remove(path).unwrap_or_default() + line;
        let blob = repository.blob(text.as_bytes()).unwrap();
        let parent = repository.find_commit(tip.parse().unwrap()).unwrap();
        let mut update = TreeUpdateBuilder::new();
        let tree = update
            .upsert(path, blob, FileMode::Blob)
            .create_updated(&repository, &parent.tree().unwrap());
        let tree = repository.find_tree(tree.unwrap()).unwrap();
        let author = Signature::now(NAME, "operator@localhost").unwrap();
        repository
            .commit(None, &author, &author, "Edit by hand", &tree, &[&parent])
            .unwrap()
            .to_string()
    }

    pub fn assert_nothing_is_lost(&self, history: &[Commit]) {
        let on_the_branch: BTreeSet<_> = history.iter().map(|commit| &commit.id).collect();
        let lost: Vec<_> = self
            .commits
            .iter()
            .filter(|commit| !on_the_branch.contains(commit))
            .collect();
        assert!(
            lost.is_empty(),
            "the person's commits {lost:?} are no longer on the branch"
        );
        assert_eq!(self.remote.files().remove(NOTES).unwrap_or_default(), self.notes);
    }
}
