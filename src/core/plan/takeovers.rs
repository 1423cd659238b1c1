//! A file for a tenant replaces nothing unasked: neither a person's file, nor a file of the other layout.

use std::collections::HashMap;

use super::{Cause, Change, Draft};
use crate::core::layout::{self, FilePath};
use crate::core::tenant::{Layout, TenantId};

/// The words name no file, so that all such tenants are listed together.
const FOREIGN: &str = "fleetrender did not write the file that it needs; see what would change in `fleetrender diff`, \
    then run `fleetrender approve` to take that file over";

pub(super) fn hold_unasked(draft: &mut Draft<'_>) {
    let layout = draft.facts.files.layout;
    let mut is_switching = None;
    let mut held = Vec::new();
    for change in draft.changes().filter(|it| !it.is_approved) {
        // Without values in git, a tenant has no layout of its own to go by.
        let mut joins_a_switch = || *is_switching.get_or_insert_with(|| is_switching_to(draft, layout));
        let changes_layout = match layouts(change) {
            (Some(old), Some(new)) => old != new,
            (None, Some(new)) => new == layout && (joins_a_switch() || is_still_waiting(draft, change, layout)),
            (_, None) => false,
        };
        if change.takes_over.is_some() {
            held.push((change.tenant.clone(), Cause::ForeignFile, FOREIGN.to_owned()));
        } else if changes_layout {
            let old = layout.other();
            let reason = format!(
                "files.layout is {layout}, but the branch has the layout {old}; set it back or, \
                 once Argo CD is ready for the new files, run `fleetrender approve`"
            );
            held.push((change.tenant.clone(), Cause::Layout, reason));
        }
    }
    for (tenant, cause, reason) in held {
        draft.hold(tenant, cause, reason);
    }
}

/// Of its present place, before and after.
fn layouts(change: &Change) -> (Option<Layout>, Option<Layout>) {
    let (old, new) = change.present();
    let [old, new] = [old, new].map(|entry| entry?.main().layout());
    (old, new)
}

/// Whether the branch has tenants, and a person has yet to approve the first of them in this layout.
fn is_switching_to(draft: &Draft<'_>, layout: Layout) -> bool {
    !draft.published.has_layout(layout) && draft.published.has_layout(layout.other())
}

/// Approving one tenant does not release the newcomers that were held beside it.
fn is_still_waiting(draft: &Draft<'_>, change: &Change, layout: Layout) -> bool {
    let stored = draft.stored_hold(&change.tenant);
    stored.is_some_and(|it| it.cause == Cause::Layout) && draft.published.has_layout(layout.other())
}

/// A hand edit can put two tenants in one namespace. A file of that name has room for only one.
pub(super) fn hold_second_tenants(draft: &mut Draft<'_>) {
    let mut taken: HashMap<FilePath, &TenantId> = HashMap::new();
    let mut held = Vec::new();
    for change in draft.changes().filter(|it| layouts(it).1 == Some(Layout::Tenant)) {
        for file in change.new.iter().flat_map(layout::files_of) {
            let has_it = |entry: Option<&_>| entry.is_some_and(|entry| layout::listing_in(entry, &file).is_some());
            if file.is_networking() || has_it(change.old.as_ref()) {
                continue;
            }
            let stays = |tenant: &&TenantId| draft.candidate(tenant).is_none_or(|it| has_it(it.new.as_ref()));
            let in_git = draft.published.tenants_in(&file).iter().find(stays);
            match in_git.or(taken.get(&file).copied()) {
                Some(other) => {
                    let reason = format!("{file} is the file of {other}; give one of them another namespace");
                    held.push((change.tenant.clone(), reason));
                }
                None => drop(taken.insert(file, &change.tenant)),
            }
        }
    }
    for (tenant, reason) in held {
        draft.hold(tenant, Cause::BadRow, reason);
    }
}
