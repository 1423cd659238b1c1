//! The tests that hold for either layout, run again with a file for each tenant.

use std::process::Command;
use std::time::Duration;

use crate::support::Process;

const SHARED: &[&str] = &[
    "answers::",
    "bad_rows::",
    "chaos::",
    "commit_messages::",
    "failures::",
    "git_hosting::bots::",
    "git_hosting::branch::",
    "git_hosting::drift::",
    "guard::",
    "history::",
    "incremental::",
    "journal::",
    "layered_fleet::",
    "leaving::",
    "queue::",
    "races::",
    "replicas::",
    "rollouts::",
    "tenant_policy::",
];

/// One or two of each feature.
const QUICK: &[&str] = &[
    "git_hosting::drift::",
    "guard::namespaces::",
    "history::record::",
    "layered_fleet::a_broken_layer",
    "leaving::grace::",
    "leaving::moves::the_old_place_serves",
    "rollouts::entries::",
    "rollouts::health::a_sick_neighbour",
    "tenant_policy::tenants_inherit",
];

/// These are about batches, or spell out a batch's file. The tests beside this file stand in for them.
const ONLY_FOR_BATCHES: &[&str] = &[
    "answers::doctor::it_leads_from_an_empty_database",
    "answers::why::it_follows_a_change",
    "bad_rows::a_held_tenant_keeps_its_entry_and_place",
    "bad_rows::each_kind_of_bad_row",
    "guard::accidents::an_id_like_a_path",
    "guard::approve::keep_missing_releases_moves",
    "guard::bad_rows::an_entry_that_fails_the_schema",
    "guard::budgets::removals_and_every_kind_of_move",
    "guard::diff::it_shows_each_tenant",
    "guard::diff::json_names_each_change",
    "guard::pause::a_change_that_is_rolled_back",
    "guard::unreadable::",
    "incremental::cache::a_repacked_cache",
    "layered_fleet::the_scaffolds_example",
    "leaving::charts::",
    "leaving::placing::",
    "rollouts::health::a_neighbours_refused_object",
];

fn run_with_a_file_for_each_tenant(filters: &[&str]) {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    // Their long forms have been run once already.
    tests
        .env("TEST_LAYOUT", "tenant")
        .env_remove("SLOW_TESTS")
        .args(filters);
    for name in ONLY_FOR_BATCHES {
        tests.args(["--skip", name]);
    }
    let output = Process::spawn(&mut tests).wait_within(Duration::from_secs(3600));
    for filter in filters {
        output.success().prints(&format!("test {filter}"));
    }
}

#[test]
fn a_test_or_two_of_each_feature_pass() {
    run_with_a_file_for_each_tenant(QUICK);
}

#[test]
#[ignore = "slow: scripts/test --full runs it"]
fn all_the_shared_tests_pass() {
    run_with_a_file_for_each_tenant(SHARED);
}
