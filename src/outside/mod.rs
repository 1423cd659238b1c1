//! One client for each outside system.

pub mod argo;
pub mod git;
pub mod host;
pub mod postgres;
