//! Follows each tenant from its commit into the cluster, and stores what it sees for everyone else to read.
//!
//! A change has arrived when its Application is Synced at a revision that holds the tenant's present lines.
//! That needs no history, and is right after a rewind, and for an Application that a commit did not concern.

mod comparison;
mod connectivity;
mod judge;
#[cfg(test)]
mod judge_tests;
mod readers;
mod revisions;
mod tracker;

use std::collections::HashSet;

use metrics::gauge;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::outside::argo::Api;
use crate::outside::git::{GitSettings, Oid};
use crate::outside::postgres::Db;
use crate::outside::postgres::lease::Claim;
use crate::settings::Settings;
use crate::support::error::{Error, Result};
use crate::support::telemetry::metrics::{ARGO_LOST, OLDEST_ON_ITS_WAY, STUCK, STUCK_MOVES};
use tracker::Tracker;

/// Owns the tracker's task.
pub struct Tracking {
    /// Empty without `argo.url`.
    task: JoinSet<Error>,
}

impl Tracking {
    /// `tips` tells where each pass left the branch.
    pub fn start(settings: &Settings, claim: &Claim, tips: watch::Receiver<Option<Oid>>) -> Result<Self> {
        let mut task = JoinSet::new();
        if let Some(argo) = &settings.argo
            && let Some(api) = Api::new(argo)
        {
            let git = settings.git()?;
            let tracker = Tracker {
                db: Db::new(settings.database()?.clone()),
                git: GitSettings {
                    cache_dir: git.cache_dir.join("delivery"),
                    ..git.clone()
                },
                argo: argo.clone(),
                api,
                layout: settings.files.layout,
                window: settings.guard.window,
                redaction: settings.redaction.clone(),
                claim: claim.clone(),
                tips,
                stuck_moves: HashSet::new(),
            };
            task.spawn(tracker.run());
        }
        Ok(Self { task })
    }

    /// Returns only if the tracker loses the lease or crashes.
    pub async fn ended(&mut self) -> Error {
        match self.task.join_next().await {
            Some(Ok(error)) => error,
            Some(Err(crash)) => Error::failed(format!("the tracker has crashed: {crash}")),
            None => std::future::pending().await,
        }
    }

    pub async fn stop(mut self) {
        self.task.shutdown().await;
        for name in [STUCK, STUCK_MOVES, OLDEST_ON_ITS_WAY, ARGO_LOST] {
            gauge!(name).set(0);
        }
    }
}
