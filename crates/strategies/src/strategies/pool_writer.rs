//! `pool_writer`: one writer behind an async mutex and an r2d2 pool of readers, both used on
//! Tokio's blocking pool.

use async_trait::async_trait;

use super::fair_blocking::{self, FairBlocking};
use super::r2d2::{R2d2, Scheduler, pool};
use super::{Call, DbError, Executor, NewDb, Outcome};

/// Writes wait for the mutex in order, so they never meet in SQLite's busy handler.
pub struct PoolWriter {
    writer: FairBlocking,
    readers: R2d2,
}

pub fn open(db: NewDb, scheduler: &Scheduler) -> Result<PoolWriter, DbError> {
    let readers = R2d2(pool(db.settings, db.max_connections - 1, scheduler)?);
    Ok(PoolWriter { writer: fair_blocking::open(db.first), readers })
}

#[async_trait]
impl Executor for PoolWriter {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        if call.is_write {
            self.writer.execute(call).await
        } else {
            self.readers.execute(call).await
        }
    }
}
