//! The guard: what is held, why, and how a person releases it.

mod accidents;
mod approve;
mod bad_rows;
mod budgets;
mod copies;
mod diff;
pub mod fixture;
mod gone_branch;
mod leaders;
mod mass_changes;
mod namespaces;
mod pause;
mod unknown_database;
mod unreadable;
mod way_back;
