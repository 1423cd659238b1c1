//! The history of each tenant: `fleetrender.changes`, and the tables behind it.
//!
//! A commit's rows are written before its push, and the view shows them once the journal has settled that commit.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::query;

use super::connection::Encoding;
use super::transaction::{CHUNK, records};
use super::writers::Writes;
use super::{LeasedTx, ReadTx, Time};
use crate::core::ids::PassId;
use crate::core::layout;
use crate::core::plan::{Details, KeyChange, Record};
use crate::core::tenant::TenantId;
use crate::support::error::Result;

/// Rows that one transaction of pruning deletes, in a few milliseconds.
const PRUNED_AT_ONCE: i64 = 2000;

/// How long changes are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keep {
    For(Duration),
    Forever,
}

impl Keep {
    fn seconds(self) -> f64 {
        match self {
            Self::For(duration) => duration.as_secs_f64(),
            Self::Forever => f64::INFINITY,
        }
    }
}

/// A row of `fleetrender.changes`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ChangeRow {
    pub tenant: TenantId,
    pub action: String,
    pub place: String,
    pub keys: Vec<KeyChange>,
    pub commit: String,
    pub published_at: Time,
    pub requested_by: Vec<String>,
    pub approved_by: Option<String>,
    pub reason: Option<String>,
    pub rollout: Option<i64>,
    pub applied_at: Option<Time>,
    pub pull_request: Option<String>,
    pub reviewed_by: Vec<String>,
    pub merged_by: Option<String>,
}

/// A commit that is about to be pushed.
pub struct ProposedChanges<'a> {
    pub pass: &'a PassId,
    pub commit: String,
    pub records: &'a [Record],
    /// The writes that it has named the writers of.
    pub writes: &'a Writes,
    pub follows_argo: bool,
}

impl ReadTx {
    /// The newest first.
    pub async fn changes(
        &mut self,
        tenant: &TenantId,
        since: Option<Timestamp>,
        limit: Option<u32>,
    ) -> Result<Vec<ChangeRow>> {
        let select = records(
            "select * from fleetrender.changes where tenant = $1 and ($2::text is null or published_at >= $2::timestamptz)
             order by commit_number desc limit $3",
        );
        let select = select.bind(tenant.as_str()).bind(since.map(|since| since.to_string()));
        self.records(select.bind(limit.map(i64::from))).await
    }
}

impl LeasedTx {
    pub async fn propose_changes(&mut self, proposed: &ProposedChanges<'_>) -> Result<()> {
        if proposed.records.is_empty() {
            return Ok(());
        }
        let number = self.insert_change_commit(proposed).await?;
        for records in proposed.records.chunks(CHUNK) {
            self.insert_records(number, records, proposed.follows_argo).await?;
        }
        Ok(())
    }

    /// Returns its number. A push whose reply was lost may still land, so earlier ones are kept for a day.
    /// But a large push that keeps failing must not fill the disk.
    async fn insert_change_commit(&mut self, proposed: &ProposedChanges<'_>) -> Result<i64> {
        let insert = query(
            "with unlanded as (
                 select number, proposed_at, sum(tenants) over (order by number desc) - tenants as tenants_since
                 from fleetrender.change_commits
                 where published_at is null and push not in (select push from fleetrender.review_heads)
             ), refused as (
                 delete from fleetrender.change_commits
                 where number = any (array(select number from unlanded
                                           where proposed_at < now() - interval '1 day' or tenants_since > 100000))
                   and published_at is null
                 returning number
             ), their_rows as (
                 delete from fleetrender.change_log where commit_number = any (array(table refused))
             )
             insert into fleetrender.change_commits (number, push, commit, tenants, served_requests, served_merges)
             select coalesce(max(number), 0) + 1, $1, $2, $3, $4, $5 from fleetrender.change_commits
             returning number",
        )
        .bind(proposed.pass.as_str())
        .bind(&proposed.commit)
        .bind(proposed.records.len() as i64)
        .bind(&proposed.writes.requests)
        .bind(&proposed.writes.merges);
        let (number,) = self.one(insert).await?;
        Ok(number)
    }

    async fn insert_records(&mut self, commit_number: i64, records: &[Record], follows_argo: bool) -> Result<()> {
        // Each distinct one is sent once, and the rows give its place in that list, from 1.
        let mut all_details: Vec<&Details> = Vec::new();
        let mut places: HashMap<&Details, i64> = HashMap::new();
        let details = Vec::from_iter(records.iter().map(|record| {
            *places.entry(&record.details).or_insert_with(|| {
                all_details.push(&record.details);
                all_details.len() as i64
            })
        }));
        let encoding = self.session.encoding;
        let all_details = Value::from_iter(all_details.into_iter().map(|details| as_json(details, encoding)));
        let awaited = |record: &Record| match &record.change.new {
            Some(entry) => layout::fingerprint(entry).as_str().to_owned(),
            None => String::new(),
        };
        // Whoever deleted the row or moved the tenant has asked for the end of its grace too.
        let insert = query(
            "insert into fleetrender.change_log (commit_number, tenant, action, place, awaited, keys, requested_by, approved_by, reason, rollout)
             select $1, tenant, action, place, awaited, keys,
                    coalesce(case when is_sequel then (
                        select requested_by from fleetrender.changes earlier
                        where earlier.tenant = given.tenant and (earlier.action = 'move' or earlier.action = 'stop' and given.action = 'remove')
                        order by commit_number desc limit 1) end, requested_by),
                    approved_by, reason, rollout
             from unnest($2, $3, $4, $5, $6, $8) given (tenant, action, place, awaited, ordinality, is_sequel)
             join rows from (jsonb_to_recordset($7) as (keys jsonb, requested_by text[], approved_by text, reason text, rollout bigint))
                  with ordinality details using (ordinality)",
        )
        .bind(commit_number)
        .bind(Vec::from_iter(records.iter().map(|it| it.change.tenant.as_str())))
        .bind(Vec::from_iter(records.iter().map(|it| it.change.action.as_str())))
        .bind(Vec::from_iter(records.iter().map(|it| encoding.storable(&it.change.place()))))
        .bind(Vec::from_iter(records.iter().map(|it| follows_argo.then(|| awaited(it)))))
        .bind(details)
        .bind(all_details)
        .bind(Vec::from_iter(records.iter().map(|it| it.change.is_sequel)));
        self.run(insert).await.map(drop)
    }

    /// Gives `applied_at` to the newest change of each tenant whose entry Argo CD has, and stops waiting for older ones.
    /// `tenants` narrows the look. `removed` are those whose removal has just been applied.
    pub async fn record_arrivals(&mut self, tenants: Option<&[&TenantId]>, removed: &[&TenantId]) -> Result<()> {
        let record = query(
            "with awaited as (
                 select c.ctid as row_id, tenant, awaited, published_at,
                        number = max(number) over (partition by tenant) as is_newest
                 from fleetrender.change_log c join fleetrender.change_commits on number = commit_number
                 where awaited is not null and published_at is not null and ($1::text[] is null or tenant = any ($1))
             ), judged as (
                 select row_id, is_newest, published_at,
                        case when not is_newest then null
                             when awaited = '' then case when tenant = any ($2) then now() end
                             else (select t.applied_at from fleetrender.tracked t
                                   where t.tenant = a.tenant collate \"default\" and t.fingerprint = awaited) end as seen_at
                 from awaited a offset 0
             )
             update fleetrender.change_log c
             set awaited = null, applied_at = case when is_newest then greatest(seen_at, published_at) end
             from judged where c.ctid = row_id and (seen_at is not null or not is_newest)",
        );
        let names = |tenants: &[&TenantId]| Vec::from_iter(tenants.iter().map(|tenant| tenant.as_str().to_owned()));
        self.run(record.bind(tenants.map(names)).bind(names(removed)))
            .await
            .map(drop)
    }

    /// So that a command which lacks the daemon's settings does not prune what the daemon would keep.
    pub async fn announce_keep(&mut self, keep: Keep) -> Result<()> {
        let announce = query(
            "update fleetrender.slots set history_keep = $1 where slot = 'helm_render' and history_keep is distinct from $1",
        );
        self.run(announce.bind(keep.seconds())).await.map(drop)
    }

    /// Deletes some of the changes that are too old. Returns whether there may be more.
    pub async fn prune_some_changes(&mut self, keep: Keep) -> Result<bool> {
        // Rows go before their commit does, and neither waits for the tracker.
        let prune = query(
            "with keep as (
                 select greatest($1, history_keep) as seconds from fleetrender.slots where slot = 'helm_render'
             ), old as (
                 select number from fleetrender.change_commits
                 where published_at < (select now() - make_interval(secs => seconds) from keep where seconds < 'infinity')
                 order by published_at limit 100
             ), emptied as (
                 delete from fleetrender.change_commits c where number = any (array(table old))
                    and not exists (select from fleetrender.change_log where commit_number = c.number offset 0)
                 returning 1
             ), pruned as (
                 delete from fleetrender.change_log where ctid = any (array(
                     select ctid from fleetrender.change_log where commit_number = any (array(table old))
                     limit $2 for update skip locked))
                 returning 1
             )
             select exists (table emptied) or exists (table pruned)",
        );
        let (has_deleted,) = self.one(prune.bind(keep.seconds()).bind(PRUNED_AT_ONCE)).await?;
        Ok(has_deleted)
    }
}

fn as_json(details: &Details, encoding: Encoding) -> Value {
    let storable = |text: &Option<String>| text.as_deref().map(|text| encoding.storable(text));
    let key =
        |it: &KeyChange| json!({"key": encoding.storable(&it.key), "from": storable(&it.from), "to": storable(&it.to)});
    let approver = details.approver.as_ref();
    json!({
        "keys": Value::from_iter(details.keys.iter().map(key)),
        "requested_by": details.requested_by,
        "approved_by": approver.map(|it| &it.approved_by),
        "reason": approver.map(|it| &it.reason),
        "rollout": details.rollout,
    })
}
