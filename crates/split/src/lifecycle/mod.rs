//! The one owner of opening, eviction and closing.
//!
//! A database is evicted and closed in the same way: its WAL is moved into its file, and removed.
//! So one that is not open is a single whole file, which may be copied, moved or replaced.

mod close;
mod files;
mod open;
mod open_set;
mod owner;
mod wal_size;

pub(crate) use self::files::{Files, Phase};
pub(crate) use self::owner::Lifecycle;
