//! `tokio_rusqlite`: one connection on a thread of its own, behind a queue without a bound.

use async_trait::async_trait;

use super::{Call, DbError, Executor, Outcome};

pub struct TokioRusqlite(pub tokio_rusqlite::Connection);

#[async_trait]
impl Executor for TokioRusqlite {
    async fn execute(&self, call: Call) -> Result<Outcome, DbError> {
        let answer = self.0.call_raw(move |connection| call.run(connection));
        answer.await.map_err(|_| DbError::Stopped)?
    }
}
