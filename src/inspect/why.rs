//! Follows one tenant from row to commit to cluster, and says where it stops.

use serde::Serialize;

use super::status::trouble;
use super::{Finding, Level, delivery};
use crate::core::compose::{Composer, Explanation, Problem};
use crate::core::fleet::{Entry, FilePath, LIVE, Published, TenantId};
use crate::outside::postgres::deliveries::DeliveryRow;
use crate::outside::postgres::holds::HoldRow;
use crate::outside::postgres::reports::{PublishedRow, QueueRow};
use crate::outside::postgres::source::Extent;
use crate::outside::postgres::{Db, Time};
use crate::pass::gather::open_source;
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

pub async fn why(settings: &Settings, db: &Db, id: &str) -> Result<Why> {
    let (id, tenant) = (id.replace('\0', ""), TenantId::bounded(&id.replace('\0', "")));
    // In the order that a change travels, so that one on its way is not missed between two reads.
    let (row, explanation) = read_row(settings, db, &id, &tenant)
        .await
        .unwrap_or_else(|error| (Row::Unknown(error), Explanation::default()));
    let mut tx = db.checked().await?;
    let (waiting_since, slot) = (
        tx.waiting_since(tenant.as_str()).await?,
        tx.queue().await?.swap_remove(0),
    );
    let (hold, published) = (
        tx.holds(Some(tenant.as_str()), None).await?.pop(),
        tx.published_row(tenant.as_str()).await?,
    );
    let delivery = tx.delivery(tenant.as_str()).await?;
    let is_stranger = matches!((&row, &published), (Row::Absent(_), None));
    let namesakes = if is_stranger {
        tx.namesakes(tenant.as_str()).await?
    } else {
        Vec::new()
    };
    let cluster = match &row {
        Row::Good(entry) => super::clusters::unready(&mut tx, entry.main().file.cluster()).await?,
        _ => None,
    };
    tx.commit().await?;

    let file = published.as_ref().map(|published| {
        let path = published.batch.map_or_else(
            || FilePath::networking(&published.cluster),
            |batch| FilePath::batch(&published.cluster, batch),
        );
        settings
            .git()
            .map_or_else(|_| path.to_string(), |git| git.full_path(path.as_str()))
    });
    let is_current = match (&row, &published) {
        (Row::Good(entry), Some(published)) => entry.fingerprint() == published.fingerprint,
        _ => is_stranger,
    };
    let mut steps = vec![row_step(&row)];
    if !namesakes.is_empty() {
        let names: Vec<String> = namesakes.iter().map(ToString::to_string).collect();
        steps[0].fix = Some(format!("did you mean the tenant {}?", names.join(" or ")));
    }
    let stop = if is_current {
        None
    } else {
        Some(obstacle(&row, hold.as_ref(), &slot, waiting_since, &mut steps))
    };
    steps.push(match published.as_ref().zip(file.as_ref()) {
        None => Finding::new("git", Level::Info, "it is in no file"),
        Some((published, file)) => {
            let (level, what) = if is_current {
                (Level::Ok, "published")
            } else {
                (Level::Info, "git still has an earlier entry")
            };
            let PublishedRow {
                state,
                namespace,
                commit,
                published_at,
                ..
            } = published;
            Finding::new(
                "git",
                level,
                format!(
                    "{what} as {state} in {file}, namespace {namespace}, commit {}, {}",
                    short(commit),
                    published_at.relative()
                ),
            )
        }
    });

    let stop = stop.or(cluster.is_some().then_some((Verdict::NoCluster, steps.len())));
    steps.extend(cluster);

    let is_live = published.as_ref().is_some_and(|published| published.state == LIVE);
    let mut arrival = Verdict::Published;
    if let Some(delivery) = delivery.as_ref().filter(|_| stop.is_none()) {
        let (verdict, further) = delivery::steps(delivery, is_live);
        steps.extend(further);
        arrival = verdict;
    }

    let (verdict, decisive) = stop.unwrap_or(if published.is_some() || delivery.is_some() {
        (arrival, steps.len() - 1)
    } else {
        (Verdict::NotInSource, 0)
    });
    let is_stopped = matches!(verdict, Verdict::Published | Verdict::Applied) && !is_live;
    let level = if is_stopped { Level::Info } else { steps[decisive].level };
    let entry = if let Row::Good(entry) = &row {
        Some(settings.redaction.entry(entry.main()).to_json())
    } else {
        None
    };
    Ok(Why {
        summary: format!("{tenant}: {}", steps[decisive].message),
        tenant,
        verdict,
        level,
        steps,
        waiting_since,
        hold,
        file,
        published,
        delivery,
        entry,
        explanation,
    })
}

async fn read_row(settings: &Settings, db: &Db, id: &str, tenant: &TenantId) -> Result<(Row, Explanation)> {
    let (recipe, nothing) = (current_recipe(settings, None).await?, Published::default());
    if let Some(problem) = recipe.warning() {
        return Err(Error::failed(problem));
    }
    let (mut tx, shape) = open_source(settings, db).await?;
    let (mut composer, mut explanation) = (Composer::new(&recipe, &nothing), Explanation::default());
    let take = |row: &str| {
        explanation = recipe.explain(row, &settings.redaction);
        composer.add(row)
    };
    tx.read_source(&settings.query, &shape, Extent::Tenant(id), take)
        .await?;
    let mut wanted = composer.finish();
    let row = match wanted.remove(tenant) {
        Some(Ok(entry)) => Row::Good(entry),
        Some(Err(problem)) => Row::Bad(problem),
        None => {
            let absence = if tx.reads_reference(&settings.query).await? {
                tx.absence(id).await?
            } else {
                None
            };
            Row::Absent(absence.unwrap_or_else(|| "source.query returns no row for it".into()))
        }
    };
    tx.commit().await?;
    Ok((row, explanation))
}

fn row_step(row: &Row) -> Finding {
    match row {
        Row::Good(entry) => {
            let listing = entry.main();
            let (cluster, batch) = (listing.file.cluster(), listing.file.batch_number().unwrap_or_default());
            Finding::new(
                "row",
                Level::Ok,
                format!(
                    "wanted as {} on {cluster}, batch {batch}, namespace {}",
                    listing.state, listing.namespace
                ),
            )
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
fn obstacle(
    row: &Row,
    hold: Option<&HoldRow>,
    slot: &QueueRow,
    waiting_since: Option<Time>,
    steps: &mut Vec<Finding>,
) -> (Verdict, usize) {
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
        None if hold.is_some() => {}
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
