//! Deletes the changes that are older than `history.keep`, in short transactions that touch no row of a pass.

use std::time::Duration;

use tokio::time::sleep;
use tracing::warn;

use crate::outside::postgres::Db;
use crate::outside::postgres::changes::Keep;
use crate::outside::postgres::lease::Claim;
use crate::support::error::Result;

/// Between two transactions, so that a week's upgrade of the fleet goes without a burst of load.
const REST: Duration = Duration::from_millis(20);

/// For the leader, beside its passes. It runs until it is dropped.
pub async fn prune_every(interval: Duration, db: Db, claim: Claim, keep: Keep) {
    loop {
        let pruning = async {
            let mut tx = db.leased(&claim).await?;
            tx.announce_keep(keep).await?;
            tx.commit().await?;
            prune(&db, &claim, keep).await
        };
        if let Err(error) = pruning.await {
            warn!(%error, "cannot prune the history");
        }
        sleep(interval.max(Duration::from_secs(1))).await;
    }
}

pub(super) async fn prune(db: &Db, claim: &Claim, keep: Keep) -> Result<()> {
    loop {
        let mut tx = db.leased(claim).await?;
        let may_be_more = tx.prune_some_changes(keep).await?;
        tx.commit().await?;
        if !may_be_more {
            return Ok(());
        }
        sleep(REST).await;
    }
}
