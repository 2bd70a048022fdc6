//! The fuzz targets check what the seeded tests check.

#[path = "../tests/support/checks.rs"]
pub mod checks;
#[path = "../tests/support/reference.rs"]
mod reference;
#[path = "../tests/support/strategies.rs"]
pub mod strategies;
