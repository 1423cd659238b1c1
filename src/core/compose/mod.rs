//! Turns the source's rows into the entries that are wanted. Pure.
//!
//! A bad row becomes a problem of its own tenant. Only a row that names no tenant fails them all.

mod explain;
mod inheritance;
mod injection;
mod layering;
mod memo;
mod row;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::hash_map::Entry as Slot;
use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use crate::core::fleet::{Entry, FilePath, Listing, Published, TenantId};
use crate::support::error::{Error, Result};
use crate::values::yaml::{self, Map, Value};
pub use explain::Explanation;
pub use inheritance::Inheritance;
pub use layering::{LayerSettings, Layering};
pub use memo::Memo;
use row::Row;
pub use schema::EntrySchema;

const MAX_ENTRY_BYTES: usize = 256 << 10;
const MAX_ENTRY_DEPTH: usize = 32;

/// Why a row can't be published, with the fix. It shows no value of the row but its names.
pub type Problem = String;

/// For each tenant of the source, its entry or its problem.
pub type Wanted = HashMap<TenantId, Result<Entry, Problem>>;

/// What shapes an entry besides its row.
#[derive(Default)]
pub struct Recipe {
    pub schema: Option<Arc<EntrySchema>>,
    pub layering: Option<Layering>,
    pub inheritance: Option<Inheritance>,
}

impl Recipe {
    /// What is wrong with it that fails no pass and may hold no tenant.
    pub fn warning(&self) -> Option<&str> {
        self.inheritance.as_ref()?.problem()
    }
}

/// Refuses a source whose columns could never make a fleet.
pub fn check_columns(columns: &[&str]) -> Result<()> {
    let refuse = |problem: String, fix: &str| Err(Error::failed(format!("source.query {problem}")).hint(fix));
    if let Some(missing) = ["tenant", "cluster", "batch"]
        .iter()
        .find(|name| !columns.contains(name))
    {
        return refuse(
            format!("has no column `{missing}`"),
            &format!("select one `as {missing}`"),
        );
    }
    let mut seen = HashSet::new();
    for name in columns {
        if !seen.insert(name) {
            return refuse(format!("has two columns named {name:?}"), "rename one with `as`");
        }
        if *name == "?column?" || name.split('.').any(str::is_empty) {
            return refuse(
                format!("has a column named {name:?}"),
                "name it with `as`, such as `as \"image.tag\"`",
            );
        }
    }
    Ok(())
}

/// Takes rows one at a time, so that they need never be in memory together.
pub struct Composer<'a> {
    recipe: &'a Recipe,
    published: &'a Published,
    wanted: Wanted,
    /// One copy of each, however many tenants have it.
    files: HashSet<FilePath>,
    states: HashSet<Arc<str>>,
    /// The last reading's, and this one's.
    memos: Option<(Memo, Memo)>,
}

impl<'a> Composer<'a> {
    pub fn new(recipe: &'a Recipe, published: &'a Published) -> Self {
        Self {
            recipe,
            published,
            wanted: Wanted::new(),
            files: HashSet::new(),
            states: HashSet::new(),
            memos: None,
        }
    }

    /// For a reading of the whole fleet. `memo` must come from the same recipe.
    pub fn remembering(self, memo: Memo) -> Self {
        // Under a broken hierarchy an entry depends on what is published too.
        if self.recipe.warning().is_some() {
            return self;
        }
        let next = memo.successor();
        Self {
            wanted: Wanted::with_capacity(memo.len()),
            memos: Some((memo, next)),
            ..self
        }
    }

    /// Takes a row as a JSON object of its columns.
    pub fn add(&mut self, json: &str) -> Result<()> {
        let key = self.memos.as_ref().map(|(last, _)| last.key(json));
        let (mut tenant, mut entry) = match self.memos.as_mut().zip(key).and_then(|((last, _), key)| last.take(key)) {
            Some((tenant, entry)) => (tenant, Ok(entry)),
            None => {
                let (tenant, row) = Row::parse(json)?;
                let entry = row.and_then(|row| self.entry(&tenant, row));
                (tenant, entry)
            }
        };
        // Most rows give what is published. Sharing it keeps one copy of the fleet in memory.
        if let Some((known, published)) = self.published.tenants().get_key_value(&tenant) {
            tenant = known.clone();
            if entry.as_ref() == Ok(published) {
                entry = Ok(published.clone());
            }
        }
        if let (Some((_, next)), Some(key), Ok(entry)) = (&mut self.memos, key, &entry) {
            next.keep(key, tenant.clone(), entry.clone());
        }
        match self.wanted.entry(tenant) {
            Slot::Vacant(slot) => drop(slot.insert(entry)),
            Slot::Occupied(slot) if *slot.get() == entry => {}
            Slot::Occupied(slot) => {
                *slot.into_mut() =
                    Err("the source has several rows for it that disagree; make the query return one".into());
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Wanted {
        self.wanted
    }

    /// Also returns the memo for the next reading, which is empty unless this one was `remembering`.
    pub fn finish_with_memo(self) -> (Wanted, Memo) {
        (self.wanted, self.memos.map(|(_, next)| next).unwrap_or_default())
    }

    fn entry(&mut self, tenant: &TenantId, row: Row) -> Result<Entry, Problem> {
        let inherit = |inheritance: &Inheritance| inheritance.policy(&row, self.published.route(tenant, &row.cluster));
        let policy = self.recipe.inheritance.as_ref().map_or(Ok(None), inherit)?;
        let under = self
            .recipe
            .layering
            .as_ref()
            .map(|layering| layering.values(tenant, &row))
            .transpose()?;
        let (namespace, state): (Arc<str>, Arc<str>) =
            (row.namespace.into(), shared(&mut self.states, row.state.into()));
        let [batch_file, route_file] = [
            FilePath::batch(&row.cluster, row.batch),
            FilePath::networking(&row.cluster),
        ]
        .map(|file| shared(&mut self.files, file));
        let listing = |file: FilePath, mut values: Map| {
            values.insert("namespace".into(), (*namespace).into());
            values.insert("state".into(), (*state).into());
            let values = Value::Map(values);
            if values.depth() > MAX_ENTRY_DEPTH {
                return Err(format!(
                    "its entry is more than {MAX_ENTRY_DEPTH} levels deep; flatten it"
                ));
            }
            let listing = Listing::new(tenant, file, namespace.clone(), state.clone(), &values);
            if listing.text.len() > MAX_ENTRY_BYTES {
                return Err(too_large());
            }
            Ok((listing, values))
        };
        let mut values = row.columns;
        yaml::merge(&mut values, row.values);
        if let Some(under) = under {
            let own = std::mem::replace(&mut values, Arc::unwrap_or_clone(under));
            yaml::merge(&mut values, own);
        }
        let (batch, values) = listing(batch_file, values)?;
        let (route, _) = listing(route_file, row.routing)?;
        if let Some(schema) = &self.recipe.schema {
            schema.check(&values)?;
        }
        Ok(Entry::new(batch, Listing { policy, ..route }))
    }
}

fn shared<T: Clone + Eq + Hash>(known: &mut HashSet<T>, value: T) -> T {
    known.get(&value).cloned().unwrap_or_else(|| {
        known.insert(value.clone());
        value
    })
}

fn too_large() -> Problem {
    format!(
        "its entry is over {} KiB; keep large data elsewhere and refer to it",
        MAX_ENTRY_BYTES >> 10
    )
}
