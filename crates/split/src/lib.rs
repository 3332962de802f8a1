#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

mod builder;
mod connection;
mod database;
mod db;
mod error;
mod files;
mod lock;
mod lru;
mod os;
mod pool;
mod read;
mod shared;
mod split;
mod stats;
mod write;

pub use builder::Builder;
pub use db::Db;
pub use error::{Error, Queue, Result};
pub use rusqlite;
pub use split::Split;
pub use stats::Stats;
