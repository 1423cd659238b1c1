//! `fleetrender.unmerged`: the changes that are in the open request, or wait behind it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::json;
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
    pub is_newer: bool,
    pub is_corrected: bool,
    pub is_promoted: bool,
    pub wanted: Option<Fingerprint>,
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
        let select = records(
            "select tenant, fingerprint, is_in_request, ends_hold, is_newer, is_corrected, is_promoted, wanted from fleetrender.unmerged",
        );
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
                let mut fields = json!(row);
                fields["tenant"] = json!(change.tenant);
                fields["action"] = change.action.eventual().as_str().into();
                fields["detail"] = self.storable(&change.describe(redaction)).into();
                fields["later_writers"] = json!(writers);
                fields
            };
            let store = query(
                "insert into fleetrender.unmerged as stored
                     (tenant, fingerprint, is_in_request, ends_hold, is_newer, is_corrected, is_promoted, wanted, action, detail, later_writers)
                 select tenant, fingerprint, is_in_request, ends_hold, is_newer, is_corrected, is_promoted, wanted, action, detail, later_writers
                 from jsonb_populate_recordset(null::fleetrender.unmerged, $1)
                 on conflict (tenant) do update
                 set (fingerprint, is_in_request, ends_hold, is_newer, is_corrected, is_promoted, wanted, action, detail) =
                     (excluded.fingerprint, excluded.is_in_request, excluded.ends_hold, excluded.is_newer, excluded.is_corrected,
                      excluded.is_promoted, excluded.wanted, excluded.action, excluded.detail),
                     row_since = case when stored.wanted is distinct from excluded.wanted then excluded.row_since else stored.row_since end,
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
