//! A database that did not publish what the branch holds may not change it unasked.

use super::{Cause, Draft, Ownership};

const REASON: &str = "this database does not know the branch's last commit, so it may be the wrong database, a copy \
    or a restored one; check `fleetrender diff`, then mend the rows or run `fleetrender approve`";

pub(super) fn hold_differences(draft: &mut Draft<'_>) {
    // On a branch that is gone there is no entry to keep, and a hold would drop the tenant. `gone_branch` judges that case.
    let has_entries = !draft.published.files().is_empty() || !draft.facts.deleted_by_hand.is_empty();
    let mut held = Vec::new();
    for (tenant, _) in draft.unapproved() {
        // An approval makes the tip known. That must not vouch for the differences that it left out.
        let was_held = draft
            .stored_hold(tenant)
            .is_some_and(|it| it.lasting.contains(&Cause::UnknownCommit));
        if draft.facts.ownership == Ownership::Unknown || (was_held && has_entries) {
            held.push(tenant.clone());
        }
    }
    for tenant in held {
        draft.hold(tenant, Cause::UnknownCommit, REASON.into());
    }
}
