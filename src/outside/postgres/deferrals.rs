//! Changes that wait for a time or a condition. People see them as scheduled.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use sqlx::query;

use super::transaction::{CHUNK, records};
use super::{LeasedTx, ReadTx, Time};
use crate::core::plan::{Deferral, StoredDeferral};
use crate::core::tenant::{Redaction, TenantId};
use crate::support::error::Result;
use crate::support::sharing::shared;

/// A deferral as people see it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DeferralRow {
    pub reason: String,
    pub until: Option<Time>,
    pub action: String,
    pub detail: String,
    pub since: Time,
}

impl ReadTx {
    pub async fn stored_deferrals(&mut self) -> Result<HashMap<TenantId, StoredDeferral>> {
        #[derive(Deserialize)]
        struct Row {
            tenant: TenantId,
            #[serde(flatten)]
            deferral: StoredDeferral,
        }
        let select = records(
            "select tenant, reason, until, fingerprint, awaits <> 'namespace' as is_for_rollout from fleetrender.deferrals",
        );
        let mut stored = HashMap::new();
        let mut reasons = HashSet::new();
        let add = |Row { tenant, mut deferral }| {
            deferral.reason = shared(&mut reasons, deferral.reason);
            stored.insert(tenant, deferral);
        };
        self.each_record(select, add).await?;
        Ok(stored)
    }

    pub async fn deferral(&mut self, tenant: &TenantId) -> Result<Option<DeferralRow>> {
        let select = records("select * from fleetrender.deferrals where tenant = $1");
        Ok(self.records(select.bind(tenant.as_str())).await?.pop())
    }
}

impl LeasedTx {
    pub async fn store_deferrals(&mut self, deferrals: &[&Deferral], redaction: &Redaction) -> Result<()> {
        let encoding = self.session.encoding;
        for deferrals in deferrals.chunks(CHUNK) {
            let column = |value: &dyn Fn(&Deferral) -> String| Vec::from_iter(deferrals.iter().map(|it| value(it)));
            let namespaces = || deferrals.iter().map(|it| it.awaits.namespace());
            let store = query(
                "insert into fleetrender.deferrals (tenant, reason, until, action, detail, cluster, namespace, fingerprint, awaits)
                 select * from unnest($1, $2, $3::timestamptz[], $4, $5, $6, $7, $8, $9)
                 on conflict (tenant) do update
                 set (reason, until, action, detail, cluster, namespace, fingerprint, awaits) = (excluded.reason, excluded.until,
                      excluded.action, excluded.detail, excluded.cluster, excluded.namespace, excluded.fingerprint, excluded.awaits)",
            )
            .bind(column(&|it| it.change.tenant.as_str().into()))
            .bind(Vec::from_iter(deferrals.iter().map(|it| &*it.reason)))
            .bind(Vec::from_iter(deferrals.iter().map(|it| it.until.map(|until| until.to_string()))))
            .bind(column(&|it| it.change.action.as_str().into()))
            .bind(column(&|it| encoding.storable(&it.change.describe(redaction))))
            .bind(Vec::from_iter(namespaces().map(|it| it.map(|it| it.cluster.as_str()))))
            .bind(Vec::from_iter(namespaces().map(|it| it.map(|it| &*it.name))))
            .bind(column(&|it| it.change.fingerprint().as_str().into()))
            .bind(Vec::from_iter(deferrals.iter().map(|it| it.awaits.as_str())));
            self.run(store).await?;
        }
        Ok(())
    }

    pub async fn end_deferrals(&mut self, tenants: &[TenantId]) -> Result<()> {
        if !tenants.is_empty() {
            let tenants = Vec::from_iter(tenants.iter().map(TenantId::as_str));
            self.run(query("delete from fleetrender.deferrals where tenant = any ($1)").bind(tenants))
                .await?;
        }
        Ok(())
    }

    /// Asks for a pass for each tenant that waits for a namespace that has become free.
    pub async fn request_freed_deferrals(&mut self) -> Result<()> {
        let request = query(
            "insert into fleetrender.requests (tenant, operation)
             select tenant, 'DUE' from fleetrender.deferrals d
             where until is null and awaits = 'namespace'
               and not exists (select from fleetrender.vacancies v
                               where (v.cluster, v.namespace) = (d.cluster, d.namespace) and v.tenant <> d.tenant)
               and not exists (select from fleetrender.departures l
                               where (l.cluster, l.namespace) = (d.cluster, d.namespace) and l.tenant <> d.tenant)
               and not exists (select from fleetrender.requests r where r.slot = 'helm_render' and r.tenant = d.tenant)
               and not exists (select from fleetrender.requests r where r.slot = 'helm_render' and r.tenant is null)",
        );
        if self.run(request).await? > 0 {
            self.wake().await?;
        }
        Ok(())
    }
}
