//! The trait that a strategy implements.

use async_trait::async_trait;
use rusqlite::Connection;

use crate::{Call, ConnectionSettings, DbError, Outcome};

/// Runs the calls of one database. Dropping it must close its connections, now or in the
/// background. An executor opens them with `ConnectionSettings::connect`, or passes a pool's own to
/// `configure`.
#[async_trait]
pub trait Executor: Send + Sync + 'static {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError>;

    /// Returns the database of sqlite-split, which has its own way to write a job in chunks.
    fn as_split(&self) -> Option<&sqlite_split::Db> {
        None
    }
}

/// A database that a strategy is to take over.
pub struct NewDb {
    /// The first connection is open and configured. A strategy that opens its own connections drops
    /// it.
    pub first: Connection,
    pub settings: ConnectionSettings,
    pub max_connections: u32,
}
