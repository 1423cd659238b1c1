//! `fleetrender.unmerged`: the changes that are in the open request, or wait behind it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sqlx::query;
use sqlx::types::Json;

use crate::core::ids::Fingerprint;
use crate::core::plan::{Change, Name};
use crate::core::tenant::{Redaction, TenantId};
use crate::outside::postgres::transaction::{CHUNK, records};
use crate::outside::postgres::{LeasedTx, ReadTx};
use crate::support::error::Result;

/// A row is written again only if this differs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct UnmergedRow {
    pub fingerprint: Fingerprint,
    pub is_in_request: bool,
    pub ends_hold: bool,
    pub promoted_row: Option<Fingerprint>,
}

impl ReadTx {
    pub async fn unmerged(&mut self) -> Result<HashMap<TenantId, UnmergedRow>> {
        #[derive(Deserialize)]
        struct Row {
            tenant: TenantId,
            #[serde(flatten)]
            row: UnmergedRow,
        }
        let mut rows = HashMap::new();
        let select =
            records("select tenant, fingerprint, is_in_request, ends_hold, promoted_row from fleetrender.unmerged");
        self.each_record(select, |Row { tenant, row }| drop(rows.insert(tenant, row)))
            .await?;
        Ok(rows)
    }
}

impl LeasedTx {
    /// Each comes with its newest writers. They are added to those that are stored.
    pub async fn store_unmerged(
        &mut self,
        changes: &[(&Change, UnmergedRow, Vec<Name>)],
        redaction: &Redaction,
    ) -> Result<()> {
        for changes in changes.chunks(CHUNK) {
            let row = |(change, row, writers): &(&Change, UnmergedRow, Vec<Name>)| {
                serde_json::json!({
                    "tenant": change.tenant,
                    "fingerprint": row.fingerprint,
                    "is_in_request": row.is_in_request,
                    "ends_hold": row.ends_hold,
                    "promoted_row": row.promoted_row,
                    "action": change.action.eventual().as_str(),
                    "detail": self.storable(&change.describe(redaction)),
                    "later_writers": writers,
                })
            };
            let store = query(
                "insert into fleetrender.unmerged as stored (tenant, fingerprint, is_in_request, ends_hold, promoted_row, action, detail, later_writers)
                 select tenant, fingerprint, is_in_request, ends_hold, promoted_row, action, detail, later_writers
                 from jsonb_populate_recordset(null::fleetrender.unmerged, $1)
                 on conflict (tenant) do update
                 set (fingerprint, is_in_request, ends_hold, promoted_row, action, detail) =
                     (excluded.fingerprint, excluded.is_in_request, excluded.ends_hold, excluded.promoted_row, excluded.action, excluded.detail),
                     later_writers = array(select distinct unnest(stored.later_writers || excluded.later_writers) order by 1 limit 100)",
            )
            .bind(Json(Vec::from_iter(changes.iter().map(row))));
            self.run(store).await?;
        }
        Ok(())
    }

    pub async fn end_unmerged(&mut self, tenants: &[&TenantId]) -> Result<()> {
        for tenants in tenants.chunks(CHUNK) {
            let end = query("delete from fleetrender.unmerged where tenant = any ($1)");
            self.run(end.bind(Vec::from_iter(tenants.iter().map(|it| it.as_str()))))
                .await?;
        }
        Ok(())
    }

    /// For when a new head has every change, and its records name their writers.
    pub async fn forget_later_writers(&mut self) -> Result<()> {
        self.script("update fleetrender.unmerged set later_writers = '{}' where later_writers <> '{}'")
            .await
    }

    /// A grace whose end waits for a merge must not ask for pass after pass.
    pub async fn silence_ended_graces(&mut self) -> Result<()> {
        self.script(
            "update fleetrender.departures set is_overdue = true
             where not is_overdue and until <= clock_timestamp() and tenant in (select tenant from fleetrender.unmerged)",
        )
        .await
    }
}
