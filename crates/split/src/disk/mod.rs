//! The two questions that this crate asks of the layer below it. Only the author of a VFS needs them.
//!
//! This crate's connections use a VFS of their own, on top of the default one. Over SQLite's
//! `unix` VFS it asks the Linux kernel. Any other VFS may answer [`READ_CACHED`] and [`WRITE_OUT`]
//! in its `xFileControl`. If it returns `SQLITE_NOTFOUND`, its files are read and synced as usual.

mod below;
mod dirty;
mod file;
mod index;
mod mode;
mod pacer;
mod vfs;

pub use self::below::{Extent, READ_CACHED, WRITE_OUT};
pub(crate) use self::mode::{ColdReads, pacing, reading, watching};
pub(crate) use self::vfs::vfs_name;
