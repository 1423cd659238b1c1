//! Pull requests, and the changes that wait for one to be merged.

mod ending;
mod reports;
mod unmerged;

use sqlx::query;

pub use ending::{Ended, Merged};
pub use reports::{PullRequestRow, ReviewRow};
pub use unmerged::UnmergedRow;

use super::transaction::records;
use super::{LeasedTx, ReadTx};
use crate::core::ids::{Fingerprint, PassId};
use crate::core::review::Head;
use crate::support::error::{Context, Result};

/// A push can lose a race with a merge, and a frozen leader's can come late. So a few are kept.
const HEADS_KEPT: i64 = 3;

/// The request that is open, or else the last one if a person has declined it.
#[derive(Clone, Debug, serde::Deserialize)]
pub struct StoredRequest {
    pub branch: String,
    /// None until the host's reply has been stored.
    pub number: Option<u64>,
    pub url: Option<String>,
    pub is_open: bool,
    /// False if it is of another repository or branch, or of the database that this one is a copy of.
    pub is_ours: bool,
    pub closing_for: Option<String>,
    pub described: Option<PassId>,
    pub content: Option<Fingerprint>,
    /// The newest first. One that was declined keeps its last until a pass has held the changes.
    #[serde(skip)]
    pub heads: Vec<Head>,
}

impl ReadTx {
    pub async fn last_request(&mut self, site: &Fingerprint) -> Result<Option<StoredRequest>> {
        let select = records(
            "select *, status = 'open' as is_open, site = $1 and database_id = fleetrender.database_id() as is_ours
             from (select * from fleetrender.review_requests order by status = 'open' desc, opened_at desc limit 1) last
             where status in ('open', 'declined')",
        );
        let Some(mut request) = self.records::<StoredRequest>(select.bind(site.as_str())).await?.pop() else {
            return Ok(None);
        };
        let select = query("select head from fleetrender.review_heads where branch = $1 order by proposed_at desc");
        for (head,) in self.all::<(Vec<u8>,)>(select.bind(&request.branch)).await? {
            let head = serde_json::from_slice(&head).context("cannot read a row of fleetrender.review_heads")?;
            request.heads.push(head);
        }
        Ok(Some(request))
    }
}

impl LeasedTx {
    /// Before the push. `current` is the head that the branch has, if it exists.
    pub async fn propose_head(
        &mut self,
        site: &Fingerprint,
        branch: &str,
        head: &Head,
        current: Option<&PassId>,
    ) -> Result<()> {
        let propose = query(
            "with request as (
                 insert into fleetrender.review_requests (branch, site) values ($1, $2) on conflict (branch) do nothing
             ), old as (
                 delete from fleetrender.review_heads
                 where branch <> $1 or push is distinct from $5
                   and push not in (select push from fleetrender.review_heads order by proposed_at desc limit $6)
             )
             insert into fleetrender.review_heads (push, branch, head) values ($3, $1, $4)",
        )
        .bind(branch)
        .bind(site.as_str())
        .bind(head.pass.as_str())
        .bind(serde_json::to_vec(head).context("cannot store the request's commit")?)
        .bind(current.map(PassId::as_str))
        .bind(HEADS_KEPT);
        self.run(propose).await.map(drop)
    }

    /// The journal forgets a proposal's details after the guard's window. That of a request starts only at its merge.
    pub async fn renew_proposals(&mut self) -> Result<()> {
        self.script(
            "update fleetrender.pushes set created_at = clock_timestamp()
             where id = any (array(select push from fleetrender.review_heads)) and not has_landed",
        )
        .await
    }

    pub async fn store_number(&mut self, branch: &str, number: u64, url: &str) -> Result<()> {
        let store = query("update fleetrender.review_requests set number = $2, url = $3 where branch = $1");
        let store = store.bind(branch).bind(number as i64).bind(self.storable(url));
        self.run(store).await.map(drop)
    }

    /// The host has this head, with its description.
    pub async fn store_standing(&mut self, branch: &str, head: &Head, awaits: &str) -> Result<()> {
        let store = query(
            "update fleetrender.review_requests set (described, content, tenants, message) = ($2, $3, $4, $5) where branch = $1",
        )
        .bind(branch)
        .bind(head.pass.as_str())
        .bind(head.content().as_str().to_owned())
        .bind(head.tenants() as i64)
        .bind(self.storable(awaits));
        self.run(store).await.map(drop)
    }

    pub async fn mark_closing(&mut self, branch: &str, reason: &str) -> Result<()> {
        let mark = query("update fleetrender.review_requests set closing_for = $2 where branch = $1");
        let mark = mark.bind(branch).bind(self.storable(reason));
        self.run(mark).await.map(drop)
    }

    /// Once a pass has held the changes of a request that was declined.
    pub async fn forget_ended_heads(&mut self) -> Result<()> {
        self.script(
            "delete from fleetrender.review_heads where branch not in (select branch from fleetrender.review_requests where status = 'open')",
        )
        .await
    }

    /// For a pass that pushes to the branch itself. Returns the address of a request that it leaves open.
    pub async fn leave_pull_requests(&mut self) -> Result<Option<String>> {
        let leave = query(
            "with unmerged as (delete from fleetrender.unmerged), heads as (delete from fleetrender.review_heads)
             update fleetrender.review_requests
             set status = 'closed', ended_at = clock_timestamp(), message = 'pull_requests.host was switched off; close it at the host'
             where status = 'open' returning url",
        );
        Ok(self.optional::<(Option<String>,)>(leave).await?.and_then(|(url,)| url))
    }
}
