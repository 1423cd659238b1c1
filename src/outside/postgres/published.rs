//! The copy of what git holds, so that people can ask about a tenant without access to git.

use sqlx::{query, query_as};

use super::Tx;
use super::holds::CHUNK;
use crate::core::fleet::{Entry, LIVE, Published, TenantId};
use crate::core::plan::Footprint;
use crate::support::error::Result;

impl Tx {
    pub async fn copied_tenants(&mut self) -> Result<Vec<TenantId>> {
        let tenants: Vec<(String,)> = self.all(query_as("select tenant from fleetrender.published")).await?;
        Ok(tenants.iter().map(|(tenant,)| TenantId::new(tenant)).collect())
    }

    /// Empty unless the copy is of this branch and folder.
    pub async fn footprints(&mut self, place: &str) -> Result<Vec<Footprint>> {
        let select = query_as(
            "select tenant, fingerprint, cluster, batch, namespace, state from fleetrender.published
             where (select last_place from fleetrender.slots where slot = 'helm_render') = $1",
        );
        type Row = (String, String, String, Option<i64>, String, String);
        let footprint = |(tenant, fingerprint, cluster, batch, namespace, state): Row| {
            let (tenant, batch) = (TenantId::new(&tenant), batch.map(i64::unsigned_abs));
            Footprint {
                tenant,
                fingerprint,
                cluster,
                batch,
                namespace,
                is_live: state == LIVE,
            }
        };
        Ok(self.all(select.bind(place)).await?.into_iter().map(footprint).collect())
    }

    /// Brings the rows of these tenants up to date. An entry that has not changed keeps its commit.
    /// Call it while the requests are still there.
    pub async fn copy_published(&mut self, published: &Published, tenants: &[&TenantId], commit: &str) -> Result<()> {
        for tenants in tenants.chunks(CHUNK) {
            let entries: Vec<Option<&Entry>> = tenants.iter().map(|tenant| published.tenants().get(*tenant)).collect();
            let column = |value: fn(&Entry) -> &str| entries.iter().map(|entry| entry.map(value)).collect::<Vec<_>>();
            let copy = query(
                "with given (tenant, cluster, batch, namespace, state, fingerprint) as (
                     select * from unnest($1, $2, $3, $4, $5, $6)
                 ), gone as (
                     delete from fleetrender.published where tenant = any (array(select tenant from given where cluster is null))
                     returning tenant, cluster, batch
                 ), leaving as (
                     insert into fleetrender.removals (tenant, cluster, batch, commit)
                     select *, $7 from gone where exists (select from fleetrender.tracker)
                 ), asked as (
                     select tenant, min(requested_at) as since from fleetrender.requests where slot = 'helm_render' group by tenant
                 )
                 insert into fleetrender.published (tenant, cluster, batch, namespace, state, fingerprint, commit, requested_at)
                 select given.*, $7, least(since, (select since from asked where tenant is null)) from given left join asked using (tenant)
                 where cluster is not null
                   and fingerprint is distinct from (select fingerprint from fleetrender.published where tenant = given.tenant)
                 on conflict (tenant) do update
                 set (cluster, batch, namespace, state, fingerprint, commit, published_at, requested_at) = (excluded.cluster, excluded.batch,
                      excluded.namespace, excluded.state, excluded.fingerprint, excluded.commit, excluded.published_at, excluded.requested_at)",
            )
            .bind(tenants.iter().map(|tenant| tenant.as_str()).collect::<Vec<_>>())
            .bind(column(|entry| entry.main().file.cluster()))
            .bind(entries.iter().map(|entry| i64::try_from((*entry)?.main().file.batch_number()?).ok()).collect::<Vec<_>>())
            .bind(column(|entry| &entry.main().namespace))
            .bind(column(|entry| &entry.main().state))
            .bind(entries.iter().map(|entry| entry.map(Entry::fingerprint)).collect::<Vec<_>>());
            self.run(copy.bind(commit)).await?;
        }
        Ok(())
    }
}
