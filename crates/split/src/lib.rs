#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

// Each group uses only what stands before it.
mod error;
mod lock;
mod memory;
mod os;
mod scoped;
mod settings;
mod stats;

mod caller;
mod identity;
mod pool;
mod pragma;
mod slots;

pub mod disk;

mod connection;

mod lifecycle;

mod shared;

mod backup;
mod read;
mod write;

mod database;

mod registry;

mod db;

mod split;

mod builder;

pub use builder::Builder;
pub use db::Db;
pub use error::{Error, Queue, Result};
pub use rusqlite;
pub use split::Split;
pub use stats::{Calls, Stats};
