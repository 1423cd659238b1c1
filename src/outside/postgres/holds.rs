//! Holds and approvals, kept here so that they survive a restart or a change of leader.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use sqlx::query;

use super::journal::Position;
use super::transaction::{CHUNK, records};
use super::{LeasedTx, ReadTx, Time, WriteTx};
use crate::core::ids::{ApprovalId, Fingerprint, Lineage, PassId};
use crate::core::plan::{Approver, Cause, Effect, Hold, StoredHold, Subject};
use crate::core::tenant::{ClusterName, Redaction};
use crate::support::error::Result;

/// A statement over `holds`, in which one that has been approved says so in place of its reason.
macro_rules! holds_with_approvals {
    ($select:literal) => {
        concat!(
            "with holds as (
                 select subject, is_file, cause, cluster, action, detail, since, fingerprint, is_approved,
                        case when fingerprint is not null then coalesce(action, 'replace') end as verb,
                        case when is_approved then 'approved; the next pass releases it' else reason end as reason
                 from (select *, coalesce(fingerprint in (select fingerprint from fleetrender.approvals
                                                          where database_id = (select fleetrender.database_id())), false) as is_approved
                       from fleetrender.holds) holds
             ) ",
            $select
        )
    };
}
pub(super) use holds_with_approvals;

/// A hold as people see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HoldRow {
    pub subject: String,
    pub is_file: bool,
    pub cause: String,
    pub reason: String,
    pub cluster: Option<String>,
    pub action: Option<String>,
    pub detail: Option<String>,
    pub since: Time,
    /// A person has released it, and no pass has seen that yet.
    pub is_approved: bool,
    pub requested_by: Vec<String>,
    #[serde(skip_serializing)]
    pub fingerprint: Option<Fingerprint>,
}

impl HoldRow {
    pub fn subject(&self) -> Subject {
        Subject::parse(&self.subject, self.is_file)
    }

    pub fn effect_of<'a>(holds: impl IntoIterator<Item = &'a Self>) -> Effect {
        let approvable = holds.into_iter().filter(|hold| hold.fingerprint.is_some());
        Effect::of(approvable.map(|hold| hold.action.as_deref()))
    }
}

#[derive(Deserialize)]
pub struct Approval {
    pub id: ApprovalId,
    pub fingerprint: Fingerprint,
    /// False if it was given in the database that this one is a copy of.
    pub is_for_this_database: bool,
    #[serde(flatten)]
    pub approver: Approver,
}

#[derive(Deserialize)]
pub struct WaitingCounts {
    pub held_tenants: usize,
    pub held_files: usize,
    pub scheduled: usize,
    pub in_review: usize,
    /// In seconds, of the change that has waited longest for a merge.
    pub review_wait: f64,
    /// How many groups the holds make.
    pub reasons: usize,
    pub unapproved: usize,
    /// Of approving those.
    pub effect: Effect,
}

impl ReadTx {
    /// With those of the branch that this one was made from. Where both have one, a lasting one wins.
    pub async fn stored_holds(&mut self, position: &Position) -> Result<HashMap<Subject, StoredHold>> {
        #[derive(Deserialize)]
        struct Row {
            subject: String,
            is_file: bool,
            cause: String,
            lasting: Vec<String>,
            reason: String,
            cluster: Option<ClusterName>,
            fingerprint: Option<Fingerprint>,
        }
        // The last lineage counts too, for a branch that was renamed twice with no commit in between.
        let select = records(
            "select subject, is_file, cause, reason, cluster, fingerprint,
                    case when latch is null then '{}' else latch || other_latches end as lasting
             from fleetrender.lineage_holds
             where lineage in ($1, $2, (select last_lineage from fleetrender.slots where last_push = $3 and $2 is not null))
             order by latch is not null, lineage = $1",
        );
        let select = select
            .bind(position.lineage.as_str())
            .bind(position.forked_from.as_ref().map(Lineage::as_str))
            .bind(position.head.as_ref().map(PassId::as_str));
        let stored = |row: Row| {
            let hold = StoredHold {
                cause: Cause::parse(&row.cause),
                lasting: row.lasting.iter().map(|name| Cause::parse(name)).collect(),
                reason: row.reason,
                cluster: row.cluster,
                fingerprint: row.fingerprint,
            };
            (Subject::parse(&row.subject, row.is_file), hold)
        };
        Ok(self.records(select).await?.into_iter().map(stored).collect())
    }

    /// Files first, and then tenants. With a `tenant`, only that one's hold.
    pub async fn holds(&mut self, tenant: Option<&str>) -> Result<Vec<HoldRow>> {
        let select = records(holds_with_approvals!(
            "select holds.*, coalesce(writers, '{}') as requested_by
             from holds left join fleetrender.waiting_writers on tenant = subject and not is_file
             where $1::text is null or subject = $1 and not is_file
             order by is_file desc, cause, subject collate \"C\""
        ));
        self.records(select.bind(tenant)).await
    }

    pub async fn waiting_counts(&mut self) -> Result<WaitingCounts> {
        let select = holds_with_approvals!(
            "select count(*) filter (where not is_file) as held_tenants, count(*) filter (where is_file) as held_files,
                    (select count(*) from fleetrender.scheduled_tenants) as scheduled,
                    (select count(*) from fleetrender.unmerged where is_in_request) as in_review,
                    coalesce(date_part('epoch', clock_timestamp() - least(
                        (select min(since) from fleetrender.unmerged),
                        (select opened_at from fleetrender.review_requests where status = 'open'))), 0) as review_wait,
                    (select count(*) from (select from holds group by cause, reason, is_file, is_approved) groups) as reasons,
                    count(*) filter (where not is_approved) as unapproved,
                    (select coalesce(json_object_agg(verb, count), '{}')
                     from (select verb, count(*) from holds where verb is not null and not is_approved group by verb) verbs) as effect
             from holds"
        );
        self.record(records(select)).await
    }

    pub async fn approvals(&mut self) -> Result<Vec<Approval>> {
        self.records(records(
            "select id, fingerprint, database_id = (select fleetrender.database_id()) as is_for_this_database,
                    concat(coalesce(role, 'unknown'), ' (' || actor || ')') as approved_by, reason
             from fleetrender.approvals order by id",
        ))
        .await
    }
}

impl WriteTx {
    /// Returns how many of these changes are still held, and so are released.
    pub async fn approve(&mut self, fingerprints: &[&Fingerprint]) -> Result<usize> {
        let fingerprints = Vec::from_iter(fingerprints.iter().map(|fingerprint| fingerprint.as_str()));
        let approve = query("select fleetrender.approve_exactly($1, null)");
        let (released,): (i32,) = self.one(approve.bind(fingerprints)).await?;
        self.wake().await?;
        Ok(released as usize)
    }
}

impl LeasedTx {
    pub async fn store_holds(&mut self, lineage: &Lineage, holds: &[&Hold], redaction: &Redaction) -> Result<()> {
        let encoding = self.session.encoding;
        for holds in holds.chunks(CHUNK) {
            let column = |value: &dyn Fn(&Hold) -> Option<String>| Vec::from_iter(holds.iter().map(|hold| value(hold)));
            let store = query(
                "insert into fleetrender.lineage_holds
                     (lineage, is_file, subject, cause, latch, other_latches, reason, cluster, fingerprint, action, detail)
                 select $1, is_file, subject, cause, lasting[1], lasting[2:], reason, cluster, fingerprint, action, detail
                 from unnest($2, $3, $4, $5, $6, $7, $8, $9, $10)
                          given (is_file, subject, cause, lasting_list, reason, cluster, fingerprint, action, detail),
                      string_to_array(lasting_list, ',') lasting
                 on conflict (lineage, subject, is_file) do update
                 set (cause, latch, other_latches, reason, cluster, fingerprint, action, detail) = (excluded.cause, excluded.latch,
                      excluded.other_latches, excluded.reason, excluded.cluster, excluded.fingerprint, excluded.action, excluded.detail)",
            )
            .bind(lineage.as_str())
            .bind(Vec::from_iter(holds.iter().map(|hold| hold.subject.is_file())))
            .bind(column(&|hold| Some(hold.subject.text())))
            .bind(column(&|hold| Some(hold.cause.as_str().into())))
            .bind(column(&|hold| Some(lasting_list(&hold.lasting))))
            .bind(column(&|hold| Some(encoding.storable(&hold.reason))))
            .bind(column(&|hold| Some(hold.cluster.as_ref()?.as_str().into())))
            .bind(column(&|hold| Some(hold.fingerprint.as_ref()?.as_str().into())))
            .bind(column(&|hold| Some(hold.change.as_ref()?.action.eventual().as_str().into())))
            .bind(column(&|hold| Some(encoding.storable(&hold.change.as_ref()?.describe(redaction)))));
            self.run(store).await?;
        }
        Ok(())
    }

    pub async fn end_holds(&mut self, lineage: &Lineage, subjects: &[Subject]) -> Result<()> {
        for subjects in subjects.chunks(CHUNK) {
            let end = query(
                "delete from fleetrender.lineage_holds
                 where lineage = $1 and (subject, is_file) in (select * from unnest($2, $3))",
            )
            .bind(lineage.as_str())
            .bind(Vec::from_iter(subjects.iter().map(Subject::text)))
            .bind(Vec::from_iter(subjects.iter().map(Subject::is_file)));
            self.run(end).await?;
        }
        Ok(())
    }

    pub async fn lapse_approvals(&mut self, ids: &[ApprovalId]) -> Result<()> {
        if !ids.is_empty() {
            let ids = Vec::from_iter(ids.iter().map(|id| id.0));
            self.run(query("delete from fleetrender.approvals where id = any ($1)").bind(ids))
                .await?;
        }
        Ok(())
    }
}

/// The first release reads only the first cause, so `unknown_commit`, which holds any change, comes first.
fn lasting_list(lasting: &BTreeSet<Cause>) -> String {
    let mut causes = Vec::from_iter(lasting);
    causes.sort_by_key(|cause| **cause != Cause::UnknownCommit);
    Vec::from_iter(causes.into_iter().map(|cause| cause.as_str())).join(",")
}
