//! One full pass on demand: made here if the lease is free, else asked of the worker that has it.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::info;

use super::Lease;
use crate::outside::postgres::ledger::{Answer, Render};
use crate::outside::postgres::{Ask, Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};

pub async fn run(
    settings: &Settings,
    db: &Db,
    slot: Slot,
    stop: &CancellationToken,
    pass: impl AsyncFnOnce(&Lease) -> Result<Render>,
) -> Result<Answer> {
    let (work, setup, keys) = match slot {
        Slot::HelmRender => (
            "publishing",
            "source or git target",
            "source.query, git.url, git.branch and git.path",
        ),
        Slot::ClusterManager => (
            "provisioning",
            "plan for clusters",
            "source.query and provision.* settings",
        ),
    };
    let interrupted = || Error::failed("interrupted");
    let mut request = None;
    loop {
        let (lease, state) = stop
            .run_until_cancelled(Lease::take(settings, db, slot, Arc::default()))
            .await
            .ok_or_else(interrupted)??;
        let paused = state.is_paused.then(|| {
            Error::new(Kind::Paused, format!("{work} is paused")).hint(format!("run {}", slot.resume_command()))
        });
        if let Some(lease) = lease {
            let pass = async {
                // The worker that we asked may have served us just before it left.
                match (answer(db, slot, request).await?, paused) {
                    (Some(answer), _) => Ok(answer),
                    (None, Some(paused)) => Err(paused),
                    (None, None) => {
                        let render = pass(&lease).await?;
                        Ok(Answer {
                            commit: render.commit,
                            summary: render.summary,
                            error: None,
                        })
                    }
                }
            };
            let result = stop.run_until_cancelled(lease.guard(pass)).await;
            lease
                .release(matches!(
                    result,
                    None | Some(Err(Error {
                        kind: Kind::LeaseLost,
                        ..
                    }))
                ))
                .await;
            return result.ok_or_else(interrupted)?;
        }

        if let Some(answer) = answer(db, slot, request).await? {
            return Ok(answer);
        }
        if let Some(paused) = paused {
            return Err(paused);
        }
        let worker = state.worker.as_deref().unwrap_or_default();
        if state.has_other_setup(&settings.setup(slot)?) {
            return Err(
                Error::failed(format!("{worker} holds the lease, and has another {setup}"))
                    .hint(format!("give this command the daemon's {keys}, or stop the daemon")),
            );
        }
        if request.is_none() {
            info!(worker, "asking the worker that holds the lease");
            let mut tx = db.write().await?;
            request = Some(tx.request(slot, Ask::Render).await?);
            tx.commit().await?;
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}

async fn answer(db: &Db, slot: Slot, request: Option<i64>) -> Result<Option<Answer>> {
    let Some(request) = request else { return Ok(None) };
    let mut tx = db.read().await?;
    let answer = tx.answer_to(slot, request).await?;
    tx.commit().await?;
    match answer {
        Some(Answer { error: Some(error), .. }) => Err(Error::failed(error).during("the daemon's pass failed")),
        answer => Ok(answer),
    }
}
