//! Ways of calling SQLite from async Rust, behind one interface. Knows no tables and no HTTP.
//!
//! To keep a comparison fair, a strategy is handed a finished [`Call`], and connections set up by
//! [`ConnectionSettings`]. It decides where the call runs and how its caller waits.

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
mod pragmas;
mod split_without;
mod strategies;
mod strategy;
mod timing;
mod tracker;

pub use call::{Call, Outcome, ResultSize, Rows, Statement};
pub use connection::{ConnectionSettings, OnOpen};
pub use db::{Db, Timing};
pub use error::DbError;
pub use executor::Limits;
pub use location::Location;
pub use opener::Opener;
pub use pragmas::{Pragma, Pragmas, Profile};
pub use rusqlite::types::Value;
pub use split_without::SplitWithout;
pub use strategies::Example;
pub use strategy::Strategy;
pub use timing::{Cause, Stages, wait_for_worker};
