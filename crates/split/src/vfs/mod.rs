//! This crate's VFS, on top of the default one: reads that do not wait, and paced syncs.
//!
//! Over SQLite's `unix` VFS it asks the Linux kernel. Any other VFS may answer [`READ_CACHED`] and
//! [`WRITE_OUT`] in its `xFileControl`. If it returns `SQLITE_NOTFOUND`, its files are read and
//! synced as usual.
//!
//! A VFS is also the one place that sees each pragma, and the system's own reason for a failure.
//! It passes both on.

mod context;
mod descriptors;
mod dirty;
mod file;
mod index;
mod lower;
mod pacer;
mod register;

pub(crate) use self::context::{ColdReads, pacing, reading, watching};
pub(crate) use self::descriptors::note_failure_to_open;
pub use self::lower::{Extent, READ_CACHED, WRITE_OUT};
pub(crate) use self::register::vfs_name;
