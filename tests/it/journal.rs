//! Every commit that lands is in `history` exactly once, and no other is.

use crate::support::{GitShim, World, assert_contains};

fn recorded(world: &World, column: &str) -> Vec<String> {
    world.db.column(&format!(
        "select {column} from fleetrender.renders where outcome = 'pushed' order by id"
    ))
}

#[track_caller]
fn assert_history_matches_the_branch(world: &World) {
    let landed = Vec::from_iter(world.remote.commits().into_iter().map(|commit| commit.id));
    assert_eq!(recorded(world, "commit"), landed);
}

#[test]
fn a_commit_whose_acknowledgement_fails_is_recorded() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("globex");
    world.db.sql(
        "create function refuse() returns trigger language plpgsql as $$ begin raise 'no room'; end $$;
         create trigger refuse before delete on fleetrender.requests execute function refuse()",
    );
    world.run(&["render"]).exits(1).says("no room");
    assert_history_matches_the_branch(&world);

    world.db.sql("drop trigger refuse on fleetrender.requests");
    world.render();

    assert_history_matches_the_branch(&world);
    assert_contains(&world.run(&["history"]).stdout, "Add globex");
}

#[test]
fn a_commit_whose_worker_was_killed_is_recorded_by_the_next_one() {
    let mut world = World::published(&["acme"]);
    world.set("lease.duration", "2s");
    world.db.add_tenant("globex");
    let shim = GitShim::default();
    let push = shim.after("push");
    let daemon = world.fleetrender(&["run"]).shim(&shim).daemon();
    push.wait_until_reached();
    daemon.kill();
    push.open();

    world.remote.push_files(&[("README.md", "a person comes in between")]);
    world.db.add_tenant("initech");
    world.render();

    let subjects = ["acme", "globex", "initech"].map(|tenant| format!("Add {tenant} (cluster-0)"));
    assert_eq!(recorded(&world, "summary"), subjects);
}

#[test]
fn a_commit_that_was_refused_is_not_recorded() {
    let world = World::published(&["acme"]);
    world.db.add_tenant("globex");
    world.remote.refuse_pushes("protected branch");
    world.run(&["render"]).exits(1);
    world.remote.accept_pushes();
    world.render();
    assert_history_matches_the_branch(&world);
}
