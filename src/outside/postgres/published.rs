//! The copy of what git holds, so that people can ask about a tenant without access to git.

use std::collections::{HashMap, HashSet};

use futures_util::TryStreamExt;
use sqlx::postgres::PgRow;
use sqlx::{Row, query};

use super::transaction::{CHUNK, within};
use super::{LeasedTx, ReadTx};
use crate::core::ids::{BranchId, Fingerprint};
use crate::core::layout::{self, Published};
use crate::core::plan::Footprint;
use crate::core::tenant::{ClusterName, Entry, LIVE, Namespace, Place, TenantId};
use crate::support::error::Result;

/// Where the copy and git disagree, as after a hand edit or a push that was not acknowledged.
#[derive(Clone, Debug, Default)]
pub struct CopyGaps {
    /// Tenants whose rows in the copy are missing, wrong or left over.
    pub outdated: Vec<TenantId>,
    /// Those that git no longer has in their namespace. Empty if the copy is of another branch or folder.
    pub lost: HashMap<TenantId, Footprint>,
}

impl ReadTx {
    pub async fn copy_gaps(&mut self, published: &Published, branch: &BranchId) -> Result<CopyGaps> {
        let select = query(
            "select tenant, fingerprint, cluster, batch, namespace, state,
                    exists (select from fleetrender.slots where slot = 'helm_render' and last_place = $1) as is_of_this_branch
             from fleetrender.published",
        );
        let mut gaps = CopyGaps::default();
        let mut copied: HashSet<&TenantId> = HashSet::new();
        let comparing = async {
            let mut rows = select.bind(branch.as_str()).fetch(&mut self.connection);
            while let Some(row) = rows.try_next().await? {
                let tenant: &str = row.try_get("tenant")?;
                let in_git = published.tenants().get_key_value(tenant);
                copied.extend(in_git.map(|(tenant, _)| tenant));
                let fingerprint: &str = row.try_get("fingerprint")?;
                if in_git.is_some_and(|(_, entry)| layout::fingerprint(entry).as_str() == fingerprint) {
                    continue;
                }
                let footprint = footprint(&row)?;
                let is_in_place = in_git.is_some_and(|(_, entry)| entry.has_namespace(&footprint.place.namespace));
                if !is_in_place && row.try_get("is_of_this_branch")? {
                    gaps.lost.insert(TenantId::new(tenant), footprint);
                }
                gaps.outdated.push(TenantId::new(tenant));
            }
            Ok(())
        };
        within(self.timeout, comparing).await?;
        gaps.outdated.extend(
            published
                .tenants()
                .keys()
                .filter(|tenant| !copied.contains(tenant))
                .cloned(),
        );
        Ok(gaps)
    }
}

fn footprint(row: &PgRow) -> sqlx::Result<Footprint> {
    let namespace = Namespace {
        cluster: ClusterName::new(row.try_get("cluster")?),
        name: row.try_get::<&str, _>("namespace")?.into(),
    };
    let batch = row.try_get::<Option<i64>, _>("batch")?.map(i64::unsigned_abs);
    Ok(Footprint {
        fingerprint: Fingerprint::new(row.try_get::<&str, _>("fingerprint")?),
        place: Place::stored(namespace, batch),
        is_live: row.try_get::<&str, _>("state")? == LIVE,
    })
}

impl LeasedTx {
    /// Brings the rows of these tenants up to date. An entry that has not changed keeps its commit.
    /// Call it while the requests are still there.
    pub async fn copy_published(&mut self, tenants: &[(&TenantId, Option<&Entry>)], commit: &str) -> Result<()> {
        for tenants in tenants.chunks(CHUNK) {
            let entries = || tenants.iter().map(|(_, entry)| *entry);
            let column = |value: fn(&Entry) -> &str| Vec::from_iter(entries().map(|entry| entry.map(value)));
            let batches = entries().map(|entry| i64::try_from(entry?.main().place.batch?).ok());
            let fingerprints = Vec::from_iter(entries().map(|entry| entry.map(layout::fingerprint)));
            let of_present = |entry: &Entry| {
                (entry.placements().len() > 1).then(|| layout::fingerprint(&entry.present(entry.cluster())))
            };
            let present = Vec::from_iter(entries().map(|entry| entry.and_then(of_present)));
            let copy = query(
                "with given (tenant, cluster, batch, namespace, state, fingerprint, present_fingerprint) as (
                     select * from unnest($1, $2, $3, $4, $5, $6, $8)
                 ), gone as (
                     delete from fleetrender.published where tenant = any (array(select tenant from given where cluster is null))
                     returning tenant, cluster, batch
                 ), leaving as (
                     insert into fleetrender.removals (tenant, cluster, batch, commit)
                     select *, $7 from gone where exists (select from fleetrender.tracker)
                 ), asked as (
                     select tenant, min(requested_at) as since from fleetrender.requests where slot = 'helm_render' group by tenant
                 )
                 insert into fleetrender.published (tenant, cluster, batch, namespace, state, fingerprint, present_fingerprint, commit, requested_at)
                 select given.*, $7, least(since, (select since from asked where tenant is null)) from given left join asked using (tenant)
                 where cluster is not null
                   and fingerprint is distinct from (select fingerprint from fleetrender.published where tenant = given.tenant)
                 on conflict (tenant) do update
                 set (cluster, batch, namespace, state, fingerprint, commit, published_at, requested_at) = (excluded.cluster, excluded.batch,
                      excluded.namespace, excluded.state, excluded.fingerprint, excluded.commit, excluded.published_at, excluded.requested_at),
                     present_fingerprint = excluded.present_fingerprint",
            )
            .bind(Vec::from_iter(tenants.iter().map(|(tenant, _)| tenant.as_str())))
            .bind(column(|entry| entry.main().place.cluster().as_str()))
            .bind(Vec::from_iter(batches))
            .bind(column(|entry| &entry.main().place.namespace.name))
            .bind(column(|entry| &entry.main().state))
            .bind(Vec::from_iter(fingerprints.iter().map(|it| it.as_ref().map(Fingerprint::as_str))))
            .bind(commit)
            .bind(Vec::from_iter(present.iter().map(|it| it.as_ref().map(Fingerprint::as_str))));
            self.run(copy).await?;
        }
        Ok(())
    }
}
