//! The traits that a strategy implements: a [`Driver`] opens databases, and an [`Executor`] runs
//! the calls of one.

use std::io;

use async_trait::async_trait;
use rusqlite::Connection;

use crate::{Call, Chunks, ConnectionSettings, DbError, Outcome};

/// Runs the calls of one database. Dropping it must close its connections, now or in the
/// background. An executor opens them with `ConnectionSettings::connect`, or passes a pool's own to
/// `configure`.
#[async_trait]
pub trait Executor: Send + Sync + 'static {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError>;

    /// Returns the crate's own way to write a job in chunks, if it has one.
    fn bulk_writer(&self) -> Option<&dyn BulkWriter> {
        None
    }
}

#[async_trait]
pub trait BulkWriter: Send + Sync {
    /// Stores each chunk whole or not at all, in order, and lets other writes in between.
    async fn write_chunks(&self, chunks: Vec<Call>) -> Chunks;
}

/// A database that a strategy is to take over.
pub struct NewDb {
    /// The first connection is open and configured. A strategy that opens its own connections drops
    /// it.
    pub first: Connection,
    pub settings: ConnectionSettings,
    pub max_connections: u32,
}

/// Makes a strategy's executors, and holds what they share.
#[async_trait]
pub trait Driver: Send + Sync {
    async fn open(&self, db: NewDb) -> Result<Box<dyn Executor>, DbError>;

    /// Completed checkpoints of a strategy that replaces the shared WAL hook with its own policy.
    fn checkpoints(&self) -> u64 {
        0
    }

    /// Ends what the executors share. They have been dropped, but for those with a call in flight.
    async fn close(&self) -> Result<(), DbError> {
        Ok(())
    }
}

/// The driver of a strategy that needs only a function to open a database.
pub fn driver<E, F>(
    open: impl Fn(NewDb) -> F + Send + Sync + 'static,
) -> io::Result<Box<dyn Driver>>
where
    E: Executor,
    F: Future<Output = Result<E, DbError>> + Send,
{
    Ok(Box::new(FnDriver(open)))
}

struct FnDriver<O>(O);

#[async_trait]
impl<O, E, F> Driver for FnDriver<O>
where
    O: Fn(NewDb) -> F + Send + Sync,
    E: Executor,
    F: Future<Output = Result<E, DbError>> + Send,
{
    async fn open(&self, db: NewDb) -> Result<Box<dyn Executor>, DbError> {
        Ok(Box::new(self.0(db).await?))
    }
}
