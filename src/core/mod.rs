//! The rules of the product. Pure: no database, git, disk, network or clock.

pub mod capacity;
pub mod clusters;
pub mod compose;
pub mod ids;
pub mod layout;
pub mod plan;
pub mod review;
pub mod tenant;
