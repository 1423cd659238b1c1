//! Follows one tenant from row to commit to cluster, and says where it stops.

use serde::Serialize;

use super::status::trouble;
use super::{Finding, Level, delivery};
use crate::core::compose::{Composer, Explanation, Problem, Want};
use crate::core::layout::{self, FilePath, Published};
use crate::core::tenant::{Entry, LIVE, Placement, TenantId};
use crate::outside::postgres::deferrals::DeferralRow;
use crate::outside::postgres::deliveries::DeliveryRow;
use crate::outside::postgres::holds::HoldRow;
use crate::outside::postgres::reports::{PublishedRow, QueueRow};
use crate::outside::postgres::source::Scope;
use crate::outside::postgres::{Db, Time};
use crate::pass::inputs::current_recipe;
use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::text::short;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Git has what its row says, and nothing follows Argo CD.
    Published,
    Serving,
    /// The cluster has what its row says, which is not to be live.
    Applied,
    Unhealthy,
    OnItsWay,
    Stuck,
    /// Published, and Argo CD can't be seen.
    Unknown,
    NotInSource,
    Held,
    /// Its change waits for a time or a condition, and needs no person.
    Scheduled,
    Paused,
    Failing,
    Waiting,
    /// It differs from git, and no request says so.
    Unannounced,
    /// Git has it, and its cluster is not there for Argo CD to sync it to.
    NoCluster,
}

#[derive(Debug, Serialize)]
pub struct Why {
    pub tenant: TenantId,
    pub verdict: Verdict,
    pub level: Level,
    pub summary: String,
    /// From the row to the cluster.
    pub steps: Vec<Finding>,
    pub waiting_since: Option<Time>,
    pub hold: Option<HoldRow>,
    pub scheduled: Option<DeferralRow>,
    pub file: Option<String>,
    pub published: Option<PublishedRow>,
    /// How far the published entry, or its removal, has come.
    pub delivery: Option<DeliveryRow>,
    /// What its row would put in the batch file, redacted.
    pub entry: Option<serde_json::Value>,
    #[serde(flatten)]
    pub explanation: Explanation,
}

enum Row {
    Good(Entry),
    Bad(Problem),
    Absent(String),
    /// The source's query fails, or the layers can't be fetched.
    Unknown(Error),
}

/// What the database has stored of one tenant.
struct Stored {
    slot: QueueRow,
    waiting_since: Option<Time>,
    hold: Option<HoldRow>,
    deferral: Option<DeferralRow>,
    published: Option<PublishedRow>,
    delivery: Option<DeliveryRow>,
    /// Tenants that may have been meant, if there is no such tenant.
    namesakes: Vec<TenantId>,
    /// Set if the cluster that its row names is not there for Argo CD.
    unready_cluster: Option<Finding>,
}

pub async fn why(settings: &Settings, db: &Db, id: &str) -> Result<Why> {
    let id = id.replace('\0', "");
    let tenant = TenantId::bounded(&id);
    // In the order that a change travels, so that one on its way is not missed between two reads.
    let (row, explanation) = Box::pin(read_row(settings, db, &id, &tenant))
        .await
        .unwrap_or_else(|error| (Row::Unknown(error), Explanation::default()));
    let stored = Box::pin(read_stored(db, &tenant, &row)).await?;

    let file = stored.published.as_ref().map(|published| {
        let file = &FilePath::of_batch(&published.cluster, published.batch)[0];
        settings
            .git()
            .map_or_else(|_| file.to_string(), |git| git.path_of(file))
    });
    let (verdict, steps, decisive) = trace(&row, &stored, file.as_deref());
    let is_stopped = matches!(verdict, Verdict::Published | Verdict::Applied) && !stored.is_live();
    let entry = match &row {
        Row::Good(entry) => entry
            .values()
            .next()
            .map(|values| settings.redaction.entry(values).to_json()),
        _ => None,
    };
    Ok(Why {
        summary: format!("{tenant}: {}", steps[decisive].message),
        tenant,
        verdict,
        level: if is_stopped { Level::Info } else { steps[decisive].level },
        steps,
        waiting_since: stored.waiting_since,
        hold: stored.hold,
        scheduled: stored.deferral,
        file,
        published: stored.published,
        delivery: stored.delivery,
        entry,
        explanation,
    })
}

impl Stored {
    fn is_live(&self) -> bool {
        self.published.as_ref().is_some_and(|published| published.state == LIVE)
    }
}

async fn read_stored(db: &Db, tenant: &TenantId, row: &Row) -> Result<Stored> {
    let mut tx = db.checked().await?;
    let mut stored = Stored {
        waiting_since: tx.waiting_since(tenant.as_str()).await?,
        slot: tx.queue().await?.swap_remove(0),
        hold: tx.holds(Some(tenant.as_str())).await?.pop(),
        deferral: tx.deferral(tenant).await?,
        published: tx.published_row(tenant.as_str()).await?,
        delivery: tx.delivery(tenant.as_str()).await?,
        namesakes: Vec::new(),
        unready_cluster: None,
    };
    match row {
        Row::Good(entry) => {
            stored.unready_cluster = super::clusters::unready(&mut tx, entry.main().place.cluster().as_str()).await?;
        }
        Row::Absent(_) if stored.published.is_none() => stored.namesakes = tx.namesakes(tenant.as_str()).await?,
        _ => {}
    }
    tx.commit().await?;
    Ok(stored)
}

async fn read_row(settings: &Settings, db: &Db, id: &str, tenant: &TenantId) -> Result<(Row, Explanation)> {
    let mut composer = Composer::new(current_recipe(settings, None).await?);
    if let Some(problem) = composer.recipe().warning() {
        return Err(Error::failed(problem));
    }
    let snapshot = db.snapshot(&settings.query, Scope::Tenant(id), &composer).await?;
    let explain = |json| composer.recipe().explain(json, &settings.redaction);
    let explanation = snapshot.rows.new_rows().last().map(explain).unwrap_or_default();
    let wanted = composer.compose(snapshot.rows, &snapshot.looked_for, &Published::default())?;
    let row = match wanted.tenants().get(tenant) {
        Some(Want::Entry(entry)) => Row::Good(entry.clone()),
        Some(Want::BadRow(row)) => Row::Bad(row.problem.clone()),
        Some(Want::Absent) | None => {
            let mut tx = db.read().await?;
            let absence = if tx.reads_reference(&settings.query).await? {
                tx.absence(id).await?
            } else {
                None
            };
            tx.commit().await?;
            Row::Absent(absence.unwrap_or_else(|| "source.query returns no row for it".into()))
        }
    };
    Ok((row, explanation))
}

/// Returns the verdict, the steps from the row to the cluster, and the index of the one that gives the verdict.
fn trace(row: &Row, stored: &Stored, file: Option<&str>) -> (Verdict, Vec<Finding>, usize) {
    let is_current = match (row, &stored.published) {
        (Row::Good(entry), Some(published)) => layout::fingerprint(entry) == published.fingerprint,
        (Row::Absent(_), None) => true,
        _ => false,
    };
    let mut steps = vec![row_step(row)];
    if !stored.namesakes.is_empty() {
        let names: Vec<String> = stored.namesakes.iter().map(ToString::to_string).collect();
        steps[0].fix = Some(format!("did you mean the tenant {}?", names.join(" or ")));
    }
    let mut stop = (!is_current).then(|| obstacle(row, stored, &mut steps));
    steps.push(git_step(stored.published.as_ref().zip(file), is_current));
    if let Some(unready) = &stored.unready_cluster {
        stop = stop.or(Some((Verdict::NoCluster, steps.len())));
        steps.push(unready.clone());
    }

    let (verdict, decisive) = match (stop, &stored.delivery) {
        (Some(stop), _) => stop,
        (None, Some(delivery)) => {
            let (verdict, further) = delivery::steps(delivery, stored.is_live());
            steps.extend(further);
            (verdict, steps.len() - 1)
        }
        (None, None) if stored.published.is_some() => (Verdict::Published, steps.len() - 1),
        (None, None) => (Verdict::NotInSource, 0),
    };
    (verdict, steps, decisive)
}

fn git_step(published: Option<(&PublishedRow, &str)>, is_current: bool) -> Finding {
    let Some((
        PublishedRow {
            state,
            namespace,
            commit,
            published_at,
            ..
        },
        file,
    )) = published
    else {
        return Finding::new("git", Level::Info, "it is in no file");
    };
    let (level, what) = if is_current {
        (Level::Ok, "published")
    } else {
        (Level::Info, "git still has an earlier entry")
    };
    let commit = short(commit);
    let when = published_at.relative();
    Finding::new(
        "git",
        level,
        format!("{what} as {state} in {file}, namespace {namespace}, commit {commit}, {when}"),
    )
}

fn row_step(row: &Row) -> Finding {
    match row {
        Row::Good(entry) => {
            let Placement { place, state, .. } = entry.main();
            let batch = place.batch.unwrap_or_default();
            let message = format!(
                "wanted as {state} on {}, batch {batch}, namespace {}",
                place.cluster(),
                place.namespace.name
            );
            Finding::new("row", Level::Ok, message)
        }
        Row::Bad(problem) => Finding::new("row", Level::Problem, format!("held for a bad row: {problem}")),
        Row::Absent(absence) => Finding::new("row", Level::Warning, format!("not in the source ({absence})")),
        Row::Unknown(error) => Finding {
            fix: error.hint.clone(),
            ..Finding::new("row", Level::Problem, &error.message)
        },
    }
}

/// Adds what stands between the row and git. Returns the verdict, and the index of the step that gives it.
fn obstacle(row: &Row, stored: &Stored, steps: &mut Vec<Finding>) -> (Verdict, usize) {
    let Stored {
        slot,
        hold,
        deferral,
        waiting_since,
        ..
    } = stored;
    let mut verdict = match row {
        Row::Bad(_) => return (Verdict::Held, 0),
        Row::Unknown(_) => return (Verdict::Failing, 0),
        _ => None,
    };
    let mut add = |given: Option<Verdict>, step: Finding| {
        verdict = verdict.or(given.map(|given| (given, steps.len())));
        steps.push(step);
    };
    if let Some(hold) = hold {
        let change = hold
            .action
            .as_ref()
            .zip(hold.detail.as_ref())
            .map(|(action, detail)| format!(" ({action}: {detail})"))
            .unwrap_or_default();
        // A row that was mended since is no longer waiting for a person, but for a pass.
        let is_mended = hold.action.is_none() && waiting_since.is_some();
        add(
            (!is_mended).then_some(Verdict::Held),
            Finding::new(
                "guard",
                Level::Problem,
                format!("held since {}{change}: {}", hold.since.relative(), hold.reason),
            ),
        );
    }
    for finding in trouble(slot) {
        let given = [("paused", Verdict::Paused), ("failing", Verdict::Failing)]
            .into_iter()
            .find(|(topic, _)| *topic == finding.topic);
        add(
            given.map(|(_, verdict)| verdict),
            Finding {
                topic: "queue",
                ..finding
            },
        );
    }
    if let Some(DeferralRow {
        action,
        detail,
        reason,
        until,
        ..
    }) = deferral.as_ref().filter(|_| hold.is_none())
    {
        let due = until
            .map(|until| format!("; due {}", until.relative()))
            .unwrap_or_default();
        let message = format!("scheduled ({action}: {detail}): {reason}{due}");
        add(
            waiting_since.is_none().then_some(Verdict::Scheduled),
            Finding::new("guard", Level::Info, message),
        );
    }
    match waiting_since {
        Some(since) => add(
            Some(Verdict::Waiting),
            Finding::new(
                "queue",
                Level::Info,
                format!(
                    "waiting for a pass since {} ({})",
                    since.0.strftime("%F %T UTC"),
                    since.relative()
                ),
            ),
        ),
        None if hold.is_some() || deferral.is_some() => {}
        None if slot.last_success_at.is_none() => {
            add(
                Some(Verdict::Waiting),
                Finding::new("queue", Level::Info, "waiting for the first pass"),
            );
        }
        None => add(
            Some(Verdict::Unannounced),
            Finding::new(
                "queue",
                Level::Warning,
                "it differs from git, and no request waits; the next full pass will find it",
            )
            .fix("run `fleetrender request`, and `fleetrender doctor` to look for a missing trigger"),
        ),
    }
    verdict.unwrap_or((Verdict::Waiting, 0))
}
