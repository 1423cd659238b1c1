//! RFC 6902 and strategic merge patches. Pure.
//!
//! Errors name a path and a fix, and never a value, since the document may be a secret.

mod declared;
pub mod json;
mod keyed;
pub mod manifests;
pub mod schema;
pub mod strategic;
#[cfg(test)]
mod tests;
