//! The snapshot: all that a pass reads from the database, in one transaction that ends before git is touched.

use std::collections::BTreeSet;

use tracing::warn;

use super::mirror::{Mirror, Tip};
use crate::core::compose::{Composer, Layering, Recipe, Wanted, check_columns};
use crate::core::fleet::{Published, TenantId};
use crate::core::plan::{Facts, Scope, Subject};
use crate::outside::git::GitSettings;
use crate::outside::postgres::columns::Shape;
use crate::outside::postgres::ledger::{Address, Standing};
use crate::outside::postgres::source::{Extent, Request};
use crate::outside::postgres::{Db, Tx};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;

pub struct Snapshot {
    pub shape: Shape,
    pub scope: Scope,
    pub requests: Vec<Request>,
    pub facts: Facts,
    pub standing: Standing,
    /// The ids of the approvals in `facts`.
    pub approvals: Vec<i64>,
}

/// Reads only the requested and the held tenants where that gives what a full pass would.
pub async fn gather(
    settings: &Settings,
    db: &Db,
    mirror: &mut Mirror,
    tip: &Tip,
    is_full: bool,
) -> Result<(Wanted, Snapshot)> {
    let _phase = Phase::start("snapshot");
    let (address, window) = (address(settings.git()?), settings.guard.window);
    let (mut tx, shape) = open_source(settings, db).await?;
    let is_in_step =
        mirror.in_step_with.as_ref() == Some(&shape) && mirror.published.irregular_files().next().is_none();
    let mut extent = shape
        .key()
        .filter(|_| is_in_step && !is_full)
        .map_or(Extent::Fleet, Extent::Requested);
    loop {
        let is_fleet = matches!(extent, Extent::Fleet);
        let mut composer = Composer::new(&mirror.recipe, &mirror.published);
        if is_fleet {
            composer = composer.remembering(std::mem::take(&mut mirror.memo));
        }
        let requests = tx
            .read_source(&settings.query, &shape, extent, |row| composer.add(row))
            .await?;
        let (wanted, memo) = composer.finish_with_memo();
        mirror
            .recipe
            .layering
            .iter()
            .flat_map(Layering::take_warnings)
            .for_each(|warning| warn!(warning, "in the layers"));
        if is_fleet {
            mirror.memo = memo;
        }
        // After the requests: an approval comes with one, which must not be served without it.
        let (approvals, fingerprints): (Vec<_>, _) = tx.approvals().await?.into_iter().unzip();
        let is_unused = mirror.is_unused(tip);
        let standing = match is_unused {
            true => tx.last_standing(&address, window).await?,
            false => tx.standing(tip.mark().as_ref(), &address, window).await?,
        };
        let facts = Facts {
            is_stranger: !standing.is_known && !is_unused,
            holds: tx.prior_holds(&standing).await?,
            approvals: fingerprints,
            spent: standing.spent.clone(),
            fleet_at_window_start: standing.fleet_at_window_start,
        };
        let scope = if is_fleet {
            Some(Scope::Fleet)
        } else {
            partial_scope(&requests, &facts)
        };
        if let Some(scope) = scope {
            tx.commit().await?;
            return Ok((
                wanted,
                Snapshot {
                    shape,
                    scope,
                    requests,
                    facts,
                    standing,
                    approvals,
                },
            ));
        }
        extent = Extent::Fleet;
    }
}

pub fn address(git: &GitSettings) -> Address {
    Address {
        place: git.place(),
        target: git.target(),
    }
}

/// A transaction in which the source can be read, and has the columns that it must.
pub async fn open_source(settings: &Settings, db: &Db) -> Result<(Tx, Shape)> {
    let (tx, shape) = db.lock_source(&settings.query).await?;
    check_columns(&shape.names())?;
    Ok((tx, shape))
}

pub async fn read_wanted(
    tx: &mut Tx,
    settings: &Settings,
    recipe: &Recipe,
    shape: &Shape,
    published: &Published,
) -> Result<Wanted> {
    let mut composer = Composer::new(recipe, published);
    tx.read_source(&settings.query, shape, Extent::RowsOnly, |row| composer.add(row))
        .await?;
    Ok(composer.finish())
}

/// None if the snapshot shows that every tenant must be looked at.
fn partial_scope(requests: &[Request], facts: &Facts) -> Option<Scope> {
    let requested = requests
        .iter()
        .map(|request| request.tenant.as_deref().map(TenantId::new));
    let held = facts.holds.keys().map(|subject| match subject {
        // An overlong id is stored cut short, so its row can't be found by it.
        Subject::Tenant(tenant) if tenant.as_str().chars().count() <= TenantId::MAX_CHARS => Some(tenant.clone()),
        _ => None,
    });
    requested
        .chain(held)
        .collect::<Option<BTreeSet<_>>>()
        .filter(|_| !facts.is_stranger)
        .map(Scope::Tenants)
}
