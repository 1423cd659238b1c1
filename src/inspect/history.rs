//! What has happened: to the queue, and to one tenant.

use jiff::Timestamp;
use serde::Serialize;

use crate::core::tenant::TenantId;
use crate::outside::postgres::Db;
use crate::outside::postgres::changes::ChangeRow;
use crate::outside::postgres::reports::{ActionRow, Namesake, PassRow};
use crate::support::error::Result;
use crate::support::text::{duration, one_line};

/// The newest first.
#[derive(Debug, Serialize)]
pub struct History {
    pub passes: Vec<PassRow>,
    pub actions: Vec<ActionRow>,
}

pub async fn history(db: &Db, since: Option<Timestamp>, limit: u32, with_unchanged: bool) -> Result<History> {
    let mut tx = db.checked().await?;
    let mut history = History {
        passes: tx.passes(limit, with_unchanged).await?,
        actions: tx.actions(limit).await?,
    };
    tx.commit().await?;
    if let Some(since) = since {
        history.passes.retain(|pass| pass.started_at.0 >= since);
        history.actions.retain(|action| action.acted_at.0 >= since);
    }
    Ok(history)
}

/// One tenant's changes, the newest first.
#[derive(Debug, Serialize)]
pub struct Timeline {
    pub changes: Vec<ChangeRow>,
    /// Without that, no change has a time of arrival.
    #[serde(skip)]
    pub follows_argo: bool,
    /// Tenants that may have been meant, if there are no changes.
    #[serde(skip)]
    pub namesakes: Vec<Namesake>,
}

pub async fn timeline(db: &Db, tenant: &TenantId, since: Option<Timestamp>, limit: Option<u32>) -> Result<Timeline> {
    let mut tx = db.checked().await?;
    let mut timeline = Timeline {
        changes: tx.changes(tenant, since, limit).await?,
        follows_argo: tx.has_tracker().await?,
        namesakes: Vec::new(),
    };
    if timeline.changes.is_empty() && !tx.knows(tenant.as_str()).await? {
        timeline.namesakes = tx.namesakes(tenant.as_str()).await?;
    }
    tx.commit().await?;
    Ok(timeline)
}

/// Who is behind something that waits, in a few words. None if nobody is known.
pub fn requesters(names: &[String]) -> Option<String> {
    const SHOWN: usize = 5;
    let shown = Vec::from_iter(names.iter().take(SHOWN).map(|name| one_line(name, 200))).join(", ");
    let others = if names.len() > SHOWN { " and others" } else { "" };
    (!names.is_empty()).then(|| format!("requested by {shown}{others}"))
}

/// The story of a change, as labels with one line of text each.
pub fn story(change: &ChangeRow, follows_argo: bool) -> Vec<(&'static str, String)> {
    let mut lines = vec![("place", change.place.clone())];
    lines.extend(change.keys.iter().map(|key| ("changed", key.to_string())));
    lines.extend(change.requested_by.iter().map(|name| ("requested by", name.clone())));
    // No write is behind a revert.
    if change.requested_by.is_empty() && change.rollout.is_none() {
        lines.push(("requested by", "not known: no watched write announced it".into()));
    }
    lines.extend(change.rollout.map(|id| ("rollout", id.to_string())));
    lines.extend(change.approved_by.clone().map(|name| ("approved by", name)));
    lines.extend(change.reason.clone().map(|reason| ("reason", reason)));
    lines.extend(change.pull_request.clone().map(|url| ("pull request", url)));
    lines.extend(change.reviewed_by.iter().map(|name| ("reviewed by", name.clone())));
    lines.extend(change.merged_by.clone().map(|name| ("merged by", name)));
    match change.applied_at {
        Some(applied_at) => {
            let wait = applied_at.0.duration_since(change.published_at.0).unsigned_abs();
            lines.push((
                "applied",
                format!("{}, {} after the push", applied_at.utc(), duration(wait)),
            ));
        }
        None if follows_argo => lines.push(("applied", "not seen in Argo CD".into())),
        None => {}
    }
    Vec::from_iter(lines.into_iter().map(|(label, text)| (label, one_line(&text, 2000))))
}
