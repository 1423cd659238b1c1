//! Where the branch is, and whose it is.

use std::collections::{BTreeSet, HashMap};

use crate::core::ids::PassId;
use crate::core::layout::FilePath;
use crate::core::plan::Ownership;
use crate::core::tenant::{Entry, TenantId};
use crate::outside::git::{GitSettings, LastPublished, Oid};
use crate::outside::postgres::journal::{Address, Key, KnownCommits, Position};
use crate::outside::postgres::published::CopyGaps;

pub struct Branch {
    /// None if the branch does not exist.
    pub tip: Option<Oid>,
    pub last_published: Option<LastPublished>,
    /// What `position` was looked up by.
    pub key: Key,
    pub position: Position,
    pub hand_edits: HandEdits,
    /// Who has edited the layers or the hierarchy since `last_published`.
    pub input_authors: BTreeSet<String>,
    pub copy_gaps: CopyGaps,
    /// Whether this is where our last pass left it, and the remote has not been asked since.
    pub is_remembered: bool,
}

/// What people have done to our files since `Branch::last_published`.
#[derive(Clone, Default)]
pub struct HandEdits {
    pub files: BTreeSet<FilePath>,
    /// The tenants that they took out, each as it was.
    pub deleted: HashMap<TenantId, Entry>,
    /// The same for all the tenants whose entries they changed, in any way.
    pub before: HashMap<TenantId, Entry>,
    /// False if they have only written the same values in another way.
    pub changes_values: bool,
}

impl Branch {
    pub fn ownership(&self) -> Ownership {
        match &self.last_published {
            _ if self.key == Key::LastSuccess => Ownership::Unused,
            Some(last) if self.position.is_known && self.tip == Some(last.commit) && last.written_as.is_none() => {
                Ownership::Ours
            }
            Some(_) if self.position.is_known => Ownership::Extended,
            _ => Ownership::Unknown,
        }
    }

    /// As a pass that changed nothing leaves it.
    pub fn remembered(&self) -> Self {
        Self {
            tip: self.tip,
            last_published: self.last_published.clone(),
            key: self.key.clone(),
            position: self.position.clone(),
            hand_edits: self.hand_edits.clone(),
            input_authors: BTreeSet::new(),
            copy_gaps: CopyGaps::default(),
            is_remembered: true,
        }
    }

    /// The newest commit on it that this database made.
    pub fn own_commit(&self) -> Option<Oid> {
        let last = self.last_published.as_ref()?;
        (last.pass.is_some() && self.position.is_known).then_some(last.commit)
    }
}

/// The adopted ones come first: a merge with people's edits is adopted once the rows agree with it.
pub fn without_trailers(known: KnownCommits) -> Vec<LastPublished> {
    let adopted = known.adopted.into_iter().map(|commit| (commit, None, None));
    let merges = known
        .merges
        .into_iter()
        .map(|it| (it.commit, Some(it.pass), it.written_as));
    let parse = |(commit, pass, written_as): (String, Option<PassId>, Option<String>)| {
        Some(LastPublished {
            commit: commit.parse().ok()?,
            pass,
            written_as: written_as.and_then(|commit| commit.parse().ok()),
        })
    };
    adopted.chain(merges).filter_map(parse).collect()
}

pub fn key_of(last_published: Option<&LastPublished>, has_files: bool) -> Key {
    match last_published {
        Some(LastPublished { pass: Some(pass), .. }) => Key::Pass(pass.clone()),
        Some(LastPublished { commit, .. }) => Key::Adopted(commit.to_string()),
        None if has_files => Key::Nothing,
        None => Key::LastSuccess,
    }
}

pub fn address(git: &GitSettings) -> Address {
    Address {
        branch: git.branch_id(),
        target: git.target(),
    }
}
