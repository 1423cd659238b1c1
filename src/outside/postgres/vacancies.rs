//! Namespaces that a tenant has left in git, and that may still be in the cluster.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;
use sqlx::query;

use super::transaction::{CHUNK, records};
use super::{LeasedTx, ReadTx};
use crate::core::plan::Vacancy;
use crate::core::tenant::{ClusterName, Namespace, Place, TenantId};
use crate::support::error::Result;

#[derive(Debug, Deserialize)]
pub struct VacancyRow {
    #[serde(flatten)]
    pub namespace: Namespace,
    pub tenant: TenantId,
    pub batch: Option<u64>,
    pub since: Timestamp,
}

impl ReadTx {
    pub async fn all_vacancies(&mut self) -> Result<Vec<VacancyRow>> {
        self.records(records("select * from fleetrender.vacancies")).await
    }

    pub async fn vacancies_of(&mut self, namespaces: &[&Namespace]) -> Result<HashMap<Namespace, Vec<Vacancy>>> {
        let mut vacancies: HashMap<Namespace, Vec<Vacancy>> = HashMap::new();
        if namespaces.is_empty() {
            return Ok(vacancies);
        }
        let select =
            records("select * from fleetrender.vacancies where (cluster, namespace) in (select * from unnest($1, $2))")
                .bind(Vec::from_iter(
                    namespaces.iter().map(|namespace| namespace.cluster.as_str()),
                ))
                .bind(Vec::from_iter(namespaces.iter().map(|namespace| &*namespace.name)));
        for VacancyRow {
            namespace,
            tenant,
            since,
            ..
        } in self.records(select).await?
        {
            vacancies.entry(namespace).or_default().push(Vacancy { tenant, since });
        }
        Ok(vacancies)
    }
}

impl LeasedTx {
    /// Each counts from now, even if it was stored before.
    pub async fn store_vacancies(&mut self, vacated: &[(TenantId, Place)]) -> Result<()> {
        for vacated in vacated.chunks(CHUNK) {
            let places = || vacated.iter().map(|(_, place)| place);
            let store = query(
                "insert into fleetrender.vacancies (tenant, cluster, namespace, batch) select * from unnest($1, $2, $3, $4)
                 on conflict (cluster, namespace, tenant) do update set (batch, since) = (excluded.batch, excluded.since)",
            )
            .bind(Vec::from_iter(vacated.iter().map(|(tenant, _)| tenant.as_str())))
            .bind(Vec::from_iter(places().map(|place| place.cluster().as_str())))
            .bind(Vec::from_iter(places().map(|place| &*place.namespace.name)))
            .bind(Vec::from_iter(places().map(|place| place.batch.and_then(|batch| i64::try_from(batch).ok()))));
            self.run(store).await?;
        }
        Ok(())
    }

    /// For those that Argo CD has applied. One that was stored again meanwhile stays.
    /// So does one that a pass is writing: waiting for it could be a deadlock, and the next round sees it again.
    pub async fn end_vacancies(&mut self, ended: &[&VacancyRow]) -> Result<()> {
        for ended in ended.chunks(CHUNK) {
            let end = query(
                "delete from fleetrender.vacancies where (tenant, cluster, namespace) in (
                     select tenant, cluster, namespace from fleetrender.vacancies
                     where (tenant, cluster, namespace, since) in (select * from unnest($1, $2, $3, $4::timestamptz[]))
                     for update skip locked)",
            )
            .bind(Vec::from_iter(ended.iter().map(|row| row.tenant.as_str())))
            .bind(Vec::from_iter(ended.iter().map(|row| row.namespace.cluster.as_str())))
            .bind(Vec::from_iter(ended.iter().map(|row| &*row.namespace.name)))
            .bind(Vec::from_iter(ended.iter().map(|row| row.since.to_string())));
            self.run(end).await?;
        }
        Ok(())
    }

    /// On clusters that Argo CD does not serve they end by time, as they do without it.
    pub async fn expire_vacancies(&mut self, clusters: &[ClusterName], keep: Duration) -> Result<()> {
        if clusters.is_empty() {
            return Ok(());
        }
        let expire = query(
            "delete from fleetrender.vacancies where ctid = any (array(
                 select ctid from fleetrender.vacancies where cluster = any ($1) and since < now() - make_interval(secs => $2)
                 for update skip locked))",
        );
        let clusters = Vec::from_iter(clusters.iter().map(ClusterName::as_str));
        self.run(expire.bind(clusters).bind(keep.as_secs_f64())).await.map(drop)
    }

    /// Drops those whose tenant has its namespace again, and those that are older than `keep`.
    pub async fn prune_vacancies(&mut self, keep: Option<Duration>) -> Result<()> {
        let prune = query(
            "delete from fleetrender.vacancies v
             where since < now() - make_interval(secs => $1)
                or exists (select from fleetrender.published p
                           where p.tenant = v.tenant and p.cluster = v.cluster and p.namespace = v.namespace)",
        );
        self.run(prune.bind(keep.map(|keep| keep.as_secs_f64())))
            .await
            .map(drop)
    }
}
