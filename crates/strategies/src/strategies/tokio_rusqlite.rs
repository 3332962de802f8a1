//! `tokio_rusqlite`: one connection on a thread of its own, behind a queue without a bound.

use async_trait::async_trait;

use super::{DbError, Executor, NewDb, Outcome, Task};

pub struct TokioRusqlite(tokio_rusqlite::Connection);

pub async fn open(db: NewDb) -> Result<TokioRusqlite, DbError> {
    Ok(TokioRusqlite(db.first.into()))
}

#[async_trait]
impl Executor for TokioRusqlite {
    async fn execute(&self, task: Task) -> Result<Outcome, DbError> {
        let call = self.0.call_raw(move |connection| task.run(connection));
        call.await.map_err(|_| DbError::Stopped)?
    }
}
