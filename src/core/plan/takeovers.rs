//! A file for a tenant replaces nothing unasked: neither a person's file, nor a file of the other layout.

use std::cell::LazyCell;
use std::collections::HashMap;

use super::{Cause, Change, Draft};
use crate::core::layout::{self, FilePath};
use crate::core::tenant::{Entry, Layout, TenantId};

/// The words name no file, so that all such tenants are listed together.
const FOREIGN: &str = "fleetrender did not write the file that it needs; see what would change in `fleetrender diff`, \
    then run `fleetrender approve` to take that file over";

pub(super) fn hold_unasked(draft: &mut Draft<'_>) {
    let layout = draft.facts.files.layout;
    let is_switching = LazyCell::new(|| is_switching_to(draft, layout));
    let mut held = Vec::new();
    for change in draft.changes().filter(|it| !it.is_approved) {
        let (old, new) = layouts(change);
        let changes_layout = match (old.or_else(|| lost_layout(draft, change)), new) {
            (Some(old), Some(new)) => old != new,
            (None, Some(new)) => new == layout && *is_switching,
            (_, None) => false,
        };
        // The graver of the two is named. A takeover shows in the change itself.
        if changes_layout {
            let old = layout.other();
            let reason = format!(
                "files.layout is {layout}, but the branch has the layout {old}; set it back or, \
                 once Argo CD is ready for the new files, run `fleetrender approve`"
            );
            held.push((change.tenant.clone(), Cause::Layout, reason));
        } else if change.takes_over.is_some() {
            held.push((change.tenant.clone(), Cause::ForeignFile, FOREIGN.to_owned()));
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

/// For a tenant whose values a person has deleted, or replaced with a file of their own.
fn lost_layout(draft: &Draft<'_>, change: &Change) -> Option<Layout> {
    if let Some(layout) = draft
        .facts
        .before_hand_edits
        .get(&change.tenant)
        .and_then(|it| it.main().layout())
    {
        return Some(layout);
    }
    let namespace = &change.old.as_ref()?.main().place.namespace;
    let replaced = draft.published.foreign_file(&FilePath::tenant(namespace));
    replaced.map(|_| Layout::Tenant)
}

/// Whether the branch has tenants, and a person has yet to approve the first of them in this layout.
fn is_switching_to(draft: &Draft<'_>, layout: Layout) -> bool {
    let had_other = |entry: &Entry| entry.main().layout() == Some(layout.other());
    let is_first = |change: &Change| change.is_approved && layouts(change).1 == Some(layout);
    !draft.published.has_layout(layout)
        && (draft.published.has_layout(layout.other()) || draft.facts.before_hand_edits.values().any(had_other))
        && !draft.changes().any(is_first)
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::time::Duration;

    use fastrand::Rng;

    use super::super::simulation::{World, outcome, seeds};
    use super::*;

    const TENANTS: [&str; 4] = ["a", "b", "c", "d"];

    /// Rows change, people write files and approve, the layout is switched, and graces end.
    fn act(random: &mut Rng, world: &mut World, table: &mut BTreeMap<&str, String>) {
        let tenant = random.choice(TENANTS).unwrap();
        let mut pick = |options: &[&'static str]| *random.choice(options).unwrap();
        let (cluster, namespace) = (pick(&["0", "0", "1"]), pick(&["", "", "", "tenant-a"]));
        let row = [cluster, "-", namespace, pick(&["", "stopped"]), pick(&["v1", "v2"])].join(":");
        match random.u8(..12) {
            0..=3 => drop(table.insert(tenant, row)),
            4 => drop(table.remove(tenant)),
            5 | 6 => {
                let path = format!("clusters/cluster-{cluster}/tenants/tenant-{tenant}.yaml");
                let text = format!("theirs: {}", random.u8(..));
                world.git.load(FilePath::parse(&path).unwrap(), None, text.as_bytes());
            }
            7 => world.set_layout(world.facts.files.layout.other()),
            8 => world.let_the_window_pass(),
            _ => world.approve(tenant),
        }
    }

    #[test]
    fn no_history_touches_a_persons_file_or_changes_a_layout_unasked() {
        let (mut taken_over, mut switched) = (0, 0);
        for seed in 0..3 * seeds() {
            let (mut random, mut table) = (Rng::with_seed(seed), BTreeMap::new());
            let mut world = World::in_layout(Layout::Tenant, "");
            world.facts.places.grace = Duration::from_secs(if random.bool() { 900 } else { 0 });
            for _ in 0..60 {
                act(&mut random, &mut world, &mut table);
                let rows = Vec::from_iter(table.iter().map(|(tenant, row)| format!("{tenant}:{row}"))).join(" ");
                let plan = world.plan(&rows);
                let context = format!("seed {seed}: {rows} -> {}", outcome(&plan));
                let edits = plan.edits(&world.git);
                for file in edits.files().filter(|it| world.git.foreign_file(it).is_some()) {
                    let releases_it = |it: &Change| it.is_approved && it.files().any(|own| own == *file);
                    assert!(plan.changes.iter().any(releases_it), "{file}, {context}");
                    taken_over += 1;
                }
                for change in &plan.changes {
                    if let (Some(old), Some(new)) = layouts(change) {
                        assert!(old == new || change.is_approved, "{context}");
                        switched += u64::from(old != new);
                    }
                }
                world.carry_out(&plan);
                let files = |world: &layout::Published| -> BTreeMap<TenantId, _> {
                    let of = |(tenant, entry): (&TenantId, &Entry)| (tenant.clone(), layout::listings(entry));
                    world.tenants().iter().map(of).collect()
                };
                assert_eq!(files(&world.read_back()), files(&world.git), "{context}");
            }
        }
        assert!(
            taken_over > seeds() && switched > seeds(),
            "{taken_over} and {switched}"
        );
    }
}
