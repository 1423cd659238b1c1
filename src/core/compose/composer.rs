//! Rows are set aside while the user's tables are locked, and composed once those are released.

use std::collections::VecDeque;

use super::builder::EntryBuilder;
use super::memo::{Composed, Memo, RowHash};
use super::row::Row;
use super::{LookedFor, MAX_ENTRY_BYTES, Pacing, Problem, Recipe, Want, Wanted, too_large};
use crate::core::layout::Published;
use crate::core::tenant::{Entry, Layout, TenantId};
use crate::support::error::{Error, Result};

/// The rows of one statement, each a JSON object of its columns.
#[derive(Default)]
pub struct Rows {
    /// What needs no composing: rows that have been composed before, and bad ones.
    settled: Wanted,
    /// Rows that have been composed before, and whose batches git may have changed since.
    without_batch: Vec<RowHash>,
    new: VecDeque<(RowHash, Box<str>)>,
}

impl Rows {
    /// The rows that the composer has not seen before.
    pub fn new_rows(&self) -> impl Iterator<Item = &str> {
        self.new.iter().map(|(_, json)| &**json)
    }

    /// For a row that is known to be bad before it is composed. `json` needs only the column `tenant`.
    pub fn add_bad(&mut self, json: &str, problem: Problem) -> Result<()> {
        let (tenant, _) = Row::parse(json, Layout::default())?;
        let want = Want::bad_row(problem, Row::namespace(&tenant, json), json);
        self.settled.add_row(tenant, want);
        Ok(())
    }
}

#[derive(Default)]
pub struct Composer {
    recipe: Recipe,
    memo: Memo,
}

impl Composer {
    pub fn new(recipe: Recipe) -> Self {
        let memo = Memo::default();
        Self { recipe, memo }
    }

    pub fn recipe(&self) -> &Recipe {
        &self.recipe
    }

    /// Quick, and runs no template.
    pub fn set_aside(&self, rows: &mut Rows, json: &str) -> Result<()> {
        let hash = self.memo.hash(json);
        if let Some(composed) = self.memo.get(hash) {
            if composed.takes_batch_from_git {
                rows.without_batch.push(hash);
            } else {
                add_composed(&mut rows.settled, composed);
            }
        } else if is_too_large(json, self.recipe.files.layout)? {
            // Not kept, or one careless UPDATE could fill the memory.
            rows.add_bad(json, too_large())?;
        } else {
            rows.new.push_back((hash, json.into()));
        }
        Ok(())
    }

    pub fn compose(&mut self, rows: Rows, looked_for: &LookedFor, published: &Published) -> Result<Wanted> {
        let mut wanted = rows.settled;
        wanted.tenants.reserve(rows.without_batch.len() + rows.new.len());
        for hash in rows.without_batch {
            // Skipping a row would read as "this tenant is gone".
            let forgotten = || Error::failed("a row was forgotten before it was composed");
            let composed = self.memo.get_mut(hash).ok_or_else(forgotten)?;
            composed.entry = in_published_batch(&composed.tenant, &composed.entry, published);
            add_composed(&mut wanted, composed);
        }
        // Under a broken hierarchy an entry depends on what is published too.
        let can_remember = self.recipe.warning().is_none();
        let mut builder = EntryBuilder::new(&self.recipe, published);
        for (hash, json) in rows.new {
            let (tenant, row) = Row::parse(&json, self.recipe.files.layout)?;
            let known = published.tenants().get_key_value(&tenant);
            let pacing = row.as_ref().map(|row| row.pacing).unwrap_or_default();
            let pacing = (pacing != Pacing::default()).then(|| Box::new(pacing));
            let mut entry = row.and_then(|row| builder.build(&tenant, row));
            let takes_batch_from_git = entry.as_ref().is_ok_and(|entry| entry.main().needs_batch());
            if takes_batch_from_git {
                entry = entry.map(|entry| in_published_batch(&tenant, &entry, published));
            }
            // Most rows give what is published. Sharing it keeps one copy of the fleet in memory.
            let tenant = known.map_or(tenant, |(known, _)| known.clone());
            let want = match (entry, known) {
                (Ok(entry), Some((_, published))) if entry == *published => Want::Entry(published.clone()),
                (Ok(entry), _) => Want::Entry(entry),
                (Err(problem), _) => Want::bad_row(problem, Row::namespace(&tenant, &json), &json),
            };
            wanted.add_pacing(&tenant, pacing.as_deref());
            match &want {
                Want::Entry(entry) if can_remember => {
                    let (tenant, entry) = (tenant.clone(), entry.clone());
                    self.memo.remember(
                        hash,
                        Composed {
                            tenant,
                            entry,
                            pacing,
                            takes_batch_from_git,
                        },
                    );
                }
                _ => self.memo.forget(&tenant),
            }
            wanted.add_row(tenant, want);
        }
        self.add_absences(&mut wanted, looked_for, published);
        Ok(wanted)
    }

    fn add_absences(&mut self, wanted: &mut Wanted, looked_for: &LookedFor, published: &Published) {
        let has_no_row = |tenant: &&_| !wanted.tenants.contains_key(*tenant);
        let absent: Vec<_> = match looked_for {
            LookedFor::Everyone => published.tenants().keys().filter(has_no_row).collect(),
            LookedFor::Tenants(tenants) => tenants.iter().filter(has_no_row).collect(),
        };
        for tenant in absent {
            self.memo.forget(tenant);
            wanted.tenants.insert(tenant.clone(), Want::Absent);
        }
        wanted.is_everyone = *looked_for == LookedFor::Everyone;
        // A newcomer whose row went before it was published is not among the absent.
        if wanted.is_everyone && self.memo.len() > wanted.tenants.len() {
            self.memo.retain(|tenant| wanted.tenants.contains_key(tenant));
        }
    }

    /// For rows that are already in memory.
    pub fn compose_all(&mut self, rows: &[String], looked_for: &LookedFor, published: &Published) -> Result<Wanted> {
        let mut set_aside = Rows::default();
        for json in rows {
            self.set_aside(&mut set_aside, json)?;
        }
        self.compose(set_aside, looked_for, published)
    }

    #[cfg(test)]
    pub(super) fn remembered_rows(&self) -> usize {
        self.memo.len()
    }
}

fn add_composed(
    wanted: &mut Wanted,
    Composed {
        tenant, entry, pacing, ..
    }: &Composed,
) {
    wanted.add_pacing(tenant, pacing.as_deref());
    wanted.add_row(tenant.clone(), Want::Entry(entry.clone()));
}

/// A tenant that git does not have on its cluster is left without a batch. The plan gives it one.
fn in_published_batch(tenant: &TenantId, entry: &Entry, published: &Published) -> Entry {
    let Some(in_git) = published.entry(tenant) else {
        return entry.in_batch(None);
    };
    let entry = entry.in_batch(in_git.on(entry.cluster()).and_then(|it| it.place.batch));
    if entry == *in_git { in_git.clone() } else { entry }
}

/// Whether the row's own values are over the limit, whatever the layers would add.
fn is_too_large(json: &str, layout: Layout) -> Result<bool> {
    if json.len() <= MAX_ENTRY_BYTES {
        return Ok(false);
    }
    let (tenant, row) = Row::parse(json, layout)?;
    let entry = row.and_then(|row| EntryBuilder::new(&Recipe::default(), &Published::default()).build(&tenant, row));
    Ok(entry.err() == Some(too_large()))
}
