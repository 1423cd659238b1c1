//! What a pass reads from the database: first the source, then the facts that its plan needs.

use std::collections::HashSet;

use tracing::warn;

use super::branch::{Branch, address};
use super::mirror::Mirror;
use crate::core::compose::{Layering, Wanted};
use crate::core::ids::ApprovalId;
use crate::core::layout::Published;
use crate::core::plan::{Facts, Questions, Waiting};
use crate::core::tenant::TenantId;
use crate::outside::postgres::Db;
use crate::outside::postgres::columns::Shape;
use crate::outside::postgres::source::{Request, Scope};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;

/// A busy writer could keep linking more tenants in, so after this many reads everyone is read.
const MAX_PARTIAL_READS: usize = 3;

/// What a successful pass knows: every tenant that is not requested equals its row, or else is in `waiting`.
/// So the next pass need read only the requested ones.
pub struct InStep {
    pub shape: Shape,
    pub waiting: Waiting,
}

pub struct Reading {
    shape: Shape,
    requests: Vec<Request>,
    /// None if everyone was read.
    waiting: Option<Waiting>,
}

/// What a pass has seen, and so has served once it succeeds.
pub struct Served {
    pub is_full: bool,
    pub shape: Shape,
    pub requests: Vec<Request>,
    pub approvals: Vec<ApprovalId>,
}

pub async fn read_source(
    settings: &Settings,
    db: &Db,
    mirror: &mut Mirror,
    in_step: Option<InStep>,
) -> Result<(Wanted, Reading)> {
    let _phase = Phase::start("snapshot");
    let mut also: Vec<TenantId> = Vec::new();
    let mut reads = 0;
    loop {
        let scope = match &in_step {
            Some(InStep { shape, .. }) if reads < MAX_PARTIAL_READS => Scope::Requested { shape, also: &also },
            _ => Scope::Everyone,
        };
        let snapshot = db.snapshot(&settings.query, scope, &mirror.composer).await?;
        // The user's tables are released by now, so a slow template holds no lock.
        let wanted = mirror
            .composer
            .compose(snapshot.rows, &snapshot.looked_for, &mirror.published)?;
        for warning in mirror
            .composer
            .recipe()
            .layering
            .iter()
            .flat_map(Layering::take_warnings)
        {
            warn!(warning, "in the layers");
        }

        let linked = in_step
            .as_ref()
            .map(|it| it.waiting.linked_to(&wanted, &mirror.published))
            .unwrap_or_default();
        if linked.is_empty() {
            let reading = Reading {
                shape: snapshot.shape,
                requests: snapshot.requests,
                waiting: in_step.filter(|_| !wanted.is_everyone()).map(|it| it.waiting),
            };
            return Ok((wanted, reading));
        }
        also.extend(linked);
        reads += 1;
    }
}

/// None if the database no longer has the branch where it had it, as after a restore.
pub async fn read_facts(
    settings: &Settings,
    db: &Db,
    published: &Published,
    branch: &Branch,
    wanted: &Wanted,
    reading: Reading,
) -> Result<Option<(Facts, Served)>> {
    let _phase = Phase::start("facts");
    let position = &branch.position;
    let questions = Questions::new(published, wanted, &settings.guard);
    let mut tx = db.read().await?;
    if branch.is_remembered && tx.position(&branch.key, &address(settings.git()?)).await? != *position {
        tx.commit().await?;
        return Ok(None);
    }
    let (window, now) = tx.window(position, settings.guard.window).await?;
    let befores = tx.befores(position, settings.guard.window, &questions.changing).await?;
    let vacancies = tx.vacancies_of(&questions.claimed).await?;
    let (waiting, approvals) = match reading.waiting {
        // Each approval comes with a request for a full pass, and is left for that.
        Some(waiting) => (waiting, Vec::new()),
        None => {
            let waiting = Waiting::stored(tx.stored_holds(position).await?, tx.stored_deferrals().await?);
            (waiting, tx.approvals().await?)
        }
    };
    tx.commit().await?;

    let served = Served {
        is_full: wanted.is_everyone(),
        shape: reading.shape,
        requests: reading.requests,
        approvals: approvals.iter().map(|approval| approval.id).collect(),
    };
    let own_approvals = approvals.into_iter().filter(|approval| approval.is_for_this_database);
    let facts = Facts {
        now,
        ownership: branch.ownership(),
        waiting,
        approvals: HashSet::from_iter(own_approvals.map(|approval| approval.fingerprint)),
        window,
        befores,
        vacancies,
        lost: branch.copy_gaps.lost.clone(),
        follows_argo: settings.follows_argo(),
    };
    Ok(Some((facts, served)))
}
