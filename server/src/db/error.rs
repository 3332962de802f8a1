//! How a database call fails.

use std::any::Any;

#[derive(Debug, thiserror::Error)]
pub enum DbError {
    /// Nothing ran, and the caller may try again.
    #[error("too many {0} are waiting for this database")]
    Overloaded(&'static str),
    #[error(transparent)]
    Sqlite(#[from] rusqlite::Error),
    #[error(transparent)]
    Sqlx(#[from] sqlx::Error),
    #[error(transparent)]
    R2d2(#[from] r2d2::Error),
    #[error("the database call panicked: {0}")]
    Panicked(String),
    #[error("the thread that ran the database call has stopped")]
    Stopped,
}

impl DbError {
    pub(super) fn panicked(payload: &(dyn Any + Send)) -> Self {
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
