//! The journal: a row for each commit, written before its push and settled by seeing the commit on the branch.
//!
//! The rows on the branch form a chain. A push that was refused, or wound back, is not in it. One whose worker died
//! before it could say so is. So the guard's window is added up along that chain, and not by time alone.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::query;

use super::renders::Render;
use super::transaction::{CHUNK, records};
use super::{LeasedTx, ReadTx};
use crate::core::ids::{BranchId, Fingerprint, Lineage, PassId, TargetId};
use crate::core::plan::{Before, Correction, Corrections, Plan, Spending, Window};
use crate::core::tenant::TenantId;
use crate::support::error::Result;

/// Where we publish.
pub struct Address {
    pub branch: BranchId,
    pub target: TargetId,
}

/// What to look the branch up by: its newest commit that fleetrender made or adopted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Key {
    /// One that fleetrender made, by the id in its trailer.
    Pass(PassId),
    /// Somebody else's, which a pass found to agree with the rows, by its own id.
    Adopted(String),
    /// It has files of ours, but no such commit.
    Nothing,
    /// It has nothing of ours, so it goes on from our last success with this `git.branch` and `git.path`.
    /// The URL is left out, since a new one may be somebody's attempt to mend it.
    LastSuccess,
}

/// Where the branch is in the journal.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct Position {
    /// Whether this very database made or adopted that commit. A copy of it has the row too, but did not.
    pub is_known: bool,
    /// The pass that the next one follows.
    pub head: Option<PassId>,
    /// Whether `head` has been seen on the branch before.
    pub is_settled: bool,
    /// Holds are kept under it.
    pub lineage: Lineage,
    /// That of the branch that this one was made from, until this one has a commit of its own.
    pub forked_from: Option<Lineage>,
}

/// The commits that tie a branch to this database although they have no trailer.
#[derive(Deserialize)]
pub struct KnownCommits {
    /// Whether it could know any commit at all, with a trailer or without.
    pub has_any: bool,
    pub adopted: Vec<String>,
    pub merges: Vec<KnownMerge>,
}

#[derive(Deserialize)]
pub struct KnownMerge {
    pub commit: String,
    pub pass: PassId,
    /// The commit that the pass made, if the merge has other edits of our files too.
    pub written_as: Option<String>,
}

/// A commit that is about to be pushed.
pub struct Proposal<'a> {
    pub pass: &'a PassId,
    pub plan: &'a Plan,
    /// What `history` will show, if it lands.
    pub render: &'a Render,
    pub correction: Option<Correction>,
}

impl ReadTx {
    /// `path` is `git.path`.
    pub async fn known_commits(&mut self, target: &TargetId, path: &str) -> Result<KnownCommits> {
        let select = records(
            "select adopted, cardinality(adopted) > 0 or exists (select from fleetrender.pushes) as has_any,
                    array(select m from (select merged_as as commit, id as pass, written_as from fleetrender.pushes
                                         where merged_as is not null and merged_path = $2 order by created_at desc limit 1000) m) as merges
             from (select array(select commit from fleetrender.adopted_commits where target = $1)) commits (adopted)",
        );
        self.record(select.bind(target.as_str()).bind(self.storable(path)))
            .await
    }

    pub async fn position(&mut self, key: &Key, address: &Address) -> Result<Position> {
        let select = records(
            "with found (head, lineage, is_same_branch, database_id) as (
                 select id, lineage, place = $4, database_id from fleetrender.pushes where id = $1
                 union all
                 (select pass, lineage, true, database_id from fleetrender.adopted_commits
                  where target = $5 and commit = $2 order by id desc limit 1)
                 union all
                 select last_push, last_lineage, true, null from fleetrender.slots
                 where $3 and slot = 'helm_render' and last_place = $4
             )
             select coalesce(database_id = fleetrender.database_id(), false) as is_known, head,
                    not exists (select from fleetrender.pushes where id = head and not has_landed) as is_settled,
                    case when is_same_branch then lineage else $5 end as lineage,
                    case when not is_same_branch then lineage end as forked_from
             from (select) one left join found on true",
        );
        let (pass, commit) = match key {
            Key::Pass(pass) => (Some(pass.as_str()), None),
            Key::Adopted(commit) => (None, Some(commit)),
            Key::Nothing | Key::LastSuccess => (None, None),
        };
        let select = select.bind(pass).bind(commit).bind(*key == Key::LastSuccess);
        self.record(select.bind(address.branch.as_str()).bind(address.target.as_str()))
            .await
    }

    /// Also returns the time at which it ends, which is now.
    pub async fn window(&mut self, position: &Position, length: Duration) -> Result<(Window, Timestamp)> {
        #[derive(Deserialize)]
        struct Row {
            #[serde(flatten)]
            window: Window,
            now: Timestamp,
        }
        let select = records(
            "with recursive recent as (
                 select * from fleetrender.pushes where id = $1 and created_at > now() - make_interval(secs => $2)
                 union all
                 select p.* from recent r, lateral (select * from fleetrender.pushes where id = r.previous limit 1) p
                 where p.created_at > now() - make_interval(secs => $2)
             )
             select array(select unnest(disrupted) from recent) as disrupted, array(select unnest(stopped) from recent) as stopped,
                    coalesce(sum(changes), 0) as changes, coalesce(sum(additions), 0) as additions,
                    coalesce((array_agg(fleet_before order by created_at))[1], 0) as fleet_at_start, now()
             from recent",
        );
        let head = position.head.as_ref().map(PassId::as_str);
        let row: Row = self.record(select.bind(head).bind(length.as_secs_f64())).await?;
        Ok((row.window, row.now))
    }

    /// How many of our last ten commits to the branch put right somebody's edit.
    pub async fn corrections(&mut self, branch: &BranchId) -> Result<Corrections> {
        let select = records(
            "select count(*) filter (where correction = 'format') as of_format,
                    count(*) filter (where correction = 'values' and created_at > now() - interval '1 hour') as of_values
             from (select * from fleetrender.pushes where place = $1 and has_landed order by created_at desc limit 10) last",
        );
        self.record(select.bind(branch.as_str())).await
    }

    /// What these tenants had before each of their changes within the window.
    pub async fn befores(
        &mut self,
        position: &Position,
        length: Duration,
        tenants: &[&TenantId],
        in_review: &[TenantId],
    ) -> Result<HashMap<TenantId, Vec<Before>>> {
        let mut befores: HashMap<TenantId, Vec<Before>> = HashMap::new();
        let Some(head) = position.head.as_ref().filter(|_| !tenants.is_empty()) else {
            return Ok(befores);
        };
        // For the tenants `in_review`, the window ends where their wait began.
        let select = query(
            "with recursive waits as (
                 select tenant, row_since from fleetrender.unmerged where tenant = any ($4)
             ), horizon (at) as (
                 select least(now(), (select min(row_since) from waits)) - make_interval(secs => $2)
             ), recent as (
                 select id, previous, created_at from fleetrender.pushes where id = $1 and created_at > (table horizon)
                 union all
                 select p.id, p.previous, p.created_at from recent r, lateral (select * from fleetrender.pushes where id = r.previous limit 1) p
                 where p.created_at > (table horizon)
             )
             select t.tenant, values_before, state_before
             from fleetrender.push_tenants t join recent on recent.id = t.push collate \"default\"
             left join waits on waits.tenant = t.tenant collate \"default\"
             where t.tenant = any ($3) and created_at > coalesce(row_since, now()) - make_interval(secs => $2)",
        );
        let tenants = Vec::from_iter(tenants.iter().map(|tenant| tenant.as_str()));
        let select = select.bind(head.as_str()).bind(length.as_secs_f64()).bind(tenants);
        let select = select.bind(Vec::from_iter(in_review.iter().map(TenantId::as_str)));
        for (tenant, values, state) in self.all::<(String, String, String)>(select).await? {
            let before = Before {
                values: Fingerprint::new(values),
                state: state.into(),
            };
            befores.entry(TenantId::new(&tenant)).or_default().push(before);
        }
        Ok(befores)
    }
}

impl LeasedTx {
    /// Stores a pass before its push, so that whoever finds the commit also finds what it did.
    pub async fn propose(&mut self, address: &Address, position: &Position, proposal: &Proposal<'_>) -> Result<()> {
        // Earlier pushes that were not seen to land may still do so, for a day. They need only their spending for that.
        let insert = query(
            "with unlanded as (
                 select id, created_at from fleetrender.pushes
                 where not has_landed and id is distinct from $2 and id not in (select push from fleetrender.review_heads)
             ), refused as (
                 delete from fleetrender.pushes where id = any (array(select id from unlanded where created_at < now() - interval '1 day'))
             ), their_tenants as (
                 delete from fleetrender.push_tenants where push = any (array(select id from unlanded))
             )
             insert into fleetrender.pushes (id, previous, place, lineage, disrupted, stopped, changes, additions, fleet_before, counts, unlogged,
                                             correction)
             values ($1, (select case when counts then id else previous end from fleetrender.pushes where id = $2), $3, $4,
                     nullif($5, '{}'::text[]), nullif($6, '{}'::text[]), $7, $8, $9, $10, $11, $12)",
        );
        let Proposal { pass, plan, render, .. } = proposal;
        let spending = &plan.spending;
        let resizes_fleet = render.tally.added != render.tally.removed;
        // The chain skips the passes that have nothing for the guard, so that it stays short in a busy fleet.
        let counts = *spending != Spending::default() || resizes_fleet || !plan.befores.is_empty();
        let insert = insert
            .bind(pass.as_str())
            .bind(position.head.as_ref().map(PassId::as_str))
            .bind(address.branch.as_str())
            .bind(position.lineage.as_str())
            .bind(Vec::from_iter(spending.disrupted.iter().map(TenantId::as_str)))
            .bind(Vec::from_iter(spending.stopped.iter().map(TenantId::as_str)))
            .bind(spending.changes as i64)
            .bind(spending.additions as i64)
            .bind(plan.fleet_before as i64)
            .bind(counts)
            .bind(render.as_row(self))
            .bind(proposal.correction.map(Correction::as_str));
        self.run(insert).await?;

        for befores in plan.befores.chunks(CHUNK) {
            let insert = query(
                "insert into fleetrender.push_tenants (push, tenant, values_before, state_before)
                 select $1, * from unnest($2, $3, $4)",
            )
            .bind(pass.as_str())
            .bind(Vec::from_iter(befores.iter().map(|(tenant, _)| tenant.as_str())))
            .bind(Vec::from_iter(befores.iter().map(|(_, before)| before.values.as_str())))
            .bind(Vec::from_iter(befores.iter().map(|(_, before)| &*before.state)));
            self.run(insert).await?;
        }
        Ok(())
    }

    /// Notes that a pass's commit is on the branch. For the pass itself, which then logs how it went.
    pub async fn mark_landed(&mut self, pass: &PassId) -> Result<()> {
        self.mark(pass, false).await
    }

    /// From here `fleetrender.changes` shows the commit. One that is found late was pushed about when it was proposed.
    async fn mark(&mut self, pass: &PassId, is_late: bool) -> Result<()> {
        let mark = query(
            "with shown as (
                 update fleetrender.change_commits
                 set published_at = case when $2 then proposed_at else clock_timestamp() end, served_requests = null, served_merges = null
                 where push = $1 and published_at is null
             )
             update fleetrender.pushes set has_landed = true, unlogged = null where id = $1",
        );
        self.run(mark.bind(pass.as_str()).bind(is_late)).await.map(drop)
    }

    /// The same for a commit whose own pass could not. It is logged as that pass proposed it, exactly once.
    pub async fn settle_late(&mut self, pass: &PassId) -> Result<()> {
        self.forget_recorded_writers(pass).await?;
        self.log_landing(pass).await
    }

    pub(super) async fn log_landing(&mut self, pass: &PassId) -> Result<()> {
        let select = query(
            "select unlogged || jsonb_build_object('ended_at', created_at) from fleetrender.pushes
             where id = $1 and unlogged is not null for update",
        );
        if let Some((row,)) = self.optional(select.bind(pass.as_str())).await? {
            self.insert_render(row).await?;
        }
        self.mark(pass, true).await
    }

    /// A squash hides the passes behind it but keeps what they did, so the window goes on from the last one.
    pub async fn adopt(&mut self, address: &Address, commit: &str, position: &Position) -> Result<()> {
        let adopt = query(
            "with adopted as (
                 insert into fleetrender.adopted_commits (target, commit, lineage, pass)
                 values ($1, $2, $3, coalesce($4, (select last_push from fleetrender.slots where slot = 'helm_render' and last_place = $5)))
                 returning id
             )
             delete from fleetrender.adopted_commits where id <= (select id - 200 from adopted)",
        )
        .bind(address.target.as_str())
        .bind(commit)
        .bind(position.lineage.as_str())
        .bind(position.head.as_ref().map(PassId::as_str))
        .bind(address.branch.as_str());
        self.run(adopt).await.map(drop)
    }

    /// The branch may be wound back to an old commit, so ids are kept for 90 days, and the newest 1,000 for ever.
    /// So is the newest of each branch. The tenants that a pass hit go sooner. The extra day is for a longer window.
    pub async fn prune_journal(&mut self, window: Duration) -> Result<()> {
        let prune = query(
            "with old as (
                 update fleetrender.pushes set disrupted = null, stopped = null
                 where (disrupted is not null or stopped is not null)
                   and created_at < now() - make_interval(secs => $1) - interval '1 day'
             )
             delete from fleetrender.push_tenants t
             where (select created_at from fleetrender.pushes where id = t.push collate \"default\") < now() - make_interval(secs => $1)
               and not exists (select from fleetrender.unmerged u where u.tenant = t.tenant collate \"default\")",
        );
        self.run(prune.bind(window.as_secs_f64())).await?;
        let prune = query(
            "delete from fleetrender.pushes
             where created_at < now() - greatest(interval '90 days', make_interval(secs => $1) + interval '1 day')
               and id not in (select id from fleetrender.pushes order by created_at desc limit 1000)
               and id not in (select distinct on (place, lineage) id from fleetrender.pushes where has_landed
                              order by place, lineage, created_at desc)
               and id not in (select pass from fleetrender.adopted_commits where pass is not null
                              union select last_push from fleetrender.slots where last_push is not null)",
        );
        self.run(prune.bind(window.as_secs_f64())).await.map(drop)
    }
}
