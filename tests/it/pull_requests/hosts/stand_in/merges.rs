//! Real merges in a bare repository.

use std::path::Path;

use git2::{Commit, Index, Oid, Repository, Signature, Sort, Tree};

const BASE: &str = "refs/heads/main";

pub struct Git(Repository);

impl Git {
    pub fn open(path: &Path) -> Self {
        Self(Repository::open_bare(path).unwrap())
    }

    pub fn tip(&self, branch: &str) -> Option<String> {
        let tip = self.0.refname_to_id(&format!("refs/heads/{branch}")).ok()?;
        Some(tip.to_string())
    }

    pub fn base(&self) -> String {
        self.tip("main").unwrap()
    }

    pub fn set_reference(&self, name: &str, commit: &str) {
        self.0.reference(name, commit.parse().unwrap(), true, "").unwrap();
    }

    pub fn delete_branch(&self, branch: &str) {
        let name = format!("refs/heads/{branch}");
        self.0.find_reference(&name).unwrap().delete().unwrap();
    }

    /// Those of the head that the base lacks, the oldest first.
    pub fn commits(&self, head: &str) -> Vec<String> {
        let mut walk = self.0.revwalk().unwrap();
        walk.set_sorting(Sort::TOPOLOGICAL | Sort::REVERSE).unwrap();
        walk.push(head.parse().unwrap()).unwrap();
        walk.hide_ref(BASE).unwrap();
        walk.map(|id| id.unwrap().to_string()).collect()
    }

    pub fn message(&self, commit: &str) -> String {
        String::from_utf8_lossy(self.find(commit).message_bytes()).into_owned()
    }

    pub fn is_behind(&self, head: &str) -> bool {
        self.fork_point(head).to_string() != self.base()
    }

    pub fn has_conflict(&self, head: &str) -> bool {
        self.merged(head).has_conflicts()
    }

    /// A commit with the base and the head as parents. Like the three below, it moves no branch.
    pub fn merge_commit(&self, head: &str, user: &str, message: &str) -> String {
        let parents = [&self.find(&self.base()), &self.find(head)];
        self.commit(user, message, &self.tree(self.merged(head)), &parents)
    }

    pub fn squash_onto_base(&self, head: &str, user: &str, message: &str) -> String {
        self.commit(
            user,
            message,
            &self.tree(self.merged(head)),
            &[&self.find(&self.base())],
        )
    }

    /// Where the branch began, as GitLab does before it merges.
    pub fn squash_in_place(&self, head: &str, user: &str, message: &str) -> String {
        let start = self.0.find_commit(self.fork_point(head)).unwrap();
        self.commit(user, message, &self.find(head).tree().unwrap(), &[&start])
    }

    /// Always makes new commits, as GitHub does.
    pub fn rebase(&self, head: &str, user: &str) -> String {
        let mut tip = self.base();
        for commit in self.commits(head) {
            let parent = self.find(&tip);
            let picked = self.0.cherrypick_commit(&self.find(&commit), &parent, 0, None).unwrap();
            tip = self.commit(user, &self.message(&commit), &self.tree(picked), &[&parent]);
        }
        tip
    }

    fn fork_point(&self, head: &str) -> Oid {
        let base = self.base().parse().unwrap();
        self.0.merge_base(base, head.parse().unwrap()).unwrap()
    }

    fn merged(&self, head: &str) -> Index {
        let base = self.find(&self.base());
        self.0.merge_commits(&base, &self.find(head), None).unwrap()
    }

    fn tree(&self, mut index: Index) -> Tree<'_> {
        self.0.find_tree(index.write_tree_to(&self.0).unwrap()).unwrap()
    }

    fn find(&self, commit: &str) -> Commit<'_> {
        self.0.find_commit(commit.parse().unwrap()).unwrap()
    }

    fn commit(&self, user: &str, message: &str, tree: &Tree, parents: &[&Commit]) -> String {
        let author = Signature::now(user, &format!("{user}@example.com")).unwrap();
        let id = self.0.commit(None, &author, &author, message, tree, parents);
        id.unwrap().to_string()
    }
}
