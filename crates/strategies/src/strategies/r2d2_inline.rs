//! `r2d2_inline`: the same pool as `r2d2`, used on the Tokio worker.

use async_trait::async_trait;

use super::r2d2::Pool;
use super::{Call, DbError, Executor, Outcome};

pub struct R2d2Inline(pub Pool);

#[async_trait]
impl Executor for R2d2Inline {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        // Blocks the worker on purpose, both in the wait for a connection and in SQL.
        call.run(&*self.0.get()?)
    }
}
