//! What a pass reads from the database: first the source, then the facts that its plan needs.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use tracing::warn;

use super::branch::{Branch, address};
use super::mirror::Mirror;
use super::review::UnmergedRows;
use super::rollouts;
use crate::core::compose::{Layering, Want, Wanted};
use crate::core::ids::{ApprovalId, Fingerprint};
use crate::core::layout::Published;
use crate::core::plan::{
    Approver, Corrections, Facts, Ownership, People, Questions, StoredDeparture, Waiting, Writers,
};
use crate::core::tenant::TenantId;
use crate::outside::postgres::columns::Shape;
use crate::outside::postgres::rollouts::ControlVersion;
use crate::outside::postgres::source::{Request, Scope};
use crate::outside::postgres::writers::Writes;
use crate::outside::postgres::{Db, ReadTx};
use crate::settings::Settings;
use crate::support::error::Result;
use crate::support::telemetry::metrics::Phase;
use crate::worker::Reason;

/// A busy writer could keep linking more tenants in, so after this many reads everyone is read.
const MAX_PARTIAL_READS: usize = 3;

/// What a successful pass knows: every tenant that is not requested equals its row, or else is in `waiting`.
/// So the next pass need read only the requested ones.
pub struct Baseline {
    pub shape: Shape,
    pub waiting: Waiting,
}

pub struct SourceRead {
    shape: Shape,
    requests: Vec<Request>,
    writes: Writes,
    /// None if everyone was read.
    waiting: Option<Waiting>,
}

/// What a pass has seen, and so has served once it succeeds.
pub struct Served {
    pub is_full: bool,
    pub shape: Shape,
    pub requests: Vec<Request>,
    /// Whether a person made one of them.
    pub is_asked: bool,
    pub writes: Writes,
    pub approvals: Vec<(ApprovalId, Fingerprint)>,
    pub people: People,
    /// The tenants that `rollout promote` has named.
    pub promoted: Vec<TenantId>,
    /// None if the plan knows nothing of rollouts.
    pub rollout_version: Option<ControlVersion>,
}

pub async fn read_source(
    settings: &Settings,
    db: &Db,
    mirror: &mut Mirror,
    baseline: Option<Baseline>,
    pass_started: Instant,
) -> Result<(Wanted, SourceRead)> {
    let _phase = Phase::start("snapshot");
    let mut linked: Vec<TenantId> = Vec::new();
    let mut reads = 0;
    loop {
        let scope = match &baseline {
            Some(Baseline { shape, .. }) if reads < MAX_PARTIAL_READS => Scope::Requested { shape, linked: &linked },
            _ => Scope::Everyone,
        };
        let snapshot = db.snapshot(&settings.query, scope, &mirror.composer).await?;
        // The user's tables are released by now, so a slow template holds no lock.
        let mut wanted = mirror
            .composer
            .compose(snapshot.rows, &snapshot.looked_for, &mirror.published)?;
        wanted.drop_unchanged(&mirror.published);
        if snapshot.requests.iter().any(|request| request.is_from_a_person) {
            mirror.refusals.forget_before(pass_started);
        }
        mirror.refusals.apply(&mut wanted, &mirror.published);
        for warning in mirror
            .composer
            .recipe()
            .layering
            .iter()
            .flat_map(Layering::take_warnings)
        {
            warn!(warning, "in the layers");
        }

        let newly_linked = baseline
            .as_ref()
            .map(|it| it.waiting.linked_to(&wanted, &mirror.published))
            .unwrap_or_default();
        if newly_linked.is_empty() {
            let source_read = SourceRead {
                shape: snapshot.shape,
                requests: snapshot.requests,
                writes: snapshot.writes,
                waiting: baseline.filter(|_| !wanted.is_everyone()).map(|it| it.waiting),
            };
            return Ok((wanted, source_read));
        }
        linked.extend(newly_linked);
        reads += 1;
    }
}

/// None if the database no longer has the branch where it had it, as after a restore.
pub async fn read_facts(
    settings: &Settings,
    db: &Db,
    reason: Reason,
    mirror: &mut Mirror,
    branch: &Branch,
    wanted: &Wanted,
    source_read: SourceRead,
) -> Result<Option<(Facts, Served)>> {
    let _phase = Phase::start("facts");
    let (published, position) = (&mirror.published, &branch.position);
    let questions = Questions::new(published, wanted, &settings.guard);
    let mut tx = db.read().await?;
    if branch.is_remembered && tx.position(&branch.key, &address(settings.git()?)).await? != *position {
        tx.commit().await?;
        return Ok(None);
    }
    let (window, now) = tx.window(position, settings.guard.window).await?;
    let unmerged = UnmergedRows::read(&mut tx, settings, wanted).await?;
    let befores = tx
        .befores(
            position,
            settings.guard.window,
            &questions.changing,
            &unmerged.unchanged,
        )
        .await?;
    let vacancies = tx.vacancies_of(&questions.claimed).await?;
    let looked_for = (!wanted.is_everyone()).then(|| Vec::from_iter(wanted.tenants().keys()));
    let departures = tx.departures(looked_for.as_deref(), &questions.claimed).await?;
    let (waiting, approvals) = match source_read.waiting {
        // Each approval comes with a request for a full pass, and is left for that.
        Some(waiting) => (waiting, Vec::new()),
        None => {
            let waiting = Waiting::stored(tx.stored_holds(position).await?, tx.stored_deferrals().await?);
            (waiting, tx.approvals().await?)
        }
    };
    let writers = read_writers(&mut tx, branch, published, wanted, &waiting, &source_read.writes).await?;
    let (rollouts, rollout_version) = rollouts::read(
        &mut tx,
        settings,
        published,
        branch,
        wanted,
        &waiting,
        &unmerged.unchanged,
    )
    .await?
    .unzip();
    let has_untidy_files = published.irregular_files().any(|(path, _)| published.is_untidy(path));
    // A person who asks for a pass may have switched the bot off.
    let is_asked = source_read.requests.iter().any(|request| request.is_from_a_person);
    let mut corrections = Corrections::default();
    if (has_untidy_files || branch.hand_edits.changes_values) && !is_asked {
        corrections = tx.corrections(&settings.git()?.branch_id()).await?;
    }
    if !has_untidy_files {
        corrections.of_format = 0;
    }
    // A command may lack the daemon's settings, and must not end a reservation that waits for Argo CD.
    let follows_argo = settings.follows_argo() || reason == Reason::Manual && tx.has_tracker().await?;
    tx.commit().await?;
    if approvals.iter().any(|approval| !approval.is_for_this_database) {
        warn!("ignoring approvals that were given in the database that this one is a copy of");
    }

    let mut approvers = HashMap::new();
    for approval in approvals.iter().filter(|approval| approval.is_for_this_database) {
        // Of two who approve one change, the first has released it.
        let first = approvers.entry(approval.fingerprint.clone());
        first.or_insert_with(|| approval.approver.clone());
    }
    let approved = HashSet::from_iter(approvers.keys().cloned());
    let served = Served {
        is_full: wanted.is_everyone(),
        shape: source_read.shape,
        requests: source_read.requests,
        is_asked,
        writes: source_read.writes,
        approvals: approvals.into_iter().map(|it| (it.id, it.fingerprint)).collect(),
        people: People {
            writers,
            approvers,
            purgers: purgers(&departures),
            steerer: rollouts.as_ref().and_then(|it| it.steered_by.clone()),
        },
        promoted: rollouts.iter().flat_map(|it| &it.promoted).cloned().collect(),
        rollout_version,
    };
    let mut facts = Facts {
        now,
        ownership: branch.ownership(),
        waiting,
        approvals: approved,
        window,
        befores,
        vacancies,
        lost: branch.copy_gaps.lost.clone(),
        corrections,
        follows_argo,
        ignored_clusters: settings.ignored_clusters().to_vec(),
        rollouts,
        places: settings.places,
        files: settings.files.clone(),
        departures,
        lands_later: settings.pull_requests.is_some(),
        ..Facts::default()
    };
    unmerged.add_to(&mut facts);
    if facts.ownership == Ownership::Extended {
        facts.deleted_by_hand = branch.hand_edits.deleted.clone();
        facts.before_hand_edits = branch.hand_edits.before.clone();
    }
    rollouts::recall(mirror, &mut facts).await?;
    Ok(Some((facts, served)))
}

fn purgers(departures: &HashMap<TenantId, Vec<StoredDeparture>>) -> HashMap<TenantId, Approver> {
    let purger = |stored: &[StoredDeparture]| stored.iter().find_map(|it| it.purged_by.clone());
    let departures = departures.iter();
    departures
        .filter_map(|(tenant, stored)| Some((tenant.clone(), purger(stored)?)))
        .collect()
}

async fn read_writers(
    tx: &mut ReadTx,
    branch: &Branch,
    published: &Published,
    wanted: &Wanted,
    waiting: &Waiting,
    writes: &Writes,
) -> Result<Writers> {
    let may_have_some = |tenant: &&TenantId| waiting.has(tenant) || published.entry(tenant).is_none();
    let tenants = (!wanted.is_everyone()).then(|| Vec::from_iter(wanted.tenants().keys().filter(may_have_some)));
    let mut writers = Writers::new(tx.waiting_writers(tenants.as_deref()).await?);
    for (tenant, name) in &writes.writers {
        writers.add(tenant.as_ref(), name);
    }
    for author in &branch.input_authors {
        let name = tx.storable(author).into();
        writers.add(None, &name);
        // A bad row has no entry in which the edit could show.
        for (tenant, want) in wanted.tenants() {
            if matches!(want, Want::BadRow(_)) {
                writers.add(Some(tenant), &name);
            }
        }
    }
    writers.note_rows(wanted, published, &writes.deleted);
    Ok(writers)
}
