//! `r2d2_inline`: the same pool as `r2d2`, used on the Tokio worker.

use async_trait::async_trait;

use super::r2d2::{Pool, Scheduler, pool};
use super::{Call, DbError, Executor, NewDb, Outcome};

pub struct R2d2Inline(Pool);

pub fn open(db: NewDb, scheduler: Scheduler) -> Result<R2d2Inline, DbError> {
    let _first = db.settings.keep_beside_pool(db.first);
    Ok(R2d2Inline(pool(db.settings, db.max_connections, scheduler)?))
}

#[async_trait]
impl Executor for R2d2Inline {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        // Blocks the worker on purpose, both in the wait for a connection and in SQL.
        call.run(&*self.0.get()?)
    }
}
