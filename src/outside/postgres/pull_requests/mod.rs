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
const HEADS_KEPT: i64 = 4;

#[derive(Clone, Debug, serde::Deserialize)]
pub struct StoredRequest {
    pub branch: String,
    /// None until the host's reply has been stored.
    pub number: Option<u64>,
    pub url: Option<String>,
    pub is_open: bool,
    pub is_declined: bool,
    /// False if it is of another repository or branch, or of the database that this one is a copy of.
    pub is_ours: bool,
    pub closing_for: Option<String>,
    pub described: Option<PassId>,
    pub content: Option<Fingerprint>,
    /// The newest first.
    #[serde(skip)]
    pub heads: Vec<Head>,
}

impl StoredRequest {
    /// The head whose description the host has. For one that was declined, only until a pass has held its changes.
    pub fn described_head(&self) -> Option<&Head> {
        self.heads.iter().find(|it| Some(&it.pass) == self.described.as_ref())
    }
}

impl ReadTx {
    /// The last one, and those whose heads are still kept. The newest, which is the open one if any is, comes first.
    pub async fn recent_requests(&mut self, site: &Fingerprint) -> Result<Vec<StoredRequest>> {
        let select = records(
            "select *, status = 'open' as is_open, status = 'declined' as is_declined,
                    site = $1 and database_id = (select fleetrender.database_id()) as is_ours
             from (select *, row_number() over (order by status = 'open' desc, opened_at desc) as age from fleetrender.review_requests) aged
             where age = 1 or branch in (select branch from fleetrender.review_heads) order by age",
        );
        let mut requests: Vec<StoredRequest> = self.records(select.bind(site.as_str())).await?;
        for request in &mut requests {
            let select = query("select head from fleetrender.review_heads where branch = $1 order by proposed_at desc");
            for (head,) in self.all::<(Vec<u8>,)>(select.bind(request.branch.clone())).await? {
                let head = serde_json::from_slice(&head).context("cannot read a row of fleetrender.review_heads")?;
                request.heads.push(head);
            }
        }
        Ok(requests)
    }

    /// The branches that this very database has made for requests.
    pub async fn own_branches(&mut self) -> Result<Vec<String>> {
        let select = query(
            "select array(select branch from fleetrender.review_requests where database_id = (select fleetrender.database_id()))",
        );
        let (branches,) = self.one(select).await?;
        Ok(branches)
    }

    /// Whether the last three requests were closed for a reason that starts so, the last of them within 15 minutes.
    pub async fn keeps_closing_for(&mut self, reason: &str) -> Result<bool> {
        let select = query(
            "select count(*) filter (where starts_with(closing_for, $1)) = 3 and max(ended_at) > now() - interval '15 minutes'
             from (select * from fleetrender.review_requests order by opened_at desc limit 3) last",
        );
        let (is_repeated,) = self.one(select.bind(reason)).await?;
        Ok(is_repeated)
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
                 where push is distinct from $5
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

    /// For a pass that has held whatever was declined, and has found no late merge. Such a merge lands well within ten minutes.
    pub async fn tidy_ended_requests(&mut self) -> Result<()> {
        self.script(
            "update fleetrender.review_requests set described = null where status <> 'open' and described is not null;
             delete from fleetrender.review_heads
             where branch not in (select branch from fleetrender.review_requests where status = 'open' or ended_at > now() - interval '10 minutes')",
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
