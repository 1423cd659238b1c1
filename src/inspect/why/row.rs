//! What the source says of one tenant now. This is the only part of `why` that reads the user's tables.

use crate::core::compose::{Composer, Explanation, Problem, Want};
use crate::core::layout::Published;
use crate::core::tenant::{Entry, TenantId};
use crate::outside::postgres::Db;
use crate::outside::postgres::source::Scope;
use crate::pass::inputs::current_recipe;
use crate::settings::Settings;
use crate::support::error::{Error, Result};

pub(super) enum Row {
    Good(Entry),
    Bad(Problem),
    Absent(String),
    /// The source's query fails, or the layers can't be fetched.
    Unknown(Error),
}

pub struct RowRead {
    pub(super) row: Row,
    pub(super) explanation: Explanation,
}

impl RowRead {
    pub async fn read(settings: &Settings, db: &Db, id: &str) -> Self {
        Box::pin(read_row(settings, db, id)).await.unwrap_or_else(Self::unknown)
    }

    pub fn unknown(error: Error) -> Self {
        Self {
            row: Row::Unknown(error),
            explanation: Explanation::default(),
        }
    }
}

async fn read_row(settings: &Settings, db: &Db, id: &str) -> Result<RowRead> {
    let mut composer = Composer::new(current_recipe(settings, None).await?);
    if let Some(problem) = composer.recipe().warning() {
        return Err(Error::failed(problem));
    }
    let snapshot = db.snapshot(&settings.query, Scope::Tenant(id), &composer).await?;
    let explain = |json| composer.recipe().explain(json, &settings.redaction);
    let explanation = snapshot.rows.new_rows().last().map(explain).unwrap_or_default();
    let wanted = composer.compose(snapshot.rows, &snapshot.looked_for, &Published::default())?;
    let row = match wanted.tenants().get(&TenantId::bounded(id)) {
        Some(Want::Entry(entry)) => Row::Good(entry.clone()),
        Some(Want::BadRow(row)) => Row::Bad(row.problem.clone()),
        Some(Want::Absent) | None => {
            let mut tx = db.read().await?;
            let absence = if tx.reads_reference(&settings.query).await? {
                tx.absence(id).await?
            } else {
                None
            };
            tx.commit().await?;
            Row::Absent(absence.unwrap_or_else(|| "source.query returns no row for it".into()))
        }
    };
    Ok(RowRead { row, explanation })
}
