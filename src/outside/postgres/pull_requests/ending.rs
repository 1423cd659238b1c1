//! What is stored when a request ends.

use sqlx::query;

use crate::core::review::Head;
use crate::outside::postgres::LeasedTx;
use crate::support::error::Result;

const REQUESTS_KEPT: i64 = 1000;

pub struct Merged<'a> {
    pub head: &'a Head,
    /// The commit on the branch.
    pub commit: String,
    /// Whether that has people's edits of our files too.
    pub has_other_edits: bool,
    /// `git.path`.
    pub path: &'a str,
    pub url: Option<&'a str>,
    pub reviewed_by: &'a [String],
    pub merged_by: Option<&'a str>,
    pub remark: Option<&'a str>,
}

pub enum Ended<'a> {
    Merged(Merged<'a>),
    Declined(&'a Head),
    /// By fleetrender, for this reason.
    Closed(&'a str),
}

impl LeasedTx {
    pub async fn end_request(&mut self, branch: &str, ended: &Ended<'_>) -> Result<()> {
        self.catch_up_sequences().await?;
        let (status, message, head) = match ended {
            Ended::Merged(merged) => {
                self.settle_merge(branch, merged).await?;
                ("merged", merged.remark, Some(merged.head))
            }
            Ended::Declined(head) => {
                self.record_decline(head).await?;
                ("declined", Some("a person closed it"), Some(*head))
            }
            Ended::Closed(reason) => ("closed", Some(*reason), None),
        };
        let end = query(
            "with heads as (
                 delete from fleetrender.review_heads
                 where $2 = 'merged' and branch not in (select branch from fleetrender.review_requests where status = 'open' and branch <> $1)
             ), old as (
                 delete from fleetrender.review_requests
                 where branch in (select branch from fleetrender.review_requests where branch <> $1 order by opened_at desc offset $7 - 1)
                    or number is null and status <> 'open' and opened_at < now() - interval '1 hour'
             )
             update fleetrender.review_requests
             set status = $2, message = $3, ended_at = clock_timestamp(), described = $4, content = $5, tenants = coalesce($6, tenants)
             where branch = $1",
        )
        .bind(branch)
        .bind(status)
        .bind(message.map(|message| self.storable(message)))
        .bind(head.map(|head| head.pass.as_str()))
        .bind(head.map(|head| head.content().as_str().to_owned()))
        .bind(head.map(|head| head.tenants() as i64))
        .bind(REQUESTS_KEPT);
        self.run(end).await.map(drop)
    }

    /// The head's proposal lands now, as the merge's commit. So the guard's window and the reservations count from here.
    async fn settle_merge(&mut self, branch: &str, merged: &Merged<'_>) -> Result<()> {
        let pass = &merged.head.pass;
        let settle = query(
            "with journal as (
                 update fleetrender.pushes
                 set created_at = clock_timestamp(), unlogged = unlogged || jsonb_build_object('commit', $2::text),
                     merged_as = $2, merged_path = $7, written_as = $8
                 where id = $1
             ), history as (
                 update fleetrender.change_commits
                 set (commit, proposed_at, pull_request, reviewed_by, merged_by) = ($2, clock_timestamp(), $3, $4, $5) where push = $1
             ), request as (
                 update fleetrender.review_requests set (commit, reviewed_by, merged_by) = ($2, $4, $5) where branch = $6
             ), merged as (
                 select tenant collate \"default\", coalesce(later_writers, '{}') as later_writers
                 from fleetrender.change_log left join fleetrender.unmerged using (tenant)
                 where commit_number = (select number from fleetrender.change_commits where push = $1)
             ), served as (
                 select * from merged m
                 where not exists (select from fleetrender.deferrals d where d.tenant = m.tenant)
                   and not exists (select from fleetrender.holds h where h.subject = m.tenant and not is_file)
             ), recorded as (
                 delete from fleetrender.waiting_writers w using served s where w.tenant = s.tenant collate \"C\" and later_writers = '{}'
             )
             update fleetrender.waiting_writers w set writers = later_writers
             from served s where w.tenant = s.tenant collate \"C\" and later_writers <> '{}'",
        )
        .bind(pass.as_str())
        .bind(&merged.commit)
        .bind(merged.url.map(|url| self.storable(url)))
        .bind(Vec::from_iter(merged.reviewed_by.iter().map(|name| self.storable(name))))
        .bind(merged.merged_by.map(|name| self.storable(name)))
        .bind(branch)
        .bind(self.storable(merged.path))
        .bind(merged.has_other_edits.then_some(&merged.head.commit));
        self.run(settle).await?;
        // Each pass in the review has stored its hotfixes again, the first just before `row_since`.
        self.script(
            "update fleetrender.rollout_hotfixes h set made_at = now() from fleetrender.unmerged u
             where u.tenant = h.tenant and is_in_request and made_at > row_since - interval '1 minute';
             update fleetrender.unmerged set later_writers = '{}', since = now(), row_since = now() where is_in_request",
        )
        .await?;
        self.log_landing(pass).await?;
        self.store_vacancies(&merged.head.vacated()).await?;
        let last = query("update fleetrender.slots set last_commit = $1 where slot = 'helm_render'");
        self.run(last.bind(&merged.commit)).await.map(drop)
    }

    /// An approval that let a change into the request must not let it into the next one.
    /// A rollout is halted, or it would offer other tenants in place of those that were declined.
    async fn record_decline(&mut self, head: &Head) -> Result<()> {
        self.script(
            "delete from fleetrender.approvals where fingerprint in (
                 select h.fingerprint from fleetrender.lineage_holds h
                 where is_file or subject in (select tenant from fleetrender.unmerged where is_in_request and ends_hold));
             update fleetrender.unmerged set ends_hold = false where is_in_request and ends_hold",
        )
        .await?;
        let Some(rollout) = head.rollout() else { return Ok(()) };
        self.lock_rollouts().await?;
        let halt = query(
            "with halted as (
                 update fleetrender.rollout_states
                 set status = 'halted', is_wave_due = false, promotion = null, message = 'a person closed the pull request of its wave'
                 where id = $1 and status = 'running'
             )
             update fleetrender.rollout_control set version = version + 1, promoted = '{}'",
        );
        self.run(halt.bind(rollout.0)).await.map(drop)
    }
}
