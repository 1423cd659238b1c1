//! One full pass on demand: made here if the lease is free, else asked of the worker that has it.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::info;

use super::{Ending, Lease};
use crate::core::ids::RequestId;
use crate::outside::postgres::renders::Answer;
use crate::outside::postgres::{Ask, Db, Slot};
use crate::settings::Settings;
use crate::support::error::{Error, Kind, Result};

const POLL: Duration = Duration::from_millis(100);

/// A request that the worker that holds the lease has been sent.
#[derive(Clone, Copy)]
struct Asked {
    request: RequestId,
    /// The newest row of `fleetrender.renders` before it.
    last_render: i64,
}

pub async fn run(
    settings: &Settings,
    db: &Db,
    slot: Slot,
    stop: &CancellationToken,
    pass: impl AsyncFnOnce(&Lease) -> Result<Ending>,
) -> Result<Answer> {
    let interrupted = || Error::failed("interrupted");
    let mut asked = None;
    loop {
        let taking = stop.run_until_cancelled(Lease::take(settings, db, slot, Arc::default()));
        let (lease, state) = taking.await.ok_or_else(interrupted)??;
        if let Some(lease) = lease {
            let working = async {
                // The worker that we asked may have served us just before it left.
                if let Some(answer) = answer(db, slot, asked).await? {
                    return Ok(answer);
                }
                let ending = if state.is_paused {
                    Ending::Paused
                } else {
                    pass(&lease).await?
                };
                match ending {
                    Ending::Done(render) => Ok(Answer {
                        commit: render.commit,
                        summary: render.summary,
                        error: None,
                    }),
                    Ending::Paused => Err(paused(slot)),
                }
            };
            let result = stop.run_until_cancelled(lease.guard(working)).await;
            let was_cut_short = matches!(
                result,
                None | Some(Err(Error {
                    kind: Kind::LeaseLost,
                    ..
                }))
            );
            lease.release(was_cut_short).await;
            return result.ok_or_else(interrupted)?;
        }

        if let Some(answer) = answer(db, slot, asked).await? {
            return Ok(answer);
        }
        if state.is_paused {
            return Err(paused(slot));
        }
        let worker = state.worker.as_deref().unwrap_or_default();
        if state.has_other_setup(&settings.setup(slot)?) {
            return Err(other_setup(slot, worker));
        }
        if asked.is_none() {
            info!(worker, "asking the worker that holds the lease");
            let mut tx = db.write().await?;
            let last_render = tx.last_render().await?;
            let request = tx.request(slot, Ask::Render).await?;
            tx.commit().await?;
            asked = Some(Asked { request, last_render });
        }
        tokio::time::sleep(POLL).await;
    }
}

async fn answer(db: &Db, slot: Slot, asked: Option<Asked>) -> Result<Option<Answer>> {
    let Some(Asked { request, last_render }) = asked else {
        return Ok(None);
    };
    let mut tx = db.read().await?;
    let answer = tx.answer_to(slot, request, last_render).await?;
    tx.commit().await?;
    match answer {
        Some(Answer { error: Some(error), .. }) => Err(Error::failed(error).during("the daemon's pass failed")),
        answer => Ok(answer),
    }
}

fn paused(slot: Slot) -> Error {
    let work = match slot {
        Slot::HelmRender => "publishing",
        Slot::ClusterManager => "provisioning",
    };
    Error::failed(format!("{work} is paused")).hint(format!("run {}", slot.resume_command()))
}

fn other_setup(slot: Slot, worker: &str) -> Error {
    let (setup, keys) = match slot {
        Slot::HelmRender => ("source or git target", "source.query, git.url, git.branch and git.path"),
        Slot::ClusterManager => ("plan for clusters", "source.query and provision.* settings"),
    };
    Error::failed(format!("{worker} holds the lease, and has another {setup}"))
        .hint(format!("give this command the daemon's {keys}, or stop the daemon"))
}
