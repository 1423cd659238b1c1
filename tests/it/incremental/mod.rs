//! One tenant's change costs one tenant's work, and gives what a cold full pass would.

mod cache;
mod columns;
mod equivalence;
mod history;
mod idle;
mod indexes;

use crate::support::World;

/// The types of `tenant` that a pass can filter by.
const KEY_TYPES: [&str; 3] = ["text", "integer", "uuid"];

/// SQL for the id that a number stands for.
fn id(key_type: &str, number: impl std::fmt::Display) -> String {
    match key_type {
        "text" => format!("('t' || {number})"),
        // Some are negative.
        "integer" => format!("({number} - 5)"),
        _ => format!("md5({number}::text)::uuid"),
    }
}

/// No timer makes a pass, so each one answers what the test did.
fn without_timers(mut world: World) -> World {
    for timer in [
        "render.poll_interval",
        "render.stale_after",
        "lease.duration",
        "guard.window",
    ] {
        world.set(timer, "1h");
    }
    world
}

fn last_scope(world: &World) -> String {
    world
        .db
        .value("select scope from fleetrender.renders order by id desc limit 1")
}

#[track_caller]
fn assert_no_pass_failed(world: &World) {
    assert_eq!(
        world
            .db
            .column("select error from fleetrender.renders where outcome = 'failed'"),
        [""; 0]
    );
}
