//! `async_mutex`: one connection in an async mutex, used on the Tokio worker.

use async_trait::async_trait;
use rusqlite::Connection;
use tokio::sync::Mutex;

use super::{DbError, Executor, Job, Outcome};

pub struct AsyncMutex(Mutex<Connection>);

impl AsyncMutex {
    pub fn new(connection: Connection) -> Self {
        Self(Mutex::new(connection))
    }
}

#[async_trait]
impl Executor for AsyncMutex {
    async fn execute(&self, job: Job) -> Result<Outcome, DbError> {
        // Waiters yield, but the holder blocks its worker, on purpose.
        job.run(&*self.0.lock().await)
    }
}
