//! What must hold of the base and the history after any interleaving.

use std::collections::{BTreeMap, BTreeSet};

use super::Fleet;
use super::hosts::State;
use crate::support::tenants_in;

/// For rows whose versions only grow, and whose ids are never used again.
pub fn no_commit_goes_back(fleet: &Fleet) {
    let mut parent = BTreeMap::new();
    let mut gone = BTreeSet::new();
    for commit in fleet.remote.commits() {
        let now = fleet.versions_at(&commit.id);
        for (tenant, version) in &now {
            assert!(!gone.contains(tenant), "{commit:?} brings back {tenant}");
            let before = parent.get(tenant).unwrap_or(&0);
            assert!(
                version >= before,
                "{commit:?} takes {tenant} from {before} to {version}"
            );
        }
        gone.extend(parent.into_keys().filter(|tenant| !now.contains_key(tenant)));
        parent = now;
    }
}

/// Each merge is known as one, and the history has exactly the tenants that each commit of the base changed.
pub fn the_record_agrees_with_the_host(fleet: &Fleet) {
    let pulls = fleet.host.pulls();
    assert!(
        pulls.iter().any(|pull| pull.state == State::Merged),
        "nothing was merged"
    );
    // Gitea can move the base and never mark the request, when the caller dies. The commits below cover those.
    for pull in pulls.iter().filter(|pull| pull.state == State::Merged) {
        let row = fleet.row(pull).unwrap();
        assert_eq!(row.status, "merged", "{row:?}");
        // Gitea's list does not say who merged.
        assert_eq!(row.merged_by, fleet.host.pull(pull.number).merged_by, "{row:?}");
    }

    let mut parent = BTreeMap::new();
    let mut changed = BTreeSet::new();
    for commit in fleet.remote.commits() {
        let now = tenants_in(&fleet.remote.files_at(&commit.id));
        let differing = now
            .keys()
            .chain(parent.keys())
            .filter(|id| now.get(*id) != parent.get(*id));
        changed.extend(differing.map(|id| vec![commit.id.clone(), id.clone()]));
        parent = now;
    }
    let recorded = BTreeSet::from_iter(fleet.db.sql("select commit, tenant from fleetrender.changes"));
    let disputed: Vec<_> = recorded.symmetric_difference(&changed).collect();
    assert!(
        disputed.is_empty(),
        "the history and the base disagree on {disputed:?}\n{:#?}\n{:#?}",
        fleet.remote.commits(),
        fleet.rows()
    );
}
