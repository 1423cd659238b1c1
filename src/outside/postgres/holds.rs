//! Holds and approvals, kept here so that they survive a restart or a change of leader.

use std::collections::{HashMap, HashSet};

use serde::Serialize;
use sqlx::{query, query_as};

use super::ledger::Standing;
use super::{Ask, Slot, Tx};
use crate::core::fleet::Redaction;
use crate::core::plan::{Cause, Hold, PriorHold, Subject};
use crate::support::error::Result;

/// Rows to a statement, which bounds the memory and the time that each takes.
pub(super) const CHUNK: usize = 5000;

/// A hold as people see it.
#[derive(Clone, Debug, Serialize, sqlx::FromRow)]
pub struct HoldRow {
    pub subject: String,
    pub is_file: bool,
    pub cause: String,
    pub reason: String,
    pub cluster: Option<String>,
    pub action: Option<String>,
    pub detail: Option<String>,
    #[sqlx(try_from = "i64")]
    pub since: super::Time,
    #[serde(skip)]
    pub fingerprint: Option<String>,
}

impl HoldRow {
    pub fn subject(&self) -> Subject {
        Subject::parse(&self.subject, self.is_file)
    }
}

impl Tx {
    /// With those of the branch that it was made from. Where both have one, a latch wins.
    pub async fn prior_holds(&mut self, standing: &Standing) -> Result<HashMap<Subject, PriorHold>> {
        type Row = (
            String,
            bool,
            String,
            Option<String>,
            String,
            Option<String>,
            Option<String>,
        );
        let select =
            "select subject, is_file, cause, latch, reason, cluster, fingerprint from fleetrender.lineage_holds
                      where lineage in ($1, $2) order by latch is not null, lineage = $1";
        let rows: Vec<Row> = self
            .all(query_as(select).bind(&standing.lineage).bind(&standing.parent))
            .await?;
        // A cause that we don't know is taken for the strictest one.
        let parse = |name: String| Cause::parse(&name).unwrap_or(Cause::UnknownCommit);
        let hold = |(name, is_file, cause, latch, reason, cluster, fingerprint): Row| {
            (
                Subject::parse(&name, is_file),
                PriorHold {
                    cause: parse(cause),
                    latch: latch.map(parse),
                    reason,
                    cluster,
                    fingerprint,
                },
            )
        };
        Ok(rows.into_iter().map(hold).collect())
    }

    /// Files first, and then tenants. With a `tenant`, only that one's hold.
    pub async fn holds(&mut self, tenant: Option<&str>, limit: Option<i64>) -> Result<Vec<HoldRow>> {
        let select = query_as(
            "select subject, is_file, cause, reason, cluster, action, detail, fingerprint, (extract(epoch from since) * 1000)::bigint as since
             from fleetrender.holds where $1::text is null or subject = $1 and not is_file
             order by is_file desc, cause, subject collate \"C\" limit $2",
        );
        self.all(select.bind(tenant).bind(limit)).await
    }

    /// Writes the holds that are new or have changed.
    pub async fn store_holds(
        &mut self,
        standing: &Standing,
        holds: &[Hold],
        prior: &HashMap<Subject, PriorHold>,
        redaction: &Redaction,
    ) -> Result<()> {
        // One that was inherited has yet to be stored under this lineage.
        let is_stored = |hold: &Hold| standing.parent.is_none() && prior.get(&hold.subject) == Some(&hold.into());
        let changed: Vec<&Hold> = holds.iter().filter(|hold| !is_stored(hold)).collect();
        for holds in changed.chunks(CHUNK) {
            let column =
                |value: &dyn Fn(&Hold) -> Option<String>| holds.iter().map(|hold| value(hold)).collect::<Vec<_>>();
            let store = query(
                "insert into fleetrender.lineage_holds
                     (is_file, subject, cause, latch, reason, cluster, fingerprint, action, detail, lineage)
                 select *, $10 from unnest($1, $2, $3, $4, $5, $6, $7, $8, $9)
                 on conflict (lineage, subject, is_file) do update
                 set (cause, latch, reason, cluster, fingerprint, action, detail) = (excluded.cause, excluded.latch,
                      excluded.reason, excluded.cluster, excluded.fingerprint, excluded.action, excluded.detail)",
            )
            .bind(holds.iter().map(|hold| hold.subject.is_file()).collect::<Vec<_>>())
            .bind(column(&|hold| Some(hold.subject.as_str().into())))
            .bind(column(&|hold| Some(hold.cause.as_str().into())))
            .bind(column(&|hold| hold.latch.map(|latch| latch.as_str().into())))
            .bind(column(&|hold| Some(hold.reason.clone())))
            .bind(column(&|hold| hold.cluster.clone()))
            .bind(column(&|hold| hold.fingerprint.clone()))
            .bind(column(&|hold| {
                hold.change.as_ref().map(|change| change.action.as_str().into())
            }))
            .bind(column(&|hold| {
                hold.change.as_ref().map(|change| change.describe(redaction))
            }));
            self.run(store.bind(&standing.lineage)).await?;
        }
        Ok(())
    }

    /// Drops the prior holds that are not among `holds`.
    pub async fn end_holds(
        &mut self,
        lineage: &str,
        holds: &[Hold],
        prior: &HashMap<Subject, PriorHold>,
    ) -> Result<()> {
        let kept: HashSet<&Subject> = holds.iter().map(|hold| &hold.subject).collect();
        let ended: Vec<&Subject> = prior.keys().filter(|subject| !kept.contains(subject)).collect();
        for subjects in ended.chunks(CHUNK) {
            let (names, are_files): (Vec<_>, Vec<_>) = subjects
                .iter()
                .map(|subject| (subject.as_str(), subject.is_file()))
                .unzip();
            self.run(
                query(
                    "delete from fleetrender.lineage_holds
                     where lineage = $3 and (subject, is_file) in (select * from unnest($1, $2))",
                )
                .bind(names)
                .bind(are_files)
                .bind(lineage),
            )
            .await?;
        }
        Ok(())
    }

    /// Each approval's id and fingerprint.
    pub async fn approvals(&mut self) -> Result<Vec<(i64, String)>> {
        self.all(query_as("select id, fingerprint from fleetrender.approvals"))
            .await
    }

    pub async fn lapse_approvals(&mut self, ids: &[i64]) -> Result<()> {
        if !ids.is_empty() {
            self.run(query("delete from fleetrender.approvals where id = any ($1)").bind(ids))
                .await?;
        }
        Ok(())
    }

    pub async fn approve(&mut self, fingerprints: &[&str], detail: &str) -> Result<()> {
        self.run(query("insert into fleetrender.approvals (fingerprint) select unnest($1)").bind(fingerprints))
            .await?;
        self.run(
            query("insert into fleetrender.actions (slot, action, detail) values ('helm_render', 'approve', $1)")
                .bind(detail),
        )
        .await?;
        self.request(Slot::HelmRender, Ask::Approve).await.map(drop)
    }
}
