//! How a call fails.

use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// The result of a call to this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A write that returns an error has been rolled back.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// SQLite or the closure returned this error.
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// One of the database's queues is full. Nothing was changed, and the caller may try again.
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
    /// The system refused to start a thread, or to resolve a path.
    #[error(transparent)]
    Io(#[from] std::io::Error),
    /// A setting or a path that this crate cannot work with.
    #[error("{0}")]
    Invalid(&'static str),
}

/// A queue that each database has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Queue {
    /// Reads that wait for a connection or a thread, or run on one: at most 1,024.
    Reads,
    /// Inline reads that passed their budget and have not finished: at most 64.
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
