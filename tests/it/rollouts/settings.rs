//! Settings that make no sense are refused by name.

use crate::support::{Invocation, Scratch, write_file};

#[test]
fn a_setting_that_makes_no_sense_is_refused_with_its_name_and_the_fix() {
    let home = Scratch::default();
    for (key, value, words) in [
        ("keys", "[state]", "never waits"),
        ("keys", "[image..tag]", "not a path"),
        ("threshold", "-1", "whole number"),
        ("waves", "[50%, 10%]", "must rise"),
        ("waves", "[5, 5, 100%]", "must rise"),
        ("waves", "[0, 100%]", "above zero"),
        ("waves", "[10%, 150%]", "0% to 100%"),
        ("waves", "[0.1, 0.5]", "whole number of tenants, or a share"),
        ("waves", "[]", "expected 1 to 100 waves"),
        ("soak", "-5m", "duration"),
        ("deadline", "0s", "above zero"),
        ("max_failures", "some", "whole number"),
        ("on_failure", "rollback", "halt or revert"),
        ("gate", "delete from errors returning tenant", "must only read"),
        (
            "gate",
            "with d as (delete from errors returning tenant) select * from d",
            "must only read",
        ),
        (
            "gate",
            "with u as ( UPDATE errors set seen = true returning tenant) table u",
            "must only read",
        ),
        ("gate", "select tenant into copy from errors", "must only read"),
        ("gate", "select tenant from errors for update", "must only read"),
        ("gate", "select 1; drop table errors", "more than one statement"),
    ] {
        write_file(&home.join("fleetrender.yaml"), format!("rollout:\n  {key}: {value}\n"));
        let output = Invocation::new(&home, &["rollout", "status"]).run();
        output.exits(2).says(&format!("the setting rollout.{key} ")).says(words);
    }
}

#[test]
fn a_gate_may_mention_writing() {
    let home = Scratch::default();
    let gate = "-- delete from\n select tenant from errors where kind = 'insert into' and last_update > now()";
    let output = Invocation::new(&home, &["rollout", "status"])
        .set("rollout.gate", gate)
        .run();
    output.exits(2).says("database.url is required");
}
