//! What `status` and `why` say about provisioning. It all comes from the database, so it needs no cloud credentials.

use super::{Finding, Level};
use crate::core::clusters::index_of;
use crate::outside::postgres::ReadTx;
use crate::outside::postgres::reports::QueueRow;
use crate::support::error::Result;

pub fn latest_build(slot: &QueueRow) -> Option<Finding> {
    let log = slot
        .build_log
        .as_ref()
        .map(|log| format!(", log at {log}"))
        .unwrap_or_default();
    Some(Finding::new(
        "clusters",
        Level::Info,
        format!("latest build: {}{log}", slot.build_status.as_ref()?),
    ))
}

/// Says so if the cluster is known not to be there for Argo CD.
pub async fn unready(tx: &mut ReadTx, cluster: &str) -> Result<Option<Finding>> {
    let Some(index) = index_of(cluster) else {
        return Ok(None);
    };
    let Some(state) = tx.cluster_state(index).await? else {
        return Ok(None);
    };
    let problem = match (state.is_listed, state.is_registered) {
        (true, true) => return Ok(None),
        (true, false) => "is not registered with Argo CD yet",
        (false, _) => "does not exist yet",
    };
    let message = format!(
        "{cluster} {problem} (clusters were listed {})",
        state.listed_at.relative()
    );
    Ok(Some(
        Finding::new("cluster", Level::Warning, message).fix("see cluster_manager in `fleetrender status`"),
    ))
}
