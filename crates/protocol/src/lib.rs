//! What `rosetta-mock` and `rosetta-loadtest` share: the server's options, its answers about
//! itself, and the names of strategies and causes. It uses neither SQLite nor Tokio.
//!
//! The Rust items serve only those two programs, and may change in any release.

mod cause;
mod chunk;
pub mod disabled_parts;
mod disk;
pub mod duration;
pub mod ledger;
mod limits;
pub mod options;
pub mod os;
mod pragmas;
pub mod script;
pub mod sql_benchmark;
mod strategy;
pub mod telemetry;
pub mod unread;

pub use cause::Cause;
pub use chunk::Chunk;
pub use disabled_parts::DisabledParts;
pub use disk::Disk;
pub use limits::Limits;
pub use pragmas::{Pragma, Pragmas, Profile};
pub use strategy::{Example, Strategy};
