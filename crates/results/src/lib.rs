//! What the load test has measured: `settings` -> `record` -> `analysis` -> `report`.
//!
//! None of it runs during a load, so it is a crate of its own that the build need not optimise.
//! The Rust items serve only `rosetta-loadtest` and the `xtask`, and may change in any release.

pub mod analysis;
pub mod diagnosis;
pub mod files;
pub mod lists;
pub mod record;
pub mod report;
pub mod settings;
pub mod text;
