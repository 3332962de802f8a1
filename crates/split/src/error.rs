//! How a call fails.

use std::ffi::c_int;
use std::fmt;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::{ErrorCode, ffi};

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A write that fails has been rolled back, unless the error is
/// [`OutcomeUnknown`](Self::OutcomeUnknown).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// SQLite or the closure returned this error.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// One of the database's queues is full, or the call has waited in it for
    /// [`max_wait`](crate::Builder::max_wait). Nothing was changed, and the caller may try again.
    #[error("too many {0} are waiting for this database")]
    Overloaded(Queue),
    /// The database, or the whole [`Split`](crate::Split), has been closed.
    #[error("the database is closed")]
    Closed,
    /// The closure or the connection hook panicked with this message.
    #[error("the database call panicked: {0}")]
    Panicked(String),
    /// A write's closure returned `Ok` after its transaction had ended: it ran `COMMIT` or
    /// `ROLLBACK`, or ignored an error with which SQLite rolled back.
    #[error("the transaction ended inside the write, so nothing was committed")]
    TransactionEnded,
    /// The closure of `maintain` or `migrate` returned `Ok` inside a transaction of its own.
    #[error("the closure left its transaction open, so that was rolled back")]
    TransactionLeftOpen,
    /// The disk failed during the commit, and the write may or may not be stored. With attached
    /// files, it may be stored in some of them. It was not run again.
    #[error("the commit failed, and the write may or may not be stored: {0}")]
    OutcomeUnknown(Arc<rusqlite::Error>),
    /// This file, the database or its `-wal` or `-shm`, is no longer the one that was opened. All
    /// later calls on the handle fail too. Opening the path again gives what is there now.
    #[error("{} was deleted, moved or replaced while in use: open the database again", .0.display())]
    Replaced(PathBuf),
    /// A closure waited for a call to its own database, which could only run after that closure.
    #[error("a closure cannot wait for this call to its own database: use its connection instead")]
    Reentrant,
    /// The hook of [`Builder::migrate`](crate::Builder::migrate) returned this error, or broke a
    /// foreign key.
    #[error("the migration failed: {0}")]
    Migration(Box<dyn std::error::Error + Send + Sync>),
    /// A file could not be found or used.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// A setting or a path that this crate cannot work with.
    #[error("{0}")]
    Invalid(&'static str),
}

impl Error {
    pub(crate) fn code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            _ => None,
        }
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.code() == Some(ErrorCode::DatabaseBusy)
    }

    pub(crate) fn busy() -> Self {
        failure(ffi::SQLITE_BUSY, "database is locked").into()
    }
}

/// A queue that each database has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queue {
    /// Reads that wait for a connection or a thread, or run on one: at most 1,024 calls of `read`,
    /// and as many of `read_inline`.
    Reads,
    /// Inline reads that passed their budget and have not finished. They count as `read`.
    SlowReads,
    /// Writes that have not begun: at most 1,024.
    Writes,
}

impl fmt::Display for Queue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reads => "reads",
            Self::SlowReads => "slow reads",
            Self::Writes => "writes",
        })
    }
}

/// Runs a caller's code, and turns its panic into an error.
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Error::Panicked(text.unwrap_or("no message").to_owned())
    })
}

/// For a reply that never came. Only a panic outside the closure, as in a destructor, drops one.
pub(crate) fn no_reply<E>(_: E) -> Error {
    Error::Panicked("its thread dropped the reply".to_owned())
}

pub(crate) fn failure(code: c_int, message: &str) -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(code), Some(message.to_owned()))
}

/// Adds what was tried, as in "cannot open a.db: No such file or directory".
pub(crate) fn cannot(verb: &str, path: &Path, error: io::Error) -> Error {
    io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display())).into()
}
