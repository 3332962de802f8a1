//! Ways of calling SQLite from async Rust, behind one interface. The crate knows no tables and no
//! HTTP.
//!
//! To keep a comparison fair, a strategy is handed a finished [`Call`], and connections set up by
//! [`ConnectionSettings`]. The strategy decides where the call runs and how its caller waits.

mod call;
mod connection;
mod db;
pub mod disk;
mod error;
mod executor;
mod files;
mod library;
mod location;
mod opener;
pub mod pause;
mod pragmas;
mod scripted;
mod strategies;
mod timing;
mod tracker;

pub use call::{Call, Chunks, Outcome, ResultSize, Rows, Statement};
pub use connection::{ConnectionSettings, OnOpen};
pub use db::{Db, Timing};
pub use error::DbError;
pub use location::Location;
pub use opener::Opener;
use rosetta_protocol::disabled_parts;
pub use rosetta_protocol::{Cause, Limits, Pragmas, Profile, Strategy};
pub use rusqlite::types::Value;
pub use strategies::Maintenance;
pub use timing::{Stages, wait_for_worker};
