#![doc = include_str!("../README.md")]
#![warn(missing_docs)]

// Each group uses only what stands before it.
mod budget;
mod error;
mod lock;
mod os;
mod scoped;
mod settings;
mod stats;

mod caller;
mod files;
mod metrics;
mod pool;
mod pragma;
mod timer;

mod vfs;

mod connection;

mod backup;
mod database;

mod registry;

mod db;

mod bulk;
mod split;

mod builder;

pub use builder::Builder;
pub use bulk::WriteEachError;
pub use db::Db;
pub use error::{Error, Queue, Result};
pub use rusqlite;
pub use split::Split;
pub use stats::{Calls, Stats};

/// For a VFS that models a disk. It is no part of the stable interface.
#[doc(hidden)]
pub mod disk {
    pub use crate::vfs::{Extent, READ_CACHED, WRITE_OUT};
}
