//! fleetrender renders tenants in Postgres into the Helm values that Argo CD syncs.
//! `docs/architecture.md` has the map of these rooms.

mod cli;
mod core;
mod daemon;
mod delivery;
mod gitops;
mod inspect;
mod outside;
mod pass;
mod provision;
mod rollout;
mod settings;
#[cfg(test)]
#[path = "../tests/it/support/skip.rs"]
mod skip;
mod support;
mod values;
mod worker;

use std::process::ExitCode;

use support::process;

fn main() -> ExitCode {
    process::memory::use_one_arena();
    run()
}

// A pass computes on this thread, so the workers stay free to renew the lease and answer probes.
#[tokio::main(worker_threads = 2)]
async fn run() -> ExitCode {
    let result = if process::init::is_pid_one() {
        process::init::supervise().await
    } else {
        cli::run().await
    };
    result.unwrap_or_else(|error| cli::report(&error))
}
