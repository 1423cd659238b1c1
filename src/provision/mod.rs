//! One pass of the cluster loop: follow an open build, list, plan, build, acknowledge.

mod gcloud;
pub mod root;
mod runner;

use std::time::{Duration, Instant};

use tracing::debug;

use crate::core::clusters::{self, Memory, Plan};
use crate::outside::postgres::lease::Success;
use crate::outside::postgres::renders::{Outcome, Render};
use crate::outside::postgres::{Db, Slot};
use crate::settings::{ProvisionSettings, Settings};
use crate::support::error::{Error, Kind, Result};
use crate::support::text::count;
use crate::worker::{Ending, Lease, Reason, backoff};
use gcloud::Gcloud;

impl ProvisionSettings {
    fn gcloud(&self) -> Gcloud<'_> {
        Gcloud {
            project: &self.project,
            region: &self.rules.region,
            timeout: self.timeout,
        }
    }

    /// Lists the clusters, and plans. Changes nothing.
    pub async fn plan(&self, highest_in_use: Option<u64>, memory: &Memory) -> Result<Plan> {
        clusters::plan(&self.rules, highest_in_use, &self.gcloud().clusters().await?, memory)
    }
}

/// What the database has to say to a plan: the highest cluster in use, and what it remembers.
pub async fn survey(settings: &Settings, db: &Db) -> Result<(Option<u64>, Memory)> {
    let mut tx = db.checked().await?;
    let (memory, project) = (tx.cluster_memory().await?, tx.cluster_project().await?);
    tx.commit().await?;
    // Elsewhere every cluster would be missing, and Argo CD would be pointed at new, empty ones.
    if let Some(project) =
        project.filter(|project| Ok(project) != settings.provision().map(|provision| &provision.project).map_err(drop))
    {
        return Err(
            Error::usage(format!("this database's clusters are in the project {project}"))
                .hint("put provision.project back; to start afresh, empty fleetrender.clusters"),
        );
    }
    if settings.provision()?.rules.fixed.is_some() {
        return Ok((None, memory));
    }
    Ok((highest_in_use(settings, db).await?, memory))
}

/// Like a pass, it lets go and starts again rather than wait for a table.
async fn highest_in_use(settings: &Settings, db: &Db) -> Result<Option<u64>> {
    let deadline = Instant::now() + settings.database()?.timeout;
    loop {
        let reading = async {
            let mut tx = db.read().await?;
            let in_source = tx.highest_in_source(&settings.query).await?;
            let allocated = tx.highest_allocated(&settings.query).await?;
            tx.commit().await?;
            Ok(in_source.max(allocated))
        };
        match reading.await {
            Err(Error { kind: Kind::Locked, .. }) if Instant::now() < deadline => {}
            highest => return highest,
        }
    }
}

/// Releases a held jump, if it is to exactly this many clusters.
pub async fn accept(settings: &Settings, db: &Db, accepted: u64, actor: &str) -> Result<()> {
    let (highest, mut memory) = survey(settings, db).await?;
    memory.accepted = u64::MAX;
    let wanted = settings.provision()?.plan(highest, &memory).await?.wanted;
    if wanted != accepted {
        return Err(
            Error::usage(format!("the plan wants {}, not {accepted}", count(wanted, "cluster")))
                .hint("see `fleetrender clusters plan`, and accept the number that it shows"),
        );
    }
    let mut tx = db.write().await?;
    tx.act_as(actor, None).await?;
    tx.accept_clusters(accepted).await?;
    tx.commit().await
}

pub struct Provisioner<'a> {
    settings: &'a Settings,
    provision: &'a ProvisionSettings,
    db: &'a Db,
    lease: &'a Lease,
    has_build_failed: bool,
}

/// Makes one pass and records how it went.
pub async fn pass(settings: &Settings, db: &Db, lease: &Lease, reason: Reason) -> Result<Ending> {
    let mut provisioner = Provisioner {
        settings,
        provision: settings.provision()?,
        db,
        lease,
        has_build_failed: false,
    };
    let started = Instant::now();
    let result = Box::pin(provisioner.attempt(reason, started)).await;
    if let Err(failure) = &result {
        // A build costs money, so a failed one waits up to ten minutes and not one.
        let wait: fn(u32) -> Duration = if provisioner.has_build_failed {
            |n| backoff(n) * 10
        } else {
            backoff
        };
        if let Err(error) = lease.record_failure(reason, failure, started, wait).await {
            debug!(%error, "cannot record the failure");
        }
    }
    result
}

impl Provisioner<'_> {
    async fn attempt(&mut self, reason: Reason, started: Instant) -> Result<Ending> {
        let mut tx = self.db.read().await?;
        let open = tx.open_build().await?;
        tx.commit().await?;
        let mut summary = match open {
            Some(build) => Some(self.resume(build).await?),
            None => None,
        };

        // Before the rows are read, so that no request is acknowledged unseen.
        let mut tx = self.db.read().await?;
        let (state, requests) = (tx.slot_state(Slot::ClusterManager).await?, tx.cluster_requests().await?);
        tx.commit().await?;
        if state.is_paused {
            return Ok(Ending::Paused);
        }
        let (highest, memory) = survey(self.settings, self.db).await?;
        let plan = self.provision.plan(highest, &memory).await?;
        let mut tx = self.lease.transaction().await?;
        tx.store_listing(&self.provision.project, &plan).await?;
        tx.commit().await?;

        if let Some(held) = plan.held {
            return Err(Error::failed(held));
        }
        if !plan.new_clusters().is_empty() {
            let Some(built) = self.build(&plan).await? else {
                return Ok(Ending::Paused);
            };
            summary = Some(built);
        }
        let render = Render {
            reason: reason.as_str(),
            is_full: true,
            outcome: if summary.is_some() {
                Outcome::Built
            } else {
                Outcome::Unchanged
            },
            summary,
            duration: started.elapsed(),
            answers: requests
                .iter()
                .filter(|(_, wants_answer)| *wants_answer)
                .map(|(id, _)| *id)
                .collect(),
            ..Render::default()
        };
        let mut tx = self.lease.transaction().await?;
        tx.acknowledge(&requests.iter().map(|(id, _)| *id).collect::<Vec<_>>())
            .await?;
        tx.log_render(&render).await?;
        tx.commit_success(Success {
            is_full: true,
            ..Success::default()
        })
        .await?;
        Ok(Ending::Done(render))
    }
}
