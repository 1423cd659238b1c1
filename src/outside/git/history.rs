//! Finding the newest commit that ties the branch to a database.

use git2::{Oid, Sort};

use super::{Objects, Repository, cache_error};
use crate::core::ids::PassId;
use crate::support::error::{Kind, Result};
use crate::support::text::one_line;

const PASS: &str = "Fleet-Pass: ";
/// Left out for the root, so that environments that share a branch can tell their commits apart.
const PATH: &str = "Fleet-Path: ";

/// The newest commit that fleetrender made or adopted. It tells which database last published.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LastPublished {
    pub commit: Oid,
    /// The id in its trailer, or of the pass that it is the merge of. None for an adopted commit.
    pub pass: Option<PassId>,
    /// For a merge that has people's edits of our files too: the commit that the pass made.
    pub written_as: Option<Oid>,
}

/// The last paragraph of a commit's message.
pub fn trailers(pass: &PassId, path: &str) -> String {
    let pass = pass.as_str();
    if path.is_empty() {
        format!("{PASS}{pass}\n")
    } else {
        format!("{PATH}{path}\n{PASS}{pass}\n")
    }
}

fn pass_of<'a>(message: &'a str, path: &str) -> Option<&'a str> {
    let paragraph = message.trim_end().rsplit("\n\n").next()?;
    let value = |key| {
        paragraph
            .lines()
            .rev()
            .find_map(|line| line.strip_prefix(key))
            .map(str::trim)
    };
    value(PASS).filter(|_| value(PATH).unwrap_or("") == path)
}

impl Repository {
    /// Makes sure that the cache has the branch's tip, and returns it.
    pub async fn catch_up(&mut self) -> Result<Option<Oid>> {
        match self.remote_tip().await? {
            None => Ok(None),
            Some(tip) if self.cache.open()?.refname_to_id(super::cache::TIP) == Ok(tip) => Ok(Some(tip)),
            Some(_) => self.fetch(1).await.map(Some),
        }
    }

    /// Who made a commit that is in the cache, and its subject.
    pub fn describe(&self, commit: Oid) -> Option<String> {
        let repository = self.cache.open().ok()?;
        let commit = repository.find_commit(commit).ok()?;
        let subject = String::from_utf8_lossy(commit.summary_bytes()?).into_owned();
        let author = String::from_utf8_lossy(commit.author().name_bytes()).into_owned();
        Some(format!("\"{}\" by {}", one_line(&subject, 80), one_line(&author, 80)))
    }

    /// Reads something at the branch's tip, with a new cache if the old one is damaged.
    pub async fn read_tip<T>(&mut self, read: impl Fn(&Objects<'_>, Option<Oid>) -> Result<T>) -> Result<T> {
        match self.catch_up().await.and_then(|tip| read(&self.objects()?, tip)) {
            Err(error) if error.kind == Kind::Cache => {
                self.discard_cache();
                self.catch_up().await.and_then(|tip| read(&self.objects()?, tip))
            }
            result => result,
        }
    }

    /// Looks back from `tip`, fetching more history only when it must, and no further than `max_depth`.
    /// `known` are those that count without a trailer. Returns the tip too, since a fetch may find a newer one.
    pub async fn last_published(
        &mut self,
        mut tip: Oid,
        known: &[LastPublished],
        max_depth: u32,
    ) -> Result<(Oid, Option<LastPublished>)> {
        let mut depth: u32 = 1;
        loop {
            match self.search(tip, known)? {
                Search::Found(found) => return Ok((tip, Some(found))),
                Search::CutOff if depth < max_depth.min(1 << 24) => depth *= 16,
                Search::CutOff | Search::Exhausted => return Ok((tip, None)),
            }
            tip = self.fetch(depth).await?;
        }
    }

    fn search(&self, tip: Oid, known: &[LastPublished]) -> Result<Search> {
        let (repository, shallow) = (self.cache.open()?, self.cache.shallow_commits());
        let search = || {
            let mut walk = repository.revwalk()?;
            // Topological, so that a person's merge can't put an older commit of ours before a newer one.
            walk.set_sorting(Sort::TOPOLOGICAL | Sort::TIME)?;
            walk.push(tip)?;
            // The tip is nearly always the answer, and sorting reads every commit in the cache.
            for commit in std::iter::once(Ok(tip)).chain(std::iter::once_with(|| walk).flatten()) {
                let commit = commit?;
                if let Some(known) = known.iter().find(|it| it.commit == commit) {
                    return Ok(Search::Found(known.clone()));
                }
                let message = String::from_utf8_lossy(repository.find_commit(commit)?.message_bytes()).into_owned();
                if let Some(pass) = pass_of(&message, &self.settings.path) {
                    return Ok(Search::Found(LastPublished {
                        commit,
                        pass: Some(PassId::new(pass)),
                        written_as: None,
                    }));
                }
                if shallow.contains(&commit) && has_parent(&repository, commit)? {
                    return Ok(Search::CutOff);
                }
            }
            Ok(Search::Exhausted)
        };
        search().map_err(cache_error::<git2::Error>)
    }
}

/// By the commit's own text: libgit2 hides the parents of a shallow commit.
pub(super) fn has_parent(repository: &git2::Repository, commit: Oid) -> Result<bool, git2::Error> {
    Ok(repository
        .odb()?
        .read(commit)?
        .data()
        .split(|byte| *byte == b'\n')
        .nth(1)
        .is_some_and(|line| line.starts_with(b"parent ")))
}

enum Search {
    Found(LastPublished),
    /// The cache's history ends before the branch's does.
    CutOff,
    Exhausted,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trailer_counts_only_in_the_last_paragraph_and_for_its_own_path() {
        let staging = format!("Add a\n\n{}", trailers(&PassId::new("1"), "envs/staging"));
        assert_eq!(pass_of(&staging, "envs/staging"), Some("1"));
        assert_eq!(pass_of(&staging, ""), None);
        assert_eq!(
            pass_of(&format!("Add a\n\n{}", trailers(&PassId::new("2"), "")), ""),
            Some("2")
        );
        assert_eq!(pass_of("Squash\n\nFleet-Pass: 3\n\nand more\n", ""), None);
        assert_eq!(pass_of("Squash\n\n    Fleet-Pass: 3\n", ""), None);
    }
}
