//! fleetrender renders tenants in Postgres into the Helm values that Argo CD syncs.
//! `docs/architecture.md` has the map of these rooms.

mod argo;
mod cli;
mod clusters;
mod compose;
mod daemon;
mod db;
mod delivery;
mod demo;
#[cfg(test)]
mod doc_tables;
mod error;
mod fleet;
mod folder;
mod git;
mod hierarchy;
mod http;
mod inspect;
mod layers;
mod pass;
mod patch;
mod plan;
mod process;
mod provision;
mod scaffold;
mod secret;
mod settings;
mod teams;
mod telemetry;
mod template;
mod text;
mod tree;
mod web;
mod worker;
mod yaml;

use std::process::ExitCode;

// A pass computes on this thread, so the workers stay free to renew the lease and answer probes.
#[tokio::main(worker_threads = 2)]
async fn main() -> ExitCode {
    let result = if process::init::is_pid_one() { process::init::supervise().await } else { cli::run().await };
    result.unwrap_or_else(|error| cli::report(&error))
}
