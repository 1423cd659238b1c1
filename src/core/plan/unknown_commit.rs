//! A database that did not publish what the branch holds may not change it unasked.

use super::{Cause, Change, Draft, Ownership};

const REASON: &str = "this database does not know the branch's last commit, so it may be the wrong database, a copy \
    or a restored one; check `fleetrender diff`, then mend the rows or run `fleetrender approve`";

/// A rollout's tenants differ from git as a matter of course. That says nothing against this database.
pub(super) fn is_not_known_to_wait(draft: &Draft<'_>, change: &Change) -> bool {
    let stored = draft.facts.waiting.deferrals().get(&change.tenant);
    !stored.is_some_and(|it| it.is_for_rollout && it.fingerprint == change.fingerprint())
}

pub(super) fn hold_differences(draft: &mut Draft<'_>, is_suspect: fn(&Draft<'_>, &Change) -> bool) {
    // On a branch that is gone there is no entry to keep, and a hold would drop the tenant. `gone_branch` judges that case.
    let has_entries = !draft.published.files().is_empty() || !draft.facts.deleted_by_hand.is_empty();
    let mut held = Vec::new();
    for (tenant, _) in draft.unapproved() {
        // An approval makes the tip known. That must not vouch for the differences that it left out.
        let was_held = draft
            .stored_hold(tenant)
            .is_some_and(|it| it.lasting.contains(&Cause::UnknownCommit));
        let is_unknown = draft.facts.ownership == Ownership::Unknown
            && draft.candidate(tenant).is_some_and(|change| is_suspect(draft, change));
        if is_unknown || (was_held && has_entries) {
            held.push(tenant.clone());
        }
    }
    for tenant in held {
        draft.hold(tenant, Cause::UnknownCommit, REASON.into());
    }
}
