//! What the database knows of the branch: the passes that committed, what they spent, and how each pass went.

use std::time::Duration;

use sqlx::{query, query_as};

use super::lease::Claim;
use super::{Slot, Tx};
use crate::core::fleet::TenantId;
use crate::core::plan::{Spending, Tally};
use crate::support::error::Result;

/// The newest commit on the branch that speaks for a database.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mark {
    /// One of ours, by the id in its trailer.
    Pass(String),
    /// Somebody else's, by its own id, which a pass found to agree with the rows.
    Adopted(String),
}

/// Where we publish.
pub struct Address {
    /// Names the branch and the folder.
    pub place: String,
    /// Names them with the repository's URL.
    pub target: String,
}

#[derive(Clone, Debug, Default)]
pub struct Standing {
    pub is_known: bool,
    /// The pass that the next one follows.
    pub head: Option<String>,
    /// Names the history, whatever its address is now. Holds are kept under it.
    pub lineage: String,
    /// The lineage of the branch that this one was made from, until this one has a commit of its own.
    pub parent: Option<String>,
    pub spent: Spending,
    pub fleet_at_window_start: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Outcome {
    Pushed,
    Built,
    #[default]
    Unchanged,
    Failed,
}

impl Outcome {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pushed => "pushed",
            Self::Built => "built",
            Self::Unchanged => "unchanged",
            Self::Failed => "failed",
        }
    }
}

/// A row of `fleetrender.renders`.
#[derive(Debug, Default)]
pub struct Render {
    pub reason: &'static str,
    pub is_full: bool,
    pub outcome: Outcome,
    pub commit: Option<String>,
    pub summary: Option<String>,
    pub tally: Tally,
    pub held: usize,
    pub duration: Duration,
    pub error: Option<String>,
    pub answers: Vec<i64>,
}

#[derive(sqlx::FromRow)]
pub struct Answer {
    pub commit: Option<String>,
    pub summary: Option<String>,
    pub error: Option<String>,
}

impl Tx {
    /// The commits that were adopted, and whether any commit at all could be known to this database.
    pub async fn adopted_commits(&mut self, target: &str) -> Result<(Vec<String>, bool)> {
        let select = query_as(
            "select commits, cardinality(commits) > 0 or exists (select from fleetrender.pushes)
             from (select array(select commit from fleetrender.adopted_commits where target = $1)) adopted (commits)",
        );
        self.one(select.bind(target)).await
    }

    /// For a branch with nothing of ours: how it stood at the last success, if that was here. The URL is left out,
    /// since a new one may be somebody's attempt to mend it.
    pub async fn last_standing(&mut self, address: &Address, window: Duration) -> Result<Standing> {
        let select =
            "select last_push, last_lineage from fleetrender.slots where slot = 'helm_render' and last_place = $1";
        let last: Option<(Option<String>, String)> = self.optional(query_as(select).bind(&address.place)).await?;
        let (push, lineage) = last.unwrap_or((None, address.target.clone()));
        Ok(Standing {
            lineage,
            parent: None,
            ..self.standing(push.map(Mark::Pass).as_ref(), address, window).await?
        })
    }

    /// Adds up the window along the chain of passes that are on the branch. A push that was refused,
    /// or was wound back, is not in that chain; one whose worker died before it could say so is.
    pub async fn standing(&mut self, mark: Option<&Mark>, address: &Address, window: Duration) -> Result<Standing> {
        let select = query_as(
            "with recursive head as (
                 select id, lineage, place = $5 as is_ours from fleetrender.pushes where id = $1
                 union all
                 (select pass, lineage, true from fleetrender.adopted_commits where target = $3 and commit = $2 order by id desc limit 1)
             ), recent as (
                 select p.* from fleetrender.pushes p
                 where p.id = (select id from head) and p.created_at > now() - make_interval(secs => $4)
                 union all
                 select p.* from recent r, lateral (select * from fleetrender.pushes where id = r.previous limit 1) p
                 where p.created_at > now() - make_interval(secs => $4)
             )
             select exists (select from head), (select id from head),
                    coalesce((select lineage from head where is_ours), $3), (select lineage from head where not is_ours),
                    array(select unnest(disrupted) from recent), array(select unnest(stopped) from recent),
                    coalesce(sum(changes), 0)::bigint,
                    coalesce((array_agg(fleet_before order by created_at))[1], 0)
             from recent",
        );
        let (pass, commit) = match mark {
            Some(Mark::Pass(id)) => (Some(id), None),
            Some(Mark::Adopted(commit)) => (None, Some(commit)),
            None => (None, None),
        };
        type Row = (
            bool,
            Option<String>,
            String,
            Option<String>,
            Vec<String>,
            Vec<String>,
            i64,
            i64,
        );
        let select = select
            .bind(pass)
            .bind(commit)
            .bind(&address.target)
            .bind(window.as_secs_f64());
        let (is_known, head, lineage, parent, disrupted, stopped, changes, fleet): Row =
            self.one(select.bind(&address.place)).await?;
        let [disrupted, stopped] = [disrupted, stopped].map(|ids| ids.iter().map(|id| TenantId::new(id)).collect());
        let spent = Spending {
            disrupted,
            stopped,
            changes: changes.unsigned_abs(),
        };
        Ok(Standing {
            is_known,
            head,
            lineage,
            parent,
            spent,
            fleet_at_window_start: fleet.unsigned_abs(),
        })
    }

    /// Stores a pass before its push, so that whoever finds the commit also finds what it spent.
    pub async fn record_push(
        &mut self,
        id: &str,
        place: &str,
        standing: &Standing,
        spending: &Spending,
        fleet: [usize; 2],
    ) -> Result<()> {
        let record = query(
            "with head as (
                 update fleetrender.pushes set has_landed = true where id = $2 and not has_landed
             ), refused as (
                 delete from fleetrender.pushes
                 where not has_landed and created_at < now() - interval '1 day' and id is distinct from $2
             )
             insert into fleetrender.pushes (id, previous, disrupted, stopped, changes, fleet_before, counts, lineage, place)
             values ($1, (select case when counts then id else previous end from fleetrender.pushes where id = $2),
                     nullif($3, '{}'::text[]), nullif($4, '{}'::text[]), $5, $6, $7, $8, $9)",
        );
        let [before, after] = fleet;
        let [disrupted, stopped] =
            [&spending.disrupted, &spending.stopped].map(|ids| ids.iter().map(TenantId::as_str).collect::<Vec<_>>());
        let record = record
            .bind(id)
            .bind(&standing.head)
            .bind(disrupted)
            .bind(stopped)
            .bind(spending.changes as i64);
        let counts = *spending != Spending::default() || before != after;
        self.run(
            record
                .bind(before as i64)
                .bind(counts)
                .bind(&standing.lineage)
                .bind(place),
        )
        .await
        .map(drop)
    }

    /// The ids of passes are kept for ever, but not the tenants that they hit.
    pub async fn prune_spending(&mut self, window: Duration) -> Result<()> {
        let prune = query(
            "update fleetrender.pushes set disrupted = null, stopped = null
             where (disrupted is not null or stopped is not null)
               and created_at < now() - make_interval(secs => $1) - interval '1 day'",
        );
        self.run(prune.bind(window.as_secs_f64())).await.map(drop)
    }

    pub async fn mark_landed(&mut self, pass: &str) -> Result<()> {
        self.run(query("update fleetrender.pushes set has_landed = true where id = $1 and not has_landed").bind(pass))
            .await
            .map(drop)
    }

    /// A squash hides the passes behind it but keeps what they did, so the window goes on from the last one.
    pub async fn adopt(&mut self, address: &Address, commit: &str, standing: &Standing) -> Result<()> {
        let adopt = query(
            "with adopted as (
                 insert into fleetrender.adopted_commits (target, commit, lineage, pass)
                 values ($1, $2, $4, coalesce($3, (select last_push from fleetrender.slots where slot = 'helm_render' and last_place = $5)))
                 returning id
             )
             delete from fleetrender.adopted_commits where id <= (select id - 200 from adopted)",
        );
        let adopt = adopt.bind(&address.target).bind(commit).bind(&standing.head);
        self.run(adopt.bind(&standing.lineage).bind(&address.place))
            .await
            .map(drop)
    }

    pub async fn log_render(&mut self, claim: &Claim, render: &Render) -> Result<()> {
        let log = query(
            "with logged as (
                 insert into fleetrender.renders (slot, worker, reason, scope, outcome, commit, summary, error, answers,
                                                  added, changed, stopped, moved, removed, held, duration, started_at)
                 values ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15,
                         make_interval(secs => $16), clock_timestamp() - make_interval(secs => $16))
                 returning id
             )
             delete from fleetrender.renders where id <= (select id - 5000 from logged)",
        );
        let Tally {
            added,
            changed,
            stopped,
            moved,
            removed,
        } = render.tally;
        let scope = (render.outcome != Outcome::Failed).then_some(if render.is_full { "full" } else { "incremental" });
        let log = log
            .bind(claim.slot.as_str())
            .bind(&claim.worker)
            .bind(render.reason)
            .bind(scope);
        let log = log
            .bind(render.outcome.as_str())
            .bind(&render.commit)
            .bind(&render.summary)
            .bind(&render.error)
            .bind(&render.answers);
        let log = log
            .bind(added)
            .bind(changed)
            .bind(stopped)
            .bind(moved)
            .bind(removed)
            .bind(render.held as i64);
        self.run(log.bind(render.duration.as_secs_f64())).await.map(drop)
    }

    /// The pass that served a request of `render`, or else one that began after it and failed.
    pub async fn answer_to(&mut self, slot: Slot, request: i64) -> Result<Option<Answer>> {
        let select = query_as(
            "select commit, summary, error from fleetrender.renders
             where slot = $2
               and ($1 = any (answers) or error is not null and started_at >= (select requested_at from fleetrender.requests where id = $1))
             order by id limit 1",
        );
        self.optional(select.bind(request).bind(slot.as_str())).await
    }
}
