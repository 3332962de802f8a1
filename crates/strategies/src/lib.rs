//! Ways of calling SQLite from async Rust, behind one interface. Knows no tables and no HTTP.
//!
//! To keep a comparison fair, a strategy is handed a finished [`Job`] or [`Transaction`], and
//! connections set up by [`ConnectionSettings`]. It decides where the work runs and how its
//! caller waits.

mod connection;
mod db;
pub mod disk;
mod error;
mod executor;
mod job;
mod library;
mod location;
mod opener;
mod pragmas;
mod split_without;
mod strategies;
mod strategy;
mod task;
mod tracker;

pub use connection::{ConnectionSettings, OnOpen};
pub use db::{Db, Timing};
pub use error::DbError;
pub use executor::Limits;
pub use job::{Job, Rows, Statement};
pub use location::Location;
pub use opener::Opener;
pub use pragmas::{Pragma, Pragmas, Profile};
pub use rusqlite::types::Value;
pub use split_without::SplitWithout;
pub use strategy::Strategy;
use task::Task;
pub use task::Transaction;
