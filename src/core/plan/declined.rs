//! A change that a reviewer has said no to is held, until its row changes or a person approves it.

use std::collections::HashMap;

use super::{Cause, Change, Draft};
use crate::core::ids::Fingerprint;
use crate::core::tenant::TenantId;

/// The changes of a review that has just ended. Later plans know them by their holds.
#[derive(Clone, Default)]
pub struct Declined {
    pub changes: HashMap<TenantId, Fingerprint>,
    /// Where people can see the review.
    pub address: String,
}

pub(super) fn hold(draft: &mut Draft<'_>) {
    let unapproved = draft.changes().filter(|change| !change.is_approved);
    let held = unapproved.filter_map(|change| Some((change.tenant.clone(), reason(draft, change)?)));
    for (tenant, reason) in Vec::from_iter(held) {
        draft.hold(tenant, Cause::Declined, reason);
    }
}

/// None if nobody has declined exactly this change.
fn reason(draft: &Draft<'_>, change: &Change) -> Option<String> {
    let is_same = |declined: Option<&Fingerprint>| declined.is_some_and(|it| *it == change.fingerprint());
    let Declined { changes, address } = &draft.facts.declined;
    if is_same(changes.get(&change.tenant)) {
        return Some(format!(
            "a person closed {address} without merging it; change the rows, or run `fleetrender approve` to propose it again"
        ));
    }
    let stored = draft.stored_hold(&change.tenant)?;
    (stored.cause == Cause::Declined && is_same(stored.fingerprint.as_ref())).then(|| stored.reason.clone())
}
