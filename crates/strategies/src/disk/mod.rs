//! A modelled disk under every SQLite file of the process.

mod spec;

pub use spec::Disk;
