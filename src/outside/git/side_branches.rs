//! The branches that pull requests are made from.

use std::collections::BTreeMap;

use git2::Oid;

use super::{GitSettings, Repository};
use crate::support::error::Result;
use crate::support::text::random_id;

impl GitSettings {
    /// It differs for each `git.branch` and `git.path`, so that environments leave each other's requests alone.
    pub fn side_prefix(&self) -> String {
        format!("fleetrender/{}-", &self.branch_id().as_str()[..8])
    }

    /// Never used before: hosts confuse the requests of a branch that is used twice.
    pub fn new_side_branch(&self) -> String {
        self.side_prefix() + &random_id()[..12]
    }
}

impl Repository {
    /// Those that the remote has, with their tips.
    pub async fn side_branches(&mut self) -> Result<BTreeMap<String, Oid>> {
        let prefix = self.settings.side_prefix();
        let heads = self.list_heads(&format!("refs/heads/{prefix}*")).await?;
        let branch = |line: &str| {
            let (tip, name) = line.split_once("\trefs/heads/")?;
            Some((name.to_owned(), tip.parse().ok()?)).filter(|_| name.starts_with(&prefix))
        };
        Ok(heads.lines().filter_map(branch).collect())
    }
}
