//! One connection: opening it, keeping one call's changes from the next, and each role's rules.

mod checkpoint;
mod foreign_keys;
mod open;
mod reader;
mod session;
mod statements;
mod writer;

pub(crate) use self::checkpoint::{checkpoint, truncate_wal};
pub(crate) use self::foreign_keys::{BrokenKeys, Scope, run_without_foreign_keys};
pub(crate) use self::open::{Opened, Purpose, is_wal, open, vfs_of};
pub(crate) use self::reader::{Attempt, CAN_INTERRUPT, Interruption, Limit, Reader};
pub(crate) use self::session::{Session, pages_written};
pub(crate) use self::statements::Control;
pub(crate) use self::writer::Writer;
