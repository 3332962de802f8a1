//! How a database call fails.

use std::any::Any;
use std::path::PathBuf;

use rusqlite::{ErrorCode, ffi};

use crate::ResultSize;

#[derive(Debug, thiserror::Error)]
pub enum DbError {
    /// Nothing ran, and the caller may try again.
    #[error("too many {0} are waiting for this database")]
    Overloaded(&'static str),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    /// sqlx wraps SQLite's message in words of its own. They are left out, so that all strategies
    /// give the same answer.
    #[error("{}", sqlite_message(.0))]
    Sqlx(sqlx::Error),
    #[error(transparent)]
    R2d2(#[from] r2d2::Error),
    /// An error of sqlite-split that no other strategy has.
    #[error(transparent)]
    Split(sqlite_split::Error),
    #[error("the result has more than {} rows or {} bytes", .0.rows, .0.bytes)]
    ResultTooLarge(ResultSize),
    #[error("SQLite took pragma {name}={asked} as {taken}: {cause}")]
    PragmaRefused { name: &'static str, asked: String, taken: String, cause: &'static str },
    #[error("{0} while it was being served: restart the server")]
    FileLost(String),
    #[error("cannot find {}: {}", .0.display(), .1)]
    FileUnseen(PathBuf, std::io::Error),
    #[error("the database call panicked: {0}")]
    Panicked(String),
    /// A recorded statement needs something that only the recorded program has.
    #[error("{0}")]
    NotReplayable(String),
    /// The call did all that it should, since its script ends in a rollback.
    #[error("the transaction was rolled back, as in the recording")]
    RolledBack,
    #[error("the thread that ran the database call has stopped")]
    Stopped,
}

impl DbError {
    /// Whether the call gave up waiting for a lock, a connection or a place in a queue.
    pub fn is_busy(&self) -> bool {
        match self {
            Self::Overloaded(_) | Self::R2d2(_) | Self::Sqlx(sqlx::Error::PoolTimedOut) => true,
            _ => self.sqlite_code() == Some(ErrorCode::DatabaseBusy),
        }
    }

    /// Whether the call ended as its script says, and so has not failed.
    pub fn is_planned(&self) -> bool {
        matches!(self, Self::RolledBack)
    }

    pub(crate) fn is_violation(&self) -> bool {
        self.sqlite_code() == Some(ErrorCode::ConstraintViolation)
    }

    fn sqlite_code(&self) -> Option<ErrorCode> {
        match self {
            Self::Sqlite(error) => error.sqlite_error_code(),
            Self::Sqlx(sqlx::Error::Database(error)) => {
                Some(ffi::Error::new(error.code()?.parse().ok()?).code)
            }
            _ => None,
        }
    }

    pub(crate) fn panicked(payload: &(dyn Any + Send)) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        Self::Panicked(text.unwrap_or("no message").to_owned())
    }
}

impl From<tokio::task::JoinError> for DbError {
    fn from(error: tokio::task::JoinError) -> Self {
        error.try_into_panic().map_or(Self::Stopped, |payload| Self::panicked(&*payload))
    }
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sqlx(error)
    }
}

fn sqlite_message(error: &sqlx::Error) -> String {
    error.as_database_error().map_or_else(|| error.to_string(), |cause| cause.message().to_owned())
}
