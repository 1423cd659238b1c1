//! The rules of the product. Pure: no database, git, disk, network or clock.

pub mod clusters;
pub mod compose;
pub mod fleet;
pub mod plan;
