//! What people are shown of pull requests.

use serde::{Deserialize, Serialize};

use crate::core::tenant::TenantId;
use crate::outside::postgres::transaction::records;
use crate::outside::postgres::{ReadTx, Time};
use crate::support::error::Result;

/// A row of `fleetrender.pull_requests`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PullRequestRow {
    pub number: u64,
    pub url: String,
    pub branch: String,
    pub status: String,
    pub message: Option<String>,
    pub tenants: u64,
    pub opened_at: Time,
    pub ended_at: Option<Time>,
    pub commit: Option<String>,
    pub reviewed_by: Vec<String>,
    pub merged_by: Option<String>,
}

/// One tenant's change that waits for a merge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReviewRow {
    /// False if it waits behind the request.
    pub is_in_request: bool,
    pub url: Option<String>,
    pub message: String,
    pub action: String,
    pub detail: String,
    pub since: Time,
}

impl ReadTx {
    /// The open one, after those that have ended since `time`.
    pub async fn pull_requests(&mut self, since: Option<Time>) -> Result<Vec<PullRequestRow>> {
        let select = records(
            "select * from fleetrender.pull_requests where status = 'open' or ended_at >= $1::timestamptz order by ended_at",
        );
        self.records(select.bind(since.map(|time| time.0.to_string()))).await
    }

    pub async fn review(&mut self, tenant: &TenantId) -> Result<Option<ReviewRow>> {
        let select = records("select * from fleetrender.reviews where tenant = $1");
        Ok(self.records(select.bind(tenant.as_str())).await?.pop())
    }
}
